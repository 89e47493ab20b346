"""Dueling bandits with a Condorcet winner."""

from dataclasses import dataclass

import numpy as np

from lbtool.errors import ModelError
from lbtool.model.compiled import CompiledModel
from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.question import Rewarded
from lbtool.routes.closed_forms.duel_rows import duel_positions
from lbtool.routes.closed_forms.finite import FiniteOracle, FiniteShape
from lbtool.routes.closed_forms.shape import Shape, outside
from lbtool.routes.route import Route
from lbtool.separation.oracle import Alternative
from lbtool.tolerances import MOST_ROUNDING, ROUNDING


@dataclass(frozen=True)
class Duels(Shape):
    """`position[i, j]` is the arm, and the parameter, of the duel of item i against item j."""

    rewards_are_means = False
    position: Ints

    @property
    def candidates(self) -> Ints:
        return self.position.diagonal()

    def _stated(self, theta: Floats, i: int, j: int) -> str:
        return f"{self._entry(self.position[i, j])} = {theta[self.position[i, j]]:.10g}"

    def _skew(self, theta: Floats) -> float:
        """By how much the chances of a duel's two sides miss a sum of 1, if that is rounding."""
        wins = theta[self.position]
        skew = np.abs(wins + wins.T - 1)
        if skew.max() > 2 * MOST_ROUNDING:
            i, j = divmod(int(skew.argmax()), len(skew))
            pair = f"{self._stated(theta, i, j)} and {self._stated(theta, j, i)} must add up to 1"
            raise outside(f"{self._stated(theta, i, j)} must be 0.5" if i == j else pair)
        return float(skew.max())

    def _pooled(self, means: Floats, counts: Floats) -> tuple[Floats, Floats]:
        """The chances and the counts of each duel, from the samples of both its arms."""
        seen, wins = counts[self.position], means[self.position]
        total = seen + seen.T
        lead = seen * (wins - 0.5) - (seen * (wins - 0.5)).T
        return np.clip(0.5 + lead / np.where(total > 0, total, 1), 0, 1), total

    def contains(self, instance: Instance, cut: Alternative, room: float) -> bool:
        wins = cut.parameter(instance.theta)[self.position]
        return bool(np.abs(wins + wins.T - 1).max() <= room)


@dataclass(frozen=True)
class Dueling(Duels, FiniteShape):
    """To make i the winner, each duel that i loses must come up to 1/2. Nothing else need move."""

    name = method = "dueling"
    summary = (
        "The Condorcet winner: an item wins only if every duel that it loses comes up to 1/2, so "
        "its cheapest lost duel is enough to rule it out."
    )

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        return cls(model.signature, duel_positions(model))

    def reward_slope(self, instance: Instance) -> float:
        return 0.5

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        wins, skew = theta[self.position], self._skew(theta)
        worst = wins.min(axis=1)
        if worst.max() < 0.5 - MOST_ROUNDING:
            nearest = np.argsort(-worst, kind="stable")[:5]
            losses = ", ".join(self._stated(theta, i, wins[i].argmin()) for i in nearest)
            more = ", ..." if len(worst) > 5 else ""
            raise outside(
                f"there is no Condorcet winner, as each item loses a duel: {losses}{more}. "
                "catalog.copeland takes such a matrix: there the best item wins the most duels"
            )
        rounding = max(ROUNDING, skew, 2 * (0.5 - worst.max()))
        first, *others = np.flatnonzero(worst >= 0.5 - rounding).tolist()
        for other in others:
            if np.abs(wins[other] - wins[first]).max() > 2 * rounding:
                raise ModelError(
                    f"theta does not determine mu: {self._stated(theta, first, other)} leaves two "
                    "items unbeaten, so there is no single Condorcet winner."
                )
        return self._won_by(theta, first, rounding)

    def _won_by(self, theta: Floats, winner: int, rounding: float) -> Instance:
        leads, rewards = theta[self.position[winner]], np.empty(len(theta))
        rewards[self.position] = (1 - leads[:, None] - leads) / 2
        return Instance.at(self.signature, theta, Rewarded(rewards, rounding, 1.0), rounding, theta)

    def estimate(self, means: Floats, counts: Floats) -> Instance:
        wins, total = self._pooled(means, counts)
        surprise = total * self.signature.family.divergence(np.minimum(wins, 0.5), 0.5)
        winner = int(surprise.sum(axis=1).argmin())
        wins[winner] = np.maximum(wins[winner], 0.5)
        wins[:, winner] = 1 - wins[winner]
        theta = np.empty(len(means))
        theta[self.position] = wins
        return self._won_by(theta, winner, ROUNDING)

    def wins(self, instance: Instance, cut: Alternative, room: float) -> bool:
        """The rival must be the duel with itself of an item that loses no duel."""
        unbeaten = self.position[self.position.diagonal() == cut.rival]
        return bool(unbeaten.size and cut.parameter(instance.theta)[unbeaten].min() >= 0.5 - room)

    def finite(self, instance: Instance, margin: float) -> FiniteOracle:
        wins, own = instance.theta[self.position], self.position.diagonal()
        items = np.flatnonzero(~instance.optimal[own] & (margin < 0.5))
        # The new winner's lead over an optimal item is its lead in reward.
        target = 0.5 + margin * instance.optimal[own]
        owner, beaters = np.nonzero(wins[items] < target - instance.rounding / 2)
        losers = items[owner]
        where = np.column_stack([self.position[losers, beaters], self.position[beaters, losers]])
        values = np.column_stack([target[beaters], 1 - target[beaters]])
        moves = owner.repeat(2), where.ravel(), values.ravel()
        return FiniteOracle(instance, own[items], *moves)

    def rivals(self, instance: Instance) -> Ints:
        return np.flatnonzero(~instance.optimal)
