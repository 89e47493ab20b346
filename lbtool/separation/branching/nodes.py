"""Pieces of Θ: nodes of the branching tree, and the rules that split them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lbtool.model.compiled import EQUAL, ROOT, CompiledModel
from lbtool.numerics import Floats, Ints
from lbtool.numerics.jit import compiled
from lbtool.questions.instance import Decision, Path
from lbtool.questions.leads import Leads
from lbtool.separation.kernel.pool import Iterate, Pool
from lbtool.tolerances import DISJUNCT_HOLDS, LEAST_MOVE, TINY, WHOLE

_NO_ROWS = np.empty(0, np.int64)


@dataclass(slots=True, eq=False)
class Node:
    """The relaxation of Θ under the decisions in `path`, with its last solution."""

    path: Path
    rows: Ints
    box: Floats
    undecided: tuple[int, ...]
    last: Iterate
    bound: float = 0.0
    value: float = math.inf
    empty: bool = False
    # The mark of the search that last showed the node to be empty, or to hold a strict point.
    tested_by: object = None
    completion: Node | None = None

    @property
    def piece_path(self) -> Path:
        """The decisions that speak of the model, without those that split a mean."""
        return tuple(decision for decision in self.path if decision[0] not in ("below", "above"))

    @property
    def size(self) -> int:
        """About how many numbers it holds."""
        return 2 * len(self.last.multipliers) + len(self.last.step) + 100


@compiled
def _nearest_options(
    starts: Ints,
    columns: Ints,
    entries: Floats,
    rhs: Floats,
    sense: Ints,
    squares: Floats,
    block: Ints,
    options: Ints,
    units: Floats,
    point: Floats,
    step: Floats,
) -> tuple[Ints, Floats]:
    """Each disjunction's least violated option, and that violation, or 0 if it is negligible."""
    reach, worst = 0.0, np.zeros(options.size + 1)
    for j in range(len(point)):
        reach = max(reach, max(abs(step[j]), LEAST_MOVE * abs(point[j])) / units[j])
    for i in range(len(block)):
        if block[i] != ROOT:
            excess, size = -rhs[i], TINY
            for e in range(starts[i], starts[i + 1]):
                excess += entries[e] * point[columns[e]]
                size += abs(entries[e]) * units[columns[e]]
                if e < len(squares):
                    excess += squares[e] * step[columns[e]] * step[columns[e]]
                    size += squares[e] * abs(step[columns[e]]) * units[columns[e]]
            excess = abs(excess) if sense[i] == EQUAL else excess
            worst[block[i]] = max(worst[block[i]], excess / size)
    nearest, misses = np.zeros(len(options), np.int64), np.zeros(len(options))
    for c in range(len(options)):
        for k in range(options.shape[1]):
            if options[c, k] != ROOT and worst[options[c, k]] < worst[options[c, nearest[c]]]:
                nearest[c] = k
        if worst[options[c, nearest[c]]] > DISJUNCT_HOLDS * reach:
            misses[c] = worst[options[c, nearest[c]]]
    return nearest, misses


class Brancher:
    def __init__(self, model: CompiledModel) -> None:
        self.model = model
        self.pool = Pool.of(model)
        self._box = np.array([model.lower, model.upper])
        self._integers = np.flatnonzero(model.integer)
        widest = max((len(choice.options) for choice in model.choices), default=0)
        # Short disjunctions are padded with the root block.
        self._options = np.full((len(model.choices), widest), ROOT)
        for k, choice in enumerate(model.choices):
            self._options[k, : len(choice.options)] = choice.options

    def pool_with(self, leads: Leads, margin: float = 0.0) -> Pool:
        rows = Pool(leads.starts, leads.columns, leads.entries, leads.rhs - margin, leads.sense)
        return self.pool.extended(rows)

    def root(self, added: Ints = _NO_ROWS) -> Node:
        """All of Θ, within some of the rows that follow the model's own in a longer pool."""
        rows = np.concatenate([self.model.block_rows[ROOT], len(self.pool.rhs) + added])
        last = Iterate.zero(len(self.model.names), len(rows))
        return Node((), rows, self._box, self.model.block_choices[ROOT], last)

    def descend(self, node: Node, decisions: Path) -> Node:
        rows, box, undecided = [node.rows], node.box, list(node.undecided)
        for kind, index, value in decisions:
            if kind == "choice":
                block = self.model.choices[index].options[value]
                rows.append(self.model.block_rows[block])
                undecided.remove(index)
                undecided.extend(self.model.block_choices[block])
            else:
                box = box.copy() if box is node.box else box
                box[int(kind in ("at most", "below")), index] = value
        chosen = np.concatenate(rows)
        last = node.last.with_rows(len(chosen) - len(node.rows))
        return Node(node.path + decisions, chosen, box, tuple(undecided), last, node.bound)

    def loose_integers(self, node: Node) -> Ints:
        return self._integers[node.box[0, self._integers] < node.box[1, self._integers]]

    def is_piece(self, node: Node) -> bool:
        return not node.undecided and not (len(self._integers) and len(self.loose_integers(node)))

    def _nearest(self, pool: Pool, node: Node, point: Floats, units: Floats) -> tuple[Ints, Floats]:
        block = self.model.rows.block
        return _nearest_options(*pool, block, self._options, units, point, node.last.step)

    def _options_of(self, choice: int) -> list[Decision]:
        return [("choice", choice, k) for k in range(len(self.model.choices[choice].options))]

    def halves(self, node: Node, column: int, value: float) -> list[Decision]:
        if not self.model.integer[column]:
            return [("below", column, value), ("above", column, value)]
        split = int(max(min(math.floor(value), node.box[1, column] - 1), node.box[0, column]))
        return [("at most", column, split), ("at least", column, split + 1)]

    def violated(
        self, pool: Pool, node: Node, point: Floats, units: Floats
    ) -> list[Decision] | None:
        """How to settle the disjunction or integer that the point violates most."""
        if node.undecided:
            misses = self._nearest(pool, node, point, units)[1]
            choice = max(node.undecided, key=misses.tolist().__getitem__)
            if misses[choice]:
                return self._options_of(choice)
        if len(self._integers) and len(loose := self.loose_integers(node)):
            misses = np.abs(point[loose] - np.round(point[loose]))
            if misses.max() > WHOLE:
                column = int(loose[misses.argmax()])
                return self.halves(node, column, point[column])
        return None

    def completed(self, pool: Pool, node: Node, point: Floats, units: Floats) -> Node:
        """The piece under the node that lies nearest the point."""
        nearest = self._nearest(pool, node, point, units)[0].tolist()
        decisions: list[Decision] = []
        waiting = list(node.undecided)
        for choice in waiting:
            decisions.append(("choice", choice, nearest[choice]))
            block = self.model.choices[choice].options[nearest[choice]]
            waiting.extend(self.model.block_choices[block])
        for column in self.loose_integers(node).tolist():
            whole = round(point[column])
            decisions += [("at least", column, whole), ("at most", column, whole)]
        path = node.path + tuple(decisions)
        if node.completion is None or node.completion.path != path:
            node.completion = self.descend(node, tuple(decisions))
        return node.completion

    def binding_split(self, node: Node, piece: Node, point: Floats) -> list[Decision]:
        """Where to split a node whose nearest piece is worse than its relaxation promised."""
        model = self.model
        pressed = piece.rows[piece.last.of_rows != 0]
        pressed = pressed[pressed < len(model.rows.rhs)]
        blocks = set(model.rows.block[pressed].tolist())
        for choice in node.undecided:
            if blocks.intersection(model.choices[choice].options):
                return self._options_of(choice)
        loose = self.loose_integers(node)
        for column in np.intersect1d(loose, model.rows.matrix[pressed].indices).tolist():
            return self.halves(node, column, round(point[column]))
        return next(self.any_split(node, point))

    def any_split(self, node: Node, point: Floats) -> Iterator[list[Decision]]:
        for choice in node.undecided:
            yield self._options_of(choice)
        for column in self.loose_integers(node).tolist():
            yield self.halves(node, column, round(point[column]))
