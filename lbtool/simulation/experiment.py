"""`simulate` and `compare`."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lbtool.bound import rates_by_item
from lbtool.errors import InputError, LbtoolError
from lbtool.numerics import Floats, Ints
from lbtool.policies.agent import MOST_ROUNDS
from lbtool.policies.arguments import whole_number
from lbtool.policies.compiled import CompiledPlanner
from lbtool.policies.identity import digest
from lbtool.policies.item_baselines import ItemBaseline
from lbtool.policies.literal import LiteralPlanner
from lbtool.policies.policy import Policy
from lbtool.policies.settings import planner_of
from lbtool.policies.track_and_stop import TrackAndStop
from lbtool.routes.combinatorial import known_of
from lbtool.simulation.checkpoint import Checkpoint
from lbtool.simulation.delays import Delays
from lbtool.simulation.results import Comparison, Run, run_of
from lbtool.simulation.trial import Setup, Trial
from lbtool.simulation.workers import (
    MOST_TRIALS,
    finished_trials,
    progress_bar,
    read_workers,
    require_progress,
)
from lbtool.structure import Structure, new_solver
from lbtool.tolerances import ROUGH_RTOL

_LONGEST_BY_ROUNDS = 10**9
_TIMES_PER_DECADE = 10
_BOUND_SECONDS = 60.0

Folder = str | PathLike[str] | None
UserEnvironment = Callable[[Any, np.random.Generator], Any] | None


def simulate(
    structure: Structure,
    theta: Any,
    policy: Any,
    *,
    horizon: int,
    trials: int = 100,
    seed: int = 0,
    batch_size: int = 1,
    delay: int = 0,
    environment: UserEnvironment = None,
    workers: Any = 1,
    checkpoint: Folder = None,
    progress: bool | None = None,
) -> Run:
    """Play `policy` for `horizon` rounds in each of `trials` independent trials.

    policy: a built-in one, or any object whose `start(structure, rng)` returns something with
        `choose()` and `observe(arm, observation)`.
    batch_size, delay: the plays are chosen `batch_size` at a time, and each batch without the
        results of the last `delay` plays before it.
    environment: a function `(arm, rng) -> observation` that replaces sampling under `theta`.
        Regret is still counted with the gaps of `theta`.
    workers: a number of local processes, or a Dask `distributed.Client`. Results do not depend
        on it.
    checkpoint: a folder that keeps finished trials; the same call resumes from it. With your
        own policy or environment, stored trials are replayed to notice an edit.
    progress: whether to show a bar. By default a terminal gets one after two seconds.
    """
    name = _name(policy)
    settings = horizon, trials, seed, _delays(batch_size, delay), environment, checkpoint
    job = _prepare(structure, theta, policy, *settings)
    return _run({name: job}, read_workers(workers), progress)[name]


def compare(
    structure: Structure,
    theta: Any,
    policies: Mapping[str, Any] | Iterable[Any],
    *,
    horizon: int,
    trials: int = 100,
    seed: int = 0,
    batch_size: int = 1,
    delay: int = 0,
    environment: UserEnvironment = None,
    workers: Any = 1,
    checkpoint: Folder = None,
    progress: bool | None = None,
) -> Comparison:
    """`simulate` each policy of a list, or of a mapping from names, with the same settings."""
    jobs = {}
    for name, policy in _named(policies).items():
        # Names are any text, so they cannot be folder names themselves.
        folder = checkpoint
        if isinstance(checkpoint, str | PathLike):
            folder = Path(checkpoint) / digest(name)[:16]
        settings = horizon, trials, seed, _delays(batch_size, delay), environment, folder
        jobs[name] = _prepare(structure, theta, policy, *settings)
    return Comparison(_run(jobs, read_workers(workers), progress))


def _delays(batch_size: Any, delay: Any) -> Delays:
    batch_size = whole_number("batch_size", batch_size, 1, MOST_ROUNDS)
    return Delays(batch_size, whole_number("delay", delay, 0, MOST_ROUNDS))


def _name(policy: Any) -> str:
    return repr(policy) if isinstance(policy, Policy) else type(policy).__name__


def _named(policies: Any) -> dict[str, Any]:
    if isinstance(policies, str) or not isinstance(policies, Iterable):
        raise InputError(f"policies must be a list or a mapping of policies, not {policies!r}.")
    if isinstance(policies, Mapping):
        pairs = [(str(name), policy) for name, policy in policies.items()]
    else:
        pairs = [(_name(policy), policy) for policy in policies]
    if not pairs:
        raise InputError("there are no policies to compare.")
    if len(dict(pairs)) < len(pairs):
        raise InputError("two policies have the same name. Pass a mapping from names to policies.")
    return dict(pairs)


@dataclass(frozen=True)
class _Job:
    setup: Setup
    trials: int
    checkpoint: Checkpoint | None


def _prepare(
    structure: Structure,
    theta: Any,
    policy: Any,
    horizon: int,
    trials: int,
    seed: int,
    delays: Delays,
    environment: UserEnvironment,
    folder: Folder,
) -> _Job:
    """Refuse whatever can be refused before the first trial starts."""
    horizon = whole_number("horizon", horizon, 1, MOST_ROUNDS)
    trials = whole_number("trials", trials, 1, MOST_TRIALS)
    seed = whole_number("seed", seed, 0)
    solver = new_solver(structure)
    instance = solver.locate(solver.signature.read_theta(theta)).instance
    if isinstance(policy, type) or not callable(getattr(policy, "start", None)):
        raise InputError(
            "policy must be an object such as lbtool.OSSB(), or your own with a method "
            f"start(structure, rng), not {policy!r}."
        )
    if isinstance(policy, TrackAndStop):
        raise InputError("TrackAndStop stops with an answer, so run it with lbtool.identify.")
    if environment is not None and not callable(environment):
        raise InputError(f"environment must be a function of (arm, rng), not {environment!r}.")
    planner = planner_of(policy, structure) if isinstance(policy, Policy) else None
    by_rounds = planner is None or isinstance(
        planner, CompiledPlanner | LiteralPlanner | ItemBaseline
    )
    if horizon > _LONGEST_BY_ROUNDS and (by_rounds or environment is not None):
        raise InputError(
            f"{_name(policy) if by_rounds else 'your environment'} goes round by round, so the "
            f"horizon is limited to {_LONGEST_BY_ROUNDS:.0e}. OSSB() goes further, in blocks."
        )
    most = solver.signature.families.largest_sum
    events = (instance.samples @ (instance.theta * np.isfinite(most))).max() * horizon
    if events > most.min():
        raise InputError(
            f"an arm would count {events:.1e} events by the horizon, and such sums can be drawn "
            f"up to {most.min():.0e}. Shorten the horizon."
        )
    times, theta = _times(horizon), instance.theta
    setup = Setup(structure, theta, instance.gaps, policy, environment, times, seed, delays)
    if structure.items:
        known = known_of(instance)
        # An item that is in no arm is never played, so it costs nothing.
        gaps = np.where(known.leader | np.isinf(known.least_gaps), 0.0, known.least_gaps)
        setup = replace(setup, gaps=gaps, items=(known.values, known.leader))
    for stream in filter(inspect.isgenerator, setup.user_code.shared if setup.own else ()):
        warnings.warn(
            f"the generator {stream.__qualname__} cannot be copied, so each trial goes on where "
            "another left it, and the results depend on their order. Use a list and a position.",
            stacklevel=3,
        )
    return _Job(setup, trials, None if folder is None else Checkpoint(folder, setup))


def _times(horizon: int) -> Ints:
    """Evenly spaced in ln t, through every power of ten, and ending at the horizon."""
    steps = np.arange(math.ceil(_TIMES_PER_DECADE * math.log10(horizon)))
    times = np.rint(10 ** (steps / _TIMES_PER_DECADE)).astype(np.int64)
    return np.append(np.unique(times[times < horizon]), horizon)


def _run(jobs: dict[str, _Job], workers: Any, progress: bool | None) -> dict[str, Run]:
    require_progress(progress)
    finished = {}
    for name, job in jobs.items():
        finished[name] = job.checkpoint.load(job.trials, workers) if job.checkpoint else {}
    bound, rates = _bound(next(iter(jobs.values())).setup)
    runs = {}
    for name, job in jobs.items():
        trials = _finish(name, job, finished[name], workers, progress)
        runs[name] = run = run_of(name, job.setup, trials, bound, rates)
        if run.earlier_trials:
            warnings.warn(
                f"{run.earlier_trials} of the {len(trials)} trials of {name} are from the "
                "checkpoint of an earlier version of the policy, which chose differently. They are "
                "kept. Use another folder for a run of this version alone.",
                stacklevel=3,
            )
        if run.solver_failures:
            last = [trial.last_failure for trial in trials if trial.solver_failures][-1]
            warnings.warn(
                f"the solver failed {run.solver_failures} time(s) under {name}, which explored "
                f"instead. The last failure: {last}",
                stacklevel=3,
            )
    return runs


def _bound(setup: Setup) -> tuple[float, Floats]:
    """C(θ) and its rates. They only annotate the run, so NaN stands in when they are unknown."""
    try:
        bound = setup.structure.lower_bound(setup.theta, time_limit=_BOUND_SECONDS)
        if math.isclose(bound.value, bound.upper, rel_tol=ROUGH_RTOL):
            rates = rates_by_item(bound) if setup.items else bound.rates
            return float(bound.value), np.array(rates, dtype=float)
        reason = f"it lies between {bound.value:g} and {bound.upper:g}."
    except LbtoolError as error:
        reason = str(error)
    warnings.warn(f"C(θ) is unknown, so the run's bound is NaN: {reason}", stacklevel=4)
    return math.nan, np.full(len(setup.gaps), math.nan)


def _finish(
    name: str, job: _Job, finished: dict[int, Trial], workers: Any, progress: bool | None
) -> list[Trial]:
    numbers = [number for number in range(job.trials) if number not in finished]
    bar = progress_bar(name, job.trials, job.trials - len(numbers), progress)
    with bar, closing(finished_trials(job.setup, numbers, workers)) as trials:
        for trial in trials:
            if job.checkpoint:
                job.checkpoint.save(trial)
            finished[trial.number] = trial
            bar.update()
    return [finished[number] for number in range(job.trials)]
