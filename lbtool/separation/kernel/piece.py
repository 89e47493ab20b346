"""The rows of one piece, in terms of the step x = (z - centre) / unit.

Working on the step keeps all the digits of a gap of 1e-10.
"""

import math
from typing import NamedTuple

import numpy as np

from lbtool.model.compiled import BELOW, EQUAL
from lbtool.numerics import Floats, Ints, Mask
from lbtool.numerics.jit import in_place, inner
from lbtool.separation.kernel.columns import (
    CENTRE,
    FREE,
    HIGH,
    INTEGER,
    KIND,
    LOW,
    NOISE,
    PINNED,
    UNIT,
)
from lbtool.separation.kernel.polyhedron import Polyhedron
from lbtool.tolerances import ARITHMETIC, AT_AN_END, ROUNDING_COEFFICIENT

_SHORT_OF_THE_END = 0.999


class Piece(NamedTuple):
    """The rows of one piece. The bounds come first, and the other rows from `first_row` on."""

    rows: Polyhedron
    limit: Floats
    strict: Mask
    sizes: Floats
    base: Floats
    fixed: Mask
    first_row: int


@in_place
def bound_rows(column: int) -> tuple[int, int]:
    """The rows that hold a column's lower and upper bounds."""
    return 2 * column, 2 * column + 1


@in_place
def is_curved(starts: Ints, columns: Ints, squares: Floats, fixed: Mask, row: int) -> bool:
    """Whether a row of the pool has the square of a column that can move."""
    for e in range(starts[row], min(starts[row + 1], len(squares))):
        if squares[e] > 0.0 and not fixed[columns[e]]:
            return True
    return False


@inner
def gather(
    starts: Ints,
    columns: Ints,
    entries: Floats,
    rhs: Floats,
    sense: Ints,
    squares: Floats,
    table: Floats,
    chosen: Ints,
    box: Floats,
) -> Piece:
    """Shift the chosen rows to the centre, drop fixed columns, and snap slack within rounding."""
    width = table.shape[1]
    first_row = capacity = filled = 2 * width
    height = first_row + len(chosen)
    for i in chosen:
        capacity += starts[i + 1] - starts[i]
    rows = Polyhedron(
        np.zeros(height + 1, np.uint32),
        np.empty(capacity, np.uint32),
        np.empty(capacity),
        np.zeros(height, np.bool_),
        np.empty(height),
    )
    limit, sizes, base = np.empty(height), np.empty(height), np.empty(width)
    strict, fixed = np.zeros(height, np.bool_), np.empty(width, np.bool_)
    for j in range(width):
        centre, kind = table[CENTRE, j], table[KIND, j]
        single = box[0, j] == box[1, j] and (kind == FREE or box[0, j] == centre)
        fixed[j] = single or table[PINNED, j] == 1.0
        base[j] = box[0, j] if single and table[PINNED, j] == 0.0 else centre
        # The divergence is infinite at the ends of the family's range, so those ends are open.
        lower, upper = bound_rows(j)
        strict[lower] = -math.inf < box[0, j] <= table[LOW, j] < centre
        strict[upper] = centre < table[HIGH, j] <= box[1, j] < math.inf
        for side in range(2):
            i, sign = (upper, 1.0) if side else (lower, -1.0)
            room = sign * (box[side, j] - base[j])
            # Θ may hold at its end a mean that rounding has moved off it, and λ must then stay.
            if strict[i] and 0.0 < room <= AT_AN_END * table[NOISE, j]:
                strict[i], room = False, _SHORT_OF_THE_END * room
            room = 0.0 if abs(room) <= table[NOISE, j] and not strict[i] else room
            room = math.inf if fixed[j] and room >= 0.0 else room
            rows.columns[i], rows.entries[i], rows.starts[i + 1] = j, sign, i + 1
            sizes[i] = table[UNIT, j]
            limit[i], rows.noise[i] = room / sizes[i], table[NOISE, j] / sizes[i]
    for k in range(len(chosen)):
        source, i, first = chosen[k], first_row + k, filled
        whole, rest, size, noise = rhs[source], 0.0, 0.0, ARITHMETIC * abs(rhs[source])
        held = steepest = steepest_held = 0.0
        for e in range(starts[source], starts[source + 1]):
            j, entry = columns[e], entries[e]
            # A big M cancels exactly if the integer terms are summed by themselves.
            if table[INTEGER, j]:
                whole -= entry * base[j]
                noise += ARITHMETIC * abs(entry * base[j])
            else:
                rest += entry * base[j]
                noise += abs(entry) * table[NOISE, j]
            if e < len(squares):
                away = base[j] - table[CENTRE, j]
                rest += squares[e] * away * away
                noise += ARITHMETIC * squares[e] * away * away
            if not fixed[j]:
                rows.columns[filled], rows.entries[filled] = j, entry * table[UNIT, j]
                size += abs(rows.entries[filled])
                steepest, filled = max(steepest, abs(entry)), filled + 1
            elif not table[INTEGER, j]:
                held += abs(entry) * table[UNIT, j]
                steepest_held = max(steepest_held, abs(entry))
        # If all that can move has coefficients that are rounding, scaling would make a row of them.
        is_rounding = steepest <= ROUNDING_COEFFICIENT * steepest_held
        is_rounding = is_rounding and size <= ROUNDING_COEFFICIENT * held and sense[source] != BELOW
        if is_rounding and not is_curved(starts, columns, squares, fixed, source):
            filled, size = first, 0.0
        sizes[i] = size if size > 0.0 else 1.0
        for e in range(first, filled):
            rows.entries[e] /= sizes[i]
        limit[i] = 0.0 if abs(whole - rest) <= noise else (whole - rest) / sizes[i]
        rows.starts[i + 1], rows.noise[i] = filled, noise / sizes[i]
        rows.equal[i], strict[i] = sense[source] == EQUAL, sense[source] == BELOW
    return Piece(rows, limit, strict, sizes, base, fixed, first_row)
