"""Where the solve of a root with many rows starts."""

import numpy as np

from lbtool.numerics import Floats
from lbtool.separation.kernel.pool import Iterate


class Starts:
    """Whether a root starts from its own last solution, or from that of the root before it.

    Roots differ only in their rivals' rows, and the kernel takes a step for each row that joins or
    leaves the active set. Each root takes the kind of start that was nearer for the one before.
    """

    def __init__(self, units: Floats) -> None:
        self._units, self._borrows = units, False
        self._before: Iterate | None = None

    def prepare(self, last: Iterate) -> Floats:
        """Set the start, and return the root's own step."""
        own, before = last.step.copy(), self._before
        if before is None or len(before.multipliers) != len(last.multipliers):
            self._before = None
        elif self._borrows:
            last.step[:], last.multipliers[:] = before.step, before.multipliers
        return own

    def learn(self, own: Floats, last: Iterate) -> None:
        if self._before is not None:
            saved = np.abs(own - last.step) - np.abs(self._before.step - last.step)
            self._borrows = (saved / self._units).sum() > 0
        self._before = last
