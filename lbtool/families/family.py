"""What a family must define, for NumPy, the compiled loops, SCIP and SymPy."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lbtool.numerics import Floats, Mask
from lbtool.tolerances import TINY


class Family(ABC):
    """A one-parameter family of distributions, with means from `low` to `high`.

    Compiled loops reach a family through these static methods on plain numbers, each marked
    `inner`. The last two are needed where d is convex: everywhere, or up to the `inflection`. A
    family with a dispersion has d(mean, mean + step) = term(mean, step / √dispersion).

    term(mean, step): d(mean, mean + step), at a dispersion of 1.
    draw(mean, dispersion, rng): one sample.
    posterior(count, total, dispersion, rng): a draw of the mean, given a total of samples.
    index_range(mean, level, dispersion, up): a nearer and a farther mean, above or below `mean`,
        between which d reaches `level`.
    derivatives(mean, step): the first two derivatives of `term` in the step.
    step_at(mean, slope, rounding): the least step at which `term` has this slope, or infinity.
    """

    name: ClassVar[str]
    low: ClassVar[float] = -math.inf
    high: ClassVar[float] = math.inf
    # What a sample may be, in words.
    support: ClassVar[str]
    # Whether samples are whole numbers; they are 0 or 1; d is a quadratic; d depends only on the
    # ratio of the means; the variance is bounded; and a mean is the chance of one of several
    # outcomes.
    discrete: ClassVar[bool] = False
    binary: ClassVar[bool] = False
    quadratic: ClassVar[bool] = False
    proportional: ClassVar[bool] = False
    subgaussian: ClassVar[bool] = False
    cell: ClassVar[bool] = False
    # If a policy must estimate the dispersion, how many samples that is taken to use up.
    spent_samples: ClassVar[int] = 0
    # The largest expected sum that `sample_sums` can draw.
    largest_sum: ClassVar[float] = math.inf
    # If d(θ, ·) is not convex, the kernel tests for emptiness with this family's terms.
    stand_in: ClassVar[Family | None] = None

    @property
    def kind_name(self) -> str:
        """Its name in the registry and in files."""
        return self.name

    @property
    def dispersion(self) -> Any:
        """What the variance is multiplied by: a number, or one for each parameter."""
        return 1.0

    def divergence(self, theta: ArrayLike, other: ArrayLike) -> Floats:
        """d(θ, λ), the Kullback-Leibler divergence, entry by entry."""
        means = np.asarray(theta, float), np.asarray(other, float)
        return self.scaled_divergence(*means, np.asarray(self.dispersion))

    def scaled_divergence(self, theta: Floats, other: Floats, dispersion: Floats) -> Floats:
        return self.standard_divergence(theta, other) / dispersion

    def slope(self, theta: Floats, other: Floats, dispersion: Floats) -> Floats:
        """The derivative of d in its second argument."""
        return (other - theta) / np.maximum(self.standard_variance(other) * dispersion, TINY)

    def in_symbols(self, standard: Any, theta: Any, other: Any, dispersion: Any) -> Any:
        """d in SymPy, given the function `standard` that stands for it at a dispersion of 1."""
        return standard(theta, other) / dispersion

    @abstractmethod
    def standard_divergence(self, theta: Floats, other: Floats) -> Floats:
        """d at a dispersion of 1."""

    @abstractmethod
    def standard_variance(self, means: Floats) -> Floats:
        """The variance of one sample, at a dispersion of 1."""

    @abstractmethod
    def sample_sums(self, means: Floats, counts: Floats, dispersions: Floats, rng: Any) -> Floats:
        """For each mean, one draw of the sum of `counts` independent samples."""

    @abstractmethod
    def written_out(self, theta: Any, other: Any, log: Any) -> Any:
        """d in symbols, at a dispersion of 1."""

    @abstractmethod
    def for_scip(self, theta: float, unit: float, mean: Any, ln_mean: Any, log: Any) -> Any:
        """d(θ unit, mean unit) at a dispersion of 1, for SCIP's variable `mean`: a number, and a
        term of size 1 to multiply it by."""

    def inflection(self, means: Floats) -> Floats:
        """The step up to which d is convex, and beyond which it is concave; NaN if none is so."""
        return np.full(np.shape(means), math.nan if self.stand_in else math.inf)

    def is_mean(self, means: Floats) -> Mask:
        return np.isfinite(means) & (means >= self.low) & (means <= self.high)

    def for_parameters(self, parameters: Sequence[Hashable]) -> Family:
        """This family, with whatever it holds per parameter put in the order of `parameters`."""
        return self
