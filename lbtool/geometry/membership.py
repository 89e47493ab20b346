"""Whether θ lies in Θ, whether it determines μ, and the point of Θ nearest some means."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from lbtool import tolerances as tol
from lbtool.errors import ModelError, OutsideError, SizeError, SolverError, UndefinedError
from lbtool.geometry.curved import CurvedSet, Following
from lbtool.geometry.diagnosis import why_empty, why_outside
from lbtool.geometry.searched import SearchedSet, Unsolved
from lbtool.geometry.ties import Tangent
from lbtool.model.compiled import EQUAL, CompiledModel
from lbtool.model.digits import typing_errors
from lbtool.model.scales import Scales
from lbtool.numerics import Floats
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.numerics.jit import is_compiled
from lbtool.questions.instance import Instance
from lbtool.questions.question import Rewarded
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.kernel.solve import solve_piece

# This many times the usual grace is enough to compile the kernel, if placing θ needs that.
_UNCOMPILED_GRACE = 20


@dataclass
class LastProjection:
    """The branching tree of Θ, and the last point in each piece where local solves found it."""

    frontier: list[Node] = field(default_factory=list)
    points: dict[int, Floats] = field(default_factory=dict)


class Membership:
    def __init__(self, model: CompiledModel) -> None:
        self.brancher, self._model, self._count = Brancher(model), model, model.parameter_count
        self.searched, self.curved = SearchedSet(self.brancher), CurvedSet(self.brancher)
        self._latents = np.clip(0.0, model.lower, model.upper)[self._count :]

    def _witness(self, centre: Floats, deadline: Deadline) -> tuple[Floats, Node] | None:
        if not self._model.curves:
            return self.searched.witness(centre, deadline)
        if self._model.has_convex_pieces:
            with suppress(Unsolved):
                found = self.searched.witness(centre, deadline)
                if found is None or self.curved.miss(*found, 0.0) <= tol.MOST_ROUNDING:
                    return found
        return self.curved.witness(centre)

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        # The want of machine code must not be the reason why θ is refused.
        deadline = deadline.with_grace(1 if is_compiled(solve_piece) else _UNCOMPILED_GRACE)
        centre = np.concatenate([theta, self._latents])
        if found := self._witness(centre, deadline):
            instance = self.instance(*found)
            self._require_determined(instance, deadline)
            return instance
        # θ is outside, whether or not the details of the message can be worked out.
        nearest, blamed, soon = None, self.searched.whole(), Deadline(0).with_grace()
        with suppress(SizeError, SolverError):
            self.searched.refute(centre, blamed, soon)
            prove = not self._model.curves
            nearest = self.nearest(theta, np.ones(len(theta)), LastProjection(), prove, soon)[0]
        raise OutsideError(why_outside(self._model, theta, nearest, self.searched.blamed(blamed)))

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
                other = self.searched.other_rewards(instance, sign * mix, room, deadline)
            if other is not None:
                rewards = model.rewards.at(other)
                x = int(np.abs(rewards - instance.rewards).argmax())
                raise ModelError(
                    f"theta does not determine mu: at this theta, mu[{model.signature.arms[x]!r}] "
                    f"can be {instance.rewards[x]:.10g} and also {rewards[x]:.10g}. "
                    "Add constraints that tie it to theta."
                )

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
            last.frontier = self.searched.whole()
        # If every point of Θ has likelihood zero, any of them is as good as another.
        for weights in (counts, 0 * counts):
            search = partial(self.searched.nearest, centre, weights, last.frontier, prove, deadline)
            solve = partial(self.curved.nearest, centre, weights, prove, last.points, following)
            if not model.curves:
                found = search() if families.have_envelopes else solve()
            elif model.has_convex_pieces and families.are_convex:
                try:
                    found = self._settled(search())
                except Unsolved:
                    found = solve()
            else:
                found = solve()
            if found is not None:
                return found
        raise ModelError(why_empty(model, self.searched.blamed(last.frontier)))

    def _settled(self, found: tuple[Floats, Node] | None) -> tuple[Floats, Node] | None:
        if found is None:
            return None
        if (point := self.curved.settled(*found)) is None:
            raise Unsolved("the projection misses a curve.")
        return point, found[1]
