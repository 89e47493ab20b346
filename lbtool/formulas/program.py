"""The LP over finitely many explicit λ, solved symbolically at its optimal basis."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import sympy
from scipy.optimize import linear_sum_assignment

from lbtool.formulas.closed_form import NoClosedFormError
from lbtool.formulas.derivation import Candidate, Derivation
from lbtool.formulas.determinants import determinant, length
from lbtool.formulas.point import Point
from lbtool.model.compiled import BELOW
from lbtool.numerics import Floats
from lbtool.numerics.linear_program import LinearProgram
from lbtool.tolerances import BASIS_CONDITION, FORMULA_NOISE, NEARBY, NUDGE, TINY

_MOST_COUPLED = 12
_MOST_TERMS = 100_000

Rows = dict[int, dict[int, Any]]


def _optimal_basis(information: Floats, gaps: Floats) -> list[tuple[int, int]]:
    """The tight rows, each paired with a basic arm that it depends on."""
    matrix = information / np.where(gaps > 0, gaps, np.inf)
    costs = 1 / matrix.max(axis=1)
    matrix *= costs[:, None]
    program = LinearProgram(is_scaled=True)
    program.restart(np.ones(len(gaps)))
    program.add_rows(matrix, costs / np.sqrt(costs.max() * costs.min()))
    if not program.run():
        raise NoClosedFormError("its linear program is too badly scaled to find the basis")
    rows, arms = program.basis()
    pairs = linear_sum_assignment(-np.log(matrix[np.ix_(rows, arms)] + TINY))
    return list(zip(rows[pairs[0]].tolist(), arms[pairs[1]].tolist(), strict=True))


def require_short(expressions: Sequence[Any]) -> None:
    if length(expressions) > _MOST_TERMS:
        raise NoClosedFormError(f"the formulas would run to over {_MOST_TERMS:,} terms")


def solve_square(
    rows: Rows, sides: dict[int, Any], pivots: dict[int, int]
) -> tuple[dict[int, Any], list[int], list[Any]]:
    """Solve Σ rows[pivots[j]][k] x[k] = sides[pivots[j]] block by block, expanding nothing.

    Returns x, the unknowns whose equation holds others too, and the blocks' determinants.
    """
    needs = nx.DiGraph([(k, j) for j, i in pivots.items() for k in rows[i] if k in pivots])
    blocks, solution, determinants = nx.condensation(needs), dict[int, Any](), []
    for block in nx.topological_sort(blocks):
        unknowns = sorted(blocks.nodes[block]["members"])
        if len(unknowns) > _MOST_COUPLED:
            raise NoClosedFormError(
                f"{len(unknowns)} rates are coupled in one linear system, and at most "
                f"{_MOST_COUPLED} are solved symbolically"
            )
        equations = [pivots[j] for j in unknowns]
        rest = [
            sides[i] - sympy.Add(*(a * solution[k] for k, a in rows[i].items() if k in solution))
            for i in equations
        ]
        square = [[rows[i].get(j, 0) for j in unknowns] for i in equations]
        whole = determinant(square)
        determinants += [whole] * (len(unknowns) > 1)
        for k, j in enumerate(unknowns):
            swapped = [[*r[:k], side, *r[k + 1 :]] for r, side in zip(square, rest, strict=True)]
            solution[j] = determinant(swapped) / whole
        require_short(list(solution.values()))
    return solution, [j for j in pivots if needs.in_degree(j) > 1], determinants


def assume_regular(derivation: Derivation, determinants: list[Any]) -> None:
    for whole in determinants:
        derivation.assume(whole if derivation.point(whole) > 0 else -whole, BELOW)


class Program:
    """min Σ rates·costs, such that each candidate gets information 1."""

    def __init__(self, derivation: Derivation, candidates: list[Candidate]) -> None:
        self._derivation = derivation
        self._rows = dict(enumerate(map(derivation.information, candidates)))
        self._pairs = self._basis() if candidates else []
        self.binding = [candidates[i] for i, _ in self._pairs]
        ones = dict.fromkeys(self._rows, sympy.S.One)
        self.rates, self._coupled, self._determinants = solve_square(
            self._rows, ones, {arm: i for i, arm in self._pairs}
        )
        self.weighted = np.array([not self.rates.keys().isdisjoint(s) for s in derivation.seen_by])

    def _numbers(self, point: Point) -> tuple[Floats, Floats]:
        derivation, rows = self._derivation, self._rows
        information = np.zeros((len(rows), len(derivation.costs)))
        for i, row in rows.items():
            information[i, list(row)] = list(map(point, row.values()))
        costs = np.array(list(map(point, derivation.costs)))
        return information, np.where(derivation.instance.costs > 0, costs, 0.0)

    def _basis(self) -> list[tuple[int, int]]:
        """Of several optimal bases, one that stays optimal on an open set next to θ."""
        point = self._derivation.point
        information, gaps = self._numbers(point)
        if not (np.isfinite(information).all() and information.any(axis=1).all()):
            raise NoClosedFormError("a confusing parameter lies at the edge of the family's range")
        nudged = self._numbers(point.beside(NUDGE))
        if np.isfinite(nudged[0]).all() and np.allclose(nudged[1], gaps, NEARBY, 0):
            pairs = _optimal_basis(*nudged)
            rows, arms = map(list, zip(*pairs, strict=True))
            square = information[np.ix_(rows, arms)]
            if np.linalg.cond(square / square.max(axis=0).clip(TINY)) < BASIS_CONDITION:
                rates = np.linalg.solve(square, np.ones(len(rows)))
                duals = np.linalg.solve(square.T, gaps[arms])
                if (
                    min(rates.min() / rates.max(), duals.min() / duals.max()) > -FORMULA_NOISE
                    and (information[:, arms] @ rates > 1 - FORMULA_NOISE).all()
                    and (duals @ information[rows] <= gaps * (1 + FORMULA_NOISE)).all()
                ):
                    return pairs
        return _optimal_basis(information, gaps)

    def numeric_rates(self) -> Floats:
        rates = np.zeros(len(self._derivation.costs))
        rates[list(self.rates)] = list(map(self._derivation.point, self.rates.values()))
        return rates.clip(0)

    def gathered(self, candidate: Candidate) -> Any:
        """The information that the rates gather against a candidate."""
        row = self._derivation.information(candidate)
        return sympy.Add(*(self.rates[arm] * row[arm] for arm in row if arm in self.rates))

    def assume_ruled_out(self, candidate: Candidate) -> None:
        for move in candidate.moves:
            if self.weighted[move.parameter] and self._derivation.direction(move) >= 0:
                self._derivation.assume_order(move)
        gathered = self.gathered(candidate)
        if all(gathered != self.gathered(binding) for binding in self.binding):
            require_short([gathered])
            self._derivation.assume_at_least(gathered, sympy.S.One)

    def assume_optimal(self) -> None:
        """The binding λ are confusing, and the rates and the dual weights are in order."""
        derivation = self._derivation
        for candidate in self.binding:
            for move in candidate.moves:
                if move.side or self.weighted[move.parameter]:
                    derivation.assume_order(move)
                elif derivation.seen_by[move.parameter]:
                    derivation.assume_finite(move)
            for relation in candidate.requires:
                derivation.assume(*relation)
        columns: Rows = {}
        for i, _ in self._pairs:
            for arm, entry in self._rows[i].items():
                columns.setdefault(arm, {})[i] = entry
        gaps = dict(enumerate(derivation.costs))
        duals, coupled, _ = solve_square(columns, gaps, dict(self._pairs))
        derivation.dual_value = sympy.Add(*duals.values())
        assume_regular(derivation, self._determinants)
        for signed in [self.rates[arm] for arm in self._coupled] + [duals[i] for i in coupled]:
            derivation.assume_at_least(signed, sympy.S.Zero)
        for arm in sorted(columns.keys() - self.rates.keys()):
            charge = sympy.Add(*(duals[i] * entry for i, entry in columns[arm].items()))
            require_short([charge])
            derivation.assume_at_least(gaps[arm], charge)
