"""A compiled structure: Θ and μ as arrays over the columns z = (θ, latent variables)."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from lbtool.model.dimensions import Dimensions
from lbtool.model.scales import Scaler, Scales
from lbtool.model.signature import Signature
from lbtool.model.tape import Tape
from lbtool.model.trees import Tree, columns, constant_and_rest, evaluate, total
from lbtool.numerics import Floats, Ints, Mask
from lbtool.tolerances import ARITHMETIC

AT_MOST, EQUAL, BELOW = 0, 1, 2
# A block is a set of constraints that hold together: the model itself, or one disjunct.
ROOT = 0


def _absolute(matrix: csr_array) -> csr_array:
    """abs(matrix) checks the indices again, which takes a few percent of a small solve."""
    result = copy(matrix)
    result.data = np.abs(matrix.data)
    return result


@dataclass(frozen=True)
class Rows:
    """Row i says that matrix[i] z is AT_MOST, EQUAL to or BELOW rhs[i], where its block holds."""

    matrix: csr_array
    rhs: Floats
    sense: Ints
    block: Ints
    names: tuple[str, ...]

    @cached_property
    def sizes(self) -> csr_array:
        return _absolute(self.matrix)


@dataclass(frozen=True)
class Curve:
    """A nonlinear constraint, tree(z) against 0. `convex` marks a convex quadratic inequality."""

    tree: Tree
    sense: int
    block: int
    name: str
    convex: bool = False


@dataclass(frozen=True)
class Choice:
    """A disjunction: where the block `parent` holds, so does one of the blocks in `options`."""

    name: str
    parent: int
    options: tuple[int, ...]


@dataclass(frozen=True)
class Rewards:
    """μ = matrix z + offset, except that an arm in `trees` has its tree instead."""

    matrix: csr_array
    offset: Floats
    trees: dict[int, Tree]

    def at(self, point: Floats) -> Floats:
        values = self.matrix @ point + self.offset
        with np.errstate(all="ignore"):
            for arm, tree in self.trees.items():
                values[arm] = evaluate(tree, point)
        return values

    @cached_property
    def sizes(self) -> csr_array:
        return _absolute(self.matrix)

    @cached_property
    def squares(self) -> csr_array:
        return self.matrix.power(2)

    @cached_property
    def tape(self) -> Tape:
        """Of the `trees`, in their order."""
        return Tape(list(self.trees.values()))

    def slopes(self, point: Floats, arms: Ints) -> Floats:
        """The gradients of these arms' rewards."""
        slopes = self.matrix[arms].toarray()
        curved = dict(zip(self.trees, self.tape(point)[1], strict=True)) if self.trees else {}
        return np.array([curved.get(x, row) for x, row in zip(arms.tolist(), slopes, strict=True)])

    @cached_property
    def constants(self) -> Floats:
        """The number that each reward adds to its other terms."""
        constants = self.offset.copy()
        for arm, tree in self.trees.items():
            constants[arm] = constant_and_rest(tree)[0]
        return constants

    @cached_property
    def level(self) -> float:
        return float(np.sort(self.constants)[len(self.offset) // 2])

    @cached_property
    def levelled(self) -> Rewards:
        """μ less the `level`. A constant that all rewards share then costs their gaps no digits."""
        if not self.level:
            return self
        offset, trees = self.constants - self.level, {}
        for arm, tree in self.trees.items():
            trees[arm] = total(("const", float(offset[arm])), constant_and_rest(tree)[1])
            offset[arm] = 0
        return Rewards(self.matrix, offset, trees)

    def uses_columns_from(self, first: int) -> bool:
        curved = (column for tree in self.trees.values() for column in columns(tree))
        return bool(max(self.matrix.indices.max(initial=-1), max(curved, default=-1)) >= first)

    def tree(self, arm: int) -> Tree:
        if arm in self.trees:
            return self.trees[arm]
        span = slice(*self.matrix.indptr[arm : arm + 2])
        used, slopes = self.matrix.indices[span].tolist(), self.matrix.data[span].tolist()
        terms = (("mul", ("const", a), ("var", j)) for j, a in zip(used, slopes, strict=True))
        return total(("const", float(self.offset[arm])), *terms)


@dataclass(frozen=True)
class CompiledModel:
    signature: Signature
    names: tuple[str, ...]
    lower: Floats
    upper: Floats
    integer: Mask
    rows: Rows
    curves: tuple[Curve, ...]
    choices: tuple[Choice, ...]
    rewards: Rewards

    @property
    def parameter_count(self) -> int:
        return len(self.signature.parameters)

    @property
    def is_linear(self) -> bool:
        return not self.curves and not self.rewards.trees

    @cached_property
    def has_convex_pieces(self) -> bool:
        return all(curve.convex for curve in self.curves)

    @cached_property
    def tape(self) -> Tape:
        """Of the `curves`, in their order."""
        return Tape([curve.tree for curve in self.curves])

    @cached_property
    def curves_have_latents(self) -> bool:
        return any(max(columns(curve.tree)) >= self.parameter_count for curve in self.curves)

    @cached_property
    def block_rows(self) -> list[Ints]:
        count = 1 + sum(len(choice.options) for choice in self.choices)
        order = np.argsort(self.rows.block, kind="stable")
        return np.split(order, np.searchsorted(self.rows.block[order], np.arange(1, count)))

    @cached_property
    def block_choices(self) -> list[tuple[int, ...]]:
        inside: list[list[int]] = [[] for _ in self.block_rows]
        for k, choice in enumerate(self.choices):
            inside[choice.parent].append(k)
        return [tuple(choices) for choices in inside]

    def blocks(self, path: Any) -> list[int]:
        """Those that hold under a path of decisions."""
        return [ROOT, *(self.choices[c].options[k] for kind, c, k in path if kind == "choice")]

    @cached_property
    def rewards_are_means(self) -> bool:
        matrix, count = self.rewards.matrix, self.parameter_count
        own = matrix.nnz == count and np.array_equal(matrix.indices, np.arange(count))
        one_each = np.array_equal(matrix.indptr, np.arange(count + 1))
        return bool(own and one_each and (matrix.data == 1).all() and not self.rewards.offset.any())

    @cached_property
    def constant_errors(self) -> Floats:
        """The constant of a reward was rounded when the user wrote it, but a shared one cancels.

        One that the compiler took out of the rewards of outcomes was rounded with each of them.
        """
        constants = self.rewards.constants
        is_rounded = (constants != self.rewards.level) | bool(self.signature.experiments)
        return ARITHMETIC * np.abs(constants) * is_rounded

    @cached_property
    def _dimensions(self) -> Dimensions:
        rows, rewards, curves = self.rows, self.rewards, [curve.tree for curve in self.curves]
        curved = list(rewards.trees.values())
        return Dimensions(rows.matrix, rows.rhs, curves, rewards.matrix, curved, self.integer)

    @cached_property
    def units(self) -> Floats:
        """How far each column typically moves when every parameter moves by 1."""
        unlimited = np.full(len(self.names), np.inf)
        return self._dimensions.completed(np.ones(self.parameter_count), unlimited)

    @cached_property
    def _scaler(self) -> Scaler:
        widths = np.where(self.integer, np.inf, self.upper - self.lower)
        dimensions = partial(getattr, self, "_dimensions")
        return Scaler(self.signature.families, dimensions, widths, self.rewards_are_means)

    def scales(self, point: Floats) -> Scales:
        """The scales at θ, or at a point that starts with θ."""
        return self._scaler.at(point[: self.parameter_count])
