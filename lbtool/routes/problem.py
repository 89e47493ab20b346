"""An instance on the route that took it."""

import math
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from lbtool.errors import SolverError
from lbtool.numerics import Floats, Mask
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.routes.route import Route
from lbtool.separation.oracle import Alternative, Effort, Oracle, Progress, Query, Scouting
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.exchange import first_upper
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import ACCUMULATED


@dataclass(frozen=True)
class Problem:
    route: Route
    instance: Instance
    warm: WarmStart

    @property
    def has_rivals(self) -> bool:
        return bool(len(self.instance.regions.rivals))

    def answering(self, answer: Mask) -> "Problem":
        return replace(self, instance=self.instance.answering(answer))

    def oracle(self, query: Query) -> Oracle:
        return self.route.oracle(self.instance, query, self.warm)

    def solve(self, query: Query) -> Bracket:
        """The route's own bracket, unchecked."""
        if self.has_rivals:
            return self.route.solve(self.instance, query, self.warm)
        costs = self.instance.costs
        return Bracket(costs, 0 * costs, upper=0.0, status=Status.NO_CONFUSING_PARAMETER)

    def bracket(
        self,
        rtol: float,
        deadline: Deadline,
        progress: Progress | None = None,
        enough: float = math.inf,
    ) -> Bracket:
        """The bracket for this answer, checked. It is never above that of the relaxation."""
        route, instance = self.route, self.instance
        relaxed = cache(partial(route.relaxed, instance))

        def report(value: float, upper: float) -> None:
            if progress:
                upper = min(upper, relaxed().upper)
                progress(min(value, upper), upper)

        bracket = self.solve(Query(rtol, deadline=deadline, progress=report, enough=enough))
        bracket = route.confirmed(instance, bracket) if self.has_rivals else bracket
        if bracket.value >= enough or bracket.within(rtol):
            return bracket
        capped = bracket.capped(relaxed(), rtol)
        if capped.upper == math.inf and bracket.status != Status.WITHDRAWN:
            oracle = self.oracle(Query(rtol, Effort.ROUGH))
            capped = bracket.capped(first_upper(instance, oracle, Deadline(0).with_grace()), rtol)
        return bracket if capped is bracket else route.confirmed(instance, capped)

    def scout(self, weights: Floats, scouting: Scouting) -> list[Alternative]:
        """For a policy, roughly each rival's nearest λ whose information is below the cutoff."""
        if not self.has_rivals:
            return []
        separation = self.route.scout(self.instance, weights, scouting, self.warm)
        if separation.obstacle:
            raise SolverError(f"the confusing set was not searched: {separation.obstacle}.")
        return separation.found

    def samples(self, rates: Floats) -> Floats:
        """Those of each parameter that the arms with a cost yield at these rates."""
        return self.instance.weights(np.where(self.instance.costs > 0, rates, 0.0))

    def nearest(
        self, rates: Floats, effort: Effort, cutoff: float = math.inf
    ) -> Alternative | None:
        """The λ that the rates tell from θ least well, if its information is below the cutoff."""
        return self.nearest_at(self.samples(rates), effort, cutoff)

    def nearest_at(
        self, weights: Floats, effort: Effort, cutoff: float = math.inf
    ) -> Alternative | None:
        if not self.has_rivals:
            return None
        rtol = self.route.rtol
        separation = self.oracle(Query(rtol, effort)).separate(weights, cutoff, UNLIMITED)
        least = separation.least
        needed = (least.information if least else math.inf) * (1 - 5 * rtol) - ACCUMULATED
        if separation.obstacle or (effort == Effort.EXHAUSTIVE and separation.information < needed):
            cause = separation.obstacle or "rounding errors got in the way"
            raise SolverError(f"the most confusing parameter was not found: {cause}.")
        return least
