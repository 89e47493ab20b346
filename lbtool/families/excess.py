"""The term step - base ln(1 + step / base), of which most divergences are sums."""

import math
from typing import Any

import numpy as np

from lbtool.numerics import Floats
from lbtool.numerics.jit import inner
from lbtool.tolerances import SERIES


def excess(base: Floats, other: Floats, step: Floats) -> Floats:
    """step - base ln(other / base), where other = base + step, without cancellation."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        x = step / base
        value = step - base * np.log1p(x)
        size = np.abs(x)
        # Each repair is rarely needed, and costs as much as the formula itself.
        if not size.max(initial=0) < 0.999:
            value = np.where(x < -0.5, step - base * np.log(other / base), value)
            value = np.where(np.isfinite(x), value, step)
        small = size < SERIES
        if (small & (size > 0)).any():
            value = np.where(small, base * _series(x), value)
    return np.asarray(value)


@inner
def scalar_excess(base: float, step: float) -> float:
    if base == 0.0:
        return step
    x = step / base
    if abs(x) < SERIES:
        return base * _series(x)
    return step - base * math.log1p(x) if x > -1.0 else math.inf


@inner
def _series(x: Any) -> Any:
    return x * x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x * (1 / 5 - x / 6))))


@inner
def excess_derivatives(base: float, step: float) -> tuple[float, float]:
    other = base + step
    return (step / other, base / (other * other)) if base > 0.0 else (1.0, 0.0)
