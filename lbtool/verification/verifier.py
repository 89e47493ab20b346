"""The search for a counterexample, and then for a proof."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from lbtool.errors import InputError, LbtoolError, OutsideError, SolverError
from lbtool.formulas.sampling import Sample
from lbtool.numerics import Floats
from lbtool.questions.asked import Asked
from lbtool.questions.regret import REGRET
from lbtool.routes.problem import Problem
from lbtool.routes.solver import Solver
from lbtool.structure import Structure, new_solver, source_of
from lbtool.verification.claims import Conjecture
from lbtool.verification.judging import Finding, Outcome
from lbtool.verification.trials import Trials
from lbtool.verification.verdict import Counterexample, Verdict

if TYPE_CHECKING:
    from lbtool.formulas.vocabulary import Vocabulary

_MOST_SAMPLES = 100_000
_ALL_VALUES = (
    "A Param may take any value in its domain. If the formula is meant for fewer, say so in region."
)


def verify(
    structure: Structure,
    formula: Any,
    *,
    samples: int = 200,
    seed: int = 0,
    region: Any = None,
    points: Any = None,
    question: Asked | None = None,
) -> Verdict:
    """Test a formula for the bound, or for the rates, against the solver, and try to prove it.

    A proof is tried if the formula and the region are in SymPy, and no `points` are given. If
    it finds the formula wrong only on a tie or a border, the verdict holds, says so, and is not
    proved. If the arms are given by constraints, nothing is proved, and rates must map each
    arm that is played, as a tuple of items, to its rate.

    Args:
        formula: a function from the array θ to C or to the rates; a SymPy expression in
            `structure.symbols`, or one for each arm; or what `structure.closed_form` returns,
            which is tested within its conditions. Rates are judged by feasibility and cost.
            A symbol that is named after a mutable Param or a latent Var, such as `L` or `a_3`,
            stands for it. Such Params are sampled around their values.
        samples: how many θ to draw. They take turns among the optimal arms and the disjuncts.
        seed: the same seed gives the same samples.
        region: test only the θ that meet this SymPy condition, or for which this function is True.
        points: test at these θ, and draw none.
        question: with one, the formula is for T*(θ), for the samples per ln(1/δ), or for shares
            that sum to 1. A formula that `closed_form` derived brings its own question.
    """
    solver = new_solver(structure).asking(_question_of(formula, question))
    if not (isinstance(samples, Integral) and 1 <= samples <= _MOST_SAMPLES):
        raise InputError(f"samples must be a count from 1 to {_MOST_SAMPLES:,}, not {samples!r}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}.")
    is_listed = solver.declaration.choice is None
    conjecture, vocabulary = Conjecture(formula, region, solver.signature, is_listed), None
    if not is_listed:
        for name in sorted(set(map(str, conjecture.symbols)) - set(map(str, structure.symbols))):
            solver.declaration.require_listed(f"the symbol {name}", "Use only structure.symbols.")
    elif conjecture.is_symbolic or conjecture.symbols:
        from lbtool.formulas.vocabulary import Vocabulary

        source = source_of(structure)
        vocabulary = Vocabulary.of_symbols(solver.declaration, source, conjecture.symbols)
    trials = Trials(solver, conjecture, vocabulary)
    if points is not None:
        given = _read_points(points, solver)
        inside = (each for each in given if trials.own.region.accepts(each.instance.theta))
        return _verdict(_until_refuted(map(trials.own.judged, inside)), len(given), solver)
    findings = _until_refuted(trials.at_samples(samples, seed))
    verdict = _verdict(findings, samples, solver)
    if verdict.holds and conjecture.is_symbolic and vocabulary:
        return _with_proof(verdict, findings, conjecture, vocabulary, trials)
    return verdict


def _question_of(formula: Any, question: Asked | None) -> Asked | None:
    # A ClosedForm needs SymPy, which is too slow to import for a plain function.
    if "sympy" not in sys.modules:
        return question
    from lbtool.formulas.closed_form import ClosedForm

    if not isinstance(formula, ClosedForm):
        return question
    if question not in (None, formula.question):
        raise InputError(
            f"the closed form was derived for {formula.question or 'regret'}, not for {question}."
        )
    return formula.question


def _until_refuted(findings: Iterator[Finding]) -> list[Finding]:
    found = []
    for finding in findings:
        found.append(finding)
        if finding.counterexample:
            break
    return found


def _with_proof(
    verdict: Verdict,
    findings: list[Finding],
    conjecture: Conjecture,
    vocabulary: Vocabulary,
    trials: Trials,
) -> Verdict:
    from lbtool.verification.proofs import Prover

    def refutes(theta: Floats, values: Mapping[str, float]) -> Counterexample | None:
        with suppress(LbtoolError):
            if (trial := trials.at(values)).region.accepts(theta):
                finding = trial.at(Sample(theta))
                if finding.outcome in (Outcome.TOO_LOW, Outcome.TOO_HIGH):
                    return finding.counterexample
        return None

    try:
        claims = conjecture.value, conjecture.rates, conjecture.regions
        prover = Prover(vocabulary, trials.own.solver.question, *claims, refutes)
        proof = prover.run(conjecture.example)
        if proof.counterexample:
            note = (_ALL_VALUES,) * bool(vocabulary.values)
            return replace(verdict, counterexample=proof.counterexample, _on_proof=note)
        if proof.parts and not proof.gaps:
            return replace(verdict, proved=True)
        agreed = [one for one in findings if one.outcome == Outcome.AGREED and proof.parts]
        covered = sum(proof.covers(vocabulary, one.theta, one.values) for one in agreed)
    except LbtoolError as error:
        return replace(verdict, _on_proof=(f"No part of the region is proved: {error}",))
    extent = "No part of the region is proved."
    if proof.parts:
        extent = (
            f"It is proved on a part of the region, which holds {covered} of these samples; "
            "the rest is only sampled."
        )
    cause = () if proof.exception else proof.gaps[:1]
    return replace(verdict, _on_proof=(extent, *cause), _exception=proof.exception)


def _read_points(points: Any, solver: Solver) -> list[Problem]:
    if hasattr(points, "iterrows"):
        points = [row for _, row in points.iterrows()]
    try:
        rows = list(points)
    except TypeError:
        rows = []
    if not rows or (np.isscalar(rows[0]) and len(solver.signature.parameters) > 1):
        raise InputError("points must hold at least one theta; for a single one, pass [theta].")
    problems = []
    for k, row in enumerate(rows):
        try:
            problems.append(solver.locate(solver.signature.read_theta(row, f"points[{k}]")))
        except OutsideError as error:
            raise OutsideError(f"points[{k}]: {error}") from None
    return problems


def _verdict(findings: list[Finding], wanted: int, solver: Solver) -> Verdict:
    agreed, undecided, reached, counterexample = 0, [], set[tuple[int, Hashable]](), None
    for finding in findings:
        if counterexample := finding.counterexample:
            break
        if finding.outcome == Outcome.AGREED:
            agreed += 1
            reached.update(finding.optimal)
        else:
            undecided.append(finding.theta)
    if not (counterexample or agreed):
        if undecided:
            raise SolverError(f"the solver could decide none of the {len(undecided)} samples.")
        raise InputError(
            "no theta to test was found within the structure and the region. Write a narrow "
            "region as linear relations in structure.symbols, or give points that lie in it."
        )
    arms = tuple(dict.fromkeys(arm for _, arm in sorted(reached, key=lambda x: (x[0], repr(x[1])))))
    title = "Optimal arms" if solver.question == REGRET else "Arms in the answers"
    return Verdict(counterexample, agreed, tuple(undecided), arms, wanted, _reached=title)
