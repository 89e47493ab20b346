"""Classical and unimodal structures: each confusing λ lifts one arm to the best mean."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from lbtool.model.compiled import ROOT, CompiledModel
from lbtool.numerics import Floats, Ints, Mask
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.questions.question import Question
from lbtool.questions.regret import REGRET
from lbtool.routes.closed_forms.finite import FiniteOracle, FiniteShape
from lbtool.routes.closed_forms.isotonic import falling_fit
from lbtool.routes.closed_forms.overtaking import OvertakingOracle, can_overtake
from lbtool.routes.closed_forms.recognition import difference_system, require_own_rewards
from lbtool.routes.closed_forms.shape import outside, tolerance, within
from lbtool.routes.route import Route, require
from lbtool.separation.oracle import Alternative, Oracle, Query
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import ROUNDING

_MOST_PATHS, _MOST_PEAKS = 100, 8


@dataclass(frozen=True)
class Classical(FiniteShape):
    name = method = "classical"
    summary = "Nothing ties the arms together, so each rival rises to the best mean alone."
    lower: Floats
    upper: Floats

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        require_own_rewards(model)
        require((np.diff(model.rows.matrix.indptr) <= 1).all(), "a constraint links two variables")
        system = difference_system(model, ROOT)
        return cls(model.signature, system.lower, system.upper)

    @property
    def is_unconstrained(self) -> bool:
        is_whole = np.array_equal([self.lower, self.upper], self.signature.families.ends)
        return is_whole and not len(self.edges)

    def near(self, instance: Instance) -> Mask:
        """The rivals whose λ can bind, if they can win."""
        return ~instance.optimal

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        return self._instance(theta, self._require_within(theta, self.lower, self.upper))

    def estimate(self, means: Floats, counts: Floats) -> Instance | None:
        return super().estimate(np.clip(means, self.lower, self.upper), counts)

    def contains(self, instance: Instance, cut: Alternative, room: float) -> bool:
        return within(cut, self.lower, self.upper, room)

    def _can_win(self, instance: Instance, margin: float) -> Mask:
        noise = self._noise(instance)[instance.theta.argmax()]
        return ~instance.optimal & (self.upper > instance.theta.max() + margin + noise)

    def knows(self, question: Question) -> bool:
        return question == REGRET or (self.is_unconstrained and can_overtake(self.signature))

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        if instance.question != REGRET:
            return OvertakingOracle(instance, None)
        return super().oracle(instance, query, warm)

    def rivals(self, instance: Instance) -> Ints:
        if instance.question != REGRET:
            return OvertakingOracle(instance, None).rivals
        return np.flatnonzero(self._can_win(instance, 0.0))

    def _lifting(self, instance: Instance, rivals: Ints, margin: float) -> FiniteOracle:
        owner, values = np.arange(len(rivals)), np.full(len(rivals), instance.theta.max() + margin)
        return FiniteOracle(instance, rivals, owner, rivals, values)

    def finite(self, instance: Instance, margin: float) -> FiniteOracle:
        return self._lifting(instance, np.flatnonzero(self._can_win(instance, margin)), margin)


@dataclass(frozen=True)
class Unimodal(Classical):
    """From every arm, a path along which the means never fall leads to one and the same peak.

    In a confusing λ, the path from an optimal arm leaves the optimal arms through a neighbour
    that is at least as good, so only neighbours matter. All arms have the same upper bound.
    """

    name = method = "unimodal"
    summary = (
        "Unimodality: a far arm can win only if a neighbour of the best arm rises too, so only "
        "the neighbours need exploring."
    )
    neighbours: csr_array

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        require_own_rewards(model, disjunctions=1)
        root, count = difference_system(model, ROOT), model.parameter_count
        require(not root.graph, "a difference is limited outside the disjunction")
        require(len(set(root.upper)) == 1, "the upper bounds differ")
        tree, peaks = None, set()
        for option in model.choices[0].options:
            case = difference_system(model, option)
            graph, tighter = case.graph, (case.lower > root.lower) | (case.upper < root.upper)
            is_order = len(graph) == count and not any(w for *_, w in graph.edges(data="weight"))
            require(is_order and not tighter.any(), "a case is not just an order of all the means")
            # θ_x ≤ θ_y is an edge x → y, so every edge of a unimodal case leads towards its peak.
            require(nx.is_arborescence(graph.reverse(copy=False)), "a case has no single peak")
            tree = tree or nx.Graph(graph)
            require(all(tree.has_edge(*edge) for edge in graph.edges), "the cases' trees differ")
            peaks |= {x for x, degree in graph.out_degree if not degree}
        require(len(peaks) == count, "some arm is never the peak")
        neighbours = csr_array(nx.to_scipy_sparse_array(tree, range(count), weight=None))
        return cls(model.signature, root.lower, root.upper, neighbours)

    @property
    def edges(self) -> Ints:
        return np.transpose(self.neighbours.nonzero())

    def near(self, instance: Instance) -> Mask:
        return ~instance.optimal & (self.neighbours @ instance.optimal.astype(float) > 0)

    def _unreached(self, theta: Floats, slack: float) -> Mask:
        graph = self.neighbours
        tails = np.repeat(np.arange(len(theta)), np.diff(graph.indptr))
        downhill = theta[graph.indices] <= theta[tails] + slack
        starts = np.concatenate([[0], np.cumsum(downhill)])[graph.indptr].astype(np.int32)
        heads = graph.indices[downhill].astype(np.int32)
        slopes = csr_array((np.ones(len(heads)), heads, starts), shape=graph.shape)
        unreached = np.ones(len(theta), bool)
        unreached[breadth_first_order(slopes, theta.argmax(), return_predecessors=False)] = False
        return unreached

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        miss = self._require_within(theta, self.lower, self.upper)
        for slack in (ROUNDING * np.abs(theta).max(), tolerance(theta)):
            if not (unreached := self._unreached(theta, slack)).any():
                return self._instance(theta, max(miss, slack))
        second = int(np.where(unreached, theta, -np.inf).argmax())
        raise outside(
            f"it is not unimodal, since {self._entry(second)} = {theta[second]:.10g} is a second "
            f"peak beside {self._entry(int(theta.argmax()))} = {theta.max():.10g}"
        )

    def contains(self, instance: Instance, cut: Alternative, room: float) -> bool:
        """θ stays unimodal if neighbours of its top are raised to be part of it."""
        graph, top = self.neighbours, instance.theta.max()
        raised = np.arange(len(instance.theta))[cut.where].tolist()
        beside = (graph.indices[graph.indptr[x] : graph.indptr[x + 1]] for x in raised)
        return (
            super().contains(instance, cut, room)
            and bool((np.abs(cut.values - top) <= room).all())
            and all(instance.optimal[neighbours].any() for neighbours in beside)
        )

    def quick_estimate(self, means: Floats, counts: Floats) -> Instance | None:
        """The best of the monotone fits on trees that grow from the likeliest peaks.

        On a tree, with its true peak among those tried, this is the point of greatest likelihood.
        """
        if (inside := self.estimate(means, counts)) is not None:
            return inside
        families, graph = self.signature.families, self.neighbours
        if (self.lower != self.lower[0]).any() or not families.are_alike:
            return None
        precision = counts / families.dispersions
        summits = np.maximum.reduceat(means[graph.indices], graph.indptr[:-1]) <= means
        promise = (means - np.median(means)) * np.sqrt(precision)
        peaks = sorted(np.flatnonzero(summits).tolist(), key=lambda x: -promise[x])[:_MOST_PEAKS]
        fits = [falling_fit(graph, peak, means, precision) for peak in peaks]
        seen = counts > 0
        best = min(fits, key=lambda fit: counts[seen] @ families.divergence(means, fit)[seen])
        return self._instance(np.clip(best, self.lower, self.upper))

    def finite(self, instance: Instance, margin: float) -> FiniteOracle:
        can_win = self._can_win(instance, margin)
        near = np.flatnonzero(can_win & self.near(instance))
        if not margin or not len(near):
            return self._lifting(instance, near, margin)
        # The arms on the way to a far rival need no margin, so far rivals count too.
        paths, reached = [[x] for x in near.tolist()], {*near.tolist()}
        graph = self.neighbours
        for path in paths:
            for x in graph.indices[graph.indptr[path[-1]] : graph.indptr[path[-1] + 1]].tolist():
                if can_win[x] and x not in reached and len(paths) < _MOST_PATHS:
                    reached.add(x)
                    paths.append([*path, x])
        rivals, where = np.array([path[-1] for path in paths]), np.concatenate(paths)
        owner = np.repeat(np.arange(len(paths)), [len(path) for path in paths])
        values = instance.theta.max() + margin * (where == rivals[owner])
        return FiniteOracle(instance, rivals, owner, where, values)
