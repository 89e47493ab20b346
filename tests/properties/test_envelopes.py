"""Exponential and geometric means under linear constraints, whose divergence is not convex."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunction
from scipy.optimize import linprog

import lbtool
from lbtool import checker
from lbtool.errors import CertificateError

from . import on_random_draws

LOWEST = {"exponential": 0, "geometric": 1, "poisson": 0}


def random_case(rng, most=6):
    count = rng.integers(3, most + 1)
    kinds = [["exponential"], ["geometric"], list(LOWEST)][rng.integers(3)]
    names = rng.choice(kinds, count).tolist()
    theta = [LOWEST[name] for name in names] + rng.lognormal(0, 1, count)
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(count), bounds=(None, rng.choice([None, 1.5 * theta.max()])))
    means, m.rules = np.array(list(m.theta.values())), pyo.ConstraintList()

    def rule(around):
        row = rng.integers(-2, 3, count) + np.eye(count)[rng.integers(count)] / 2
        return row @ means <= row @ around + rng.choice([0, 0.1, 1])

    for _ in range(rng.integers(1, 4)):
        m.rules.add(rule(theta))
    if rng.random() < 0.3:
        m.either = Disjunction(expr=[[rule(theta)], [rule(rng.permutation(theta))]])
    return lbtool.Structure(m, dict(enumerate(names))), theta


@on_random_draws(25)
def test_both_ends_are_proved_with_no_solver_taken_at_its_word(rng):
    structure, theta = random_case(rng)
    bound = structure.lower_bound(theta)
    assert bound.status in ("converged", "no_confusing_parameter")
    assert bound.upper <= bound.value * (1 + 1e-6) and not bound.certificate.caveats
    bound.certificate.check()


def exponential(theta, other):
    return theta / other - 1 - np.log(theta / other)


def test_a_rise_that_two_means_may_share_against_a_grid():
    """Arm 1 wins only if arms 2 and 3 rise by 2 in all. Far out, one of them alone is cheapest."""
    theta = np.array([3.0, 1.0, 0.2, 0.3])
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(4))
    m.theta[2].setub(2.9), m.theta[3].setub(2.9)
    m.rule = pyo.Constraint(expr=m.theta[1] <= 0.4 + m.theta[2] + m.theta[3] + 0.1)
    shares = np.linspace(0, 2, 4001)
    listed = np.column_stack([3 + 0 * shares, 3 + 0 * shares, 0.2 + shares, 2.3 - shares])
    true = linprog(3 - theta[1:], -exponential(theta, listed)[:, 1:], -np.ones(len(listed))).fun
    assert lbtool.Structure(m, "exponential").lower_bound(theta).value == pytest.approx(true, 1e-5)


def test_a_projection_finds_the_likelier_of_two_local_optima():
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(2))
    m.total = pyo.Constraint(expr=m.theta[0] + m.theta[1] >= 20)
    means, counts, first = np.array([1.0, 1.2]), np.array([1.0, 1.3]), np.linspace(0.5, 19.5, 10**5)
    grid = np.column_stack([first, 20 - first])
    nearest = lbtool.Structure(m, "exponential").project(means, counts)
    assert nearest == pytest.approx(grid[(exponential(means, grid) @ counts).argmin()], abs=1e-3)


def under_a_budget(family, theta, sign=1):
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(3))
    m.budget = pyo.Constraint(expr=sum(m.theta.values()) <= 100)
    m.mu = pyo.Expression(range(3), rule=lambda m, x: sign * m.theta[x])
    bound = lbtool.Structure(m, family).lower_bound(theta, method="exchange")
    return bound.certificate._record


@pytest.mark.parametrize("family", LOWEST)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("share", [0.99, 1e-200])
def test_no_multipliers_prove_too_low_an_upper_end(family, sign, share):
    record = under_a_budget(family, [2, 3, 14], sign)
    record |= {"rates": np.multiply(record["rates"], share), "upper": record["upper"] * share}
    record |= {"value": 0.0, "confusing": [], "status": "stalled"}
    for leaf in record["leaves"]:
        leaf["multipliers"] = [
            [i, value * (1 if share > 0.5 else 10)] for i, value in leaf["multipliers"]
        ]
    with pytest.raises(CertificateError, match="information"):
        checker.check(record)


def test_a_split_mean_must_cover_both_sides_and_belongs_in_a_leaf():
    record = under_a_budget("exponential", [2, 3, 14])
    checker.check(record)
    one_sided = [leaf for leaf in record["leaves"] if "above" not in str(leaf["path"])]
    with pytest.raises(CertificateError, match="do not cover"):
        checker.check(record | {"leaves": one_sided})
    with pytest.raises(CertificateError, match="continuous"):
        checker.check(record | {"path": [["above", 0, 2 + 1e-7]]})


@pytest.mark.parametrize("family", LOWEST)
@pytest.mark.parametrize("weight", [5e-324, 1e-300, 1e-155, 1.0])
@pytest.mark.parametrize("tilt", [1.0, -1.0])
@pytest.mark.parametrize("far", [5.0, 2e306])
def test_no_overflow_lifts_the_checkers_least_above_a_point(family, weight, tilt, far):
    one, mean = np.ones(1), LOWEST[family] + np.array([1e-3])
    divergence = checker.functions.Divergences(family, one)
    problem = SimpleNamespace(theta=mean, family=divergence)
    weights, where = checker.upper._Weights(weight * one, None), np.arange(1)
    with np.errstate(all="ignore"):
        least = checker.upper._least_paid(
            problem, weights, where, tilt * one, -one / 2e3, far * one
        )
        for step in (-1 / 2e3, 0.0, min(far, 1e300)):
            assert least <= weight * divergence(where, mean, step * one)[0] + tilt * step + 1e-12


def test_whole_means_are_split_between_whole_numbers():
    theta, m = np.array([9.0, 1.0, 1.0, 2.0]), pyo.ConcreteModel()
    m.theta = pyo.Var(range(4), domain=pyo.Integers, bounds=(1, 14))
    m.rule = pyo.Constraint(expr=m.theta[1] <= m.theta[2] + m.theta[3])
    listed = np.array(list(product(range(1, 15), repeat=3)), float)
    listed = listed[(listed[:, 0] <= listed[:, 1:].sum(axis=1)) & (listed.max(axis=1) > 9)]
    true = linprog(9 - theta[1:], -exponential(theta[1:], listed), -np.ones(len(listed))).fun
    bound = lbtool.Structure(m, "exponential").lower_bound(theta)
    assert bound.status == "converged" and bound.value == pytest.approx(true, 2e-6)
    bound.certificate.check()


@pytest.mark.parametrize("family", ["exponential", "geometric"])
def test_two_chords_of_almost_the_same_slope(family):
    m = pyo.ConcreteModel()
    m.theta, m.rules = pyo.Var(range(4), bounds=(None, 14300)), pyo.ConstraintList()
    for row, limit in (([-2, 1, 0, 1], 4888.5), ([-2, -2, 2, -2], -13989), ([-1, 2, -1, 1], 4883)):
        m.rules.add(np.array(row) @ list(m.theta.values()) <= limit)
    bound = lbtool.Structure(m, family).lower_bound([1132.5, 3.5, 1241.5, 7150])
    assert bound.status == "converged"
    bound.certificate.check()


def far_apart(rng):
    count, family = rng.integers(3, 7), str(rng.choice(["exponential", "geometric"]))
    theta, m = 1 + rng.lognormal(3, rng.choice([1, 3]), count), pyo.ConcreteModel()
    top = rng.choice([None, 2 * theta.max(), 1.2 * theta.max()])
    m.theta, m.rules = pyo.Var(range(count), bounds=(None, top)), pyo.ConstraintList()
    for _ in range(rng.integers(1, 5)):
        if (row := rng.integers(-2, 3, count)).any():
            slack = rng.choice([0, 0.1, 1, 0.1 * theta.mean()])
            m.rules.add(row @ list(m.theta.values()) <= row @ theta + slack)
    return lbtool.Structure(m, family), theta


@pytest.mark.parametrize("seed", [1300, 1504, 2465, 2737, 3373, 4079, 4766])
def test_a_long_chord_is_split_though_the_solution_is_at_its_end(seed):
    structure, theta = far_apart(np.random.default_rng(seed))
    bound = structure.lower_bound(theta)
    assert bound.status == "converged"
    bound.certificate.check()
