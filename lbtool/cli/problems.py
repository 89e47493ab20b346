"""From the options to a Structure and its θ: by a model file, or by name and data files."""

import warnings
from argparse import Namespace
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lbtool import Gaussian, Structure, catalog
from lbtool.cli.arguments import STANDARD_STRUCTURES
from lbtool.cli.readers.edges import read_graph
from lbtool.cli.readers.matrices import (
    Square,
    read_distances,
    read_duels,
    read_preferences,
    read_rows,
)
from lbtool.cli.readers.theta import arrange, read_means, read_theta
from lbtool.cli.readers.vectors import Vector
from lbtool.cli.scripts import run_script
from lbtool.errors import InputError, ModelError
from lbtool.families.declared import FamilyLike

_APPLIES_TO = {
    "family": ("classical", "unimodal", "lipschitz", "linear"),
    "variance": ("classical", "unimodal", "lipschitz", "linear"),
    "unknown_variance": ("classical", "unimodal", "lipschitz", "linear"),
    "graph": ("unimodal", "lipschitz"),
    "distances": ("lipschitz",),
    "features": ("linear",),
    "coefficients": ("linear",),
    "arms": ("classical", "unimodal", "dueling", "copeland"),
}


@dataclass(frozen=True)
class Problem:
    structure: Structure
    theta: Any = None
    names: dict[str, Any] = field(default_factory=dict)  # what the model file defines


def load_problem(options: Namespace) -> Problem:
    # `verify` has --arms where the other commands have --theta and --coefficients.
    options = Namespace(**{"theta": None, "coefficients": None, "arms": None, **vars(options)})
    if options.model not in STANDARD_STRUCTURES and not options.model.lower().endswith(".py"):
        raise InputError(
            f"{options.model!r} is neither a model file, which ends in .py, nor one of "
            f"{', '.join(STANDARD_STRUCTURES)}. A data file goes after --theta."
        )
    for option, structures in _APPLIES_TO.items():
        if getattr(options, option) is not None and options.model not in structures:
            raise InputError(
                f"--{option.replace('_', '-')} does not apply to {options.model}, only to "
                f"{', '.join(structures)}."
            )
    return _BUILDERS.get(options.model, _from_model_file)(options)


def _from_model_file(options: Namespace) -> Problem:
    names = run_script(options.model)
    structure = names.get("structure")
    if not isinstance(structure, Structure):
        found = f" (it is of type {type(structure).__name__})" if "structure" in names else ""
        raise ModelError(
            f"{options.model} must set `structure` to an lbtool.Structure{found}, "
            'outside any `if __name__ == "__main__"`.'
        )
    if options.theta is not None:
        return Problem(structure, read_theta(options.theta, structure.parameters), names)
    if names.get("theta") is None and options.command != "verify":
        raise InputError(f"{options.model} defines no example `theta`, so give --theta.")
    return Problem(structure, names.get("theta"), names)


def _classical(options: Namespace) -> Problem:
    arms, theta = _arms_and_theta(options)
    return Problem(catalog.classical(arms, family=_family(options)), theta)


def _unimodal(options: Namespace) -> Problem:
    if options.graph is not None:
        if options.arms is not None:
            raise InputError("--graph gives the arms, so leave out --arms.")
        return _on_graph(options, catalog.unimodal, weighted=False)
    import networkx as nx

    arms, theta = _arms_and_theta(options)
    if not all(isinstance(arm, int) for arm in arms):
        line = " - ".join(map(str, arms[:8])) + " - ..." * (len(arms) > 8)
        warnings.warn(f"with no --graph, the arms lie on the line {line}.", stacklevel=1)
    return Problem(catalog.unimodal(nx.path_graph(arms), family=_family(options)), theta)


def _lipschitz(options: Namespace) -> Problem:
    if (options.graph is None) == (options.distances is None):
        raise InputError("lipschitz needs either --distances or --graph.")
    if options.graph is not None:
        return _on_graph(options, catalog.lipschitz, weighted=True)
    distances = read_distances(options.distances)
    means = _means(options, len(distances.items))
    if means and means.labels is None and distances.reordered:
        raise InputError(
            f"{options.distances} has its rows and its columns in different orders, "
            "so the values of --theta need labels."
        )
    arms = _shared_labels(distances.items, means)
    frame = pd.DataFrame(distances.values, index=arms, columns=arms)
    structure = catalog.lipschitz(frame, family=_family(options))
    return Problem(structure, means and arrange(means, arms))


def _duels(
    build: Callable[[Any], Structure], read: Callable[[str], Square], options: Namespace
) -> Problem:
    if options.command == "verify":
        return Problem(build(len(_arms_and_theta(options)[0])))
    if options.theta is None:
        raise InputError(f"{options.model} needs --theta, a file with the preference matrix.")
    preferences = read(options.theta)
    return Problem(build(preferences.items), preferences.values)


def _linear(options: Namespace) -> Problem:
    if options.features is None:
        raise InputError("linear needs --features, a file with one row for each arm.")
    if options.command != "verify" and (options.theta is None) == (options.coefficients is None):
        raise InputError("linear needs either --coefficients, or the arms' means as --theta.")
    features = read_rows(options.features)
    count, dimension = features.values.shape
    columns = features.columns or list(range(dimension))
    arms: Sequence[Hashable] = features.rows or list(range(count))
    theta = None
    if options.coefficients is not None:
        theta = features.values @ read_theta(options.coefficients, columns)
    elif means := _means(options, count):
        arms = _shared_labels(arms, means)
        theta = arrange(means, arms)
    frame = pd.DataFrame(features.values, index=arms, columns=columns)
    return Problem(catalog.linear(frame, family=_family(options, "gaussian")), theta)


def _on_graph(options: Namespace, build: Callable[..., Structure], *, weighted: bool) -> Problem:
    means = _means(options)
    graph = read_graph(options.graph, weighted=weighted, arms=means.labels if means else None)
    if means and means.labels is None and not all(isinstance(node, int) for node in graph):
        raise InputError(
            f"the nodes of {options.graph} have names and no order, "
            "so --theta must be a file with a label beside each value."
        )
    if isolated := [node for node, degree in graph.degree if degree == 0]:
        raise InputError(f"{options.graph} has no edge at the arm {isolated[0]!r}.")
    structure = build(graph, family=_family(options))
    return Problem(structure, means and arrange(means, structure.parameters))


def _means(options: Namespace, count: int | None = None) -> Vector | None:
    if options.command == "verify":
        return None
    if options.theta is None:
        raise InputError(f"{options.model} needs --theta: a list such as 0.4,0.3,0.2, or a file.")
    return read_means(options.theta, count)


def _arms_and_theta(options: Namespace) -> tuple[list[Hashable], np.ndarray | None]:
    if means := _means(options):
        return means.labels or list(range(len(means.values))), means.values
    if options.arms is None:
        raise InputError(f"{options.model} needs --arms, to say how large it is.")
    return list(range(options.arms)), None


def _shared_labels(labels: Sequence[Hashable], means: Vector | None) -> Sequence[Hashable]:
    """A matrix with no labels of its own takes those of θ, if their order is beyond doubt."""
    unlabelled = list(labels) == list(range(len(labels)))
    if means and means.labels and unlabelled and len(means.labels) == len(labels):
        if all(isinstance(label, int) for label in means.labels):
            return means.labels
        raise InputError(
            f"{means.body.source} labels its values, and the matrix does not label its rows. "
            "Label both, or neither."
        )
    return labels


def _family(options: Namespace, default: str = "bernoulli") -> FamilyLike:
    family = options.family or default
    if options.variance is None and not options.unknown_variance:
        return family
    if family != "gaussian":
        option = "--variance" if options.variance else "--unknown-variance"
        raise InputError(f"{option} applies to --family gaussian, not to {family}.")
    return Gaussian(variance=options.variance or 1.0, known=not options.unknown_variance)


_BUILDERS: dict[str, Callable[[Namespace], Problem]] = {
    "classical": _classical,
    "unimodal": _unimodal,
    "lipschitz": _lipschitz,
    "dueling": partial(_duels, catalog.dueling, read_preferences),
    "copeland": partial(_duels, catalog.copeland, read_duels),
    "linear": _linear,
}
