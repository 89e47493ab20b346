"""One smooth problem: the rows and curves of a piece, around a centre."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lbtool.families.parameters import Families
from lbtool.model.compiled import BELOW, EQUAL, CompiledModel
from lbtool.model.tape import Tape
from lbtool.model.trees import Tree
from lbtool.numerics import Floats, Mask
from lbtool.separation.branching.nodes import Node
from lbtool.separation.kernel.columns import CENTRE, FACTOR, HIGH, LOW, NOISE, PINNED, SPAN, UNIT
from lbtool.separation.kernel.pool import Pool
from lbtool.tolerances import ARITHMETIC, INTEGER_SHARE, LOCAL_FEASIBLE, LOCAL_OPEN_END, TINY


class Constraints:
    """The constraints of a piece, rows first, followed by `extra` trees of the given sense."""

    def __init__(
        self,
        model: CompiledModel,
        node: Node,
        pool: Pool,
        extra: Sequence[Tree] = (),
        sense: int = BELOW,
    ) -> None:
        self.model, self.node = model, node
        blocks = model.blocks(node.path)
        self.curves = [k for k, curve in enumerate(model.curves) if curve.block in blocks]
        self.trees = [*(model.curves[k].tree for k in self.curves), *extra]
        is_all = len(self.trees) == len(self.curves) == len(model.curves)
        self.tape = model.tape if is_all else Tape(self.trees)
        self.matrix = pool.matrix(node.rows, len(model.names))
        self.rhs = np.concatenate([pool.rhs[node.rows], np.zeros(len(self.trees))])
        curved = [*(model.curves[k].sense for k in self.curves), *[sense] * len(extra)]
        self.sense = np.concatenate([pool.sense[node.rows], curved]).astype(np.int64)
        self.equal, self.strict = self.sense == EQUAL, self.sense == BELOW
        own = (node.rows < len(model.rows.rhs), np.arange(len(self.trees)) < len(self.curves))
        self.leads = ~np.concatenate(own)
        # A curve can seem to reach a level by rounding alone, so there a cut must pass the level.
        self.strict |= self.leads & bool(self.trees)
        self.is_convex = not extra and all(model.curves[k].convex for k in self.curves)


class Residuals(NamedTuple):
    """The constraints at one point: how far each left side is above its limit, and its gradient.

    `arithmetic` is what floating point may have lost of the excess. `sizes` are those of the
    terms, against which the rest of a violation is rounding or not.
    """

    excess: Floats
    gradients: Floats
    violations: Floats
    arithmetic: Floats
    sizes: Floats

    @property
    def miss(self) -> float:
        """The largest violation, relative to the size of its constraint."""
        with np.errstate(over="ignore", invalid="ignore"):
            worst = ((np.abs(self.violations) - self.arithmetic) / self.sizes).max(initial=0)
        return np.inf if np.isnan(worst) else float(worst)

    @property
    def slopes(self) -> Floats:
        """The gradients, with 0 where they are not finite."""
        return np.where(np.isfinite(self.gradients), self.gradients, 0)

    def allowance(self, rounding: float) -> Floats:
        return self.arithmetic + rounding * self.sizes


@dataclass(frozen=True)
class Program:
    """Minimise the information of λ where each constraint's left side is within `limits`.

    That is Σ weights·d(centre, λ), plus the term of the `factor` if samples are correlated.
    """

    constraints: Constraints
    table: Floats
    weights: Floats
    limits: Floats
    rounding: float

    @property
    def theta(self) -> Floats:
        return self.table[CENTRE, : len(self.weights)]

    @property
    def families(self) -> Families:
        return self.constraints.model.signature.families

    @property
    def is_convex(self) -> bool:
        return self.constraints.is_convex and self.families.are_convex

    @property
    def tolerance(self) -> float:
        """The most that a feasible point may miss by."""
        return max(LOCAL_FEASIBLE, 2 * self.rounding)

    @property
    def size(self) -> float:
        return float(self.table[SPAN, 0] / self.table[UNIT, 0])

    @cached_property
    def box(self) -> Floats:
        return np.where(self.table[PINNED] == 1, self.table[CENTRE], self.constraints.node.box)

    @cached_property
    def inner_box(self) -> Floats:
        """The box, less the ends at which the divergence is infinite."""
        ends = self.table[[LOW, HIGH]]
        ends += LOCAL_OPEN_END * np.where(np.isfinite(ends), self.table[CENTRE] - ends, 0)
        return np.array([np.maximum(self.box[0], ends[0]), np.minimum(self.box[1], ends[1])])

    @cached_property
    def free(self) -> Mask:
        return self.box[0] < self.box[1]

    def information(self, point: Floats) -> float:
        used = np.flatnonzero(self.weights)
        divergences = self.families.divergence(self.theta[used], point[used], used)
        linked = self.factor @ (point[: len(self.weights)] - self.theta)
        return float(self.weights[used] @ divergences + linked @ linked / 2)

    def gradient(self, point: Floats) -> Floats:
        """Of the information, along the parameters."""
        means = point[: len(self.weights)]
        own = np.where(self.weights > 0, self.weights * self.families.slope(self.theta, means), 0)
        return own + self.factor @ (means - self.theta) @ self.factor

    @cached_property
    def factor(self) -> Floats:
        factor = self.table[FACTOR:, : len(self.weights)]
        return factor[factor.any(axis=1)]

    @cached_property
    def _spans(self) -> Floats:
        return self.table[SPAN] * np.where(self.constraints.model.integer, INTEGER_SHARE, 1)

    def _with_rows(self, point: Floats, values: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        matrix = self.constraints.matrix
        excess = np.concatenate([matrix @ point, values]) - self.limits
        return excess, np.concatenate([matrix, gradients])

    def linearised(self, point: Floats) -> tuple[Floats, Floats]:
        """The excess of each constraint, and its gradient."""
        return self._with_rows(point, *self.constraints.tape(point)[:2])

    def at(self, point: Floats) -> Residuals:
        values, gradients, magnitudes = self.constraints.tape(point)
        matrix = self.constraints.matrix
        excess, gradients = self._with_rows(point, values, gradients)
        slopes = np.where(np.isfinite(gradients), np.abs(gradients), 0)
        magnitudes = np.concatenate([2 * slopes[: len(matrix)] @ np.abs(point), magnitudes])
        violations = np.where(self.constraints.equal, excess, np.maximum(excess, 0))
        arithmetic, sizes = ARITHMETIC * magnitudes, slopes @ self._spans + TINY
        violations[np.abs(violations) <= arithmetic] = 0
        return Residuals(excess, gradients, violations, arithmetic, sizes)

    def noise(self, residuals: Residuals) -> Floats:
        """How far each excess may be off at a given point, of which only the pins are vague."""
        errors = (
            np.maximum(self.table[NOISE], self.rounding * self.table[SPAN]) * self.table[PINNED]
        )
        constants = 2 * self.constraints.model.constant_errors.max() * self.constraints.leads
        return residuals.arithmetic + constants + np.abs(residuals.slopes) @ errors

    def miss(self, point: Floats) -> float:
        return self.at(point).miss

    def distance(self, point: Floats) -> float:
        """The miss as a share of a typical move, which is less than θ's size far from zero."""
        return self.miss(point) * max(1.0, self.size)
