"""The questions of pure exploration, as users write them."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from lbtool.errors import InputError


def _number(name: str, value: Any, wanted: str, least: float = -math.inf) -> float:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_real and least <= value and abs(value) < 1e300):
        raise InputError(f"{name} must be {wanted}, not {value!r}.")
    return float(value)


def _label(arm: Any) -> Hashable:
    if isinstance(arm, list | tuple | np.ndarray):
        return tuple(map(_label, arm))
    if isinstance(arm, bool | np.bool_) or not isinstance(arm, Hashable):
        raise InputError(f"among must list the labels of arms, and holds {arm!r}.")
    return arm.item() if isinstance(arm, np.number | np.str_) else arm


@dataclass(frozen=True)
class BestArm:
    """Find an arm whose reward is within `epsilon` of the best, of all arms or of those `among`.

    The other arms can still be played.
    """

    epsilon: float = 0.0
    among: Any = None

    def __post_init__(self) -> None:
        epsilon = _number("epsilon", self.epsilon, "a finite number of at least 0", 0)
        object.__setattr__(self, "epsilon", epsilon + 0.0)
        if (among := self.among) is None:
            return
        if isinstance(among, str | bytes | Mapping) or not np.iterable(among):
            raise InputError(f"among must be a list of arms, not {among!r}.")
        # A set of strings has another order in each process, and a saved agent must still match.
        labels = sorted(among, key=repr) if isinstance(among, set | frozenset) else among
        object.__setattr__(self, "among", tuple(dict.fromkeys(map(_label, labels))))
        if not self.among:
            raise InputError("among must list at least one arm.")

    def __repr__(self) -> str:
        given = [f"epsilon={self.epsilon!r}"] * bool(self.epsilon)
        given += [f"among={list(self.among or ())!r}"] * bool(self.among)
        return f"BestArm({', '.join(given)})"


@dataclass(frozen=True)
class TopArms:
    """Find the set of the `count` best arms."""

    count: int

    def __post_init__(self) -> None:
        wanted = "a whole number of at least 1"
        if _number("count", self.count, wanted, 1) % 1:
            raise InputError(f"count must be {wanted}, not {self.count!r}.")
        object.__setattr__(self, "count", int(self.count))


@dataclass(frozen=True)
class ArmsAbove:
    """Find the set of the arms whose reward exceeds `level`."""

    level: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "level", _number("level", self.level, "a finite number") + 0.0)


Asked = BestArm | TopArms | ArmsAbove


def require_question(question: Any) -> None:
    if not isinstance(question, Asked):
        raise InputError(
            "question must be lbtool.BestArm(), lbtool.TopArms(count) or lbtool.ArmsAbove(level), "
            f"not {question!r}."
        )
