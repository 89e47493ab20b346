"""The family of each parameter."""

from __future__ import annotations

from typing import Any

import numpy as np

from lbtool.families.family import Family
from lbtool.families.registry import FAMILIES, kind_of
from lbtool.numerics import Floats, Ints, Mask

ALL = slice(None)


class Families:
    """Each attribute has an entry for each parameter, with the meaning that `Family` gives it.

    `for_kernel` holds the kind whose terms the kernel uses, and both ends.
    `where` says which parameters the last axis of the arguments stands for.
    """

    def __init__(self, kinds: Ints, dispersions: Floats) -> None:
        self.kinds, self.dispersions = kinds, dispersions
        self._present = np.flatnonzero(np.bincount(kinds)).tolist()
        numbers, traits = _NUMBERS.take(kinds, axis=1), _TRAITS[:, kinds]
        _, self.low, self.high, self.largest_sum, self.spent_samples = numbers
        self.for_kernel, self.ends = numbers[:3], numbers[1:3]
        self.discrete, self.binary, self.quadratic, self.proportional = traits[:4]
        self.subgaussian, self.cell = traits[4:]
        self.are_convex = not any(FAMILIES[kind].stand_in for kind in self._present)
        # Whether each divergence is convex up to some mean, and concave from there on.
        self.have_envelopes = _HAVE_ENVELOPES.issuperset(self._present)
        self.are_alike = len(self._present) == 1
        # Whether a policy must estimate some variance.
        self.are_estimated = bool(self.spent_samples.any())

    @classmethod
    def of(cls, family: Family, count: int) -> Families:
        return cls(np.full(count, kind_of(family)), np.ones(count) * family.dispersion)

    def __getitem__(self, position: Any) -> Family:
        """The parameter's family, at a dispersion of 1."""
        return FAMILIES[self.kinds[position]]

    def _each(self, method: str, where: Any, *arguments: Any, **shared: Any) -> Any:
        if self.are_alike:
            return getattr(FAMILIES[self._present[0]], method)(*arguments, **shared)
        kinds, *arrays = np.broadcast_arrays(self.kinds[where], *arguments)
        result = np.empty(kinds.shape)
        for kind in self._present:
            own = (array[kinds == kind] for array in arrays)
            result[kinds == kind] = getattr(FAMILIES[kind], method)(*own, **shared)
        return result

    def divergence(self, theta: Floats, other: Any, where: Any = ALL) -> Floats:
        return self._each("scaled_divergence", where, theta, other, self.dispersions[where])

    def slope(self, theta: Floats, other: Floats) -> Floats:
        return self._each("slope", ALL, theta, other, self.dispersions)

    def inflections(self, means: Floats) -> Floats:
        return self._each("inflection", ALL, means)

    def variance_at(self, means: Floats) -> Floats:
        return self._each("standard_variance", ALL, means) * self.dispersions

    def smoothed(self, means: Floats, counts: Floats) -> Floats:
        """With one more sample, half a unit above the lowest mean, where samples are whole numbers.

        A run of zeros then does not show that the variance is 0.
        """
        lowest = np.where(self.discrete, self.low, 0.0)
        return np.where(self.discrete, (means * counts + lowest + 0.5) / (counts + 1), means)

    def sample_sums(self, rng: Any, means: Floats, counts: Floats, where: Any) -> Floats:
        return self._each("sample_sums", where, means, counts, self.dispersions[where], rng=rng)

    def is_mean(self, means: Floats, where: Any = ALL) -> Mask:
        return self._each("is_mean", where, means) > 0


_HAVE_ENVELOPES = {kind_of(f) for f in FAMILIES if not np.isnan(f.inflection(np.array(2.0)))}
_NUMBERS = np.array(
    [(kind_of(f.stand_in or f), f.low, f.high, f.largest_sum, f.spent_samples) for f in FAMILIES]
).T
_TRAITS = np.array(
    [(f.discrete, f.binary, f.quadratic, f.proportional, f.subgaussian, f.cell) for f in FAMILIES]
).T
