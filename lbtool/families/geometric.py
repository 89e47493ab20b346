"""The trials until a first success. The divergence grows as ln λ far out, so it is not convex."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lbtool.families.excess import excess, scalar_excess
from lbtool.families.family import Family
from lbtool.families.poisson import Poisson
from lbtool.numerics import Floats
from lbtool.numerics.jit import inner
from lbtool.tolerances import LEAST_CURVATURE, OPEN_END

# A small fraction of a sample gives a huge level. This keeps the index of a mean of 1e100 finite.
_LARGEST_EXPONENT = 400.0


@dataclass(frozen=True)
class Geometric(Family):
    """A mean m is that of a chance of success 1 / m, so d(θ, λ) = θ kl(1 / θ, 1 / λ)."""

    name, low, support = "geometric", 1.0, "a whole number from 1 to 1e100"
    discrete, largest_sum, stand_in = True, 1e16, Poisson()

    def standard_divergence(self, theta: Floats, other: Floats) -> Floats:
        step = (theta - other) / other
        return excess(np.ones_like(step), theta / other, step) + excess(
            theta - 1, theta * (other - 1) / other, -step
        )

    def standard_variance(self, means: Floats) -> Floats:
        return means * (means - 1)

    def sample_sums(self, means: Floats, counts: Floats, dispersions: Floats, rng: Any) -> Floats:
        """The failures are a Poisson count whose mean has a gamma law."""
        failures = rng.gamma(counts, means - 1)
        return counts + Poisson().sample_sums(failures, np.ones_like(failures), dispersions, rng)

    def written_out(self, theta: Any, other: Any, log: Any) -> Any:
        return theta * log(other / theta) + (theta - 1) * log((theta - 1) / (other - 1))

    def for_scip(self, theta: float, unit: float, mean: Any, ln_mean: Any, log: Any) -> Any:
        growth, failures = ln_mean - math.log(theta), theta * unit - 1
        if failures <= 0:
            return 1.0, growth
        chance = failures / (failures + 1)
        return 1.0, growth + failures * (math.log(chance) - log(1 - 1 / unit / mean))

    def inflection(self, means: Floats) -> Floats:
        return np.sqrt(means) * np.sqrt(means - 1)

    @staticmethod
    @inner
    def term(mean: float, step: float) -> float:
        share = step / (mean + step)
        growth = scalar_excess(1.0, -share) if share < 0.5 else math.log1p(step / mean) - share
        return growth + scalar_excess(mean - 1.0, share)

    @staticmethod
    @inner
    def derivatives(mean: float, step: float) -> tuple[float, float]:
        other = mean + step
        if mean == 1.0:
            return 1.0 / other, LEAST_CURVATURE / (other * other)
        variance = other * (mean - 1.0 + step)
        bend = (mean * (mean - 1.0) - step * step) / variance
        return step / variance, max(bend, LEAST_CURVATURE) / variance

    @staticmethod
    @inner
    def step_at(mean: float, slope: float, rounding: float) -> float:
        variance, b = mean * (mean - 1.0), 1.0 - slope * (2.0 * mean - 1.0)
        square = 2.0 * b - 1.0 + slope * slope
        if b <= 0.0 or square < 0.0:
            return math.inf
        step = 2.0 * slope * variance / (b + math.sqrt(square))
        return max(step, (1.0 - mean) * (1.0 - OPEN_END))

    @staticmethod
    @inner
    def draw(mean: float, dispersion: float, rng: Any) -> float:
        if mean <= 1.0:
            return 1.0
        return 1.0 + np.floor(rng.standard_exponential() / -math.log1p(-1.0 / mean))

    @staticmethod
    @inner
    def posterior(count: float, total: float, dispersion: float, rng: Any) -> float:
        """From a uniform prior on the chance of success."""
        return 1.0 + rng.standard_gamma(total - count + 1) / rng.standard_gamma(count + 1)

    @staticmethod
    @inner
    def index_range(mean: float, level: float, dispersion: float, up: bool) -> tuple[float, float]:
        return mean, mean * math.exp(min(level + 1, _LARGEST_EXPONENT)) if up else 1.0
