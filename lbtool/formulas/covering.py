"""Conditions on θ under which given rates rule out all of Λ(θ), and not just the binding λ.

The multipliers of an LP at this θ, solved for again exactly, prove a bound on a mean or the
emptiness of a piece wherever they keep their signs.
"""

from typing import Any

import numpy as np
import sympy

from lbtool.formulas.active_rows import shared_precisions
from lbtool.formulas.derivation import Candidate, Move
from lbtool.formulas.implication import combination
from lbtool.formulas.pieces import Pieces, short
from lbtool.formulas.program import Program
from lbtool.formulas.relations import Relation, tidy
from lbtool.model.compiled import AT_MOST, BELOW, EQUAL
from lbtool.numerics import Floats
from lbtool.results.confusing_set import listed
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.tolerances import FORMULA_BORDER, LP_FEASIBILITY

_MOST_NODES = 600
_MOST_CUTS = 8


class _InexactError(Exception):
    """The LP's multipliers have no exact counterpart."""


class Cover:
    def __init__(self, pieces: Pieces, brancher: Brancher, program: Program) -> None:
        self._derivation, self._pieces, self._program = pieces.derivation, pieces, program
        self._brancher, self._nodes = brancher, 0
        self._weights = self._derivation.samples(program.numeric_rates())
        self._short_of_binding = [row for one in program.binding for row in self._short_of(one)]

    def _short_of(self, candidate: Candidate) -> list[Relation]:
        """Past the tangent plane at a binding λ the information is at least 1. That row is of use
        if the plane does not turn as θ moves."""
        derivation = self._derivation
        moves = [move for move in candidate.moves if self._program.weighted[move.parameter]]
        where, steps = [move.parameter for move in moves], list(map(derivation.step, moves))
        if not all(map(derivation.direction, moves)):
            return []
        precisions = (
            [1] if len(moves) == 1 else shared_precisions(derivation, where, self._program.rates)
        )
        turns = [tidy(step / steps[0]) for step in steps]
        if precisions is None or any(turn.has(*derivation.notation.symbols) for turn in turns):
            return []
        terms = (
            precision * turn * (move.target - self._pieces.columns[move.parameter])
            for precision, turn, move in zip(precisions, turns, moves, strict=True)
        )
        slack = derivation.point.sign(steps[0]) * sympy.Add(*terms)
        return [Relation(derivation.equations.reduced(slack), BELOW)]

    def _combined(self, rows: list[Relation], duals: Floats, target: dict, unit: Any = None) -> Any:
        """The constant of the combination of rows whose coefficients are the target's.

        The row `unit` has the multiplier 1.
        """
        used = [rows[i] for i in np.flatnonzero(duals)]
        parts = [self._pieces.linear(row.slack) for row in used]
        columns = [{**part[0], "unit": int(r == unit)} for part, r in zip(parts, used, strict=True)]
        if (weights := combination(columns, {**target, "unit": int(unit is not None)})) is None:
            raise _InexactError
        for row, weight in zip(used, weights, strict=True):
            if row.sense != EQUAL and self._derivation.point.sign(weight) < 0:
                raise _InexactError
            if row.sense != EQUAL:
                self._derivation.assume(weight)
        self._derivation.assume_defined(weights)
        return tidy(sympy.Add(*(y * part[1] for y, part in zip(weights, parts, strict=True))))

    def _point_in(self, rows: list[Relation]) -> Floats | None:
        """A point that meets the strict rows strictly. If there is none, assume why not."""
        system = self._pieces.system(rows)
        marked, sense = [row for row in rows if row.sense == BELOW], AT_MOST
        if (found := system.least_relaxation(system.sense == BELOW)) is None:
            flipped = [Relation(-row.slack) for row in rows if row.sense == EQUAL]
            marked = rows = list(dict.fromkeys([Relation(row.slack) for row in rows] + flipped))
            system, sense = self._pieces.system(rows), BELOW
            found = system.least_relaxation(np.ones(len(rows)))
            assert found is not None
        elif found[0][-1] < -LP_FEASIBILITY:
            return found[0][:-1]
        # Fixing one multiplier at 1, and not their sum, keeps Params out of the denominators.
        heaviest = max(marked, key=lambda row: found[1][rows.index(row)])
        proof = Relation(-self._combined(rows, found[1], {}, heaviest), sense)
        if not proof.holds_at(self._derivation.point):
            raise _InexactError
        self._derivation.assume(*proof)
        return None

    def _corner(self, rows: list[Relation], point: Floats) -> Candidate:
        """How far each explored mean must move, whatever the others do."""
        pieces, derivation, moves = self._pieces, self._derivation, []
        system, theta = pieces.system(rows), derivation.theta
        sides = np.sign(point[: len(theta)] - theta) * (self._weights > 0)
        for p in np.flatnonzero(sides * ~derivation.instance.pinned).tolist():
            side = int(sides[p])
            slopes, constant, numbers = pieces.linear(side * pieces.columns[p])
            if (found := system.minimise(numbers[:-1])) is None:
                continue
            least = numbers @ np.append(found[0], 1) * derivation.size
            if least - side * theta[p] > FORMULA_BORDER * derivation.size:
                target = tidy(side * (constant - self._combined(rows, found[1], slopes)))
                moves.append(Move(p, target, side))
        return Candidate(tuple(move for move in moves if derivation.direction(move) > 0))

    def _halves(self, rival: int, corner: Candidate, point: Floats) -> list[Relation]:
        """Cut a piece across the mean on which its corner is furthest from one of its points."""
        derivation = self._derivation
        targets, theta = derivation.means.copy(), derivation.theta
        for move in corner.moves:
            targets[move.parameter] = move.target
        start, families = (
            np.array(list(map(derivation.point, targets))),
            derivation.signature.families,
        )

        def information(means: Floats) -> Floats:
            means = np.where(self._weights, means.clip(*families.ends), theta)
            return self._weights * families.divergence(theta, means)

        steps, known = (point[: len(theta)] - start) / 2, information(start)
        p = int((information(start + steps) - known).argmax())
        for _ in range(40):
            if information(start + steps / 2)[p] - known[p] > 1.2 - known.sum():
                steps /= 2
        share = short(steps[p] / derivation.instance.deficits[rival], 2)
        limit = targets[p] + share * derivation.deficits[rival]
        slack = derivation.equations.reduced(limit - self._pieces.columns[p])
        return [Relation(slack), Relation(-slack)]

    def _covers(self, rival: int, node: Node, cuts: tuple[Relation, ...] = ()) -> bool:
        brancher, derivation = self._brancher, self._derivation
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            return False
        rows = [*self._pieces.confusing(rival, node.path), *self._short_of_binding, *cuts]
        rows = list(dict.fromkeys(rows))
        if (position := self._point_in(rows)) is None:
            return True
        point, before = self._pieces.columns_at(position), derivation.made.copy()
        corner = self._corner(rows, point)
        if derivation.point(self._program.gathered(corner)) >= 1 - FORMULA_BORDER:
            self._program.assume_ruled_out(corner)
            return True
        derivation.made = before
        split = brancher.violated(brancher.pool, node, point, brancher.model.units)
        split = split or next(brancher.any_split(node, point), None)
        if split is not None:
            return all(self._covers(rival, brancher.descend(node, (way,))) for way in split)
        return len(cuts) < _MOST_CUTS and all(
            self._covers(rival, node, (*cuts, half)) for half in self._halves(rival, corner, point)
        )

    def assume_feasible(self) -> None:
        derivation, unproved = self._derivation, []
        for rival in derivation.instance.regions.rivals.tolist():
            before = derivation.made.copy()
            try:
                is_covered = self._covers(rival, self._brancher.root())
            except _InexactError:
                is_covered = False
            if not is_covered:
                derivation.made = before
                unproved.append(derivation.signature.arms[derivation.instance.regions.arm(rival)])
        if unproved:
            derivation.caveats.append(
                f"that the rates rule out every lambda won by these arms was only checked "
                f"numerically, near theta: {listed(unproved)}. Elsewhere within the conditions, "
                f"the formula is a lower bound on {derivation.instance.question.symbol}."
            )
