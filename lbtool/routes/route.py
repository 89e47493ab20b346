"""What every route provides."""

from __future__ import annotations

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from lbtool.model.compiled import CompiledModel
from lbtool.model.signature import Signature
from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.question import Question
from lbtool.separation.oracle import Effort, Oracle, Query, Scouting, Separation
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.columns import Columns
from lbtool.solving.exchange import exchange
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import EXACT_RTOL


class Declined(Exception):
    """A route does not take a model. The message says why."""


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Declined(otherwise)


class Route(ABC):
    """One way to bound one structure. It holds nothing that depends on θ."""

    name: ClassVar[str]
    # The `method` of its Bounds, and the width to which it closes them by default.
    method: ClassVar[str] = "exchange"
    rtol: ClassVar[float] = EXACT_RTOL
    # Whether it searches the compiled model, and so takes any centre, margin and leaders.
    is_general: ClassVar[bool] = False
    # Whether a local solve can end far from the nearest point.
    has_local_optima: ClassVar[bool] = False
    signature: Signature

    @classmethod
    @abstractmethod
    def accept(cls, model: CompiledModel) -> Route:
        """This route for the model. Raises Declined if it has none, or is in any doubt."""

    @abstractmethod
    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        """The instance at θ; raises OutsideError if θ is not in Θ."""

    @abstractmethod
    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        """The search of Λ(θ)."""

    @abstractmethod
    def rivals(self, instance: Instance) -> Ints:
        """All the arms that can win, and not just those whose constraints can bind."""

    @abstractmethod
    def relaxed(self, instance: Instance) -> Bracket:
        """An upper end that takes no search."""

    @abstractmethod
    def confirmed(self, instance: Instance, bracket: Bracket) -> Bracket:
        """The bracket, less whatever fails its check."""

    def knows(self, question: Question) -> bool:
        return True

    def reward_slope(self, instance: Instance) -> float:
        """About how far a leader's reward moves when the parameters move by 1."""
        return 1.0

    @property
    def free_moves(self) -> Floats | None:
        """Columns that span the moves of θ within Θ, if linear equations limit them."""
        return None

    def scout(
        self, instance: Instance, weights: Floats, scouting: Scouting, warm: WarmStart
    ) -> Separation:
        """One search of Λ(θ) for a policy, which needs neither a proof nor many digits."""
        oracle = self.oracle(instance, Query(self.rtol, Effort.QUICK, scouting.margin), warm)
        return oracle.separate(weights, scouting.cutoff, UNLIMITED)

    def solve(self, instance: Instance, query: Query, warm: WarmStart) -> Bracket:
        return self._exchange(self.oracle(instance, query, warm), instance, query, warm)

    def _exchange(
        self, oracle: Oracle, instance: Instance, query: Query, warm: WarmStart
    ) -> Bracket:
        key = self.name, instance.regions.key
        bracket = exchange(Columns(instance), oracle, warm.master, query, warm.trails.get(key, ()))
        if bracket.status == Status.STALLED:
            warm.searches.clear()
        warm.trails = {key: [cut for cut, _ in bracket.binding]}
        return bracket


def first_to_accept(kinds: Sequence[Any], model: CompiledModel) -> Any:
    """The route, or None. The reason of each that declines is logged."""
    for kind in kinds:
        try:
            return kind.accept(model)
        except Declined as reason:
            logging.getLogger("lbtool").debug("the route %r declines: %s.", kind.name, reason)
    return None
