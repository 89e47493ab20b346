"""The routes that search the compiled model: what all share, the linear and the global."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from lbtool.errors import SolverError
from lbtool.geometry.membership import Membership
from lbtool.model.compiled import CompiledModel
from lbtool.model.conditioning import free_moves
from lbtool.model.records import model_record
from lbtool.numerics import Floats, Ints
from lbtool.numerics.deadline import UNLIMITED, Deadline
from lbtool.questions.instance import Instance
from lbtool.routes.route import Route, require
from lbtool.separation.branching.trees import Forest, TreeOracle
from lbtool.separation.nonlinear.cells import Cells, NonlinearOracle
from lbtool.separation.nonlinear.following import followed
from lbtool.separation.oracle import Effort, Leaf, Oracle, Query, Scouting, Separation
from lbtool.solving.bracket import Bracket
from lbtool.solving.confirmation import (
    IndependentCheck,
    confirmed_in_rows,
    needs_the_checker,
    without_unconfirmed,
)
from lbtool.solving.evidence import evidence
from lbtool.solving.relaxation import Relaxation
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import CROSSING, GLOBAL_RTOL, SHARP_RTOL

# The numbers that the trees of an optional proof may hold. They take a few seconds to grow.
_PROOF_ROOM = 10_000_000


class General(Route):
    is_general = True

    def __init__(self, model: CompiledModel) -> None:
        self.model, self.signature, self.membership = model, model.signature, Membership(model)
        self.brancher = self.membership.brancher

    def place(self, theta: Floats, deadline: Deadline = UNLIMITED) -> Instance:
        return self.membership.place(theta, deadline)

    @cached_property
    def free_moves(self) -> Floats | None:
        return free_moves(self.model)

    def rivals(self, instance: Instance) -> Ints:
        oracle = self.oracle(instance, Query(self.rtol, Effort.EXHAUSTIVE), WarmStart())
        separation = oracle.separate(0 * instance.theta, math.inf, UNLIMITED)
        if separation.obstacle:
            raise SolverError(f"the confusing set was not searched in full: {separation.obstacle}.")
        return np.unique([found.rival for found in separation.found])

    def relaxed(self, instance: Instance) -> Bracket:
        model = self.model
        box, units = np.array([model.lower, model.upper]), model.scales(instance.theta).units
        return Relaxation(model.rewards, box, units).bracket(instance)

    def reward_slope(self, instance: Instance) -> float:
        """If the leader's reward is a constant, the next best arm that moves gives the scale."""
        rewards, units = self.model.rewards, self.model.units
        squares, laws = rewards.squares @ units**2, self.signature.experiments.values()
        if len(arms := np.array(list(range(len(squares)) if laws else rewards.trees), np.int64)):
            slopes = rewards.slopes(instance.point, arms) * units
            # What all the outcomes of an experiment earn alike cannot move.
            for cells in laws:
                slopes[:, cells] -= slopes[:, cells].mean(axis=1, keepdims=True)
            squares[arms] = np.where(np.isfinite(slopes), slopes**2, 0).sum(axis=1)
        return math.sqrt(squares[np.lexsort((instance.gaps, squares == 0))[0]])

    def evidence(self, instance: Instance, bracket: Bracket) -> dict[str, Any]:
        return evidence(model_record(self.model), instance, bracket)

    def closed_form_evidence(self, instance: Instance, bracket: Bracket) -> dict[str, Any]:
        """A closed form has no latent values, pieces or multipliers, so a search supplies them."""
        given, claim = instance, (instance.answer, instance.regions)
        instance = replace(self.place(given.theta), question=given.question, claim=claim)
        if ((instance.deficits == 0) != (given.deficits == 0)).any():
            raise SolverError("two arms are so nearly tied that no certificate can be made.")
        oracle, theta = self._rows_oracle(instance), instance.theta
        word = "" if self.signature.families.are_convex else "closed form"
        leaves = self.leaves_or_word(instance, bracket, word)
        binding = [(oracle.placed(c.rival, c.parameter(theta)), w) for c, w in bracket.binding]
        bracket = replace(bracket, binding=binding, leaves=leaves, proved=1.0)
        return evidence(model_record(self.model), instance, bracket, oracle.way_in)

    def leaves_or_word(
        self, instance: Instance, bracket: Bracket, word: str, room: int = _PROOF_ROOM
    ) -> Sequence[Leaf]:
        """A proof of the upper end by branching, or the `word` if that outgrows the room."""
        if bracket.upper == math.inf:
            return []
        if self.signature.families.have_envelopes:
            oracle = self._rows_oracle(instance)
            if word:
                oracle.search.room = room
            proof = oracle.separate(instance.weights(bracket.rates), 1 - SHARP_RTOL, UNLIMITED)
            # A λ that the rates miss refutes the word too, and the check must then fail.
            is_refuted = any(cut.information < 1 - CROSSING for cut in proof.found)
            if not word or is_refuted or proof.information >= 1 - 10 * SHARP_RTOL:
                return proof.leaves
        rivals = instance.regions.rivals.tolist()
        return [Leaf(y, (), False, np.empty(0), (), word, 1.0) for y in rivals]

    def _forest(self, instance: Instance) -> Forest:
        return Forest(self.membership.searched.lifting, instance.regions)

    def _rows_oracle(self, instance: Instance) -> TreeOracle:
        return TreeOracle(self._forest(instance), instance, Query(SHARP_RTOL))

    def _cells(self, instance: Instance, warm: WarmStart) -> Cells:
        start = partial(Cells, self.brancher, self.membership.curved.cover, instance.regions)
        return warm.search((Cells, instance.regions.key), start)


class LinearRoute(General):
    """Each piece is a convex problem over linear rows."""

    name = "linear"

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        require(model.is_linear, "a constraint or a reward is not linear")
        require(model.signature.families.have_envelopes, "the divergence has no simple envelope")
        return cls(model)

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        return self._trees(instance, query, warm)

    def _trees(self, instance: Instance, query: Query, warm: WarmStart) -> TreeOracle:
        forest = warm.search(instance.regions.key, partial(self._forest, instance))
        return TreeOracle(forest, instance, query)

    def confirmed(self, instance: Instance, bracket: Bracket) -> Bracket:
        if not (cuts := [cut for cut, _ in bracket.binding]):
            return bracket
        bracket = without_unconfirmed(bracket, confirmed_in_rows(self.model, instance, cuts))
        if not needs_the_checker(self.model, instance, bracket):
            return bracket
        return IndependentCheck(partial(self.evidence, instance)).confirmed(bracket)

    def evidence(self, instance: Instance, bracket: Bracket) -> dict[str, Any]:
        way_in = self._rows_oracle(instance).way_in
        return evidence(model_record(self.model), instance, bracket, way_in)

    def searched_evidence(self, instance: Instance, bracket: Bracket) -> dict[str, Any]:
        """For a bracket from another route, whose λ are placed but which has no leaves."""
        leaves: Sequence[Leaf] = []
        if bracket.upper < math.inf:
            weights = instance.weights(bracket.rates)
            # The arms are few, and the multipliers of a search that stops early can be too rough.
            leaves = self._rows_oracle(instance).separate(weights, math.inf, UNLIMITED).leaves
        return self.evidence(instance, replace(bracket, leaves=leaves, proved=1.0))


class GlobalRoute(General):
    """Any model. Local solves find λ, and SCIP bounds what multipliers cannot."""

    name, rtol = "global", GLOBAL_RTOL
    has_local_optima = True

    @classmethod
    def accept(cls, model: CompiledModel) -> Route:
        return cls(model)

    def oracle(self, instance: Instance, query: Query, warm: WarmStart) -> Oracle:
        return NonlinearOracle(self._cells(instance, warm), instance, query)

    def scout(
        self, instance: Instance, weights: Floats, scouting: Scouting, warm: WarmStart
    ) -> Separation:
        return followed(self._cells(instance, warm), instance, weights, scouting)

    def confirmed(self, instance: Instance, bracket: Bracket) -> Bracket:
        return IndependentCheck(partial(evidence, model_record(self.model), instance)).confirmed(
            bracket
        )
