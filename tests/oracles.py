"""C(θ) and T*(θ) by routes that share no code with lbtool.

`conic_dual` is what an expert would write by hand: list the convex pieces of Θ, keep the pairs
(piece, rival) in which the rival can strictly win, and solve one conic program in cvxpy. It is
reliable on well-scaled instances only. `over_listed` is brute force over a list of λ.
"""

import itertools
import math
import warnings
from dataclasses import dataclass, replace

import cvxpy as cp
import highspy
import mpmath
import numpy as np
from scipy import sparse
from scipy.optimize import brentq, linprog, minimize_scalar
from scipy.special import rel_entr

TIE = 1e-9


@dataclass(frozen=True)
class Piece:
    """The z = (λ, latent variables) with rows z ≤ limits and equations z = values.

    The rewards in it are rewards z + offsets, and λ itself by default.
    """

    rows: object = ()
    limits: object = ()
    equations: object = ()
    values: object = ()
    rewards: object = None
    offsets: object = 0.0
    latent: int = 0


def _dense(piece, count):
    width = count + piece.latent
    rewards = np.eye(count, width) if piece.rewards is None else np.asarray(piece.rewards, float)
    return Piece(
        np.asarray(piece.rows, float).reshape(-1, width),
        np.asarray(piece.limits, float),
        np.asarray(piece.equations, float).reshape(-1, width),
        np.asarray(piece.values, float),
        rewards,
        np.zeros(len(rewards)) + piece.offsets,
        piece.latent,
    )


def _winners(piece, theta, family, pinned, optimal):
    """The arms that can strictly win in the piece: one LP, warm-started for each arm."""
    count, width = len(theta), piece.rewards.shape[1]
    low, high = np.full(width + 1, -np.inf), np.full(width + 1, np.inf)
    low[:count] = np.where(pinned, theta, np.where(family == "gaussian", -np.inf, 0))
    high[:count] = np.where(pinned, theta, np.where(family == "bernoulli", 1, np.inf))
    # The last column is the best reward of the arms that are optimal under θ.
    body = np.vstack([piece.rows, piece.equations, piece.rewards[optimal]])
    top = np.r_[np.zeros(len(body) - optimal.sum()), -np.ones(optimal.sum())]
    matrix = sparse.csr_array(np.c_[body, top])
    lower = np.r_[np.full(len(piece.rows), -np.inf), piece.values, np.full(optimal.sum(), -np.inf)]
    upper = np.r_[piece.limits, piece.values, -piece.offsets[optimal]]
    lp = highspy.Highs()
    lp.silent()
    lp.setOptionValue("presolve", "off")
    lp.addVars(width + 1, low, high)
    lp.addRows(len(body), lower, upper, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
    lp.run()
    if lp.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
        return
    for rival in np.flatnonzero(~optimal):
        lp.changeColsCost(width + 1, np.arange(width + 1), np.r_[-piece.rewards[rival], 1])
        lp.run()
        # A warm start from an unbounded LP sometimes leaves HiGHS undecided.
        if lp.getModelStatus() == highspy.HighsModelStatus.kUnknown:
            lp.clearSolver()
            lp.run()
        status = lp.getModelStatus()
        if status not in (highspy.HighsModelStatus.kOptimal, highspy.HighsModelStatus.kUnbounded):
            raise ArithmeticError(f"the strictness LP ended with {status}")
        unbounded = status == highspy.HighsModelStatus.kUnbounded
        if unbounded or piece.offsets[rival] - lp.getObjectiveValue() > TIE:
            yield rival


def _conjugate(family, theta, variance, weight, slope):
    """min over λ of weight d(θ, λ) + slope λ, entry by entry, with the constraints it needs."""
    if family == "gaussian":
        loss = cp.Variable(len(theta))
        sides = cp.vstack([weight - loss, cp.multiply(np.sqrt(2 * variance), slope)])
        return cp.multiply(theta, slope) - loss, [cp.SOC(weight + loss, sides)]

    def entropy(mass, price):
        some = np.flatnonzero(mass > 0)
        spread = sparse.csc_array(sparse.diags_array(mass))[:, some]
        return spread @ cp.rel_entr(weight[some], price[some]) if len(some) else 0

    if family == "poisson":
        return -entropy(theta, weight + slope), [weight + slope >= 0]
    price = cp.Variable(len(theta), nonneg=True)
    value = weight - price - entropy(theta, slope + price) - entropy(1 - theta, price)
    return value, [slope + price >= 0]


def conic_dual(theta, pieces, family, *, rewards=None, samples=None, variance=1.0):
    """C(θ) for Θ the union of `pieces`.

    `rewards` are the arms' rewards under θ, and default to those of the first piece, which must
    then not depend on latent variables. `samples` is arms × parameters. `family` is a name, or one
    for each parameter.
    """
    theta = np.asarray(theta, float).ravel()
    count = len(theta)
    family = np.broadcast_to(family, count)
    pieces = [_dense(piece, count) for piece in pieces]
    if rewards is None:
        rewards = pieces[0].rewards[:, :count] @ theta + pieces[0].offsets
    gaps = np.max(rewards) - np.asarray(rewards, float)
    optimal = gaps <= TIE
    samples = np.eye(count) if samples is None else np.asarray(samples, float)
    pinned = samples[optimal].any(axis=0)
    regions = [
        (
            piece,
            piece.rewards[optimal] - piece.rewards[y],
            piece.offsets[y] - piece.offsets[optimal],
        )
        for piece in pieces
        for y in _winners(piece, theta, family, pinned, optimal)
    ]
    return _least_cost(theta, regions, family, variance, samples[~optimal], gaps[~optimal], pinned)


def characteristic_time(theta, pieces, family, question, *, samples=None, variance=1.0):
    """T*(θ) in the same way, for a θ at which no two rewards tie by accident.

    `question` is ("best", epsilon, among), ("top", count) or ("above", level).
    """
    theta, count = np.asarray(theta, float), len(theta)
    family, pieces = np.broadcast_to(family, count), [_dense(piece, count) for piece in pieces]
    rewards = pieces[0].rewards[:, :count] @ theta + pieces[0].offsets
    samples = np.eye(count) if samples is None else np.asarray(samples, float)
    pinned, times = np.zeros(count, bool), []
    for wrongs in _ways_to_be_wrong(rewards, *question):
        regions = []
        for piece in pieces:
            # The last arm earns 0, so that a level is a margin over it.
            slopes, offsets = np.vstack([piece.rewards, 0 * piece.rewards[0]]), [*piece.offsets, 0]
            leads = np.array([slopes[y] - slopes[x] for y, x, _ in wrongs])
            ahead = np.array([offsets[y] - offsets[x] - margin for y, x, margin in wrongs])
            race = replace(
                piece, rewards=np.vstack([leads, slopes[-1]]), offsets=np.append(ahead, 0)
            )
            is_last = np.arange(len(wrongs) + 1) == len(wrongs)
            can_win = _winners(race, theta, family, pinned, is_last)
            regions += [(piece, -leads[[k]], ahead[[k]]) for k in can_win]
        costs = np.ones(len(samples))
        times.append(_least_cost(theta, regions, family, variance, samples, costs, pinned))
    return min(times)


def _ways_to_be_wrong(rewards, name, size=0.0, among=None):
    """For each right answer, the (y, x, margin) such that it is wrong if y leads x by more."""
    arms = list(among or range(len(rewards)))
    if name == "best":
        right = [x for x in arms if rewards[x] >= rewards[arms].max() - size - TIE]
        return [[(y, x, size) for y in arms if y != x] for x in right]
    if name == "top":
        order = np.argsort(-rewards)
        return [[(y, x, 0.0) for x in order[:size] for y in order[size:]]]
    return [[(-1, x, -size) if rewards[x] > size else (x, -1, size) for x in arms]]


def _least_cost(theta, regions, family, variance, samples, costs, pinned):
    """Each region is a piece with further rows z ≤ limits."""
    count, free = len(theta), np.flatnonzero(~pinned)
    moving, latent, limits, signed = [], [], [], []
    for piece, leads, ahead in regions:
        rows = np.vstack([piece.equations, piece.rows, leads])
        right = np.r_[piece.values, piece.limits, ahead]
        moving.append(sparse.coo_array(rows[:, free].T))
        latent.append(sparse.coo_array(rows[:, count:].T))
        limits.append(sparse.coo_array([right - rows[:, :count] @ (theta * pinned)]))
        signed.append(np.arange(len(rows)) >= len(piece.equations))
    if not moving:
        return 0.0
    if not len(free):
        return math.inf

    blocks = len(moving)
    rates = cp.Variable(len(costs), nonneg=True)
    multipliers = cp.Variable(sum(map(len, signed)))
    weight = sparse.vstack([sparse.csr_array(samples[:, free].T)] * blocks) @ rates
    slope, each = sparse.block_diag(moving, "csr") @ multipliers, np.tile(free, blocks)
    totals = sparse.kron(sparse.eye_array(blocks), np.ones((1, len(free))), "csr")
    information, constraints = 0, []
    for name in np.unique(family[free]):
        own = np.flatnonzero(family[each] == name)
        means, variances = theta[each[own]], np.broadcast_to(variance, count)[each[own]]
        value, needed = _conjugate(name, means, variances, weight[own], slope[own])
        information, constraints = information + totals[:, own] @ value, constraints + needed
    constraints += [
        information - sparse.block_diag(limits, "csr") @ multipliers >= 1,
        multipliers[np.flatnonzero(np.concatenate(signed))] >= 0,
    ]
    if any(piece.latent for piece, *_ in regions):
        constraints.append(sparse.block_diag(latent, "csr") @ multipliers == 0)
    return _solved(cp.Problem(cp.Minimize(costs @ rates), constraints))


def _solved(problem):
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            problem.solve(cp.CLARABEL)
    except cp.SolverError as error:
        raise ArithmeticError("Clarabel failed") from error
    if problem.status not in (cp.OPTIMAL, cp.INFEASIBLE):
        raise ArithmeticError(f"Clarabel ended with {problem.status}")
    # `problem.value` is recomputed at the point, where -1e-10 for 0 makes a divergence infinite.
    return float(problem.solution.opt_val)


def divergence(family, mean, other):
    """d(mean, other) from its textbook formula, with 60 digits so that nothing cancels."""

    def term(p, q):
        return 0 if p == 0 else mpmath.inf if q == 0 else p * mpmath.log(p / q)

    with mpmath.workdps(60):
        p, q = mpmath.mpf(float(mean)), mpmath.mpf(float(other))
        formulas = {
            "gaussian": lambda: (p - q) ** 2 / 2,
            "bernoulli": lambda: term(p, q) + term(1 - p, 1 - q),
            "poisson": lambda: term(p, q) + q - p,
            "exponential": lambda: p / q - 1 - mpmath.log(p / q),
            "geometric": lambda: p * (term(1 / p, 1 / q) + term(1 - 1 / p, 1 - 1 / q)),
            "categorical": lambda: term(p, q) + q - p,
            "unknown-variance gaussian": lambda: mpmath.log(1 + (p - q) ** 2) / 2,
        }
        return float(formulas[family]())


def nested_roots(family, theta):
    """T* for the best of unrelated arms, by Theorem 5 of Garivier and Kaufmann (2016)."""
    best, *others = sorted(theta, reverse=True)
    d = {
        "gaussian": lambda p, q: (p - q) ** 2 / 2,
        "bernoulli": lambda p, q: rel_entr(p, q) + rel_entr(1 - p, 1 - q),
        "poisson": lambda p, q: rel_entr(p, q) + q - p,
        "exponential": lambda p, q: p / q - 1 - math.log(p / q),
        "geometric": lambda p, q: p * (rel_entr(1 / p, 1 / q) + rel_entr(1 - 1 / p, 1 - 1 / q)),
    }[family]

    def meeting(mean, ratio):
        middle = (best + ratio * mean) / (1 + ratio)
        return d(best, middle), d(mean, middle)

    def ratios(level):
        def short(logarithm, mean):
            own, other = meeting(mean, math.exp(logarithm))
            return own + math.exp(logarithm) * other - level

        return [math.exp(brentq(short, -25, 12, (mean,))) for mean in others]

    def excess(level):
        return (
            sum(np.divide(*meeting(*pair)) for pair in zip(others, ratios(level), strict=True)) - 1
        )

    top = d(best, others[0])
    level = brentq(excess, 1e-3 * top, 0.99 * top, xtol=1e-14 * top)
    return (1 + sum(ratios(level))) / level


def honda_takemura(laws, support):
    """C for unrelated laws on one support, from the dual of each arm's least divergence."""
    laws, support = np.asarray(laws, float), np.asarray(support, float)
    best, total = (laws @ support).max(), 0.0
    if best > support.max() - TIE:
        return 0.0
    for law in laws[laws @ support < best - TIE]:

        def loss(share, law=law):
            steps = (support[law > 0] - best) / (support.max() - best)
            return -law[law > 0] @ np.log1p(-share * steps)

        inner = minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-12}).fun
        total += (best - law @ support) / -min(inner, loss(1 - 1e-15))
    return total


def correlated_dual(theta, pieces, samples, covariance):
    """`conic_dual` of each arm's whitened samples, with θ as latent variables."""
    count, roots, owners = len(theta), [], []
    for arm, row in enumerate(samples):
        seen, whitening = np.flatnonzero(row), np.zeros((np.count_nonzero(row), count))
        whitening[:, seen] = np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(seen, seen)]))
        roots.append(whitening * np.sqrt(row))
        owners += [arm] * len(seen)
    roots, wider = np.vstack(roots), []
    for piece in (_dense(piece, count) for piece in pieces):
        rows, equations, rewards = (
            np.pad(part, [(0, 0), (len(roots), 0)])
            for part in (piece.rows, piece.equations, piece.rewards)
        )
        defining = np.c_[np.eye(len(roots)), -roots, np.zeros((len(roots), piece.latent))]
        values = np.r_[piece.values, np.zeros(len(roots))]
        both = np.r_[equations, defining]
        wider.append(Piece(rows, piece.limits, both, values, rewards, 0.0, count + piece.latent))
    rewards = _dense(pieces[0], count).rewards[:, :count] @ theta
    seen_by = np.equal.outer(range(len(samples)), owners)
    return conic_dual(roots @ theta, wider, "gaussian", rewards=rewards, samples=seen_by)


def lai_robbins(family, means, best):
    return sum((best - mean) / divergence(family, mean, best) for mean in means if mean < best)


def over_listed(theta, confusing, family, *, rewards=None, samples=None):
    """The optimum when Λ is the list `confusing`: C if it has the binding λ, and less otherwise."""
    if not len(confusing):
        return 0.0
    rewards = np.asarray(theta if rewards is None else rewards, float)
    information = np.array(
        [
            [divergence(family, p, q) for p, q in zip(theta, point, strict=True)]
            for point in confusing
        ]
    )
    if samples is not None:
        information = information @ np.transpose(samples)
    return least_regret(rewards.max() - rewards, information)


def least_regret(gaps, information):
    """min gaps · η over the η ≥ 0 with information η ≥ 1, by an LP scaled for HiGHS."""
    if not len(information):
        return 0.0
    per_regret = information[:, gaps > 0] / gaps[gaps > 0]
    unit = per_regret.max(axis=1).min()
    if unit == 0:
        return math.inf
    rows = np.minimum(per_regret / unit, 1e10)
    return linprog(np.ones(rows.shape[1]), -rows, -np.ones(len(rows))).fun / unit


def ordered(count, pairs):
    """The piece in which λ_x ≤ λ_y for each pair (x, y)."""
    unit = np.eye(count)
    return Piece([unit[x] - unit[y] for x, y in pairs], np.zeros(len(pairs)))


def lipschitz_piece(distances):
    pairs, unit = np.argwhere(~np.eye(len(distances), dtype=bool)), np.eye(len(distances))
    return Piece(unit[pairs[:, 0]] - unit[pairs[:, 1]], np.asarray(distances)[*pairs.T])


def concave_piece(count):
    return Piece(np.diff(np.eye(count), 2, axis=0), np.zeros(count - 2))


def linear_piece(features):
    count, dimension = np.shape(features)
    equations = np.c_[np.eye(count), -np.asarray(features, float)]
    return Piece(equations=equations, values=np.zeros(count), latent=dimension)


def incidence(count, subsets):
    return np.array([[item in subset for item in range(count)] for subset in subsets], float)


def multimodal_pieces(count, edges, modes):
    """Every way to direct the edges of a tree uphill that leaves at most `modes` summits."""
    choices = itertools.product(*[[(x, y), (y, x)] for x, y in edges])
    return [ordered(count, up) for up in choices if count - len({x for x, _ in up}) <= modes]


def strict_multimodal_pieces(count, edges, modes):
    """One arm is highest, and all but `modes` - 1 of the rest have a neighbour no lower."""
    steps = [[(x, y) for y in range(count) if {x, y} in map(set, edges)] for x in range(count)]
    sets = set()
    for best in range(count):
        below_best = [(x, best) for x in range(count) if x != best]
        far = [steps[x] for x, _ in below_best if (x, best) not in steps[x]]
        for others in itertools.combinations(far, max(len(far) - modes + 1, 0)):
            sets.update(frozenset([*below_best, *up]) for up in itertools.product(*others))
    return [ordered(count, up) for up in sorted(map(sorted, sets))]


def least_divergence(means, counts, pieces, family):
    """min Σ counts d(means, λ) over the union of `pieces`: one primal program for each."""
    losses = []
    for piece in (_dense(piece, len(means)) for piece in pieces):
        z = cp.Variable(len(means) + piece.latent)
        point = z[: len(means)]
        terms = cp.square(point - means) / 2 if family == "gaussian" else cp.kl_div(means, point)
        if family == "bernoulli":
            terms += cp.kl_div(1 - means, 1 - point)
        constraints = [piece.rows @ z <= piece.limits] if len(piece.rows) else []
        constraints += [piece.equations @ z == piece.values] if len(piece.equations) else []
        losses.append(_solved(cp.Problem(cp.Minimize(counts @ terms), constraints)))
    return min(losses)
