"""One solve of the general route against the conic dual in cvxpy, and against itself when warm."""

import itertools
import math
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import lbtool
from benchmarks import instances

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import oracles

REPEATS = 21


def timed(work, *arguments, **options):
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def path_pieces(count, modes):
    return oracles.multimodal_pieces(count, list(itertools.pairwise(range(count))), modes)


def cases():
    """Each case's name, builder, and the arguments of the conic dual at a θ."""
    subsets = oracles.incidence(7, list(itertools.combinations(range(7), 3)))
    peaks = path_pieces(10, 1)
    yield (
        "concave, 20 arms",
        lambda: instances.concave(20),
        lambda _: [oracles.concave_piece(20)],
        None,
    )
    yield (
        "budget, 12 arms",
        lambda: instances.budget(12),
        lambda theta: [oracles.Piece([np.ones(12)], [theta.sum() + 0.05])],
        None,
    )
    yield "unimodal, 10 arms", lambda: instances.unimodal(10), lambda _: peaks, None
    yield (
        "top 3 of 7",
        lambda: instances.top(3, 7),
        lambda _: [oracles.Piece(rewards=subsets)],
        subsets,
    )
    yield (
        "linear, 40 arms, d = 8",
        lambda: instances.linear(40, 8),
        lambda _: [oracles.linear_piece(instances.features(40, 8)[0])],
        None,
    )


def conic_dual(theta, pieces, family, samples):
    """The baseline's C. Where it stops short of full accuracy, it is charged its time so far."""
    try:
        return oracles.conic_dual(theta, pieces(theta), family, samples=samples)
    except ArithmeticError:
        return None


def compiled(structure):
    """The catalog compiles some of its models only on demand, which is not what is timed here."""
    if structure._declaration.blueprint is None:
        return structure
    return lbtool.Structure(structure.model, structure.family)


def measure(build, pieces, samples):
    """Median seconds of the baseline, the first solve, and a solve after θ has moved by 1%."""
    times, rng = [], np.random.default_rng(0)
    for _ in range(REPEATS + 1):
        structure, theta = build()
        structure, family = compiled(structure), structure.family.name
        first, bound = timed(structure.lower_bound, theta, method="exchange")
        moved = structure.project(theta * (1 + 0.01 * rng.choice([-1, 1], len(theta))))
        again, second = timed(structure.lower_bound, moved, method="exchange")
        baseline, true = timed(conic_dual, theta, pieces, family, samples)
        agree = true is None or math.isclose(bound.value, true, rel_tol=1e-4)
        if not agree or {bound.status, second.status} != {"converged"}:
            raise ArithmeticError(f"lbtool has {bound.value}, and the conic dual {true}")
        times.append((baseline, first, again))
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def row(name, baseline, first, again):
    cells = f"{1e3 * baseline:.0f} ms | {1e3 * first:.1f} ms | {baseline / first:.1f}×"
    print(f"| {name} | {cells} | {1e3 * again:.1f} ms | {first / again:.1f}× |")


def main():
    print("| Structure | Conic dual | First solve | Ratio | After a 1% move | Ratio to the first |")
    print("|---|---|---|---|---|---|")
    results = []
    for name, *case in cases():
        results.append(measure(*case))
        row(name, *results[-1])
    row("geometric mean", *map(statistics.geometric_mean, zip(*results, strict=True)))
    two_modes = measure(lambda: instances.two_modes(9), lambda _: path_pieces(9, 2), None)
    row("two-mode path, 9 arms", *two_modes)

    print("\n| Nonconvex structure | Seconds | Bracket |\n|---|---|---|")
    instances.rank_one(2)[0].lower_bound(instances.rank_one(2)[1])
    for name, (structure, theta) in (
        ("rank-1, 4×4", instances.rank_one(4)),
        ("logistic, 10 arms, d = 3", instances.logistic(10, 3)),
    ):
        seconds, bound = timed(structure.lower_bound, theta)
        print(f"| {name} | {seconds:.2f} | [{bound.value:.6g}, {bound.upper:.6g}] |")


if __name__ == "__main__":
    main()
