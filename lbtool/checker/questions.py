"""What a record asks: which answers are right at θ, and in which regions each is wrong."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from lbtool.checker.functions import Array
from lbtool.checker.reading import require

# A level competes like one more arm, after the last.
LEVEL = -1
Pair = tuple[int, int]


class Identification:
    """In the region of a pair of arms, the first leads the second by more than the `margin`."""

    def __init__(self, record: dict[str, Any], arms: int) -> None:
        self.name, self.arms = record["name"], set(range(arms))
        self.margin, self.level, self.count = 0.0, None, 1
        if self.name == "BestArm":
            self.margin, among = float(record["epsilon"]), set(record["among"] or self.arms)
            require(0 <= self.margin < math.inf and among <= self.arms, "the question is invalid")
            self.arms = among
        elif self.name == "TopArms":
            self.count = record["count"]
            require(self.count in range(1, arms), "the question is invalid")
        else:
            self.level = float(record["level"])
            is_valid = self.name == "ArmsAbove" and math.isfinite(self.level)
            require(is_valid, "the question is invalid")

    def pairs(self, answer: list[int]) -> set[Pair]:
        """The regions in which the answer is wrong."""
        inside, outside = set(answer), self.arms.difference(answer)
        is_sized = self.level is not None or len(inside) == self.count
        require(inside <= self.arms and is_sized, "an answer does not fit the question")
        if self.level is not None:
            return {(LEVEL, x) for x in inside} | {(y, LEVEL) for y in outside}
        return {(y, x) for y in outside for x in inside}

    def choices(self, rewards: Array, errors: Array) -> tuple[set[int], set[int]]:
        """The arms that are in every right answer, and those that may complete one."""
        arms = np.array(sorted(self.arms))
        last = LEVEL if self.level is not None else arms[np.argsort(-rewards[arms])[self.count - 1]]
        lead, error = rewards[arms] - rewards[last], errors[arms] + errors[last]
        sure = lead > error
        optional = ~sure & (lead + self.margin >= -error)
        return set(arms[sure].tolist()), set(arms[optional].tolist())

    def require_right(self, answer: list[int], rewards: Array, errors: Array, noise: Array) -> None:
        """Rounding may make a tie, and so put an arm at the level, where it is not above it."""
        sure, optional = self.choices(rewards, noise)
        allowed = sure | optional if self.level is None else self.choices(rewards, errors)[0]
        is_sized = self.level is not None or len(set(answer)) == self.count
        require(is_sized and sure <= set(answer) <= allowed, "the answer is wrong at theta")

    def answers(self, rewards: Array, errors: Array) -> Iterator[set[int]]:
        sure, optional = self.choices(rewards, errors)
        for picked in combinations(optional, self.count - len(sure)):
            yield sure.union(picked)

    def is_split_by_all(self, ring: list[Pair], rewards: Array, errors: Array) -> bool:
        """Whether the pairs make a ring of arms, of which each right answer has some but not all.

        Each answer is then wrong in one of their regions.
        """
        winners, beaten = [y for y, _ in ring], [x for _, x in ring]
        (sure, optional), arms = self.choices(rewards, errors), set(winners)
        is_ring = winners == beaten[1:] + beaten[:1] and optional <= arms <= self.arms
        taken = len(sure & arms) + self.count - len(sure)
        return self.level is None and is_ring and 0 < taken < len(arms)
