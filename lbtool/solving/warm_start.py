"""All that one solve leaves for the next. No other object remembers an earlier θ."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from lbtool.geometry.membership import LastProjection
from lbtool.solving.exchange import Trail
from lbtool.solving.master import Master

Memory = TypeVar("Memory")
# How many sets of regions keep their trees.
_REMEMBERED = 6


@dataclass
class WarmStart:
    """It makes a solve quicker, and can change which of the nearly optimal rates it finds.

    searches: the trees or the cells of each set of regions, the latest last.
    trails: the cuts that bound the last solve, under its route and its regions.
    """

    searches: dict[Hashable, Any] = field(default_factory=dict)
    trails: dict[Hashable, Trail] = field(default_factory=dict)
    projection: LastProjection = field(default_factory=LastProjection)

    @cached_property
    def master(self) -> Master:
        """Only kept since a new HiGHS is slow to make: each solve restarts it."""
        return Master()

    def search(self, key: Hashable, start: Callable[[], Memory]) -> Memory:
        memory = self.searches[key] = self.searches.pop(key, None) or start()
        if len(self.searches) > _REMEMBERED:
            del self.searches[next(iter(self.searches))]
        return memory
