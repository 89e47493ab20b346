"""Derives formulas for the bound and the rates at θ."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy

from lbtool.errors import InputError
from lbtool.formulas.active_rows import NotExplicitError
from lbtool.formulas.closed_form import ClosedForm, NoClosedFormError
from lbtool.formulas.comparison import compare_at_theta, compare_nearby
from lbtool.formulas.conditions import conditions_of
from lbtool.formulas.derivation import Derivation
from lbtool.formulas.designs import derive_design
from lbtool.formulas.determinants import length
from lbtool.formulas.general import derive_general
from lbtool.formulas.narrowing import narrowed
from lbtool.formulas.pieces import Pieces
from lbtool.formulas.program import require_short
from lbtool.formulas.recognised import CANDIDATES, derive_recognised
from lbtool.formulas.vocabulary import Values, Vocabulary
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.questions.identification import Identification
from lbtool.questions.question import Question
from lbtool.questions.regret import REGRET
from lbtool.routes.closed_forms.linear import Linear
from lbtool.routes.problem import Problem
from lbtool.routes.solver import Solver
from lbtool.solving.bracket import Bracket
from lbtool.solving.warm_start import WarmStart
from lbtool.tolerances import SHARP_RTOL

MOST_PARAMETERS = 100


def _bracket(problem: Problem, is_linear: bool) -> Bracket:
    bracket = problem.bracket(SHARP_RTOL if is_linear else problem.route.rtol, Deadline())
    if not (bracket.within(problem.route.rtol) or math.isinf(bracket.value)):
        symbol = problem.instance.question.symbol
        raise NoClosedFormError(
            f"the solver did not find {symbol} precisely enough; {bracket.obstacle}"
        )
    return bracket


def _work_out(
    vocabulary: Vocabulary, problem: Problem, values: Values
) -> tuple[Derivation, dict[int, Any], Bracket]:
    """`problem` is the user's own. A search takes place in the model that has all the symbols."""
    route, theta = problem.route, problem.instance.theta
    is_regret = problem.instance.question == REGRET
    is_recognised = is_regret and route.name in CANDIDATES and not vocabulary.named
    searched = problem
    if not is_recognised:
        general = vocabulary.guide_at(values).general
        instance = replace(general.place(theta), question=problem.instance.question)
        searched = Problem(general, instance, WarmStart())
        if (instance.answer != problem.instance.answer).any():
            raise NoClosedFormError("two arms are so nearly tied that the best one is in doubt")
    point = vocabulary.point(searched.instance.point, values)
    vocabulary.latents_in_theta(point)
    derivation = Derivation(vocabulary, searched.instance, point)
    if is_recognised:
        return derivation, derive_recognised(route, derivation), _bracket(problem, True)
    pieces, model = Pieces(derivation, general.model), general.model
    pieces.set_rewards()
    is_flat = model.is_linear and not (model.choices or model.integer.any())
    if is_flat and route.name == Linear.name:
        return derivation, derive_design(pieces, bracket := _bracket(problem, True)), bracket
    bracket, before = _bracket(searched, model.is_linear), derivation.made.copy()
    try:
        return derivation, derive_general(searched, general.brancher, pieces, bracket), bracket
    except NotExplicitError:
        if is_flat and model.signature.families.quadratic.all() and not derivation.cross_terms:
            derivation.made, derivation.dual_value = before, None
            with suppress(NoClosedFormError):
                return derivation, derive_design(pieces, bracket), bracket
        raise


def derive_at(
    vocabulary: Vocabulary, question: Question, theta: Floats, values: Values
) -> tuple[ClosedForm, Derivation]:
    """The formulas at these values of the Params, compared with the solver at θ only."""
    declaration = vocabulary.declaration_at(values)
    if (count := len(declaration.signature.parameters)) > MOST_PARAMETERS:
        declaration.require_plausible(theta)
        raise InputError(
            f"the structure has {count:,} parameters, and closed_form takes at most "
            f"{MOST_PARAMETERS}. Derive the formula on a smaller one."
        )
    problem = Solver(declaration, question).locate(theta)
    if problem.instance.answers.count > 1:
        raise NoClosedFormError("several answers are right, and T* is the least over them")
    if not problem.instance.deficits[problem.instance.regions.rivals].all():
        raise NoClosedFormError("an arm is exactly at the border of the answer")
    derivation, explored, bracket = _work_out(vocabulary, problem, values)
    rates: list[Any] = [explored.get(arm, sympy.S.Zero) for arm in range(len(derivation.costs))]
    value = sympy.Add(*(derivation.costs[arm] * rate for arm, rate in explored.items()))
    if derivation.dual_value is not None and length([derivation.dual_value]) < length([value]):
        value = derivation.dual_value
    require_short([value, *(relation.slack for relation in derivation.made)])
    if not all(relation.holds_at(derivation.point) for relation in derivation.made):
        raise NoClosedFormError(
            "theta is too near a change of the binding constraints to tell which they are"
        )
    theta = theta.copy()
    theta.flags.writeable = False
    form = ClosedForm(
        value=sympy.oo if sympy.oo in rates else value,
        rates=sympy.Tuple(*rates),
        conditions=conditions_of(derivation),
        symbols=vocabulary.notation.symbols,
        arms=declaration.signature.arms,
        theta=theta,
        caveats=tuple(derivation.caveats),
        _labels=vocabulary.labels,
        question=question.asked if isinstance(question, Identification) else None,
    )
    compare_at_theta(form, derivation, problem, bracket)
    return form, derivation


def derive(vocabulary: Vocabulary, theta: Floats, question: Question) -> ClosedForm:
    form, derivation = derive_at(vocabulary, question, theta, vocabulary.values)
    form = narrowed(form, derivation, lambda *place: derive_at(vocabulary, question, *place)[0])
    compare_nearby(form, derivation)
    return form
