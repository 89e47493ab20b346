"""One convex piece: the least weighted divergence from θ over linear rows, with its proof.

Newton's method calls the active-set solver once an iteration. Nothing that it returns is taken on
trust: a bound is the dual function at its multipliers, and emptiness is a checked Farkas
combination.
"""

import math
from functools import partial

import numpy as np

from lbtool.families.registry import derivatives, term
from lbtool.numerics import Floats, Ints, Mask
from lbtool.numerics.jit import compiled, in_place, inner
from lbtool.separation.kernel.active_set import CONTRADICTION, FOUND, factorise, nearest_point
from lbtool.separation.kernel.columns import CENTRE, FREE, HIGH, KIND, LOW, NOISE, UNIT, WEIGHT
from lbtool.separation.kernel.duality import (
    ABOVE,
    EMPTY,
    FAILED,
    SOLVED,
    dual_bound,
    proves_empty,
    way_in,
)
from lbtool.separation.kernel.factors import Factors, new_factors
from lbtool.separation.kernel.piece import Piece, bound_rows, gather
from lbtool.separation.kernel.polyhedron import largest, row_times
from lbtool.tolerances import (
    ACCUMULATED,
    LATENT_PULL,
    LEAST_CURVATURE,
    NEWTON_FLOOR,
    NEWTON_PULL,
    NEWTON_VALUE,
    PIECE_GAP,
    REFINED,
    ROUNDING,
    WEIGHT_FLOOR,
)

# numba optimises a function again within each caller, so a level fewer saves seconds of compiling.
_inlined = partial(inner, inline="always")


@inner
def _floored_weights(table: Floats, fixed: Mask, stiffness: float) -> tuple[Floats, float]:
    """A weight for every observed parameter, and the curvature of the pull."""
    width, least = table.shape[1], math.inf
    # About the divergence of a move by one unit. A Gaussian's variance is in its weight.
    strength, weights = np.empty(width), np.zeros(width)
    for j in range(width):
        strength[j] = table[UNIT, j] ** (2 if table[LOW, j] == -math.inf else 1)
        if table[WEIGHT, j] > 0.0 and not fixed[j]:
            least = min(least, table[WEIGHT, j] * strength[j])
    least = stiffness * (least if least < math.inf else 1.0)
    for j in range(width):
        if table[KIND, j] != FREE and not fixed[j]:
            floor = WEIGHT_FLOOR * least / strength[j]
            weights[j] = table[WEIGHT, j] if table[WEIGHT, j] > 0.0 else floor
    return weights, LATENT_PULL * least


@in_place
def _objective(table: Floats, weights: Floats, x: Floats) -> float:
    result = 0.0
    for j in range(len(x)):
        if weights[j] > 0.0 and x[j] != 0.0:
            step = x[j] * table[UNIT, j]
            result += weights[j] * term(table[KIND, j], table[CENTRE, j], step)
    return result


@in_place
def _modelled_centre(table: Floats, j: int) -> float:
    """Newton's model takes a mean that is within rounding of an end to be at that end.

    Its curvature there would be too large to step from. Values and bounds use the true mean.
    """
    for end in (table[LOW, j], table[HIGH, j]):
        if abs(table[CENTRE, j] - end) <= table[NOISE, j]:
            return end
    return table[CENTRE, j]


@in_place
def _is_leaving_an_end(table: Floats, before: Floats, at: Floats) -> bool:
    """Whether a mean's distance from an end grew by half. Next to the end, such steps look tiny."""
    for j in range(len(at)):
        centre, unit = _modelled_centre(table, j), table[UNIT, j]
        for sign, end in ((1.0, table[LOW, j]), (-1.0, table[HIGH, j])):
            distance = sign * ((centre - end) / unit + before[j])
            if (
                table[WEIGHT, j] > 0.0
                and centre != end
                and 2 * sign * (at[j] - before[j]) > distance
            ):
                return True
    return False


@in_place
def _advance(table: Floats, at: Floats, x: Floats) -> bool:
    """Move `at` to x, but stop short of an infinite divergence. Say whether it got there."""
    arrived = True
    for j in range(len(x)):
        target, centre, unit = x[j], _modelled_centre(table, j), table[UNIT, j]
        below, above = (centre - table[LOW, j]) / unit, (table[HIGH, j] - centre) / unit
        if 0.0 < below < math.inf:
            target = max(target, 0.05 * (below + at[j]) - below)
        if 0.0 < above < math.inf:
            target = min(target, above - 0.05 * (above - at[j]))
        arrived = arrived and target == x[j]
        at[j] = target
    return arrived


@in_place
def _holds(piece: Piece, x: Floats) -> bool:
    tolerance = PIECE_GAP * largest(x)
    for i in range(len(piece.limit)):
        excess = row_times(piece.rows, i, x) - piece.limit[i]
        excess = abs(excess) if piece.rows.equal[i] else excess
        if not excess <= tolerance + 50 * piece.rows.noise[i]:
            return False
    return True


@_inlined
def _refine_duals(
    piece: Piece,
    table: Floats,
    f: Factors,
    origin: Floats,
    scale: Floats,
    x: Floats,
    duals: Floats,
    goal: float,
) -> float:
    """Take the floor and the pull out of the multipliers, by re-centring them on the solution."""
    bound = -math.inf
    for _ in range(12):
        for j in range(len(x)):
            if table[WEIGHT, j] == 0.0:
                origin[j] = x[j]
        if nearest_point(piece.rows, f, piece.limit, origin, scale, x, duals) != FOUND:
            break
        earlier, bound = bound, dual_bound(piece, table, duals, x)
        if bound >= goal or (bound > 0.0 and bound - earlier <= REFINED * bound):
            break
    return bound


@_inlined
def _newton(
    piece: Piece,
    table: Floats,
    at: Floats,
    duals: Floats,
    cutoff: float,
    strict: bool,
    stiffness: float,
) -> tuple[int, float, float]:
    width, rows, limit = len(at), piece.rows, piece.limit
    weights, pull = _floored_weights(table, piece.fixed, stiffness)
    f = new_factors(width, len(limit) - piece.first_row)
    origin, scale, x, before = np.empty(width), np.zeros(width), np.empty(width), np.empty(width)
    last, stale = math.inf, True
    for _ in range(80):
        for j in range(width):
            bend, pushed, unit = pull, 0.0, table[UNIT, j]
            if weights[j] > 0.0:
                centre = _modelled_centre(table, j)
                slope, curvature = derivatives(table[KIND, j], centre, at[j] * unit)
                curvature = curvature or LEAST_CURVATURE / (unit + at[j] * unit)
                bend = max(pull, weights[j] * curvature * unit**2)
                pushed = weights[j] * slope * unit
            deviation = 1.0 / math.sqrt(bend)
            stale = stale or scale[j] != deviation
            origin[j], scale[j], before[j] = at[j] - pushed / bend, deviation, at[j]
            x[j] = at[j]
        if stale:
            factorise(rows, f, limit, scale, x, duals)
        outcome, stale = nearest_point(rows, f, limit, origin, scale, x, duals), False
        if outcome != FOUND:
            empty = outcome == CONTRADICTION and proves_empty(piece, table, duals)
            return (EMPTY, math.inf, math.inf) if empty else (FAILED, 0.0, math.inf)
        bound = dual_bound(piece, table, duals, x)
        if bound >= cutoff:
            return ABOVE, bound, math.inf
        if not strict:
            verdict = way_in(piece, table, x, duals, np.empty(width))
            if verdict != SOLVED:
                return verdict, math.inf if verdict == EMPTY else 0.0, math.inf
            strict = True
        reach, decrement = largest(x), 0.0
        for j in range(width):
            lower, upper = bound_rows(j)
            inside = min(max(x[j], -limit[lower]), limit[upper])
            x[j] = 0.0 if abs(x[j]) <= ROUNDING * reach else inside
            decrement += ((x[j] - at[j]) / scale[j]) ** 2
        if not _advance(table, at, x):
            last = math.inf
            continue
        floored = _objective(table, weights, at)
        for _ in range(8):
            if floored <= last * (1 + ACCUMULATED):
                break
            for j in range(width):
                at[j] = 0.5 * (at[j] + before[j])
            floored = _objective(table, weights, at)
        last, value = floored, _objective(table, table[WEIGHT], at)
        if not _holds(piece, at):
            break
        if value == 0.0 or bound >= value * (1 - PIECE_GAP):
            return SOLVED, bound, value
        settled = NEWTON_VALUE * value + NEWTON_FLOOR * (floored - value)
        is_slow = decrement <= settled + NEWTON_PULL * pull * reach**2
        if is_slow and not _is_leaving_an_end(table, before, at):
            bound = _refine_duals(piece, table, f, origin, scale, x, duals, value * (1 - PIECE_GAP))
            return SOLVED, bound, value
    return FAILED, 0.0, math.inf


@compiled
def solve_piece(
    starts: Ints,
    columns: Ints,
    entries: Floats,
    rhs: Floats,
    sense: Ints,
    table: Floats,
    chosen: Ints,
    box: Floats,
    step: Floats,
    multipliers: Floats,
    cutoff: float,
    strict: bool,
    was_empty: bool,
) -> tuple[int, float, float]:
    """Return the outcome, a proved bound on the least information, and the information at `step`.

    `step` and `multipliers` hold an earlier solution on entry and the new one on return. The
    outcome is ABOVE once the bound reaches `cutoff`. Unless `strict` says that the piece is known
    to hold a strict point, that is tested too.
    """
    piece = gather(starts, columns, entries, rhs, sense, table, chosen, box)
    width, height = len(step), len(multipliers)
    duals, at = np.empty(height), np.zeros(width)
    for i in range(height):
        duals[i] = 0.0 if was_empty and i < piece.first_row else multipliers[i] * piece.sizes[i]
    if proves_empty(piece, table, duals if was_empty else np.zeros(height)):
        return EMPTY, math.inf, math.inf
    start = np.empty(width)
    for j in range(width):
        start[j] = (step[j] + table[CENTRE, j] - piece.base[j]) / table[UNIT, j]
    outcome, bound, value = ABOVE, dual_bound(piece, table, duals, start), math.inf
    if not max(bound, 0.0) >= cutoff:
        for j in range(width):
            if table[KIND, j] == FREE or piece.fixed[j]:
                start[j] = 0.0
        for stiffness in (1.0, 1e3, 1e6):
            _advance(table, at, start)
            outcome, bound, value = _newton(piece, table, at, duals, cutoff, strict, stiffness)
            if outcome != FAILED:
                break
            for j in range(width):
                at[j] = start[j] = 0.0
            for i in range(height):
                duals[i] = 0.0
        for j in range(width):
            step[j] = piece.base[j] - table[CENTRE, j] + at[j] * table[UNIT, j]
    for i in range(height):
        multipliers[i] = duals[i] / piece.sizes[i]
    return outcome, min(bound, value) if bound > 0.0 else 0.0, value
