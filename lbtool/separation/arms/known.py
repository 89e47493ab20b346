"""The optimal arms at one θ, and the other arms that a solve has met."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import SupportsIndex

import numpy as np
from scipy.linalg import null_space
from scipy.sparse import csr_array

from lbtool.errors import InputError, ModelError
from lbtool.model.combinatorial import Combinatorial
from lbtool.model.compiled import EQUAL, CompiledModel
from lbtool.numerics import Floats, Ints, Mask
from lbtool.questions.instance import Instance
from lbtool.questions.question import Rewarded
from lbtool.separation.arms.linear import ArmSearch
from lbtool.tolerances import MILP_TIE, NO_MOVE, SINGULAR


def free_directions(model: CompiledModel, units: Floats, pinned: Mask) -> Floats:
    """Columns that span the moves which the equations allow while the pinned means stay."""
    free = model.lower < model.upper
    free[: len(pinned)] &= ~pinned
    equations = model.rows.matrix[np.flatnonzero(model.rows.sense == EQUAL)].toarray() * units
    sizes = np.abs(equations).max(axis=1, initial=0, keepdims=True)
    tied = free & equations.any(axis=0)
    directions = np.eye(len(free))[:, free & ~tied]
    if tied.any():
        basis = null_space(equations[:, tied] / np.where(sizes > 0, sizes, 1), 10 * SINGULAR)
        spread = np.zeros((len(free), basis.shape[1]))
        spread[tied] = np.where(np.abs(basis) > SINGULAR, basis, 0)
        directions = np.hstack([directions, spread])
    return directions * units[:, None]


def movable_items(model: Combinatorial, units: Floats, pinned: Mask) -> Mask:
    """The items whose rewards the pinned means and the equations do not fix."""
    moves = model.items.rewards.matrix @ free_directions(model.items, units, pinned)
    return np.abs(moves).max(axis=1, initial=0) > NO_MOVE * (model.items.rewards.sizes @ units)


class KnownArms:
    """Arms by position, which only grow in number. They start with those of an Instance.

    leader: an optimal arm. A rival beats all the optimal arms just when it beats this one.
    values: the reward of each item at θ.
    """

    def __init__(
        self, model: Combinatorial, search: ArmSearch, arms: Mask, instance: Instance
    ) -> None:
        self.model, self.search, self.instance = model, search, instance
        self.arms, self.gaps = list(arms), instance.gaps.tolist()
        self._positions = {arm.tobytes(): x for x, arm in enumerate(arms)}
        self.leader: Mask = arms[instance.optimal.argmax()]
        self.values = model.items.rewards.at(instance.point)
        self.units = model.items.scales(instance.point).units
        self.movable = movable_items(model, self.units, instance.pinned)
        # The least gap of an arm that differs from the leader in each item; 0 if never needed.
        differences = np.where(arms != self.leader, instance.gaps[:, None], np.inf)
        self.least_gaps: Floats = differences.min(axis=0)
        self.least_gaps[self.leader & ~self.movable] = 0
        self._require_clear_optimum()

    def _require_clear_optimum(self) -> None:
        items, gaps = self.model.items.signature.arms, self.instance.gaps
        if (loose := self.movable & (self.least_gaps == 0)).any():
            raise ModelError(
                f"at this theta, item {items[loose.argmax()]!r} is in only some of the optimal "
                "arms, and what they observe does not fix its reward. choose= does not handle "
                "that; list the arms instead."
            )
        if (close := (gaps > 0) & (gaps < self.resolution)).any():
            other = self.instance.signature.arms[close.argmax()]
            raise InputError(
                f"arms {self.model.label(self.leader)!r} and {other!r} differ by "
                f"{gaps[close.argmax()]:.3g}, which HiGHS cannot tell from a tie among rewards as "
                f"large as {np.abs(self.values).max():.3g}."
            )

    @cached_property
    def resolution(self) -> float:
        return MILP_TIE * float(np.abs(self.values).max())

    def position(self, arm: Mask) -> int | None:
        """It is added if new. None for a new arm that is neither a rival nor worth playing."""
        if (key := arm.tobytes()) not in self._positions:
            changed = arm != self.leader
            if not self.least_gaps[changed].any():
                return None
            gap = float(self.values[changed] @ (2.0 * self.leader[changed] - 1))
            if gap < self.least_gaps[changed].max() - self.resolution / 2:
                raise InputError(
                    "HiGHS missed a best arm at this theta; rewards nearer to 0 may help."
                )
            self._positions[key] = len(self.arms)
            self.arms.append(arm)
            self.gaps.append(gap)
        return self._positions[key]

    def with_parts(self, arm: Mask) -> list[int]:
        """The positions of the arms into which this one's changes from the leader fall apart."""
        positions = map(self.position, self.search.parts(self.leader, arm))
        return [x for x in positions if x is not None]

    def members(self, positions: Ints | list[int]) -> Mask:
        return np.array([self.arms[x] for x in positions], bool).reshape(-1, len(self.leader))

    def samples(self, positions: Ints | list[int]) -> csr_array:
        seen = self.model.items.signature.observations.constant
        return csr_array(self.members(positions).astype(float)) @ seen

    def listed(self, positions: list[int]) -> tuple[CompiledModel, Instance]:
        """The structure and the instance that have only these arms."""
        model = self.model.listed(self.members(positions))
        signature, point = model.signature, self.instance.point
        return model, replace(
            self.instance,
            signature=signature,
            rewarded=Rewarded(model.rewards.at(point), 0.0, 0.0),
            gaps=np.array(self.gaps)[positions],
            samples=signature.observations.constant,
        )


@dataclass(frozen=True)
class OpenInstance(Instance):
    """Its own arms are the best with and without each item. More become `known` in a solve."""

    known: KnownArms = field(kw_only=True)

    def label(self, arm: SupportsIndex) -> Hashable:
        return self.known.model.label(self.known.arms[arm])
