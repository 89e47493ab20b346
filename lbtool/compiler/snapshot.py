"""The mutable values that a model was compiled with, and a warning once they have changed."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import pyomo.core as pyo
from pyomo.core.expr.numvalue import native_types
from pyomo.core.expr.visitor import identify_mutable_parameters
from pyomo.gdp import Disjunct

from lbtool.errors import InputError, level_of_the_user

_MOST_NAMED = 3
_PARTS = pyo.Block, Disjunct


def _params_in(expression: Any) -> Iterable[Any]:
    if type(expression) in native_types or not hasattr(expression, "is_parameter_type"):
        return ()
    alone = expression.is_parameter_type()
    return [expression] if alone else identify_mutable_parameters(expression)


class Snapshot:
    """The `lifted` Params are compiled as columns, so nothing may read their values."""

    def __init__(self, lifted: Iterable[Any] = ()) -> None:
        self._lifted = set(map(id, lifted))
        # Pyomo's components cannot be keys, so each is kept under its id, with its value.
        self._params: dict[int, tuple[Any, Any]] = {}
        self._fixed: dict[int, tuple[Any, Any]] = {}

    @property
    def params(self) -> list[tuple[Any, Any]]:
        return list(self._params.values())

    def lifts(self, expression: Any) -> bool:
        return bool(self._lifted) and not self._lifted.isdisjoint(map(id, _params_in(expression)))

    def record_params(self, expression: Any) -> None:
        for param in _params_in(expression):
            if id(param) in self._lifted:
                raise InputError(
                    f"`{param.name}` cannot stay a symbol: the model needs its value, as it does "
                    "for a truth value, the weights of an SOS or the bounds of a fixed Var."
                )
            self._params[id(param)] = param, param(exception=False)

    def record_fixed(self, variable: Any) -> None:
        self._fixed[id(variable)] = variable, variable.value

    def _changes(self) -> Iterator[str]:
        for param, then in self._params.values():
            if (now := param(exception=False)) is not then and now != then:
                yield f"`{param.name}` was {then} and is now {now}"
        for variable, then in self._fixed.values():
            if not variable.fixed or variable.value != then:
                now = variable.value if variable.fixed else "free"
                yield f"`{variable.name}` was fixed at {then} and is now {now}"

    def warn_of_changes(self) -> None:
        if not (changes := list(self._changes())):
            return
        if len(changes) > _MOST_NAMED:
            changes[_MOST_NAMED:] = [f"{len(changes) - _MOST_NAMED:,} more have changed"]
        warnings.warn(
            f"the model has changed since this Structure was made: {'; '.join(changes)}. "
            "The results still use the old values. Make a new Structure to use the new ones.",
            stacklevel=level_of_the_user(),
        )


class UnreadSnapshot(Snapshot):
    """Of a model that has not been read, so that any of its values and Expressions may matter."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        for param in model.component_objects(pyo.Param, descend_into=_PARTS):
            # An entry that an expression uses is stored, and reading the others would store them.
            if param.mutable:
                for entry in param.sparse_values() if param.is_indexed() else [param]:
                    self.record_params(entry)
        self._free = []
        for variable in model.component_data_objects(pyo.Var, descend_into=_PARTS):
            if variable.fixed:
                self.record_fixed(variable)
            else:
                self._free.append(variable)
        named = model.component_data_objects(pyo.Expression, descend_into=_PARTS)
        self._expressions = [(expression, expression.expr) for expression in named]

    def _changes(self) -> Iterator[str]:
        yield from super()._changes()
        yield from (f"`{one.name}` was free and is now fixed" for one in self._free if one.fixed)
        yield from (f"`{e.name}` was set anew" for e, old in self._expressions if e.expr is not old)

    def require_unchanged(self) -> None:
        if change := next(self._changes(), None):
            raise InputError(
                f"the model has changed since this Structure was made: {change}. It was too large "
                "to be read then, so the old values are not known. Make a new Structure."
            )
