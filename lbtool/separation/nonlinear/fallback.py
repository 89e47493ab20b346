"""A search by trees that hands over to local solves and SCIP if the kernel fails on a piece."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import cast

from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.separation.branching.trees import TreeOracle
from lbtool.separation.oracle import Alternative, Oracle, Separation


class WithFallback:
    """`by_cells` gives the other search, or None if the pieces are too many for that."""

    def __init__(self, trees: TreeOracle, by_cells: Callable[[], Oracle | None]) -> None:
        self._trees, self._by_cells = trees, by_cells
        self._cells: Oracle | None = None

    @property
    def has_handed_over(self) -> bool:
        return self._cells is not None

    def hand_over(self) -> bool:
        self._cells = self._by_cells()
        return self.has_handed_over

    def nearest_for(self, rivals: Collection[int], weights: Floats) -> list[Alternative]:
        if self._cells is None:
            return self._trees.nearest_for(rivals, weights)
        return list(map(_with_inside, self._cells.nearest_for(rivals, weights)))

    def separate(self, weights: Floats, cutoff: float, deadline: Deadline) -> Separation:
        if self._cells is None:
            separation = self._trees.separate(weights, cutoff, deadline)
            if not (self._trees.search.failures and self.hand_over()):
                return separation
        separation = cast(Oracle, self._cells).separate(weights, cutoff, deadline)
        return replace(separation, found=list(map(_with_inside, separation.found)))


def _with_inside(cut: Alternative) -> Alternative:
    """A λ that comes with no other point wins outright itself."""
    return cut._replace(inside=cut.point) if cut.inside is None else cut
