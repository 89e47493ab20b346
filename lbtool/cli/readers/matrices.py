"""Preference matrices, distances and features, with whatever labels they carry."""

from dataclasses import dataclass

import numpy as np

from lbtool.cli.readers.cells import (
    Label,
    are_whole,
    count_from,
    is_fraction,
    is_heading,
    is_number,
    is_word,
    names_labels,
)
from lbtool.cli.readers.formats import read_grid
from lbtool.cli.readers.grid import Grid
from lbtool.errors import InputError
from lbtool.numerics import Floats
from lbtool.tolerances import TABLE_ROUNDING

_ENTRIES_NAMED = 8


@dataclass(frozen=True)
class Matrix:
    body: Grid
    values: Floats
    rows: list[Label] | None
    columns: list[Label] | None


@dataclass(frozen=True)
class Square:
    """A matrix whose rows and columns are in one order, that of `items`."""

    body: Grid
    values: Floats
    items: list[Label]
    reordered: bool

    def entry(self, row: int, column: int) -> str:
        pair = f"({self.items[row]}, {self.items[column]})"
        return f"{pair} is {self.values[row, column]:.12g} at {self.body.place(row, column)}"


def cut_labels(grid: Grid, *, header: bool, side: bool) -> Matrix:
    """Take the first row, the first column, both or neither as labels."""
    top, left = int(header), int(side)
    rows = columns = None
    if side:
        grid[top:].require_no_totals()
    body = grid[top:, left:]
    values = body.numbers()
    if side:
        rows = grid[top:].labels(0)
        grid[top:].require_distinct(rows)
    if header:
        across = grid[:, left:].transposed()
        columns = across.labels(0)
        across.require_distinct(columns)
    return Matrix(body, values, rows, columns)


def without_row_numbers(grid: Grid) -> Grid:
    """Drop the unnamed index that pandas writes before a column of labels."""
    if grid.width > 2 and grid.height > 1 and grid.row(0)[0] == "":
        body = grid[1:]
        if are_whole(body.column(0)) and all(map(is_word, body.column(1))):
            return grid[:, 1:]
    return grid


def read_square(source: str) -> Square:
    grid = without_row_numbers(read_grid(source))
    if grid.width > 2 and _are_words(grid[1:].column(-1)) and not _are_words(grid[1:].column(0)):
        grid = grid[:, np.roll(np.arange(grid.width), 1)]
    top, left = grid.row(0), grid.column(0)
    corner = not is_number(top[0])
    if corner and sorted(top[1:]) == sorted(left[1:]):
        header = side = True
    else:
        header = _are_words(top[1:]) or (grid.height == grid.width + 1 and are_whole(top))
        side = _are_words(left[1:]) or (grid.width == grid.height + 1 and are_whole(left))
        if corner and not any(map(is_fraction, top + left)):
            header = side = True
    matrix = cut_labels(grid, header=header, side=side)
    height, width = matrix.values.shape
    if height != width:
        raise InputError(
            f"{source} must be a square matrix, and it has {height} rows of {width} numbers "
            f"from {matrix.body.place(0, 0)}."
        )
    items = matrix.columns or matrix.rows or list(range(height))
    rows = matrix.rows or items
    # A DataFrame given only `columns=`, or only `index=`, numbers its other side.
    if set(rows) != set(items) and list(range(height)) in (rows, items):
        items = rows = items if rows == list(range(height)) else rows
    position = {label: row for row, label in enumerate(rows)}
    if strangers := set(rows) - set(items):
        row = min(position[label] for label in strangers)
        absent = next(label for label in items if label not in position)
        raise matrix.body.line_fault(
            row, f"the row {rows[row]!r} has no column, and the column {absent!r} has no row."
        )
    order = [position[label] for label in items]
    return Square(matrix.body[order], matrix.values[order], items, rows != items)


def read_duels(source: str) -> Square:
    """Entry (i, j) is the probability that i beats j."""
    square = read_square(source)
    chances = square.values
    if len(odd := np.argwhere((chances < 0) | (chances > 1))):
        raise InputError(f"{source}: {square.entry(*odd[0])}, which is not a probability.")
    if len(odd := np.argwhere(np.triu(np.abs(chances + chances.T - 1) > TABLE_ROUNDING))):
        entries = [
            f"{square.entry(i, j)}, " + ("not 0.5" if i == j else f"and {square.entry(j, i)}")
            for i, j in odd[:_ENTRIES_NAMED]
        ]
        cause = "the matrix is not antisymmetric: (i, j) and (j, i) must add up to 1."
        raise InputError(_listing(source, cause, entries, len(odd)))
    return square


def read_preferences(source: str) -> Square:
    """The same, with a Condorcet winner."""
    square = read_duels(source)
    chances = square.values
    against_others = chances + np.eye(len(chances))
    if not (against_others > 0.5).all(axis=1).any():
        nearest_first = np.argsort(-against_others.min(axis=1), kind="stable")[:_ENTRIES_NAMED]
        entries = [square.entry(i, int(against_others[i].argmin())) for i in nearest_first]
        cause = "there is no Condorcet winner: every row has an entry of 0.5 or less."
        advice = "\n`copeland`, in place of `dueling`, takes such a matrix."
        raise InputError(_listing(source, cause, entries, len(chances)) + advice)
    return square


def read_distances(source: str) -> Square:
    square = read_square(source)
    distances = square.values
    if len(odd := np.argwhere(distances < 0)):
        raise InputError(f"{source}: {square.entry(*odd[0])}, and no distance is negative.")
    if len(odd := np.argwhere(np.diag(distances.diagonal()))):
        raise InputError(f"{source}: {square.entry(*odd[0])}, and the diagonal must be 0.")
    if len(odd := np.argwhere(np.triu(~np.isclose(distances, distances.T, TABLE_ROUNDING, 0)))):
        entries = [
            f"{square.entry(i, j)}, and {square.entry(j, i)}" for i, j in odd[:_ENTRIES_NAMED]
        ]
        raise InputError(_listing(source, "the distances are not symmetric.", entries, len(odd)))
    return square


def read_rows(source: str) -> Matrix:
    """A table of any shape, such as one row of features for each arm."""
    grid = without_row_numbers(read_grid(source))
    if grid.width > 1 and _are_words(grid[1:].column(-1)) and not _are_words(grid[1:].column(0)):
        grid = grid[:, np.roll(np.arange(grid.width), 1)]
    top = grid.row(0)
    announced = (top[0] == "" or names_labels(top[0])) and not any(map(is_fraction, top))
    header = announced or (_are_words(top) and all(map(is_heading, top[1:] or top)))
    left = grid[int(header) :].column(0)
    side = announced or _are_words(left)
    if top[0] == "" and any(map(is_fraction, left)) and not _are_words(top[1:]):
        raise grid.fault(0, 0, "the value is missing.")
    if not header and not side and grid.width > 1 and count_from(0, top):
        raise grid.line_fault(
            0,
            "this may be a row of numbers, or the header that pandas writes. "
            "Write its 0 as 0.0 if it is a row, or else delete it.",
        )
    if not side and len(left) > 2 and (count_from(0, left) or count_from(1, left)):
        raise grid.fault(
            int(header),
            0,
            "this column may hold numbers, or the labels of the rows. "
            f"Write {left[0]} as {left[0]}.0 if they are numbers, or else head the column 'label'.",
        )
    return cut_labels(grid, header=header, side=side)


def _are_words(cells: list[str]) -> bool:
    """Mostly words: a label such as `NA` or `2` among them is still a label."""
    return sum(map(is_word, cells)) > sum(map(is_number, cells))


def _listing(source: str, cause: str, entries: list[str], count: int) -> str:
    more = [f"and {count - len(entries)} more"] if count > len(entries) else []
    return "\n  ".join([f"{source}: {cause}", *entries, *more])
