"""Users' labels and counts, checked and turned into Pyomo index sets."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pyomo.environ as pyo

from lbtool.errors import InputError
from lbtool.model.vectors import require_unmasked

MOST_ARMS, MOST_ITEMS = 20_000, 2_500


def whole_number(given: Any, name: str, low: int, high: int | None = None) -> int:
    whole = isinstance(given, Integral) and not isinstance(given, bool)
    if not whole or int(given) < low or (high is not None and int(given) > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise InputError(f"{name} must be a whole number {span}, not {given!r}.")
    return int(given)


def check_size(count: int, name: str) -> None:
    if count > MOST_ARMS:
        raise InputError(f"{name} would give more arms than the limit of {MOST_ARMS:,}.")


def check_items(count: int, name: str) -> None:
    if count > MOST_ITEMS:
        raise InputError(f"{name} are {count:,} items, past the limit of {MOST_ITEMS:,}.")


def distinct(given: Any, name: str) -> list[Hashable]:
    """The labels in a collection, with NumPy's scalars as plain Python ones."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise InputError(f"{name} must be a list of labels, not {given!r}.")
    require_unmasked(given, name)
    labels = [label.item() if isinstance(label, np.generic) else label for label in given]
    try:
        counts = Counter(labels)
    except TypeError:
        raise InputError(f"the labels in {name} must be numbers, strings or tuples.") from None
    for label, count in counts.items():
        if count > 1:
            raise InputError(f"{name} has {label!r} more than once.")
    return labels


def count_or_labels(given: Any, name: str) -> list[Hashable]:
    if not isinstance(given, Iterable):
        return list(range(whole_number(given, name, 1, MOST_ARMS)))
    if isinstance(given, set | frozenset):
        raise InputError(f"{name} is a set, which gives theta no order. Pass a list.")
    labels = distinct(given, name)
    if not labels:
        raise InputError(f"{name} is empty.")
    check_size(len(labels), name)
    return labels


def duel_items(given: Any, structure: str, most: int) -> list[Hashable]:
    labels = count_or_labels(given, "items")
    if len(labels) > most:
        raise InputError(f"{structure} takes at most {most} items, not {len(labels):,}.")
    if any(isinstance(label, tuple) for label in labels):
        raise InputError(f"the labels of {structure} items must be numbers or strings, not tuples.")
    return labels


def index_set(labels: Sequence[Hashable], name: str) -> Any:
    for label in labels:
        parts = label if isinstance(label, tuple) else (0, 0)
        nested = len(parts) < 2 or any(isinstance(part, tuple) for part in parts)
        if nested or label is None or label != label:
            raise InputError(
                f"{name} would have the label {label!r}, which Pyomo cannot keep as an index. "
                "Use numbers, strings, or flat tuples of two or more of them."
            )
    return pyo.Set(initialize=labels, dimen=None)


def model_with_means(labels: Sequence[Hashable], name: str, **options: Any) -> Any:
    """A model whose `theta` is indexed by `labels`; `options` go to that Var."""
    model = pyo.ConcreteModel()
    model.parameters = index_set(labels, name)
    model.theta = pyo.Var(model.parameters, **options)
    return model
