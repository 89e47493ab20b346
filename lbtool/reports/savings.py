"""What a structure saves: the bound against the same arms with no constraints."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from lbtool.errors import LbtoolError
from lbtool.model.combinatorial import Combinatorial
from lbtool.model.compiled import CompiledModel, Rewards, Rows
from lbtool.model.experiments import SUM_TO_ONE
from lbtool.numerics.deadline import Deadline
from lbtool.questions.instance import Instance
from lbtool.reports.wording import wording
from lbtool.results.solution import Solution
from lbtool.routes.answers import settled
from lbtool.routes.declaration import Declaration
from lbtool.routes.solver import Solver
from lbtool.tolerances import NOT_SHOWN, PRINTED_AS_ONE, SETTLED_SAVING

_SECONDS = 10.0
_FREED = "With no constraint or bound on theta, and the same rewards and observations"


def comparisons(bound: Solution) -> list[str]:
    """A sentence for each comparison that has a meaning, or one that says why there is none."""
    declaration = bound.declaration
    observations = declaration.signature.observations
    are_own = not bound.listing and observations.is_own and declaration.source.rewards_are_means
    if are_own and bound.question is not None:
        return [_unrelated(bound)]
    if are_own:
        opening = "With unrelated arms and no bound on their means (Lai and Robbins)"
        return [_against(bound, opening, *[_lai_robbins(bound)] * 2)]
    if declaration.blueprint is not None or (
        (
            bound.listing.model.items if bound.listing else declaration.model
        ).rewards.uses_columns_from(len(bound.theta))
    ):
        return [
            "There is no comparison: the rewards are defined through constraints, cases or "
            "latent variables of the structure, so without it they have no value."
        ]
    if bound.listing:
        return [_without_constraints(bound, bound.listing.model.items)]
    model = declaration.model
    sentences = [_without_constraints(bound, model)]
    if bound.question is not None:
        return sentences
    if not model.rewards_are_means:
        return [*sentences, "Lai and Robbins's bound does not apply, as mu is not theta."]
    if len(bound.arms) == len(bound.theta) and (bound.instance.samples.diagonal() >= 1).all():
        opening = "With unrelated arms that each see only their own mean (Lai and Robbins)"
        return [*sentences, _against(bound, opening, *[_lai_robbins(bound)] * 2)]
    return [*sentences, "Lai and Robbins's bound does not apply, as some arm does not see itself."]


def _unrelated(bound: Solution) -> str:
    declaration, count = bound.declaration, len(bound.theta)
    if declaration.shape and declaration.shape.is_unconstrained:
        return "The arms are unrelated, so there is no structure to leave out."
    signature, none = declaration.signature, np.empty(0, np.int64)
    model = CompiledModel(
        signature,
        tuple(f"theta[{parameter!r}]" for parameter in signature.parameters),
        signature.families.low,
        signature.families.high,
        np.zeros(count, bool),
        Rows(csr_array((0, count)), np.empty(0), none, none, ()),
        (),
        (),
        Rewards(signature.observations.constant, np.zeros(count), {}),
    )
    return _solved_against(bound, "With unrelated arms and no bound on their means", model)


def _lai_robbins(bound: Solution) -> float:
    families, worse = bound.declaration.signature.families, np.flatnonzero(bound.gaps)
    # A mean of another family may be out of an arm's reach.
    worse = worse[bound.theta.max() <= families.high[worse]]
    divergences = families.divergence(bound.theta[worse], bound.theta.max(), worse)
    return math.fsum(bound.gaps[worse] / divergences)


def _without_constraints(bound: Solution, model: CompiledModel) -> str:
    free, count = _unconstrained(model), model.parameter_count
    if not (
        len(model.rows.rhs) > len(free.rows.rhs)
        or model.curves
        or model.integer[:count].any()
        or (model.lower[:count] > free.lower).any()
        or (model.upper[:count] < free.upper).any()
    ):
        where = "which sets are arms" if bound.listing else "mu and in `observes`"
        return f"The model does not constrain theta: its structure lies in {where}."
    source = replace(bound.listing.model, items=free) if bound.listing else free
    return _solved_against(bound, _FREED, source)


def _solved_against(bound: Solution, opening: str, source: CompiledModel | Combinatorial) -> str:
    try:
        problem = Solver(Declaration(source), bound.instance.question).locate(np.array(bound.theta))
        if _optimal(problem.instance) != _optimal(bound.instance):
            return "There is no comparison: two arms are tied only through the constraints."
        bracket = settled(problem, problem.route.rtol, Deadline(_SECONDS)).bracket
    except LbtoolError as error:
        return f"There is no comparison, as the model cannot be solved unconstrained: {error}"
    return _against(bound, opening, bracket.value, bracket.upper)


def _optimal(instance: Instance) -> set[Hashable]:
    return set(map(instance.label, np.flatnonzero(instance.optimal)))


def _unconstrained(model: CompiledModel) -> CompiledModel:
    """The chances of an experiment still sum to 1."""
    count, families, rows = model.parameter_count, model.signature.families, model.rows
    sums = np.flatnonzero([name.startswith(SUM_TO_ONE) for name in rows.names])
    names = tuple(rows.names[i] for i in sums.tolist())
    return CompiledModel(
        model.signature,
        model.names[:count],
        families.low,
        families.high,
        np.zeros(count, bool),
        Rows(
            rows.matrix[sums][:, :count], rows.rhs[sums], rows.sense[sums], rows.block[sums], names
        ),
        (),
        (),
        replace(model.rewards, matrix=model.rewards.matrix[:, :count]),
    )


def _against(bound: Solution, opening: str, low: float, high: float) -> str:
    """`low` and `high` bracket the larger bound, that of the problem with less structure."""
    opening = f"{opening}, {wording(bound).symbol} would"
    if low == math.inf:
        gain = ": the structure is what makes theta learnable" if bound.upper < math.inf else ""
        return f"{opening} be infinite{gain}."
    if high == 0:
        return f"{opening} be 0 too."
    if low == 0 or high > low * 1.01:
        return f"{opening} lie between {low:.4g} and {high:.4g}; that solve did not close."
    size = f"{low:.6g}" if high <= low * (1 + PRINTED_AS_ONE) else f"about {low:.3g}"
    least, most = max(1 - bound.upper / low, 0), max(1 - bound.value / high, 0)
    if bound.upper == 0:
        saving = "all of it"
    elif most - least > 0.005:
        saving = f"between {math.floor(100 * least)}% and {math.ceil(100 * most)}%"
    elif least <= NOT_SHOWN:
        saving = "nothing" + ", to within the bracket" * (most > NOT_SHOWN + PRINTED_AS_ONE)
    elif least > 0.99:
        saving = f"over 99%, a factor of {low / bound.upper:.3g}"
    else:
        saving = (
            f"{100 * least:.3g}%" if most - least < SETTLED_SAVING else f"about {100 * most:.2g}%"
        )
    return f"{opening} be {size}: the structure saves {saving}."
