"""Systems of differences θ_x - θ_y ≤ ℓ: Lipschitz conditions, orders and bounded drops."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import NegativeCycleError, shortest_path

from lbtool.model.compiled import ROOT, CompiledModel
from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.question import Question
from lbtool.questions.regret import REGRET
from lbtool.routes.closed_forms.finite import FiniteOracle, FiniteShape
from lbtool.routes.closed_forms.overtaking import OvertakingOracle, can_overtake
from lbtool.routes.closed_forms.recognition import difference_system, require_own_rewards
from lbtool.routes.closed_forms.shape import outside, tolerance, within
from lbtool.routes.route import Declined, Route, require
from lbtool.separation.oracle import Alternative, Oracle, Query
from lbtool.solving.warm_start import WarmStart

# The distances between all pairs are kept, and take cubic time to find.
MOST_ARMS = 4_000


@dataclass(frozen=True)
class Differences(FiniteShape):
    """θ[tails] - θ[heads] ≤ lengths, with each pair listed once and no negative cycle.

    Lifting x to θ* lifts each z to θ* - distance(x, z) at least, and that λ is itself in Θ.
    """

    name = method = "lipschitz"
    summary = (
        "The limits on differences: a rival that rises to the best mean lifts the arms near it, "
        "so their samples count against it too."
    )
    lower: Floats
    upper: Floats
    tails: Ints
    heads: Ints
    lengths: Floats

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        require_own_rewards(model)
        require(model.parameter_count <= MOST_ARMS, f"it has over {MOST_ARMS:,} arms")
        system = difference_system(model, ROOT)
        require(system.graph, "it has no difference")
        edges = map(np.array, zip(*system.graph.edges(data="weight"), strict=True))
        shape = cls(model.signature, system.lower, system.upper, *edges)
        with suppress(NegativeCycleError):
            if shape.distances.diagonal().min() >= 0:
                return shape
        raise Declined("its differences contradict each other")

    @property
    def edges(self) -> Ints:
        return np.column_stack([self.tails, self.heads])

    @cached_property
    def distances(self) -> Floats:
        count = len(self.lower)
        ends = self.tails.astype(np.int32), self.heads.astype(np.int32)
        return shortest_path(csr_array((self.lengths, ends), shape=(count, count)))

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        miss = self._require_within(theta, self.lower, self.upper)
        excess = theta[self.tails] - theta[self.heads] - self.lengths
        if excess.max(initial=0) > 2 * tolerance(theta):
            e = excess.argmax()
            raise outside(
                f"{self._entry(self.tails[e])} - {self._entry(self.heads[e])} may be at most "
                f"{self.lengths[e]:.10g}, and it is {excess[e] + self.lengths[e]:.10g}"
            )
        return self._instance(theta, max(miss, excess.max(initial=0)))

    def contains(self, instance: Instance, cut: Alternative, room: float) -> bool:
        """A mean that rises can only exceed others by too much, and one that falls the reverse."""
        means, where, values = cut.parameter(instance.theta), cut.where, cut.values
        fallen = np.flatnonzero(means < instance.theta)
        above = values - (self.distances[where] + means).min(axis=1)
        below = (means - self.distances[:, fallen].T).max(axis=1) - means[fallen]
        # θ's own miss of each limit adds up along a path.
        is_near = np.append(above, below).max() <= room * len(self.lower)
        return bool(is_near) and within(cut, self.lower, self.upper, room)

    def finite(self, instance: Instance, margin: float) -> FiniteOracle:
        theta = instance.theta
        noise = self._noise(instance)
        noise = noise + noise[theta.argmax()]
        lifted = theta.max() + margin - self.distances
        ceiling = np.where(instance.optimal, theta, self.upper)
        rivals = np.flatnonzero((lifted < ceiling - noise).all(axis=1))
        moved = lifted[rivals] > theta + noise
        moved[np.arange(len(rivals)), rivals] = True
        owner, where = moved.nonzero()
        values = lifted[rivals[owner], where]
        return FiniteOracle(instance, rivals, owner, where, values)

    def knows(self, question: Question) -> bool:
        if question == REGRET:
            return True
        is_whole = np.array_equal([self.lower, self.upper], self.signature.families.ends)
        return is_whole and bool((self.lengths >= 0).all()) and can_overtake(self.signature)

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        if instance.question != REGRET:
            return OvertakingOracle(instance, self.distances)
        return super().oracle(instance, query, warm)

    def rivals(self, instance: Instance) -> Ints:
        if instance.question != REGRET:
            return OvertakingOracle(instance, self.distances).rivals
        return self.finite(instance, 0.0).rivals
