"""The route for convex quadratic constraints."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from lbtool.errors import SizeError
from lbtool.model.compiled import CompiledModel
from lbtool.questions.instance import Instance
from lbtool.questions.regions import LEVEL
from lbtool.routes.general import LinearRoute
from lbtool.routes.route import Route, require
from lbtool.separation.nonlinear.cells import NonlinearOracle
from lbtool.separation.nonlinear.fallback import WithFallback
from lbtool.separation.oracle import Effort, Oracle, Query
from lbtool.solving.bracket import Bracket, Status
from lbtool.solving.columns import Columns
from lbtool.solving.confirmation import IndependentCheck
from lbtool.solving.exchange import exchange
from lbtool.solving.warm_start import WarmStart


class ConvexRoute(LinearRoute):
    """As the linear route, where multipliers on tangents bound each piece.

    The kernel does not judge a piece whose curves only just touch. Local solves and SCIP then take
    over, as on the global route, and so they do if its bracket fails a check.
    """

    name = "convex"

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        require(not model.rewards.trees, "a reward is not linear")
        require(model.has_convex_pieces, "a constraint is not a convex quadratic")
        require(model.signature.families.are_convex, "the divergence is not convex")
        return cls(model)

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> WithFallback:
        def by_cells() -> Oracle | None:
            with suppress(SizeError):
                return NonlinearOracle(self._cells(instance, warm), instance, query)
            return None

        return WithFallback(self._trees(instance, query, warm), by_cells)

    def solve(self, instance: Instance, query: Query, warm: WarmStart) -> Bracket:
        oracle = self.oracle(instance, query, warm)
        first = self._exchange(oracle, instance, query, warm)
        if query.effort == Effort.QUICK:
            return first
        first = self._checked(instance, first, oracle.has_handed_over)
        is_final = first.status != Status.WITHDRAWN or query.deadline.passed
        if is_final or oracle.has_handed_over or not oracle.hand_over():
            return first
        second = exchange(Columns(instance), oracle, warm.master, query)
        second = self._checked(instance, second, True)
        if second.within(query.rtol):
            return second
        if first.value > second.value:
            raised = replace(second, value=first.value, binding=first.binding)
            second = raised.ended(second.status, second.obstacle)
        return second.capped(first, query.rtol)

    def confirmed(self, instance: Instance, bracket: Bracket) -> Bracket:
        if bracket.is_checked:
            return bracket
        return self._checked(instance, bracket, not _is_the_kernels(bracket))

    def _checked(self, instance: Instance, bracket: Bracket, is_doubted: bool) -> Bracket:
        """Curves are written around θ, so a piece far from it has much more rounding.

        Such a piece could be taken for empty. So the checker sees every upper end that rests on an
        empty one, and both ends if a curve has latent values, which are free to lie far away.
        """
        check = IndependentCheck(partial(self.evidence, instance))
        is_doubted = is_doubted or self.model.curves_have_latents or not bracket.binding
        if is_doubted or _falls_to_a_level(instance, bracket):
            return replace(check.confirmed(bracket), is_checked=True)
        has_empty = any(leaf.empty for leaf in bracket.leaves)
        if has_empty and (cause := check.failure(replace(bracket, value=0.0, binding=()))):
            bracket = bracket.without_upper(cause)
        return replace(super().confirmed(instance, bracket), is_checked=True)


def _is_the_kernels(bracket: Bracket) -> bool:
    """Whether it has no λ from a local solve, and no piece from SCIP."""
    is_local = any(cut.inside is not None for cut, _ in bracket.binding)
    return not (is_local or any(leaf.authority for leaf in bracket.leaves))


def _falls_to_a_level(instance: Instance, bracket: Bracket) -> bool:
    """A curve can seem to reach a level by rounding alone."""
    return any(instance.regions.winners[cut.rival] == LEVEL for cut, _ in bracket.binding)
