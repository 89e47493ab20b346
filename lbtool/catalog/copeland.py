"""Duels in which no item need beat all the others."""

import itertools
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pyomo.core as pyo

from lbtool.catalog.blueprints import own_signature
from lbtool.catalog.indices import duel_items, model_with_means
from lbtool.errors import InputError
from lbtool.routes.closed_forms.copeland import Copeland
from lbtool.routes.declaration import Blueprint, Declaration
from lbtool.structure import Structure, structure_from

# The time to close a bracket grows as about the fourth power of the items.
_MOST_ITEMS = 100
# A search of the model branches on every duel, and takes three times as long for each further item.
_MOST_SEARCHED = 8


def copeland(items: Any) -> Structure:
    """Duels among `items`, a count or labels, of which the best are those that win the most.

    θ[i, j] is the chance that i beats j, and a draw, at exactly 1/2, goes to the earlier item. The
    duel (i, j) earns the mean of the two items' shares of wins.
    """
    labels = duel_items(items, "copeland", _MOST_ITEMS)
    if (count := len(labels)) < 2:
        raise InputError("copeland needs at least 2 items.")
    signature = own_signature(list(itertools.product(labels, labels)), "bernoulli")
    shape = Copeland(signature, np.arange(count**2).reshape(count, count))
    # The general limits count variables and rows, and would let a search start that never ends.
    refusal = (count > _MOST_SEARCHED) * (
        f"copeland has {count} items, past the limit of {_MOST_SEARCHED} on the general routes, "
        "which method='exchange', certificates, formulas and questions use."
    )
    blueprint = Blueprint(partial(_copeland_model, labels), 2 * count**2, 3 * count**2, refusal)
    return structure_from(Declaration(shape, blueprint))


def _copeland_model(items: list[Hashable]) -> Any:
    arms, duels = list(itertools.product(items, items)), list(itertools.combinations(items, 2))
    model = model_with_means(arms, "items", bounds=(0, 1))
    theta = model.theta
    model.antisymmetric = pyo.Constraint(model.parameters)
    for i, j in itertools.combinations_with_replacement(items, 2):
        model.antisymmetric[i, j] = theta[i, j] + theta[j, i] == 1
    model.wins = pyo.Var(duels, bounds=(0, 1))
    model.outcome = pyo.Constraint(duels)
    won: dict[Hashable, list[Any]] = {item: [] for item in items}
    for i, j in duels:
        model.outcome[i, j] = model.wins[i, j] == pyo.Expr_if(theta[i, j] >= 0.5, 1, 0)
        won[i].append(model.wins[i, j])
        won[j].append(1 - model.wins[i, j])
    shares = {item: pyo.quicksum(won[item]) / (len(items) - 1) for item in items}
    model.mu = pyo.Expression(model.parameters)
    for i, j in arms:
        model.mu[i, j] = (shares[i] + shares[j]) / 2
    return model
