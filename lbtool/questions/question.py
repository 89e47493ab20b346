"""What varies between lower bounds on one structure.

Each minimises Σ cost(x) η(x) over η ≥ 0, with Σ η(x) D(θ, λ, x) ≥ 1 for every λ of Θ that equals
θ where it is pinned, and lies in one of an answer's regions. The bound is the least over the
answers that are right at θ.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import ClassVar, NamedTuple

import numpy as np

from lbtool.numerics import Floats, Ints, Mask
from lbtool.questions.regions import Regions


class Rewarded(NamedTuple):
    """The rewards at θ less a common `level`, their rounding errors, and their terms' sizes."""

    values: Floats
    noise: Floats | float
    spans: Floats | float
    level: float = 0.0


@dataclass(frozen=True, eq=False)
class Answers:
    """Each right answer holds the `sure` arms, and `picks` of the `optional` ones."""

    sure: Mask
    optional: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    picks: int = 0

    @property
    def count(self) -> int:
        return math.comb(len(self.optional), self.picks)

    def __contains__(self, answer: Mask) -> bool:
        picked = np.count_nonzero(answer[self.optional])
        has_others = np.count_nonzero(answer & ~self.sure) > picked
        return bool(answer[self.sure].all()) and picked == self.picks and not has_others

    def __iter__(self) -> Iterator[Mask]:
        for picked in combinations(self.optional.tolist(), self.picks):
            answer = self.sure.copy()
            answer[list(picked)] = True
            yield answer


class Question(ABC):
    # The name of its bound.
    symbol: ClassVar[str]

    @abstractmethod
    def costs(self, gaps: Floats) -> Floats:
        """The cost of one play of each arm. What the free arms observe is pinned."""

    @abstractmethod
    def answers(self, rewarded: Rewarded, gaps: Floats) -> Answers:
        """The sets of arms of which a policy must find one, the likeliest to be cheap first."""

    @abstractmethod
    def regions(self, answer: Mask) -> Regions:
        """Where this answer is wrong."""
