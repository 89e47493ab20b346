"""Marks the inner loops, and compiles them with numba once that pays.

While the disk has no machine code, a loop runs as Python, and small work ends long before compiling
would. Larger work starts the compiler in a second process, and changes over when that is done.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np

from lbtool.numerics.background import Job, Ledger
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.numerics.twins import OPTIONS, machine_twin, python_twin, reached, views

Function = TypeVar("Function", bound=Callable[..., Any])
# numba takes about a second for this many bytes of bytecode.
_BYTES_PER_SECOND = 1_200
# Compiling starts once running as Python has taken this share of the time that it will take, or at
# once for an array with this many entries. Sooner, it would only slow work that ends before it.
_HEAD_START, _LARGE = 0.2, 2_000
# How often a long call as Python looks at the clock and at the compiler.
_LOOKING_SECONDS = 0.1


def compiled(function: Function, takes_views: bool = False) -> Function:
    """For a function that Python calls."""
    OPTIONS[function] = {"cache": True}
    entry = ENTRIES[function] = _Entry(cast(FunctionType, function), takes_views)
    return cast(Function, wraps(function)(lambda *arguments: entry.call(*arguments)))


def entrywise(function: Function) -> Function:
    """As `compiled`, for one that returns no array and, in all that it calls, touches arrays only
    entry by entry. It runs twice as fast as Python."""
    return compiled(function, True)


def inner(function: Function, **options: Any) -> Function:
    """For a function that only compiled code calls. Leaving out the wrappers shortens compiling."""
    OPTIONS[function] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **options}
    return function


def in_place(function: Function) -> Function:
    """For an inner function that allocates nothing, and so need not count references."""
    return inner(function, _nrt=False)


def inlined(function: Function) -> Function:
    """For a large inner function with one caller. numba optimises each function again within its
    callers, so a level fewer saves seconds of compiling."""
    return inner(function, inline="always")


def machine_code(function: Any) -> Any:
    """A `compiled` function without its wrapper once it is compiled, for the tightest loops."""
    return ENTRIES[function.__wrapped__].call if is_compiled(function) else function


def is_compiled(function: Any) -> bool:
    return ENTRIES[function.__wrapped__].is_compiled


class Overdue(Exception):
    """A call as Python was undone, since the deadline passed during it."""


@contextmanager
def until(deadline: Deadline) -> Iterator[None]:
    """Machine code is soon done, but one call as Python could outlast a time limit."""
    before, _THREAD.deadline = _THREAD.deadline, deadline
    try:
        yield
    finally:
        _THREAD.deadline = before


class _Thread(threading.local):
    """What the call that this thread runs as Python is to do now and then, and when next."""

    look: Callable[[], None]
    due, deadline = 0.0, UNLIMITED


_THREAD = _Thread()


class _Overtaken(Exception):
    """There is machine code now, which will finish the call sooner even from its start."""


class _NotOnDisk(Exception):
    """numba is about to compile."""


def _pause() -> None:
    if time.monotonic() > _THREAD.due:
        _THREAD.look()
        _THREAD.due = time.monotonic() + _LOOKING_SECONDS


@contextmanager
def _undone_on_error(arguments: tuple) -> Iterator[None]:
    """A call changes all of its arrays and generators or none, as machine code does at Ctrl-C."""
    flat = [part for one in arguments for part in (one if isinstance(one, tuple) else [one])]
    arrays = [(a, a.copy()) for a in flat if isinstance(a, np.ndarray) and a.flags.writeable]
    sources = [rng.bit_generator for rng in flat if isinstance(rng, np.random.Generator)]
    states = [source.state for source in sources]
    try:
        yield
    except BaseException:
        for array, before in arrays:
            array[...] = before
        for source, state in zip(sources, states, strict=True):
            source.state = state
        raise


class _Entry:
    """How a `compiled` function is run. Once there is machine code, `call` is that."""

    def __init__(self, function: FunctionType, takes_views: bool) -> None:
        self._function, self._takes_views = function, takes_views
        self.forget_the_compiler()
        self.call: Callable[..., Any] = self._call_before_compiling
        self.is_compiled = False

    def forget_the_compiler(self) -> None:
        """A forked process cannot see the end of its parent's job."""
        self._ledger: Ledger | None = None
        self._job: Job | None = None
        self._lock, self._has_failed = threading.Lock(), False

    def _call_before_compiling(self, *arguments: Any) -> Any:
        if not _has_numba():
            return self.as_python(arguments, lambda: None)
        if not self._is_ready(arguments):
            try:
                return self._charged(arguments)
            except _Overtaken:
                pass
            except (ZeroDivisionError, OverflowError):
                # Python's own floats raise where machine code goes on with an infinity.
                self._started(arguments).wait()
        # If the second process failed, or the cache cannot be written, this compiles.
        self.call, self.is_compiled = machine_twin(self._function), True
        return self.call(*arguments)

    def as_python(self, arguments: tuple, look: Callable[[], None]) -> Any:
        def looking() -> None:
            if _THREAD.deadline.passed:
                raise Overdue("the time limit was reached")
            look()

        _THREAD.look, _THREAD.due = looking, time.monotonic() + _LOOKING_SECONDS
        with np.errstate(all="ignore"):
            if self._takes_views:
                with suppress(ArithmeticError, ValueError), _undone_on_error(arguments):
                    return python_twin(self._function, _pause, True)(*views(arguments))
            with _undone_on_error(arguments):
                return python_twin(self._function, _pause, False)(*arguments)

    def _charged(self, arguments: tuple) -> Any:
        """Processor time is what counts, since a busy machine slows the compiler as much."""
        ledger, since = cast(Ledger, self._ledger), time.thread_time()

        def charge() -> None:
            nonlocal since
            before, since = since, time.thread_time()
            ledger.add(since - before)

        def look() -> None:
            charge()
            if self._is_ready(arguments):
                raise _Overtaken

        try:
            return self.as_python(arguments, look)
        finally:
            charge()

    def _is_ready(self, arguments: tuple) -> bool:
        """Whether to call numba's twin now. This starts the compiler when that is due."""
        if self._ledger is None:
            twin = machine_twin(self._function)
            if os.environ.get("LBTOOL_COMPILE_AT_ONCE", "0") != "0" or _loaded(twin, arguments):
                return True
            size = sum(len(function.__code__.co_code) for function in reached(self._function))
            # With no folder for the cache, the second process fails, and this one compiles.
            path = Path(twin.stats.cache_path or os.devnull, f"{twin.py_func.__qualname__}.ledger")
            self._ledger = Ledger(path, size / _BYTES_PER_SECOND)
        is_due = self._job is not None or self._ledger.own >= _HEAD_START * self._ledger.price
        is_due = is_due or any(getattr(one, "size", 0) >= _LARGE for one in arguments)
        if not (is_due and self._started(arguments).is_over):
            return False
        # After a failure this process must compile, which no time limit could interrupt.
        self._has_failed = self._has_failed or not _loaded(machine_twin(self._function), arguments)
        return not self._has_failed or _THREAD.deadline.seconds == math.inf

    def _started(self, arguments: tuple) -> Job:
        with self._lock:
            if self._job is None:
                names = self._function.__module__, self._function.__qualname__
                self._job = Job(cast(Ledger, self._ledger), _compile, *names, _types(arguments))
            return self._job


ENTRIES: dict[Any, _Entry] = {}


def _after_a_fork() -> None:
    for entry in ENTRIES.values():
        entry.forget_the_compiler()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_a_fork)


@cache
def _has_numba() -> bool:
    """It has no wheel for Intel Macs, and it can be turned off."""
    return find_spec("numba") is not None and not import_module("numba").config.DISABLE_JIT


def _types(arguments: tuple) -> tuple:
    return tuple(map(import_module("numba").typeof, arguments))


def _compile(module: str, name: str, types: tuple) -> None:
    machine_twin(getattr(import_module(module), name).__wrapped__).compile(types)


def _loaded(twin: Any, arguments: tuple) -> bool:
    """Read the machine code from the disk if it is there, and never compile it."""
    from numba.core import event

    thread = threading.get_ident()

    class Refusal(event.Listener):
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"] is twin and threading.get_ident() == thread:
                raise _NotOnDisk

        def on_end(self, ended: Any) -> None:
            pass

    with suppress(_NotOnDisk), event.install_listener("numba:compile", Refusal()):
        twin.compile(_types(arguments))
        return True
    return False
