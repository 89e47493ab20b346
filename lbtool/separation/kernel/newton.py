"""Newton's method on a piece whose rows are all linear. Each iteration is a nearest point."""

import math

import numpy as np

from lbtool.numerics import Floats
from lbtool.numerics.jit import inlined
from lbtool.separation.kernel.active_set import CONTRADICTION, FOUND, factorise, nearest_point
from lbtool.separation.kernel.columns import WEIGHT
from lbtool.separation.kernel.duality import (
    ABOVE,
    EMPTY,
    FAILED,
    SOLVED,
    dual_bound,
    proves_empty,
    way_in,
)
from lbtool.separation.kernel.factors import Factors
from lbtool.separation.kernel.piece import Piece
from lbtool.separation.kernel.polyhedron import assign, clear, largest
from lbtool.separation.kernel.steps import (
    advance,
    fit_model,
    floored_weights,
    has_linear_terms,
    holds,
    into_box,
    is_leaving_an_end,
    least_decrement,
    objective,
)
from lbtool.tolerances import ACCUMULATED, FLATTEST, LEAST_CURVATURE, PIECE_GAP, REFINED

# The iterations in all, and those after which linear terms may be what holds the method up.
_MOST_STEPS, _USUAL_STEPS = 80, 8


@inlined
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
    # If the bounds alone hold x, the rows keep only dust, which does not cancel.
    bare = dual_bound(piece, table, np.zeros(len(duals)), x) if bound < goal else -math.inf
    if bare > max(bound, 0.0):
        clear(duals)
        bound = bare
    return bound


@inlined
def newton(
    piece: Piece,
    table: Floats,
    f: Factors,
    at: Floats,
    duals: Floats,
    cutoff: float,
    strict: bool,
    stiffness: float,
) -> tuple[int, float, float]:
    width, rows, limit = len(at), piece.rows, piece.limit
    weights, pull = floored_weights(table, piece.fixed, stiffness)
    origin, scale, x, before = np.empty(width), np.zeros(width), np.empty(width), np.empty(width)
    last, added, flatness = math.inf, np.zeros(width), LEAST_CURVATURE
    for steps in range(_MOST_STEPS):
        assign(before, at)
        assign(x, at)
        if fit_model(table, weights, pull, flatness, added, np.True_, at, origin, scale):
            factorise(rows, f, limit, scale, x, duals)
        outcome = nearest_point(rows, f, limit, origin, scale, x, duals)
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
        reach, decrement = largest(x), into_box(limit, at, scale, x)
        if not advance(table, at, x):
            last = math.inf
            continue
        value, floored = objective(table, weights, at)
        for _ in range(8):
            if floored <= last * (1 + ACCUMULATED):
                break
            for j in range(width):
                at[j] = 0.5 * (at[j] + before[j])
            value, floored = objective(table, weights, at)
        last = floored
        if not holds(piece, at):
            break
        if value == 0.0 or bound >= value * (1 - PIECE_GAP):
            return SOLVED, bound, value
        is_slow = decrement <= least_decrement(value, floored, pull, reach)
        # Between two linear terms of almost the same slope, steps are short but the way is long.
        is_held_up = (is_slow or steps >= _USUAL_STEPS) and flatness > FLATTEST
        if is_held_up and has_linear_terms(table, piece.fixed):
            flatness = max(flatness / 100, FLATTEST)
        elif is_slow and not is_leaving_an_end(table, before, at):
            bound = _refine_duals(piece, table, f, origin, scale, x, duals, value * (1 - PIECE_GAP))
            return SOLVED, bound, value
    return FAILED, 0.0, math.inf
