"""Compiles a Pyomo model again: at other values of its Params, or with them as columns."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import pyomo.core as pyo
from scipy.sparse import dok_array

from lbtool.compiler.builder import ModelBuilder
from lbtool.compiler.choice import split
from lbtool.compiler.model import compile_model
from lbtool.compiler.snapshot import Snapshot
from lbtool.errors import InputError, ModelError
from lbtool.model import trees
from lbtool.model.combinatorial import Combinatorial
from lbtool.model.compiled import CompiledModel
from lbtool.model.records import model_record
from lbtool.model.signature import Observations


def members(component: Any, kind: Any) -> list[Any] | None:
    """The entries of a Var or a mutable Param, or the one entry given; None for anything else."""
    if getattr(component, "ctype", None) is not kind:
        return None
    if kind is pyo.Param and not component.parent_component().mutable:
        return None
    return list(component.values()) if component.is_indexed() else [component]


class Source:
    """What a Structure was made from. Params go by their Pyomo names, such as `kappa[0]`."""

    def __init__(
        self, model: Any, family: Any, theta: Any, mu: Any, observes: Any, choose: Any = None
    ) -> None:
        self.model, self.snapshot, self._choose = model, Snapshot(), choose
        self._compile = partial(compile_model, model, family, theta, mu, observes, choose=choose)
        self.compiled = self._compile(self.snapshot, stops_early=True)

    def parted(self, model: CompiledModel) -> CompiledModel | Combinatorial:
        """A compiled form of this model, with the constraints on `choose` set apart if any."""
        return model if self._choose is None else split(model, self._choose.name)

    @property
    def params(self) -> dict[str, Any]:
        """The mutable Params that the structure depends on."""
        return {param.name: param for param, _ in self.snapshot.params}

    @property
    def values(self) -> dict[str, Any]:
        return {param.name: value for param, value in self.snapshot.params}

    def used(self, given: list[Any]) -> list[str]:
        known = {id(param) for param, _ in self.snapshot.params}
        return [param.name for param in given if id(param) in known]

    @contextmanager
    def _set_to(self, values: Mapping[str, float]) -> Iterator[None]:
        """Pyomo reads bounds from the Params themselves, so they hold the values for a moment."""
        params, wanted = self.params, self.values | dict(values)
        found = {name: params[name].value for name in wanted}
        changed = [name for name in wanted if wanted[name] != found[name]]
        try:
            for name in changed:
                try:
                    params[name].set_value(wanted[name])
                except ValueError:
                    raise InputError(f"the Param `{name}` may not be {wanted[name]:g}.") from None
            yield
        finally:
            for name in changed:
                params[name].set_value(found[name])

    def at(self, values: Mapping[str, float]) -> CompiledModel:
        with self._set_to(values):
            return self._compile(Snapshot())

    def require_unchanged(self) -> None:
        try:
            is_same = model_record(self.at({})) == model_record(self.compiled)
        except ModelError:
            is_same = False
        if not is_same:
            raise InputError(
                "the model was edited after this Structure was made, so its Params cannot be "
                "varied. Make a new Structure."
            )

    def lifted(self, names: Collection[str]) -> CompiledModel:
        """The model with a column for each of these Params. No solver takes it."""
        params = self.params
        with self._set_to({}):
            try:
                return self._compile(Snapshot(params[name] for name in names))
            except ModelError as error:
                shown = ", ".join(f"`{name}`" for name in names)
                raise InputError(f"{shown} cannot stay symbolic, because then {error}") from None


def lowered(model: CompiledModel, values: Mapping[int, float]) -> CompiledModel:
    """A lifted model with numbers for its Params, and the same columns and disjunctions."""
    builder, rows = ModelBuilder(), model.rows
    fixed = partial(trees.substituted, known=values)
    for j, name in enumerate(model.names):
        lower, upper = (0.0, 0.0) if j in values else (model.lower[j], model.upper[j])
        builder.column(name, lower, upper, bool(model.integer[j]))
    for choice in model.choices:
        builder.choice(choice.name, choice.parent, len(choice.options))
    for i, name in enumerate(rows.names):
        builder.require(fixed(row_tree(model, i)), rows.sense[i], rows.block[i], name)
    for curve in model.curves:
        builder.require(fixed(curve.tree), curve.sense, curve.block, curve.name)
    seen = model.signature.observations
    constant, dependent = dok_array(seen.constant), []
    for arm, parameter, tree in seen.dependent:
        if trees.columns(tree := fixed(tree)):
            dependent.append((arm, parameter, tree))
        else:
            constant[arm, parameter] += tree[1]
    observations = Observations(constant.tocsr(), tuple(dependent))
    rewards = [("mu", fixed(model.rewards.tree(x))) for x in range(len(model.signature.arms))]
    return builder.finish(replace(model.signature, observations=observations), rewards)


def row_tree(model: CompiledModel, row: int) -> trees.Tree:
    """The row's left side less its right."""
    matrix = model.rows.matrix
    span = slice(*matrix.indptr[row : row + 2])
    pairs = zip(matrix.data[span].tolist(), matrix.indices[span].tolist(), strict=True)
    terms = (trees.scaled(entry, ("var", column)) for entry, column in pairs)
    return trees.total(("const", -float(model.rows.rhs[row])), *terms)
