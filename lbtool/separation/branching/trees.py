"""Λ(θ) where Θ is made of convex pieces and μ is linear: one branching tree for each region."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from lbtool.errors import SolverError
from lbtool.families.gaussian import Gaussian
from lbtool.families.parameters import ALL, Families
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.numerics.jit import Overdue, until
from lbtool.questions.instance import Instance
from lbtool.questions.leads import Leads
from lbtool.questions.regions import Regions
from lbtool.separation.branching.lifting import Lifting
from lbtool.separation.branching.nodes import Node
from lbtool.separation.branching.search import Interrupted, Search
from lbtool.separation.kernel.columns import CENTRE, WEIGHT, set_families, table_at
from lbtool.separation.kernel.duality import SOLVED
from lbtool.separation.oracle import Alternative, Effort, Query, Separation
from lbtool.tolerances import ENVELOPE_SHARE, PLACED, ROUGH_RTOL


class Forest:
    """What the search at one θ leaves for the next: each rival's leaves, and its best piece."""

    def __init__(self, lifting: Lifting, regions: Regions) -> None:
        self.lifting, self.leads = lifting, Leads(lifting.model.rewards, regions)
        self.brancher = lifting.brancher
        self.frontiers = {rival: [self.root(rival)] for rival in regions.rivals.tolist()}
        self.pool, self.best = self.brancher.pool_with(self.leads), dict[int, Node]()

    def root(self, rival: int) -> Node:
        return self.brancher.root(self.leads.rows(rival))

    def forget_split_means(self) -> None:
        """Where a mean was split suits one θ only, and such splits would pile up."""
        for rival, frontier in self.frontiers.items():
            if any(node.path != node.piece_path for node in frontier):
                self.frontiers[rival] = [self.root(rival)]


class TreeOracle:
    def __init__(self, forest: Forest, instance: Instance, query: Query) -> None:
        self._forest, self._proofs = forest, query.effort != Effort.QUICK
        brancher, lifting = forest.brancher, forest.lifting
        self._count, self._width = len(instance.theta), len(lifting.model.names)
        pool = brancher.pool_with(forest.leads, query.margin) if query.margin else forest.pool
        if is_bent := not instance.signature.families.are_convex:
            forest.forget_split_means()
        held = sum(len(tree) * tree[-1].size for tree in forest.frontiers.values() if tree[0].path)
        self.search = Search(brancher, *lifting.at(pool, table_at(lifting.model, instance)), held)
        if is_bent:
            self.search.accuracy = ENVELOPE_SHARE * min(query.rtol, ROUGH_RTOL)
            self.search.is_hasty = query.effort in (Effort.QUICK, Effort.CERTIFIED)
        self._is_exhaustive = query.effort == Effort.EXHAUSTIVE

    def _alternative(self, search: Search, rival: int, piece: Node, weights: Any) -> Alternative:
        point, path = search.point(piece)[: self._width], piece.piece_path
        return Alternative(rival, piece.value, point[: self._count], ALL, point, path, weights)

    def nearest_for(self, rivals: Collection[int], weights: Floats) -> list[Alternative]:
        search, best = self.search, self._forest.best
        search.weigh(weights)
        solved = (y for y in set(rivals) & best.keys() if search.solve(best[y], math.inf) == SOLVED)
        return [self._alternative(search, rival, best[rival], weights) for rival in solved]

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        search, frontiers, found = self.search, self._forest.frontiers, []
        search.deadline = deadline
        search.weigh(weights)
        try:
            with until(deadline):
                for rival, frontier in frontiers.items():
                    if (piece := search.best(frontier, cutoff)) is not None:
                        found.append(self._alternative(search, rival, piece, weights))
                        self._forest.best[rival] = piece
        except (Interrupted, Overdue) as cause:
            return Separation(found, 0.0, obstacle=str(cause))
        if self._is_exhaustive and search.failures:
            return Separation(found, 0.0, obstacle="rounding errors got in the way")
        nodes = [(rival, node) for rival, frontier in frontiers.items() for node in frontier]
        information = min((node.bound for _, node in nodes), default=math.inf)
        leaf, centre = self._forest.lifting.leaf, search.table[CENTRE]
        proved = nodes if self._proofs and information > 0 else ()
        return Separation(found, information, [leaf(*pair, centre) for pair in proved])

    def placed(self, rival: int, parameter: Floats) -> Alternative:
        """Find the piece and the latent values that make a given λ confusing."""
        table, count = self.search.table.copy(), self._count
        set_families(table, Families.of(Gaussian(), count), np.ones(count, bool))
        table[CENTRE, :count], table[WEIGHT, :count] = parameter, 1
        search = Search(self._forest.brancher, self.search.pool, table)
        farthest = (PLACED * (np.abs(parameter).max() or 1)) ** 2
        if (piece := search.best([self._forest.root(rival)], farthest)) is None:
            raise SolverError(
                "no certificate can be made, since the general route cannot place the confusing "
                "parameters within its rounding. Centring and scaling the model may help."
            )
        return self._alternative(search, rival, piece, None)

    def way_in(self, alternative: Alternative) -> Floats:
        """A direction from λ into the part of its piece where the rival wins strictly."""
        table, forest = self.search.table, self._forest
        node = forest.brancher.descend(forest.root(alternative.rival), alternative.path)
        step = forest.lifting.widened(alternative.point - table[CENTRE, : self._width])
        pool = forest.lifting.with_strict_leads(self.search.pool)
        if (direction := pool.way_in(table, node.rows, node.box, step)) is None:
            raise SolverError("no direction leads from a confusing parameter to a strict win.")
        return direction[: self._width]
