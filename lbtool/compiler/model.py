"""Compiles a user's declaration: the model, θ, μ and what each arm observes."""

from collections.abc import Callable
from typing import Any

import pyomo.core as pyo
from pyomo.core.base.block import BlockData

from lbtool.compiler import domains
from lbtool.compiler.builder import ModelBuilder
from lbtool.compiler.components import ComponentReader
from lbtool.compiler.entries import in_order, require_an_order, require_every_entry
from lbtool.compiler.observes import read_observes
from lbtool.compiler.snapshot import Snapshot, UnreadSnapshot
from lbtool.compiler.variables import Variables
from lbtool.errors import ModelError
from lbtool.families.declared import FamilyLike, families_of, resolve_family
from lbtool.model import trees
from lbtool.model.compiled import EQUAL, ROOT, CompiledModel
from lbtool.model.experiments import SUM_TO_ONE, experiments_of
from lbtool.model.limits import OversizedError
from lbtool.model.signature import Signature


def compile_later(model: Any, *declared: Any) -> Callable[[], CompiledModel]:
    """`compile_model` on demand, for the values that the model has now."""
    snapshot = UnreadSnapshot(model)

    def compiled() -> CompiledModel:
        snapshot.require_unchanged()
        return compile_model(model, *declared)

    return compiled


def compile_model(
    model: Any,
    family: FamilyLike,
    theta: Any = None,
    mu: Any = None,
    observes: Any = None,
    snapshot: Snapshot | None = None,
    choose: Any = None,
    stops_early: bool = False,
) -> CompiledModel:
    """`snapshot` receives the mutable values that the model uses.

    With `choose`, the arms of the result are the items, and their columns follow those of θ.
    With `stops_early`, a model that no route could take may raise OversizedError.
    """
    if not isinstance(model, BlockData) or not model.parent_component().is_constructed():
        raise ModelError(
            f"the model must be a Pyomo ConcreteModel, not a {type(model).__name__}. "
            "For an AbstractModel, pass model.create_instance(...)."
        )
    if not model.active:
        raise ModelError("the model is deactivated, so none of its constraints would count.")
    theta = _indexed(model, "theta", theta, (pyo.Var,))
    if mu_is_theta := mu is None and not hasattr(model, "mu"):
        mu = theta
    mu = _indexed(model, "mu", mu, (pyo.Expression, pyo.Var))
    require_an_order(theta)
    means, payoffs = in_order(theta), in_order(mu)
    family = resolve_family(family, parameters := tuple(means))
    families = families_of(family, len(parameters))
    if (experiments := experiments_of(parameters, families.cell)) and mu_is_theta:
        raise ModelError(
            f"the categorical family needs `mu`, since `{theta.name}` holds chances of outcomes "
            "and no rewards. Add an Expression of that name, indexed by arm, or pass mu=."
        )
    plays = {} if choose is None else _plays(model, choose, payoffs, mu.name)
    payoffs = {item: payoffs[item] for item in plays} or payoffs
    arms = tuple(payoffs)

    builder = ModelBuilder(stops_early and choose is None)
    variables = Variables(builder, model, snapshot or Snapshot())
    for variable, low, high in zip(means.values(), families.low, families.high, strict=True):
        if variable in variables:
            raise ModelError(f"`{theta.name}` holds `{variable.name}` twice.")
        variables.add_parameter(variable, low, high)
    for variable in plays.values():
        if variable in variables:
            raise ModelError(f"`{variable.name}` is in `{choose.name}` twice, or also in theta.")
        variables.add_parameter(variable, 0, 1)
    for variable in (*means.values(), *plays.values()):
        variables.restrict_to_domain(variable)
    for label, cells in experiments.items():
        excess = trees.total(("const", -1.0), *(("var", p) for p in cells.tolist()))
        builder.require(excess, EQUAL, ROOT, f"{SUM_TO_ONE}{label!r}")
    reader = ComponentReader(builder, variables)

    def read_signature() -> Signature:
        observations = read_observes(observes, arms, parameters, experiments, variables)
        signature = Signature(arms, parameters, family, observations)
        # Reading it refuses the numbers of samples that a covariance gives no meaning.
        _ = signature.coupling
        return signature

    try:
        reader.read(model)
        rewards = [(r.name, variables.translator(r.name).tree(r)) for r in payoffs.values()]
        reader.disjunctions.tie_indicators()
        return builder.finish(read_signature(), rewards)
    except OversizedError as error:
        error.signature = read_signature()
        raise
    except RecursionError:
        raise ModelError(
            "an expression is nested too deeply; name its parts with latent variables."
        ) from None


def _indexed(model: Any, role: str, given: Any, kinds: tuple[type, ...]) -> Any:
    component = getattr(model, role, None) if given is None else given
    wanted = "an indexed " + " or ".join(kind.__name__ for kind in kinds)
    if component is None:
        raise ModelError(f"the model has no `{role}`. Add {wanted} of that name, or pass {role}=.")
    if getattr(component, "ctype", None) not in kinds or not component.is_indexed():
        raise ModelError(f"`{role}` must be {wanted}, not a {type(component).__name__}.")
    require_every_entry(component)
    if any(member.model() is not model.model() for member in component.values()):
        raise ModelError(f"`{component.name}`, given as {role}, belongs to another model.")
    if not len(component):
        raise ModelError(f"`{component.name}` has no entries.")
    return component


def _plays(model: Any, choose: Any, payoffs: dict[Any, Any], rewards: str) -> dict[Any, Any]:
    """The binary variable of each item."""
    plays = in_order(_indexed(model, "choose", choose, (pyo.Var,)))
    for variable in plays.values():
        domains.require_a_value(variable)
        if not (variable.is_integer() and domains.is_zero_or_one(variable)):
            raise ModelError(
                f"`{variable.name}`, given as choose, is not binary. Give it domain=pyo.Binary."
            )
    if odd := [item for item in (*plays, *payoffs) if item not in plays or item not in payoffs]:
        raise ModelError(
            f"`{choose.name}` and `{rewards}` must both be indexed by the items, and only one of "
            f"them has the index {odd[0]!r}. Pass mu= with the reward of each item."
        )
    return plays
