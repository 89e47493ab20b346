"""Best-first branch and bound over the convex pieces of Θ, with a tree that is kept."""

import heapq
import math
from functools import partial

import numpy as np

from lbtool.numerics import Floats
from lbtool.numerics.deadline import UNLIMITED
from lbtool.separation.branching.envelopes import Envelopes
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.branching.starts import Starts
from lbtool.separation.kernel.columns import CENTRE, UNIT, set_weights
from lbtool.separation.kernel.duality import ABOVE, EMPTY, FAILED, SOLVED
from lbtool.separation.kernel.near_rows import is_tall, solve_on_near_rows
from lbtool.separation.kernel.pool import Pool
from lbtool.separation.kernel.solve import STRICT, UNTESTED, WAS_EMPTY
from lbtool.tolerances import PRUNING

# The numbers that the trees of one search may hold, about 1.2 GB, and their depth.
_CAPACITY, _DEEPEST = 150_000_000, 5000
# With fewer rows than this, choosing where a root starts takes longer than a poor start does.
_MANY_ROWS = 64
# With envelopes, how many more splits a hasty search makes once it has a piece below the cutoff.
_HASTY_SPLITS = 8


class Interrupted(Exception):
    """The search ran out of time or of room."""


class Search:
    """Solves nodes at one θ. What another search found of a node's feasibility is tested again.

    `held` is the size of the trees that it goes on from, and `room` the most that they may reach.
    An envelope is refined until it is within the share `accuracy` of the information. A search
    that `is_hasty` stops sooner once it has a piece to return, which may then not be the best.
    """

    def __init__(self, brancher: Brancher, pool: Pool, table: Floats, held: int = 0) -> None:
        self.brancher, self.pool, self.table = brancher, pool, table
        self._solve, self._mark = pool.solver(table), object()
        self.deadline, self.failures, self._held = UNLIMITED, 0, held
        self._starts, self.room, self.accuracy = Starts(table[UNIT]), _CAPACITY, PRUNING
        self._envelopes: Envelopes | None = None
        self.is_hasty = False

    def weigh(self, weights: Floats) -> None:
        """Until this is called, the weights are those of the table."""
        families = self.brancher.model.signature.families
        own = set_weights(self.table, families, weights)
        if not families.are_convex and families.have_envelopes:
            self._envelopes = self._envelopes or Envelopes(self.pool, self.table, families)
            self._envelopes.weigh(own)
            self._solve = self._envelopes.solve

    def point(self, node: Node) -> Floats:
        point = self.table[CENTRE] + node.last.step
        return np.minimum(np.maximum(point, node.box[0]), node.box[1])

    def solve(self, node: Node, cutoff: float) -> int:
        tested = node.tested_by is self._mark
        if node.empty and tested:
            return EMPTY
        own, solve = None, self._solve
        if len(node.rows) >= _MANY_ROWS:
            own = None if node.path or node.empty else self._starts.prepare(node.last)
            if is_tall(len(node.rows), len(node.last.step)):
                solve = partial(solve_on_near_rows, solve, self.pool, self.table)
        known = WAS_EMPTY if node.empty else STRICT if tested else UNTESTED
        state = node.rows, node.box, node.last.step, node.last.multipliers
        outcome, node.bound, node.value = solve(*state, cutoff, known)
        node.empty = outcome == EMPTY
        if outcome in (SOLVED, EMPTY):
            node.tested_by = self._mark
        if own is not None and outcome in (SOLVED, ABOVE):
            self._starts.learn(own, node.last)
        return outcome

    def best(self, frontier: list[Node], cutoff: float) -> Node | None:
        """The piece of least information, if that is below the cutoff.

        `frontier` covers the set searched. It is refined in place, and each of its nodes is left
        with a proved bound.
        """
        queue: list[tuple[float, int, int, Node]] = []
        for position in range(len(frontier)):
            self._enqueue(queue, frontier, position, cutoff)
        best, splits = None, _HASTY_SPLITS if self.is_hasty and self._envelopes else math.inf
        while queue and splits:
            *_, position, node = heapq.heappop(queue)
            if node.bound >= cutoff:
                continue
            piece, split = self._examine(node)
            if piece is not None and piece.value < cutoff:
                best, cutoff = piece, piece.value * (1 - self.accuracy)
            if split is not None:
                self._split(queue, frontier, position, split, cutoff)
                splits -= best is not None
        return best

    def _enqueue(self, queue: list, frontier: list[Node], position: int, cutoff: float) -> None:
        if self.deadline.passed:
            raise Interrupted("the time limit was reached")
        node = frontier[position]
        outcome = self.solve(node, cutoff)
        if outcome == FAILED and self.brancher.is_piece(node):
            self.failures += 1
        elif outcome in (SOLVED, FAILED):
            heapq.heappush(queue, (node.bound, -len(node.path), position, node))

    def _examine(self, node: Node) -> tuple[Node | None, list | None]:
        """A piece under the node, and where to split the node unless that attains its bound."""
        brancher, pool, units = self.brancher, self.pool, self.table[UNIT]
        if brancher.is_piece(node):
            return node, self._envelope_split(node)
        point = self.point(node)
        if node.value == math.inf:
            return None, next(brancher.any_split(node, point))
        if split := brancher.violated(pool, node, point, units) or self._envelope_split(node):
            return None, split
        piece = brancher.completed(pool, node, point, units)
        if self.solve(piece, math.inf) != SOLVED:
            return None, brancher.binding_split(node, piece, point)
        if piece.value <= node.value * (1 + PRUNING):
            return piece, None
        return piece, brancher.binding_split(node, piece, point)

    def _envelope_split(self, node: Node) -> list | None:
        least = self.accuracy * node.value
        if self._envelopes is None or node.value - node.bound <= least:
            return None
        if (place := self._envelopes.loosest(node.box, node.last.step, least)) is None:
            return None
        return self.brancher.halves(node, *place)

    def _split(
        self, queue: list, frontier: list[Node], position: int, split: list, cutoff: float
    ) -> None:
        node = frontier[position]
        self._held += (len(split) - 1) * node.size
        if self._held > self.room or len(node.path) > _DEEPEST:
            raise Interrupted("the branching tree outgrew the memory limit")
        first, *others = (self.brancher.descend(node, (decision,)) for decision in split)
        positions = [position, *range(len(frontier), len(frontier) + len(others))]
        # In this order the frontier covers the set at every moment, should Ctrl-C come between.
        frontier.extend(others)
        frontier[position] = first
        for child in positions:
            self._enqueue(queue, frontier, child, cutoff)
