"""Formulas for any model whose binding λ are explicit in θ."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import sympy

from lbtool.formulas.active_rows import read_candidate
from lbtool.formulas.closed_form import NoClosedFormError
from lbtool.formulas.covering import Cover
from lbtool.formulas.pieces import Pieces
from lbtool.formulas.program import Program
from lbtool.model.compiled import EQUAL
from lbtool.numerics.deadline import Deadline
from lbtool.routes.problem import Problem
from lbtool.separation.branching.nodes import Brancher
from lbtool.separation.oracle import Alternative, Effort, Query
from lbtool.solving.bracket import Bracket
from lbtool.tolerances import CURVED_CUT, FORMULA_CUT, SHARP_RTOL

_MOST_ROUNDS = 30
_CURVED = (
    "the model is not linear, so the conditions are not proved sufficient, and the formula may be "
    "wrong at a theta that meets them. It was only checked numerically, at this theta and at "
    "samples within the conditions. Confirm any value that you quote with lower_bound."
)


def _merged(pieces: Pieces, bracket: Bracket) -> list[Alternative]:
    """The mean of the cuts that differ only on unexplored arms, which convexity makes no worse."""
    derivation, is_linear = pieces.derivation, pieces.model.is_linear
    weighted = derivation.instance.counts(bracket.rates) > 0
    groups: dict[tuple, list[tuple[Alternative, float]]] = {}
    for cut, weight in bracket.binding:
        if weight > (FORMULA_CUT if is_linear else CURVED_CUT) * bracket.value:
            explored = np.round(cut.values[weighted] / derivation.size, 7)
            key = (cut.rival, frozenset(cut.path), *explored.tolist())
            groups.setdefault(key, []).append((cut, weight))
    merged = []
    for group in groups.values():
        cuts, weights = zip(*group, strict=True)
        point = np.average([cut.point for cut in cuts], axis=0, weights=weights)
        merged.append(cuts[0]._replace(point=point) if is_linear else cuts[0])
    return merged


def _program(problem: Problem, pieces: Pieces, bracket: Bracket, digits: int) -> Program:
    """A degenerate LP has tight λ of weight zero; they are added once the rates miss them."""
    instance, rates, is_linear = problem.instance, bracket.rates, pieces.model.is_linear
    cuts, candidates = _merged(pieces, bracket), []
    query = Query(SHARP_RTOL) if is_linear else Query(problem.route.rtol, Effort.QUICK)
    oracle, cutoff = problem.oracle(query), 1 - (FORMULA_CUT if is_linear else CURVED_CUT)
    for _ in range(_MOST_ROUNDS):
        candidates += [read_candidate(pieces, cut, rates, digits) for cut in cuts]
        program = Program(pieces.derivation, candidates)
        rates = program.numeric_rates()
        found = oracle.separate(instance.weights(rates), cutoff, Deadline()).found
        if not (cuts := [cut for cut in found if cut.information < cutoff]):
            return program
    raise NoClosedFormError("no finite set of explicit confusing parameters determines the rates")


def _unlearnable(pieces: Pieces, bracket: Bracket) -> dict[int, Any]:
    derivation = pieces.derivation
    suboptimal = np.sign(derivation.instance.costs)
    candidate = read_candidate(pieces, bracket.binding[0][0], suboptimal, 9)
    for relation in candidate.requires:
        derivation.assume(*relation)
    # The wins that approach λ are told from θ ever less well, so no finite rates are enough.
    for move in candidate.moves:
        if derivation.seen_by[move.parameter]:
            derivation.assume(derivation.step(move), EQUAL)
    return dict.fromkeys(np.flatnonzero(suboptimal).tolist(), sympy.oo)


def _assume_others_ruled_out(problem: Problem, pieces: Pieces, program: Program) -> None:
    """On a curved model, the nearest λ of the other rivals at least narrow the conditions."""
    derivation, rates = pieces.derivation, program.numeric_rates()
    oracle = problem.oracle(Query(problem.route.rtol, Effort.QUICK))
    rivals = problem.instance.regions.rivals.tolist()
    for cut in oracle.nearest_for(rivals, problem.instance.weights(rates)):
        before = derivation.made.copy()
        with suppress(NoClosedFormError):
            candidate = read_candidate(pieces, cut, rates, 9)
            derivation.made = before
            gathered = program.gathered(candidate)
            # A λ that is as far as a binding one and further on other means needs no condition.
            known = [set(sympy.Add.make_args(program.gathered(one))) for one in program.binding]
            is_beyond = any(terms <= set(sympy.Add.make_args(gathered)) for terms in known)
            if not is_beyond and 1 < derivation.point(gathered) < math.inf:
                derivation.assume_at_least(gathered, sympy.S.One)


def derive_general(
    problem: Problem, brancher: Brancher, pieces: Pieces, bracket: Bracket
) -> dict[int, Any]:
    derivation = pieces.derivation
    derivation.is_curved = not pieces.model.is_linear
    derivation.caveats += [_CURVED] * derivation.is_curved
    if math.isinf(bracket.value):
        return _unlearnable(pieces, bracket)
    if not pieces.model.is_linear:
        # A global solver's bracket is too wide to show which λ bind, and local solves close it.
        bracket = problem.solve(Query(FORMULA_CUT, Effort.QUICK))
    before = derivation.made
    for digits in (1, 2, 4, 9):
        derivation.made = before.copy()
        try:
            program = _program(problem, pieces, bracket, digits)
        except NoClosedFormError:
            if digits == 9:
                raise
            continue
        program.assume_optimal()
        if all(relation.holds_at(derivation.point) for relation in derivation.made):
            break
    for arm in sorted(program.rates.keys() & derivation.cross_terms.keys())[:1]:
        raise NoClosedFormError(
            f"the explored arm {derivation.signature.arms[arm]!r} sees correlated means that no "
            "optimal arm pins, and formulas are derived only where each such mean counts by itself"
        )
    if pieces.model.is_linear:
        Cover(pieces, brancher, program).assume_feasible()
    else:
        _assume_others_ruled_out(problem, pieces, program)
    return program.rates
