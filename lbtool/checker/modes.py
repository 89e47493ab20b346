"""The upper end for few modes on a path, where a tree of pieces would be too long.

The rows of the model must allow no more modes than the record says; any others only make Θ smaller.
A nearest λ is then made of blocks of arms, each at its weighted mean or, with a pinned arm, at the
top. One of its modes is a rival, lifted to the top, and no other arm need be higher.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from lbtool.checker import tolerances as tol
from lbtool.checker.functions import Array
from lbtool.checker.problem import Problem
from lbtool.checker.reading import AT_MOST, EQUAL, require

_OVERFLOW = "the information is too large to compute with"
_NOT_MODES = "the structure is not that of so few modes on this path"


def least_information(problem: Problem, claim: dict[str, Any], weights: Array) -> float:
    """Over all of Λ(θ). `weights` are the samples of each mean."""
    order, modes, is_strict = np.array(claim["order"], int), int(claim["modes"]), claim["strict"]
    count, family, top = problem.count, problem.family, problem.theta.max()
    require(sorted(order.tolist()) == list(range(count)) and modes >= 1, _NOT_MODES)
    rewards = [problem.reward(x, problem.point) for x in range(len(problem.arms))]
    is_own = np.array_equal([slopes for _, slopes, _ in rewards], np.eye(count, len(problem.point)))
    is_own &= np.array_equal([value for value, _, _ in rewards], problem.theta)
    is_pooled = family.has_steps and len(set(family.names)) == 1 and not problem.correlations
    is_regret = not problem.question and not problem.is_curved(*range(count))
    require(is_own and is_pooled and is_regret, "the programme for modes does not apply")
    require(problem.pinned[:count] == (problem.gaps == 0), "an arm sees more than its own mean")
    _require_few_modes(problem, order.tolist(), modes, is_strict)

    weights, modes = np.where(problem.pinned, 0, weights)[:count], min(modes, count)
    masses = (weights / family.variance)[weights > 0]
    is_comparable = (masses > tol.LEAST_WEIGHT * masses.max(initial=0)).all()
    require(is_comparable, "the rates are too far apart to compute with")
    before, after = (
        _prefixes(problem, arms, weights, modes, is_strict) for arms in (order, order[::-1])
    )
    lifts = weights[order] * family(order, problem.theta[order], top - problem.theta[order])
    is_rival = problem.gaps[order] > 0
    require(lifts[is_rival] < np.inf, _OVERFLOW)
    totals = (before + after[::-1, ::-1]).min(axis=0) + lifts
    return float(totals[is_rival].min(initial=np.inf))


def _require_few_modes(problem: Problem, order: list[int], modes: int, is_strict: bool) -> None:
    """Each arm has a mark, in the column `count` after its mean's, which is 1 at a mode."""
    count, matrix = problem.count, problem.matrix
    entries = list(zip(matrix.columns.tolist(), matrix.entries.tolist(), strict=True))
    spans = [frozenset(entries[a:b]) for a, b in pairwise(matrix.starts.tolist())]

    def rows_of(block: int) -> set[tuple]:
        return {(spans[i], problem.sense[i], problem.rhs[i]) for i in problem.block_rows(block)}

    def row(terms: dict[int, int], limit: int, sense: int = AT_MOST) -> tuple:
        return frozenset(terms.items()), sense, limit

    def demands(choice: int, cases: list[set[tuple]]) -> bool:
        """Whether each option of the disjunction has all the rows of one of these cases."""
        options = map(rows_of, problem.choices[choice]["options"])
        is_always = problem.choices[choice]["parent"] == 0
        return is_always and all(any(case <= rows for case in cases) for rows in options)

    marks, edges = range(count, 2 * count), {frozenset(pair) for pair in pairwise(order)}
    needed = {row(dict.fromkeys(marks, 1), modes)}
    require(problem.box[0, marks] >= 0, _NOT_MODES)
    if is_strict:
        top, marked = 2 * count, [row({mark: -1}, -1) for mark in marks]
        needed |= {row({arm: 1, top: -1}, 0) for arm in order}
        require(demands(0, [{row({x: -1, top: 1}, 0), marked[x]} for x in order]), _NOT_MODES)
        for place, x in enumerate(order):
            near = {*order[max(place - 1, 0) : place + 2]} - {x}
            below = [{row({x: 1, y: -1}, 0)} for y in near]
            require(demands(1 + x, [*below, {marked[x]}]), _NOT_MODES)
    else:
        # Each edge has a column that is 1 if it rises. An arm that no edge leaves is marked.
        leaving, arriving = [{mark: -1} for mark in marks], [0] * count
        for k in range(count - 1):
            first = rows_of(problem.choices[k]["options"][0])
            (pair,) = (terms for terms, _, _ in first if len(terms) == 2)
            (y, _), (x, _), rises = *sorted(pair, key=lambda term: term[1]), 2 * count + k
            up = {row({x: 1, y: -1}, 0), row({rises: 1}, 1, EQUAL)}
            down = {row({x: -1, y: 1}, 0), row({rises: 1}, 0, EQUAL)}
            require(frozenset((x, y)) in edges and demands(k, [up, down]), _NOT_MODES)
            edges.remove(frozenset((x, y)))
            leaving[x][rises], leaving[y][rises] = -1, 1
            arriving[y] += 1
        needed |= {row(terms, more - 1) for terms, more in zip(leaving, arriving, strict=True)}
    require(needed <= rows_of(0), _NOT_MODES)


def _blocks(problem: Problem, arms: Array, weights: Array) -> tuple[Array, Array]:
    """The level and the information of each block that ends with the last of these arms.

    A pinned arm must have no weight.
    """
    theta, own = problem.theta[arms], weights[arms]
    masses = own / problem.family.variance[arms]
    masses = np.maximum(masses / (masses.max() or 1), tol.NO_WEIGHT)
    inside = np.triu(np.ones((len(arms), len(arms)), bool))
    shares = inside * masses / (inside @ masses)[:, None]
    # From the heaviest arm of the block, so that its small step keeps its digits.
    base = theta[shares.argmax(axis=1)]
    shift = (shares * (theta - base[:, None])).sum(axis=1)
    is_pinned = inside @ problem.pinned[arms]
    base, shift = np.where(is_pinned, problem.theta.max(), base), shift * ~is_pinned
    block, arm = np.nonzero(inside & (own > 0))
    low, high = (problem.family.ranges[:, arms[arm]] - theta[arm]) * (1 - tol.OPEN_END)
    steps = np.clip(base[block] - theta[arm] + shift[block], low, high)
    paid = own[arm] * problem.family(arms[arm], theta[arm], steps)
    require(paid < np.inf, _OVERFLOW)
    return base + shift, np.bincount(block, paid, len(arms))


def _prefixes(problem: Problem, arms: Array, weights: Array, modes: int, is_strict: bool) -> Array:
    """At [k, x], the least information of the arms before place x with at most k modes.

    Under the strict definition only a block of one arm can be a mode.
    """
    least = np.zeros((modes, len(arms)))
    # For the blocks that end at each place: their levels, and by modes so far the least
    # information if the next block is higher, and if it is lower.
    ends: list[Any] = [None]
    for j in range(1, len(arms)):
        levels, paid = _blocks(problem, arms[:j], weights)
        risen, fallen = np.zeros((j, modes)), np.full((j, modes), np.inf)
        for i in range(1, j):
            earlier, if_higher, if_lower = ends[i]
            risen[i] = if_higher[earlier <= levels[i]].min(axis=0, initial=np.inf)
            fallen[i] = if_lower[earlier >= levels[i]].min(axis=0, initial=np.inf)
        counted = np.column_stack([np.full(j, np.inf), risen[:, :-1]])
        if is_strict:
            counted[:-1] = risen[:-1]
        either = np.minimum(risen, fallen) + paid[:, None]
        ends.append((levels, either, np.minimum(counted, fallen) + paid[:, None]))
        least[:, j] = either.min(axis=0)
    return least
