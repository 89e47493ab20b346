"""Dueling bandits in which the best items are those that win the most duels."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lbtool.model.compiled import CompiledModel
from lbtool.numerics import Floats, Ints, Mask
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.question import Rewarded
from lbtool.routes.closed_forms.dueling import Duels
from lbtool.routes.closed_forms.reversals import Reversals
from lbtool.routes.route import Declined, Route
from lbtool.separation.oracle import Alternative, Oracle, Query, Scouting, Separation
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.columns import Columns
from lbtool.solving.exchange import exchange, last_upper
from lbtool.solving.master import Master
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import ROUNDING

# The cuts for each item in a round. More make a round slower, and save few rounds.
_EACH = 2
# A policy's margin is large in its first rounds, and must leave λ well inside [0, 1].
_WIDEST_MARGIN = 0.25


@dataclass(frozen=True)
class Copeland(Duels):
    """The duel (i, j) earns the two items' mean share of wins. A draw goes to the earlier item.

    Only the side of 1/2 on which a chance lies matters, so λ reverses a duel by moving it to 1/2.
    """

    name = method = "copeland"
    summary = (
        "The Copeland winners: an item overtakes them only if enough duels, lost by it or won by "
        "them, come to 1/2. Every such set of duels must be ruled out, and the cheapest bind."
    )

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        raise Declined("only catalog.copeland has this closed form")

    def draws(self, theta: Floats) -> Mask:
        """The duels at 1/2, or whose two entries do not agree on a side of it."""
        lead = theta[self.position] - 0.5
        return (lead * lead.T >= 0) | (np.abs(lead - lead.T) <= ROUNDING)

    def outcomes(self, theta: Floats) -> Mask:
        """Whether i beats j."""
        is_earlier = ~np.tri(len(self.position), dtype=bool)
        return np.where(self.draws(theta), is_earlier, theta[self.position] > 0.5)

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        rounding = max(ROUNDING, self._skew(theta))
        scores, rewards = self.outcomes(theta).sum(axis=1), np.empty(len(theta))
        rewards[self.position] = (scores[:, None] + scores) / (2 * (len(scores) - 1))
        return Instance.at(self.signature, theta, Rewarded(rewards, ROUNDING, 1.0), rounding, theta)

    def estimate(self, means: Floats, counts: Floats) -> Instance:
        theta = np.empty(len(means))
        theta[self.position] = self._pooled(means, counts)[0]
        return self.place(theta)

    def winners(self, instance: Instance) -> Ints:
        return np.flatnonzero(instance.optimal[self.candidates])

    def wins(self, instance: Instance, cut: Alternative, room: float) -> bool:
        """Count the wins again, with the duels that λ takes to 1/2 reversed."""
        is_level = np.zeros(len(instance.theta), bool)
        is_level[cut.where] = np.abs(cut.values - 0.5) <= room
        scores = (self.outcomes(instance.theta) ^ is_level[self.position]).sum(axis=1)
        own = scores[self.candidates == cut.rival]
        return bool(own.size and own[0] > scores[self.winners(instance)].max())

    def rivals(self, instance: Instance) -> Ints:
        """Any item but a winner can win all its duels. The winners keep those among themselves."""
        count, winners = len(self.position), self.winners(instance)
        kept = self.outcomes(instance.theta)[np.ix_(winners, winners)].sum(axis=1)
        # A winner that partners such an item does best to win up to as many as any winner keeps.
        is_enough = count - 1 + np.minimum(kept + count - len(winners) - 1, kept.max())
        can_win = ~instance.optimal[self.position]
        can_win[winners] &= (is_enough > 2 * kept.max())[:, None]
        return np.sort(self.position[can_win & can_win.T])

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        return _SortingOracle(self, instance, self.winners(instance))

    def solve(self, instance: Instance, query: Query, warm: WarmStart) -> Bracket:
        columns, oracle = _FewMoves(instance), self.oracle(instance, query, warm)
        bracket = exchange(columns, oracle, warm.master, query)
        if bracket.status not in (Status.TIME_LIMIT, Status.STALLED):
            return bracket
        # Until the last rounds, the master's own rates leave some λ all but unseen.
        return bracket.capped(last_upper(columns, oracle, warm.master, UNLIMITED), query.rtol)

    def scout(
        self, instance: Instance, weights: Floats, scouting: Scouting, warm: WarmStart
    ) -> Separation:
        """A policy plays all the items that seem to win, so it must be sure of each by itself.

        Rewards jump, so the margin is that by which λ reverses a duel.
        """
        found, margin = [], min(scouting.margin, _WIDEST_MARGIN)
        for winner in self.winners(instance):
            oracle = _SortingOracle(self, instance, winner[None], margin)
            for cut in oracle.nearest_for(self.candidates.tolist(), weights):
                # A rival's gap is what is at stake, and another winner has none. The duels that
                # would put it ahead have one, so the first of them stands in for it.
                stand_in = int(np.asarray(cut.where)[0])
                found.append(cut._replace(rival=stand_in) if instance.optimal[cut.rival] else cut)
        least = min((cut.information for cut in found), default=math.inf)
        return Separation([cut for cut in found if cut.information < scouting.cutoff], least)


class _SortingOracle:
    """The λ under which an item wins more duels than each of the leaders."""

    def __init__(
        self, shape: Copeland, instance: Instance, leaders: Ints, margin: float = 0.0
    ) -> None:
        self._position, self._leaders, self._arms = shape.position, leaders, shape.candidates
        chances, beats = instance.theta[shape.position], shape.outcomes(instance.theta)
        # A draw is reversed by a move as small as one likes.
        level = np.where(shape.draws(instance.theta), chances, 0.5)
        self._targets = level + np.where(beats, -margin, margin)
        self._divergences = shape.signature.family.divergence(chances, self._targets)
        self._can_reverse = beats & ~instance.pinned[shape.position]
        scores = beats.sum(axis=1)
        self._shortfalls = scores.max() + 1 - scores
        self._items: list[int] = np.setdiff1d(np.arange(len(scores)), leaders).tolist()
        self._recent: Floats | None = None

    def _costs(self, weights: Floats) -> Floats:
        """The duels (i, j) and (j, i) move together."""
        each = weights[self._position] * self._divergences
        return np.where(self._can_reverse, each + each.T, np.inf)

    def _reversals(self, costs: Floats, items: list[int]) -> dict[int, Reversals]:
        return {i: Reversals(costs, self._leaders, i, int(self._shortfalls[i])) for i in items}

    def _nearest(
        self, reversals: dict[int, Reversals], costs: Floats, most: int = 1
    ) -> Iterator[Alternative]:
        """The cheapest few λ of each item, with their information at these costs."""
        for item, own in reversals.items():
            for k in own.totals.argsort(kind="stable")[:most].tolist():
                if own.totals[k] < math.inf:
                    winners, losers = own.duels(k)
                    cells = np.concatenate([winners, losers]), np.concatenate([losers, winners])
                    moves = self._targets[cells], self._position[cells]
                    yield Alternative(int(self._arms[item]), costs[winners, losers].sum(), *moves)

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        """The master's rates are 0 on most duels, and so leave many λ equally near.

        Cuts are therefore sought halfway to an average of the earlier rates, which saves rounds.
        """
        costs = self._costs(weights)
        reversals = self._reversals(costs, self._items)
        item = min(reversals, key=lambda item: reversals[item].totals.min())
        least, found = float(reversals[item].totals.min()), []
        if self._recent is None:
            self._recent = costs / (least if 0 < least < math.inf else 1)
        else:
            self._recent = (self._recent + costs) / 2
            steadied = self._nearest(self._reversals(self._recent, self._items), costs, _EACH)
            found = [cut for cut in steadied if cut.information < cutoff]
        nearest = self._nearest({item: reversals[item]} if found else reversals, costs)
        return Separation(found + [cut for cut in nearest if cut.information < cutoff], least)

    def nearest_for(self, rivals: Collection[int], weights: Floats) -> list[Alternative]:
        costs, items = self._costs(weights), [i for i in self._items if self._arms[i] in rivals]
        return list(self._nearest(self._reversals(costs, items), costs))


class _FewMoves(Columns):
    """Each λ moves a few of the many duels, so only their divergences are worked out."""

    def information(self, cuts: Sequence[Alternative], master: Master) -> Floats:
        theta, family = self.instance.theta, self.instance.signature.family
        where = np.concatenate([np.asarray(cut.where) for cut in cuts])
        rows = np.repeat(np.arange(len(cuts)), [len(cut.values) for cut in cuts])
        values, information = [cut.values for cut in cuts], np.zeros((len(cuts), len(theta)))
        information[rows, where] = family.divergence(theta[where], np.concatenate(values))
        return information
