"""The rows from which each piece takes its own, and the call that solves a piece."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from lbtool.model.compiled import CompiledModel
from lbtool.numerics import Floats, Ints
from lbtool.numerics.jit import machine_code
from lbtool.separation.kernel.columns import FACTOR
from lbtool.separation.kernel.coupled import solve_coupled_piece
from lbtool.separation.kernel.duality import SOLVED
from lbtool.separation.kernel.solve import STRICT, UNTESTED, WAY_IN, solve_piece


@dataclass(slots=True, eq=False)
class Iterate:
    """A step from the centre, and the multipliers of a piece's rows, in the order of a Piece."""

    step: Floats
    multipliers: Floats

    @classmethod
    def zero(cls, width: int, rows: int) -> Iterate:
        return cls(np.zeros(width), np.zeros(2 * width + rows))

    @property
    def of_rows(self) -> Floats:
        """The multipliers of all but the bounds."""
        return self.multipliers[2 * len(self.step) :]

    def with_rows(self, more: int) -> Iterate:
        return Iterate(self.step.copy(), np.concatenate([self.multipliers, np.zeros(more)]))


class Pool(NamedTuple):
    """Rows in CSR form, from which each node takes its own.

    An entry's row also has its place in `squares` times the square of its column's step from the
    centre. The entries past the end of `squares` have none.
    """

    starts: Ints
    columns: Ints
    entries: Floats
    rhs: Floats
    sense: Ints
    squares: Floats = np.empty(0)

    @classmethod
    def of(cls, model: CompiledModel) -> Pool:
        rows, matrix = model.rows, model.rows.matrix
        starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return cls(starts, columns, matrix.data, rows.rhs, rows.sense)

    @classmethod
    def dense(cls, matrix: Floats, rhs: Floats, sense: Ints) -> Pool:
        height, width = matrix.shape
        columns = np.tile(np.arange(width), height)
        return cls(np.arange(height + 1) * width, columns, matrix.ravel(), rhs, sense)

    def extended(self, other: Pool) -> Pool:
        """With more rows, which must be linear."""
        more = other._replace(starts=self.starts[-1] + other.starts[1:])
        return Pool._make(map(np.concatenate, zip(self, more, strict=True)))

    def matrix(self, rows: Ints, width: int) -> Floats:
        shape = len(self.rhs), width
        return csr_array((self.entries, self.columns, self.starts), shape)[rows].toarray()

    def solver(self, table: Floats) -> Callable[..., tuple[int, float, float]]:
        """`solve_piece`, for these rows and these columns."""
        solve = solve_coupled_piece if len(table) > FACTOR else machine_code(solve_piece)
        return partial(solve, *self, table)

    def solve(
        self, table: Floats, rows: Ints, box: Floats, last: Iterate, strict: bool = False
    ) -> Any:
        """One piece, with no cutoff. It starts from `last`, and overwrites that."""
        known = STRICT if strict else UNTESTED
        return self.solver(table)(rows, box, last.step, last.multipliers, math.inf, known)

    def way_in(self, table: Floats, rows: Ints, box: Floats, step: Floats) -> Floats | None:
        """A direction from the step that keeps the tight rows and leaves the strict ones.

        In a piece with curves it ends at a point that is inside them too.
        """
        last = Iterate(step.copy(), Iterate.zero(len(step), len(rows)).multipliers)
        outcome = solve_piece(*self, table, rows, box, last.step, last.multipliers, 0.0, WAY_IN)[0]
        return last.step if outcome == SOLVED else None
