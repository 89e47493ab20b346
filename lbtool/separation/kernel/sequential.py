"""Sequential quadratic programming, for a piece with curved rows.

Each iteration is a nearest point within the rows and the tangents, in a metric that has the
curves' Hessians. The tangents at the returned step are those that its multipliers belong to.
"""

import math

import numpy as np

from lbtool.numerics import Floats
from lbtool.numerics.jit import in_place, inlined
from lbtool.separation.kernel.active_set import CONTRADICTION, FOUND, factorise, nearest_point
from lbtool.separation.kernel.curves import FORCE, STRETCH, Curves, add_curvature, touch
from lbtool.separation.kernel.duality import ABOVE, FAILED, SOLVED, dual_bound, proves_empty
from lbtool.separation.kernel.factors import Factors
from lbtool.separation.kernel.piece import Piece
from lbtool.separation.kernel.polyhedron import assign, clear, largest, row_times
from lbtool.separation.kernel.steps import (
    advance,
    fit_model,
    floored_weights,
    holds,
    into_box,
    is_leaving_an_end,
    least_decrement,
    objective,
)
from lbtool.tolerances import (
    CURVE_HOLDS,
    CURVE_NEAR,
    LATENT_PULL,
    LEAST_CURVATURE,
    PIECE_GAP,
    REFINED,
)

# The iterations in all; those after which a piece may be empty; and those that refine multipliers.
_MOST_STEPS, _DOUBTING, _MOST_REFINING = 80, 10, 12
# A force falls at most by the first factor in a step. It grows by the second while the miss does
# not halve, as when means with no weight are tried in vain.
_DECAY, _GROWTH = 0.1, 4.0
# A column on which the curves are linear moves by at most this many units in a step.
_FARTHEST = 100.0
# In a proof of emptiness, a curve that holds and has less than this share of the force gets none.
_FAINT = 1e-3


@in_place
def _reweigh(piece: Piece, curves: Curves, x: Floats, changes: Floats) -> None:
    """Unless the weighted sum of the curves is positive at x, shift the forces to the missed ones.

    Each has its own logarithmic change, which is halved when it turns round.
    """
    facts, total, strongest = curves.facts, 0.0, 0.0
    for k in range(len(curves.rows)):
        force, i = facts[FORCE, k] * facts[STRETCH, k], curves.rows[k]
        total += force * (row_times(piece.rows, i, x) - piece.limit[i])
        strongest = max(strongest, force)
    for k in range(0 if total > 0.0 else len(curves.rows)):
        is_missed = row_times(piece.rows, curves.rows[k], x) > piece.limit[curves.rows[k]]
        changes[k] *= 1.0 if is_missed == (changes[k] > 0.0) else -0.5
        force, least = (
            facts[FORCE, k] * math.exp(changes[k]),
            _FAINT * strongest / facts[STRETCH, k],
        )
        facts[FORCE, k] = force if force > least else 10 * least if is_missed else 0.0


@inlined
def is_out_of_reach(
    piece: Piece, curves: Curves, table: Floats, f: Factors, at: Floats, duals: Floats
) -> bool:
    """Whether the tangents where the curves are lowest prove that no strict point meets them all.

    If so, that point and the proof replace `at` and `duals`. The curves are first weighed by those
    multipliers, which grow towards such a proof if there is one.
    """
    width, rows, facts, count = len(at), piece.rows, curves.facts, len(curves.rows)
    origin, scale, x, added = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    limit, trial, changes = np.empty(len(duals)), np.zeros(len(duals)), np.ones(count)
    assign(limit, piece.limit)
    assign(x, at)
    strongest = 0.0
    for i in curves.rows:
        limit[i], strongest = math.inf, max(strongest, duals[i])
    for k in range(count):
        share = max(duals[curves.rows[k]], 0.0) / strongest if strongest > 0.0 else 1.0
        facts[FORCE, k] = share / facts[STRETCH, k]
    for _ in range(4 if count == 1 else _MOST_STEPS // 2):
        add_curvature(piece, curves, added)
        clear(origin)
        for k in range(count):
            i = curves.rows[k]
            for e in range(rows.starts[i], rows.starts[i + 1]):
                origin[rows.columns[e]] += facts[FORCE, k] * facts[STRETCH, k] * rows.entries[e]
        pull = LATENT_PULL * largest(added)
        for j in range(width):
            bend = added[j] if added[j] > 0.0 else max(pull, abs(origin[j]) / _FARTHEST)
            origin[j], scale[j] = x[j] - origin[j] / bend, 1.0 / math.sqrt(bend)
        factorise(rows, f, limit, scale, x, trial)
        outcome = nearest_point(rows, f, limit, origin, scale, x, trial)
        if outcome == FOUND:
            if touch(piece, curves, x, duals)[0] < -CURVE_NEAR * largest(x):
                break
            for k in range(count):
                trial[curves.rows[k]] = facts[FORCE, k] * facts[STRETCH, k]
        if outcome in (FOUND, CONTRADICTION) and proves_empty(piece, table, trial):
            assign(at, x)
            assign(duals, trial)
            return True
        if outcome != FOUND:
            break
        _reweigh(piece, curves, x, changes)
    touch(piece, curves, at, duals)
    return False


@inlined
def sequential(
    piece: Piece,
    curves: Curves,
    table: Floats,
    f: Factors,
    at: Floats,
    duals: Floats,
    cutoff: float,
    is_patient: bool,
    stiffness: float,
) -> tuple[int, float, float]:
    """Unless it `is_patient`, it fails as soon as the curves seem out of reach."""
    width, rows, limit, facts = len(at), piece.rows, piece.limit, curves.facts
    weights, pull = floored_weights(table, piece.fixed, stiffness)
    origin, scale, x, before = np.empty(width), np.zeros(width), np.empty(width), np.empty(width)
    added, miss, bound, growth, refining = np.empty(width), math.inf, -math.inf, 0.0, 0
    touch(piece, curves, at, duals)
    for steps in range(_MOST_STEPS):
        for k in range(len(curves.rows)):
            force = max(duals[curves.rows[k]], 0.0) / facts[STRETCH, k]
            facts[FORCE, k] = max(force, growth * facts[FORCE, k])
        add_curvature(piece, curves, added)
        assign(before, at)
        assign(x, at)
        fit_model(table, weights, pull, LEAST_CURVATURE, added, refining == 0, at, origin, scale)
        factorise(rows, f, limit, scale, x, duals)
        if nearest_point(rows, f, limit, origin, scale, x, duals) != FOUND:
            break
        reach, decrement = largest(x), into_box(limit, at, scale, x)
        has_arrived, last_miss, last_bound = advance(table, at, x), miss, bound
        miss, beyond = touch(piece, curves, at, duals)
        is_far = not miss <= CURVE_NEAR * reach and beyond > 0.0
        growth = _GROWTH if is_far and miss > 0.5 * last_miss > 0.0 else _DECAY
        if is_far and steps >= _DOUBTING and not is_patient:
            break
        if is_far or not has_arrived:
            continue
        bound = dual_bound(piece, table, duals, at)
        if bound >= cutoff:
            return ABOVE, bound, math.inf
        if miss > CURVE_HOLDS * reach and (beyond > 0.0 or miss < 0.1 * last_miss):
            continue
        if not holds(piece, at):
            break
        value, floored = objective(table, weights, at)
        if value == 0.0 or bound >= value * (1 - PIECE_GAP):
            return SOLVED, bound, value
        is_slow = decrement <= least_decrement(value, floored, pull, reach)
        if refining or (is_slow and not is_leaving_an_end(table, before, at)):
            refining += 1
        has_settled = refining > 2 and bound > 0.0 and abs(bound - last_bound) <= REFINED * bound
        if has_settled or refining > _MOST_REFINING:
            return SOLVED, bound, value
    return FAILED, 0.0, math.inf
