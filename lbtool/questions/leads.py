"""The inequalities that make a rival win."""

import numpy as np

from lbtool.errors import InputError
from lbtool.model.compiled import Rewards
from lbtool.model.trees import Tree, difference, total
from lbtool.numerics import Ints
from lbtool.questions.regions import Regions

_MOST_PAIRS = 2_000_000
# Up to this many entries, dense rows are quicker than scipy's sparse indexing.
_DENSE = 100_000


class Leads:
    """μ(beaten) + margin - μ(winner) against 0, for each pair of arms that some regions compare.

    Where both rewards are linear, that is a row of a CSR matrix with `rhs` and `sense`, and
    elsewhere a tree.
    """

    def __init__(self, rewards: Rewards, regions: Regions) -> None:
        rivals, rewards = regions.rivals, regions.compared(rewards)
        self._rewards, self._regions = rewards, regions
        if (leaders := regions.beaten.shape[1]) * len(rivals) > _MOST_PAIRS:
            raise InputError(
                f"theta ties {leaders:,} arms for best, against {len(rivals):,} others; "
                f"the general routes take at most {_MOST_PAIRS:,} such pairs."
            )
        is_linear = np.ones(len(rewards.offset), bool)
        is_linear[list(rewards.trees)] = False
        ahead, behind = regions.beaten[rivals].ravel(), np.repeat(regions.winners[rivals], leaders)
        kept = is_linear[ahead] & is_linear[behind]
        ahead, behind = ahead[kept], behind[kept]
        self.rhs = rewards.offset[behind] - rewards.offset[ahead] - regions.margin
        if rewards.matrix.shape[1] * max(len(ahead), len(rewards.offset)) < _DENSE:
            dense = rewards.matrix.toarray()
            dense = dense[ahead] - dense[behind]
            rows, self.columns = dense.nonzero()
            self.starts = np.searchsorted(rows, np.arange(len(ahead) + 1))
            self.entries = dense[rows, self.columns]
        else:
            matrix = rewards.matrix[ahead] - rewards.matrix[behind]
            self.starts, self.columns, self.entries = matrix.indptr, matrix.indices, matrix.data
        owners = np.repeat(rivals, leaders)[kept]
        self.sense = regions.sense(owners).astype(np.int64)
        self._first = np.searchsorted(owners, np.arange(len(regions.winners) + 1)).tolist()

    def rows(self, rival: int) -> Ints:
        return np.arange(self._first[rival], self._first[rival + 1])

    def trees(self, rival: int) -> list[Tree]:
        regions, rewards = self._regions, self._rewards.levelled
        winner, beaten = int(regions.winners[rival]), regions.beaten[rival].tolist()
        curved = (x for x in beaten if {x, winner} & rewards.trees.keys())
        places = range(len(rewards.offset))
        leads = [difference(rewards.tree(places[x]), rewards.tree(places[winner])) for x in curved]
        return [total(("const", regions.margin), t) for t in leads] if regions.margin else leads
