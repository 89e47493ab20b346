"""Narrows the conditions of a formula on a curved model, wherever samples show it to fail.

The formula that is derived at such a sample has a condition which θ fails. That is a border
between the two formulas, so its opposite is taken as the condition that was missing.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from lbtool.errors import LbtoolError
from lbtool.formulas.branches import sides
from lbtool.formulas.closed_form import ClosedForm, NoClosedFormError
from lbtool.formulas.conditions import conditions_of
from lbtool.formulas.derivation import Derivation
from lbtool.formulas.determinants import length
from lbtool.formulas.evaluation import Condition, numeric
from lbtool.formulas.pieces import short
from lbtool.formulas.relations import Relation
from lbtool.formulas.sampling import Region, draw
from lbtool.formulas.vocabulary import Values
from lbtool.numerics import Floats
from lbtool.routes.solver import Solver
from lbtool.separation.oracle import Effort
from lbtool.tolerances import PARAM_SPREAD, WIDEST_AGREEMENT

# Samples at the model's own Params, and at each of some other values of them.
_SAMPLES, _FEWER_SAMPLES, _OTHER_VALUES = 40, 8, 4
_MOST_ADDED = 16

Derive = Callable[[Floats, Values], ClosedForm]


def _failures_at(
    form: ClosedForm, derivation: Derivation, values: Values, count: int, seed: int
) -> Iterator[Floats]:
    """Samples within the conditions at which the rates are undefined, or miss some λ."""
    vocabulary = derivation.vocabulary
    solver = Solver(vocabulary.declaration_at(values), derivation.instance.question)
    known = vocabulary.replacements(vocabulary.latents_in_theta(derivation.point), values)
    condition = Condition(form.conditions.xreplace(known), form.symbols)
    rates_at = numeric(form.rates.xreplace(known), form.symbols)
    example = form.theta if values == vocabulary.values else None
    region = Region(condition, condition.linear_part, example)
    for sample in itertools.islice(draw(solver.declaration, region, count, seed), count):
        with suppress(LbtoolError):
            problem = solver.locate(sample.theta)
            rates = np.array(rates_at(problem.instance.theta), float)
            # Next to a tie, the solver may take other arms for the best than the conditions do.
            if (problem.instance.answer == derivation.instance.answer).all() and (
                not np.isfinite(rates).all()
                or problem.nearest(rates.clip(0), Effort.QUICK, cutoff=1 - WIDEST_AGREEMENT)
            ):
                yield problem.instance.theta


def _failure(form: ClosedForm, derivation: Derivation, seed: int) -> tuple[Floats, Values] | None:
    vocabulary, rng = derivation.vocabulary, np.random.default_rng(seed)
    own = vocabulary.values
    others = (vocabulary.values_near(own, PARAM_SPREAD, rng) for _ in range(_OTHER_VALUES))
    for values in [own, *others] if own else [own]:
        count = _SAMPLES if values is own else _FEWER_SAMPLES
        with suppress(LbtoolError):
            for theta in _failures_at(form, derivation, values, count, seed):
                return theta, values
    return None


def _halfway(derivation: Derivation, theta: Floats, values: Values) -> Relation:
    """A limit on the mean or the Param that differs most at the failure."""
    vocabulary, point = derivation.vocabulary, derivation.point
    there: dict[Any, float] = {derivation.mean(p): mean for p, mean in enumerate(theta)}
    there |= {vocabulary.named[name]: value for name, value in values.items()}
    furthest = max(there, key=lambda part: abs(there[part] - point(part)))
    start, step = point(furthest), there[furthest] - point(furthest)
    limits = (short(start + step / 2, digits) for digits in range(1, 18))
    limit = next(limit for limit in limits if abs(limit - start - step / 2) <= abs(step) / 4)
    return Relation(limit - furthest if step > 0 else furthest - limit)


def _border(derivation: Derivation, derive: Derive, theta: Floats, values: Values) -> Relation:
    """A relation that holds where the formula was derived, and not at the failure."""
    opposites = []
    with suppress(LbtoolError):
        for test in sympy.And.make_args(derive(theta, values).conditions) - {sympy.true}:
            greater, lesser, sense = sides(test)
            opposites += Relation(greater - lesser, sense).opposites()
    borders = [way for way in opposites if way.holds_at(derivation.point)]
    if not borders:
        return _halfway(derivation, theta, values)
    return min(borders, key=lambda way: (length([way.slack]), str(way)))


def narrowed(form: ClosedForm, derivation: Derivation, derive: Derive) -> ClosedForm:
    """`derive` gives the formula at another θ and other values of the Params."""
    if not derivation.is_curved or form.value is sympy.oo:
        return form
    for added in range(_MOST_ADDED):
        if (failure := _failure(form, derivation, added)) is None:
            return form
        derivation.record(_border(derivation, derive, *failure))
        form = replace(form, conditions=conditions_of(derivation))
    raise NoClosedFormError(
        "a formula fits here, but no conditions were found within which it fits every sample"
    )
