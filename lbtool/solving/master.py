"""The master LP: the cheapest rates that meet every cut so far, on a warm-started HiGHS.

HiGHS sees what is spent on each arm, so that all costs are 1, and each cut divided by its
largest entry. Its answer is then repaired into exactly feasible rates and exactly feasible dual
weights, so neither end of the bracket rests on its tolerances.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import Deadline
from lbtool.numerics.linear_program import LinearProgram
from lbtool.separation.oracle import Alternative
from lbtool.solving.faint import by_strong_entries, is_mostly_faint
from lbtool.tolerances import ACCUMULATED, LP_DUST, LP_NOTHING, LP_TIE_BREAK, LP_TIGHT

# The limits of the rows are sent in a unit that the largest may outgrow by this factor.
_OUTGROWN = 1e3
# An arm that is charged all but this share of its gap may soon be played, and is never dropped.
_NEARLY_CHARGED = 1e-3


class Master:
    def __init__(self) -> None:
        self._program = LinearProgram(is_scaled=True)

    def restart(self, costs: Floats, rtol: float) -> None:
        self.arms = np.flatnonzero(costs > 0)
        self._costs, count = costs[self.arms], len(self.arms)
        self._rows, self._limits, self._unit = np.empty((0, count)), np.empty(0), 0.0
        self.cuts: list[Alternative] = []
        self.value, self.rates, self.weights = 0.0, np.zeros(len(costs)), np.empty(0)
        # A slight preference for earlier arms breaks ties the same way, whatever the basis was.
        self._prices = 1 - min(LP_TIE_BREAK, rtol / 100) * np.arange(count, 0, -1) / count
        self._program.restart(self._prices)
        # Whether HiGHS holds the LP. It is not sent while its strong entries are enough.
        self._is_sent = True
        # With nothing pinned, cuts often differ only on arms that need no rate, which get dust.
        self._nothing = LP_NOTHING if count < len(costs) else LP_DUST * rtol

    def add_cuts(self, cuts: Sequence[Alternative], information: Floats) -> None:
        """Require rates · information ≥ 1 for each row of `information`."""
        finite = np.isfinite(information.sum(axis=1))
        if not finite.any():
            return
        rows = information[finite][:, self.arms] / self._costs
        limits = 1 / rows.max(axis=1)
        rows *= limits[:, None]
        self._unit = self._unit or limits.max()
        self._rows = np.concatenate([self._rows, rows])
        self._limits = np.concatenate([self._limits, limits])
        self.cuts += compress(cuts, finite)
        if limits.max() > _OUTGROWN * self._unit:
            self._unit, self._is_sent = limits.max(), False
        self._is_sent = self._is_sent and not is_mostly_faint(rows)
        if self._is_sent:
            self._program.add_rows(rows, limits / self._unit)

    def add_arms(self, arms: Ints, costs: Floats, information: Floats) -> None:
        """`information` has a row for each cut so far, and a column for each of these arms."""
        columns = information / costs * self._limits[:, None]
        self._rows = np.hstack([self._rows, columns])
        self.arms, self._costs = np.append(self.arms, arms), np.append(self._costs, costs)
        self._prices = np.append(self._prices, np.ones(len(arms)))
        self.rates = np.pad(self.rates, (0, max(arms.max() + 1 - len(self.rates), 0)))
        if self._is_sent:
            self._program.add_columns(np.ones(len(arms)), columns)

    def drop_idle_arms(self, first: int) -> None:
        """Of the arms from `first` on, forget those that the dual weights charge least."""
        added = self.arms >= first
        if np.count_nonzero(added) > 2 * first:
            charges = (self.weights / self._limits) @ self._rows
            kept = charges >= min(np.sort(charges[added])[-first], 1 - _NEARLY_CHARGED)
            kept |= ~added | (self.rates[self.arms] > 0)
            if self._is_sent:
                self._program.delete_columns(np.flatnonzero(~kept))
            self._rows, self._prices = self._rows[:, kept], self._prices[kept]
            self.arms, self._costs = self.arms[kept], self._costs[kept]

    def _solution(self, deadline: Deadline) -> tuple[Floats, Floats]:
        """A run that fails from the last basis is made again from none."""
        program, limits = self._program, self._limits / self._unit
        if self._is_sent and (program.run(deadline) or deadline.passed):
            return program.solution()
        is_faint = not self._is_sent and is_mostly_faint(self._rows)
        if is_faint and (solution := by_strong_entries(self._prices, self._rows, limits, deadline)):
            return solution
        program.restart(self._prices)
        program.add_rows(self._rows, limits)
        self._is_sent = True
        program.run(deadline)
        return program.solution()

    def solve(self, deadline: Deadline) -> None:
        """Set `rates`, which meet every cut, and `weights`, whose sum `value` is at most C."""
        if not self.cuts:
            return
        spent, duals = (np.fmax(part, 0.0) for part in self._solution(deadline))
        spent *= self._unit
        if len(spent) != len(self.arms) or len(duals) != len(self._limits):
            spent, duals = np.zeros(len(self.arms)), np.zeros(len(self._limits))
        spent[spent < self._nothing * spent.max()] = 0
        for i in np.flatnonzero(self._rows @ spent < self._limits * (1 - ACCUMULATED)).tolist():
            self._top_up(spent, i)
        self.rates = np.zeros(len(self.rates))
        self.rates[self.arms] = spent / self._costs
        self.weights = duals * self._limits / ((duals @ self._rows).max() or 1)
        self.value = float(self.weights.sum())

    def _top_up(self, spent: Floats, i: int) -> None:
        """Make up a cut's shortfall, on an arm already in use if that limits next to nothing."""
        shortfall, row = self._limits[i] - self._rows[i] @ spent, self._rows[i]
        if shortfall > 0:
            in_use = row * (spent > 0)
            is_slight = shortfall < max(LP_TIGHT, self._nothing) * spent.max() * in_use.max()
            arm = (in_use if is_slight else row).argmax()
            spent[arm] += shortfall / row[arm]

    def drop_slack_cuts(self, keep: int) -> None:
        """Forget all but the `keep` tightest cuts, once there are twice as many."""
        if len(self.cuts) > 2 * keep:
            slack = self._rows @ (self.rates[self.arms] * self._costs) / self._limits
            tightest = slack <= max(np.partition(slack, keep)[keep], 1 + LP_TIGHT)
            kept = tightest | (self.weights > 0)
            if self._is_sent:
                self._program.delete_rows(np.flatnonzero(~kept))
            self._rows, self._limits = self._rows[kept], self._limits[kept]
            self.weights = self.weights[kept]
            self.cuts = list(compress(self.cuts, kept))
