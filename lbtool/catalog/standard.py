"""The classical, linear and dueling structures."""

import itertools
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pyomo.core as pyo
from pyomo.gdp import Disjunction

from lbtool.catalog.blueprints import own_signature, with_closed_form
from lbtool.catalog.indices import count_or_labels, duel_items, model_with_means
from lbtool.catalog.labelled_arrays import labelled_table
from lbtool.families.declared import FamilyLike
from lbtool.numerics import Floats
from lbtool.routes.closed_forms.dueling import Dueling
from lbtool.routes.closed_forms.independent import Classical
from lbtool.routes.closed_forms.linear import Linear, span
from lbtool.structure import Structure

_MOST_ITEMS = 500


def classical(arms: Any, family: FamilyLike = "bernoulli") -> Structure:
    """Unrelated arms, given as a count or as labels."""
    labels = count_or_labels(arms, "arms")
    signature = own_signature(labels, family)
    shape = Classical(signature, *signature.families.ends)
    return with_closed_form(shape, partial(model_with_means, labels, "arms"), len(labels), 0)


def linear(features: Any, family: FamilyLike = "gaussian") -> Structure:
    """θ_x = ⟨features[x], φ⟩ for an unknown φ. `features` has a row for each arm."""
    values, arms, _ = labelled_table(features, "features")
    signature, build = own_signature(arms, family), partial(_linear_model, values, arms)
    if not signature.families.quadratic.all():
        return Structure(build(), family)
    shape = Linear(signature, span(values), np.zeros(len(arms)))
    return with_closed_form(shape, build, sum(values.shape), len(arms))


def _linear_model(features: Floats, arms: list[Hashable]) -> Any:
    model = model_with_means(arms, "features")
    model.phi = pyo.Var(range(features.shape[1]))
    model.linear = pyo.Constraint(model.parameters)
    for arm, row in zip(arms, features.tolist(), strict=True):
        score = pyo.quicksum(a * model.phi[i] for i, a in enumerate(row))
        model.linear[arm] = model.theta[arm] == score
    return model


def dueling(items: Any) -> Structure:
    """Duels among `items`, a count or labels, of which one is a Condorcet winner w.

    θ[i, j] is the chance that i beats j, and the duel (i, j) costs (θ[w, i] + θ[w, j] - 1) / 2.
    """
    labels = duel_items(items, "dueling", _MOST_ITEMS)
    count = len(labels)
    signature = own_signature(list(itertools.product(labels, labels)), "bernoulli")
    shape = Dueling(signature, np.arange(count**2).reshape(count, count))
    return with_closed_form(shape, partial(_dueling_model, labels), 2 * count**2, count**3)


def _dueling_model(items: list[Hashable]) -> Any:
    duels = list(itertools.product(items, items))
    model = model_with_means(duels, "items", bounds=(0, 1))
    theta = model.theta
    model.mu = pyo.Var(model.parameters)
    model.antisymmetric = pyo.Constraint(model.parameters)
    for i, j in itertools.combinations_with_replacement(items, 2):
        model.antisymmetric[i, j] = theta[i, j] + theta[j, i] == 1
    model.winner = Disjunction(
        expr=[
            [theta[w, j] >= 0.5 for j in items if j != w]
            + [model.mu[i, j] == (1 - theta[w, i] - theta[w, j]) / 2 for i, j in duels]
            for w in items
        ]
    )
    return model
