"""Sparse rows, as the kernel's loops read them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lbtool.numerics import Floats, Mask
from lbtool.numerics.jit import in_place

# Compiled code tests each signed index for counting from the end, which slows a sparse loop.
Indices = NDArray[np.uint32]


class Polyhedron(NamedTuple):
    """Rows in CSR form, each of 1-norm one. `noise` is the rounding that a limit may carry."""

    starts: Indices
    columns: Indices
    entries: Floats
    equal: Mask
    noise: Floats


@in_place
def largest(x: Floats) -> float:
    result = 0.0
    for j in range(len(x)):
        result = max(result, abs(x[j]))
    return result


@in_place
def clear(x: Floats) -> None:
    for j in range(len(x)):
        x[j] = 0.0


@in_place
def assign(x: Floats, values: Floats) -> None:
    """A slice would do the same, and take numba seconds to compile."""
    for j in range(len(x)):
        x[j] = values[j]


@in_place
def row_times(rows: Polyhedron, i: int, x: Floats) -> float:
    result = 0.0
    for e in range(rows.starts[i], rows.starts[i + 1]):
        result += rows.entries[e] * x[rows.columns[e]]
    return result


@in_place
def row_norm(rows: Polyhedron, i: int, scale: Floats) -> float:
    """The length of a row whose columns are scaled, or 1 if it has none."""
    square = 0.0
    for e in range(rows.starts[i], rows.starts[i + 1]):
        entry = rows.entries[e] * scale[rows.columns[e]]
        square += entry * entry
    return math.sqrt(square) if square > 0.0 else 1.0
