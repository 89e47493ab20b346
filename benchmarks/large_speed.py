"""A large linear model and a curved one, against the quicker of two methods in cvxpy."""

import contextlib
import statistics
import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import rel_entr

from benchmarks import instances
from benchmarks.solve_speed import timed


def differences(count, order):
    return sparse.csr_array(np.diff(np.eye(count), order, axis=0))


def cutting_planes(theta, rule, rounds):
    """One parametrised problem, solved for each rival in each round. Returns the lower end."""
    count, best, gaps = len(theta), theta.argmax(), theta.max() - theta
    other, rates, rival = cp.Variable(count), cp.Parameter(count, nonneg=True), cp.Parameter(count)
    divergences = cp.rel_entr(theta, other) + cp.rel_entr(1 - theta, 1 - other)
    wins = [other[best] == theta[best], rival @ other >= theta[best]]
    problem, cuts = cp.Problem(cp.Minimize(rates @ divergences), [rule(other), *wins]), []
    rates.value = np.where(gaps > 0, 1 / np.fmax(gaps, 1e-3) ** 2, 0)
    for _ in range(rounds):
        for x in np.flatnonzero(gaps):
            rival.value = np.arange(count) == x
            with contextlib.suppress(cp.SolverError):
                if problem.solve(cp.CLARABEL) < np.inf:
                    found = np.clip(other.value, 1e-12, 1 - 1e-12)
                    cuts.append(rel_entr(theta, found) + rel_entr(1 - theta, 1 - found))
        rows = np.array(cuts) * (gaps > 0)
        sizes = rows.max(axis=1)
        master = linprog(gaps, -rows / sizes[:, None], -1 / sizes)
        rates.value = np.fmax(master.x, 0) / master.x.max()
    return master.fun


def conic_dual(theta, matrix, radius, seconds):
    """Θ is matrix λ ≤ 0, or |matrix λ| ≤ radius. Each row of a variable is one rival's."""
    best, gaps = theta.argmax(), theta.max() - theta
    free, count = np.flatnonzero(gaps), np.count_nonzero(gaps)
    rates, lead = cp.Variable(count, nonneg=True), cp.Variable(count, nonneg=True)
    prices = cp.Variable((count, matrix.shape[0]), nonneg=radius is None)
    tilt, spare = prices @ matrix, cp.Variable((count, count), nonneg=True)
    slope, means = tilt[:, free] - cp.diag(lead), np.tile(theta[free], (count, 1))
    weight = np.ones((count, 1)) @ cp.reshape(rates, (1, count), order="C")
    least = weight - spare - cp.multiply(means, cp.rel_entr(weight, slope + spare))
    least -= cp.multiply(1 - means, cp.rel_entr(weight, spare))
    information = cp.sum(least, axis=1) + (tilt[:, best] + lead) * theta[best]
    if radius is not None:
        information -= radius * cp.norm(prices, axis=1)
    problem = cp.Problem(cp.Minimize(gaps[free] @ rates), [information >= 1])
    with contextlib.suppress(cp.SolverError):
        problem.solve(cp.CLARABEL, time_limit=seconds)
    return (
        problem.solution.opt_val if problem.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE) else None
    )


def compare(name, build, order, is_curved, repeats):
    """Cutting planes get as many rounds as lbtool took, and the conic dual as long as they did."""
    times, rounds = [], []
    for _ in range(repeats):
        (structure, theta), rounds = build(), []
        seconds, bound = timed(
            structure.lower_bound, theta, progress=lambda *_, r=rounds: r.append(1)
        )
        times.append(seconds)
    matrix = differences(len(theta), order)
    radius = np.sqrt(1.5) * np.linalg.norm(matrix @ theta) if is_curved else None

    def rule(other):
        return cp.norm(matrix @ other) <= radius if is_curved else matrix @ other <= 0

    planes, lower = timed(cutting_planes, theta, rule, len(rounds))
    conic, true = timed(conic_dual, theta, matrix, radius, planes)
    ours, theirs = statistics.median(times), "none" if true is None else f"{true:.7g}"
    cells = (
        f"{planes:.2f} s, {lower:.7g} | {conic:.2f} s, {theirs} | {ours:.3f} s, {bound.value:.7g}"
    )
    print(f"| {name} | {cells} | {min(planes, conic) / ours:.0f}× |", flush=True)


def main():
    warnings.simplefilter("ignore", UserWarning)
    print("| Structure | Cutting planes | Conic dual | lbtool | Ratio |\n|---|---|---|---|---|")
    compare("smoothness, 30 arms", lambda: instances.smoothness(30), 1, True, 9)
    compare("concave, 400 arms", lambda: instances.concave(400), 2, False, 3)


if __name__ == "__main__":
    main()
