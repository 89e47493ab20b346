"""Compares a claim with the solver's bracket at one θ."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

from lbtool.bound import Bound, make_bound
from lbtool.errors import SolverError
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.questions.instance import Instance
from lbtool.reports.wording import wording
from lbtool.results.confusing_set import ConfusingParameter, labelled
from lbtool.results.solution import solved
from lbtool.routes.answers import settled
from lbtool.routes.combinatorial import gaps_and_samples
from lbtool.routes.declaration import Declaration
from lbtool.routes.problem import Problem
from lbtool.routes.solver import Solver
from lbtool.separation.oracle import Query
from lbtool.tolerances import ACCUMULATED, CLAIM_SLACK, CLAIMED_ZERO, WIDEST_AGREEMENT
from lbtool.verification.claims import Formula
from lbtool.verification.verdict import Counterexample, shown_rates

_SECONDS = 30.0


class Outcome(Enum):
    AGREED = auto()
    UNDECIDED = auto()
    MEANINGLESS = auto()
    TOO_LOW = auto()
    TOO_HIGH = auto()


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    theta: Floats
    # The position and the label of each optimal arm, or of each arm in the answer.
    optimal: tuple[tuple[int, Hashable], ...] = ()
    counterexample: Counterexample | None = None
    values: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def at(
        cls, outcome: Outcome, instance: Instance, counterexample: Counterexample | None = None
    ) -> Finding:
        optimal = tuple((x, instance.label(x)) for x in np.flatnonzero(instance.answer).tolist())
        return cls(outcome, instance.theta, optimal, counterexample)


def _truth(bound: Bound) -> str:
    symbol = wording(bound).symbol
    if bound.upper <= bound.value * (1 + CLAIM_SLACK):
        return f"{symbol} is {bound.value:.7g}"
    return f"{symbol} is between {bound.value:.7g} and {bound.upper:.7g}"


def _strength(missed: tuple[ConfusingParameter | None, float]) -> tuple[bool, float]:
    return missed[0] is None, missed[1]


class Comparison:
    def __init__(self, declaration: Declaration, problem: Problem) -> None:
        self._declaration, self._instance = declaration, problem.instance
        self._rtol = min(problem.route.rtol, WIDEST_AGREEMENT / 2)
        result = settled(problem, self._rtol, Deadline(_SECONDS))
        solution = solved(declaration, result, problem.route.method)
        self._costs = solution.costs
        # Rates may confirm any right answer. On a border, none can be confirmed.
        self._answers = [result.problem, *(other for other, _ in result.others)]
        self._bound, self._listed = make_bound(solution), solution.instance
        self._arms = solution.arms if solution.listing else None

    def _refuted(self, outcome: Outcome, claimed: float, said: str, witness: Any = None) -> Finding:
        bound = self._bound
        reason = f"{_truth(bound)}. {said}."
        example = Counterexample(bound.theta, claimed, bound, witness, reason, self._arms)
        return Finding.at(outcome, self._instance, example)

    def _at_most(self, cost: float, said: str) -> Finding:
        bound = self._bound
        if cost > bound.upper * (1 + CLAIM_SLACK) + ACCUMULATED * self._costs.max():
            return self._refuted(Outcome.TOO_HIGH, cost, said, bound.rates)
        narrow = bound.upper <= bound.value * (1 + WIDEST_AGREEMENT)
        return Finding.at(Outcome.AGREED if narrow else Outcome.UNDECIDED, self._instance)

    def _missed(self, weights: Floats) -> tuple[ConfusingParameter | None, float]:
        """The worst λ found that these samples miss, if any, and the information that is proved."""
        return max((self._missed_for(one, weights) for one in self._answers), key=_strength)

    def _missed_for(
        self, problem: Problem, weights: Floats
    ) -> tuple[ConfusingParameter | None, float]:
        if not problem.has_rivals:
            return None, math.inf
        oracle = problem.oracle(Query(self._rtol))
        separation = oracle.separate(weights, 1 - CLAIM_SLACK, Deadline(_SECONDS))
        if (least := separation.least) is None or least.information >= 1 - CLAIM_SLACK:
            return None, separation.information
        return labelled(self._declaration, problem.instance, least), least.information

    def of_value(self, value: float) -> Finding:
        bound, said = self._bound, f"The formula gives {value:.7g}"
        if not value >= -ACCUMULATED * self._costs.max():
            return self._refuted(Outcome.MEANINGLESS, value, said)
        if max(value, 0) < bound.value * (1 - CLAIM_SLACK):
            rates = bound.rates if math.isfinite(bound.upper) else np.sign(self._costs)
            rates = rates * max(value, 0) / (rates @ self._costs)
            said += f", which pays only for rates such as {shown_rates(rates, self._arms)}"
            weights = self._listed.weights(np.pad(rates, (0, len(self._listed.gaps) - len(rates))))
            return self._refuted(Outcome.TOO_LOW, value, said, self._missed(weights)[0])
        return self._at_most(value, said)

    def of_rates(self, rates: Floats, arms: Sequence[Any] | None) -> Finding:
        instance = self._instance
        costs, samples = instance.costs, None
        if arms is not None:
            costs, samples = gaps_and_samples(instance, arms)
        # Optimal arms cost nothing, and printed formulas often divide by zero there.
        rates = np.where(costs == 0, 0.0, rates)
        cost, named = float(rates @ costs), f"The formula's rates {shown_rates(rates, arms)}"
        if self._bound.question is not None and abs(cost - 1) <= CLAIMED_ZERO:
            if not 0 < (cost := self._bound.upper) < math.inf:
                return Finding.at(Outcome.UNDECIDED, instance)
            named = f"The formula's shares {shown_rates(rates, arms)} of T* samples"
            rates = rates * cost
        said = f"{named} cost {cost:.7g}"
        if not (rates >= -CLAIMED_ZERO * rates[np.isfinite(rates)].max(initial=0)).all():
            said = f"{named} are not all numbers of at least 0"
            return self._refuted(Outcome.MEANINGLESS, cost, said)
        missed, proved = None, math.inf
        if math.isfinite(cost):
            rates = rates.clip(0)
            weights = instance.weights(rates) if samples is None else rates @ samples
            missed, proved = self._missed(weights)
        if missed is not None:
            return self._refuted(Outcome.TOO_LOW, cost, f"{said} and are infeasible", missed)
        if proved < 1 - WIDEST_AGREEMENT and cost <= self._bound.upper * (1 + CLAIM_SLACK):
            return Finding.at(Outcome.UNDECIDED, instance)
        return self._at_most(cost, said)


def judge(solver: Solver, problem: Problem, formula: Formula) -> Finding:
    claim, findings = formula(problem.instance.theta), []
    try:
        comparison = Comparison(solver.declaration, problem)
        if claim.value is not None:
            findings.append(comparison.of_value(claim.value))
        if claim.rates is not None:
            findings.append(comparison.of_rates(claim.rates, claim.arms))
    except SolverError:
        findings.append(Finding.at(Outcome.UNDECIDED, problem.instance))
    return max(findings, key=lambda finding: finding.outcome.value)
