"""The parts of Θ in which an answer is wrong."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from lbtool.model.compiled import AT_MOST, BELOW, Rewards
from lbtool.numerics import Ints

# A fixed level competes like one more arm, after the last, whose reward is that constant.
LEVEL = -1


@dataclass(frozen=True, eq=False)
class Regions:
    """In region r, the arm `winners[r]` leads each of `beaten[r]` by more than the `margin`.

    Each region in use is a *rival* of the answer, and `rivals` holds their numbers. Under regret a
    rival has the number of its arm. Equal regions have equal keys.

    An arm that only equals the level does not exceed it, so the level need only tie to win.
    """

    rivals: Ints
    winners: Ints
    beaten: Ints
    key: Hashable
    margin: float = 0.0
    level: float | None = None

    @classmethod
    def against(cls, rivals: Ints, leaders: Ints, arms: int) -> Regions:
        """Each of the rivals beats all the leaders."""
        beaten = np.broadcast_to(leaders, (arms, len(leaders)))
        return cls(rivals, np.arange(arms), beaten, (rivals.tobytes(), leaders.tobytes()))

    @classmethod
    def pairs(
        cls, winners: Ints, beaten: Ints, margin: float = 0.0, level: float | None = None
    ) -> Regions:
        key = winners.tobytes(), beaten.tobytes(), margin, level
        return cls(np.arange(len(winners)), winners, beaten[:, None], key, margin, level)

    def arm(self, rival: int) -> int:
        """The arm that rises, or that falls below the level."""
        return int(self.beaten[rival, 0] if self.winners[rival] == LEVEL else self.winners[rival])

    def sense(self, rival: Any) -> Any:
        """Whether μ(beaten) + margin - μ(winner) must be BELOW 0 there, or AT_MOST 0."""
        return np.where(self.winners[rival] == LEVEL, AT_MOST, BELOW)

    def compared(self, rewards: Rewards) -> Rewards:
        """The arms' rewards, followed by the level if there is one."""
        if self.level is None:
            return rewards
        matrix, (arms, width) = rewards.matrix, rewards.matrix.shape
        parts = matrix.data, matrix.indices, np.append(matrix.indptr, matrix.nnz)
        longer = csr_array(parts, shape=(arms + 1, width))
        return Rewards(longer, np.append(rewards.offset, self.level), rewards.trees)
