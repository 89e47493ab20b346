"""Gaussian means on a subspace, where each explored arm measures its own direction of it.

Up to what is pinned, the lead of a rival y is then Σ_k a[y, k] times what arm k measures. Its
constraint, Σ_k a[y, k]² σ_k² / c_k ≤ Δ_y² / 2, is linear in the reciprocals of the rates.
"""

from typing import Any

import networkx as nx
import numpy as np
import sympy
from scipy.optimize import linear_sum_assignment

from lbtool.formulas.closed_form import NoClosedFormError
from lbtool.formulas.derivation import Derivation
from lbtool.formulas.implication import combination
from lbtool.formulas.notation import number
from lbtool.formulas.pieces import Pieces
from lbtool.formulas.program import Rows, assume_regular, require_short, solve_square
from lbtool.formulas.relations import tidy
from lbtool.model.compiled import BELOW
from lbtool.numerics import Floats, Ints
from lbtool.results.confusing_set import listed
from lbtool.solving.bracket import Bracket
from lbtool.tolerances import FORMULA_SHARE, FORMULA_ZERO, TINY


class _Basis:
    """What the explored arms measure, and then as many unknowns as it takes to span them all."""

    def __init__(self, pieces: Pieces, explored: list[int]) -> None:
        self._pieces, self._explored, derivation = pieces, explored, pieces.derivation
        self.seen: list[dict[int, Any]] = [{} for _ in derivation.costs]
        for p, samples in enumerate(derivation.seen_by):
            for arm in samples if self._slopes(pieces.columns[p]) else ():
                self.seen[arm][p] = samples[arm] / number(derivation.notation.variances[p])
        measured = [self._slopes(pieces.columns[min(self.seen[k])]) for k in explored]
        arms = listed([derivation.signature.arms[k] for k in explored])
        if any(combination(measured[:k], row) is not None for k, row in enumerate(measured)):
            raise NoClosedFormError(
                f"the explored arms {arms} are linearly dependent, so their rates solve a system "
                "of polynomial equations"
            )
        units = [{unknown: 1} for unknown in pieces.unknowns]
        self._inverse = {s: combination(measured + units, {s: 1}) or [] for s in pieces.unknowns}
        for row in self._inverse.values():
            derivation.assume_defined(row)
        self.variances = {}
        for k in explored:
            rows = {p: self.coordinates(pieces.columns[p]) for p in self.seen[k]}
            if any(set(row) != {k} for row in rows.values()):
                raise NoClosedFormError(f"one of the explored arms {arms} measures two directions")
            self.variances[k] = 1 / sum(self.seen[k][p] * rows[p][k] ** 2 for p in rows)

    def _slopes(self, expression: Any) -> dict[Any, Any]:
        return self._pieces.linear(expression)[0]

    def coordinates(self, expression: Any) -> dict[int, Any]:
        """By explored arm; the directions that no such arm measures have negative keys."""
        keys = [*self._explored, *range(-len(self._inverse), 0)]
        slopes = self._slopes(expression).items()
        sums = (sympy.Add(*(a * self._inverse[s][j] for s, a in slopes)) for j in range(len(keys)))
        return {key: entry for key, entry in zip(keys, map(tidy, sums), strict=True) if entry != 0}


def _leads(pieces: Pieces, basis: _Basis) -> Rows:
    """The coordinates of each rival's lead, for those that can win."""
    leads = {}
    for y in pieces.derivation.instance.regions.rivals.tolist():
        lead, *others = pieces.leads(y)
        if others or min(row := basis.coordinates(lead), default=0) < 0:
            arm = pieces.derivation.instance.label(pieces.derivation.instance.regions.arm(y))
            raise NoClosedFormError(f"the explored arms do not measure the lead of arm {arm!r}")
        leads[y] = row
    return {y: row for y, row in leads.items() if row}


def _tight(bracket: Bracket, squares: Floats) -> list[int]:
    """The binding rivals, heaviest first, without those whose constraints repeat others'."""
    weights = np.zeros(len(squares))
    for cut, weight in bracket.binding:
        weights[cut.rival] += weight
    tight: list[int] = []
    for y in np.argsort(-weights, kind="stable")[
        : (weights > FORMULA_SHARE * weights.max()).sum()
    ].tolist():
        if np.linalg.matrix_rank(squares[[*tight, y]], rtol=FORMULA_ZERO) > len(tight):
            tight.append(y)
    return tight


def _reciprocals(
    derivation: Derivation, rows: Rows, budgets: dict[int, Any], squares: Floats, explored: Ints
) -> tuple[dict[int, Any], dict[int, int]]:
    """1 / c for each explored arm, and for each tight rival an arm whose price sets its weight."""
    rivals = list(rows)
    pairs = linear_sum_assignment(-np.log(squares[rivals][:, explored] + TINY))
    matched = {rivals[i]: int(explored[k]) for i, k in zip(*pairs, strict=True)}
    # An arm can move if no constraint is matched to it, or if its constraint holds one that can.
    follows = nx.DiGraph([(k, matched[y]) for y in rivals for k in rows[y]])
    spare = set(explored.tolist()) - set(matched.values())
    loose = spare.union(*(nx.descendants(follows, k) for k in spare if k in follows))
    fixed = {k: y for y, k in matched.items() if k not in loose}
    reciprocals, _, determinants = solve_square(rows, budgets, fixed)
    assume_regular(derivation, determinants)
    for y in [y for y in rivals if matched[y] in loose]:
        shared = [k for k in rows[y] if k in loose]
        if any(k in reciprocals for k in shared):
            break
        left = budgets[y] - sum(a * reciprocals[k] for k, a in rows[y].items() if k not in loose)
        # Minimising Σ Δ c on this one constraint makes c proportional to the root of a / Δ.
        roots = {
            k: sympy.sqrt(sympy.factor(rows[y][k])) * sympy.sqrt(derivation.costs[k])
            for k in shared
        }
        total = sympy.Add(*roots.values())
        reciprocals |= {k: left * roots[k] / (rows[y][k] * total) for k in shared}
    else:
        if len(reciprocals) == len(explored):
            return reciprocals, matched
    arms = listed([derivation.instance.label(derivation.instance.regions.arm(y)) for y in rivals])
    raise NoClosedFormError(
        f"the binding rivals {arms} share explored arms, whose rates solve a system of "
        "polynomial equations"
    )


def _assume_inside(pieces: Pieces, basis: _Basis, step: dict[int, Any]) -> None:
    """The λ that is this step from θ lies strictly within the model's inequalities."""
    derivation, own = pieces.derivation, pieces.derivation.vocabulary.exact.columns
    at_theta = dict(zip(pieces.exact.columns, own, strict=True))
    for row in pieces.rows(()):
        start = derivation.equations.reduced(row.slack.xreplace(at_theta))
        moves = (entry * step.get(k, 0) for k, entry in basis.coordinates(row.slack).items())
        if not pieces.linear(row.slack)[0] and row.holds_at(derivation.point):
            derivation.assume(*row)
            continue
        slack = start + sympy.Add(*moves)
        if slack.has(*derivation.vocabulary.hidden) or derivation.point.sign(slack) <= 0:
            raise NoClosedFormError("a confusing parameter runs into a bound or an inequality")
        derivation.assume(slack, BELOW)


def derive_design(pieces: Pieces, bracket: Bracket) -> dict[int, Any]:
    derivation = pieces.derivation
    costs, deficits = derivation.costs, derivation.deficits
    spent = bracket.rates * derivation.instance.costs
    explored = np.flatnonzero(spent > FORMULA_SHARE * spent.max())
    basis = _Basis(pieces, explored.tolist())
    if not (a := _leads(pieces, basis)):
        return {}
    rows = {y: {k: v**2 * basis.variances[k] for k, v in a[y].items()} for y in a}
    squares = np.zeros((len(deficits), len(costs)))
    for y, row in rows.items():
        squares[y, list(row)] = list(map(derivation.point, row.values()))
    budgets = {y: deficits[y] ** 2 / 2 for y in a}
    tight = {y: rows[y] for y in _tight(bracket, squares)}
    reciprocals, matched = _reciprocals(derivation, tight, budgets, squares, explored)

    columns = {k: {y: tight[y][k] for y in tight if k in tight[y]} for k in reciprocals}
    prices = {k: costs[k] / reciprocals[k] ** 2 for k in reciprocals}
    weights, coupled, determinants = solve_square(columns, prices, matched)
    assume_regular(derivation, determinants)
    derivation.dual_value = sympy.Add(*(sympy.factor_terms(weights[y]) * budgets[y] for y in tight))
    for y in coupled:
        derivation.assume_at_least(weights[y], sympy.S.Zero)
    for k in reciprocals:
        if any(len(tight[y]) > 1 for y in columns[k]):
            derivation.assume(reciprocals[k], BELOW)
    # The λ of a tight rival y moves what arm k measures by 2 steps[y][k] / Δ_y.
    steps = {
        y: {k: v * basis.variances[k] * reciprocals[k] for k, v in a[y].items()} for y in tight
    }
    for y in tight:
        for entry in a[y].values():
            if not derivation.sign(entry):
                raise NoClosedFormError("a coefficient vanishes at just these values of the Params")
        _assume_inside(pieces, basis, {k: 2 * step / deficits[y] for k, step in steps[y].items()})
    for y in a.keys() - tight.keys():
        used = sympy.Add(*(entry * reciprocals[k] for k, entry in rows[y].items()))
        derivation.assume_at_least(budgets[y], used)
    for x in sorted(set(np.flatnonzero(derivation.instance.costs).tolist()) - reciprocals.keys()):
        worth = sympy.S.Zero
        for p, precision in basis.seen[x].items():
            seen = basis.coordinates(pieces.columns[p]).items()
            moves = {y: sum(v * steps[y].get(k, 0) for k, v in seen) for y in tight}
            worth += precision * sympy.Add(*(weights[y] * moves[y] ** 2 for y in tight))
        require_short([worth])
        derivation.assume_at_least(costs[x], worth)
    return {k: 1 / reciprocal for k, reciprocal in reciprocals.items()}
