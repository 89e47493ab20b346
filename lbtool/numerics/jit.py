"""Compiles the inner loops with numba, on first use, and keeps the result on disk.

A marked function stays plain Python. numba is given a twin of it, which calls the twins of the
marked functions that it uses, so numba is not imported until a `compiled` function is called.
"""

from collections.abc import Callable
from functools import cache, wraps
from hashlib import sha256
from importlib.util import find_spec
from types import CellType, FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
# numba's options for each marked function.
_OPTIONS: dict[Any, dict[str, Any]] = {}


def compiled(function: Function) -> Function:
    """For a function that Python calls."""
    _OPTIONS[function] = {"cache": True}
    return cast(Function, wraps(function)(lambda *arguments: _twin(function)(*arguments)))


def inner(function: Function, **options: Any) -> Function:
    """For a function that only compiled code calls. Leaving out the wrappers shortens compiling."""
    _OPTIONS[function] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **options}
    return function


def in_place(function: Function) -> Function:
    """For an inner function that allocates nothing, and so need not count references."""
    return inner(function, _nrt=False)


def inlined(function: Function) -> Function:
    """For a large inner function with one caller. numba optimises each function again within its
    callers, so a level fewer saves seconds of compiling."""
    return inner(function, inline="always")


def _uses(function: FunctionType) -> dict[str, Any]:
    """The globals and the enclosed variables that the function reads."""
    code, known = function.__code__, function.__globals__
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    uses = {name: known[name] for name in code.co_names if name in known}
    uses |= dict(zip(code.co_freevars, cells, strict=True))
    return {name: getattr(value, "__wrapped__", value) for name, value in uses.items()}


@cache
def _digest(function: FunctionType) -> str:
    """numba's cache misses changes in other files, so this digest of them goes in its key."""
    code = function.__code__
    parts = [code.co_code, code.co_names, code.co_consts, _OPTIONS[function]]
    for value in _uses(function).values():
        parts.append(_digest(value) if isinstance(value, FunctionType) else _plain(value))
    return sha256(repr(parts).encode()).hexdigest()[:8]


def _plain(value: Any) -> Any:
    return value if isinstance(value, int | float | tuple) else getattr(value, "_fields", None)


def machine_code(function: Any) -> Any:
    """A `compiled` function without its wrapper, for the tightest loops."""
    return _twin(function.__wrapped__)


@cache
def _twin(function: FunctionType) -> Any:
    # numba has no wheel for Intel Macs, where the same loops run as plain Python.
    if find_spec("numba") is None:
        return function
    import numba

    uses = {k: _twin(v) if isinstance(v, FunctionType) else v for k, v in _uses(function).items()}
    cells = tuple(CellType(uses[name]) for name in function.__code__.co_freevars)
    twin = FunctionType(function.__code__, function.__globals__ | uses, closure=cells)
    twin.__qualname__ += f"_{_digest(function)}"
    try:
        return numba.njit(twin, error_model="numpy", **_OPTIONS[function])
    except RuntimeError:  # No folder for the cache is writable.
        return numba.njit(twin, error_model="numpy")
