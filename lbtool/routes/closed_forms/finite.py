"""Closed forms with one λ for each rival under regret, whatever the rates."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.regret import REGRET
from lbtool.routes.closed_forms.shape import Shape
from lbtool.separation.oracle import Alternative, Oracle, Query, Separation
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.columns import Columns
from lbtool.solving.exchange import exchange
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import ROUNDING, SHARP_RTOL

# A finite LP with up to this many rivals is solved whole in the first round.
_SOLVED_WHOLE = 400


@dataclass(frozen=True)
class FiniteShape(Shape):
    @abstractmethod
    def finite(self, instance: Instance, margin: float) -> FiniteOracle:
        """Λ(θ), where rivals must win by more than the margin."""

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        return self.finite(instance, query.margin)

    def solve(self, instance: Instance, query: Query, warm: WarmStart) -> Bracket:
        if instance.question != REGRET:
            return super().solve(instance, query, warm)
        oracle = self.finite(instance, query.margin)
        if bracket := oracle.by_cheapest_arms():
            return bracket
        if len(oracle.rivals) > _SOLVED_WHOLE:
            return super().solve(instance, query, warm)
        sharp = query._replace(rtol=min(query.rtol, SHARP_RTOL))
        return exchange(Columns(instance), oracle, warm.master, sharp)


class FiniteOracle:
    """A Λ(θ) that comes down to one λ for each rival, whatever the rates.

    The λ of `rivals[owner[e]]` has `values[e]` at `where[e]`, and equals θ elsewhere.
    """

    def __init__(
        self, instance: Instance, rivals: Ints, owner: Ints, where: Ints, values: Floats
    ) -> None:
        self._instance, self.rivals = instance, rivals
        self._owner, self._where, self._values = owner, where, values
        self._starts = np.searchsorted(owner, np.arange(len(rivals) + 1))
        self._divergences = instance.signature.families.divergence(
            instance.theta[where], values, where
        )

    def alternative(self, k: int | np.integer, information: float) -> Alternative:
        span = slice(self._starts[k], self._starts[k + 1])
        return Alternative(int(self.rivals[k]), information, self._values[span], self._where[span])

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        terms = weights[self._where] * self._divergences
        information = np.bincount(self._owner, terms, len(self.rivals)).astype(float)
        found = [self.alternative(k, information[k]) for k in np.flatnonzero(information < cutoff)]
        return Separation(found, float(information.min(initial=math.inf)))

    def nearest_for(self, rivals: Collection[int], weights: Floats | None) -> list[Alternative]:
        wanted = np.flatnonzero(np.isin(self.rivals, list(rivals)))
        return [self.alternative(k, 1.0) for k in wanted]

    def by_cheapest_arms(self) -> Bracket | None:
        """Rule out each λ with its own cheapest arm, if no other λ has a use for that arm."""
        gaps, rates = self._instance.gaps, np.zeros(len(self._instance.gaps))
        if not len(self.rivals):
            return Bracket(gaps, rates, upper=0.0, status=Status.NO_CONFUSING_PARAMETER)
        costs = gaps[self._where] / self._divergences
        # Costs that differ by rounding alone are tied, and the first arm listed takes the tie.
        cheapest = np.lexsort((np.log(costs).round(12), self._owner))[self._starts[:-1]]
        arms = self._where[cheapest]
        if np.bincount(self._where).max() > 1 and not self._is_separable(costs, cheapest):
            return None
        rates[arms] = 1 / self._divergences[cheapest]
        binding = [(self.alternative(k, 1.0), cost) for k, cost in enumerate(costs[cheapest])]
        total = math.fsum(costs[cheapest])
        return Bracket(gaps, rates, total, total, binding, status=Status.CONVERGED)

    def _is_separable(self, costs: Floats, cheapest: Ints) -> bool:
        """Whether those cheapest costs, taken as dual weights, overcharge no arm."""
        charges = np.bincount(self._where, costs[cheapest][self._owner] / costs)
        return bool(charges.max() <= 1 + ROUNDING)
