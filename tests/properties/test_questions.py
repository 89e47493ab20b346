"""T*(θ) on random models, against nested root finding, the conic dual, and itself."""

import itertools
import math

import numpy as np
import oracles
import pyomo.environ as pyo
from brackets import assert_right
from hypothesis import assume

import lbtool
from lbtool import ArmsAbove, BestArm, TopArms, catalog
from properties import on_random_draws

FAMILIES = ("bernoulli", "gaussian", "poisson")


def random_question(rng, rewards):
    """For lbtool and for the conic dual."""
    count, kind = len(rewards), rng.integers(4)
    if kind == 0:
        size = int(rng.integers(1, count))
        return TopArms(size), ("top", size)
    if kind == 1:
        level = float(rng.uniform(rewards.min() - 0.05, rewards.max() + 0.05))
        return ArmsAbove(level), ("above", level)
    epsilon = float(rng.choice([0, rng.uniform(0, np.ptp(rewards))]))
    among = sorted(rng.choice(count, rng.integers(2, count + 1), replace=False).tolist())
    among = among if kind == 2 else None
    return BestArm(epsilon, among), ("best", epsilon, among)


def with_rows(rows, limits, family):
    m = pyo.ConcreteModel()
    m.theta, m.rules = pyo.Var(range(rows.shape[1])), pyo.ConstraintList()
    for row, limit in zip(rows.tolist(), limits.tolist(), strict=True):
        m.rules.add(sum(a * mean for a, mean in zip(row, m.theta.values(), strict=True)) <= limit)
    return lbtool.Structure(m, family)


def random_rows(rng, theta, count):
    rows = rng.normal(size=(count, len(theta))).round(2)
    return rows, rows @ theta + rng.choice([0.001, 0.02, 0.2], count)


def against_the_conic_dual(rng, structure, theta, pieces, **options):
    question, same = random_question(rng, structure.rewards(theta))
    try:
        true = oracles.characteristic_time(theta, pieces, structure.family.name, same, **options)
    except ArithmeticError:
        true = None
    # Clarabel loses its digits where two rewards nearly tie.
    assume(true is not None and true < 1e5)
    for method in ("auto", "exchange"):
        assert_right(
            structure.lower_bound(theta, question=question, method=method), true, error=2e-4
        )


@on_random_draws(20)
def test_unrelated_arms_agree_with_nested_root_finding(rng):
    family, theta = rng.choice(FAMILIES), rng.uniform(0.05, 0.95, rng.integers(2, 9))
    structure, true = catalog.classical(len(theta), family), oracles.nested_roots(family, theta)
    for method, question in (("auto", BestArm()), ("exchange", BestArm()), ("auto", TopArms(1))):
        assert_right(structure.lower_bound(theta, question=question, method=method), true)


@on_random_draws(20)
def test_a_constraint_never_raises_the_time(rng):
    family, theta = rng.choice(FAMILIES), rng.uniform(0.05, 0.95, rng.integers(2, 7))
    (rows, limits), question = random_rows(rng, theta, 3), random_question(rng, theta)[0]
    structures = (with_rows(rows[:k], limits[:k], family) for k in range(4))
    bounds = [structure.lower_bound(theta, question=question) for structure in structures]
    for looser, tighter in itertools.pairwise(bounds):
        assert tighter.value <= looser.upper * (1 + 1e-9)
        assert math.isclose(tighter.value, tighter.upper, rel_tol=1e-5)


@on_random_draws(8)
def test_polyhedra_agree_with_the_conic_dual(rng):
    family, theta = rng.choice(FAMILIES), rng.uniform(0.05, 0.95, rng.integers(2, 6))
    rows, limits = random_rows(rng, theta, 3)
    against_the_conic_dual(
        rng, with_rows(rows, limits, family), theta, [oracles.Piece(rows, limits)]
    )


@on_random_draws(8)
def test_subspaces_agree_with_the_conic_dual(rng):
    features = rng.normal(size=(rng.integers(3, 8), rng.integers(1, 4)))
    theta = features @ rng.normal(size=features.shape[1])
    against_the_conic_dual(rng, catalog.linear(features), theta, [oracles.linear_piece(features)])


@on_random_draws(8)
def test_lipschitz_arms_agree_with_the_conic_dual(rng):
    places = rng.uniform(0, 0.8, (rng.integers(2, 7), 2))
    distances = np.abs(places[:, None] - places).max(axis=2)
    theta = 0.1 + rng.choice([1, 0.7]) * np.abs(places - rng.uniform(0, 0.8, 2)).max(axis=1)
    structure = catalog.lipschitz(distances, rng.choice(FAMILIES))
    against_the_conic_dual(rng, structure, theta, [oracles.lipschitz_piece(distances)])


@on_random_draws(5)
def test_disjunctions_agree_with_the_conic_dual(rng):
    count = int(rng.integers(3, 5))
    theta = 0.9 - np.abs(np.sort(rng.uniform(0, 0.8, count)) - rng.uniform(0, 0.8))
    pieces = oracles.multimodal_pieces(count, list(itertools.pairwise(range(count))), 1)
    against_the_conic_dual(rng, catalog.unimodal(count), theta, pieces)


@on_random_draws(30)
def test_the_formula_for_differences_agrees_with_the_search_at_ties_and_ends(rng):
    """Means on a coarse grid tie with each other, the level, the limits and the range's ends."""
    family, count = rng.choice(FAMILIES), int(rng.integers(2, 6))
    theta = rng.integers(0, 6, count) / 5
    distances = np.abs(theta[:, None] - theta) + rng.choice([0, 0.2, 0.4, np.inf], (count, count))
    distances = np.minimum(distances, distances.T)
    np.fill_diagonal(distances, 0)
    size = rng.integers(0, 11) / 10
    question = rng.choice(
        [BestArm(size), BestArm(), TopArms(rng.integers(1, count)), ArmsAbove(size)]
    )
    for structure in (catalog.lipschitz(distances, family), catalog.classical(count, family)):
        searched = structure.lower_bound(theta, question=question, method="exchange")
        assert_right(searched, searched.value)
        assert_right(structure.lower_bound(theta, question=question), searched.value)
