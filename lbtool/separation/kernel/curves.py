"""The curved rows of a piece, each of which stands in it as its tangent at the latest point.

A curved row adds a positive multiple of the square of some columns' steps to a linear row. It is
convex, so any tangent relaxes it, and multipliers on tangents prove what those on rows do.
"""

import math
from typing import NamedTuple

import numpy as np

from lbtool.numerics import Floats, Ints
from lbtool.numerics.jit import in_place, inner
from lbtool.separation.kernel.columns import UNIT
from lbtool.separation.kernel.piece import Piece, is_curved
from lbtool.separation.kernel.polyhedron import largest, row_times
from lbtool.tolerances import ARITHMETIC, CLEAR_INSIDE, DIRECTION_HOLDS, ROUNDING

# For each entry: its coefficients of x and of x².
SLOPE, BEND = range(2)
# For each curve: its limit and noise as gathered, what its tangent has since been divided by, and
# the multiplier that its curvature is weighed with.
_LIMIT, _NOISE, STRETCH, FORCE = range(4)


class Curves(NamedTuple):
    """`rows` are their places in the piece. `terms` go with its entries, `facts` with `rows`."""

    rows: Ints
    terms: Floats
    facts: Floats


@inner
def gather_curves(
    piece: Piece, starts: Ints, columns: Ints, squares: Floats, table: Floats, chosen: Ints
) -> Curves:
    rows, count = np.empty(len(chosen), np.int64), 0
    for k in range(len(chosen) if len(squares) else 0):
        if is_curved(starts, columns, squares, piece.fixed, chosen[k]):
            rows[count] = piece.first_row + k
            count += 1
    terms, facts = np.empty((2, len(piece.rows.entries) if count else 0)), np.ones((4, count))
    for k in range(count):
        i = rows[k]
        source, filled = chosen[i - piece.first_row], int(piece.rows.starts[i])
        for e in range(starts[source], starts[source + 1]):
            if not piece.fixed[columns[e]]:
                unit = table[UNIT, columns[e]]
                terms[SLOPE, filled] = piece.rows.entries[filled]
                terms[BEND, filled] = squares[e] * unit * unit / piece.sizes[i]
                filled += 1
        facts[_LIMIT, k], facts[_NOISE, k] = piece.limit[i], piece.rows.noise[i]
    return Curves(rows[:count], terms, facts)


@in_place
def touch(piece: Piece, curves: Curves, x: Floats, duals: Floats) -> tuple[float, float]:
    """Take the tangents at x. Return by how much x misses one, and by how much beyond its noise."""
    rows, terms, facts = piece.rows, curves.terms, curves.facts
    miss = beyond = -math.inf
    for k in range(len(curves.rows)):
        i, size, lift = curves.rows[k], 0.0, 0.0
        for e in range(rows.starts[i], rows.starts[i + 1]):
            step = x[rows.columns[e]]
            rows.entries[e] = terms[SLOPE, e] + 2.0 * terms[BEND, e] * step
            size += abs(rows.entries[e])
            lift += terms[BEND, e] * step * step
        size = size if size > 0.0 else 1.0
        for e in range(rows.starts[i], rows.starts[i + 1]):
            rows.entries[e] /= size
        piece.limit[i] = (facts[_LIMIT, k] + lift) / size
        rows.noise[i] = (facts[_NOISE, k] + ARITHMETIC * lift) / size
        duals[i] *= size / facts[STRETCH, k]
        piece.sizes[i] *= size / facts[STRETCH, k]
        facts[STRETCH, k] = size
        excess = row_times(rows, i, x) - piece.limit[i]
        miss, beyond = max(miss, excess), max(beyond, excess - rows.noise[i])
    return miss, beyond


@in_place
def add_curvature(piece: Piece, curves: Curves, added: Floats) -> None:
    """Write the Hessian of the curves, weighed by their forces. It is diagonal."""
    for j in range(len(added)):
        added[j] = 0.0
    for k in range(len(curves.rows)):
        i = curves.rows[k]
        for e in range(piece.rows.starts[i], piece.rows.starts[i + 1]):
            added[piece.rows.columns[e]] += 2.0 * curves.facts[FORCE, k] * curves.terms[BEND, e]


@in_place
def _bend_along(piece: Piece, curves: Curves, i: int, direction: Floats) -> float:
    """Row i leaves its tangent by this times the square of a step along the direction."""
    bend = 0.0
    for k in range(len(curves.rows)):
        if curves.rows[k] == i:
            for e in range(piece.rows.starts[i], piece.rows.starts[i + 1]):
                move = direction[piece.rows.columns[e]]
                bend += curves.terms[BEND, e] * move * move / curves.facts[STRETCH, k]
    return bend


@in_place
def step_inside(piece: Piece, curves: Curves, x: Floats, direction: Floats) -> bool:
    """Scale a direction so that it ends in the piece. Say whether it clears the strict rows there.

    The tangents must be those at x. A curve that only touches a tie leaves no such room.
    """
    speed = largest(direction)
    length = 1.0 / speed if speed > 0.0 else 0.0
    for i in range(len(piece.limit)):
        rate, bend = row_times(piece.rows, i, direction), _bend_along(piece, curves, i, direction)
        slack = max(piece.limit[i] - row_times(piece.rows, i, x), 0.0)
        if slack < math.inf and (bend > 0.0 or rate > DIRECTION_HOLDS * speed):
            root = math.sqrt(rate * rate + 4.0 * bend * slack)
            length = min(length, slack / (rate + root) if rate > 0.0 else (root - rate) / bend / 4)
    for j in range(len(x)):
        direction[j] *= length
    rounding = ROUNDING * (largest(x) + length * speed)
    for i in range(len(piece.limit)):
        if piece.strict[i]:
            move = row_times(piece.rows, i, direction) + _bend_along(piece, curves, i, direction)
            slack = piece.limit[i] - row_times(piece.rows, i, x) - move
            if not slack > CLEAR_INSIDE * (piece.rows.noise[i] + rounding):
                return False
    return True
