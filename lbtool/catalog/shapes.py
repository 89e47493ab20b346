"""Structures that restrict the shape of the means: concave, multimodal and sparse."""

import math
from functools import partial
from numbers import Real
from typing import Any

import networkx as nx
import pyomo.environ as pyo
from pyomo.gdp import Disjunction

from lbtool.catalog.blueprints import within_limits
from lbtool.catalog.indices import count_or_labels, model_with_means, whole_number
from lbtool.errors import InputError
from lbtool.families.declared import FamilyLike
from lbtool.structure import Structure


def concave(positions: Any, family: FamilyLike = "bernoulli") -> Structure:
    """Means that are a concave function of the arms' `positions`: a count, or distinct numbers."""
    labels: list[Any] = count_or_labels(positions, "positions")
    for position in labels:
        if not isinstance(position, Real) or not math.isfinite(position):
            raise InputError(f"positions must be finite numbers, and one is {position!r}.")
    count = len(labels)
    return within_limits(labels, family, partial(_concave_model, labels), count, count - 2)


def _concave_model(labels: list[Any]) -> Any:
    model = model_with_means(labels, "positions")
    line, theta = sorted(labels), model.theta
    model.inner = pyo.Set(initialize=line[1:-1])
    model.concave = pyo.Constraint(model.inner)
    for left, middle, right in zip(line, line[1:], line[2:], strict=False):
        chord = (right - middle) * theta[left] + (middle - left) * theta[right]
        model.concave[middle] = chord / (right - left) <= theta[middle]
    return model


def multimodal(
    tree: Any, modes: int, family: FamilyLike = "bernoulli", *, strict: bool = False
) -> Structure:
    """Means with at most `modes` modes on a networkx tree, or on a line: a count or labels.

    By default a flat top counts as one mode, so that `modes=1` is the unimodal structure. With
    `strict=True`, the modes are one best arm and each other arm that is strictly above all its
    neighbours, so a flat top below the best is none.
    """
    arms = count_or_labels(tree, "tree")
    if not isinstance(tree, nx.Graph):
        tree = nx.path_graph(arms)
    if tree.is_directed() or not nx.is_tree(tree):
        raise InputError("multimodal needs a tree: an undirected, connected graph with no cycle.")
    build = partial(_multimodal_model, tree, arms, whole_number(modes, "modes", 1), strict)
    count = len(arms)
    size = (2 * count + 1, 6 * count - 1) if strict else (3 * count - 1, 5 * count - 3)
    return within_limits(arms, family, build, *size)


def _multimodal_model(tree: nx.Graph, arms: list[Any], modes: int, strict: bool) -> Any:
    model = model_with_means(arms, "tree")
    model.mode = pyo.Var(model.parameters, bounds=(0, 1))
    model.modes = pyo.Constraint(expr=pyo.quicksum(model.mode.values()) <= modes)
    if len(arms) > 1:
        (_mark_strict_modes if strict else _mark_summits)(model, tree)
    return model


def _mark_strict_modes(model: Any, tree: nx.Graph) -> None:
    """One best arm is a mode even if it has a level neighbour, or any rival could win for free."""
    model.top = pyo.Var()
    model.below_top = pyo.Constraint(model.parameters)
    cases = [[model.theta[arm] >= model.top, model.mode[arm] >= 1] for arm in tree]
    model.best = Disjunction(expr=cases)
    model.mode_or_below = Disjunction(model.parameters)
    for arm in tree:
        model.below_top[arm] = model.theta[arm] <= model.top
        below = [[model.theta[arm] <= model.theta[neighbour]] for neighbour in tree[arm]]
        model.mode_or_below[arm] = [*below, [model.mode[arm] >= 1]]


def _mark_summits(model: Any, tree: nx.Graph) -> None:
    """Direct each edge uphill, either way if it is level; a mode has no edge that leaves it."""
    edges = list(tree.edges())
    model.rises = pyo.Var(range(len(edges)), bounds=(0, 1))
    model.slope = Disjunction(range(len(edges)))
    leaving: dict[Any, list[Any]] = {arm: [] for arm in tree}
    for k, (x, y) in enumerate(edges):
        model.slope[k] = [
            [model.theta[x] <= model.theta[y], model.rises[k] == 1],
            [model.theta[x] >= model.theta[y], model.rises[k] == 0],
        ]
        leaving[x].append(model.rises[k])
        leaving[y].append(1 - model.rises[k])
    model.summit = pyo.Constraint(model.parameters)
    for arm in tree:
        model.summit[arm] = model.mode[arm] + pyo.quicksum(leaving[arm]) >= 1


def sparse(arms: Any, nonzero: int, family: FamilyLike = "bernoulli") -> Structure:
    """At most `nonzero` of the `arms`, a count or labels, have a positive mean; the rest have 0."""
    labels = count_or_labels(arms, "arms")
    nonzero = whole_number(nonzero, "nonzero", 1, len(labels))
    build, count = partial(_sparse_model, labels, nonzero), len(labels)
    return within_limits(labels, family, build, 2 * count, 2 * count + 1)


def _sparse_model(labels: list[Any], nonzero: int) -> Any:
    model = model_with_means(labels, "arms", bounds=(0, None))
    model.used = pyo.Var(model.parameters, bounds=(0, 1))
    model.nonzero = pyo.Constraint(expr=pyo.quicksum(model.used.values()) <= nonzero)
    model.zero_or_used = Disjunction(model.parameters)
    for arm in labels:
        model.zero_or_used[arm] = [[model.theta[arm] <= 0], [model.used[arm] >= 1]]
    return model
