"""The nearest λ of one rival, on just the columns that can move for it."""

import math

import numpy as np

from lbtool.model.compiled import BELOW
from lbtool.numerics import Floats
from lbtool.separation.arms.known import KnownArms
from lbtool.separation.kernel.columns import CENTRE
from lbtool.separation.kernel.duality import EMPTY, FAILED, SOLVED
from lbtool.separation.kernel.pool import Iterate, Pool
from lbtool.separation.kernel.solve import STRICT, UNTESTED
from lbtool.separation.oracle import Alternative


class Rival:
    """The piece in which one arm beats the leader, with its last solution."""

    def __init__(self, known: KnownArms, position: int) -> None:
        self.position, self.arm = position, known.arms[position]
        model, items = known.model, known.model.items
        changed = np.flatnonzero(self.arm != known.leader)
        signs = 2.0 * known.leader[changed] - 1
        lead, limit = signs @ model.rewards[changed], -signs @ items.rewards.offset[changed]
        rows, used = items.rows, lead != 0
        self._rows = np.empty(0, np.int64)
        if len(rows.rhs):
            used = np.isin(model.groups, model.groups[used])
            self._rows = np.flatnonzero(rows.sizes @ used)
        self._columns = columns = np.flatnonzero(used)
        self._pool = Pool.dense(lead[None, columns], np.array([limit]), np.array([BELOW]))
        if len(own := self._rows):
            part = rows.matrix[own][:, columns]
            indices = part.indptr.astype(np.int64), part.indices.astype(np.int64)
            self._pool = Pool(*indices, part.data, rows.rhs[own], rows.sense[own]).extended(
                self._pool
            )
        self._all = np.arange(len(self._pool.rhs))
        self._box = np.array([items.lower[columns], items.upper[columns]])
        self._last = Iterate.zero(len(columns), len(self._all))
        self._row_count, self._is_tested = len(rows.rhs), False
        self.outcome, self.bound, self.value = FAILED, 0.0, math.inf

    @property
    def is_empty(self) -> bool:
        return self.outcome == EMPTY

    def solve(self, table: Floats, cutoff: float) -> bool:
        """Set `bound`, and say whether a λ with information below the cutoff was found."""
        if self.is_empty:
            return False
        solve, last = self._pool.solver(table.take(self._columns, axis=1)), self._last
        state = self._all, self._box, last.step, last.multipliers
        known = STRICT if self._is_tested else UNTESTED
        self.outcome, self.bound, self.value = solve(*state, cutoff, known)
        self._is_tested |= self.outcome == SOLVED
        return self.outcome == SOLVED and self.value < cutoff

    def alternative(self, table: Floats, weights: Floats) -> Alternative:
        point = table[CENTRE].copy()
        point[self._columns] = np.clip(point[self._columns] + self._last.step, *self._box)
        return Alternative(self.position, self.value, point[: len(weights)], point=point)

    @property
    def pull(self) -> float:
        """ν, the multiplier of the rival's lead."""
        return float(self._last.multipliers[-1])

    @property
    def multipliers(self) -> Floats:
        """Those of the rows of Θ."""
        multipliers = np.zeros(self._row_count)
        multipliers[self._rows] = self._last.of_rows[:-1]
        return multipliers
