"""A large master LP whose entries are mostly faint, which HiGHS would take as dense.

Such are the cuts of a budget: each moves one mean far, and all the others a little. HiGHS gets the
strong entries only. What the faint ones add at its last solution comes off the limits and the
prices, and a fixed point of that solves the whole LP.
"""

import math

import numpy as np

from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.numerics.linear_program import LinearProgram
from lbtool.tolerances import LP_FAINT, LP_FEASIBILITY

# HiGHS is quick on fewer entries than this, and gains little unless this share of them is faint.
_LARGE, _MOSTLY = 100_000, 0.9


def is_mostly_faint(rows: Floats) -> bool:
    if rows.size < _LARGE:
        return False
    strong = np.count_nonzero(rows >= LP_FAINT * rows.max(axis=1, keepdims=True))
    return bool(strong < (1 - _MOSTLY) * np.count_nonzero(rows))


def by_strong_entries(
    prices: Floats, rows: Floats, limits: Floats, deadline: Deadline
) -> tuple[Floats, Floats] | None:
    """The solution and its duals, unless the iteration fails. Each row's largest entry is 1."""
    faint, program = np.where(rows < LP_FAINT, rows, 0.0), LinearProgram(is_scaled=True)
    program.restart(prices)
    program.add_rows(rows - faint, limits)
    needed, charged, last = limits, prices, math.inf
    while program.run(deadline):
        spent, duals = program.solution()
        before = np.append(needed / limits, charged)
        needed, charged = limits - faint @ spent, prices - duals @ faint
        change = np.abs(np.append(needed / limits, charged) - before).max()
        if change <= LP_FEASIBILITY:
            return spent, duals
        if not change < last / 2:
            break
        last = change
        program.change(charged, needed)
    return None
