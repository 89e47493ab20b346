"""Catalog structures that build their Pyomo model only on demand."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from lbtool.compiler.model import compile_model
from lbtool.errors import InputError, SizeError
from lbtool.families.declared import FamilyLike, resolve_family
from lbtool.model.limits import require_general_size
from lbtool.model.signature import Observations, Signature
from lbtool.routes.closed_forms.shape import Shape
from lbtool.routes.declaration import Blueprint, Declaration, Oversized
from lbtool.structure import Structure, structure_from


def own_signature(arms: Sequence[Hashable], family: FamilyLike) -> Signature:
    labels = tuple(arms)
    resolved = resolve_family(family, labels)
    signature = Signature(labels, labels, resolved, Observations.own(len(labels)))
    if signature.families.cell.any():
        raise InputError(
            "in this structure each arm earns its own mean, which a categorical experiment does "
            "not have. Use catalog.finite_support, or a Structure with `mu`."
        )
    return signature


def with_closed_form(
    shape: Shape, build: Callable[[], Any], variables: int, rows: int
) -> Structure:
    return structure_from(Declaration(shape, Blueprint(build, variables, rows)))


def within_limits(
    arms: Sequence[Hashable],
    family: FamilyLike,
    build: Callable[[], Any],
    variables: int,
    rows: int,
) -> Structure:
    """The structure of a model of this size, which is not even built if no route could take it."""
    try:
        require_general_size(len(arms), variables, rows)
    except SizeError as error:
        signature, blueprint = own_signature(arms, family), Blueprint(build, variables, rows)
        oversized = Oversized(
            signature, str(error), lambda: compile_model(build(), family), blueprint
        )
        return structure_from(oversized)
    return Structure(build(), family)
