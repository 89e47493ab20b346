"""Reads a confusing parameter, as a function of θ, off the constraints that are active at it."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import sympy

from lbtool.formulas.closed_form import NoClosedFormError
from lbtool.formulas.derivation import Candidate, Derivation, Move
from lbtool.formulas.equations import Equations
from lbtool.formulas.notation import number
from lbtool.formulas.pieces import Pieces, short
from lbtool.formulas.point import Point
from lbtool.formulas.relations import Relation, is_rational, tidy
from lbtool.geometry.linear_systems import System
from lbtool.model.compiled import AT_MOST, BELOW, EQUAL
from lbtool.numerics import Floats
from lbtool.results.confusing_set import listed
from lbtool.separation.oracle import Alternative
from lbtool.tolerances import FORMULA_ZERO, NEARBY


class NotExplicitError(NoClosedFormError):
    """How a λ splits its move depends on the rates."""


def shared_precisions(
    derivation: Derivation, parameters: Sequence[int], explored: Collection[int]
) -> list[Any] | None:
    """Samples over variance for these Gaussian means, if all rates keep them in proportion."""
    if not derivation.signature.families.quadratic.all():
        return None
    table = [[derivation.seen_by[p].get(x, sympy.S.Zero) for p in parameters] for x in explored]
    first, *others = [row for row in table if any(entry != 0 for entry in row)]
    for row in others:
        if any(tidy(a * sum(first) - b * sum(row)) != 0 for a, b in zip(row, first, strict=True)):
            return None
    variances = derivation.notation.variances
    return [entry / number(variances[p]) for entry, p in zip(first, parameters, strict=True)]


def _settle_sliding(pieces: Pieces, equations: Equations, rival: int, rates: Floats) -> None:
    """Explored means that no row fixes are explicit only as a Gaussian projection."""
    derivation, signature = pieces.derivation, pieces.derivation.signature
    explored = np.flatnonzero(derivation.instance.counts(rates) > 0).tolist()
    means = {p: equations.reduced(pieces.columns[p]) for p in explored}
    sliding = [p for p in explored if not means[p].free_symbols.isdisjoint(equations.free)]
    if not sliding:
        return
    names = listed([f"theta[{signature.parameters[p]!r}]" for p in sliding])
    arm = signature.arms[derivation.instance.regions.arm(rival)]
    opening = f"the confusing parameter of arm {arm!r} is not explicit"
    if not pieces.model.is_linear:
        raise NotExplicitError(f"{opening}: the active constraints cannot be solved for {names}")
    precisions = shared_precisions(derivation, sliding, np.flatnonzero(rates > 0).tolist())
    if precisions is None:
        raise NotExplicitError(
            f"{opening}. No constraint fixes how its move is split among {names}, so the split "
            "is the root of an equation in the rates"
        )
    squares = ((means[p] - derivation.means[p]) ** 2 for p in sliding)
    distance = sympy.Add(*(a * b for a, b in zip(precisions, squares, strict=True)))
    for unknown in equations.free.copy():
        equations.add(distance.diff(unknown))


def _with_latents_settled(
    pieces: Pieces, equations: Equations, rows: list[Relation], point: Point, digits: int
) -> Equations:
    """A latent variable that is still free goes to one of its bounds, if that breaks no row."""
    model = pieces.model
    for j in range(model.parameter_count, len(model.names)):
        for end in filter(np.isfinite, (model.upper[j], model.lower[j])):
            trial = equations.copy(point)
            if equations.free and trial.add(pieces.columns[j] - number(end)):
                slacks = [trial.reduced(row.slack) for row in rows]
                if all(np.isfinite(point(s)) and point.sign(s) >= 0 for s in slacks):
                    equations = trial
    for unknown in equations.free.copy():
        equations.add(unknown - short(point(unknown), digits))
    return equations


def _way_in(pieces: Pieces, active: list[Relation]) -> dict[Any, Any]:
    """An exact direction from the point into its piece, along which the rival gains."""
    cone, width = pieces.system(active), len(pieces.unknowns)
    gains = -1.0 * (cone.sense == BELOW)
    both_ways = System.of(np.hstack([cone.matrix, -cone.matrix]), gains, cone.sense)
    if (found := both_ways.minimise(np.ones(2 * width), 0.0)) is None:
        raise NoClosedFormError("theta is so near a tie that the active constraints are in doubt")
    direction = found[0][:width] - found[0][width:]
    equations = Equations(pieces.unknowns, pieces.derivation, pieces.derivation.point)
    for unknown in np.array(pieces.unknowns)[direction == 0]:
        equations.add(unknown)
    for row, speed in zip(active, cone.matrix @ direction, strict=True):
        if abs(speed) <= FORMULA_ZERO:
            equations.add(row.slack - pieces.linear(row.slack)[1])
    for unknown, step in zip(pieces.unknowns, direction * pieces.scales, strict=True):
        equations.add(unknown - short(step, 9))
    return equations.solved


def _requirements(pieces: Pieces, rows: list[Relation], slacks: list[Any]) -> list[Relation]:
    """λ is a limit of strict wins if each row has room, or the way in does not press on it."""
    point, required = pieces.derivation.point, []
    active = [row for row, slack in zip(rows, slacks, strict=True) if point.sign(slack) <= 0]
    direction = _way_in(pieces, active)
    for row, slack in zip(rows, slacks, strict=True):
        gain = tidy(sympy.Add(*(a * direction[s] for s, a in pieces.linear(row.slack)[0].items())))
        opens = Relation(gain, row.sense)
        if row in active or row.sense == EQUAL or opens.holds_at(point):
            required += [opens, Relation(slack, EQUAL if row.sense == EQUAL else AT_MOST)]
        else:
            required.append(Relation(slack, BELOW))
    return required


def _curved_requirements(point: Point, rows: list[Relation], slacks: list[Any]) -> list[Relation]:
    """An identity in logarithms and roots is recognised by holding at a second point too."""
    beside = point.beside(NEARBY)
    return [
        Relation(slack, EQUAL if row.sense == EQUAL else BELOW if point.sign(slack) else AT_MOST)
        for row, slack in zip(rows, slacks, strict=True)
        if is_rational(slack) or point.sign(slack) or beside.sign(slack)
    ]


def read_candidate(pieces: Pieces, cut: Alternative, rates: Floats, digits: int) -> Candidate:
    """A λ as a formula. Unexplored means that no row fixes move by a share of the rival's gap."""
    derivation, point = pieces.derivation, pieces.point(cut.point)
    means, shifts = derivation.means, cut.point[: len(derivation.theta)] - derivation.theta
    pieces.require_whole(cut.path)
    rows = pieces.confusing(cut.rival, cut.path)
    for j in np.flatnonzero(pieces.model.integer):
        rows.append(Relation(pieces.columns[j] - round(cut.point[j]), EQUAL))
    active = [row for row in rows if pieces.is_active(row, point, pieces.unknowns)]
    steps = [column - mean for column, mean in zip(pieces.columns, means, strict=False)]
    stays = np.flatnonzero(np.abs(shifts) <= pieces.precision * derivation.size)

    equations = pieces.equations.copy(point)
    equal = [row.slack for row in active if row.sense == EQUAL]
    for slack in [*(steps[p] for p in stays), *equal, *(row.slack for row in active)]:
        equations.add(slack)
    _settle_sliding(pieces, equations, cut.rival, rates)
    gap = derivation.equations.reduced(derivation.deficits[cut.rival])
    for step, share in zip(steps, shifts / derivation.instance.deficits[cut.rival], strict=True):
        equations.add(step - short(share, digits) * gap)
    equations = _with_latents_settled(pieces, equations, rows, point, digits)

    def explicit(expression: Any) -> Any:
        """The root of a square comes out as an absolute value."""
        reduced = equations.reduced(expression)
        return tidy(reduced.replace(sympy.Abs, lambda inner: derivation.sign(inner) * inner))

    slacks = [explicit(row.slack) for row in rows]
    if pieces.model.is_linear:
        required = _requirements(pieces, rows, slacks)
    else:
        required = _curved_requirements(derivation.point, rows, slacks)
    moves = [Move(p, explicit(column)) for p, column in enumerate(pieces.columns[: len(means)])]
    return Candidate(tuple(move for move in moves if derivation.step(move) != 0), tuple(required))
