"""The time that is left for a solve."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field

_GRACE = 3.0


@dataclass(frozen=True)
class Deadline:
    seconds: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def remaining(self) -> float:
        return self.start + self.seconds - time.monotonic()

    @property
    def passed(self) -> bool:
        return self.remaining <= 0

    def with_grace(self, times: float = 1) -> Deadline:
        """A step without which there is nothing to return gets a few seconds in any case."""
        return Deadline(max(self.remaining, times * _GRACE))


UNLIMITED = Deadline()
