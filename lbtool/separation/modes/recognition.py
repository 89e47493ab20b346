"""Recognises the two models that `catalog.multimodal` writes for a path, row by row.

Their columns are the means, a mark of each arm as a mode, and then either a direction for each edge
or, under the strict definition, the top.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np

from lbtool.model.compiled import AT_MOST, EQUAL, ROOT, CompiledModel
from lbtool.numerics import Floats, Ints
from lbtool.questions.instance import Path

_Row = tuple[frozenset[tuple[int, float]], int, float]
# The model's own rows, and for each disjunction those of each option.
_Rows = tuple[set[_Row], list[list[set[_Row]]]]


@dataclass(frozen=True)
class PathModes:
    """`order` has the arms along the path. `links` are the pairs (x, y) of the options λ_x ≤ λ_y,
    in the model's order: one for each edge, or under the strict definition two."""

    order: Ints
    limit: int
    is_strict: bool
    links: Ints

    @property
    def modes(self) -> int:
        """The model's `limit` on them may be more than there are arms."""
        return min(self.limit, len(self.order))

    def placed(self, means: Floats, best: int) -> tuple[Floats, Path]:
        """The latent values and a piece with the fewest modes, one of which is this highest arm."""
        count, (tails, heads) = len(means), self.links.T
        heights, marks = np.where(np.arange(count) == best, np.inf, means), np.ones(count)
        if self.is_strict:
            firsts = np.searchsorted(tails, np.arange(count + 1))
            options, rising = np.diff(firsts), np.flatnonzero(heights[tails] <= heights[heads])
            options[tails[rising]], marks[tails[rising]] = rising - firsts[tails[rising]], 0
            latents, options = np.append(marks, means[best]), np.append(best, options)
        else:
            # A level edge goes on in the direction of the one before, and so makes no new mode.
            slopes = np.append(1, np.sign(np.diff(heights[self.order])))
            goes_up = slopes[np.maximum.accumulate(np.arange(count) * (slopes != 0))][1:] > 0
            before, after = np.argsort(self.order)[self.links.T]
            rises = goes_up[np.minimum(before, after)] == (before < after)
            marks[np.where(rises, tails, heads)] = 0
            latents, options = np.append(marks, rises), 1 - rises
        return latents, tuple(("choice", k, option) for k, option in enumerate(options.tolist()))


def _row(entries: dict[int, int], limit: float, sense: int = AT_MOST) -> _Row:
    return frozenset(entries.items()), sense, limit


def _summits(count: int, links: list[tuple[int, int]]) -> _Rows:
    leaving = [{count + arm: -1} for arm in range(count)]
    arriving, choices = Counter(y for _, y in links), []
    for rises, (x, y) in enumerate(links, 2 * count):
        leaving[x][rises], leaving[y][rises] = -1, 1
        up = {_row({x: 1, y: -1}, 0), _row({rises: 1}, 1, EQUAL)}
        choices.append([up, {_row({x: -1, y: 1}, 0), _row({rises: 1}, 0, EQUAL)}])
    return {_row(entries, arriving[arm] - 1) for arm, entries in enumerate(leaving)}, choices


def _strict_modes(count: int, links: list[tuple[int, int]]) -> _Rows:
    top, marked = 2 * count, [_row({count + arm: -1}, -1) for arm in range(count)]
    best = [{_row({arm: -1, top: 1}, 0), marked[arm]} for arm in range(count)]
    others: list[list[set[_Row]]] = [[] for _ in range(count)]
    for x, y in links:
        others[x].append({_row({x: 1, y: -1}, 0)})
    own = {_row({arm: 1, top: -1}, 0) for arm in range(count)}
    return own, [best, *([*below, {mark}] for below, mark in zip(others, marked, strict=True))]


def _written(model: CompiledModel) -> _Rows:
    rows, matrix = model.rows, model.rows.matrix
    entries = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
    spans = (frozenset(entries[a:b]) for a, b in pairwise(matrix.indptr.tolist()))
    each = list(zip(spans, rows.sense.tolist(), rows.rhs.tolist(), strict=True))
    blocks = [{each[i] for i in block.tolist()} for block in model.block_rows]
    return blocks[ROOT], [[blocks[option] for option in c.options] for c in model.choices]


def _links(options: list[set[_Row]], count: int) -> list[tuple[int, int]]:
    rows = (sorted(entries, key=lambda e: -e[1]) for option in options for entries, *_ in option)
    return [(r[0][0], r[1][0]) for r in rows if len(r) == 2 and max(r[0][0], r[1][0]) < count]


def path_modes(model: CompiledModel) -> PathModes | None:
    """None unless every row, bound and disjunction is as expected."""
    count, width = model.parameter_count, len(model.names)
    is_strict = len(model.choices) == count + 1
    if count < 2 or width != (2 * count + 1 if is_strict else 3 * count - 1):
        return None
    box = np.array([np.zeros(width), np.ones(width)])
    box[:, :count] = model.signature.families.ends
    if is_strict:
        box[:, -1] = -np.inf, np.inf
    is_plain = not model.integer.any() and len(model.block_choices[ROOT]) == len(model.choices)
    if not (is_plain and model.is_linear and np.array_equal([model.lower, model.upper], box)):
        return None
    own, choices = _written(model)
    links = [
        link for options in choices for link in _links(options[: None if is_strict else 1], count)
    ]
    graph = nx.Graph(links)
    ends = [arm for arm, degree in graph.degree if degree == 1]
    if len(graph) != count or len(ends) != 2 or len(links) != (1 + is_strict) * (count - 1):
        return None
    if not nx.is_tree(graph) or len(set(links)) < len(links):
        return None
    expected, their_choices = (_strict_modes if is_strict else _summits)(count, links)
    if choices != their_choices or not expected < own or len(own - expected) != 1:
        return None
    (budget,) = own - expected
    if budget != _row(dict.fromkeys(range(count, 2 * count), 1), budget[2]) or not budget[2] >= 1:
        return None
    if not budget[2].is_integer():
        return None
    order = np.array(nx.shortest_path(graph, *ends))
    return PathModes(order, int(budget[2]), is_strict, np.array(links))
