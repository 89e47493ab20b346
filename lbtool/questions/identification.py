"""Those questions on the arms of one structure. Each play costs 1, so nothing is pinned."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lbtool.errors import InputError, SizeError
from lbtool.numerics import Floats, Ints, Mask
from lbtool.questions.asked import ArmsAbove, Asked, BestArm, TopArms, require_question
from lbtool.questions.question import Answers, Question, Rewarded
from lbtool.questions.regions import LEVEL, Regions
from lbtool.tolerances import ARITHMETIC

# The regions that one bound may search, over all its right answers.
MOST_REGIONS = 100_000


@dataclass(frozen=True, eq=False)
class Identification(Question):
    symbol = "T*"
    asked: Any
    arms: Sequence[Hashable]

    def costs(self, gaps: Floats) -> Floats:
        return np.ones(len(gaps))

    def labelled(self, answer: Mask) -> Any:
        """The answer as users see it."""
        return frozenset(self.arms[x] for x in answer.nonzero()[0].tolist())

    def between(self, winners: Ints, beaten: Ints) -> Regions:
        """The regions of these pairs of arms."""
        return Regions.pairs(winners, beaten)

    @abstractmethod
    def record(self) -> dict[str, Any]:
        """For a file, with arms by position."""


@dataclass(frozen=True, eq=False)
class _Best(Identification):
    among: Ints

    def answers(self, rewarded: Rewarded, gaps: Floats) -> Answers:
        values, noise = rewarded.values, rewarded.noise + 0 * gaps
        arms = self.among[np.argsort(-values[self.among], kind="stable")]
        allowed = self.asked.epsilon * (1 + ARITHMETIC) + noise[arms] + noise[arms[0]]
        right = arms[values[arms[0]] - values[arms] <= allowed]
        return Answers(np.zeros(len(gaps), bool), right, 1)

    def regions(self, answer: Mask) -> Regions:
        others = self.among[~answer[self.among]]
        return self.between(others, np.full(len(others), answer.argmax()))

    def between(self, winners: Ints, beaten: Ints) -> Regions:
        return Regions.pairs(winners, beaten, self.asked.epsilon)

    def labelled(self, answer: Mask) -> Any:
        return self.arms[int(answer.argmax())]

    def record(self) -> dict[str, Any]:
        among = self.asked.among and _positions(self.asked.among, self.arms)
        return {"name": "BestArm", "epsilon": self.asked.epsilon, "among": among}


@dataclass(frozen=True, eq=False)
class _Top(Identification):
    def answers(self, rewarded: Rewarded, gaps: Floats) -> Answers:
        values, noise = rewarded.values, rewarded.noise + 0 * gaps
        order = np.argsort(-values, kind="stable")
        last = order[self.asked.count - 1]
        tied = np.abs(values - values[last]) <= noise + noise[last]
        sure = (values > values[last]) & ~tied
        return Answers(sure, order[tied[order]], self.asked.count - int(sure.sum()))

    def regions(self, answer: Mask) -> Regions:
        inside, outside = answer.nonzero()[0], (~answer).nonzero()[0]
        return self.between(np.repeat(outside, len(inside)), np.tile(inside, len(outside)))

    def record(self) -> dict[str, Any]:
        return {"name": "TopArms", "count": self.asked.count}


@dataclass(frozen=True, eq=False)
class _Above(Identification):
    def answers(self, rewarded: Rewarded, gaps: Floats) -> Answers:
        level = self.asked.level
        noise = rewarded.noise + ARITHMETIC * abs(level)
        return Answers(rewarded.values - (level - rewarded.level) > noise)

    def regions(self, answer: Mask) -> Regions:
        arms = np.arange(len(answer))
        return self.between(np.where(answer, LEVEL, arms), np.where(answer, arms, LEVEL))

    def between(self, winners: Ints, beaten: Ints) -> Regions:
        return Regions.pairs(winners, beaten, level=self.asked.level)

    def record(self) -> dict[str, Any]:
        return {"name": "ArmsAbove", "level": self.asked.level}


def _positions(among: Sequence[Hashable], arms: Sequence[Hashable]) -> list[int]:
    positions = {arm: x for x, arm in enumerate(arms)}
    for arm in among:
        if arm not in positions:
            some = ", ".join(map(repr, arms[:6])) + ", ..." * (len(arms) > 6)
            raise InputError(f"among has {arm!r}, which is not an arm. The arms are {some}.")
    return [positions[arm] for arm in among]


def identification(asked: Asked, arms: Sequence[Hashable]) -> Identification:
    require_question(asked)
    if isinstance(asked, BestArm):
        among = np.sort(_positions(asked.among, arms)) if asked.among else np.arange(len(arms))
        return _Best(asked, arms, among)
    if isinstance(asked, ArmsAbove):
        return _Above(asked, arms)
    if asked.count >= len(arms):
        raise InputError(
            f"count must be less than the number of arms, {len(arms):,}, not {asked.count:,}."
        )
    if (pairs := asked.count * (len(arms) - asked.count)) > MOST_REGIONS:
        raise SizeError(
            f"the top {asked.count:,} of {len(arms):,} arms can be wrong by any of {pairs:,} "
            f"pairs of arms, past the limit of {MOST_REGIONS:,}."
        )
    return _Top(asked, arms)


def read_question(record: dict[str, Any], arms: Sequence[Hashable]) -> Identification:
    given = {name: value for name, value in record.items() if name != "name"}
    if given.get("among"):
        given["among"] = [arms[x] for x in given["among"]]
    kinds = {kind.__name__: kind for kind in (BestArm, TopArms, ArmsAbove)}
    return identification(kinds[record["name"]](**given), arms)
