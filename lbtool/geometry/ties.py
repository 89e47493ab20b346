"""Follows the errors of θ through the constraints, to tell a small gap or slack from none."""

from functools import cached_property

import numpy as np
from scipy.linalg import pinv

from lbtool import tolerances as tol
from lbtool.numerics import Floats
from lbtool.questions.question import Rewarded
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.kernel.columns import UNIT, column_table
from lbtool.separation.nonlinear.program import Constraints, Program


class Tangent:
    """The tight constraints at a point, to first order. They move the latent values with θ."""

    def __init__(self, brancher: Brancher, piece: Node, point: Floats) -> None:
        self._brancher, self._piece, self._point = brancher, piece, point

    @cached_property
    def _linearised(self) -> tuple[Floats, Floats, Floats]:
        """The constraints' normals and misses, and the unit of each latent column that can move."""
        model, piece, point = self._brancher.model, self._piece, self._point
        constraints, count = Constraints(model, piece, self._brancher.pool), model.parameter_count
        table = column_table(
            model, point, np.zeros(count, bool), np.ones(count, bool), tol.ROUNDING
        )
        at = Program(constraints, table, np.zeros(count), constraints.rhs, tol.ROUNDING).at(point)
        tight = constraints.equal | (at.excess >= -at.allowance(tol.MOST_ROUNDING))
        misses = (np.abs(at.excess) + at.arithmetic) / at.sizes
        moving = (piece.box[0] < point) & (point < piece.box[1]) & ~model.integer
        moving[:count] = False
        return (at.slopes / at.sizes[:, None])[tight], misses[tight], table[UNIT] * moving

    def _propagated(self, slopes: Floats, errors: Floats) -> Floats:
        """The error of each linear function with these slopes, given the errors of θ.

        It is infinite where the constraints do not settle it, as where a curve is flat.
        """
        normals, misses, units = self._linearised
        through = slopes * units @ pinv(normals * units, atol=0, rtol=tol.RESTORING_RANK)
        direct = np.abs(slopes - through @ normals)
        is_settled = direct @ units <= tol.RESTORING_RANK * (np.abs(slopes) @ units)
        propagated = direct[:, : len(errors)] @ errors + 2 * np.abs(through) @ misses
        return np.where(is_settled, propagated, np.inf)

    def column_errors(self, errors: Floats) -> Floats:
        latent = np.eye(len(self._point))[len(errors) :]
        return np.concatenate([errors, self._propagated(latent, errors) if len(latent) else []])

    def with_less_noise(self, rewarded: Rewarded, errors: Floats) -> Rewarded:
        """The rewards, with their propagated noise where the cautious one would swallow a gap."""
        (values, noise, spans, _), rewards = rewarded, self._brancher.model.rewards
        best = values.argmax()
        gaps, noise = values[best] - values, np.add(noise, np.take(noise, best))
        doubtful = np.flatnonzero((gaps <= noise) & (gaps > tol.ROUNDING * spans))
        if not len(doubtful):
            return rewarded
        slopes = rewards.slopes(self._point, np.append(doubtful, best))
        own = tol.ROUNDING * (np.abs(values) + spans) + self._brancher.model.constant_errors
        propagated = self._propagated(slopes[:-1] - slopes[-1], errors) + own[doubtful] + own[best]
        noise[doubtful], noise[best] = np.fmin(noise[doubtful], propagated), 0
        return rewarded._replace(noise=noise)
