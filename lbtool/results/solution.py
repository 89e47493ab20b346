"""The plain record of a solve."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from lbtool.errors import SizeError
from lbtool.numerics import Floats, Mask
from lbtool.questions.identification import Identification
from lbtool.questions.instance import Instance
from lbtool.results.confusing_set import ConfusingParameter, labelled
from lbtool.results.listing import Listing, listed_solve
from lbtool.results.uncertified import uncertified_record
from lbtool.routes.answers import Settled
from lbtool.routes.closed_forms.shape import Shape
from lbtool.routes.declaration import Declaration
from lbtool.routes.route import Route
from lbtool.separation.oracle import Alternative
from lbtool.solving.bracket import Bracket, Status

_Solved = tuple[Instance, Bracket]
_REASONS = {
    Status.CONVERGED: "the bracket closed to the tolerance asked for",
    Status.NO_CONFUSING_PARAMETER: (
        "no parameter that the optimal arms cannot tell from theta makes another arm "
        "strictly better"
    ),
    Status.UNLEARNABLE: "no arm tells theta from a parameter under which another arm is better",
    Status.TIME_LIMIT: "the time limit was reached before the bracket closed",
}
_OF_IDENTIFICATION = _REASONS | {
    Status.NO_CONFUSING_PARAMETER: (
        "no parameter of the structure makes the answer wrong, except any of infinite divergence"
    ),
    Status.UNLEARNABLE: "no arm tells theta from a parameter under which the answer is wrong",
}
_BORDER = (
    "theta lies on the border between answers: each that is right is wrong arbitrarily near it, "
    "so no number of samples settles the question"
)


def frozen(values: Floats) -> Floats:
    copy = np.array(values, dtype=float)
    copy.flags.writeable = False
    return copy


@dataclass(frozen=True, eq=False, repr=False)
class Figures:
    """What a Bound shows."""

    value: float
    upper: float
    rates: Floats
    method: str
    status: Status
    reason: str
    confusing: tuple[ConfusingParameter, ...]
    arms: tuple[Hashable, ...]
    parameters: tuple[Hashable, ...]
    theta: Floats
    gaps: Floats
    question: Any
    answer: Any


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Figures):
    """The figures, and all that they were made from. `cuts` are the `confusing` λ, unlabelled.

    With a `listing`, the declaration and the instance have its arms, and the figures those shown.
    """

    declaration: Declaration
    instance: Instance
    cuts: tuple[Alternative, ...]
    gather: Callable[[], dict[str, Any]]
    listing: Listing | None = None

    @cached_property
    def evidence(self) -> dict[str, Any]:
        """The certificate's record. For a closed form, gathering it takes a search."""
        return self.gather()

    def cut_of(self, confusing: ConfusingParameter) -> Alternative:
        return self.cuts[self.confusing.index(confusing)]

    @property
    def starred(self) -> Mask:
        """The arms of the answer, which under regret are the optimal ones."""
        return self.gaps == 0 if self.question is None else self.instance.answer

    @property
    def costs(self) -> Floats:
        return self.instance.question.costs(self.gaps)

    @property
    def optimal_items(self) -> Mask:
        return cast(Listing, self.listing).by_item(self.gaps == 0) > 0

    @property
    def rates_by_item(self) -> Floats:
        """The rate of the plays that have each item; 0 for the items of the optimal arms."""
        return np.where(self.optimal_items, 0.0, cast(Listing, self.listing).by_item(self.rates))

    @property
    def shape(self) -> Shape | None:
        """The closed form, if that gave the figures."""
        return None if self.method == "exchange" or self.listing else self.declaration.shape


def solution_of(
    declaration: Declaration,
    instance: Instance,
    bracket: Bracket,
    gather: Any,
    listing: Listing | None,
    method: str,
) -> Solution:
    signature, theta = declaration.signature, frozen(instance.theta)
    # The weights are dual to constraints that hold with equality: information 1, or 0 if C = ∞.
    information = float(bracket.status != Status.UNLEARNABLE)
    solvers = sorted({leaf.authority for leaf in bracket.leaves} & {"SCIP", "HiGHS"})
    on_trust = "".join(f"; the upper end rests on {solver}'s word" for solver in solvers)
    shown = slice(listing.shown if listing else None)
    binding = sorted(bracket.binding, key=lambda pair: (pair[0].rival, -pair[1]))
    question, asked, answer, reasons = instance.question, None, None, _REASONS
    if isinstance(question, Identification):
        asked, answer = question.asked, question.labelled(instance.answer)
        unseen = (cut.parameter(theta) for cut, weight in binding if weight == math.inf)
        is_border = any(np.array_equal(parameter, theta) for parameter in unseen)
        reasons = _OF_IDENTIFICATION | ({Status.UNLEARNABLE: _BORDER} if is_border else {})
    return Solution(
        value=float(bracket.value),
        upper=float(bracket.upper),
        rates=frozen(bracket.rates[shown]),
        method=method,
        status=bracket.status,
        reason=reasons.get(bracket.status, bracket.obstacle) + on_trust,
        confusing=tuple(
            labelled(declaration, instance, cut._replace(information=information), float(weight))
            for cut, weight in binding
        ),
        arms=signature.arms[shown],
        parameters=signature.parameters,
        theta=theta,
        gaps=frozen(instance.gaps[shown]),
        question=asked,
        answer=answer,
        declaration=declaration,
        instance=instance,
        cuts=tuple(cut for cut, _ in binding),
        gather=gather,
        listing=listing,
    )


def solved(declaration: Declaration, settled: Settled, method: str) -> Solution:
    instance, bracket = settled.problem.instance, settled.bracket
    if declaration.choice is not None:
        return solution_of(*listed_solve(instance, bracket), method)
    # A Problem holds the warm start, which a Bound must neither keep nor pickle.
    others = [(problem.instance, other) for problem, other in settled.others]
    gather = partial(_evidence, declaration, settled.problem.route, (instance, bracket), others)
    return solution_of(declaration, instance, bracket, gather, None, method)


def _evidence(
    declaration: Declaration, route: Route, own: _Solved, others: list[_Solved]
) -> dict[str, Any]:
    try:
        _ = declaration.model
    except SizeError:
        if not isinstance(route, Shape):
            raise
        return uncertified_record(route, *own)
    proofs = []
    for instance, bracket in others:
        record = declaration.evidence(route, instance, bracket.without_upper(""))
        proofs.append({name: record[name] for name in ("answer", "regions", "confusing")})
    return declaration.evidence(route, *own) | ({"other_answers": proofs} if proofs else {})
