"""What a closed form provides."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from lbtool.errors import OutsideError
from lbtool.model.compiled import Rewards
from lbtool.model.digits import typing_errors
from lbtool.model.scales import shared_scales
from lbtool.model.signature import Signature
from lbtool.numerics import Floats, Ints
from lbtool.questions.instance import Instance
from lbtool.questions.question import Question, Rewarded
from lbtool.questions.regions import LEVEL
from lbtool.questions.regret import REGRET
from lbtool.routes.route import Route
from lbtool.separation.oracle import Alternative, Query
from lbtool.solving.bracket import Bracket
from lbtool.solving.columns import Columns
from lbtool.solving.confirmation import without_unconfirmed
from lbtool.solving.exchange import exchange, first_guess
from lbtool.solving.interior import interior_rates
from lbtool.solving.relaxation import Relaxation
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import CONFIRMED_MISS, MOST_ROUNDING, ROUNDING

# The multiplications in one step of the interior-point method, beyond which it saves no time.
_MOST_INTERIOR_WORK = 3e8


@dataclass(frozen=True)
class Shape(Route):
    """A kind of structure in which each arm sees its own parameter. Most know only regret."""

    # Why its bound is what it is, in a sentence.
    summary: ClassVar[str]
    rewards_are_means: ClassVar[bool] = True
    signature: Signature

    @property
    def edges(self) -> Ints:
        """The pairs of arms that its constraints compare, if they make a graph."""
        return np.zeros((0, 2), np.int64)

    @property
    def candidates(self) -> Ints:
        """The arms that are the only best one somewhere in Θ, or may be."""
        return np.arange(len(self.signature.arms))

    @property
    def is_unconstrained(self) -> bool:
        return False

    def relaxed(self, instance: Instance) -> Bracket:
        if not self.rewards_are_means:
            return Bracket.trivial(instance)
        families, count = self.signature.families, len(instance.theta)
        rewards = Rewards(self.signature.observations.constant, np.zeros(count), {})
        return Relaxation(rewards, families.ends, np.ones(count)).bracket(instance)

    def solve(self, instance: Instance, query: Query, warm: WarmStart) -> Bracket:
        arms, rivals = len(instance.gaps), len(instance.regions.rivals)
        is_small = arms**2 * (arms + rivals) <= _MOST_INTERIOR_WORK
        if not (is_small and self._has_guess(instance, query)):
            return super().solve(instance, query, warm)
        oracle: Any = self.oracle(instance, query, warm)
        guess = self._guess(instance, query, oracle) if len(oracle.rivals) else None
        return exchange(Columns(instance), oracle, warm.master, query, guess=guess)

    def _has_guess(self, instance: Instance, query: Query) -> bool:
        """A closed form that knows other questions has their derivatives too."""
        return instance.question != REGRET

    def _guess(self, instance: Instance, query: Query, oracle: Any) -> Floats | None:
        return interior_rates(oracle.derivatives, first_guess(instance), query)

    @abstractmethod
    def contains(self, instance: Instance, cut: Alternative, room: float) -> bool:
        """Whether λ is in Θ, to within `room` on each mean."""

    def wins(self, instance: Instance, cut: Alternative, room: float) -> bool:
        """Whether the rival at least ties under λ."""
        regions, means = instance.regions, cut.parameter(instance.theta)
        own, beaten = (
            (regions.level or 0.0) if x == LEVEL else means[x]
            for x in (regions.winners[cut.rival], regions.beaten[cut.rival, 0])
        )
        # Several leaders tie, and are pinned, so the first stands for all.
        return bool(own >= beaten + regions.margin - room)

    def confirmed(self, instance: Instance, bracket: Bracket) -> Bracket:
        noise, confirmed = 10 * instance.rounding * np.abs(instance.theta).max(), []
        for cut, _ in bracket.binding:
            steps = np.abs(cut.values - instance.theta[cut.where])
            room = noise + CONFIRMED_MISS * steps.max()
            confirmed.append(
                not steps[instance.pinned[cut.where]].any()
                and self.contains(instance, cut, room)
                and self.wins(instance, cut, room)
            )
        return without_unconfirmed(bracket, np.array(confirmed, bool))

    def estimate(self, means: Floats, counts: Floats) -> Instance | None:
        """The instance of greatest likelihood, if it can be had without a search."""
        try:
            return self.place(means)
        except OutsideError:
            return None

    def quick_estimate(self, means: Floats, counts: Floats) -> Instance | None:
        """As `estimate`, for a policy, which can make do with a local optimum."""
        return self.estimate(means, counts)

    def _instance(self, theta: Floats, miss: float = 0.0) -> Instance:
        """The instance with μ = θ, for a θ that misses Θ by `miss`."""
        size = np.abs(theta).max()
        rounding = max(ROUNDING, miss / (size or 1))
        typed = typing_errors(theta, partial(shared_scales, self.signature.families))
        if not typed.any():
            rewarded = Rewarded(theta, rounding * size, size)
            return Instance.at(self.signature, theta, rewarded, rounding, theta)
        # A miss that the digits can explain says nothing of the other entries.
        errors = np.maximum(typed, ROUNDING * size + miss * (miss > 8 * typed.max()))
        instance = Instance.at(
            self.signature, theta, Rewarded(theta, errors, size), rounding, theta
        )
        return instance.with_errors(errors, errors.max() / size, size)

    def _noise(self, instance: Instance) -> Floats:
        """The error of each mean."""
        if instance.errors is not None:
            return instance.errors
        return np.full(len(instance.theta), 2 * instance.rounding * np.abs(instance.theta).max())

    def knows(self, question: Question) -> bool:
        return question == REGRET

    def _entry(self, position: int) -> str:
        return f"theta[{self.signature.parameters[position]!r}]"

    def _require_within(self, theta: Floats, lower: Floats, upper: Floats) -> float:
        beyond = np.maximum(lower - theta, theta - upper)
        k = int(beyond.argmax())
        if beyond[k] > tolerance(theta):
            raise outside(f"{self._entry(k)} is {theta[k]:.10g}, not in [{lower[k]}, {upper[k]}]")
        return 2 * max(beyond[k], 0.0)


def tolerance(theta: Floats) -> float:
    return float(MOST_ROUNDING * np.abs(theta).max())


def within(cut: Alternative, lower: Floats, upper: Floats, room: float) -> bool:
    beyond = np.maximum(lower[cut.where] - cut.values, cut.values - upper[cut.where])
    return bool(beyond.max() <= room)


def outside(cause: str) -> OutsideError:
    return OutsideError(
        f"theta is outside the structure: {cause}.\n"
        "Use structure.project(theta) for the nearest point inside."
    )
