"""A Θ of convex pieces, by branching: latent values for a θ, and the point nearest some means."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from lbtool import tolerances as tol
from lbtool.errors import SolverError
from lbtool.model.compiled import AT_MOST
from lbtool.model.coupling import sampled
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.numerics.jit import Overdue, until
from lbtool.questions.instance import Instance
from lbtool.separation.branching.lifting import CurveLifting, Lifting
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.branching.search import Interrupted, Search
from lbtool.separation.kernel.columns import SPAN, column_table
from lbtool.separation.kernel.pool import Pool

# How many pieces a message draws its constraints from.
_MOST_BLAMED = 200
# Each pass gains about seven digits of a latent value.
_MOST_PASSES = 5
# A point with its latent values, and its piece.
Found = tuple[Floats, Node] | None


class Unsolved(SolverError):
    """The kernel failed on a piece, as it does where curves only just touch."""


class SearchedSet:
    """Frontiers are those of the lifted model. The pieces that are returned are the model's own."""

    def __init__(self, brancher: Brancher) -> None:
        self._brancher, self._model = brancher, brancher.model
        self._nothing = np.zeros(self._model.parameter_count, bool)

    @cached_property
    def lifting(self) -> Lifting:
        """It leaves the curves out unless they are all convex."""
        model = self._model
        is_lifted = model.curves and model.has_convex_pieces
        return CurveLifting(model) if is_lifted else Lifting(self._brancher)

    def whole(self) -> list[Node]:
        return [self.lifting.brancher.root()]

    def _search(
        self,
        table: Floats,
        frontier: list[Node],
        deadline: Deadline,
        weights: Floats | None = None,
        more: Pool | None = None,
        is_rough: bool = False,
    ) -> Found:
        brancher = self.lifting.brancher
        pool = brancher.pool if more is None else brancher.pool.extended(more)
        search = Search(brancher, *self.lifting.at(pool, table))
        search.deadline, search.is_hasty = deadline, is_rough
        if weights is not None:
            search.weigh(weights)
        try:
            with until(deadline):
                piece = search.best(frontier, math.inf)
        except (Interrupted, Overdue) as cause:
            raise SolverError(f"theta was not placed in the structure: {cause}.") from None
        if search.failures and (piece is None or self._model.curves):
            raise Unsolved("the model is too badly scaled to search; rescale its variables.")
        if piece is None:
            return None
        point = search.point(piece)[: len(self._model.names)]
        if brancher is not self._brancher or piece.path != piece.piece_path:
            piece = self._brancher.descend(self._brancher.root(), piece.piece_path)
        return point, piece

    def _pinned_table(self, centre: Floats, rounding: float) -> Floats:
        return column_table(self._model, centre, self._nothing, ~self._nothing, rounding)

    def witness(self, centre: Floats, deadline: Deadline) -> Found:
        def within(rounding: float, centre: Floats) -> Found:
            return self._search(self._pinned_table(centre, rounding), self.whole(), deadline)

        count = len(self._nothing)
        for rounding in tol.PLACING:
            if found := self._recentred(partial(within, rounding), centre):
                found[0][:count] = centre[:count]
                return found
        return None

    def _recentred(self, search: Callable[[Floats], Found], centre: Floats) -> Found:
        """A curve is written around the centre, and loses digits as the square of a latent move.

        So the search is made again from the latent values that it found, until they stay.
        """
        if not self._model.curves_have_latents:
            return search(centre)
        count, scales = len(self._nothing), self._model.scales(centre)
        for passes in range(_MOST_PASSES):
            if (found := search(centre)) is None:
                return None
            before, centre = centre, np.append(centre[:count], found[0][count:])
            room = tol.SETTLED_LATENTS * scales.units + scales.noise(centre, tol.SOLVED_ROUNDING)
            if passes and (np.abs(centre - before) <= room).all():
                return found
        raise Unsolved("the latent values do not settle.")

    def refute(self, centre: Floats, frontier: list[Node], deadline: Deadline) -> None:
        """Leave in the frontier the proofs that no latent values fit θ."""
        self._search(self._pinned_table(centre, tol.MOST_ROUNDING), frontier, deadline)

    def blamed(self, frontier: list[Node]) -> list[str]:
        """The constraints that the proofs of emptiness use."""
        rows, names = self.lifting.brancher.model.rows, []
        for node in frontier[:_MOST_BLAMED]:
            if node.empty:
                names += [rows.names[i] for i in node.rows[node.last.of_rows != 0]]
            else:
                names += [curve.name for curve in self._model.curves]
        return names

    def other_rewards(
        self, instance: Instance, mix: Floats, room: float, deadline: Deadline
    ) -> Floats | None:
        """Latent values at the same θ under which mix · μ is lower by `room`."""
        row = (self._model.rewards.matrix.T @ mix)[None]
        lower = Pool.dense(row, row @ instance.point - room, np.array([AT_MOST]))
        table = self._pinned_table(instance.point, instance.rounding)
        frontier = [self.lifting.brancher.root(np.arange(1))]
        found = self._search(table, frontier, deadline, more=lower)
        return found and found[0]

    def nearest(
        self, centre: Floats, weights: Floats, frontier: list[Node], prove: bool, deadline: Deadline
    ) -> Found:
        def around(centre: Floats) -> Found:
            table = column_table(self._model, centre, sampled(weights), self._nothing, tol.ROUNDING)
            if self._model.curves_have_latents:
                frontier[:] = self.whole()
            # A search stops once the value is right, and a second one settles the point.
            for _ in range(1 + prove):
                found = self._search(table, frontier, deadline, weights, is_rough=not prove)
            return found and (self._without_dust(found[0], table), found[1])

        return self._recentred(around, centre)

    def _without_dust(self, point: Floats, table: Floats) -> Floats:
        """A projection on the origin keeps the rounding of the means, which alone is not in Θ."""
        is_dust = np.abs(point) <= tol.ROUNDING * table[SPAN]
        if not is_dust[: len(self._nothing)].all():
            return point
        return np.where(is_dust, np.clip(0.0, self._model.lower, self._model.upper), point)
