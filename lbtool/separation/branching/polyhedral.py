"""Λ(θ) for a linear model: one branching tree for each region."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from lbtool.errors import SolverError
from lbtool.families.gaussian import Gaussian
from lbtool.families.parameters import ALL, Families
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.leads import Leads
from lbtool.questions.regions import Regions
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.branching.search import Interrupted, Search
from lbtool.separation.kernel.columns import (
    CENTRE,
    UNIT,
    WEIGHT,
    set_families,
    set_weights,
    table_at,
)
from lbtool.separation.kernel.duality import SOLVED, way_in
from lbtool.separation.kernel.piece import gather
from lbtool.separation.oracle import Alternative, Effort, Leaf, Query, Separation
from lbtool.tolerances import PLACED


class Forest:
    """What the search at one θ leaves for the next: each rival's leaves, and its best piece."""

    def __init__(self, brancher: Brancher, regions: Regions) -> None:
        self.brancher, self.leads = brancher, Leads(brancher.model.rewards, regions)
        self.frontiers = {rival: [self.root(rival)] for rival in regions.rivals.tolist()}
        self.pool, self.best = brancher.pool_with(self.leads), dict[int, Node]()

    def root(self, rival: int) -> Node:
        return self.brancher.root(self.leads.rows(rival))


class PolyhedralOracle:
    def __init__(self, forest: Forest, instance: Instance, query: Query) -> None:
        self._forest, self._proofs = forest, query.effort != Effort.QUICK
        brancher, self._count = forest.brancher, len(instance.theta)
        self._families = instance.signature.families
        pool = brancher.pool_with(forest.leads, query.margin) if query.margin else forest.pool
        held = sum(len(tree) * tree[-1].size for tree in forest.frontiers.values() if tree[0].path)
        self._search = Search(brancher, pool, table_at(brancher.model, instance), held)

    def _alternative(self, search: Search, rival: int, piece: Node, weights: Any) -> Alternative:
        point, count = search.point(piece), self._count
        return Alternative(rival, piece.value, point[:count], ALL, point, piece.path, weights)

    def nearest_for(self, rivals: Collection[int], weights: Floats) -> list[Alternative]:
        search, best = self._search, self._forest.best
        set_weights(search.table, self._families, weights)
        solved = (y for y in set(rivals) & best.keys() if search.solve(best[y], math.inf) == SOLVED)
        return [self._alternative(search, rival, best[rival], weights) for rival in solved]

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        search, frontiers, found = self._search, self._forest.frontiers, []
        search.deadline = deadline
        set_weights(search.table, self._families, weights)
        try:
            for rival, frontier in frontiers.items():
                if (piece := search.best(frontier, cutoff)) is not None:
                    found.append(self._alternative(search, rival, piece, weights))
                    self._forest.best[rival] = piece
        except Interrupted as cause:
            return Separation(found, 0.0, obstacle=str(cause))
        nodes = [(rival, node) for rival, frontier in frontiers.items() for node in frontier]
        information = min((node.bound for _, node in nodes), default=math.inf)
        leaves = [
            Leaf(rival, node.path, node.empty, node.last.of_rows.copy())
            for rival, node in (nodes if self._proofs and information > 0 else ())
        ]
        return Separation(found, information, leaves)

    def placed(self, rival: int, parameter: Floats) -> Alternative:
        """Find the piece and the latent values that make a given λ confusing."""
        table, count = self._search.table.copy(), self._count
        set_families(table, Families.of(Gaussian(), count), np.ones(count, bool))
        table[CENTRE, :count], table[WEIGHT, :count] = parameter, 1
        search = Search(self._forest.brancher, self._search.pool, table)
        farthest = (PLACED * (np.abs(parameter).max() or 1)) ** 2
        if (piece := search.best([self._forest.root(rival)], farthest)) is None:
            raise SolverError(
                "no certificate can be made, since the general route cannot place the confusing "
                "parameters within its rounding. Centring and scaling the model may help."
            )
        return self._alternative(search, rival, piece, None)

    def way_in(self, alternative: Alternative) -> Floats:
        """A direction from λ into the part of its piece where the rival wins strictly."""
        table, forest = self._search.table, self._forest
        node = forest.brancher.descend(forest.root(alternative.rival), alternative.path)
        piece = gather(*self._search.pool, table, node.rows, node.box)
        step, direction = (alternative.point - piece.base) / table[UNIT], np.zeros(table.shape[1])
        if way_in(piece, table, step, node.last.multipliers, direction) != SOLVED:
            raise SolverError("no direction leads from a confusing parameter to a strict win.")
        return direction * table[UNIT]
