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
    solved: list[tuple[Problem, Bracket]] = []
    best, value = Bracket.trivial(problem.instance), math.inf

    def report(own_value: float, own_upper: float) -> None:
        if progress:
            is_last = len(solved) == answers.count - 1
            progress(min(value, own_value) if is_last else 0.0, min(best.upper, own_upper))

    for answer in answers:
        each, enough = problem.answering(answer), best.value if best.within(rtol) else best.upper
        solved.append((each, bracket := each.bracket(rtol, deadline, report, enough)))
        value = min(value, bracket.value)
        problem, best = min(solved, key=lambda pair: (pair[1].upper, pair[1].value))
        if best.upper == 0:
            return Settled(problem, best)
        if deadline.passed and len(solved) < answers.count:
            return Settled(problem, replace(best, value=0.0, binding=(), status=Status.TIME_LIMIT))
    weakest = min((bracket for _, bracket in solved), key=lambda bracket: bracket.value)
    least = replace(best, value=value, status=weakest.status, obstacle=weakest.obstacle)
    return Settled(problem, least, [pair for pair in solved if pair[0] is not problem])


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
