"""Runs trials here, in local processes or on a Dask cluster."""

import sys
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, TypeVar

from lbtool.errors import InputError
from lbtool.policies.arguments import whole_number
from lbtool.simulation.parcel import Parcel
from lbtool.simulation.trial import Setup, Trial, run_trial

Result = TypeVar("Result")
MOST_TRIALS, _MOST_PROCESSES = 10**6, 1000


def _is_client(workers: Any) -> bool:
    # Whoever holds a client has imported the package, so it is never imported for this.
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(workers, distributed.Client)


def read_workers(workers: Any) -> Any:
    if _is_client(workers):
        return workers
    try:
        return whole_number("workers", workers, 1, _MOST_PROCESSES)
    except InputError:
        raise InputError(
            f"workers must be a number of processes from 1 to {_MOST_PROCESSES}, "
            f"or a distributed.Client, not {workers!r}."
        ) from None


def finished_trials(
    setup: Setup, numbers: Sequence[int], workers: Any
) -> Generator[Trial, None, None]:
    is_here = _is_here(numbers, workers)
    return finished(partial(run_trial, setup) if is_here else Parcel(setup), numbers, workers)


def _is_here(numbers: Sequence[int], workers: Any) -> bool:
    return not numbers or (not _is_client(workers) and (workers == 1 or len(numbers) == 1))


def finished(
    task: Callable[[int], Result], numbers: Sequence[int], workers: Any
) -> Generator[Result, None, None]:
    """The task's result for each number, as soon as it ends and in any order."""
    if _is_here(numbers, workers):
        yield from map(task, numbers)
    elif _is_client(workers):
        yield from _on_cluster(task, numbers, workers)
    else:
        from joblib import Parallel, delayed

        # loky starts fresh interpreters (HiGHS hangs after a fork) and does not run the user's
        # script again, so no main guard is needed, and classes defined in a notebook work.
        processes = min(workers, len(numbers))
        pool = Parallel(processes, backend="loky", batch_size=1, return_as="generator_unordered")
        yield from pool(delayed(task)(number) for number in numbers)


def _on_cluster(task: Any, numbers: Sequence[int], client: Any) -> Generator[Any, None, None]:
    from distributed import as_completed

    futures = client.map(task, list(numbers), pure=False)
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel(futures)


def require_progress(progress: Any) -> None:
    if progress not in (None, True, False):
        raise InputError(f"progress must be True, False or None, not {progress!r}.")


def progress_bar(name: str, trials: int, done: int, progress: bool | None) -> Any:
    from tqdm import tqdm

    hidden, delay = None if progress is None else not progress, 0 if progress else 2
    return tqdm(desc=name, total=trials, initial=done, unit="trial", disable=hidden, delay=delay)
