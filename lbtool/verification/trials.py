"""Tests a conjecture numerically, at samples of θ and of the Params that it holds."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from lbtool.errors import InputError, LbtoolError, ModelError, SolverError
from lbtool.formulas.sampling import Region, Sample, draw
from lbtool.geometry.interiors import Projector
from lbtool.geometry.linear_systems import System, restricted
from lbtool.numerics import Floats
from lbtool.routes.problem import Problem
from lbtool.routes.solver import Solver
from lbtool.tolerances import PARAM_SPREAD, SOLVED_ROUNDING
from lbtool.verification.claims import Conjecture, Formula
from lbtool.verification.judging import Finding, Outcome, judge
from lbtool.verification.verdict import assigned

if TYPE_CHECKING:
    from lbtool.formulas.vocabulary import Vocabulary

# The samples are shared among so many values of the Params, found in at most so many tries.
_VALUES, _TRIES = 10, 60


def _roundings(sample: Sample) -> Iterator[Floats]:
    first = -int(np.floor(np.log10(np.abs(sample.theta).max() or 1)))
    for places in range(first, first + 9):
        yield np.round(sample.theta, places)
        if sample.cell is not None:
            yield np.round(sample.cell.theta(np.round(sample.position, places)), first + 14)


@dataclass(frozen=True)
class Trial:
    """The structure and the conjecture at one set of `values` of the Params."""

    solver: Solver
    claims: Formula
    region: Region
    values: Mapping[str, float]

    def _locate(self, theta: Floats) -> Problem:
        return self.solver.locate(self.solver.signature.read_theta(theta))

    def judged(self, problem: Problem) -> Finding:
        finding = replace(judge(self.solver, problem, self.claims), values=self.values)
        if (example := finding.counterexample) and self.values:
            reason = f"With {assigned(self.values)}, {example.reason}"
            return replace(finding, counterexample=replace(example, reason=reason))
        return finding

    def at(self, sample: Sample) -> Finding:
        try:
            problem = self._locate(sample.theta)
        except (InputError, SolverError):
            return Finding(Outcome.UNDECIDED, sample.theta)
        finding = self.judged(problem)
        return self._shortened(sample, finding) if finding.counterexample else finding

    def at_samples(self, count: int, seed: int) -> Iterator[Finding]:
        samples = draw(self.solver.declaration, self.region, count, seed)
        return map(self.at, itertools.islice(samples, count))

    def _shortened(self, sample: Sample, finding: Finding) -> Finding:
        """The same failure at a θ of few digits, with no new ties or extreme means to blame."""
        edges = self.solver.signature.families.ends
        for theta in _roundings(sample):
            if ((theta == edges) != (sample.theta == edges)).any():
                continue
            try:
                problem = self._locate(theta + 0.0)
                exact = problem.instance.rounding < SOLVED_ROUNDING
                if (
                    exact
                    and Finding.at(finding.outcome, problem.instance).optimal == finding.optimal
                ):
                    shorter = self.judged(problem)
                    if shorter.outcome == finding.outcome and self.region.accepts(theta):
                        return shorter
            except LbtoolError:
                continue
        return finding


class Trials:
    """A conjecture in θ alone needs no vocabulary, and has one trial."""

    def __init__(self, solver: Solver, conjecture: Conjecture, vocabulary: Vocabulary | None):
        self._solver, self._conjecture, self._vocabulary = solver, conjecture, vocabulary
        self.own = self.at(vocabulary.values if vocabulary else {})

    @cached_property
    def _latents(self) -> dict[Any, Any]:
        vocabulary = self._vocabulary
        if not (vocabulary and vocabulary.latents):
            return {}
        model = vocabulary.guide_at(vocabulary.values).model
        means = np.random.default_rng(0).uniform(0.3, 0.7, model.parameter_count)
        if (found := Projector(restricted(model, System.nothing(0))).nearest(means)) is None:
            raise InputError("no theta was found in the structure.")
        return vocabulary.latents_in_theta(vocabulary.point(found[0], vocabulary.values))

    def at(self, values: Mapping[str, float]) -> Trial:
        solver, conjecture, known = self._solver, self._conjecture, {}
        if vocabulary := self._vocabulary:
            known = vocabulary.replacements(self._latents, values)
            if values != vocabulary.values:
                solver = Solver(vocabulary.declaration_at(values), solver.question)
        claims = conjecture.formula(known)
        return Trial(solver, claims, conjecture.region(known, solver is self._solver), values)

    def at_samples(self, count: int, seed: int) -> Iterator[Finding]:
        if not (self._vocabulary and self._vocabulary.values):
            return self.own.at_samples(count, seed)
        return itertools.islice(self._varied(self._vocabulary, count, seed), count)

    def _varied(self, vocabulary: Vocabulary, count: int, seed: int) -> Iterator[Finding]:
        """The Params stray further from their own values for as long as the region is missed."""
        rng, spread, trial = np.random.default_rng(seed), PARAM_SPREAD, self.own
        is_reached = False
        for tried in range(_TRIES):
            try:
                if tried:
                    trial = self.at(vocabulary.values_near(vocabulary.values, spread, rng))
            except (InputError, ModelError):
                continue
            for finding in trial.at_samples(math.ceil(count / _VALUES), seed + tried):
                is_reached = True
                yield finding
            spread *= 1 if is_reached else 1.1
