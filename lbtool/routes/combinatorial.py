"""The route for arms that are given by constraints."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from lbtool.errors import InputError
from lbtool.geometry.membership import Membership
from lbtool.model.combinatorial import Combinatorial
from lbtool.model.compiled import CompiledModel
from lbtool.model.vectors import read_vector
from lbtool.numerics import Floats, Ints, Mask
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.question import Question
from lbtool.questions.regret import REGRET
from lbtool.routes.route import Declined, Route
from lbtool.separation.arms.known import KnownArms, OpenInstance, movable_items
from lbtool.separation.arms.linear import ArmSearch, read_arm
from lbtool.separation.arms.oracle import ArmOracle
from lbtool.separation.arms.rivals import Rival
from lbtool.separation.kernel.columns import table_at
from lbtool.separation.oracle import Effort, Oracle, Query
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.columns import GeneratedColumns
from lbtool.solving.confirmation import confirmed_in_rows, without_unconfirmed
from lbtool.solving.exchange import exchange, last_upper
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import EXACT_RTOL, GENERATED_RTOL, MILP_TIE

# How many optimal arms are listed, besides those needed to hold each item that is in any.
_MOST_OPTIMAL = 20


def known_of(instance: Instance) -> KnownArms:
    assert isinstance(instance, OpenInstance)
    return instance.known


def gaps_and_samples(instance: Instance, labels: Sequence[Any]) -> tuple[Floats, Floats]:
    """Of arms that a user names: each one's gap, and its samples of the means not pinned."""
    known = known_of(instance)
    arms = np.array([read_arm(known.model, known.search, label) for label in labels], float)
    arms = arms.reshape(len(labels), len(known.leader))
    gaps = (known.leader - arms) @ known.values
    samples = arms @ known.model.items.signature.observations.constant * ~instance.pinned
    return np.where(gaps < known.resolution / 2, 0.0, gaps), samples


def samples_of(instance: Instance, rates: Any) -> Floats:
    """The samples of each parameter that a user's mapping from arms to rates yields."""
    if not hasattr(rates, "items"):
        raise InputError(
            "the arms are given by constraints, so rates must map each arm that is played, as a "
            "tuple of items, to its rate: dict(zip(bound.arms, bound.rates)), for example."
        )
    labels = [label for label, _ in rates.items()]
    values = read_vector(rates, labels, "rates", "arm") if labels else np.empty(0)
    for label, rate in zip(labels, values, strict=True):
        if rate < 0:
            raise InputError(f"rates[{label!r}] is {rate:g}; it cannot be negative.")
    return values @ gaps_and_samples(instance, labels)[1]


class GeneratingRoute(Route):
    """The exchange method, with arms and rivals that are generated as it needs them."""

    name, rtol = "generating", GENERATED_RTOL
    has_all_rivals = False

    def __init__(self, model: Combinatorial, membership: Membership) -> None:
        self.model, self.signature, self._membership = model, model.items.signature, membership

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        raise Declined("the arms are listed")

    def knows(self, question: Question) -> bool:
        return question == REGRET

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        """Without the optimal arms there is no bracket at all, so their search has no deadline."""
        model, search = self.model, ArmSearch(self.model.feasible)
        point = self._membership.place(theta, deadline).point
        values, units = model.items.rewards.at(point), model.items.scales(point).units
        best = search.best(values)
        seen = best @ model.items.signature.observations.constant > 0
        # An item whose reward the best arm's own samples fix cannot be what a rival gains by.
        changed = np.flatnonzero(~best | movable_items(model, units, seen)).tolist()
        others = (search.best_with(values, {item: not best[item]}) for item in changed)
        arms = _distinct([best, *(arm for arm in others if arm is not None)])
        loss = MILP_TIE * np.abs(values).max()
        varying = (arms != best)[(best - arms.astype(float)) @ values <= loss].any(axis=0)
        arms = _distinct([*arms, *islice(search.all_within(values, loss, varying), _MOST_OPTIMAL)])
        instance = Membership(model.listed(arms)).place(theta, deadline)
        if not instance.optimal[0]:
            raise InputError(
                f"arms {instance.signature.arms[0]!r} and "
                f"{instance.signature.arms[instance.optimal.argmax()]!r} differ by "
                f"{instance.gaps[0]:.3g}, which HiGHS cannot tell from a tie."
            )
        fields = {name: getattr(instance, name) for name in instance.__dataclass_fields__}
        return OpenInstance(**fields, known=KnownArms(model, search, arms, instance))

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        return ArmOracle(known_of(instance), query, self.has_all_rivals)

    def solve(self, instance: Instance, query: Query, warm: WarmStart) -> Bracket:
        columns = GeneratedColumns(known_of(instance), query.rtol)
        bracket = exchange(columns, self.oracle(instance, query, warm), warm.master, query)
        if bracket.status not in (Status.TIME_LIMIT, Status.STALLED):
            return bracket
        # Only the last rounds of a solve prove an upper end.
        rough, grace = Query(query.rtol, Effort.ROUGH), Deadline(0).with_grace()
        last = last_upper(columns, self.oracle(instance, rough, warm), warm.master, grace)
        return bracket.capped(last, query.rtol)

    def rivals(self, instance: Instance) -> Ints:
        """Those that can win among the best arms with and without each item."""
        known = known_of(instance)
        table, arms = table_at(self.model.items, instance), instance.regions.rivals
        return arms[[Rival(known, x).solve(table, math.inf) for x in arms.tolist()]]

    def relaxed(self, instance: Instance) -> Bracket:
        return Bracket.trivial(instance)

    def confirmed(self, instance: Instance, bracket: Bracket) -> Bracket:
        if not (cuts := [cut for cut, _ in bracket.binding]):
            return bracket
        optimal = np.flatnonzero(instance.optimal).tolist()
        listed = known_of(instance).listed(optimal + [cut.rival for cut in cuts])
        cuts = [cut._replace(rival=len(optimal) + k) for k, cut in enumerate(cuts)]
        return without_unconfirmed(bracket, confirmed_in_rows(*listed, cuts))


class MatroidRoute(GeneratingRoute):
    """Unrelated items of a matroid: each need only be told from the weakest that it can replace.

    So the best arm with each item is the only rival, and the only arm to explore, that it needs.
    """

    name = method = "matroid"
    rtol, has_all_rivals = EXACT_RTOL, True


def _distinct(arms: list[Mask]) -> Mask:
    return np.array(list({arm.tobytes(): arm for arm in arms}.values()))
