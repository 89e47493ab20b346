"""Pieces of Θ and of Λ(θ), as exact relations in the unknowns that their equations leave."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from lbtool.formulas.closed_form import NoClosedFormError
from lbtool.formulas.derivation import Derivation
from lbtool.formulas.equations import Equations, slopes
from lbtool.formulas.notation import number
from lbtool.formulas.point import Point
from lbtool.formulas.relations import Relation, tidy
from lbtool.geometry.linear_systems import System
from lbtool.model.compiled import BELOW, EQUAL, CompiledModel
from lbtool.numerics import Floats
from lbtool.questions.instance import Path
from lbtool.tolerances import CURVED_POINT, EXACT_POINT, LOCAL_POINT


def short(value: float, digits: int) -> Any:
    return number(float(f"{value:.{digits}g}"))


class Pieces:
    """`model` is the numerical one. λ meets Θ's equations and the pins by construction."""

    def __init__(self, derivation: Derivation, model: CompiledModel) -> None:
        self.derivation, self.model = derivation, model
        self.exact, instance = derivation.vocabulary.alternative, derivation.instance
        # Curves, and a divergence that is not convex, are left to a less precise solver.
        self.precision = EXACT_POINT if model.signature.families.are_convex else LOCAL_POINT
        if not model.is_linear:
            self.precision = CURVED_POINT
        own = derivation.vocabulary.exact.columns
        self._units = dict(zip([*own, *self.exact.columns], 2 * model.units.tolist(), strict=True))
        unknowns = [symbol for symbol in self.exact.columns if symbol not in own]
        self.equations = Equations(unknowns, derivation, self.point(instance.point))
        pinned = np.flatnonzero(instance.pinned).tolist()
        pins = [Relation(self.exact.columns[p] - derivation.means[p], EQUAL) for p in pinned]
        self._solved = {row for row in self.exact.root if row.sense == EQUAL and self._add(row)}
        self._pins = [row for row in pins if not self._add(row)]
        self.unknowns = self.equations.free
        self.columns = [self.equations.reduced(symbol) for symbol in self.exact.columns]
        self._reduced: dict[Any, Any] = {}
        self._linear: dict[Any, tuple[dict[Any, Any], Any, Floats]] = {}

    def _add(self, row: Relation) -> bool:
        return self.equations.add(row.slack)

    def point(self, columns: Floats) -> Point:
        """θ, with these values for λ."""
        point, values = self.derivation.point, zip(self.exact.columns, columns, strict=True)
        return point.moved({s: value for s, value in values if s not in point.values})

    def reduced(self, expression: Any) -> Any:
        if expression not in self._reduced:
            self._reduced[expression] = self.equations.reduced(expression)
        return self._reduced[expression]

    def leads(self, rival: int) -> list[Any]:
        rewards = self.derivation.compared(self.exact.rewards)
        regions = self.derivation.instance.regions
        own = self.reduced(rewards[regions.winners[rival]]) - number(regions.margin)
        ahead = (own - self.reduced(rewards[x]) for x in regions.beaten[rival])
        return list(dict.fromkeys(map(tidy, ahead)))

    def rows(self, path: Path) -> list[Relation]:
        rows = [row for row in self.exact.piece(path) if row not in self._solved]
        reduced = (Relation(self.reduced(slack), sense) for slack, sense in self._pins + rows)
        return [row for row in dict.fromkeys(reduced) if not row.is_trivial]

    def confusing(self, rival: int, path: Path) -> list[Relation]:
        sense = int(self.derivation.instance.regions.sense(rival))
        return [Relation(lead, sense) for lead in self.leads(rival)] + self.rows(path)

    def require_whole(self, path: Path) -> None:
        """A point that meets the rows of a path is in Θ only if every disjunction is decided."""
        model, decided = self.model, {index for kind, index, _ in path if kind == "choice"}
        if not all(decided.issuperset(model.block_choices[block]) for block in model.blocks(path)):
            raise NoClosedFormError("the solver left a disjunction undecided")

    def is_active(self, row: Relation, point: Point, unknowns: Sequence[Any]) -> bool:
        found = slopes(row.slack, unknowns)
        reach = sum(abs(point(slope)) * self._units[symbol] for symbol, slope in found.items())
        means = self.exact.columns[: len(self.derivation.theta)]
        size = max(self.derivation.size, *(abs(point.values.get(mean, 0)) for mean in means))
        return row.sense == EQUAL or point(row.slack) <= self.precision * reach * size

    def linear(self, expression: Any) -> tuple[dict[Any, Any], Any, Floats]:
        """The coefficients of the unknowns, the constant, and all of them as numbers."""
        if expression not in self._linear:
            found, point = slopes(expression, self.unknowns), self.derivation.point
            if any(not slope.free_symbols.isdisjoint(self.unknowns) for slope in found.values()):
                raise NoClosedFormError("the model is linear only at these values of its Params")
            constant = tidy(expression.xreplace(dict.fromkeys(self.unknowns, sympy.S.Zero)))
            numbers = [point(found[s]) * self._units[s] if s in found else 0 for s in self.unknowns]
            numbers.append(abs(point.sign(constant)) * point(constant) / self.derivation.size)
            self._linear[expression] = found, constant, np.array(numbers, float)
        return self._linear[expression]

    def system(self, rows: Sequence[Relation]) -> System:
        """The rows at θ. Its columns are the unknowns, each in units of its `scales`."""
        table = np.reshape([self.linear(r.slack)[2] for r in rows], (-1, len(self.unknowns) + 1))
        senses = np.array([row.sense for row in rows], np.int64)
        return System(-table[:, :-1], table[:, -1], senses).normalised()

    @property
    def scales(self) -> Floats:
        return np.array([self._units[symbol] for symbol in self.unknowns]) * self.derivation.size

    def columns_at(self, position: Floats) -> Floats:
        """All of the model's columns, at a point of a `system`."""
        table = np.array([self.linear(column)[2] for column in self.columns])
        return table @ np.append(position, 1) * self.derivation.size

    def set_rewards(self) -> None:
        """Rewards that use latent variables are explicit in θ only while θ stays in its piece."""
        derivation, vocabulary = self.derivation, self.derivation.vocabulary
        rewards, point = vocabulary.exact.rewards, derivation.point
        hidden = [symbol for symbol in vocabulary.hidden if symbol in derivation.equations.free]
        reduced = list(map(derivation.equations.reduced, rewards))
        if all(reward.free_symbols.isdisjoint(hidden) for reward in reduced):
            derivation.set_rewards(rewards)
            return
        self.require_whole(derivation.instance.path)
        piece = vocabulary.exact.piece(derivation.instance.path)
        rows = [Relation(derivation.equations.reduced(slack), sense) for slack, sense in piece]
        equations = Equations(hidden, derivation, point)
        for row in sorted(rows, key=lambda row: row.sense != EQUAL):
            if row.sense != BELOW and self.is_active(row, point, hidden):
                equations.add(row.slack)
        for symbol in equations.free.copy():
            equations.add(symbol - short(point(symbol), 9))
        for slack, sense in rows:
            derivation.assume(equations.reduced(slack), sense)
        for symbol in np.array(vocabulary.exact.columns)[self.model.integer]:
            if symbol in vocabulary.hidden:
                whole = equations.reduced(derivation.equations.reduced(symbol))
                derivation.assume(whole - round(point(symbol)), EQUAL)
        derivation.set_rewards(list(map(equations.reduced, reduced)))
