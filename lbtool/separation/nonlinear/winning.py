"""Tells a real win on a curved piece from one that rests on rounding.

A curve that only touches a tie allows a win once it is missed by as little as rounding. Where
curves touch each other, that win is as large as the square root of the miss. So a win counts only
if it survives the move that would put the point exactly on its constraints.
"""

import numpy as np
from scipy.linalg import pinv

from lbtool.numerics import Floats
from lbtool.separation.kernel.columns import CENTRE, HIGH, LOW, NOISE, UNIT
from lbtool.separation.kernel.pool import Pool
from lbtool.separation.nonlinear.program import Program
from lbtool.tolerances import AT_AN_END, LARGEST_CORRECTION, SINGULAR, WIN_SAFETY


def wins_outright(program: Program, point: Floats) -> bool:
    """Whether each strict inequality holds by more than errors in the others could account for."""
    table, constraints, free = program.table, program.constraints, program.free
    residuals = program.at(point)
    slopes, noise = residuals.slopes, program.noise(residuals)
    sizes = np.abs(slopes) @ table[UNIT]
    sizes[sizes == 0] = 1
    excess = np.where(constraints.equal, np.abs(residuals.excess), residuals.excess)

    beyond = np.array([program.box[0] - point, point - program.box[1]]) / table[UNIT]
    bounded = np.isfinite(beyond) & free
    errors = np.concatenate([(excess + noise) / sizes, beyond[bounded]])
    axes = np.eye(len(point))[bounded.nonzero()[1]]
    normals = np.concatenate([slopes * table[UNIT] / sizes[:, None], axes])[:, free]
    strict = np.concatenate([constraints.strict, _open_ends(program)[bounded]])

    active = ~strict & (errors >= 0)
    while True:
        inverse = pinv(normals[active], atol=SINGULAR, rtol=0)
        correction = np.minimum(np.abs(inverse) @ errors[active].clip(0), LARGEST_CORRECTION)
        threatened = errors + WIN_SAFETY * np.abs(normals) @ correction >= 0
        if (threatened & strict).any() or not (threatened & ~active).any():
            return not (threatened & strict).any()
        active |= threatened


def way_to_win(program: Program) -> Floats | None:
    """If the centre is in the piece and ties, a direction along which the rival gains at once.

    It keeps the constraints to first order. The checker decides whether that is enough.
    """
    table, constraints, centre = program.table, program.constraints, program.table[CENTRE]
    residuals, outside = program.at(centre), np.abs(centre - centre.clip(*program.box))
    is_tight = np.abs(residuals.excess) <= residuals.allowance(program.tolerance)
    is_tight |= constraints.leads
    is_inside = (outside <= table[NOISE]).all() and not residuals.violations[~is_tight].any()
    if not (is_inside and np.isfinite(normals := residuals.gradients[is_tight]).all()):
        return None
    pool = Pool.dense(normals, normals @ centre, constraints.sense[is_tight])
    direction = pool.way_in(table, np.arange(len(normals)), constraints.node.box, 0 * centre)
    return direction if direction is not None and direction.any() else None


def _open_ends(program: Program) -> np.ndarray:
    """The bounds that λ never reaches, since an observed mean has infinite divergence there."""
    (low, high), centre = program.table[[LOW, HIGH]], program.table[CENTRE]
    (lower, upper), near = program.box, AT_AN_END * program.table[NOISE]
    return np.array(
        [(lower <= low) & (centre - low > near), (high <= upper) & (high - centre > near)]
    )
