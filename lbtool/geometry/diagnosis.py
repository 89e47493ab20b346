"""Says, in the user's names, why θ is outside Θ or why Θ is empty."""

from collections.abc import Iterator

import numpy as np

from lbtool.model import trees
from lbtool.model.compiled import EQUAL, ROOT, CompiledModel
from lbtool.model.experiments import SUM_TO_ONE
from lbtool.model.tape import Tape
from lbtool.numerics import Floats
from lbtool.tolerances import MOST_ROUNDING, ROUNDING


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(f"`{name}`" for name in names[:5]) + more


def _written(model: CompiledModel, columns: list[int], entries: list[float]) -> str:
    terms = [
        f"{'-' if a < 0 else '+'} {'' if abs(a) == 1 else f'{abs(a):g}*'}{model.names[j]}"
        for j, a in sorted(zip(columns, entries, strict=True), key=lambda term: term[1] < 0)
    ]
    shown = terms if len(terms) <= 5 else [*terms[:2], "+ ...", terms[-1]]
    return " ".join(shown).removeprefix("+ ") or "0"


def _violations(model: CompiledModel, theta: Floats, block: int) -> Iterator[tuple[float, str]]:
    """The constraints of a block that speak of θ alone and that θ violates, and how badly."""
    rows, room = model.rows, MOST_ROUNDING * model.scales(theta).spans[: len(theta)]
    for i in model.block_rows[block]:
        span = slice(*rows.matrix.indptr[i : i + 2])
        columns, entries, rhs = rows.matrix.indices[span], rows.matrix.data[span], rows.rhs[i]
        if (columns < len(theta)).all():
            total, equal = entries @ theta[columns], rows.sense[i] == EQUAL
            excess = abs(total - rhs) if equal else total - rhs
            if excess > np.abs(entries) @ room[columns]:
                if (name := rows.names[i]).startswith(SUM_TO_ONE):
                    yield np.inf, f"{name} add up to {total:.10g}, not to 1"
                    continue
                sign = -1 if (entries < 0).all() else 1
                left = _written(model, columns.tolist(), (sign * entries).tolist())
                relation = "==" if equal else "<=" if sign > 0 else ">="
                yield (
                    excess / (np.abs(entries) @ room[columns] or 1),
                    (
                        f"constraint `{rows.names[i]}` needs {left} {relation} "
                        f"{sign * rhs + 0:.10g}, and it is {sign * total + 0:.10g} "
                        f"(off by {excess:.3g})"
                    ),
                )
    for curve in model.curves:
        if curve.block == block and max(trees.columns(curve.tree), default=0) < len(theta):
            (value,), (gradient,), (magnitude,) = Tape([curve.tree])(theta)
            allowed = np.abs(np.nan_to_num(gradient)) @ room + ROUNDING * magnitude
            if np.isnan(value):
                yield np.inf, f"constraint `{curve.name}` is not defined there"
            elif (excess := abs(value) if curve.sense == EQUAL else value) > allowed:
                yield excess / (allowed or 1), f"constraint `{curve.name}` is off by {excess:.3g}"


def evident_cause(model: CompiledModel, theta: Floats) -> str | None:
    """What θ violates among the constraints that speak of θ alone."""
    spans = model.scales(theta).spans
    for j, value in enumerate(theta):
        for bound, word, sign in ((model.lower[j], "least", -1), (model.upper[j], "most", 1)):
            if sign * (value - bound) > MOST_ROUNDING * spans[j]:
                return (
                    f"`{model.names[j]}` must be at {word} {bound:.10g}, and it is {value:.10g} "
                    f"(off by {abs(value - bound):.3g})"
                )
        if model.integer[j] and abs(value - round(value)) > MOST_ROUNDING:
            return f"`{model.names[j]}` must be a whole number, and it is {value:.10g}"
    if worst := max(_violations(model, theta, ROOT), default=None):
        return worst[1]
    for k in model.block_choices[ROOT]:
        misses = [max(_violations(model, theta, o), default=None) for o in model.choices[k].options]
        if misses and all(misses):
            closest = min(miss for miss in misses if miss)[1]
            return f"no case of `{model.choices[k].name}` holds; in the closest, {closest}"
    return None


def why_outside(
    model: CompiledModel, theta: Floats, nearest: Floats | None, blamed: list[str]
) -> str:
    if (cause := evident_cause(model, theta)) is None:
        involved = _listed(blamed) or "the bounds"
        cause = f"no values of the latent variables meet {involved}"
    if nearest is None:
        return f"theta is outside the structure: {cause}."
    j = int(np.abs(nearest[: len(theta)] - theta).argmax())
    return (
        f"theta is outside the structure: {cause}.\n"
        "Use structure.project(theta) for the nearest point inside; "
        f"it moves {model.names[j]} most, by {abs(nearest[j] - theta[j]):.3g}."
    )


def why_empty(model: CompiledModel, blamed: list[str]) -> str:
    involved = _listed(blamed) or "the constraints"
    signature = model.signature
    family = f"the {signature.family.name}" if signature.families.are_alike else "each"
    return (
        f"the structure is empty: no theta meets {involved} within the bounds of the variables "
        f"and the range of {family} family."
    )
