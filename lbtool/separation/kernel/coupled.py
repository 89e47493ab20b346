"""One convex piece whose information has a term |R δ|² / 2, from correlated samples.

The kernel gets a Gaussian column y for each row of R, with the equation y = R δ. Those columns and
their multipliers follow from the step, so no caller sees them.
"""

import math
from typing import Any

import numpy as np

from lbtool.model.compiled import EQUAL
from lbtool.numerics import Floats, Ints
from lbtool.numerics.jit import compiled, machine_code
from lbtool.separation.kernel.columns import (
    CENTRE,
    FACTOR,
    HIGH,
    KIND,
    LOW,
    QUADRATIC,
    UNIT,
    WEIGHT,
)
from lbtool.separation.kernel.solve import WAS_EMPTY, solve_piece


@compiled
def _widened(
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
    was_empty: bool,
) -> tuple[tuple, tuple, Floats, Floats]:
    """The same arguments for the piece with its further columns and equations."""
    width, own, extra = len(step), len(chosen), 0
    while FACTOR + extra < len(table) and table[FACTOR + extra].any():
        extra += 1
    capacity = extra * (width + 1)
    for i in chosen:
        capacity += starts[i + 1] - starts[i]
    new_starts, new_columns = np.zeros(own + extra + 1, np.int64), np.empty(capacity, np.int64)
    new_entries, new_rhs = np.empty(capacity), np.zeros(own + extra)
    new_sense, new_table = np.full(own + extra, EQUAL), np.zeros((FACTOR, width + extra))
    new_box, new_step = np.empty((2, width + extra)), np.zeros(width + extra)
    first_row, filled = 2 * (width + extra), 0
    new_multipliers = np.zeros(first_row + own + extra)
    new_squares = np.zeros(capacity if len(squares) else 0)

    for j in range(width):
        for fact in range(FACTOR):
            new_table[fact, j] = table[fact, j]
        new_box[0, j], new_box[1, j], new_step[j] = box[0, j], box[1, j], step[j]
    for i in range(2 * width):
        new_multipliers[i] = multipliers[i]
    for k in range(own):
        for e in range(starts[chosen[k]], starts[chosen[k] + 1]):
            new_columns[filled], new_entries[filled] = columns[e], entries[e]
            if e < len(squares):
                new_squares[filled] = squares[e]
            filled += 1
        new_starts[k + 1], new_rhs[k], new_sense[k] = filled, rhs[chosen[k]], sense[chosen[k]]
        new_multipliers[first_row + k] = multipliers[2 * width + k]

    for k in range(extra):
        y = width + k
        for j in range(width):
            entry = table[FACTOR + k, j]
            if entry != 0.0:
                new_columns[filled], new_entries[filled] = j, entry
                new_rhs[own + k] += entry * table[CENTRE, j]
                new_table[UNIT, y] += abs(entry) * table[UNIT, j]
                new_step[y] += entry * step[j]
                filled += 1
        new_columns[filled], new_entries[filled] = y, -1.0
        filled += 1
        new_starts[own + k + 1] = filled
        new_table[WEIGHT, y], new_table[KIND, y] = 1.0, QUADRATIC
        new_table[LOW, y] = new_box[0, y] = -math.inf
        new_table[HIGH, y] = new_box[1, y] = math.inf
        new_multipliers[first_row + own + k] = 0.0 if was_empty else new_step[y]
    pool = new_starts, new_columns, new_entries, new_rhs, new_sense, new_squares
    return pool, (new_table, np.arange(own + extra), new_box), new_step, new_multipliers


def solve_coupled_piece(*arguments: Any) -> tuple[int, float, float]:
    """As `solve_piece`."""
    step, multipliers, cutoff, known = arguments[-4:]
    widen, solve = machine_code(_widened), machine_code(solve_piece)
    pool, piece, wide_step, wide_multipliers = widen(*arguments[:-2], known == WAS_EMPTY)
    result = solve(*pool, *piece, wide_step, wide_multipliers, cutoff, known)
    bounds, first_row = 2 * len(step), 2 * len(wide_step)
    step[:], multipliers[:bounds] = wide_step[: len(step)], wide_multipliers[:bounds]
    multipliers[bounds:] = wide_multipliers[first_row:][: len(multipliers) - bounds]
    return result
