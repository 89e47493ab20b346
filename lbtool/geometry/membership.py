"""Whether θ lies in Θ, whether it determines μ, and the point of Θ nearest some means."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lbtool import tolerances as tol
from lbtool.errors import ModelError, OutsideError, SizeError, SolverError, UndefinedError
from lbtool.geometry.curved import CurvedSet, Following
from lbtool.geometry.diagnosis import why_empty, why_outside
from lbtool.geometry.ties import Tangent
from lbtool.model.compiled import AT_MOST, EQUAL, CompiledModel
from lbtool.model.coupling import sampled
from lbtool.model.digits import typing_errors
from lbtool.model.scales import Scales
from lbtool.numerics import Floats
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.numerics.jit import is_compiled
from lbtool.questions.instance import Instance
from lbtool.questions.question import Rewarded
from lbtool.separation.branching.lifting import CurveLifting, Lifting
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.branching.search import Interrupted, Search
from lbtool.separation.kernel.columns import SPAN, column_table
from lbtool.separation.kernel.pool import Pool
from lbtool.separation.kernel.solve import solve_piece

# How many pieces a message draws its constraints from.
_MOST_BLAMED = 200
# This many times the usual grace is enough to compile the kernel, if placing θ needs that.
_UNCOMPILED_GRACE = 20


class _Unsolved(SolverError):
    """The kernel failed on a piece."""


@dataclass
class LastProjection:
    """The branching tree of Θ, and the last point in each piece where local solves found it."""

    frontier: list[Node] = field(default_factory=list)
    points: dict[int, Floats] = field(default_factory=dict)


class Membership:
    def __init__(self, model: CompiledModel) -> None:
        self.brancher, self._model, self._count = Brancher(model), model, model.parameter_count
        self.curved = CurvedSet(self.brancher)
        self._latents = np.clip(0.0, model.lower, model.upper)[self._count :]

    @cached_property
    def lifting(self) -> Lifting:
        """It leaves the curves out unless they are all convex."""
        model = self._model
        is_lifted = model.curves and model.has_convex_pieces
        return CurveLifting(model) if is_lifted else Lifting(self.brancher)

    def _search(
        self,
        table: Floats,
        frontier: list[Node],
        deadline: Deadline,
        weights: Floats | None = None,
        more: Pool | None = None,
    ) -> tuple[Floats, Node] | None:
        """The frontier is the lifted model's, and the piece the model's own."""
        brancher = self.lifting.brancher
        pool = brancher.pool if more is None else brancher.pool.extended(more)
        search = Search(brancher, *self.lifting.at(pool, table))
        search.deadline = deadline
        if weights is not None:
            search.weigh(weights)
        try:
            piece = search.best(frontier, math.inf)
        except Interrupted as cause:
            raise SolverError(f"theta was not placed in the structure: {cause}.") from None
        if search.failures and (piece is None or self._model.curves):
            raise _Unsolved("the model is too badly scaled to search; rescale its variables.")
        if piece is None:
            return None
        point = search.point(piece)[: len(self._model.names)]
        if brancher is not self.brancher or piece.path != piece.piece_path:
            piece = self.brancher.descend(self.brancher.root(), piece.piece_path)
        return point, piece

    def _without_dust(self, point: Floats, table: Floats) -> Floats:
        """A projection on the origin keeps the rounding of the means, which alone is not in Θ."""
        is_dust = np.abs(point) <= tol.ROUNDING * table[SPAN]
        if not is_dust[: self._count].all():
            return point
        return np.where(is_dust, np.clip(0.0, self._model.lower, self._model.upper), point)

    def _pinned_table(self, centre: Floats, rounding: float) -> Floats:
        everything = np.ones(self._count, bool)
        return column_table(self._model, centre, ~everything, everything, rounding)

    def _witness(self, centre: Floats, deadline: Deadline) -> tuple[Floats, Node] | None:
        if self._model.has_convex_pieces:
            with self._or_locally():
                return self._searched_witness(centre, deadline)
        return self.curved.witness(centre)

    def _or_locally(self) -> suppress:
        """Where curves only just touch, the kernel gives up, and local solves take over."""
        return suppress(*[_Unsolved] * bool(self._model.curves))

    def _searched_witness(self, centre: Floats, deadline: Deadline) -> tuple[Floats, Node] | None:
        for rounding in tol.PLACING:
            table = self._pinned_table(centre, rounding)
            if found := self._search(table, [self.lifting.brancher.root()], deadline):
                found[0][: self._count] = centre[: self._count]
                return found
        return None

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        # The want of machine code must not be the reason why θ is refused.
        deadline = deadline.with_grace(1 if is_compiled(solve_piece) else _UNCOMPILED_GRACE)
        centre = np.concatenate([theta, self._latents])
        if found := self._witness(centre, deadline):
            instance = self.instance(*found)
            self._require_determined(instance, deadline)
            return instance
        # θ is outside, whether or not the details of the message can be worked out.
        nearest, blamed = None, [self.lifting.brancher.root()]
        with suppress(SizeError, SolverError):
            self._search(self._pinned_table(centre, tol.MOST_ROUNDING), blamed, deadline)
            nearest = self.nearest(theta, np.ones(len(theta)), LastProjection(), False, deadline)[0]
        raise OutsideError(why_outside(self._model, theta, nearest, self._involved(blamed)))

    def _involved(self, frontier: list[Node]) -> list[str]:
        """The constraints that the proofs of emptiness use."""
        rows, names = self.lifting.brancher.model.rows, []
        for node in frontier[:_MOST_BLAMED]:
            if node.empty:
                names += [rows.names[i] for i in node.rows[node.last.of_rows != 0]]
            else:
                names += [curve.name for curve in self._model.curves]
        return names

    def _rounding(self, point: Floats, piece: Node, scales: Scales, errors: Any = 0.0) -> float:
        """θ's relative error, by how far it misses its piece beyond these errors of its columns."""
        model, rows, spans = self._model, self._model.rows, scales.spans
        excess = rows.matrix @ point - rows.rhs
        excess = np.where(rows.sense == EQUAL, np.abs(excess), excess)
        excess -= tol.ARITHMETIC * np.abs(rows.rhs)
        excess -= rows.sizes @ (tol.ARITHMETIC * np.abs(point) + errors)
        sizes = rows.sizes @ (spans * ~model.integer)
        beyond = np.maximum(piece.box[0] - point, point - piece.box[1]) - errors
        misses = np.concatenate([excess[piece.rows], beyond])
        misses /= np.maximum(np.concatenate([sizes[piece.rows], spans]), tol.TINY)
        if model.curves:
            misses = np.append(misses, self.curved.miss(point, piece, errors))
        return min(max(tol.ROUNDING, 2 * misses.max()), 10 * tol.MOST_ROUNDING)

    def _rewarded(self, point: Floats, scales: Scales, rounding: float) -> Rewarded:
        model, rewards = self._model, self._model.rewards.levelled
        errors = scales.noise(point, rounding)
        if model.curves:
            errors[self._count :] += (
                tol.CURVE_MAGNIFICATION * rounding * scales.spans[self._count :]
            )
        values = rewards.matrix @ point + rewards.offset
        noise, spans = model.rewards.sizes @ errors, model.rewards.sizes @ scales.spans
        if arms := list(rewards.trees):
            values[arms], gradients, magnitudes = rewards.tape(point)
            slopes = np.where(np.isfinite(gradients), np.abs(gradients), 0)
            noise[arms] = slopes @ errors + tol.ARITHMETIC * magnitudes
            spans[arms] = slopes @ scales.spans
        if not np.isfinite(values).all():
            x = np.isfinite(values).argmin()
            raise UndefinedError(f"mu[{model.signature.arms[x]!r}] is not defined at this theta.")
        noise += model.constant_errors + tol.ROUNDING * np.abs(values)
        return Rewarded(values, noise, spans, model.rewards.level)

    def instance(self, point: Floats, piece: Node, solved: bool = False) -> Instance:
        """The instance at a point of a piece. One that a search `solved` for was not typed."""
        model, scales, theta = self._model, self._model.scales(point), point[: self._count]
        is_trusted = solved and not model.curves
        rounding = tol.SOLVED_ROUNDING if is_trusted else self._rounding(point, piece, scales)
        digits = 0 * theta if solved else typing_errors(theta, model.scales)
        typed = max(rounding, (digits / scales.spans[: self._count]).max())
        rewarded = self._rewarded(point, scales, typed)
        # A search allows for the errors of columns only. So the rounding of the constants in the
        # rewards is added to those, as a share of the rewards' other terms.
        span = np.max(rewarded.spans)
        inherited = min(model.constant_errors.max() / (span or np.inf), tol.MOST_ROUNDING)
        tangent, errors = Tangent(self.brancher, piece, point), scales.noise(point, rounding)
        if digits.any():
            errors = np.fmin(tangent.column_errors(digits), scales.noise(point, typed))
            unexplained = max(inherited, self._rounding(point, piece, scales, errors))
            errors = np.maximum(errors, scales.noise(point, unexplained))
        if not solved:
            rewarded = tangent.with_less_noise(rewarded, errors[: self._count])
        rounding = max(rounding, inherited)
        instance = Instance.at(model.signature, theta, rewarded, rounding, point, piece.path)
        return instance.with_errors(errors, typed, span) if digits.any() else instance

    @cached_property
    def _is_only_searched(self) -> bool:
        """Whether the pieces are too many to list, and branching can stand in for that."""
        try:
            return not self.curved.cover
        except SizeError:
            return self._model.has_convex_pieces and not self._model.rewards.trees

    def _require_determined(self, instance: Instance, deadline: Deadline) -> None:
        """Look for other latent values at this θ that give other rewards."""
        model, point = self._model, instance.point
        if not model.rewards.uses_columns_from(self._count):
            return
        # If the rewards can differ at all, a generic combination of them can.
        mix = np.random.default_rng(0).uniform(1, 2, len(instance.rewards))
        scales = model.scales(point)
        _, noise, spans, _ = self._rewarded(point, scales, instance.rounding)
        scale = max(np.max(spans) / scales.size, instance.gaps.max()) or 1.0
        for sign in (1.0, -1.0):
            if not (model.is_linear or self._is_only_searched):
                room = max(tol.CURVED_UNDETERMINED * scale, np.max(noise)) * mix.sum()
                other = self.curved.other_rewards(point, sign * mix, room, instance.rounding)
            else:
                room = max(tol.UNDETERMINED * scale, 100 * np.max(noise)) * mix.sum()
                other = self._other_rewards(instance, sign * mix, room, deadline)
            if other is not None:
                rewards = model.rewards.at(other)
                x = int(np.abs(rewards - instance.rewards).argmax())
                raise ModelError(
                    f"theta does not determine mu: at this theta, mu[{model.signature.arms[x]!r}] "
                    f"can be {instance.rewards[x]:.10g} and also {rewards[x]:.10g}. "
                    "Add constraints that tie it to theta."
                )

    def _other_rewards(
        self, instance: Instance, mix: Floats, room: float, deadline: Deadline
    ) -> Floats | None:
        row = (self._model.rewards.matrix.T @ mix)[None]
        lower = Pool.dense(row, row @ instance.point - room, np.array([AT_MOST]))
        table = self._pinned_table(instance.point, instance.rounding)
        frontier = [self.lifting.brancher.root(np.arange(1))]
        found = self._search(table, frontier, deadline, more=lower)
        return found and found[0]

    def nearest(
        self,
        means: Floats,
        counts: Floats,
        last: LastProjection,
        prove: bool = False,
        deadline: Deadline = UNLIMITED,
        following: Following | None = None,
    ) -> tuple[Floats, Node]:
        """The point of Θ of greatest likelihood, with its latent values, and its piece."""
        model, families = self._model, self._model.signature.families
        centre = np.concatenate([means, self._latents])
        counts = counts / (counts.max() or 1.0)
        # Where a mean was split suits one centre only.
        if not (last.frontier and families.are_convex):
            last.frontier = [self.lifting.brancher.root()]
        is_searched = families.are_convex if model.curves else families.have_envelopes
        # If every point of Θ has likelihood zero, any of them is as good as another.
        for weights in (counts, 0 * counts):
            found, is_settled = None, False
            if is_searched and model.has_convex_pieces:
                with self._or_locally():
                    found = self._searched_nearest(centre, weights, last.frontier, prove, deadline)
                    is_settled = True
            if not is_settled:
                found = self.curved.nearest(centre, weights, prove, last.points, following)
            if found is not None:
                return found
        raise ModelError(why_empty(model, self._involved(last.frontier)))

    def _searched_nearest(
        self, centre: Floats, weights: Floats, frontier: list[Node], prove: bool, deadline: Deadline
    ) -> tuple[Floats, Node] | None:
        nothing = np.zeros(self._count, bool)
        table = column_table(self._model, centre, sampled(weights), nothing, tol.ROUNDING)
        # A search stops once the value is right, and a second one settles the point.
        for _ in range(1 + prove):
            found = self._search(table, frontier, deadline, weights)
        if found is None:
            return None
        point, piece = self._without_dust(found[0], table), found[1]
        settled = self.curved.settled(point, piece) if self._model.curves else point
        if settled is None:
            raise _Unsolved("the projection misses a curve.")
        return settled, piece
