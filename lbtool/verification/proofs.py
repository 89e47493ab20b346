"""Proves a SymPy conjecture by covering its region with derived formulas.

At a point of a cell, the conjecture and a derived formula each take one smooth branch under some
relations. If the branches are equal, the conjecture is proved where those relations hold. The
rest of the cell, borders and ties included, is split into new cells. The points only steer this:
a cell is dropped only on an exact proof that it is empty.

Where the proof fails, the solver tests the point. A fault in a cell of lower dimension than the
region, which is a tie or a border, is an exception and no counterexample.
"""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy
from sympy.core.relational import Relational

from lbtool.errors import LbtoolError
from lbtool.formulas.branches import Branches, UndefinedError, sides
from lbtool.formulas.closed_form import ClosedForm
from lbtool.formulas.derive import MOST_PARAMETERS, derive_at
from lbtool.formulas.determinants import length
from lbtool.formulas.evaluation import adopted
from lbtool.formulas.notation import number
from lbtool.formulas.point import Point
from lbtool.formulas.relations import Assumptions, Relation, is_rational, tidy
from lbtool.formulas.vocabulary import Values, Vocabulary
from lbtool.model.compiled import BELOW, EQUAL
from lbtool.numerics import Floats, Mask
from lbtool.questions.question import Question
from lbtool.verification.cells import Cell
from lbtool.verification.verdict import Counterexample, located

_MOST_CELLS, _MOST_FORMS, _MOST_GAPS, _MOST_COMPARED = 4000, 150, 12, 3000


class _GapError(Exception):
    """The conjecture is not proved around a point. It is `suspect` if it could be wrong there."""

    def __init__(self, reason: str, suspect: bool = False) -> None:
        super().__init__(reason)
        self.suspect = suspect


class _ElsewhereError(Exception):
    """The point is outside the region, though others of its cell may be inside."""


@dataclass
class Proof:
    """The conjecture is proved wherever all relations of one of the `parts` hold."""

    parts: list[list[Relation]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    forms: list[tuple[ClosedForm, Mask]] = field(default_factory=list)
    counterexample: Counterexample | None = None
    exception: Counterexample | None = None

    def covers(self, vocabulary: Vocabulary, theta: Floats, values: Values) -> bool:
        used = sympy.Tuple(*(r.slack for part in self.parts for r in part)).free_symbols
        if not used.isdisjoint(vocabulary.hidden + vocabulary.latents):
            theta = vocabulary.guide_at(values).general.place(theta).point
        point = vocabulary.point(theta, values)
        return any(all(relation.holds_at(point) for relation in part) for part in self.parts)


def _exact(expression: Any, symbols: Sequence[Any]) -> Any:
    """Each float is the decimal that was typed, or the fraction that it was rounded from."""
    expression = adopted(sympy.S(expression), symbols)
    floats = expression.atoms(sympy.Float)
    typed = {
        f: number(float(f), 0.0) if f == sympy.Float(float(f)) else sympy.Rational(f)
        for f in floats
    }
    return expression.xreplace(typed)


def _is_polynomial(test: Any) -> bool:
    if not isinstance(test, Relational) or test.rel_op == "!=":
        return False
    return all(map(is_rational, test.args)) and all(p.exp > 0 for p in test.atoms(sympy.Pow))


def _are_equal(left: Any, right: Any) -> bool:
    if left == right or left.is_infinite or right.is_infinite:
        return bool(left == right)
    if length([left, right]) > _MOST_COMPARED:
        return False
    return bool(sympy.expand(sympy.numer(sympy.together(left - right))) == 0)


class Prover:
    """`refutes` tests the conjecture numerically at a θ where it could not be proved."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        question: Question,
        value: list[Any],
        rates: list[Any],
        region: list[Any],
        refutes: Callable[[Floats, Values], Counterexample | None],
    ) -> None:
        self._vocabulary, self._refutes, symbols = vocabulary, refutes, vocabulary.symbols
        self._value, self._rates = ([_exact(e, symbols) for e in part] for part in (value, rates))
        self._region = [t for part in region for t in sympy.And.make_args(_exact(part, symbols))]
        self._question, self._proof, self._rng = question, Proof(), np.random.default_rng(0)
        # The first fault that was found in a cell of each dimension.
        self._faults: dict[int, Counterexample] = {}

    def _whole(self) -> Cell:
        vocabulary, facts = self._vocabulary, self._vocabulary.exact.root.copy()
        means, families = vocabulary.notation.symbols, vocabulary.notation.signature.families
        for p, mean in enumerate(means):
            for sign, end in ((1, families[p].low), (-1, families[p].high)):
                if np.isfinite(end) and not families[p].is_mean(np.array(end)):
                    facts.append(Relation(sign * (mean - number(end)), BELOW))
        for greater, lesser, sense in map(sides, filter(_is_polynomial, self._region)):
            facts.append(Relation(tidy(greater - lesser), sense))
        params = [vocabulary.named[name] for name in vocabulary.values]
        order = [*vocabulary.hidden, *means[::-1], *vocabulary.latents, *params]
        return Cell(order, tuple(facts), tuple(vocabulary.exact.disjunctions))

    def _place(self, point: Point) -> tuple[Floats, Values]:
        vocabulary = self._vocabulary
        theta = np.array(list(map(point, vocabulary.notation.symbols)))
        values = {name: point(vocabulary.named[name]) for name in vocabulary.values}
        return theta.clip(*vocabulary.notation.signature.families.ends), values

    def _derive(self, theta: Floats, values: Values) -> tuple[ClosedForm, Mask]:
        if len(self._proof.forms) >= _MOST_FORMS:
            raise _GapError(f"it would take more than {_MOST_FORMS} derived formulas", True)
        try:
            form, derivation = derive_at(self._vocabulary, self._question, theta, values)
        except LbtoolError as error:
            cause = str(error.args[0]).splitlines()[0].rstrip(".")
            raise _GapError(f"no formula was derived: {cause}", True) from None
        if form.caveats:
            raise _GapError("the derived formula has a caveat", True)
        self._proof.forms.append((form, derivation.instance.costs == 0))
        return self._proof.forms[-1]

    def _form_at(self, cell: Cell, point: Point) -> tuple[ClosedForm, Mask]:
        for known in self._proof.forms:
            with suppress(UndefinedError):
                if Branches(Assumptions(point), cell.solved).truth(known[0].conditions):
                    return known
        return self._derive(*self._place(point))

    def _compare(self, cell: Cell, assumptions: Assumptions, branches: Branches) -> None:
        for claimed in self._value:
            branches.value(claimed)
        form, is_free = self._form_at(cell, assumptions.point)
        if not branches.truth(form.conditions):
            raise _GapError("the derived formula's conditions fail, to within rounding", True)
        pairs = [(claimed, form.value) for claimed in self._value]
        are_shares = form.question and _are_equal(sympy.Add(*self._rates), sympy.S.One)
        scale = form.value if are_shares else 1
        pairs += [
            (rate * scale, form.rates[x]) for x, rate in enumerate(self._rates) if not is_free[x]
        ]
        written_out = Branches(assumptions, cell.solved, expand=True)
        for pair in pairs:
            if not any(_are_equal(*map(way.value, pair)) for way in (branches, written_out)):
                raise _GapError("it was not found equal to the derived formula", True)

    def _is_in_region(self, assumptions: Assumptions, branches: Branches, given: set) -> bool:
        """Outside a relation of the region there is nothing to prove, so it is `given`."""
        for test in self._region:
            is_plain = isinstance(test, Relational) and test.rel_op != "!="
            if is_plain and (relation := branches.relation(test)) is not None:
                given.update({relation} - assumptions.made.keys())
                assumptions.record(relation)
                if not relation.holds_at(assumptions.point):
                    raise _ElsewhereError
            elif not branches.truth(test):
                return False
        return True

    def _dimension(self, cell: Cell) -> int:
        return cell.dimension(self._vocabulary.symbols)

    def _test(self, cell: Cell, point: Point) -> None:
        dimension = self._dimension(cell)
        if dimension not in self._faults and (fault := self._refutes(*self._place(point))):
            self._faults[dimension] = fault

    def _visit(self, cell: Cell, point: Point) -> list[Cell]:
        """The cells that are left of this one."""
        assumptions, given, left = Assumptions(point), set[Relation](), []
        branches = Branches(assumptions, cell.solved)
        try:
            if self._is_in_region(assumptions, branches, given):
                self._compare(cell, assumptions, branches)
                means = [s for s in cell.solved if s in self._vocabulary.symbols]
                equations = [Relation(s - cell.solved[s], EQUAL) for s in means]
                self._proof.parts.append([*equations, *assumptions.made])
        except _ElsewhereError:
            left.append(cell.within(assumptions.made))
        except (_GapError, UndefinedError) as gap:
            inside = cell.within(assumptions.made).reduced()
            if inside is not None and len(inside.solved) > len(cell.solved):
                left.append(inside)
            elif inside is not None:
                self._proof.gaps.append(f"At {located(*self._place(point))}, {gap}.")
                if getattr(gap, "suspect", False):
                    self._test(cell, point)
        for relation in assumptions.made:
            if relation not in given and relation not in cell.facts:
                left += [cell.within([way]) for way in relation.opposites()]
            cell = cell.within([relation])
        return left

    def run(self, example: Floats | None = None) -> Proof:
        """The first formula is derived at the example, if there is one."""
        proof = self._proof
        if len(self._vocabulary.notation.symbols) > MOST_PARAMETERS:
            proof.gaps.append(f"Formulas are derived for at most {MOST_PARAMETERS} parameters.")
            return proof
        if not self._vocabulary.guide_at(self._vocabulary.values).model.is_linear:
            proof.gaps.append("The model is not linear, so every derived formula has a caveat.")
            return proof
        if example is not None:
            with suppress(_GapError):
                self._derive(example, self._vocabulary.values)
        widest = self._cover()
        proof.counterexample = self._faults.get(widest)
        proof.exception = self._faults.get(max(self._faults, default=0))
        return proof

    def _cover(self) -> int:
        """Returns the dimension of the region, or more if the search stopped before it knew."""
        gaps, waiting, widest = self._proof.gaps, deque([self._whole()]), 0
        for _ in range(_MOST_CELLS):
            if not waiting or len(gaps) >= _MOST_GAPS:
                break
            if widest in self._faults and all(self._dimension(c) <= widest for c in waiting):
                break
            if (cell := waiting.popleft().reduced()) is None:
                continue
            if cell.cases:
                waiting.extendleft(cell.options())
                continue
            widest = max(widest, self._dimension(cell))
            if (point := cell.point(self._rng)) is None:
                gaps.append("In one part no theta was found, nor a proof that it is empty.")
            else:
                waiting.extend(self._visit(cell, point))
        if waiting:
            gaps.append(f"The search stopped at its limit of {_MOST_CELLS:,} parts.")
        return max([widest, *map(self._dimension, waiting)])
