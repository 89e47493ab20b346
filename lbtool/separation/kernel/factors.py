"""A sparse QR factorisation of the active rows' normals, which follows rows as they come and go.

Each active row has a *slot*, and its scaled normal of length one is that column of a matrix M.
Qᵀ is kept as a list of Givens rotations, and Qᵀ M as one sparse *line* for each coordinate, in the
order of the slots. A slot's *pivot* is the line that begins there. The pivots form the triangle R,
and all other lines are empty. This is the method of George and Heath, with the rotations kept:
solving by R alone would square a condition number that the weights already make large.

A released row leaves its slot vacant, and a new row takes a new slot. Such updates lengthen the
factors, so they are rebuilt once that has cost as much as rebuilding does.
"""

import math
from typing import NamedTuple

import numpy as np

from lbtool.numerics import Floats, Ints
from lbtool.numerics.jit import in_place, inner
from lbtool.separation.kernel.polyhedron import Indices, Polyhedron, clear, row_norm
from lbtool.tolerances import NEGLIGIBLE_ENTRY

# A variable starts as int(VACANT), or numba would compile its users again for the constant.
VACANT = -1
# The counts: of the slots, rotations and entries in use; the slot at which the room for updates
# ends; the length of the factors when they were built, and the work that is left to waste on them.
SLOTS, _TURNS, _FILLED, _LAST_SLOT, _FRESH, _CREDIT = range(6)
# Where a line's entries begin and end, and where its room ends.
_BEGIN, _END, _ROOM = range(3)
# Making a rotation takes about as long as applying this many.
_TURN_WORK = 12


class Factors(NamedTuple):
    """`active`, `pivots`, `norms` and `shares` are by slot, and `vector` is by coordinate."""

    active: Ints
    pivots: Ints
    norms: Floats
    lines: Ints
    slots: Indices
    entries: Floats
    pairs: Indices
    turns: Floats
    counts: Ints
    shares: Floats
    vector: Floats


@inner
def new_factors(width: int, height: int) -> Factors:
    """Room for the worst case with this many rows besides the bounds; little of it is touched.

    A line meets each slot at most once. That takes one rotation, and four entries of room, since a
    line that outgrows its room moves to twice as much. Bounds are factorised first, so a line meets
    only its own two, and those that come by an update.
    """
    most = min(height + 2, width + 1)
    updates = 16 + most // 4
    slots, meetings = width + 1 + updates, width * (most + updates)
    return Factors(
        np.empty(slots, np.int64),
        np.empty(slots, np.int64),
        np.empty(slots),
        np.empty((width, 3), np.int64),
        np.empty(4 * meetings + 8 * width, np.uint32),
        np.empty(4 * meetings + 8 * width),
        np.empty(2 * meetings, np.uint32),
        np.empty(2 * meetings),
        np.zeros(6, np.int64),
        np.empty(slots),
        np.empty(width),
    )


@in_place
def _reserve(f: Factors, j: int, length: int) -> int:
    """Make room for line j to have this length, and return where it then begins."""
    begin = f.lines[j, _BEGIN]
    if begin + length <= f.lines[j, _ROOM]:
        return begin
    moved, held = f.counts[_FILLED], f.lines[j, _END] - begin
    for e in range(held):
        f.slots[moved + e], f.entries[moved + e] = f.slots[begin + e], f.entries[begin + e]
    f.lines[j, _BEGIN], f.lines[j, _END] = moved, moved + held
    f.lines[j, _ROOM] = f.counts[_FILLED] = moved + 2 * length + 2
    return moved


@in_place
def _append(f: Factors, j: int, slot: int, entry: float) -> None:
    held = f.lines[j, _END] - f.lines[j, _BEGIN]
    end = _reserve(f, j, held + 1) + held
    f.slots[end], f.entries[end], f.lines[j, _END] = slot, entry, end + 1


@in_place
def _record(f: Factors, p: int, j: int, cos: float, sin: float) -> None:
    t = f.counts[_TURNS]
    f.pairs[2 * t], f.pairs[2 * t + 1], f.turns[2 * t], f.turns[2 * t + 1] = p, j, cos, sin
    f.counts[_TURNS] = t + 1


@in_place
def _rotate(f: Factors, p: int, j: int) -> int:
    """Rotate two lines that begin at the same slot, to zero j's entry there. Return the work."""
    slots, entries = f.slots, f.entries
    a, b, a_end, b_end = f.lines[p, _BEGIN], f.lines[j, _BEGIN], f.lines[p, _END], f.lines[j, _END]
    own, other = a_end - a, b_end - b
    size = math.sqrt(entries[a] * entries[a] + entries[b] * entries[b])
    cos, sin = entries[a] / size, entries[b] / size
    _record(f, p, j, cos, sin)
    if own == other and slots[a_end - 1] == slots[b_end - 1] == slots[a] + own - 1:
        # Both lines are dense, and this loop can use vector instructions.
        tops, bottoms = entries[a:a_end], entries[b:b_end]
        for e in range(own):
            tops[e], bottoms[e] = cos * tops[e] + sin * bottoms[e], cos * bottoms[e] - sin * tops[e]
        return _TURN_WORK + own // 4
    length = own + other
    while a < a_end and b < b_end:
        first, second = slots[a], slots[b]
        length -= 1 if first == second else 0
        a += 1 if first <= second else 0
        b += 1 if second <= first else 0
    a, b = _reserve(f, p, length), _reserve(f, j, length)
    # Merging from the end overwrites no entry that is yet to be read.
    for e in range(length - 1, 0, -1):
        first, second = slots[a + own - 1], slots[b + other - 1]
        top = bottom = 0.0
        if first >= second:
            own -= 1
            top = entries[a + own]
        if second >= first:
            other -= 1
            bottom = entries[b + other]
        slots[a + e] = slots[b + e] = max(first, second)
        entries[a + e], entries[b + e] = cos * top + sin * bottom, cos * bottom - sin * top
    entries[a], f.lines[p, _END], f.lines[j, _END] = size, a + length, b + length
    return _TURN_WORK + 2 * length


@in_place
def _eliminate(f: Factors, j: int) -> int:
    """Rotate line j into the pivots until it is empty or a pivot itself. Return the work."""
    work = 0
    while f.lines[j, _BEGIN] < f.lines[j, _END]:
        slot = f.slots[f.lines[j, _BEGIN]]
        if f.active[slot] != VACANT and abs(f.entries[f.lines[j, _BEGIN]]) > NEGLIGIBLE_ENTRY:
            if f.pivots[slot] == VACANT:
                f.pivots[slot] = j
                break
            work += _rotate(f, f.pivots[slot], j)
        f.lines[j, _BEGIN] += 1
    return work


@in_place
def release(f: Factors, slot: int) -> None:
    j = f.pivots[slot]
    f.active[slot] = f.pivots[slot] = VACANT
    if j != VACANT:
        _eliminate(f, j)


@in_place
def _sort_by_length(rows: Polyhedron, f: Factors, preferred: int) -> int:
    """Close the vacant slots and put short rows first, in the model's order. Return their number.

    A bound then takes its coordinate out with no rotation, and a long row fills only its own slot.
    """
    count = 0
    for slot in range(f.counts[SLOTS]):
        i = f.active[slot]
        if i != VACANT:
            length = np.int64(rows.starts[i + 1] - rows.starts[i])
            rank = length + (len(f.vector) + 1 if slot >= preferred and length > 1 else 0)
            f.active[count] = rank * len(rows.equal) + i
            count += 1
    # Shell's sort is quick on keys that are nearly in order, and numba compiles it quickly.
    gap = count
    while gap > 1:
        gap = max(gap // 3, 1)
        for slot in range(gap, count):
            key, place = f.active[slot], slot
            while place >= gap and f.active[place - gap] > key:
                f.active[place] = f.active[place - gap]
                place -= gap
            f.active[place] = key
    for slot in range(count):
        f.active[slot] %= len(rows.equal)
    return count


@in_place
def rebuild(rows: Polyhedron, f: Factors, scale: Floats, preferred: int, least: float) -> None:
    """Factorise the rows in `active`, and release each whose remainder is not above `least`.

    The rows of the first `preferred` slots come before all but bounds, so that they stay.
    """
    count, width, filled = _sort_by_length(rows, f, preferred), len(scale), 0
    for j in range(width):
        f.lines[j, _ROOM] = 0
    for slot in range(count):
        for e in range(rows.starts[f.active[slot]], rows.starts[f.active[slot] + 1]):
            f.lines[rows.columns[e], _ROOM] += 1
    for j in range(width):
        f.lines[j, _BEGIN] = f.lines[j, _END] = filled
        filled += f.lines[j, _ROOM] + 3 if f.lines[j, _ROOM] else 0
        f.lines[j, _ROOM], f.vector[j] = filled, 0.0
    for slot in range(count):
        i = f.active[slot]
        f.pivots[slot], f.norms[slot] = VACANT, row_norm(rows, i, scale)
        for e in range(rows.starts[i], rows.starts[i + 1]):
            j, end = rows.columns[e], f.lines[rows.columns[e], _END]
            if rows.entries[e] != 0.0:
                f.slots[end], f.entries[end] = slot, rows.entries[e] * scale[j] / f.norms[slot]
                f.lines[j, _END], f.vector[j] = end + 1, 1.0
    f.counts[SLOTS], f.counts[_TURNS], f.counts[_FILLED] = count, 0, filled
    work = _TURN_WORK * (count + 50) + width
    # Taken in the order of their first slots, lines vanish before they reach distant pivots.
    for slot in range(count):
        for e in range(rows.starts[f.active[slot]], rows.starts[f.active[slot] + 1]):
            if f.vector[rows.columns[e]] and rows.entries[e] != 0.0:
                f.vector[rows.columns[e]] = 0.0
                work += _eliminate(f, int(np.int64(rows.columns[e])))
        j = f.pivots[slot]
        if j == VACANT or not abs(f.entries[f.lines[j, _BEGIN]]) > least:
            release(f, slot)
    f.counts[_LAST_SLOT] = count + len(f.active) - width - 1
    f.counts[_FRESH], f.counts[_CREDIT] = f.counts[_TURNS] + f.counts[_FILLED] // 8, work


@in_place
def rebuild_if_worn(rows: Polyhedron, f: Factors, scale: Floats) -> bool:
    """Charge for one more use of the updates. This must follow each `activate`, to leave room."""
    f.counts[_CREDIT] -= 2 * (f.counts[_TURNS] + f.counts[_FILLED] // 8 - f.counts[_FRESH])
    is_worn = f.counts[_CREDIT] < 0 or f.counts[SLOTS] >= f.counts[_LAST_SLOT]
    if is_worn:
        rebuild(rows, f, scale, f.counts[SLOTS], 0.0)
    return is_worn


@in_place
def _to_coordinates(f: Factors) -> None:
    """Multiply `vector` by Q."""
    for t in range(f.counts[_TURNS] - 1, -1, -1):
        p, j, cos, sin = f.pairs[2 * t], f.pairs[2 * t + 1], f.turns[2 * t], f.turns[2 * t + 1]
        top, bottom = f.vector[p], f.vector[j]
        f.vector[p], f.vector[j] = cos * top - sin * bottom, cos * bottom + sin * top


@in_place
def _back_substitute(f: Factors) -> float:
    """Solve R shares = the pivots' part of `vector`, and return the sum of the shares' sizes."""
    total = 0.0
    for slot in range(f.counts[SLOTS] - 1, -1, -1):
        j, share = f.pivots[slot], 0.0
        if j != VACANT:
            share, begin = f.vector[j], f.lines[j, _BEGIN]
            for e in range(f.lines[j, _END] - 1, begin, -1):
                share -= f.entries[e] * f.shares[f.slots[e]]
            share *= 1.0 / f.entries[begin]
        f.shares[slot] = share
        total += abs(share)
    return total


@in_place
def split(rows: Polyhedron, f: Factors, scale: Floats, i: int, norm: float) -> tuple[float, float]:
    """Write row i as `shares` of the active rows plus a remainder, and return the size of each.

    `vector` is left holding Qᵀ times the row.
    """
    clear(f.vector)
    for e in range(rows.starts[i], rows.starts[i + 1]):
        f.vector[rows.columns[e]] = rows.entries[e] * scale[rows.columns[e]] / norm
    for t in range(f.counts[_TURNS]):
        p, j, cos, sin = f.pairs[2 * t], f.pairs[2 * t + 1], f.turns[2 * t], f.turns[2 * t + 1]
        top, bottom = f.vector[p], f.vector[j]
        f.vector[p], f.vector[j] = cos * top + sin * bottom, cos * bottom - sin * top
    square = 0.0
    for k in range(len(f.vector)):
        if f.lines[k, _BEGIN] == f.lines[k, _END]:
            square += f.vector[k] * f.vector[k]
    return _back_substitute(f), math.sqrt(square)


@in_place
def keep_remainder(f: Factors, is_active: bool) -> None:
    """Leave in `vector` the remainder of the row that was `split`, and may since be active."""
    for slot in range(f.counts[SLOTS] - (1 if is_active else 0)):
        if f.pivots[slot] != VACANT:
            f.vector[f.pivots[slot]] = 0.0
    _to_coordinates(f)


@in_place
def activate(f: Factors, i: int, norm: float) -> None:
    """Give a slot to the row that was just `split`, which must have a remainder."""
    slot, pivot, size, square = f.counts[SLOTS], int(VACANT), 0.0, 0.0
    for j in range(len(f.vector)):
        entry = f.vector[j]
        if not abs(entry) > NEGLIGIBLE_ENTRY:
            continue
        if f.lines[j, _BEGIN] < f.lines[j, _END]:
            _append(f, j, slot, entry)
            continue
        square += entry * entry
        f.vector[j] = 0.0
        if pivot == VACANT:
            pivot, size = j, entry
        else:
            earlier, size = size, math.sqrt(square)
            _record(f, pivot, j, earlier / size, entry / size)
    _append(f, pivot, slot, size)
    f.vector[pivot] = size
    f.active[slot], f.pivots[slot], f.norms[slot], f.counts[SLOTS] = i, pivot, norm, slot + 1


@in_place
def shortest_move(f: Factors) -> None:
    """Find the shortest move that changes the active rows by `shares`.

    `vector` gets the move, and `shares` the combination of the rows that it is.
    """
    clear(f.vector)
    for slot in range(f.counts[SLOTS]):
        j = f.pivots[slot]
        if j != VACANT:
            begin = f.lines[j, _BEGIN]
            f.vector[j] = move = f.shares[slot] * (1.0 / f.entries[begin])
            for e in range(begin + 1, f.lines[j, _END]):
                f.shares[f.slots[e]] -= f.entries[e] * move
    _back_substitute(f)
    _to_coordinates(f)
