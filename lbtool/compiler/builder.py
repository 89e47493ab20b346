"""Collects a compiled model, and turns max and if-then-else into rows and disjunctions."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from lbtool.errors import ModelError
from lbtool.model import trees
from lbtool.model.compiled import (
    AT_MOST,
    BELOW,
    EQUAL,
    ROOT,
    Choice,
    CompiledModel,
    Curve,
    Rewards,
    Rows,
)
from lbtool.model.limits import MOST_VARIABLES, OversizedError, past_the_limit
from lbtool.model.signature import Signature
from lbtool.model.trees import Polynomial, Tree, difference, scaled, summands, total
from lbtool.tolerances import WHOLE

_LARGEST_ROOT = math.sqrt(sys.float_info.max)
_FAR_LEVEL = 10.0


def _squared_norm(tree: Tree) -> Tree:
    """Rewrite a √(sum of squares) - c as a convex quadratic with the same sign."""
    terms = list(summands(tree))
    radius = -sum(factor * term[1] for factor, term in terms if term[0] == "const")
    match [(factor, term) for factor, term in terms if term[0] != "const"]:
        case [(factor, ("pow", inside, 0.5))] if (
            factor > 0 and 0 <= radius / factor < _LARGEST_ROOT
        ):
            if all(a >= 0 and part[0] == "pow" and part[2] == 2 for a, part in summands(inside)):
                return total(inside, ("const", -((radius / factor) ** 2)))
    return tree


def _sparse(forms: Sequence[Polynomial], width: int) -> csr_array:
    entries = [[(key[0], a) for key, a in sorted(form.items()) if key and a] for form in forms]
    return csr_array(
        (
            np.array([a for row in entries for _, a in row], dtype=float),
            np.array([j for row in entries for j, _ in row], dtype=np.int64),
            np.cumsum([0, *map(len, entries)]),
        ),
        shape=(len(forms), width),
    )


class ModelBuilder:
    """One that `stops_early` raises OversizedError once no route could take the model."""

    def __init__(self, stops_early: bool = False) -> None:
        self._stops_early = stops_early
        self._columns: list[tuple[str, float, float, bool]] = []
        self._rows: list[tuple[Polynomial, int, int, str]] = []
        self._curves: list[Curve] = []
        self._choices: list[Choice] = []
        self._blocks = 1
        self._defined: dict[tuple[Tree, int], Tree] = {}

    def column(
        self, name: str, lower: float = -math.inf, upper: float = math.inf, integer: bool = False
    ) -> Tree:
        if integer:
            lower = float(np.ceil(lower - WHOLE))
            upper = float(np.floor(upper + WHOLE))
        if not lower <= upper or math.inf in (lower, -upper):
            raise ModelError(
                f"the structure is empty: `{name}` must lie from {lower:g} to {upper:g}."
            )
        self._columns.append((name, lower, upper, integer))
        return ("var", len(self._columns) - 1)

    def is_whole(self, tree: Tree) -> bool:
        """Whether the tree's form shows that its value is always a whole number."""
        match tree:
            case ("const", number):
                return number % 1 == 0
            case ("var", column):
                return self._columns[column][3]
            case ("pow", base, exponent):
                return exponent >= 0 and exponent % 1 == 0 and self.is_whole(base)
            case ("sum" | "mul" | "max", *parts) | ("if", _, *parts):
                return all(map(self.is_whole, parts))
        return False

    def choice(self, name: str, parent: int, count: int) -> tuple[int, ...]:
        """Open a disjunction of `count` blocks."""
        # No closed form has two disjunctions.
        if self._stops_early and self._choices and len(self._columns) > MOST_VARIABLES:
            size = f"at least {len(self._columns):,} variables"
            raise OversizedError(past_the_limit(size, MOST_VARIABLES))
        options = tuple(range(self._blocks, self._blocks + count))
        self._blocks += count
        if options:
            self._choices.append(Choice(name, parent, options))
        else:
            self.require(("const", 1.0), AT_MOST, parent, name)
        return options

    def require(self, tree: Tree, sense: int, block: int, name: str) -> None:
        """Add the constraint that the tree is AT_MOST, EQUAL to or BELOW zero."""
        if (form := trees.polynomial(tree, 1)) is not None:
            self._rows.append((_finite(form, name), sense, block, name))
            return
        terms = list(summands(tree))
        convex = [k for k, (a, term) in enumerate(terms) if term[0] == "max" and a > 0]
        if convex and sense != EQUAL:
            self._require_convex_maxima(terms, convex, sense, block, name)
            return
        smooth = self._smooth(tree, block, name)
        if trees.polynomial(smooth, 1) is not None:
            self.require(smooth, sense, block, name)
            return
        if sense == AT_MOST:
            smooth = _squared_norm(smooth)
        _finite(trees.polynomial(smooth, 2) or {}, name)
        is_convex = sense == AT_MOST and trees.is_convex_quadratic(smooth)
        self._curves.append(Curve(smooth, sense, block, name, is_convex))

    def _require_convex_maxima(
        self, terms: list[tuple[float, Tree]], convex: list[int], sense: int, block: int, name: str
    ) -> None:
        """A maximum that is only bounded above needs rows, and no disjunction."""
        *others, last = convex
        for k in others:
            factor, term = terms[k]
            ceiling = self.column(f"a maximum in {name}")
            for argument in term[1:]:
                self.require(difference(argument, ceiling), AT_MOST, block, name)
            terms[k] = (factor, ceiling)
        factor, term = terms.pop(last)
        for argument in term[1:]:
            bounded = total(scaled(factor, argument), *(scaled(*pair) for pair in terms))
            self.require(bounded, sense, block, name)

    def _smooth(self, tree: Tree, block: int, name: str) -> Tree:
        """The tree with a new column, which a disjunction defines, for each max and each if."""
        if tree[0] not in ("max", "if"):
            return trees.with_children(tree, lambda child: self._smooth(child, block, name))
        if (tree, block) not in self._defined:
            define = self._maximum if tree[0] == "max" else self._conditional
            self._defined[tree, block] = define(tree[1:], block, name)
        return self._defined[tree, block]

    def _maximum(self, arguments: Sequence[Tree], block: int, name: str) -> Tree:
        result = self.column(f"a maximum in {name}")
        for option, argument in zip(
            self.choice(name, block, len(arguments)), arguments, strict=True
        ):
            excess = difference(self._smooth(argument, block, name), result)
            self.require(excess, AT_MOST, block, name)
            self.require(excess, EQUAL, option, name)
        return result

    def _conditional(self, parts: Sequence[Tree], block: int, name: str) -> Tree:
        test = self._smooth(parts[0], block, name)
        result = self.column(f"a condition in {name}")
        met, unmet = self.choice(name, block, 2)
        self.require(scaled(-1.0, test), AT_MOST, met, name)
        self.require(difference(parts[1], result), EQUAL, met, name)
        self.require(test, BELOW, unmet, name)
        self.require(difference(parts[2], result), EQUAL, unmet, name)
        return result

    def finish(self, signature: Signature, rewards: Sequence[tuple[str, Tree]]) -> CompiledModel:
        forms, curved = [], {}
        for arm, (name, tree) in enumerate(rewards):
            smooth = self._smooth(tree, ROOT, name)
            if (form := trees.polynomial(smooth, 1)) is None:
                curved[arm] = smooth
            forms.append(_levelled(_finite(form or {}, name), signature))
        names, lower, upper, integer = zip(*self._columns, strict=True)
        rows = Rows(
            _sparse([row[0] for row in self._rows], len(names)),
            np.array([0.0 - row[0].get((), 0.0) for row in self._rows], dtype=float),
            np.array([row[1] for row in self._rows], dtype=np.int64),
            np.array([row[2] for row in self._rows], dtype=np.int64),
            tuple(row[3] for row in self._rows),
        )
        offset = np.array([form.get((), 0.0) for form in forms], dtype=float)
        return CompiledModel(
            signature,
            names,
            np.array(lower, dtype=float),
            np.array(upper, dtype=float),
            np.array(integer),
            rows,
            tuple(self._curves),
            tuple(self._choices),
            Rewards(_sparse(forms, len(names)), offset, curved),
        )


def _levelled(form: Polynomial, signature: Signature) -> Polynomial:
    """What all the outcomes of an experiment earn alike is a constant, since chances sum to 1.

    Where that is far more than they differ by, it would cost the gaps their digits.
    """
    for cells in signature.experiments.values():
        earned = [form.get((p,), 0.0) for p in cells.tolist()]
        if abs(level := min(earned, key=abs)) > _FAR_LEVEL * (max(earned) - min(earned)):
            form = form | {(p,): form[p,] - level for p in cells.tolist()}
            form[()] = form.get((), 0.0) + level
    return form


def _finite(form: Polynomial, name: str) -> Polynomial:
    if not all(map(math.isfinite, form.values())):
        raise ModelError(f"`{name}` has a coefficient that is NaN or infinite.")
    return form
