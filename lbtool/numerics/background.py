"""Fills numba's cache from a second process, which ends when this one does.

A compiler in this process would hold up time limits and Ctrl-C, and could not be stopped at exit.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

# The path comes first, since the task cannot be unpickled without it. The package's own __init__
# is not run: it imports Pyomo and pandas, which takes as long as compiling a small function.
_PROGRAM = f"""
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
task = sys.stdin.buffer.read(pickle.load(sys.stdin.buffer))
import os, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
from importlib.util import find_spec, module_from_spec
sys.modules["lbtool"] = module_from_spec(find_spec("lbtool"))
from {__name__} import serve
serve(*pickle.loads(task))
os._exit(0)
"""
_TICKS_PER_SECOND = 10
_FINISHING = "lbtool: compiling the inner loops for later runs, once. Ctrl-C skips this.\n"


class Ledger:
    """The seconds that all processes have run a function as Python, as the length of a file.

    `price` is about how long it takes to compile. Work that always ends sooner than that would
    stay slow for ever, so once earlier processes have lost as much time, compiling `is_owed`: a
    process that starts the compiler then lets it finish.
    """

    def __init__(self, path: Path, price: float) -> None:
        self.path, self.price, self.own, self.is_owed = path, price, 0.0, False
        with suppress(OSError):
            self.is_owed = path.stat().st_size >= price * _TICKS_PER_SECOND

    def add(self, seconds: float) -> None:
        written, self.own = int(self.own * _TICKS_PER_SECOND), self.own + seconds
        if ticks := int(self.own * _TICKS_PER_SECOND) - written:
            with suppress(OSError), self.path.open("ab") as file:
                file.write(b"." * ticks)


class Job:
    """Runs `work(*arguments)` in a second process. One that cannot be started is over at once.

    At exit it is awaited if it is owed, and otherwise stopped.
    """

    # A program that handles an error or Ctrl-C itself sets this, so as to end at once.
    are_abandoned = False

    def __init__(self, ledger: Ledger, work: Callable[..., Any], *arguments: Any) -> None:
        self._process: Any = None
        self._is_owed, self._owner = ledger.is_owed, os.getpid()
        # A frozen application's executable is not an interpreter.
        if not sys.executable or getattr(sys, "frozen", False):
            return
        with suppress(OSError):
            task = pickle.dumps((ledger.path, work, arguments))
            # It reads the end of its input as the end of this process, however that came about.
            # In a session of its own, it goes on through a Ctrl-C that this process survives.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            atexit.register(self._stop)
            self._process.stdin.write(pickle.dumps(sys.path) + pickle.dumps(len(task)) + task)
            self._process.stdin.flush()

    @property
    def is_over(self) -> bool:
        return self._process is None or self._process.poll() is not None

    def wait(self) -> None:
        # Only a wait with a timeout hears Ctrl-C on every platform.
        while not self.is_over:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(0.2)

    def _stop(self) -> None:
        if os.getpid() != self._owner:
            return
        # After an error or Ctrl-C, the user is not kept waiting.
        is_leaving = Job.are_abandoned or hasattr(sys, "last_value")
        if self._is_owed and not self.is_over and not is_leaving:
            with suppress(KeyboardInterrupt):
                # The stream may be closed by now, or absent in a program with no console.
                with suppress(AttributeError, OSError, ValueError):
                    sys.stderr.write(_FINISHING)
                self.wait()
        self._process.kill()
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()


def serve(ledger: Path, work: Callable[..., Any], arguments: tuple) -> None:
    """The second process. Those of several workers take turns, so that only the first compiles."""
    with ledger.open("ab") as file:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
        work(*arguments)
        file.truncate(0)
