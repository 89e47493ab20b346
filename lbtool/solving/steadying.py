"""Chooses the rates at which the exchange method searches next.

The master's own rates are a vertex of its LP. Where the optimum lies on a curved part of the
boundary, they swing from side to side for hundreds of rounds, and a running average is far better.
"""

import numpy as np

from lbtool.numerics import Floats
from lbtool.tolerances import LP_DUST, STEADYING_HEDGE

# Averaging starts once this many rounds have not narrowed the bracket by this factor, which is
# about what averaging itself achieves.
_ROUNDS, _NARROWING = 10, 5.0
# The share of the way to the master's rates. It doubles while searches find no cut.
_STRIDE = 0.2


class Steadying:
    def __init__(self, rtol: float) -> None:
        self._rtol, self._stride = rtol, _STRIDE
        self._widths: list[float] = []
        self._average: Floats | None = None

    def rates(self, vertex: Floats, costs: Floats, width: float, has_cuts: bool) -> Floats:
        """`width` is that of the bracket, and `has_cuts` says whether the last search found any."""
        self._widths.append(width)
        if self._average is None:
            # The first rounds of any solve narrow it little, until the cuts reach every rival.
            is_late = len(self._widths) > 1.5 * _ROUNDS
            if is_late and _NARROWING * width > self._widths[-1 - _ROUNDS]:
                self._average = vertex
            return vertex
        self._stride = _STRIDE if has_cuts else 2 * self._stride
        if self._stride > 1:
            self._average = vertex
            return vertex
        average = np.pad(self._average, (0, len(vertex) - len(self._average)))
        average += self._stride * (vertex - average)
        spare = self._rtol * float(average @ costs)
        self._average = average = np.where(average * costs > LP_DUST * spare, average, vertex)
        # An arm that costs next to nothing gains much from its even share of what can be spared,
        # and the rivals that it guards then need not be placed to the last digit.
        used = np.flatnonzero(average)
        hedged = average.copy()
        hedged[used] += STEADYING_HEDGE * spare / (len(used) or 1) / costs[used]
        return hedged
