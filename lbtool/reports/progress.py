"""Shows the bracket of a long solve as it closes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lbtool.separation.oracle import Progress

_QUIET_SECONDS = 2.0


@contextmanager
def closing_bracket(progress: bool | Progress | None, symbol: str) -> Iterator[Progress | None]:
    """The function to call each round: the user's own, or one that rewrites a line on stderr."""
    if callable(progress):
        yield progress
        return
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    start, shown = time.monotonic(), False

    def show(value: float, upper: float) -> None:
        nonlocal shown
        if (seconds := time.monotonic() - start) > _QUIET_SECONDS:
            line = f"{value:.8g} <= {symbol}(theta) <= {upper:.8g}  ({seconds:.0f} s)"
            print(f"\r{line:70}", end="", file=sys.stderr, flush=True)
            shown = True

    try:
        yield show if progress else None
    finally:
        if shown:
            print(f"\r{'':70}\r", end="", file=sys.stderr, flush=True)
