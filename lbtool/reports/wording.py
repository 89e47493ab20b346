"""The words in which a report speaks of regret, or of samples and shares."""

from typing import NamedTuple

from lbtool.questions.identification import Identification
from lbtool.questions.regions import LEVEL
from lbtool.questions.regret import REGRET
from lbtool.results.confusing_set import listed
from lbtool.results.solution import Figures, Solution


class Wording(NamedTuple):
    symbol: str
    # The last two columns of a table, what a rate counts, and what the bound adds up.
    columns: tuple[str, str]
    unit: str
    total: str
    explored: str
    axis: str
    starred: str


_REGRET = Wording(
    REGRET.symbol,
    ("rate", "regret"),
    "ln T plays",
    "regret",
    "explored",
    "c(x, θ): plays per ln T",
    "optimal arm",
)
_SAMPLES = Wording(
    Identification.symbol,
    ("samples", "share"),
    "ln(1/delta) samples",
    "samples",
    "sampled",
    "samples per ln(1/δ)",
    "in the answer",
)


def wording(bound: Figures) -> Wording:
    return _REGRET if bound.question is None else _SAMPLES


def answer_text(bound: Solution) -> str:
    labels = [bound.arms[x] for x in bound.instance.answer.nonzero()[0]]
    return (
        f"{{{listed(labels) if labels else ''}}}"
        if type(bound.answer) is frozenset
        else str(*labels)
    )


def contest_text(bound: Solution, rival: int) -> str:
    """How a question's answer is wrong in one region."""
    regions = bound.instance.regions
    winner, beaten = int(regions.winners[rival]), int(regions.beaten[rival, 0])
    if LEVEL in (winner, beaten):
        return (
            f"{bound.arms[regions.arm(rival)]} {'below' if winner == LEVEL else 'above'} the level"
        )
    return f"{bound.arms[winner]} over {bound.arms[beaten]}"
