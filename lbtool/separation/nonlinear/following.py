"""Rough local solves for a policy, which go on from the answers at its last estimate.

One linearisation is then usually enough. A point can settle in the wrong part of a nonconvex set,
so now and then the policy asks for fresh starts as well.
"""

import math
from typing import NamedTuple

import numpy as np

from lbtool.families.parameters import ALL
from lbtool.numerics import Floats
from lbtool.questions.instance import Instance
from lbtool.separation.kernel.columns import (
    CENTRE,
    KIND,
    QUADRATIC,
    UNIT,
    WEIGHT,
    set_weights,
    table_at,
)
from lbtool.separation.kernel.duality import SOLVED
from lbtool.separation.kernel.pool import Iterate, Pool
from lbtool.separation.nonlinear.cells import Cell, Cells
from lbtool.separation.nonlinear.local import local_minimum, restored
from lbtool.separation.nonlinear.program import Program
from lbtool.separation.oracle import Alternative, Scouting, Separation
from lbtool.tolerances import FOLLOWED_MISS, LOCAL_FEASIBLE, SLSQP_START

# A variable with no bound starts up to this many typical moves from the centre.
_FARTHEST_START = 16.0
# The share of a typical move by which a start is kept from the bounds.
_CLEARANCE = 0.25
# A cell with no λ gets this many fresh starts, besides its share of the restarts.
_STARTS_OF_A_LOST_CELL = 1
# Rewards that agree to this many digits at this many random points are taken to be the same.
_DIGITS, _PROBES = 12, 8
# Information that grows by the first factor may be a step past a ridge. The step is then tried
# again, with the second factor on the damping.
_OVERSHOOT, _CARE = 3.0, 30.0
# The share of a step that is taken back if it ends where a curve has no tangent.
_RETREAT = 0.1
# In each step, twice the price of a typical move of a latent variable, as a share of the value.
_DAMPINGS = (0.25, 1.0, 1.0, 2.0, 4.0, 8.0, 16.0, 64.0, 256.0)


class Rough(NamedTuple):
    information: float
    point: Floats


def fresh_start(program: Program, rng: np.random.Generator) -> Floats:
    """Anywhere between the bounds, or else at a random distance from the centre."""
    (low, high), table = program.inner_box, program.table
    centre, reach = np.clip(table[CENTRE], low, high), table[UNIT] * _FARTHEST_START ** rng.random()
    if rng.random() < 0.5:
        reach = np.where(np.isfinite(high - low), high - low, reach)
    return rng.uniform(np.maximum(low, centre - reach), np.minimum(high, centre + reach))


def rough_minimum(program: Program, start: Floats, guess: float | None = None) -> Rough | None:
    """As `local_minimum`, but the point may miss its constraints by a small share of its move.

    guess: about how large the information will be. By default it is that at the start.
    """
    if (program.inner_box[0] > program.inner_box[1]).any():
        return None
    with np.errstate(all="ignore"):
        if found := _by_damped_steps(program, start, guess):
            return found
        start = restored(program, start)
        if program.distance(start) > SLSQP_START:
            return None
        # Where a product's factors are both 0, its linearisation sees no way out.
        for nearby in (start, _off_the_bounds(program, start)):
            if found := _by_damped_steps(program, nearby, None):
                return found
        point = local_minimum(program, start)
    return None if point is None else Rough(program.information(point), point)


def _off_the_bounds(program: Program, point: Floats) -> Floats:
    low, high = program.inner_box
    room = _CLEARANCE * np.minimum(high - low, program.table[UNIT])
    return np.clip(point, low + room, high - room)


def _by_damped_steps(program: Program, point: Floats, guess: float | None) -> Rough | None:
    """Solve the linearised piece, with a growing price on moving the latent variables.

    Without that price the steps swing to and fro where the samples are few.
    """
    constraints, count = program.constraints, len(program.weights)
    if not program.families.are_convex:
        return None
    table, (low, high) = program.table.copy(), program.inner_box
    table[KIND, count:], curvatures = QUADRATIC, table[UNIT, count:] ** -2
    point, rows = np.minimum(np.maximum(point, low), high), np.arange(len(program.limits))
    iterate = Iterate.zero(len(point), len(rows))
    value = program.information(point) if guess is None else guess
    excess, gradients = program.linearised(point)
    for damping in _DAMPINGS:
        if not math.isfinite(excess.sum() + gradients.sum()):
            return None
        table[CENTRE, count:] = point[count:]
        table[WEIGHT, count:] = damping * (value if value < math.inf else 0) * curvatures
        iterate.step = point - table[CENTRE]
        pool = Pool.dense(gradients, gradients @ point - excess, constraints.sense)
        outcome, _, value = pool.solve(table, rows, constraints.node.box, iterate)
        if outcome != SOLVED:
            return None
        last, point = point, np.minimum(np.maximum(table[CENTRE] + iterate.step, low), high)
        excess, gradients = program.linearised(point)
        move = np.abs(iterate.step[:count] / table[UNIT, :count]).max()
        room = (FOLLOWED_MISS * move + LOCAL_FEASIBLE) * (np.abs(gradients) @ table[UNIT])
        # An infinite slope, as of a root at 0, would excuse any miss.
        room = np.where(np.isfinite(room), room, 0)
        if (np.where(constraints.equal, np.abs(excess), excess) <= room).all():
            return Rough(value, point)
        if not math.isfinite(excess.sum() + gradients.sum()):
            point = point + _RETREAT * (last - point)
            excess, gradients = program.linearised(point)
    return None


def followed(cells: Cells, instance: Instance, weights: Floats, scouting: Scouting) -> Separation:
    margin, cutoff, watched, restarts = scouting
    model, count = cells.brancher.model, len(weights)
    table = table_at(model, instance)
    weights = set_weights(table, model.signature.families, weights)
    if cells.followed is None:
        cells.followed = _distinct(cells, instance, table)
    living, drawn = cells.followed, []
    if restarts and living:
        drawn = restarts.rng.integers(len(living), size=restarts.number).tolist()
    found = []
    for k, cell in enumerate(living):
        if watched is not None and cell.rival not in watched:
            continue
        constraints = cell.constraints
        limits = constraints.rhs - margin * constraints.leads
        program = Program(constraints, table, weights, limits, instance.rounding)
        tried = [_next_point(cell, program)]
        if restarts and not program.is_convex:
            number = drawn.count(k) + _STARTS_OF_A_LOST_CELL * (tried[0] is None)
            starts = (fresh_start(program, restarts.rng) for _ in range(number))
            tried += [rough_minimum(program, start) for start in starts]
        best = min(filter(None, tried), key=lambda rough: rough.information, default=None)
        cell.point, cell.found = None, None
        if best:
            cell.point = point = best.point
            cell.found = Alternative(cell.rival, best.information, point[:count], ALL, point)
        cell.is_given_up = best is None
        if cell.found and cell.found.information < cutoff:
            found.append(cell.found)
    return Separation(found, 0.0)


def _distinct(cells: Cells, instance: Instance, table: Floats) -> list[Cell]:
    """The cells of one rival for each reward function, such as one order of a cascade's items."""
    model, rng = cells.brancher.model, np.random.default_rng(0)
    reach = _FARTHEST_START * table[UNIT]
    low = np.maximum(model.lower, table[CENTRE] - reach)
    high = np.minimum(model.upper, table[CENTRE] + reach)
    points = low + (high - low) * rng.random((_PROBES, len(reach)))
    probes = np.array([model.rewards.levelled.at(point) for point in points]).T
    keys = [tuple(f"{value:.{_DIGITS}g}" for value in row) for row in probes.tolist()]
    first = {keys[arm]: arm for arm in np.flatnonzero(instance.answer).tolist()}
    return [
        cell
        for cell in cells.all
        if not cell.constraints.node.empty
        and (
            first.setdefault(keys[cell.rival], cell.rival) == cell.rival
            or not np.isfinite(probes[cell.rival]).all()
        )
    ]


def _next_point(cell: Cell, program: Program) -> Rough | None:
    """Where the rival could not win last time, only the quickest solve is tried."""
    centre = program.table[CENTRE]
    if cell.is_given_up:
        with np.errstate(all="ignore"):
            return _by_damped_steps(program, centre, 0.0)
    if cell.found is None or cell.point is None:
        return rough_minimum(program, centre, 0.0)
    last = cell.found.information
    found = rough_minimum(program, cell.point, last)
    if found and found.information > _OVERSHOOT * (last + 1):
        careful = rough_minimum(program, cell.point, _CARE * found.information)
        return careful if careful and careful.information < found.information else found
    return found or rough_minimum(program, centre, 0.0)
