"""The parts of a Newton step: the quadratic model of the information, and a safe move."""

import math

import numpy as np

from lbtool.families.registry import FAMILIES, derivatives, term
from lbtool.numerics import Floats, Mask
from lbtool.numerics.jit import in_place, inner
from lbtool.separation.kernel.columns import CENTRE, FREE, HIGH, KIND, LOW, NOISE, UNIT, WEIGHT
from lbtool.separation.kernel.piece import Piece, bound_rows
from lbtool.separation.kernel.polyhedron import largest, row_times
from lbtool.tolerances import (
    LATENT_PULL,
    NEWTON_FLOOR,
    NEWTON_PULL,
    NEWTON_VALUE,
    PIECE_GAP,
    ROUNDING,
    STEP_DUST,
    WEIGHT_FLOOR,
)

# For these kinds a move by one unit has a divergence of about 1, whatever the unit.
_IS_LOGARITHMIC = tuple(family.stand_in is not None for family in FAMILIES)


@inner
def floored_weights(table: Floats, fixed: Mask, stiffness: float) -> tuple[Floats, float]:
    """A weight for every observed parameter, and the curvature of the pull."""
    width, least = table.shape[1], math.inf
    # About the divergence of a move by one unit. A Gaussian's variance is in its weight.
    strength, weights = np.empty(width), np.zeros(width)
    for j in range(width):
        unit = table[UNIT, j]
        strength[j] = unit * unit if table[LOW, j] == -math.inf else unit
        if table[KIND, j] != FREE and _IS_LOGARITHMIC[int(table[KIND, j])]:
            strength[j] = 1.0
        if table[WEIGHT, j] > 0.0 and not fixed[j]:
            least = min(least, table[WEIGHT, j] * strength[j])
    least = stiffness * (least if least < math.inf else 1.0)
    for j in range(width):
        if table[KIND, j] != FREE and not fixed[j]:
            floor = WEIGHT_FLOOR * least / strength[j]
            weights[j] = table[WEIGHT, j] if table[WEIGHT, j] > 0.0 else floor
    return weights, LATENT_PULL * least


@in_place
def objective(table: Floats, weights: Floats, x: Floats) -> tuple[float, float]:
    """The information at x, and the same with the floor in these weights."""
    value = floored = 0.0
    for j in range(len(x)):
        if weights[j] > 0.0 and x[j] != 0.0:
            paid = weights[j] * term(table[KIND, j], table[CENTRE, j], x[j] * table[UNIT, j])
            value, floored = value + (paid if table[WEIGHT, j] > 0.0 else 0.0), floored + paid
    return value, floored


@in_place
def _modelled_centre(table: Floats, j: int) -> float:
    """Newton's model takes a mean that is within rounding of an end to be at that end.

    Its curvature there would be too large to step from. Values and bounds use the true mean.
    """
    for end in (table[LOW, j], table[HIGH, j]):
        if abs(table[CENTRE, j] - end) <= table[NOISE, j]:
            return end
    return table[CENTRE, j]


@in_place
def has_linear_terms(table: Floats, fixed: Mask) -> bool:
    for j in range(len(fixed)):
        is_paid = table[WEIGHT, j] > 0.0 and not fixed[j]
        if is_paid and derivatives(table[KIND, j], _modelled_centre(table, j), 0.0)[1] == 0.0:
            return True
    return False


@in_place
def fit_model(
    table: Floats,
    weights: Floats,
    pull: float,
    flatness: float,
    added: Floats,
    is_floored: bool | np.bool_,
    at: Floats,
    origin: Floats,
    scale: Floats,
) -> bool:
    """Model the objective around `at` as |(x - origin) / scale|² / 2. Say whether `scale` changed.

    `added` is further curvature, and `flatness` that of a linear term. Unless `is_floored`, a mean
    with no weight only resists moving on.
    """
    has_changed = False
    for j in range(len(at)):
        bend, pushed, unit = pull, 0.0, table[UNIT, j]
        if weights[j] > 0.0:
            slope, curvature = derivatives(table[KIND, j], _modelled_centre(table, j), at[j] * unit)
            curvature = curvature or flatness / (unit + at[j] * unit)
            bend = max(pull, weights[j] * curvature * unit * unit)
            pushed = weights[j] * slope * unit if is_floored or table[WEIGHT, j] > 0.0 else 0.0
        bend += added[j]
        deviation = 1.0 / math.sqrt(bend)
        has_changed = has_changed or scale[j] != deviation
        origin[j], scale[j] = at[j] - pushed / bend, deviation
    return has_changed


@in_place
def into_box(limit: Floats, at: Floats, scale: Floats, x: Floats) -> float:
    """Clear x of rounding, and return Newton's decrement for the step from `at` to it."""
    dust, decrement = max(ROUNDING * largest(x), STEP_DUST), 0.0
    for j in range(len(x)):
        lower, upper = bound_rows(j)
        inside = min(max(x[j], -limit[lower]), limit[upper])
        x[j] = 0.0 if abs(x[j]) <= dust else inside
        move = (x[j] - at[j]) / scale[j]
        decrement += move * move
    return decrement


@in_place
def least_decrement(value: float, floored: float, pull: float, reach: float) -> float:
    """Below this decrement, Newton's method has converged."""
    settled = NEWTON_VALUE * value + NEWTON_FLOOR * (floored - value)
    return settled + NEWTON_PULL * pull * reach * reach


@in_place
def is_leaving_an_end(table: Floats, before: Floats, at: Floats) -> bool:
    """Whether a mean's distance from an end grew by half. Next to the end, such steps look tiny."""
    for j in range(len(at)):
        centre, unit = _modelled_centre(table, j), table[UNIT, j]
        for sign, end in ((1.0, table[LOW, j]), (-1.0, table[HIGH, j])):
            distance = sign * ((centre - end) / unit + before[j])
            if (
                table[WEIGHT, j] > 0.0
                and centre != end
                and 2 * sign * (at[j] - before[j]) > distance
            ):
                return True
    return False


@in_place
def advance(table: Floats, at: Floats, x: Floats) -> bool:
    """Move `at` to x, but stop short of an infinite divergence. Say whether it got there."""
    arrived = True
    for j in range(len(x)):
        target, centre, unit = x[j], _modelled_centre(table, j), table[UNIT, j]
        below, above = (centre - table[LOW, j]) / unit, (table[HIGH, j] - centre) / unit
        if 0.0 < below < math.inf:
            target = max(target, 0.05 * (below + at[j]) - below)
        if 0.0 < above < math.inf:
            target = min(target, above - 0.05 * (above - at[j]))
        arrived = arrived and target == x[j]
        at[j] = target
    return arrived


@in_place
def holds(piece: Piece, x: Floats) -> bool:
    tolerance = PIECE_GAP * largest(x)
    for i in range(len(piece.limit)):
        excess = row_times(piece.rows, i, x) - piece.limit[i]
        excess = abs(excess) if piece.rows.equal[i] else excess
        if not excess <= tolerance + 50 * piece.rows.noise[i]:
            return False
    return True
