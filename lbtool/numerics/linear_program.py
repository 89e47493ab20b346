"""Linear programs, on the simplex method of HiGHS."""

import math
from typing import Any

import highspy
import numpy as np

from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.tolerances import LP_COEFFICIENT, LP_FEASIBILITY

_OPTIONS: dict[str, str | float] = {
    "solver": "simplex",
    "primal_feasibility_tolerance": LP_FEASIBILITY,
    "dual_feasibility_tolerance": LP_FEASIBILITY,
}
# For rows that the caller has scaled, and that HiGHS must take as they are.
_AS_GIVEN = {"presolve": "off", "simplex_scale_strategy": 0, "small_matrix_value": LP_COEFFICIENT}
_STATUS = highspy.HighsModelStatus
_NO_MINIMUM = (_STATUS.kInfeasible, _STATUS.kUnbounded, _STATUS.kUnboundedOrInfeasible)
# A run is never given less than this many seconds.
_MOMENT = 0.05


class LinearProgram:
    """Minimise costs · x between limits on x and on rows. Each run starts from the last basis."""

    def __init__(self, is_scaled: bool = False) -> None:
        self._highs = highspy.Highs()
        self._highs.silent()
        options: dict[str, Any] = _OPTIONS | (_AS_GIVEN if is_scaled else {})
        for name, setting in options.items():
            self._highs.setOptionValue(name, setting)

    def restart(self, costs: Floats, lower: Any = 0.0, upper: Any = math.inf) -> None:
        self._highs.clearModel()
        nothing, zeros = np.empty(0, np.int32), np.zeros(len(costs))
        limits = zeros + lower, zeros + upper
        self._highs.addCols(len(costs), costs, *limits, 0, nothing, nothing, np.empty(0))

    def add_rows(self, rows: Floats, lower: Floats, upper: Any = math.inf) -> None:
        where, columns = np.nonzero(np.abs(rows) > LP_COEFFICIENT)
        starts = np.searchsorted(where, np.arange(len(rows)))
        limits = lower, np.zeros(len(rows)) + upper
        self._highs.addRows(len(rows), *limits, len(where), starts, columns, rows[where, columns])

    def add_columns(self, costs: Floats, columns: Floats) -> None:
        """Columns that are at least 0."""
        where, rows = np.nonzero(np.abs(columns.T) > LP_COEFFICIENT)
        starts, zeros = np.searchsorted(where, np.arange(len(costs))), np.zeros(len(costs))
        entries = len(where), starts, rows, columns[rows, where]
        self._highs.addCols(len(costs), costs, zeros, zeros + math.inf, *entries)

    def change(self, costs: Floats, lower: Floats) -> None:
        """Set every cost, and every row's lower limit; the rows then have no upper one."""
        self._highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)
        for row, limit in enumerate(lower.tolist()):
            self._highs.changeRowBounds(row, limit, math.inf)

    def delete_columns(self, columns: Ints) -> None:
        self._highs.deleteCols(len(columns), columns.astype(np.int32))

    def delete_rows(self, rows: Ints) -> None:
        self._highs.deleteRows(len(rows), rows.astype(np.int32))

    def run(self, deadline: Deadline = UNLIMITED) -> bool:
        """Whether a minimum was found."""
        # HiGHS counts its time limit over all runs.
        limit = self._highs.getRunTime() + max(deadline.remaining, _MOMENT)
        self._highs.setOptionValue("time_limit", limit)
        self._highs.run()
        return bool(self._highs.getModelStatus() == _STATUS.kOptimal)

    @property
    def has_no_minimum(self) -> bool:
        return self._highs.getModelStatus() in _NO_MINIMUM

    def solution(self) -> tuple[Floats, Floats]:
        """x, and the dual value of each row."""
        solution = self._highs.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual)

    def basis(self) -> tuple[Ints, Ints]:
        """The tight rows, and the basic columns."""
        basis, basic = self._highs.getBasis(), highspy.HighsBasisStatus.kBasic
        rows = np.flatnonzero([status != basic for status in basis.row_status])
        return rows, np.flatnonzero([status == basic for status in basis.col_status])
