"""The question of Combes, Magureanu and Proutiere (2017)."""

from dataclasses import dataclass

from lbtool.numerics import Floats, Mask
from lbtool.questions.question import Answers, Question, Rewarded
from lbtool.questions.regions import Regions


@dataclass(frozen=True)
class Regret(Question):
    """A play costs its gap. Optimal arms are played for ever, so what they see is known."""

    symbol = "C"

    def costs(self, gaps: Floats) -> Floats:
        return gaps

    def answers(self, rewarded: Rewarded, gaps: Floats) -> Answers:
        return Answers(gaps == 0)

    def regions(self, answer: Mask) -> Regions:
        return Regions.against((~answer).nonzero()[0], answer.nonzero()[0], len(answer))


REGRET = Regret()
