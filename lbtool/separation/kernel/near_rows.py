"""A piece with far more rows than columns, solved on the rows that its solution comes near.

Fewer rows are a relaxation, so a bound or a proof of emptiness for them holds for the piece. Their
solution is the piece's once every other row has slack there, and such rows cannot close a way in.
"""

from collections.abc import Callable

import numpy as np

from lbtool.model.compiled import EQUAL
from lbtool.numerics import Floats, Ints, Mask
from lbtool.numerics.jit import compiled
from lbtool.separation.kernel.columns import CENTRE, NOISE, UNIT
from lbtool.separation.kernel.duality import FAILED, SOLVED
from lbtool.separation.kernel.pool import Pool
from lbtool.separation.kernel.solve import UNTESTED, WAS_EMPTY
from lbtool.tolerances import ACCUMULATED, CLEAR_OF_NOISE, ROW_NEAR

# Below this many rows, in all and for each column, the further solves cost more than they save.
_TALL, _TALL_PER_COLUMN = 1000, 8
# After this many solves, all the rows are taken.
_MOST_SOLVES = 20


@compiled
def _take_near(
    starts: Ints,
    columns: Ints,
    entries: Floats,
    rhs: Floats,
    sense: Ints,
    squares: Floats,
    table: Floats,
    chosen: Ints,
    step: Floats,
    taken: Mask,
) -> bool:
    """Mark the curves and the rows with no clear slack at the step, and say if any is new."""
    reach, point, doubt = 0.0, np.empty(len(step)), np.empty(len(step))
    for j in range(len(step)):
        reach = max(reach, abs(step[j]) / table[UNIT, j])
    for j in range(len(step)):
        point[j] = table[CENTRE, j] + step[j]
        doubt[j] = ROW_NEAR * reach * table[UNIT, j] + CLEAR_OF_NOISE * table[NOISE, j]
        doubt[j] += ACCUMULATED * (abs(table[CENTRE, j]) + abs(step[j]))
    is_new = False
    for k in range(len(chosen)):
        i, highest = chosen[k], 0.0
        for e in range(starts[i], starts[i + 1]):
            highest += entries[e] * point[columns[e]] + abs(entries[e]) * doubt[columns[e]]
            if e < len(squares) and squares[e] > 0.0:
                highest = np.inf
        if not taken[k] and (sense[i] == EQUAL or not highest < rhs[i]):
            taken[k] = is_new = True
    return is_new


def is_tall(height: int, width: int) -> bool:
    return height > _TALL and height > _TALL_PER_COLUMN * width


def solve_on_near_rows(
    solve: Callable[..., tuple[int, float, float]],
    pool: Pool,
    table: Floats,
    chosen: Ints,
    box: Floats,
    step: Floats,
    multipliers: Floats,
    cutoff: float,
    known: int,
) -> tuple[int, float, float]:
    """As `solve`, which is the pool's solver for this table."""
    of_bounds, of_rows = np.split(multipliers, [2 * len(step)])
    taken = of_rows != 0
    if not taken.any():
        _take_near(*pool, table, chosen, step, taken)
    for _ in range(_MOST_SOLVES):
        near = np.flatnonzero(taken)
        theirs = np.concatenate([of_bounds, of_rows[near]])
        result = solve(chosen[near], box, step, theirs, cutoff, known)
        of_bounds[:], of_rows[near] = np.split(theirs, [len(of_bounds)])
        known = UNTESTED if known == WAS_EMPTY else known
        if result[0] == FAILED:
            break
        if result[0] != SOLVED or not _take_near(*pool, table, chosen, step, taken):
            return result
    return solve(chosen, box, step, multipliers, cutoff, known)
