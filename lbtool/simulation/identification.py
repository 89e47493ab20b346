"""`identify`: trials of a policy that stops with an answer."""

import math
import warnings
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from lbtool.bound import Bound
from lbtool.errors import InputError, SolverError
from lbtool.numerics import Floats, Ints, Mask
from lbtool.policies.agent import MOST_ROUNDS
from lbtool.policies.arguments import whole_number
from lbtool.policies.history import History
from lbtool.policies.settings import planner_of
from lbtool.policies.track_and_stop import TrackAndStop, Tracker
from lbtool.questions.identification import Identification
from lbtool.simulation.environment import environment_of
from lbtool.simulation.stopping_times import StoppingTimes
from lbtool.simulation.workers import (
    MOST_TRIALS,
    finished,
    progress_bar,
    read_workers,
    require_progress,
)
from lbtool.structure import Structure, new_solver
from lbtool.tolerances import ROUGH_RTOL

# The plays between two tests of the stopping rule, as a share of those so far.
_LONGEST_STEP = 0.05
_BOUND_SECONDS = 60.0
# A trial is given up once so many of its searches have failed.
_MOST_FAILURES = 20


def identify(
    structure: Structure,
    theta: Any,
    policy: TrackAndStop,
    *,
    trials: int = 100,
    seed: int = 0,
    max_samples: int = 10**12,
    workers: Any = 1,
    progress: bool | None = None,
) -> StoppingTimes:
    """Play `policy` until it answers, in each of `trials` independent trials.

    A θ at which T* is infinite is refused.

    max_samples: a trial that has not stopped after so many plays ends without an answer.
    workers, progress: as in `simulate`. Results do not depend on them.
    """
    trials, seed = whole_number("trials", trials, 1, MOST_TRIALS), whole_number("seed", seed, 0)
    limit, workers = whole_number("max_samples", max_samples, 1, MOST_ROUNDS), read_workers(workers)
    require_progress(progress)
    if not isinstance(policy, TrackAndStop):
        raise InputError(f"policy must be an lbtool.TrackAndStop(question, delta), not {policy!r}.")
    solver = new_solver(structure).asking(policy.question)
    instance = solver.locate(solver.signature.read_theta(theta)).instance
    bound = structure.lower_bound(
        instance.theta, question=policy.question, time_limit=_BOUND_SECONDS
    )
    if bound.value == math.inf:
        raise InputError(f"no trial could stop, as T* is infinite: {bound.reason}.")
    time = _characteristic_time(bound)
    task = _Task(structure, instance.theta, policy, seed, limit)
    outcomes = []
    with (
        progress_bar(type(policy).__name__, trials, 0, progress) as bar,
        closing(finished(task, range(trials), workers)) as ended,
    ):
        for outcome in ended:
            outcomes.append(outcome)
            bar.update()
    _, pulls, answers, failures, causes = zip(
        *sorted(outcomes, key=lambda one: one.number), strict=True
    )
    question = cast(Identification, solver.question)
    result = StoppingTimes(
        policy,
        structure.arms,
        np.array(pulls),
        tuple(None if answer is None else question.labelled(answer) for answer in answers),
        np.array([answer is not None for answer in answers]),
        np.array([answer is not None and answer not in instance.answers for answer in answers]),
        time,
        sum(failures),
    )
    _warn(result, limit, next(filter(None, causes), ""))
    return result


def _characteristic_time(bound: Bound) -> float:
    """It only annotates the result, so NaN stands in when it is unknown."""
    if math.isclose(bound.value, bound.upper, rel_tol=ROUGH_RTOL):
        return bound.value
    between = f"it lies between {bound.value:g} and {bound.upper:g}."
    warnings.warn(f"T*(θ) is unknown, so the result's bound is NaN: {between}", stacklevel=3)
    return math.nan


def _warn(result: StoppingTimes, limit: int, cause: str) -> None:
    if unfinished := np.count_nonzero(~result.stopped):
        warnings.warn(
            f"{unfinished:,} of the {len(result.stopped):,} trials had no answer after "
            f"max_samples = {limit:,}, so the mean number of samples is too low.",
            stacklevel=3,
        )
    if result.solver_failures:
        warnings.warn(
            f"the solver failed {result.solver_failures} time(s), which can delay a stop but not "
            f"make an answer wrong. One failure: {cause}",
            stacklevel=3,
        )


class _Outcome(NamedTuple):
    number: int
    pulls: Ints
    answer: Mask | None
    failures: int
    cause: str


@dataclass(frozen=True, eq=False)
class _Task:
    """Call it with the number of a trial. It travels to the workers."""

    __name__ = "lbtool-trial"
    structure: Structure
    theta: Floats
    policy: TrackAndStop
    seed: int
    limit: int

    def __call__(self, number: int) -> _Outcome:
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(number,)))
        tracker = cast(Tracker, planner_of(self.policy, self.structure))
        environment = environment_of(self.structure, self.theta)
        history = History.empty(new_solver(self.structure).signature)
        while (look := tracker.rule.look(history)).answer is None and history.rounds < self.limit:
            if history.solver_failures > _MOST_FAILURES:
                raise SolverError(f"in trial {number}, {history.memory['failure']}")
            most = min(max(1, int(_LONGEST_STEP * history.rounds)), self.limit - history.rounds)
            block = tracker.block(history, most, look.risks)
            for arm, plays in zip(block.arms.tolist(), block.plays.tolist(), strict=True):
                history.begin(arm, plays, block.phase)
                history.record(arm, plays, environment.sample(arm, plays, rng))
        cause = history.memory.get("failure", "")
        return _Outcome(number, history.pulls, look.answer, history.solver_failures, cause)
