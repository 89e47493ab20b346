"""Compares a derived formula with the solver, at θ and around it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import sympy

from lbtool.errors import InputError, ModelError, OutsideError
from lbtool.formulas.closed_form import ClosedForm, NoClosedFormError
from lbtool.formulas.derivation import Derivation
from lbtool.formulas.evaluation import Condition, numeric
from lbtool.geometry.interiors import Cell, Projector
from lbtool.geometry.linear_systems import restricted
from lbtool.numerics import Floats
from lbtool.numerics.deadline import Deadline
from lbtool.routes.problem import Problem
from lbtool.routes.solver import Solver
from lbtool.separation.oracle import Effort, Query
from lbtool.solving.bracket import Bracket
from lbtool.tolerances import EXACT_RTOL, NEARBY, SHARP_RTOL, VERY_NEARBY

# Points at the model's own Params, and at each of some other values of them.
_POINTS, _FEWER_POINTS, _OTHER_VALUES = 8, 2, 3


def _require_agreement(problem: Problem, bracket: Bracket, numbers: Any, where: str) -> None:
    value, rates, rtol = numbers[0], np.array(numbers[1:], float), problem.route.rtol
    if bracket.value * (1 - rtol) <= value <= bracket.upper * (1 + rtol):
        if math.isinf(value):
            return
        nearest = problem.nearest(rates.clip(0), Effort.QUICK, cutoff=1 - rtol)
        if nearest is None or nearest.information >= 1 - rtol:
            return
    raise NoClosedFormError(
        f"the formula read off the active constraints disagrees with the solver {where}"
    )


def compare_at_theta(
    form: ClosedForm, derivation: Derivation, problem: Problem, bracket: Bracket
) -> None:
    everything = sympy.Tuple(form.value, form.rates, form.conditions)
    if not everything.free_symbols <= set(derivation.vocabulary.symbols):
        raise NoClosedFormError("it would depend on a latent variable that theta leaves free")
    numbers = list(map(derivation.point, [form.value, *form.rates]))
    _require_agreement(problem, bracket, numbers, "at theta")


def _nearby(
    solver: Solver, theta: Floats, condition: Condition, share: float, count: int
) -> Iterator[Problem]:
    model, rng = solver.declaration.model, np.random.default_rng(0)
    if model.curves:
        for shifts in rng.uniform(0, NEARBY, (_FEWER_POINTS, len(theta))):
            problem = solver.project(theta * (1 - shifts), np.ones(len(theta)))
            if condition(problem.instance.theta):
                yield solver.posed(problem)
        return
    within = restricted(model, condition.linear_part)
    if (found := Projector(within).nearest(theta)) is not None:
        cell = Cell(within, *found, float(np.abs(theta).max()) or 1.0)
        for _ in range(count if cell.dimension else 0):
            if (position := cell.beside(cell.anchor, rng, condition, share)) is not None:
                with suppress(OutsideError):
                    yield solver.locate(cell.theta(position))


def compare_nearby(form: ClosedForm, derivation: Derivation) -> None:
    vocabulary, rng = derivation.vocabulary, np.random.default_rng(0)
    latents, own = vocabulary.latents_in_theta(derivation.point), vocabulary.values
    share = VERY_NEARBY if form.caveats else NEARBY
    others = [vocabulary.values_near(own, share, rng) for _ in range(_OTHER_VALUES if own else 0)]
    for values in [own, *others]:
        try:
            solver = Solver(vocabulary.declaration_at(values), derivation.instance.question)
        except (InputError, ModelError):
            continue
        known = vocabulary.replacements(latents, values)
        condition = Condition(form.conditions.xreplace(known), form.symbols)
        formulas = numeric(sympy.Tuple(form.value, *form.rates).xreplace(known), form.symbols)
        is_linear = solver.declaration.model.is_linear
        count = _POINTS if is_linear and not own else _FEWER_POINTS
        for problem in _nearby(solver, form.theta, condition, share, count):
            if problem.route.rtol <= EXACT_RTOL:
                bracket = problem.bracket(10 * SHARP_RTOL, Deadline())
            else:
                bracket = problem.solve(Query(problem.route.rtol, Effort.QUICK))
            where = "nearby, so theta is an exceptional point"
            _require_agreement(problem, bracket, formulas(problem.instance.theta), where)
