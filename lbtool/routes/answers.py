"""The least bound over the answers that are right at θ."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from lbtool.errors import SizeError
from lbtool.numerics.deadline import Deadline
from lbtool.questions.identification import MOST_REGIONS, Identification
from lbtool.routes.problem import Problem
from lbtool.separation.oracle import Effort, Progress, Query
from lbtool.solving.bracket import Bracket, Status
from lbtool.tolerances import TINY


class Settled(NamedTuple):
    """The problem of the cheapest answer, and the bracket of the least bound.

    The lower end also rests on those of the `others`.
    """

    problem: Problem
    bracket: Bracket
    others: Sequence[tuple[Problem, Bracket]] = ()


def settled(
    problem: Problem, rtol: float, deadline: Deadline, progress: Progress | None = None
) -> Settled:
    answers = problem.instance.answers
    if answers.count == 1:
        return Settled(problem, problem.bracket(rtol, deadline, progress))
    if border := _on_a_border(problem, deadline):
        return border
    if answers.count * (regions := len(problem.instance.regions.rivals)) > MOST_REGIONS:
        raise SizeError(
            f"{answers.count:,} answers are right at this theta, and each can be wrong in "
            f"{regions:,} ways. That is past the limit of {MOST_REGIONS:,} in all."
        )
    problems = [problem.answering(answer) for answer in answers]
    brackets = [Bracket.trivial(problem.instance).ended(Status.TIME_LIMIT)] * len(problems)

    def solve(k: int, enough: float) -> None:
        def report(value: float, upper: float) -> None:
            if progress:
                others = [*brackets[:k], *brackets[k + 1 :]]
                value = min(max(value, brackets[k].value), *(one.value for one in others))
                progress(value, min(upper, *(one.upper for one in brackets)))

        earlier, later = brackets[k], problems[k].bracket(rtol, deadline, report, enough)
        if later.value < earlier.value and later.status == Status.TIME_LIMIT:
            later = replace(later, value=min(earlier.value, later.upper), binding=earlier.binding)
        brackets[k] = later

    # The least bound has no lower end until every answer has one, so those come first.
    for k in range(len(problems) if deadline.seconds < math.inf else 0):
        if not deadline.passed:
            solve(k, TINY)
    for k in range(len(problems)):
        best = min(brackets, key=_cost)
        enough = best.value if best.within(rtol) else best.upper
        if brackets[k].value < enough and not deadline.passed:
            solve(k, enough)
    cheapest = min(range(len(problems)), key=lambda k: _cost(brackets[k]))
    problem, best = problems.pop(cheapest), brackets.pop(cheapest)
    weakest = min([best, *brackets], key=lambda bracket: bracket.value)
    least = replace(best, value=weakest.value, status=weakest.status, obstacle=weakest.obstacle)
    if least.status == Status.CONVERGED and not least.within(rtol):
        # An answer that was given only a first lower end has had no time for more.
        least = replace(least, status=Status.TIME_LIMIT)
    return Settled(problem, least, list(zip(problems, brackets, strict=True)))


def _cost(bracket: Bracket) -> tuple[float, float]:
    return bracket.upper, bracket.value


def _on_a_border(problem: Problem, deadline: Deadline) -> Settled | None:
    """T* = ∞ for all answers at once, if each tied arm can overtake the one before it unseen.

    Every answer has some of those arms and not others, so one of these moves makes it wrong.
    """
    instance, route = problem.instance, problem.route
    tied = instance.answers.optional
    ring = cast(Identification, instance.question).between(np.roll(tied, -1), tied)
    problem = replace(problem, instance=replace(instance, claim=(instance.answer, ring)))
    if problem.instance.deficits.any():
        return None
    weights = instance.weights(np.ones(len(instance.gaps)))
    found = problem.oracle(Query(route.rtol, Effort.QUICK)).separate(weights, TINY, deadline).found
    cuts = {cut.rival: cut for cut in found}
    if len(cuts) < len(tied):
        return None
    binding = [(cuts[rival], math.inf) for rival in ring.rivals.tolist()]
    endless = replace(Bracket.trivial(instance), value=math.inf, binding=binding)
    bracket = route.confirmed(problem.instance, endless.ended(Status.UNLEARNABLE))
    return Settled(problem, bracket) if bracket.status == Status.UNLEARNABLE else None
