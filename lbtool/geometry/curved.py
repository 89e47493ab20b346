"""A nonlinear Θ, piece by piece: latent values for a θ, and the point nearest some means."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lbtool.errors import SizeError, SolverError
from lbtool.model import trees
from lbtool.model.coupling import sampled
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.branching.search import Search
from lbtool.separation.kernel.columns import SPAN, UNIT, column_table, set_weights
from lbtool.separation.kernel.duality import EMPTY
from lbtool.separation.nonlinear.following import fresh_start, rough_minimum
from lbtool.separation.nonlinear.local import local_minimum, restored, scattered_starts
from lbtool.separation.nonlinear.program import Constraints, Program
from lbtool.separation.oracle import Restarts
from lbtool.tolerances import ACCUMULATED, GLOBAL_RTOL, MOST_ROUNDING, ROUNDING, SCIP_LOOSE

MOST_PIECES = 2_000
_FAR_SMALLER = 0.01
_POLICY_SECONDS = 10.0


class Following(NamedTuple):
    """A policy's projection goes on from its last one. It may also start afresh, or ask SCIP."""

    restarts: Restarts | None = None
    is_global: bool = False


class CurvedSet:
    def __init__(self, brancher: Brancher) -> None:
        self.brancher = brancher
        self.model = brancher.model
        self._nothing = np.zeros(self.model.parameter_count, bool)
        self._last: Constraints | None = None

    @cached_property
    def cover(self) -> list[Node]:
        """Every piece, and the nodes that the linear constraints alone leave empty."""
        centre = np.clip(0.0, self.model.lower, self.model.upper)
        table = column_table(self.model, centre, self._nothing, self._nothing, MOST_ROUNDING)
        search = Search(self.brancher, self.brancher.pool, table)
        waiting, cover = [self.brancher.root()], []
        while waiting:
            node = waiting.pop()
            if search.solve(node, math.inf) == EMPTY or self.brancher.is_piece(node):
                cover.append(node)
            else:
                split = next(self.brancher.any_split(node, search.point(node)))
                waiting += [self.brancher.descend(node, (decision,)) for decision in split[::-1]]
            if len(cover) + len(waiting) > MOST_PIECES:
                raise SizeError(
                    f"the disjunctions and integers make more than {MOST_PIECES:,} pieces. A model "
                    "that only a global solver can bound is solved piece by piece."
                )
        return cover

    @cached_property
    def _pieces(self) -> list[Constraints]:
        pool = self.brancher.pool
        return [Constraints(self.model, node, pool) for node in self.cover if not node.empty]

    def _with_theta_fixed(
        self, constraints: Constraints, centre: Floats, rounding: float = MOST_ROUNDING / 2
    ) -> Program | None:
        count, box = len(self._nothing), constraints.node.box
        room = self.model.scales(centre).noise(centre, MOST_ROUNDING)
        if ((centre < box[0] - room) | (centre > box[1] + room))[:count].any():
            return None
        table = column_table(self.model, centre, self._nothing, ~self._nothing, ROUNDING)
        return Program(constraints, table, np.zeros(count), constraints.rhs, rounding)

    def _feasible_point(self, program: Program, starts: Iterable[Floats]) -> Floats | None:
        strict = program.constraints.strict
        for start in starts:
            with np.errstate(all="ignore"):
                point = restored(program, start)
            residuals = program.at(point)
            inside = (residuals.excess < -4 * residuals.allowance(ROUNDING))[strict].all()
            if residuals.miss <= program.tolerance and inside:
                return point
        return None

    def _found_locally(self, program: Program) -> Floats | None:
        starts = scattered_starts(program, 5 if program.free.any() else 1)
        return self._feasible_point(program, starts)

    def _found_globally(self, program: Program, is_safeguard: bool = False) -> Floats | None:
        """A safeguard settles for local solves where SCIP's numbers do not reach."""
        from lbtool.separation.nonlinear import scip

        verdict = scip.any_point(program, SCIP_LOOSE, Deadline(60))
        point = self._feasible_point(program, [] if verdict.point is None else [verdict.point])
        if point is not None or not verdict.trouble:
            return point
        if is_safeguard and verdict.trouble == scip.OUT_OF_RANGE:
            return self._found_locally(program)
        raise SolverError(f"the latent values of theta are unknown: {verdict.trouble}.")

    def witness(self, centre: Floats) -> tuple[Floats, Node] | None:
        programs = [p for c in self._pieces if (p := self._with_theta_fixed(c, centre))]
        for search in (self._found_locally, self._found_globally):
            found: list[tuple[float, int, Floats, Node]] = []
            for program in programs:
                if (point := search(program)) is not None:
                    found.append((program.miss(point), len(found), point, program.constraints.node))
                    if found[-1][0] <= ROUNDING:
                        break
            if found:
                return min(found)[2:]
        return None

    def _constraints(self, node: Node) -> Constraints:
        """Those of the last piece are kept, since one solve or trial often asks for them again."""
        if self._last is None or self._last.node.path != node.path:
            self._last = Constraints(self.model, node, self.brancher.pool)
        return self._last

    def settled(self, point: Floats, node: Node) -> Floats | None:
        """A point that is all but in the piece, moved onto it to the last digits."""
        table = column_table(self.model, point, self._nothing, self._nothing, ROUNDING)
        constraints, weights = self._constraints(node), np.zeros(len(self._nothing))
        return _inside(Program(constraints, table, weights, constraints.rhs, ROUNDING), point)

    def miss(self, point: Floats, node: Node, errors: Any) -> float:
        if (program := self._with_theta_fixed(self._constraints(node), point)) is None:
            return math.inf
        at = program.at(point)
        return at._replace(arithmetic=at.arithmetic + np.abs(at.slopes) @ (errors + 0 * point)).miss

    def other_rewards(
        self, point: Floats, mix: Floats, room: float, rounding: float
    ) -> Floats | None:
        """Latent values at the same θ under which mix · μ is lower by `room`."""
        rewards = self.model.rewards.levelled
        combined = (trees.scaled(float(a), rewards.tree(x)) for x, a in enumerate(mix))
        lower = trees.total(*combined, ("const", float(room - mix @ rewards.at(point))))
        for piece in self._pieces:
            constraints = Constraints(self.model, piece.node, self.brancher.pool, [lower])
            constraints.strict = constraints.strict & ~constraints.leads
            program = self._with_theta_fixed(constraints, point, rounding)
            if program and (other := self._found_globally(program, True)) is not None:
                return other
        return None

    def _at_own_scale(self, program: Program, point: Floats) -> Floats | None:
        """A projection far smaller than the means must still lie in Θ by its own measure."""
        count = len(program.theta)
        share = (np.abs(point) / program.table[SPAN])[:count].max()
        if share > _FAR_SMALLER:
            return point
        point, table = point.copy(), program.table.copy()
        point[:count] *= share > ROUNDING
        scales = self.model.scales(point)
        table[UNIT], table[SPAN] = scales.units, scales.spans
        return self._feasible_point(replace(program, table=table), [point])

    def nearest(
        self,
        centre: Floats,
        weights: Floats,
        prove: bool,
        earlier: dict[int, Floats],
        following: Following | None,
    ) -> tuple[Floats, Node] | None:
        """`earlier` holds the best point last found in each piece, and is kept up to date."""
        table = column_table(self.model, centre, sampled(weights), self._nothing, ROUNDING)
        weights = set_weights(table, self.model.signature.families, weights)
        programs = [Program(c, table, weights, c.rhs, ROUNDING) for c in self._pieces]
        best: tuple[float, Floats, Node] | None = None
        values: dict[int, float] = {}

        def keep(k: int, point: Floats) -> None:
            nonlocal best
            value = programs[k].information(point)
            if value <= values.get(k, math.inf):
                earlier[k], values[k] = point, value
            if best is None or value < best[0]:
                best = value, point, programs[k].constraints.node

        def attempt(k: int, start: Floats, solve: Any = None) -> bool:
            solve = solve or (_roughly_nearest if following else local_minimum)
            point = solve(programs[k], start)
            if point is not None and (point := self._at_own_scale(programs[k], point)) is not None:
                keep(k, point)
            return point is not None

        for k, program in enumerate(programs):
            # The last point is quick to go on from, but may be in another part of Θ by now.
            last = earlier.get(k)
            latent = (centre if last is None else last)[len(weights) :]
            restarts = following and following.restarts
            # A rough solve can overshoot, and must not end worse than it began.
            if following and last is not None and program.information(last) < math.inf:
                keep(k, last)
            if not following or restarts or last is None:
                attempt(k, np.concatenate([program.theta, latent]))
            if last is None or not attempt(k, last):
                for start in scattered_starts(program, 3):
                    attempt(k, start)
            if restarts and not program.is_convex:
                for _ in range(restarts.number):
                    attempt(k, fresh_start(program, restarts.rng))
        is_owed = prove or best is None
        if is_owed or (following and following.is_global):
            from lbtool.separation.nonlinear.scip import least_information

            deadline = Deadline(60 if is_owed else _POLICY_SECONDS)
            for k, program in enumerate(programs):
                level = math.inf if best is None else best[0] * (1 - GLOBAL_RTOL)
                if level > ACCUMULATED:
                    verdict = least_information(program, level, GLOBAL_RTOL / 10, deadline)
                    if verdict.point is not None:
                        attempt(k, verdict.point, local_minimum)
                    if verdict.point is not None and following:
                        attempt(k, verdict.point, _inside)
                    if verdict.trouble and is_owed:
                        _unproved(best is not None, verdict.trouble)
        return best and best[1:]


def _roughly_nearest(program: Program, start: Floats) -> Floats | None:
    """It may be a little off the nearest point, but it lies in Θ."""
    if (rough := rough_minimum(program, start)) is None:
        return None
    inside = _inside(program, rough.point)
    return local_minimum(program, rough.point) if inside is None else inside


def _inside(program: Program, point: Floats) -> Floats | None:
    """A mean with many samples hardly moves, or the repair would cost more than the solve won."""
    weights = np.pad(program.weights, (0, len(point) - len(program.weights)))
    least = weights.min(where=weights > 0, initial=math.inf)
    with np.errstate(all="ignore"):
        point = restored(program, point, (1 + weights / least) ** -0.5)
    return point if program.miss(point) <= program.tolerance else None


def _unproved(has_point: bool, trouble: str) -> None:
    if not has_point:
        raise SolverError(f"no point of the structure was found, and it may be empty: {trouble}.")
    warnings.warn(
        f"the projection is the best point found, but is not proved the best: {trouble}.",
        stacklevel=2,
    )
