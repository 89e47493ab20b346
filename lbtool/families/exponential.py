"""Waiting times. Their divergence is convex in λ only up to 2θ."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lbtool.families.excess import excess, scalar_excess
from lbtool.families.family import Family
from lbtool.families.poisson import Poisson
from lbtool.numerics import Floats, Mask
from lbtool.numerics.jit import inner
from lbtool.tolerances import LEAST_CURVATURE, OPEN_END

# A small fraction of a sample gives a huge level. This keeps the index of a mean of 1e100 finite.
_LARGEST_EXPONENT = 400.0


@dataclass(frozen=True)
class Exponential(Family):
    name, low, support = "exponential", 0.0, "a positive number up to 1e100"
    proportional, stand_in = True, Poisson()

    def standard_divergence(self, theta: Floats, other: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return excess(other, theta, theta - other) / other

    def standard_variance(self, means: Floats) -> Floats:
        return means**2

    def sample_sums(self, means: Floats, counts: Floats, dispersions: Floats, rng: Any) -> Floats:
        return rng.gamma(counts, means)

    def written_out(self, theta: Any, other: Any, log: Any) -> Any:
        return theta / other - 1 - log(theta / other)

    def for_scip(self, theta: float, unit: float, mean: Any, ln_mean: Any, log: Any) -> Any:
        return 1.0, theta / mean - 1 + ln_mean - math.log(theta)

    def inflection(self, means: Floats) -> Floats:
        return means

    def is_mean(self, means: Floats) -> Mask:
        return np.isfinite(means) & (means > 0)

    @staticmethod
    @inner
    def term(mean: float, step: float) -> float:
        share = step / (mean + step)
        return scalar_excess(1.0, -share) if abs(share) < 0.5 else math.log1p(step / mean) - share

    @staticmethod
    @inner
    def derivatives(mean: float, step: float) -> tuple[float, float]:
        other = mean + step
        return step / other / other, max((mean - step) / other, LEAST_CURVATURE) / other / other

    @staticmethod
    @inner
    def step_at(mean: float, slope: float, rounding: float) -> float:
        if 4.0 * slope * mean > 1.0:
            return math.inf
        root = 1.0 + math.sqrt(1.0 - 4.0 * slope * mean)
        return mean * max(4.0 * slope * mean / (root * root), OPEN_END - 1.0)

    @staticmethod
    @inner
    def draw(mean: float, dispersion: float, rng: Any) -> float:
        return mean * rng.standard_exponential()

    @staticmethod
    @inner
    def posterior(count: float, total: float, dispersion: float, rng: Any) -> float:
        return total / rng.standard_gamma(count)

    @staticmethod
    @inner
    def index_range(mean: float, level: float, dispersion: float, up: bool) -> tuple[float, float]:
        return mean, mean * math.exp(min(level + 1, _LARGEST_EXPONENT)) if up else 0.0
