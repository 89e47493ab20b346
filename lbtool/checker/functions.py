"""The checker's own divergences."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lbtool.checker.tolerances import CANCELLATION, OPEN_END, SERIES

Array = NDArray[Any]


def _poisson(mean: Array, step: Array) -> Array:
    ratio = step / mean
    series = ratio * ratio * np.polyval(1 / np.arange(8, 1, -1), -ratio)
    value = mean * np.where(np.abs(ratio) < SERIES, series, ratio - np.log1p(ratio))
    return np.where(mean > 0, value, step)


def _bernoulli(mean: Array, step: Array) -> Array:
    return _poisson(mean, step) + _poisson(1 - mean, -step)


def _exponential(mean: Array, step: Array) -> Array:
    share = step / (mean + step)
    near = _poisson(np.ones(len(mean)), -share)
    return np.where(share > 0.5, np.log1p(step / mean) - share, near)


def _geometric(mean: Array, step: Array) -> Array:
    return _exponential(mean, step) + _poisson(mean - 1, step / (mean + step))


def _poisson_step(mean: Array, slope: Array) -> Array:
    flat = (mean == 0) & (slope <= 1 + CANCELLATION)
    step = np.maximum(mean * (slope / (1 - slope)), -mean * (1 - OPEN_END))
    return np.where(flat, 0, np.where(slope < 1, step, np.inf))


def _bernoulli_step(mean: Array, slope: Array) -> Array:
    linear, variance = 1 + slope * (2 * mean - 1), mean * (1 - mean)
    root = np.hypot(linear, 2 * slope * np.sqrt(variance))
    step = np.where(linear > 0, 2 * slope * variance / (linear + root), (root - linear) / slope / 2)
    return np.clip(step, -mean * (1 - OPEN_END), (1 - mean) * (1 - OPEN_END))


def _exponential_step(mean: Array, slope: Array) -> Array:
    root = np.sqrt(1 - 4 * slope * mean)
    step = np.maximum(4 * slope * mean * mean / (1 + root) ** 2, -mean * (1 - OPEN_END))
    return np.where(np.isnan(root), np.inf, step)


def _geometric_step(mean: Array, slope: Array) -> Array:
    linear = 1 - slope * (2 * mean - 1)
    size = np.fmax(np.abs(slope), 1)
    root = size * np.sqrt((slope / size) ** 2 + (2 * linear - 1) / size / size)
    step = np.maximum(slope / (linear + root) * 2 * mean * (mean - 1), (1 - mean) * (1 - OPEN_END))
    step = np.where(np.isfinite(linear + root), step, np.nan)
    is_too_steep = (slope > 0) & ((linear <= 0) | np.isnan(root))
    return np.where(is_too_steep, np.inf, step)


class _Family(NamedTuple):
    """Both functions are for a variance of 1.

    A divergence that is `bent` is convex up to some mean and concave beyond, and its stationary
    step is the one on the convex part. One of any other shape has none.
    """

    low: float
    high: float
    divergence: Callable[[Array, Array], Array]
    stationary_step: Callable[[Array, Array], Array] | None = None
    bent: bool = False


_FAMILIES = {
    "bernoulli": _Family(0, 1, _bernoulli, _bernoulli_step),
    "gaussian": _Family(-np.inf, np.inf, lambda _, step: step**2 / 2, lambda _, slope: slope),
    "poisson": _Family(0, np.inf, _poisson, _poisson_step),
    "exponential": _Family(0, np.inf, _exponential, _exponential_step, True),
    "geometric": _Family(1, np.inf, _geometric, _geometric_step, True),
    "categorical": _Family(0, 1, _poisson, _poisson_step),
    "unknown-variance gaussian": _Family(-np.inf, np.inf, lambda _, step: np.log1p(step**2) / 2),
}


class Divergences:
    """Those of all the parameters. `where` gives the parameter of each entry of an argument."""

    def __init__(self, names: str | list[str], variance: Array) -> None:
        self.names, self.variance = np.broadcast_to(names, variance.shape), variance
        self._present = set(self.names.tolist())
        self.ranges = np.array([_FAMILIES[name][:2] for name in self.names.tolist()], float).T
        self.is_bent = np.array([_FAMILIES[name].bent for name in self.names.tolist()])
        self.has_steps = all(_FAMILIES[name].stationary_step for name in self._present)
        self.is_convex = self.has_steps and not self.is_bent.any()
        self.is_gaussian = np.isinf(self.ranges[0])
        self.is_proportional = self.names == "exponential"

    def _each(self, function: str, where: Any, mean: Array, other: Array) -> Array:
        result, names = np.empty(len(mean)), self.names[where]
        for name in self._present:
            own = names == name
            result[own] = getattr(_FAMILIES[name], function)(mean[own], other[own])
        return result

    def __call__(self, where: Any, mean: Array, step: Array) -> Array:
        """d(mean, mean + step)."""
        return self._each("divergence", where, mean, step / np.sqrt(self.variance[where]))

    def stationary_step(self, where: Any, mean: Array, slope: Array) -> Array:
        """Where d(mean, ·) has this slope, which is (λ - mean) / variance(λ)."""
        return self._each("stationary_step", where, mean, slope * self.variance[where])
