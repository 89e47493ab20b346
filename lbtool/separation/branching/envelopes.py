"""Bounds a divergence that turns concave, as the exponential one does at 2θ, by its envelope.

Over a box, the convex envelope follows the divergence up to a knee, and goes on along a chord. The
kernel gets a second column for the part of the move past the knee, at a linear price. Splitting
the box at a point makes the envelope exact there.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, hstack

from lbtool.families.parameters import Families
from lbtool.families.registry import KINDS, derivatives, term
from lbtool.numerics import Floats, Ints
from lbtool.numerics.jit import compiled, in_place
from lbtool.separation.kernel.columns import CENTRE, FREE, HIGH, KIND, PINNED, UNIT, WEIGHT
from lbtool.separation.kernel.duality import SOLVED
from lbtool.separation.kernel.pool import Pool

# A Poisson mean of 0 has a divergence that is linear in the move.
_LINEAR = KINDS["poisson"]
# For each bent column: the step at its inflection; the last upper end, and the step at which the
# chord to that touches.
_INFLECTION, _END, _TOUCH = range(3)
# A chord over less than this share of the mean is as good as the tangent at its end.
_SHORT_CHORD = 0.1


@in_place
def _touching(kind: float, mean: float, inflection: float, end: float) -> float:
    """The step at which the tangent passes through the divergence at the step `end`."""
    low, high, height = 0.0, inflection, term(kind, mean, end)
    for _ in range(60):
        middle = (low + high) / 2
        reached = term(kind, mean, middle) + derivatives(kind, mean, middle)[0] * (end - middle)
        low, high = (middle, high) if reached < height else (low, middle)
    return high


@compiled
def _with_second_columns(
    table: Floats, bent: Ints, facts: Floats, box: Floats, step: Floats, multipliers: Floats
) -> tuple[Floats, Floats, Floats]:
    """The box, the step and the multipliers with the second columns, whose prices are set."""
    width, added = len(step), len(bent)
    wide_box, wide_step = np.zeros((2, width + added)), np.zeros(width + added)
    wide_multipliers = np.zeros(len(multipliers) + 2 * added)
    for j in range(width):
        wide_box[0, j], wide_box[1, j], wide_step[j] = box[0, j], box[1, j], step[j]
    for i in range(len(multipliers)):
        wide_multipliers[i if i < 2 * width else i + 2 * added] = multipliers[i]
    for k in range(added):
        j, second = bent[k], width + k
        kind, mean, weight = table[KIND, j], table[CENTRE, j], table[WEIGHT, j]
        end, slope = box[1, j] - mean, 0.0
        if end > facts[_INFLECTION, k] and box[0, j] < box[1, j]:
            if facts[_END, k] != end:
                turn = facts[_INFLECTION, k]
                facts[_TOUCH, k] = _touching(kind, mean, turn, end) if end < math.inf else 0.0
                facts[_END, k] = end
            knee = max(box[0, j], mean + facts[_TOUCH, k])
            wide_box[1, j], wide_box[1, second] = knee, box[1, j] - knee
            if knee < box[1, j] < math.inf:
                rise = term(kind, mean, end) - term(kind, mean, knee - mean)
                slope = max(rise, 0.0) / (box[1, j] - knee)
        table[WEIGHT, second] = weight * slope
        inside = min(max(step[j], box[0, j] - mean), end)
        wide_step[j] = min(inside, wide_box[1, j] - mean)
        wide_step[second] = min(inside - wide_step[j], wide_box[1, second])
        # A bound with a multiplier starts active.
        wide_multipliers[2 * second] = table[WEIGHT, second] if wide_step[second] == 0.0 else 0.0
    return wide_box, wide_step, wide_multipliers


class Envelopes:
    """`solve` is as the pool's solver. Its bound is the envelope's, and its value the true one.

    The rows must be linear, since a square of a sum of two columns is not separable.
    """

    def __init__(self, pool: Pool, table: Floats, families: Families) -> None:
        self._families, self._width, count = families, table.shape[1], len(families.kinds)
        moves = (table[KIND, :count] != FREE) & (table[PINNED, :count] == 0)
        inflections = families.inflections(np.where(moves, table[CENTRE, :count], 1.0))
        self._bent = bent = np.flatnonzero(moves & (inflections < math.inf))
        self._facts = np.full((3, len(bent)), math.nan)
        self._facts[_INFLECTION] = inflections[bent]
        second = np.zeros((len(table), len(bent)))
        second[KIND], second[HIGH], second[UNIT] = _LINEAR, math.inf, table[UNIT, bent]
        self._table = np.hstack([table, second])
        self._table[KIND, bent] = families.kinds[bent]
        rows = csr_array((pool.entries, pool.columns, pool.starts), (len(pool.rhs), self._width))
        rows = hstack([rows, rows[:, bent]], "csr")
        indices = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
        self._solve: Callable = Pool(*indices, rows.data, pool.rhs, pool.sense).solver(self._table)

    def weigh(self, weights: Floats) -> None:
        self._table[WEIGHT, : len(weights)] = weights / self._families.dispersions

    def solve(
        self, rows: Ints, box: Floats, step: Floats, multipliers: Floats, cutoff: float, known: int
    ) -> tuple[int, float, float]:
        table, bent, width = self._table, self._bent, self._width
        wide_box, wide_step, wide = _with_second_columns(
            table, bent, self._facts, box, step, multipliers
        )
        outcome, bound, value = self._solve(rows, wide_box, wide_step, wide, cutoff, known)
        multipliers[: 2 * width] = wide[: 2 * width]
        multipliers[2 * width :] = wide[2 * len(wide_step) :]
        step[:] = wide_step[:width]
        step[bent] += wide_step[width:]
        if outcome == SOLVED and wide_step[width:].any():
            value += self._excess(step[bent], wide_step[bent], wide_step[width:]).sum()
        return outcome, bound, value

    def _excess(self, whole: Floats, first: Floats, second: Floats) -> Floats:
        """How far each bent column's information is above its envelope."""
        table, bent = self._table, self._bent
        means = table[CENTRE, bent]
        true, curved = self._families.divergence(means, means + np.array([whole, first]), bent)
        excess = table[WEIGHT, bent] * (true - curved) - table[WEIGHT, self._width :] * second
        return np.where(second > 0, excess, 0.0)

    def loosest(self, box: Floats, step: Floats, least: float) -> tuple[int, float] | None:
        """The column and the value where a split gains most, for a bound that is `least` too low.

        Up to the inflection the envelope is exact in any case.
        """
        table, bent, width = self._table, self._bent, self._width
        unused = np.zeros(2 * width)
        _, wide_step, _ = _with_second_columns(table, bent, self._facts, box, step, unused)
        second, means, places = wide_step[width:], table[CENTRE, bent], step[bent]
        if not (gains := self._excess(places, wide_step[bent], second)).sum() > least:
            # The step is at the end of each chord, but the bound can be that of a point before it.
            is_long = second > _SHORT_CHORD * (means + places)
            gains, places = is_long * table[WEIGHT, width:] * second, places - second / 2
            if not gains.sum() > least:
                return None
        column = int(bent[k := gains.argmax()])
        value = float(means[k] + max(places[k], self._facts[_INFLECTION, k]))
        return (column, value) if box[0, column] < value < box[1, column] else None
