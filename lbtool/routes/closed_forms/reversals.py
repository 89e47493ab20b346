"""The cheapest duels to reverse, so that a rival wins more of them than each leader does.

Say the rival is d wins short of that. Then for some k from 0 to d, every leader must lose k more
duels, and the rival must win d - k more. A duel between the rival and a leader counts for both, and
any other for one item only. So for each k the cheapest choice is found by sorting.
"""

import numpy as np

from lbtool.numerics import Floats, Ints


def _cheapest_sums(ordered: Floats, most: int) -> Floats:
    """For each row, the sums of its first 0, 1, ..., `most` entries; infinite if it has too few."""
    sums = np.full((len(ordered), most + 1), np.inf)
    sums[:, 0] = 0
    sums[:, 1 : ordered.shape[1] + 1] = ordered[:, :most].cumsum(axis=1)
    return sums


class Reversals:
    """`costs[i, j]` is that of reversing i's win over j, and is infinite if that cannot be done.

    `totals[k]` is the least cost if the leaders lose k duels each.
    """

    def __init__(self, costs: Floats, leaders: Ints, rival: int, shortfall: int) -> None:
        is_other = np.ones(len(costs), bool)
        is_other[leaders] = is_other[rival] = False
        others, k = np.flatnonzero(is_other), np.arange(shortfall + 1)
        losses = costs[leaders][:, others]
        order = losses.argsort(axis=1, kind="stable")
        sums = _cheapest_sums(np.take_along_axis(losses, order, axis=1), shortfall).T
        # Each leader's cost without its duel against the rival, and with it.
        without, direct = sums, costs[leaders, rival] + sums[np.maximum(k - 1, 0)]
        self._is_direct = direct < without
        # The rival's further wins cost a duel of their own, or what a direct duel adds.
        prices = np.full((len(k), len(leaders) + len(others)), np.inf)
        is_open = ~self._is_direct & np.isfinite(direct)
        np.subtract(direct, without, out=prices[:, : len(leaders)], where=is_open)
        prices[:, len(leaders) :] = costs[others, rival]
        self._further = np.maximum(shortfall - k - self._is_direct.sum(axis=1), 0)
        self._by_price = prices.argsort(axis=1, kind="stable")
        gains = _cheapest_sums(np.take_along_axis(prices, self._by_price, axis=1), shortfall)
        self.totals = np.minimum(without, direct).sum(axis=1) + gains[k, self._further]
        self._leaders, self._others, self._rival = leaders, others, rival
        self._victims = others[order]

    def duels(self, k: int) -> tuple[Ints, Ints]:
        """The winners and the losers of the duels that `totals[k]` reverses."""
        count = len(self._leaders)
        beaten = np.concatenate([self._is_direct[k], np.zeros(len(self._others), bool)])
        beaten[self._by_price[k, : self._further[k]]] = True
        opponents = np.concatenate([self._leaders, self._others])[beaten]
        rows, ranks = np.nonzero(np.arange(len(self._others)) < (k - beaten[:count])[:, None])
        return (
            np.concatenate([opponents, self._leaders[rows]]),
            np.concatenate([np.full(len(opponents), self._rival), self._victims[rows, ranks]]),
        )
