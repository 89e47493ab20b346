"""A bound along a path of θ, or as a Param varies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyomo.core as pyo

from lbtool.bound import Bound
from lbtool.compiler.source import Source, members
from lbtool.errors import InputError, LbtoolError
from lbtool.model.vectors import read_vector
from lbtool.numerics import Floats
from lbtool.reports import plots
from lbtool.routes.declaration import Declaration

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """A Bound for each θ of a path, or for each value of a Param, in order."""

    bounds: tuple[Bound, ...]
    _param: tuple[Floats, str] | None = None

    @property
    def values(self) -> Floats:
        """The lower end of each bracket."""
        return np.array([bound.value for bound in self.bounds])

    def plot(self, ax: Axes | None = None, *, along: Any = None) -> Axes:
        """The bound against `along`, a number for each: by default the Param, or the one mean that
        varies if only one does, and else the position on the path."""
        thetas = np.array([bound.theta for bound in self.bounds])
        varying = np.flatnonzero(np.ptp(thetas, axis=0))
        if along is not None:
            along = list(along) if hasattr(along, "iloc") else along
            places, label = read_vector(along, range(len(thetas)), "along", "point"), ""
        elif self._param:
            places, label = self._param
        elif len(varying) == 1:
            places, label = thetas[:, varying[0]], f"θ[{self.bounds[0].parameters[varying[0]]}]"
        else:
            places, label = np.arange(len(thetas), dtype=float), "position on the path"
        return plots.path(self.bounds, places, label, ax)

    def __repr__(self) -> str:
        least, most = self.values.min(), max(bound.upper for bound in self.bounds)
        return f"<Sweep: {len(self.bounds)} bounds, from {least:.6g} to {most:.6g}>"


def sweep(thetas: Any, read: Callable[[Any], Floats], solve: Callable[[Floats], Bound]) -> Sweep:
    if hasattr(thetas, "iterrows"):
        thetas = [row for _, row in thetas.iterrows()]
    if isinstance(thetas, Mapping | str) or not isinstance(thetas, Iterable):
        raise InputError("sweep needs a sequence of theta, or a DataFrame with a row for each.")
    # Every θ is read before the first is solved, so that a slip in the last costs no time.
    points, bounds = [], []
    for position, theta in enumerate(thetas):
        with _at(f"thetas[{position}]"):
            points.append(read(theta))
    if not points:
        raise InputError("sweep needs at least one theta.")
    for position, point in enumerate(points):
        with _at(f"thetas[{position}]"):
            bounds.append(solve(point))
    return Sweep(tuple(bounds))


def sweep_param(
    source: Source | None, over: Any, values: Any, solve: Callable[[Declaration], Bound]
) -> Sweep:
    params = members(over, pyo.Param) or []
    if len(params) != 1:
        raise InputError(
            "over must be one mutable Param, such as model.L or model.kappa[0], "
            "declared with mutable=True."
        )
    if source is None or not source.used(params):
        raise InputError(
            f"this structure does not depend on `{params[0].name}`. It must be made from that "
            "Param's model, and not copied or pickled."
        )
    if isinstance(values, Mapping | str) or not isinstance(values, Iterable):
        raise InputError(f"sweep needs values, a sequence of numbers for `{over.name}`.")
    if not (values := list(values)):
        raise InputError("sweep needs at least one value.")
    name, bounds = params[0].name, []
    places = read_vector(values, range(len(values)), "values", "point")
    source.require_unchanged()
    for value in places.tolist():
        with _at(f"{name} = {value:g}"):
            bounds.append(solve(Declaration(source.parted(source.at({name: value})))))
    return Sweep(tuple(bounds), (places, name))


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except LbtoolError as error:
        raise type(error)(f"at {place}, {error}") from None
