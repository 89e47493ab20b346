"""The upper end: pieces that cover Λ(θ), each with multipliers.

For multipliers ν of a piece's rows G λ ≤ h, the least over the box of Σ w d(θ, λ) + ν·(G λ - h)
is at most the information of any λ in the piece. If that is 1 or more everywhere, the rates are
feasible. Without the divergence, the same sum shows that a piece is empty or holds only ties.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from lbtool.checker import modes, trees
from lbtool.checker import tolerances as tol
from lbtool.checker.correlations import least_over_box
from lbtool.checker.functions import Array
from lbtool.checker.problem import Piece, Problem
from lbtool.checker.reading import BELOW, EQUAL, require


class _Weights(NamedTuple):
    """The samples of each column; and if they are correlated, the matrix of the information.

    A play tells at least as much as any one of its samples does alone.
    """

    counts: Array
    precision: Array | None


def check_upper(problem: Problem, upper: float, record: dict[str, Any]) -> None:
    rates, leaves = np.array(record["rates"], float), record["leaves"]
    require(rates.shape == problem.gaps.shape and (rates >= 0).all(), "the rates are not rates")
    require(rates[problem.costs == 0] == 0, "an optimal arm has a rate")
    if upper == np.inf:
        require(leaves == [], "there are pieces, but no upper end for them to prove")
        return
    cost = rates @ problem.costs
    require(abs(cost - upper) <= tol.SUMMATION * upper, f"the rates cost {cost}, not {upper}")
    precision = problem.correlations.precision(rates) if problem.correlations else None
    weights = _Weights(problem.weights(rates), precision)
    paths, by_modes = defaultdict(list), 0.0
    if "modes" in record:
        by_modes = modes.least_information(problem, record["modes"], weights.counts)
    for leaf in leaves:
        paths[leaf["rival"]].append([tuple(decision) for decision in leaf["path"]])
        require(
            all(problem.is_convex(k) for k, _ in leaf["tangents"]),
            "a tangent is to a curve that is not convex",
        )
        is_by_modes = leaf["authority"] == "modes"
        information = by_modes if is_by_modes else _information(problem, leaf, weights)
        require(
            information >= 1 - problem.tolerance,
            f"against {problem.name(leaf['rival'])} the rates are proved to give "
            f"information {information:.10g}, not 1",
        )
    if problem.question:
        is_whole = problem.question.pairs(record["answer"]) <= set(problem.pairs)
        require(is_whole, "the regions leave out a way for the answer to be wrong")
    for rival in (
        range(len(problem.pairs)) if problem.question else np.flatnonzero(problem.gaps).tolist()
    ):
        covered = _covers(problem, paths[rival])
        require(covered, f"the pieces for {problem.name(rival)} do not cover the structure")


def check_consistent(problem: Problem, record: dict[str, Any]) -> None:
    """Whoever vouches for the upper end, the λ of the lower end must not contradict it."""
    upper, rates = float(record["upper"]), np.array(record["rates"], float)
    if upper == np.inf:
        return
    for entry in record["confusing"]:
        information = rates @ problem.information(np.array(entry["point"], float))
        name, path = problem.name(entry["rival"]), list(map(list, entry["path"]))
        claims = [
            np.inf if leaf["empty"] else float(leaf["information"])
            for leaf in record["leaves"]
            if leaf["authority"]
            and leaf["rival"] == entry["rival"]
            and all(list(decision) in path for decision in leaf["path"])
        ]
        claim = max([1.0, *claims])
        require(
            information >= claim * (1 - tol.CONTRADICTION - 2 * problem.tolerance),
            f"against the confusing parameter of {name} the rates give information "
            f"{information:.10g}, not {claim:.10g}",
        )


def _covers(problem: Problem, paths: list[list[tuple]]) -> bool:
    """Whether the paths are the leaves of a tree in which every split is exhaustive."""
    waiting = [(0, paths)]
    for depth, group in waiting:
        if any(len(path) == depth for path in group):
            continue
        branches = defaultdict(list)
        for path in group:
            branches[path[depth]].append(path)
        if not branches:
            return False
        kind, index, value = max(branches)
        if kind == "choice":
            needed = {(kind, index, k) for k in range(len(problem.choices[index]["options"]))}
        elif kind == "below":
            needed = {("below", index, value), ("above", index, value)}
        else:
            needed = {("at most", index, value), ("at least", index, int(value) + 1)}
        if set(branches) != needed or (kind != "below" and value != int(value)):
            return False
        waiting += [(depth + 1, branch) for branch in branches.values()]
    return True


def _weighted_rows(
    problem: Problem, leaf: dict[str, Any]
) -> tuple[Piece, Array, Array, Array, Array]:
    """The leaf's piece; and its rows that have a multiplier, with rhs, sense and multiplier."""
    leads, lead_limits = problem.linear_leads(leaf["rival"])
    piece = problem.piece(leaf["path"], len(leads), is_leaf=True)
    multipliers = np.zeros(len(piece.rows) + len(leaf["tangents"]))
    for position, multiplier in leaf["multipliers"]:
        multipliers[position] = multiplier
    require(np.isfinite(multipliers), "a multiplier is not finite")
    linear, tangential = np.split(multipliers, [len(piece.rows)])
    used = (piece.rows >= 0) & (linear != 0)
    rows = piece.rows[used]
    normals, limits = [problem.matrix.dense(rows), leads], [problem.rhs[rows], lead_limits]
    for (k, touching), multiplier in zip(leaf["tangents"], tangential, strict=True):
        require(k in piece.curves, "a tangent is to a curve of another piece")
        tree, at = problem.curves[k]["tree"], np.array(touching, float)
        distance = (np.abs(at - problem.point) / problem.sizes).max()
        require(distance <= tol.FARTHEST_TANGENT, "a tangent is taken too far away to compute with")
        value, gradient, size = trees.linearised(tree, at) if multiplier else (0.0, 0 * at, 0.0)
        normals.append(gradient[None])
        lost = 2 * tol.ARITHMETIC * (size + np.abs(gradient) @ np.abs(at))
        limits.append(normals[-1] @ at - value + lost * (distance > tol.FAR_TANGENT))
    of_leads = np.full(len(leads), problem.lead_sense(leaf["rival"]))
    sense = np.concatenate([problem.sense[rows], of_leads, 0 * tangential])
    kept = np.concatenate([linear[used], linear[piece.rows < 0], tangential])
    require((kept >= 0) | (sense == EQUAL), "an inequality has a negative multiplier")
    return piece, np.vstack(normals), np.concatenate(limits), sense, kept


def _price_of_leaving(problem: Problem, rival: int, shelter: dict, weights: Array) -> float:
    """The least information of a λ with some mean outside the edges, within which no rival wins."""
    where, edges = np.array(shelter["where"], int), np.array(shelter["edges"], float)
    bounds = np.where(problem.pinned, problem.point, problem.box)
    box, means = bounds.copy(), problem.theta[where]
    box[:, where] = edges
    winner, leaders = problem.contest(rival)
    require(shelter["leader"] in leaders, "a rival is compared with an arm that is not best")
    lead = problem.highest_lead(winner, shelter["leader"], box)
    sheltered = lead < 0 or (lead == 0 and problem.lead_sense(rival) == BELOW)
    require(sheltered, f"{problem.name(rival)} is not proved to lose near theta")
    require((edges[0] <= means) & (means <= edges[1]) & (where >= 0), "theta is outside its box")
    crossed = np.array([edges[0] > bounds[0, where], edges[1] < bounds[1, where]])
    prices = [problem.family(where, means, edge - means) for edge in edges]
    return float((weights[where] * prices)[crossed].min(initial=np.inf))


def _information(problem: Problem, leaf: dict[str, Any], weights: _Weights) -> float:
    """A lower bound on the information in the leaf's piece; inf if the piece is empty."""
    if leaf["authority"]:
        known = {"SCIP": problem.is_nonlinear, "closed form": not problem.family.is_convex}
        require(known.get(leaf["authority"]), "a piece rests on a word that does not apply to it")
        problem.piece(leaf["path"])
        return float(leaf["information"])
    if "shelter" in leaf:
        return _price_of_leaving(problem, leaf["rival"], leaf["shelter"], weights.counts)
    # An arm never overtakes one that has the same reward.
    leads, limits = problem.linear_leads(leaf["rival"])
    if problem.lead_sense(leaf["rival"]) == BELOW and (limits[~leads.any(axis=1)] <= 0).any():
        return np.inf
    # A slack or a tilt at the level of rounding may be real all the same. Either reading proves.
    least = _dual_bound(problem, leaf, weights, literally=False)
    if least >= 1 - problem.tolerance:
        return least
    return max(least, _dual_bound(problem, leaf, weights, literally=True))


def _dual_bound(
    problem: Problem, leaf: dict[str, Any], weights: _Weights, literally: bool
) -> float:
    piece, normals, limits, sense, multipliers = _weighted_rows(problem, leaf)
    (low, high), rounding = piece.box, problem.rounding * problem.sizes
    single = (low == high) & ~problem.pinned & ~problem.observed
    base, fixed = np.where(single, low, problem.point), single | problem.pinned
    ends = problem.open_ends(piece.box)
    reach = np.array([base - low, high - base])
    room = np.where((np.abs(reach) <= rounding + tol.ARITHMETIC * np.abs(base)) & ~ends, 0, reach)
    if (low > high).any() or ((low == high) & ends.any(axis=0)).any() or (room[:, fixed] < 0).any():
        return np.inf

    exact, error = limits - normals @ base, problem.arithmetic_error(normals, limits, base)
    noise = error + np.abs(normals) @ (rounding * ~problem.integer)
    slack = exact if literally else np.where(np.abs(exact) <= noise, 0, exact)
    sizes, units = np.abs(multipliers), problem.units * ~fixed
    shares = sizes * (np.abs(normals) @ units)
    tilt = np.where(fixed, 0, multipliers @ normals)

    curved = (weights.counts > 0) & ~fixed & (not leaf["empty"] and problem.family.has_steps)
    # Along a column with no weight, a tilt at the level of rounding error counts as none.
    flat = ~curved & (np.abs(tilt) * units <= tol.CANCELLATION * shares.sum())
    if literally:
        flat &= (tilt == 0) | (np.where(tilt < 0, room[1], room[0]) == np.inf)
    leaning = np.flatnonzero(~curved & ~flat)
    # So it does where a bent divergence has no upper end, since any fall would outgrow that.
    endless = curved & np.pad(problem.family.is_bent, (0, len(tilt) - problem.count))
    endless &= (room[1] == np.inf) & (tilt < 0) & (-tilt * units <= tol.CANCELLATION * shares.sum())
    flat |= endless
    sides, pulls = (tilt[leaning] < 0) * 1, np.abs(tilt[leaning])
    least = -multipliers @ slack - pulls @ room[sides, leaning]
    lost = sizes @ (error * (slack != 0))
    # Huge multipliers that cancel would pass off a real tilt as rounding, so what is neglected
    # must be small against what is proved.
    neglected = np.abs(tilt[flat]) @ units[flat] + tol.ARITHMETIC / 4 * shares.sum()
    if leaf["empty"]:
        if least > lost + 10 * neglected:
            return np.inf
        strict = (sizes * (sense == BELOW)) @ (np.abs(normals) @ problem.units)
        strict += pulls * units[leaning] @ ends[sides, leaning]
        # A row's own rounding is forgiven, but not where a large multiplier magnifies it.
        forgiven = sizes * np.fmin(1, 10 * strict / shares)
        win = multipliers @ exact + pulls @ reach[sides, leaning] + (sizes - 2 * forgiven) @ error
        tie = tol.TIE * problem.move + tol.MAGNIFIED * problem.rounding
        return np.inf if strict > tol.LARGEST_TERMS * neglected and win <= tie * strict else 0.0
    where, tilt = np.flatnonzero(curved), np.where(endless, 0, tilt)
    least += _least_paid(problem, weights, where, tilt[where], -room[0, where], room[1, where])
    doubt = lost + neglected * problem.distances[leaf["rival"]]
    return float(least) if doubt <= 1e3 * problem.tolerance * least else 0.0


def _least_paid(
    problem: Problem, weights: _Weights, where: Array, tilt: Array, low: Array, high: Array
) -> float:
    """The least information plus tilt·step, over the steps of these means from `low` to `high`."""
    if weights.precision is not None:
        return least_over_box(weights.precision[np.ix_(where, where)], tilt, low, high)
    if not len(where):
        return 0.0
    mean, weight = problem.theta[where], weights.counts[where]
    step = problem.family.stationary_step(where, mean, -tilt / weight).clip(low, high)
    paid = weight * problem.family(where, mean, step) + tilt * step
    # On the concave part, the least is at the end.
    at_the_end = weight * problem.family(where, mean, high) + tilt * high
    at_the_end = np.where((high < np.inf) & (at_the_end < np.inf), at_the_end, -np.inf)
    is_bent = problem.family.is_bent[where] & (tilt < 0)
    paid = np.where(is_bent, np.minimum(paid, at_the_end), paid)
    # A term that overflows proves nothing.
    return float(paid.sum()) if (paid < np.inf).all() else -np.inf
