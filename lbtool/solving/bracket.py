"""Both ends of the bound, each with its evidence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from lbtool.numerics import Floats
from lbtool.questions.instance import Instance
from lbtool.separation.oracle import Alternative, Leaf, Separation
from lbtool.tolerances import CROSSING


class Status(StrEnum):
    """Why a solve stopped. The bracket holds in every case."""

    CONVERGED = "converged"
    NO_CONFUSING_PARAMETER = "no_confusing_parameter"
    UNLEARNABLE = "unlearnable"
    TIME_LIMIT = "time_limit"
    STALLED = "stalled"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Bracket:
    """The best of both ends so far, each with its evidence.

    The `leaves` prove information of at least `proved` at `rates` times `proved`. A bracket that
    `is_checked` has been through its route's checks already.
    """

    costs: Floats
    rates: Floats
    value: float = 0.0
    upper: float = math.inf
    binding: Sequence[tuple[Alternative, float]] = ()
    leaves: Sequence[Leaf] = ()
    proved: float = 1.0
    status: Status = Status.STALLED
    obstacle: str = ""
    is_checked: bool = False

    @classmethod
    def trivial(cls, instance: Instance) -> Bracket:
        return cls(instance.costs, np.where(instance.costs > 0, math.inf, 0.0))

    def within(self, rtol: float) -> bool:
        return self.upper - self.value <= rtol * self.value

    def lowered(self, rates: Floats, costs: Floats, separation: Separation) -> Bracket:
        """Rates divided by the information that they are proved to give are feasible."""
        proved = separation.information
        upper = float(rates @ costs) / proved if proved > 0 else math.inf
        if not upper < self.upper:
            return self
        feasible, leaves = rates / proved, separation.leaves
        return replace(self, costs=costs, upper=upper, rates=feasible, leaves=leaves, proved=proved)

    def ended(self, status: Status, obstacle: str = "") -> Bracket:
        # The ends can cross by rounding alone; a real crossing proves that something is wrong.
        if self.value > self.upper * (1 + CROSSING):
            cause = "the solvers contradict each other"
            bare = replace(self, value=0.0, binding=())
            return bare.withdrawn("lower", cause).without_upper(cause)
        return replace(self, value=min(self.value, self.upper), status=status, obstacle=obstacle)

    def withdrawn(self, end: str, cause: str) -> Bracket:
        ends = "both ends were" if self.status == Status.WITHDRAWN else f"the {end} end was"
        obstacle = f"{ends} withdrawn, as {cause}"
        return replace(self, status=Status.WITHDRAWN, obstacle=obstacle)

    def without_upper(self, cause: str) -> Bracket:
        rates = np.where(self.costs > 0, math.inf, 0.0)
        return replace(self, upper=math.inf, rates=rates, leaves=()).withdrawn("upper", cause)

    def capped(self, other: Bracket, rtol: float) -> Bracket:
        """With the other's upper end, if that is lower."""
        if not other.upper < self.upper:
            return self
        capped = replace(other, value=self.value, binding=self.binding, status=self.status)
        if self.status == Status.WITHDRAWN or not capped.within(rtol):
            return capped.ended(self.status, self.obstacle)
        return capped.ended(Status.CONVERGED if capped.upper else Status.NO_CONFUSING_PARAMETER)
