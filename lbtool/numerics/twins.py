"""The two ways to run a marked function: as numba's machine code, and as Python.

The function itself stays as it was written. Each twin of it calls the like twins of the marked
functions that it uses. Both give the same bits, so no result depends on which of them ran. A marked
function therefore writes a square as a product, and adds up floats in a loop.
"""

import math
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from types import CellType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

# numba's options for each marked function.
OPTIONS: dict[Any, dict[str, Any]] = {}


def _uses(function: FunctionType) -> dict[str, Any]:
    """The globals and the enclosed variables that the function reads."""
    code, known = function.__code__, function.__globals__
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    uses = {name: known[name] for name in code.co_names if name in known}
    uses |= dict(zip(code.co_freevars, cells, strict=True))
    return {name: getattr(value, "__wrapped__", value) for name, value in uses.items()}


def _called(function: FunctionType) -> dict[str, FunctionType]:
    return {k: v for k, v in _uses(function).items() if isinstance(v, FunctionType)}


def _copy(function: FunctionType, replaced: dict[str, Any]) -> FunctionType:
    uses = _uses(function) | replaced
    cells = tuple(CellType(uses[name]) for name in function.__code__.co_freevars)
    return FunctionType(function.__code__, function.__globals__ | uses, closure=cells)


@cache
def reached(function: FunctionType) -> frozenset[FunctionType]:
    """The function, and all that it calls."""
    return frozenset({function}).union(*map(reached, _called(function).values()))


@cache
def _digest(function: FunctionType) -> str:
    """numba's cache misses changes in other files, so this digest of them goes in its key."""
    code = function.__code__
    parts = [code.co_code, code.co_names, code.co_consts, OPTIONS[function]]
    for value in _uses(function).values():
        parts.append(_digest(value) if isinstance(value, FunctionType) else _plain(value))
    return sha256(repr(parts).encode()).hexdigest()[:8]


def _plain(value: Any) -> Any:
    return value if isinstance(value, int | float | tuple) else getattr(value, "_fields", None)


@cache
def machine_twin(function: FunctionType) -> Any:
    import numba

    twin = _copy(function, {name: machine_twin(f) for name, f in _called(function).items()})
    twin.__qualname__ += f"_{_digest(function)}"
    try:
        return numba.njit(twin, error_model="numpy", **OPTIONS[function])
    except RuntimeError:  # No folder for the cache is writable.
        return numba.njit(twin, error_model="numpy")


def _as_in_c(name: str) -> Callable[[float], float]:
    """Python's function raises where C's gives NaN or infinity, and NumPy's rounds differently."""
    strict, quiet, number = getattr(math, name), getattr(np, name), np.float64

    def function(x: float) -> float:
        try:
            return number(strict(x))
        except (ValueError, OverflowError):
            return quiet(x)

    return function


def _viewed(make: Callable[..., Any]) -> Callable[..., memoryview]:
    return lambda *arguments: make(*arguments).data


_ELEMENTARY = {f: _as_in_c(f) for f in ("sqrt", "exp", "expm1", "log", "log1p", "sin", "cos")}
_VIEWS = {f: _viewed(getattr(np, f)) for f in ("empty", "zeros", "ones", "full")}
# What stands for each module, on arrays and on their views.
_MODULES = {
    (id(math), False): SimpleNamespace(**vars(math) | _ELEMENTARY),
    (id(np), False): SimpleNamespace(**vars(np) | _ELEMENTARY),
    (id(np), True): SimpleNamespace(**vars(np) | _ELEMENTARY | _VIEWS | {"int64": int}),
}


def views(arguments: tuple) -> Any:
    """Python reads an entry of a memoryview, and computes with it, twice as fast as NumPy's."""
    parts = (
        a.data if isinstance(a, np.ndarray) else views(a) if isinstance(a, tuple) else a
        for a in arguments
    )
    return getattr(arguments, "_make", tuple)(parts)


@cache
def python_twin(function: FunctionType, pause: Callable[[], None], on_views: bool) -> FunctionType:
    """It calls `pause` at the start of each loop, except in the innermost functions.

    On `views`, it raises wherever machine code would go on with an infinity or NaN.
    """

    def pausing(*ends: int) -> range:
        pause()
        return range(*ends)

    called = {name: python_twin(f, pause, on_views) for name, f in _called(function).items()}
    modules = {k: _MODULES.get((id(v), on_views), v) for k, v in _uses(function).items()}
    return _copy(function, modules | called | ({"range": pausing} if called else {}))
