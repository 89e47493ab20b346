"""One convex piece: the least weighted divergence from θ over its rows, with the proof.

Nothing that the methods return is taken on trust: a bound is the dual function at their
multipliers, and emptiness is a checked Farkas combination.
"""

import math

import numpy as np

from lbtool.numerics import Floats, Ints
from lbtool.numerics.jit import entrywise, in_place, inlined, inner
from lbtool.separation.kernel.columns import CENTRE, FREE, KIND, UNIT
from lbtool.separation.kernel.curves import Curves, gather_curves, step_inside, touch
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
from lbtool.separation.kernel.newton import newton
from lbtool.separation.kernel.piece import Piece, gather
from lbtool.separation.kernel.polyhedron import assign, clear, largest, row_times
from lbtool.separation.kernel.sequential import is_out_of_reach, sequential
from lbtool.separation.kernel.steps import advance
from lbtool.tolerances import CURVE_HOLDS

# What is known of the piece: nothing; that it holds a strict point; that the multipliers showed it
# empty at an earlier θ; or that the step solves it, so that only a way in from there is wanted.
UNTESTED, STRICT, WAS_EMPTY, WAY_IN = range(4)
# The attempts at a piece, each with a stiffer floor. The first two differ only for curves.
_STIFFNESSES = (1.0, 1.0, 1e3, 1e6)


@in_place
def _meets_equations(piece: Piece, x: Floats) -> bool:
    """Only then are tangents at x also tangents of the user's own constraints."""
    tolerance = CURVE_HOLDS * largest(x)
    for i in range(piece.first_row, len(piece.limit)):
        if piece.rows.equal[i] and abs(row_times(piece.rows, i, x) - piece.limit[i]) > tolerance:
            return False
    return True


@inner
def _way_inside(
    piece: Piece, curves: Curves, table: Floats, x: Floats, duals: Floats, direction: Floats
) -> bool:
    """Find a way in. With curves it must end inside them all, clear of the strict rows."""
    trial = np.empty(len(duals))
    assign(trial, duals)
    clear(direction)
    for i in curves.rows:
        piece.strict[i] = True
    is_found = way_in(piece, table, x, trial, direction) == SOLVED
    is_found = is_found and (not len(curves.rows) or step_inside(piece, curves, x, direction))
    for i in curves.rows:
        piece.strict[i] = False
    return is_found


@inlined
def _curved(
    piece: Piece,
    curves: Curves,
    table: Floats,
    f: Factors,
    at: Floats,
    duals: Floats,
    cutoff: float,
    strict: bool,
    attempt: int,
) -> tuple[int, float, float]:
    is_patient, stiffness = strict or attempt > 0, _STIFFNESSES[attempt]
    result = sequential(piece, curves, table, f, at, duals, cutoff, is_patient, stiffness)
    needs_room, direction = False, np.empty(len(at))
    for i in range(piece.first_row, len(duals)):
        needs_room = needs_room or (piece.strict[i] and not strict)
    if result[0] == SOLVED and needs_room:
        if _way_inside(piece, curves, table, at, duals, direction):
            return result
        if way_in(piece, table, at, duals, direction) == EMPTY:
            return EMPTY, math.inf, math.inf
    elif result[0] != FAILED:
        return result
    if is_out_of_reach(piece, curves, table, f, at, duals):
        return EMPTY, math.inf, math.inf
    return FAILED, 0.0, math.inf


@entrywise
def solve_piece(
    starts: Ints,
    columns: Ints,
    entries: Floats,
    rhs: Floats,
    sense: Ints,
    squares: Floats,
    table: Floats,
    chosen: Ints,
    box: Floats,
    step: Floats,
    multipliers: Floats,
    cutoff: float,
    known: int,
) -> tuple[int, float, float]:
    """Return the outcome, a proved bound on the least information, and the information at `step`.

    `step` and `multipliers` hold an earlier solution on entry and the new one on return. The
    outcome is ABOVE once the bound reaches `cutoff`. For WAY_IN, `step` gets the direction.
    """
    piece = gather(starts, columns, entries, rhs, sense, squares, table, chosen, box)
    curves = gather_curves(piece, starts, columns, squares, table, chosen)
    width, height, is_curved = len(step), len(multipliers), len(curves.rows) > 0
    duals, at, start = np.empty(height), np.zeros(width), np.empty(width)
    for i in range(height):
        is_stale = known == WAS_EMPTY and i < piece.first_row
        duals[i] = 0.0 if is_stale else multipliers[i] * piece.sizes[i]
    for j in range(width):
        if piece.fixed[j]:
            step[j] = piece.base[j] - table[CENTRE, j]
        start[j] = (step[j] - (piece.base[j] - table[CENTRE, j])) / table[UNIT, j]
    touch(piece, curves, start, duals)
    if known == WAY_IN:
        is_found = _way_inside(piece, curves, table, start, duals, at)
        # A curve of fixed columns is a mere row here, but its piece needs a point inside too.
        if len(squares) and not is_curved:
            step_inside(piece, curves, start, at)
        for j in range(width):
            step[j] = at[j] * table[UNIT, j]
        return SOLVED if is_found else FAILED, 0.0, math.inf
    # What was proved before may still hold.
    proof = duals if not is_curved or _meets_equations(piece, start) else np.zeros(height)
    if proves_empty(piece, table, proof if known == WAS_EMPTY else np.zeros(height)):
        return EMPTY, math.inf, math.inf
    outcome, bound, value = ABOVE, dual_bound(piece, table, proof, start), math.inf
    if max(bound, 0.0) >= cutoff:
        duals = proof
    else:
        f, strict = new_factors(width, height - piece.first_row), known == STRICT
        for j in range(0 if is_curved else width):
            start[j] = 0.0 if table[KIND, j] == FREE else start[j]
        if is_curved and known == WAS_EMPTY:
            clear(duals)
        advance(table, at, start)
        for attempt in range(0 if is_curved else 1, len(_STIFFNESSES)):
            if is_curved:
                result = _curved(piece, curves, table, f, at, duals, cutoff, strict, attempt)
            else:
                result = newton(piece, table, f, at, duals, cutoff, strict, _STIFFNESSES[attempt])
            outcome, bound, value = result
            if outcome != FAILED:
                break
            clear(duals)
            if attempt:
                clear(at)
        for j in range(width):
            step[j] = piece.base[j] - table[CENTRE, j] + at[j] * table[UNIT, j]
    for i in range(height):
        multipliers[i] = duals[i] / piece.sizes[i]
    return outcome, min(bound, value) if bound > 0.0 else 0.0, value
