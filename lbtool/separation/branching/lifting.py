"""Convex quadratic constraints as rows, which the kernel and the branching can take.

Each square of several columns gets a column of its own, with an equation. A constraint is then one
row with squares of single columns. It is written around the centre, so that a small move keeps its
digits, and each added column is 0 there.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from lbtool.model.compiled import AT_MOST, BELOW, EQUAL, CompiledModel, Rows
from lbtool.model.squares import as_squares
from lbtool.numerics import Floats
from lbtool.separation.branching.nodes import Brancher, Node
from lbtool.separation.kernel.columns import CENTRE, FREE, HIGH, KIND, LOW, NOISE, UNIT
from lbtool.separation.kernel.pool import Pool
from lbtool.separation.oracle import Leaf


def _sparse(rows: list[dict[int, float]], width: int) -> csr_array:
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.array([j for row in rows for j in row], np.int64)
    entries = np.array([entry for row in rows for entry in row.values()], float)
    return csr_array((entries, columns, starts), (len(rows), width))


class Lifting:
    """A model with no curves needs none."""

    def __init__(self, brancher: Brancher) -> None:
        self.model, self.brancher = brancher.model, brancher

    def at(self, pool: Pool, table: Floats) -> tuple[Pool, Floats]:
        """A pool that starts with the brancher's, and the model's table, for the kernel."""
        return pool, table

    def leaf(self, rival: int, node: Node, centre: Floats) -> Leaf:
        return Leaf(rival, node.path, node.empty, node.last.of_rows.copy())

    def widened(self, step: Floats) -> Floats:
        """A step of the model's columns, with that of the added ones."""
        return step

    def with_strict_leads(self, pool: Pool) -> Pool:
        """A curve can seem to reach a level by rounding alone, so there λ must pass the level."""
        return pool


class CurveLifting(Lifting):
    """The brancher's rows are the model's own, then the equations, then the curves."""

    def __init__(self, model: CompiledModel) -> None:
        self.model, width = model, len(model.names)
        parts = [as_squares(curve.tree) for curve in model.curves]
        squares = [square for own, _ in parts for square in own]
        self._forms = _sparse([square.slopes for square in squares], width)
        self._offsets = np.array([square.offset for square in squares])
        # For each entry of the curves' rows, the weight of each square that lies on its column.
        weights: list[dict[int, float]] = []
        lifted: list[int] = []
        rows, owners, number = [], [], 0
        for k, (own, linear) in enumerate(parts):
            on_column: dict[int, dict[int, float]] = {j: {} for j in linear}
            for square in own:
                (column, sign), *others = square.slopes.items()
                if others:
                    column, sign = width + len(lifted), 1.0
                    lifted.append(number)
                    owners.append(k)
                on_column.setdefault(column, {})[number] = sign * square.weight
                number += 1
            rows.append({j: linear.get(j, 0.0) for j in on_column})
            weights += on_column.values()
        sums = [squares[k].slopes for k in lifted]
        self._weights, self._lifted = _sparse(weights, len(squares)), _sparse(sums, width)
        self._curves = _sparse(rows, width + len(lifted))
        equations = [slopes | {column: -1.0} for column, slopes in enumerate(sums, width)]
        self.brancher = Brancher(self._linear_model(owners, _sparse(equations, width + len(sums))))
        before = np.zeros(len(self.brancher.pool.entries) - len(weights))
        self._squares = np.append(before, [sum(map(abs, own.values())) for own in weights])

    def _linear_model(self, owners: list[int], equations: csr_array) -> CompiledModel:
        """Its entries and limits that depend on the centre are yet to be filled in."""
        model, rows, added = self.model, self.model.rows, len(owners)
        blocks = rows.matrix, equations, self._curves
        lengths = np.concatenate([[0], *(np.diff(block.indptr) for block in blocks)])
        entries = np.concatenate([block.data for block in blocks])
        columns = np.concatenate([block.indices for block in blocks])
        curves = [*(model.curves[k] for k in owners), *model.curves]
        lifted = Rows(
            csr_array((entries, columns, lengths.cumsum()), (len(lengths) - 1, blocks[2].shape[1])),
            np.append(rows.rhs, np.zeros(len(curves))),
            np.concatenate([rows.sense, [EQUAL] * added + [AT_MOST] * len(model.curves)]),
            np.append(rows.block, [curve.block for curve in curves]),
            (*rows.names, *(curve.name for curve in curves)),
        )
        return replace(
            model,
            names=(*model.names, *(curve.name for curve in curves[:added])),
            lower=np.append(model.lower, np.full(added, -np.inf)),
            upper=np.append(model.upper, np.full(added, np.inf)),
            integer=np.append(model.integer, np.zeros(added, bool)),
            rows=lifted,
            curves=(),
        )

    def at(self, pool: Pool, table: Floats) -> tuple[Pool, Floats]:
        centre, curves, sizes = table[CENTRE], self._curves, abs(self._lifted)
        added = np.zeros((len(table), sizes.shape[0]))
        added[KIND], added[LOW], added[HIGH] = FREE, -np.inf, np.inf
        added[UNIT], added[NOISE] = sizes @ table[UNIT], sizes @ table[NOISE]
        table = np.hstack([table, added])
        slopes = curves.data + 2 * (self._weights @ (self._forms @ centre + self._offsets))
        tangents = csr_array((slopes, curves.indices, curves.indptr), curves.shape)
        values = self.model.tape(centre)[0]
        limits = np.append(self._lifted @ centre, tangents @ table[CENTRE] - values)
        entries, rhs, end = pool.entries.copy(), pool.rhs.copy(), len(self._squares)
        entries[end - len(slopes) : end] = slopes
        rhs[len(self.model.rows.rhs) :][: len(limits)] = limits
        return pool._replace(entries=entries, rhs=rhs, squares=self._squares), table

    def leaf(self, rival: int, node: Node, centre: Floats) -> Leaf:
        """The equations' multipliers only pass each curve's on to the model's own columns."""
        end, multipliers = len(self.brancher.pool.rhs), node.last.of_rows
        first = end - len(self.model.curves)
        is_linear = (node.rows < len(self.model.rows.rhs)) | (node.rows >= end)
        is_used = ~is_linear & (node.rows >= first) & (multipliers > 0)
        point = (centre + node.last.step)[: len(self.model.names)]
        tangents = tuple((row - first, point) for row in node.rows[is_used].tolist())
        multipliers = np.append(multipliers[is_linear], multipliers[is_used])
        return Leaf(rival, node.path, node.empty, multipliers, tangents)

    def widened(self, step: Floats) -> Floats:
        return np.append(step, self._lifted @ step)

    def with_strict_leads(self, pool: Pool) -> Pool:
        is_lead = np.arange(len(pool.rhs)) >= len(self.brancher.pool.rhs)
        return pool._replace(sense=np.where(is_lead, BELOW, pool.sense))
