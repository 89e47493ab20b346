"""Which constraints of the user's model hold a confusing parameter back, read off a certificate."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from lbtool.documents import tupled
from lbtool.model.compiled import CompiledModel
from lbtool.model.experiments import SUM_TO_ONE
from lbtool.model.tape import Tape
from lbtool.model.trees import columns
from lbtool.numerics import Floats, Ints, Mask
from lbtool.questions.instance import Instance, Path
from lbtool.questions.leads import Leads
from lbtool.questions.regions import LEVEL
from lbtool.results.latents import GENERATED
from lbtool.separation.branching.nodes import Brancher
from lbtool.separation.kernel.pool import Pool
from lbtool.tolerances import REPORTED_PRESSURE, REPORTED_TIGHT, WHOLE

_MOST_TERMS = 4
_MOST_INDICES = 4
# Pyomo numbers the constraints of a disjunct that was given as a list, and no user indexed those.
_INDEXED = re.compile(r"`([^`]*)(?<!\]\.constraint)\[([^`\[]*)\]`")


def _row(model: CompiledModel, row: int) -> str:
    """The row's name and, if it is short, what it says: `rules[3]` alone tells little."""
    rows, matrix = model.rows, model.rows.matrix
    span = slice(*matrix.indptr[row : row + 2])
    names = [model.names[j] for j in matrix.indices[span]]
    if not 0 < len(names) <= _MOST_TERMS or any(name.startswith(GENERATED) for name in names):
        return f"`{rows.names[row]}`"
    sign = -1 if (matrix.data[span] < 0).all() else 1
    terms = sorted(zip(sign * matrix.data[span], names, strict=True), key=lambda term: term[0] < 0)
    left = " ".join(
        f"{'-' if a < 0 else '+'} {'' if abs(a) == 1 else f'{abs(a):.6g} '}{name}"
        for a, name in terms
    )
    relation = (("<=", "==", "<") if sign > 0 else (">=", "==", ">"))[rows.sense[row]]
    return f"`{rows.names[row]}` ({left[2:]} {relation} {sign * rows.rhs[row] + 0:.6g})"


def _rows(model: CompiledModel, rows: Ints) -> list[str]:
    """That chances sum to 1 is no constraint of the user's."""
    return [_row(model, row) for row in rows if not model.rows.names[row].startswith(SUM_TO_ONE)]


def _declared(model: CompiledModel) -> Mask:
    """The lower and the upper bounds, but for those that say only that a chance is one."""
    box, families = np.array([model.lower, model.upper]), model.signature.families
    declared, count = np.isfinite(box), model.parameter_count
    declared[:, :count] &= (box[:, :count] != families.ends) | ~families.cell
    return declared


def _bound(model: CompiledModel, column: int, is_upper: bool) -> str:
    relation, limit = ("<=", model.upper[column]) if is_upper else (">=", model.lower[column])
    return f"the bound {model.names[column]} {relation} {limit + 0:.6g}"


def each_once(names: Iterable[str]) -> list[str]:
    """Several entries of one indexed constraint as one name, with their indices or their count."""
    entries: dict[str, dict[str, str]] = {}
    for name in names:
        stem, index = found.groups() if (found := _INDEXED.match(name)) else (name, "")
        entries.setdefault(stem, {}).setdefault(f"[{index}]", name)
    merged: list[str] = []
    for stem, found_at in entries.items():
        which = (
            " ".join(sorted(found_at, key=lambda index: (len(index), index)))
            if len(found_at) <= _MOST_INDICES
            else f"{len(found_at):,} indices"
        )
        merged += found_at.values() if len(found_at) == 1 else [f"`{stem}` at {which}"]
    return merged


def binding_at(
    model: CompiledModel, instance: Instance, rival: int, point: Floats, path: Path
) -> list[str]:
    """The constraints that hold with equality at λ and bear on its move, if only through others.

    Those on the means that move come first.
    """
    is_mean, free = np.arange(len(point)) < len(instance.theta), np.ones(len(point), bool)
    free[is_mean] = ~instance.pinned
    step = np.abs(point - instance.point)
    noise = np.where(model.integer, WHOLE, REPORTED_TIGHT * step[is_mean].max() * model.units)
    ends = np.abs(point - [model.lower, model.upper]) <= noise

    blocks = model.blocks(path)
    rows = np.concatenate([model.block_rows[block] for block in blocks])
    matrix = model.rows.matrix[rows]
    rows = rows[np.abs(matrix @ point - model.rows.rhs[rows]) <= abs(matrix) @ noise]
    curves = {
        k: list(columns(curve.tree))
        for k, curve in enumerate(model.curves)
        if curve.block in blocks and _is_tight(curve.tree, point, noise)
    }
    # A row that only sets a latent variable which nothing else needs holds nothing back.
    needed = is_mean | model.integer | ends.any(axis=0)
    needed |= np.bincount(model.rows.matrix[rows].indices, minlength=len(point)) > 1
    arms = [instance.regions.winners[rival], *instance.regions.beaten[rival]]
    compared = (columns(model.rewards.tree(x)) for x in arms if x != LEVEL)
    needed[[j for used in [*curves.values(), *compared] for j in used]] = True
    rows = rows[abs(model.rows.matrix[rows]) @ ~needed == 0]

    pattern, moved = abs(model.rows.matrix[rows]), free & (step > noise)
    linked, count = moved.copy(), -1
    while linked.sum() > count:
        count, touched = linked.sum(), pattern @ linked > 0
        bent = [k for k, used in curves.items() if linked[used].any()]
        linked[[j for k in bent for j in curves[k]]] = True
        linked = (linked | (pattern.T @ touched > 0)) & free
    # A binary variable is always at one of its bounds.
    ends &= linked & ~(model.integer & (model.upper - model.lower <= 1))
    ends &= _declared(model)
    direct, moved = pattern @ (moved & is_mean) > 0, moved & is_mean
    return [
        *_rows(model, rows[direct]),
        *(f"`{model.curves[k].name}`" for k in bent),
        *(_bound(model, j, bool(side)) for side, j in np.argwhere(ends & moved)),
        *_rows(model, rows[touched & ~direct]),
        *(_bound(model, j, bool(side)) for side, j in np.argwhere(ends & ~moved)),
    ]


def _is_tight(tree: Any, point: Floats, noise: Floats) -> bool:
    (value,), (gradient,), _ = Tape([tree])(point)
    return bool(abs(value) <= np.nansum(np.abs(gradient) * noise))


def switched(model: CompiledModel, instance: Instance, path: Path) -> list[str]:
    """The disjunctions in which λ takes another case than θ."""
    own = set(map(tuple, instance.path))
    return [
        f"`{model.choices[index].name}`"
        for kind, index, option in path
        if kind == "choice" and (kind, index, option) not in own
    ]


def barred(leaves: list[dict]) -> set[int]:
    """The rivals whose every piece is proved empty."""
    possible = {leaf["rival"] for leaf in leaves if not leaf["empty"]}
    return {leaf["rival"] for leaf in leaves} - possible


def in_proofs(
    brancher: Brancher, instance: Instance, leaves: list[dict], rivals: set[int]
) -> dict[int, list[str]]:
    """The constraints that the upper end's proof uses against each of these rivals."""
    names: dict[int, list[str]] = {rival: [] for rival in sorted(rivals)}
    leads = Leads(brancher.model.rewards, instance.regions)
    pool = brancher.pool_with(leads)
    for leaf in leaves:
        if leaf["rival"] in rivals:
            node = brancher.descend(brancher.root(leads.rows(leaf["rival"])), tupled(leaf["path"]))
            names[leaf["rival"]] += _used(brancher.model, instance, pool, node.rows, leaf)
    return names


def _used(
    model: CompiledModel, instance: Instance, pool: Pool, rows: Ints, leaf: dict
) -> list[str]:
    multipliers = np.zeros(len(rows) + len(leaf["tangents"]))
    for position, multiplier in leaf["multipliers"]:
        multipliers[position] = multiplier
    linear, tangential = np.split(multipliers, [len(rows)])
    rows, weights = rows[linear != 0], linear[linear != 0]
    names = _rows(model, rows[rows < len(model.rows.rhs)])
    if tangential.any() or not leaf["empty"]:
        curves = (k for (k, _), weight in zip(leaf["tangents"], tangential, strict=True) if weight)
        return names + [f"`{model.curves[k].name}`" for k in curves]
    # With no divergence to take it up, whatever the rows do not cancel presses on a bound.
    normals = pool.matrix(rows, len(model.names))
    tilt, sizes = weights @ normals, np.abs(weights) @ np.abs(normals)
    pressed = (np.abs(tilt) > REPORTED_PRESSURE * sizes) & ~model.integer
    pressed[: len(instance.theta)] &= ~instance.pinned
    pressed &= np.where(tilt < 0, *_declared(model)[::-1])
    return names + [_bound(model, j, tilt[j] < 0) for j in np.flatnonzero(pressed).tolist()]
