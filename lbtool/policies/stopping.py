"""Whether the data settle a question: the generalised likelihood ratio against a threshold.

An answer's ratio compares the estimate with the likeliest λ under which that answer is wrong. Any
such λ bounds the ratio from above, so a few from the last search spare most of the searches.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from lbtool.errors import InputError, ModelError, SizeError, SolverError
from lbtool.numerics import Floats, Mask
from lbtool.numerics.deadline import Deadline
from lbtool.policies.estimator import Estimator
from lbtool.policies.history import History
from lbtool.policies.statistics import Statistics
from lbtool.policies.threats import MOST_INFORMATION, Evidence, evidence_at, misfits_of
from lbtool.policies.thresholds import Threshold
from lbtool.questions.identification import Identification
from lbtool.questions.instance import Instance
from lbtool.routes.problem import Problem
from lbtool.separation.oracle import Effort, Query
from lbtool.tolerances import TINY

# How many of the answers that are right at the estimate are looked at: with an epsilon, and where
# only ties make several.
_MOST_ANSWERS, _MOST_TIED = 32, 4
# How many λ are kept for an answer, and the factor on the rounds after which they are renewed.
_KEPT, _RENEWAL = 8, 1.25
# The seconds for one proof, and the factor on the rounds before a failed one is tried again.
_PROOF_SECONDS, _PAUSE = 30.0, 1.1
# How many standard deviations a ratio must be from the threshold for plays to pass unwatched.
_SAFETY = 5.0
# An estimate can land where it leaves μ open, or on a tie that rounding hides. It settles nothing.
NO_INSTANCE = (ModelError, InputError)


class Look(NamedTuple):
    """The answer, if the rule holds. If not, it is all but sure not to hold during the next plays,
    as long as their `risks` add up to at most 1."""

    answer: Mask | None
    risks: Floats


def candidates(instance: Instance, tracked: list[int] | None) -> Iterator[Mask]:
    """Answers that are right at an estimate: the tracked one if it is, and the most promising."""
    answers, own = instance.answers, np.zeros(len(instance.gaps), bool)
    own[tracked or []] = True
    if tracked is not None and own in answers:
        yield own
    most = _MOST_ANSWERS if instance.regions.margin else _MOST_TIED
    yield from (one for one in islice(answers, most) if tracked is None or (one != own).any())


class _Witnesses(NamedTuple):
    """Some λ under which an answer is wrong, what a play gains against the likeliest, and the
    rounds at which they were found."""

    points: Floats
    gains: Floats
    found_at: int


class StoppingRule:
    def __init__(self, estimator: Estimator, threshold: Threshold) -> None:
        self._estimator, self._threshold = estimator, threshold
        self.question = cast(Identification, estimator.question)
        # From the last full look: the witnesses of each answer, the estimate, and its misfit.
        self._witnesses: dict[bytes, _Witnesses] = {}
        self._estimate, self._misfit = np.empty(0), 0.0

    def look(self, history: History) -> Look:
        blind = Look(None, np.zeros(len(history.pulls)))
        if not history.rounds or history.rounds < history.memory.get("paused", 0):
            return blind
        data = self._estimator.learn(history)
        threshold = self._threshold(history, data)
        try:
            look = self._glance(history, data, threshold) or self._look(history, data, threshold)
        except SolverError as error:
            history.count_failure(error)
            history.memory["paused"] = math.ceil(_PAUSE * history.rounds)
            return blind
        except SizeError:
            raise
        except NO_INSTANCE as error:
            if history.rounds >= history.memory.setdefault("patience", _patience(history)):
                history.count_failure(error)
                history.memory["patience"] = _patience(history)
            return blind
        history.memory.pop("patience", None)
        return look

    def _glance(self, history: History, data: Statistics, threshold: float) -> Look | None:
        """Without a new estimate, the raw means bound each ratio. The answers that have no
        witnesses are wrong under the last estimate."""
        known = self._witnesses.values()
        if not known or any(history.rounds >= _RENEWAL * one.found_at for one in known):
            return None
        points = np.concatenate([*(one.points for one in known), self._estimate[None]])
        misfits = misfits_of(self._estimator.families, data.means, data.weights, points)
        starts = np.cumsum([0, *(len(one.points) for one in known)])
        *distances, of_others = (threshold - np.minimum.reduceat(misfits, starts)).tolist()
        if not (min(distances) > self._misfit and of_others > threshold / 2):
            return None
        risks = [one.gains / _harmless_gain(d) for one, d in zip(known, distances, strict=True)]
        return Look(None, np.max(risks, axis=0))

    def _look(self, history: History, data: Statistics, threshold: float) -> Look:
        estimator, rounds, risks = self._estimator, history.rounds, np.zeros(len(history.pulls))
        problem = estimator.follow(data, rounds)
        instance = replace(problem.instance, question=self.question)
        evidence, kept = evidence_at(estimator.families, instance, data), {}
        for answer in candidates(instance, history.memory.get("tracked")):
            known = self._witnesses.get(key := answer.tobytes())
            is_fresh = known and rounds < _RENEWAL * known.found_at
            if known and is_fresh and (ratios := evidence.ratios(known.points)).min() < threshold:
                points, found_at = known.points, known.found_at
            elif len(points := self._search(problem, answer, evidence, threshold)):
                ratios, found_at = evidence.ratios(points), rounds
            else:
                return Look(answer, risks)
            gains = _gains(instance, evidence, points[ratios.argmin()], data.counts)
            kept[key] = _Witnesses(points, gains, found_at)
            risks = np.maximum(risks, gains / _harmless_gain(threshold - ratios.min()))
        self._witnesses, self._estimate, self._misfit = kept, instance.theta, evidence.misfit
        return Look(None, risks)

    def _search(
        self, problem: Problem, answer: Mask, evidence: Evidence, threshold: float
    ) -> Floats:
        """The likeliest λ as rows; none if the ratio is proved to exceed the threshold."""
        problem, misfit = self._estimator.from_the_data(problem, evidence)
        problem, needed = problem.answering(answer), threshold + misfit
        if not problem.has_rivals:
            return np.empty(0)
        rtol, deadline = problem.route.rtol, Deadline(_PROOF_SECONDS)
        quick = problem.oracle(Query(rtol, Effort.QUICK))
        found = quick.separate(evidence.weights, math.inf, deadline).found
        if all(cut.information >= needed for cut in found):
            cutoff = needed * (1 + 2 * rtol)
            proof = problem.oracle(Query(rtol)).separate(evidence.weights, cutoff, deadline)
            if proof.information >= needed:
                return np.empty(0)
            if not proof.found:
                cause = proof.obstacle or "the search was cut short"
                raise SolverError(f"the likelihood ratio was not proved: {cause}.")
            found = proof.found
        found = sorted(found, key=lambda cut: cut.information)[:_KEPT]
        return np.array([cut.parameter(problem.instance.theta) for cut in found])


class Stopping(ABC):
    """A planner that has a stopping rule."""

    rule: StoppingRule

    @abstractmethod
    def require_sound(self, history: History) -> None:
        """Raise ValueError if a memory that was read from a file cannot be this planner's."""


def _patience(history: History) -> int:
    """The rounds at which a run of estimates that were all passed over counts as a failure."""
    return 2 * history.rounds + 20 * len(history.pulls)


def _gains(instance: Instance, evidence: Evidence, point: Floats, counts: Floats) -> Floats:
    """About what one play of each arm adds to the ratio against λ, with the estimate's own move."""
    steps = point - instance.theta
    refits = instance.samples @ ((steps != 0) / np.maximum(counts, 1))
    if coupling := instance.signature.coupling:
        return coupling.information(steps[None])[0] + refits
    divergences = evidence.families.divergence(instance.theta, point)
    return instance.samples @ np.fmin(divergences, MOST_INFORMATION) + refits


def _harmless_gain(distance: float) -> float:
    """A log-likelihood ratio that gains g on average has a standard deviation of about √(2 g)."""
    return max(
        (math.sqrt(_SAFETY**2 / 2 + max(distance, 0)) - _SAFETY / math.sqrt(2)) ** 2, TINY**0.5
    )
