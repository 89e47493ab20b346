"""A structure as the solvers see it: its compiled model, and the routes that accept it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from lbtool.compiler.model import compile_model
from lbtool.errors import InputError, OutsideError, SizeError
from lbtool.families.declared import with_variances
from lbtool.geometry.diagnosis import evident_cause
from lbtool.model.combinatorial import Combinatorial
from lbtool.model.compiled import CompiledModel
from lbtool.model.conditioning import require_clear_span
from lbtool.model.limits import require_general_size
from lbtool.model.signature import Signature
from lbtool.numerics import Floats, Mask
from lbtool.questions.instance import Instance
from lbtool.routes.closed_forms.copeland import Copeland
from lbtool.routes.closed_forms.differences import Differences
from lbtool.routes.closed_forms.dueling import Dueling
from lbtool.routes.closed_forms.independent import Classical, Unimodal
from lbtool.routes.closed_forms.linear import Linear
from lbtool.routes.closed_forms.shape import Shape
from lbtool.routes.combinatorial import GeneratingRoute, MatroidRoute
from lbtool.routes.convex import ConvexRoute
from lbtool.routes.general import General, GlobalRoute, LinearRoute
from lbtool.routes.modes import ModesRoute
from lbtool.routes.route import Route, first_to_accept
from lbtool.separation.arms.linear import ArmSearch
from lbtool.solving.bracket import Bracket

# Each is asked in this order.
CLOSED_FORMS = (Classical, Differences, Linear, Unimodal, Dueling, Copeland)
GENERAL_ROUTES = (LinearRoute, ConvexRoute, GlobalRoute)
# Each arm that constraints allow takes several linear problems to list.
_MOST_LISTED = 1_000


@dataclass(frozen=True)
class Blueprint:
    """How to build the Pyomo model of a catalog structure, and how large it will be.

    A `refusal` says why the general routes cannot take it, where that size does not show it.
    """

    build: Callable[[], Any]
    variables: int
    rows: int
    refusal: str = ""


@dataclass(frozen=True)
class Reduction:
    """A catalog structure too large for any model, whose formula says which arms matter at θ."""

    name: str
    model_at: Callable[[Floats], CompiledModel]
    caveat: str


class Declaration:
    """Given a closed form, the model is built only if needed; given a model, the reverse.

    If the arms are given by constraints, `choice` holds those, and all else here is by item.
    """

    choice: Combinatorial | None = None
    reduction: Reduction | None = None
    # What a certificate must say of how the model came about.
    caveat = ""

    def __init__(
        self,
        source: CompiledModel | Shape | Combinatorial,
        blueprint: Blueprint | None = None,
        reduction: Reduction | None = None,
    ) -> None:
        self.reduction = reduction
        if isinstance(source, Combinatorial):
            self.choice, source = source, source.items
        self.source, self.signature, self.blueprint = source, source.signature, blueprint

    @cached_property
    def model(self) -> CompiledModel:
        arms = len(self.signature.arms)
        if self.blueprint is not None:
            if self.blueprint.refusal:
                raise SizeError(self.blueprint.refusal)
            require_general_size(arms, self.blueprint.variables, self.blueprint.rows)
            return compile_model(self.blueprint.build(), self.signature.family)
        model = cast(CompiledModel, self.source)
        require_general_size(arms, len(model.names), len(model.rows.rhs))
        require_clear_span(model)
        return model

    @cached_property
    def shape(self) -> Shape | None:
        """The closed form."""
        if self.choice is not None:
            return None
        if self.blueprint is not None:
            return cast(Shape, self.source)
        return first_to_accept(CLOSED_FORMS, cast(CompiledModel, self.source))

    @cached_property
    def subspace(self) -> Shape | None:
        """The closed form that only gives the exchange method its λ."""
        return first_to_accept([Linear], self.model)

    @cached_property
    def general(self) -> General:
        return first_to_accept(GENERAL_ROUTES, self.model)

    @cached_property
    def quickest(self) -> General:
        """The general route, with a quicker search if the model has one."""
        return first_to_accept([ModesRoute], self.model) or self.general

    @cached_property
    def all_arms(self) -> Mask:
        """Those that the constraints allow, in the order of their items."""
        feasible = cast(Combinatorial, self.choice).feasible
        if (arms := ArmSearch(feasible).all_up_to(_MOST_LISTED)) is None:
            raise SizeError(
                f"the constraints on `{feasible.name}` allow more than {_MOST_LISTED:,} arms, too "
                "many to list. Use structure.items, or bound.arms for the optimal and the explored."
            )
        return np.array(sorted(arms, key=lambda arm: np.flatnonzero(arm).tolist()))

    def generating(self, choice: Combinatorial, method: str) -> GeneratingRoute:
        has_formula = choice.feasible.is_matroid and choice.has_unrelated_items
        kind = MatroidRoute if has_formula and method == "auto" else GeneratingRoute
        return kind(choice, self.general.membership)

    def with_variances(self, variances: Floats) -> "Declaration":
        signature = replace(self.signature, family=with_variances(self.signature.family, variances))
        return Declaration(replace(self.source, signature=signature), self.blueprint)

    def at(self, theta: Floats) -> "Declaration":
        """The declaration to solve at θ."""
        if self.reduction is None:
            return self
        reduced = Declaration(self.reduction.model_at(theta))
        reduced.caveat = self.reduction.caveat
        return reduced

    def require_whole(self) -> None:
        if self.reduction is not None:
            raise SizeError(
                f"{self.reduction.name} has too many arms to list, so it has only lower_bound, "
                "sweep and confusing_set, for regret. bound.arms has the arms that matter at "
                "one theta."
            )

    def require_listed(self, what: str, instead: str) -> None:
        self.require_whole()
        if self.choice is not None:
            raise InputError(
                f"{what} needs a list of the arms, and this structure gives them by constraints "
                f"on `{self.choice.feasible.name}`. {instead}"
            )

    def require_plausible(self, theta: Floats) -> None:
        """Raise OutsideError if θ is seen to be outside Θ with no search, at any size."""
        if self.shape is not None:
            self.shape.place(theta)
        elif cause := evident_cause(cast(CompiledModel, self.source), theta):
            raise OutsideError(f"theta is outside the structure: {cause}.") from None

    def evidence(self, route: Route, instance: Instance, bracket: Bracket) -> dict[str, Any]:
        gather = route.evidence if isinstance(route, General) else self.general.closed_form_evidence
        return gather(instance, bracket) | ({"caveat": self.caveat} if self.caveat else {})


class Oversized(Declaration):
    """A model that no route can take, and that is compiled only if a baseline policy reads it."""

    def __init__(
        self,
        signature: Signature,
        refusal: str,
        compile_it: Callable[[], CompiledModel],
        blueprint: Blueprint | None = None,
    ) -> None:
        self.signature, self.blueprint, self.shape = signature, blueprint, None
        self._refusal, self._compile = refusal, compile_it

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"source": self.source, "_compile": None}

    @cached_property
    def source(self) -> CompiledModel:  # type: ignore[override]
        return self._compile()

    @cached_property
    def model(self) -> CompiledModel:
        raise SizeError(self._refusal)

    def with_variances(self, variances: Floats) -> Declaration:
        raise SizeError(self._refusal)

    def require_plausible(self, theta: Floats) -> None:
        """Nothing is known of Θ."""
