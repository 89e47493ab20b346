"""The nearest point of a polyhedron, by the dual active-set method of Goldfarb and Idnani.

It minimises ½‖y‖² over x = origin + scale·y subject to sparse rows G x ≤ limit, some of which are
equalities. A dual method needs no feasible start, restarts from any earlier active set, and ends
with a Farkas combination when the rows contradict each other.
"""

import math

import numpy as np

from lbtool.numerics import Floats, Mask
from lbtool.numerics.jit import in_place, inner
from lbtool.separation.kernel.factors import (
    SLOTS,
    VACANT,
    Factors,
    activate,
    keep_remainder,
    rebuild,
    rebuild_if_worn,
    release,
    shortest_move,
    split,
)
from lbtool.separation.kernel.polyhedron import Polyhedron, clear, largest, row_norm, row_times
from lbtool.tolerances import (
    ROUNDING,
    ROW_DEPENDENT,
    ROW_HOLDS,
    ROW_INDEPENDENT,
    ROW_TIGHT,
    STALE_MULTIPLIERS,
    TOGETHER,
)

FOUND, CONTRADICTION, LOST = 0, 1, 2


@in_place
def factorise(
    rows: Polyhedron, f: Factors, limit: Floats, scale: Floats, x: Floats, duals: Floats
) -> None:
    """Start from the rows that have a multiplier, and then from the others on which x lies.

    The latter are often those whose multipliers were refined away, and would return one by one.
    """
    count, tolerance = 0, ROW_TIGHT * largest(x)
    for i in range(len(limit)):
        if duals[i] != 0.0 and limit[i] < math.inf and count <= len(scale):
            f.active[count] = i
            count += 1
    preferred = count
    for i in range(len(limit) if tolerance > 0.0 else 0):
        is_on = abs(row_times(rows, i, x) - limit[i]) <= tolerance
        is_bound = rows.starts[i + 1] <= rows.starts[i] + 1
        if is_on and not is_bound and duals[i] == 0.0 and count <= len(scale):
            f.active[count] = i
            count += 1
    f.counts[SLOTS] = count
    rebuild(rows, f, scale, preferred, ROW_INDEPENDENT)


@in_place
def _aim(rows: Polyhedron, f: Factors, limit: Floats, x: Floats) -> None:
    """Find the shortest move from x onto the active rows."""
    for slot in range(f.counts[SLOTS]):
        i = f.active[slot]
        f.shares[slot] = 0.0 if i == VACANT else (row_times(rows, i, x) - limit[i]) / f.norms[slot]
    shortest_move(f)


@in_place
def _shift_duals(f: Factors, step: float, duals: Floats) -> None:
    for slot in range(f.counts[SLOTS]):
        i = f.active[slot]
        if i != VACANT:
            duals[i] += step * f.shares[slot] / f.norms[slot]


@in_place
def _level_if_stale(f: Factors, duals: Floats) -> None:
    """Multipliers far below those in `shares` say nothing of which row should leave first."""
    held, needed = 0.0, largest(f.shares[: f.counts[SLOTS]])
    for slot in range(f.counts[SLOTS]):
        if f.active[slot] != VACANT:
            held = max(held, abs(duals[f.active[slot]]) * f.norms[slot])
    for slot in range(f.counts[SLOTS] if held < STALE_MULTIPLIERS * needed else 0):
        if f.active[slot] != VACANT:
            duals[f.active[slot]] = needed / f.norms[slot]


@in_place
def _vanishing(rows: Polyhedron, f: Factors, duals: Floats, slot: int) -> float:
    """How far a multiplier goes towards its value in `shares` before it reaches zero."""
    if not f.shares[slot] < 0.0 or rows.equal[f.active[slot]]:
        return math.inf
    held = max(duals[f.active[slot]], 0.0) * f.norms[slot]
    return held / (held - f.shares[slot])


@in_place
def _first_crossed(
    rows: Polyhedron, limit: Floats, x: Floats, target: Floats, passed: Mask, step: float
) -> tuple[int, float]:
    """The row that x first crosses on the way to the target, if before this step, and the step."""
    first, tolerance = int(VACANT), ROW_HOLDS * largest(target)
    for i in range(len(limit)):
        if not passed[i]:
            excess = row_times(rows, i, target) - limit[i]
            if excess > tolerance:
                slack = limit[i] - row_times(rows, i, x)
                if -tolerance <= slack < step * (slack + excess):
                    first, step = i, max(slack, 0.0) / (max(slack, 0.0) + excess)
    return first, step


@in_place
def _restart(
    rows: Polyhedron,
    f: Factors,
    limit: Floats,
    origin: Floats,
    scale: Floats,
    x: Floats,
    duals: Floats,
    passed: Mask,
) -> None:
    """Change the active rows until the point on them has no negative multiplier, and go there.

    The earlier solution moves in a line towards that point. A row leaves when its multiplier
    reaches zero, and joins when it is crossed. Were rows only to leave, a whole chain of them could
    unravel for want of one. None joins twice, so this ends.
    """
    target, is_first = f.vector, True
    while True:
        _aim(rows, f, limit, origin)
        for j in range(len(x)):
            target[j] = origin[j] - target[j] * scale[j]
        if is_first:
            _level_if_stale(f, duals)
        step, is_first = math.inf, False
        for slot in range(f.counts[SLOTS]):
            step = min(step, _vanishing(rows, f, duals, slot))
        if not step < math.inf:
            break
        joining, step = _first_crossed(rows, limit, x, target, passed, step)
        for j in range(len(x)):
            x[j] += step * (target[j] - x[j])
        for slot in range(f.counts[SLOTS] - 1, -1, -1):
            i = f.active[slot]
            if joining < 0 and _vanishing(rows, f, duals, slot) <= step * (1.0 + TOGETHER):
                release(f, slot)
            elif i != VACANT:
                duals[i] += step * (f.shares[slot] / f.norms[slot] - duals[i])
        if joining >= 0:
            passed[joining], duals[joining], norm = True, 0.0, row_norm(rows, joining, scale)
            weight, size = split(rows, f, scale, joining, norm)
            if size > ROW_INDEPENDENT * (1.0 + weight):
                activate(f, joining, norm)
        rebuild_if_worn(rows, f, scale)
    for j in range(len(x)):
        x[j] = target[j]
    clear(duals)
    _shift_duals(f, 1.0, duals)


@in_place
def _most_violated(
    rows: Polyhedron, limit: Floats, scale: Floats, x: Floats, passed: Mask
) -> tuple[int, float]:
    """Of the rows that are not passed over, the farthest from x, and its norm."""
    worst, farthest, its_norm, tolerance = int(VACANT), 0.0, 1.0, ROW_HOLDS * largest(x)
    for i in range(len(limit)):
        if not passed[i]:
            excess = row_times(rows, i, x) - limit[i]
            excess = abs(excess) if rows.equal[i] else excess
            if excess > tolerance:
                norm = row_norm(rows, i, scale)
                if excess > farthest * norm:
                    worst, farthest, its_norm = i, excess / norm, norm
    return worst, its_norm


@in_place
def _pass_over_active(f: Factors, limit: Floats, passed: Mask) -> None:
    for i in range(len(limit)):
        passed[i] = not limit[i] < math.inf
    for slot in range(f.counts[SLOTS]):
        if f.active[slot] != VACANT:
            passed[f.active[slot]] = True


@in_place
def _is_implied(
    rows: Polyhedron, f: Factors, limit: Floats, i: int, norm: float, sign: float
) -> bool:
    """Whether a row that depends on the active ones is violated by rounding alone."""
    excess, noise = -limit[i], rows.noise[i] + ROUNDING * abs(limit[i])
    for slot in range(f.counts[SLOTS]):
        a = f.active[slot]
        if a != VACANT:
            share = f.shares[slot] * norm / f.norms[slot]
            excess += share * limit[a]
            noise += abs(share) * (rows.noise[a] + ROUNDING * abs(limit[a]))
    return sign * excess <= 2 * noise


@in_place
def _first_to_leave(
    rows: Polyhedron, f: Factors, duals: Floats, sign: float, step: float
) -> tuple[int, float]:
    """The slot whose multiplier reaches zero before this step, if any does, and the step then."""
    blocking, negligible = int(VACANT), ROUNDING * largest(f.shares[: f.counts[SLOTS]])
    for slot in range(f.counts[SLOTS]):
        share, a = sign * f.shares[slot], f.active[slot]
        if share > negligible and not rows.equal[a]:
            room = max(duals[a], 0.0) * f.norms[slot] / share
            if room < step:
                blocking, step = slot, room
    return blocking, step


@inner
def nearest_point(
    rows: Polyhedron,
    f: Factors,
    limit: Floats,
    origin: Floats,
    scale: Floats,
    x: Floats,
    duals: Floats,
) -> int:
    """Replace x and its multipliers, which may be those of any earlier problem, by the solution.

    After a CONTRADICTION, `duals` holds the Farkas combination.
    """
    passed = np.empty(len(limit), np.bool_)
    _pass_over_active(f, limit, passed)
    _restart(rows, f, limit, origin, scale, x, duals, passed)
    _pass_over_active(f, limit, passed)
    settled = has_implied = False
    for _ in range(50 + 5 * (len(limit) + len(x))):
        i, norm = _most_violated(rows, limit, scale, x, passed)
        if i < 0:
            if settled:
                return FOUND
            _aim(rows, f, limit, x)
            for j in range(len(x)):
                x[j] -= f.vector[j] * scale[j]
            _shift_duals(f, 1.0, duals)
            settled = True
            continue
        sign = 1.0 if row_times(rows, i, x) > limit[i] else -1.0
        while True:
            weight, size = split(rows, f, scale, i, norm)
            step, is_dependent = math.inf, not size > ROW_DEPENDENT * (1.0 + weight)
            if not is_dependent:
                step = max(sign * (row_times(rows, i, x) - limit[i]), 0.0) / norm / (size * size)
            elif duals[i] == 0.0 and _is_implied(rows, f, limit, i, norm, sign):
                has_implied = True
                break
            blocking, step = _first_to_leave(rows, f, duals, sign, step)
            contradiction = step == math.inf
            if contradiction:
                step = 1.0
                clear(duals)
            _shift_duals(f, -step * sign, duals)
            duals[i] += step * sign / norm
            if contradiction:
                return CONTRADICTION
            if not is_dependent:
                if blocking == VACANT:
                    activate(f, i, norm)
                keep_remainder(f, blocking == VACANT)
                for j in range(len(x)):
                    x[j] -= step * sign * f.vector[j] * scale[j]
            settled = False
            if blocking == VACANT:
                break
            duals[f.active[blocking]], passed[f.active[blocking]] = 0.0, False
            release(f, blocking)
            if has_implied:
                _pass_over_active(f, limit, passed)
                has_implied = False
        passed[i] = True
        # Rebuilding may find that a row depends on the others, and release it.
        if rebuild_if_worn(rows, f, scale):
            _pass_over_active(f, limit, passed)
    return LOST
