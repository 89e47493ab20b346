"""What multipliers prove of a piece: a bound on its information, or that it has no strict point."""

import math

import numpy as np

from lbtool.families.registry import derivatives, step_at, term
from lbtool.numerics import Floats
from lbtool.numerics.jit import in_place, inner
from lbtool.separation.kernel.active_set import CONTRADICTION, FOUND, factorise, nearest_point
from lbtool.separation.kernel.columns import CENTRE, KIND, LOW, PINNED, UNIT, WEIGHT
from lbtool.separation.kernel.factors import new_factors
from lbtool.separation.kernel.piece import Piece, bound_rows
from lbtool.separation.kernel.polyhedron import Polyhedron, clear, largest, row_times
from lbtool.tolerances import (
    CANCELLED,
    FULLY_CANCELLED,
    LONGEST_WAY_IN,
    STRICT_SHARE,
    TIGHTNESS,
    TINY,
)

SOLVED, ABOVE, EMPTY, FAILED = 0, 1, 2, 3


@in_place
def _keep_bounded(piece: Piece, table: Floats, tilt: Floats, duals: Floats) -> float:
    """Scale the multipliers down until no term that is linear far out, as Poisson's is, is tilted
    so far that it falls for ever. Return the factor."""
    share = 1.0
    for j in range(len(tilt)):
        unbounded = table[LOW, j] > -math.inf and piece.limit[bound_rows(j)[1]] == math.inf
        if unbounded and table[WEIGHT, j] > 0.0 > tilt[j]:
            steepest = derivatives(table[KIND, j], table[CENTRE, j], 1 / TINY)[0]
            share = min(share, table[WEIGHT, j] * table[UNIT, j] * steepest / -tilt[j])
    for j in range(len(tilt)):
        tilt[j] *= share
    for i in range(len(duals)):
        duals[i] *= share
    return share


@inner
def _dual_function(
    piece: Piece, table: Floats, duals: Floats, x: Floats, weighted: bool
) -> tuple[float, float, bool]:
    """The least of the Lagrangian over the box, its rounding, and whether a strict row is used.

    A tilt at the level of rounding would send an unbounded column to -inf. It is charged only as
    far as that column moves in the solution x, or twice that if refining could remove it.
    """
    rows, limit, width = piece.rows, piece.limit, table.shape[1]
    tilt = np.zeros(width)
    value = noise = size = strictness = 0.0
    for i in range(piece.first_row, len(limit)):
        if duals[i] < 0.0 and not rows.equal[i]:
            duals[i] = 0.0
        if duals[i] != 0.0:
            value -= duals[i] * limit[i]
            noise += abs(duals[i]) * rows.noise[i]
            size += abs(duals[i])
            strictness += duals[i] if piece.strict[i] else 0.0
            for e in range(rows.starts[i], rows.starts[i + 1]):
                tilt[rows.columns[e]] += duals[i] * rows.entries[e]
    if weighted:
        value *= _keep_bounded(piece, table, tilt, duals)
    for j in range(width):
        lower, upper = bound_rows(j)
        if piece.fixed[j]:
            continue
        if weighted and table[WEIGHT, j] > 0.0:
            kind, centre, unit = table[KIND, j], table[CENTRE, j], table[UNIT, j]
            weight, slope = table[WEIGHT, j], tilt[j] / unit
            step = step_at(kind, centre, -slope / weight, CANCELLED * size / unit / weight)
            step = min(max(step, -limit[lower] * unit), limit[upper] * unit)
            least = weight * term(kind, centre, step) + slope * step
            value += -math.inf if step == math.inf else least
        elif abs(tilt[j]) > CANCELLED * size:
            i = upper if tilt[j] < 0.0 else lower
            value -= abs(tilt[j]) * limit[i]
            noise += abs(tilt[j]) * rows.noise[i]
            strictness += abs(tilt[j]) if piece.strict[i] else 0.0
        else:
            value -= abs(tilt[j] * x[j]) * (1.0 if abs(tilt[j]) <= FULLY_CANCELLED * size else 2.0)
    return value, noise, strictness > STRICT_SHARE * size


@inner
def dual_bound(piece: Piece, table: Floats, duals: Floats, x: Floats) -> float:
    return _dual_function(piece, table, duals, x, True)[0]


@inner
def proves_empty(piece: Piece, table: Floats, duals: Floats) -> bool:
    for j in range(table.shape[1]):
        lower, upper = bound_rows(j)
        below, above = piece.limit[lower], piece.limit[upper]
        room = min(below, above) if table[PINNED, j] == 1.0 else below + above
        if room < 0.0 or (room == 0.0 and (piece.strict[lower] or piece.strict[upper])):
            return True
    origin = np.zeros(table.shape[1])
    value, noise, strict = _dual_function(piece, table, duals, origin, False)
    return value > 0.5 * noise or (strict and value >= -noise)


@inner
def way_in(piece: Piece, table: Floats, x: Floats, duals: Floats, direction: Floats) -> int:
    """Look for a direction from x that keeps the tight rows and leaves the strict ones.

    There is one exactly when the piece holds a point that meets the strict rows strictly, however
    narrowly. If there is none, `duals` is overwritten with the proof.
    """
    height, width = len(piece.limit), len(x)
    cone, trial = np.empty(height), np.empty(height)
    origin, scale, reach = np.zeros(width), np.ones(width), largest(x)
    rows, f = piece.rows, new_factors(width, height - piece.first_row)
    exact = Polyhedron(rows.starts, rows.columns, rows.entries, rows.equal, np.zeros(height))
    for tightness in TIGHTNESS:
        touches = False
        for i in range(height):
            slack = piece.limit[i] - row_times(rows, i, x)
            cone[i], trial[i] = math.inf, duals[i]
            if rows.equal[i] or slack <= tightness * reach + rows.noise[i]:
                cone[i] = -1.0 if piece.strict[i] else 0.0
                touches = touches or piece.strict[i]
        if not touches:
            return SOLVED
        clear(direction)
        factorise(exact, f, cone, scale, direction, trial)
        outcome = nearest_point(exact, f, cone, origin, scale, direction, trial)
        if outcome == FOUND:
            return SOLVED if largest(direction) < LONGEST_WAY_IN else FAILED
        if outcome == CONTRADICTION and proves_empty(piece, table, trial):
            for i in range(height):
                duals[i] = trial[i]
            return EMPTY
    return FAILED
