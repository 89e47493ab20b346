"""Convex quadratic constraints, against cvxpy and against the independent checker."""

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunction
from scipy.optimize import brentq

import lbtool
from lbtool.errors import OutsideError
from lbtool.model.squares import as_squares
from lbtool.model.trees import evaluate, total
from lbtool.numerics.deadline import UNLIMITED

from . import on_random_draws
from .quadratic import random_case


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@on_random_draws(20)
def test_the_rates_are_just_enough_by_a_conic_solver(rng):
    case = random_case(rng, most=4)
    bound = case.structure().lower_bound(case.theta)
    assert bound.status in ("converged", "no_confusing_parameter")
    bound.certificate.check()
    assert not bound.certificate.caveats
    expected = 1 if bound.value else np.inf
    assert case.least_information(bound.rates) == pytest.approx(expected, rel=1e-4)


@on_random_draws(30)
def test_squares_add_up_to_their_quadratic(rng):
    forms = rng.integers(-2, 3, (rng.integers(1, 5), 4)) * 10.0 ** rng.integers(-3, 4, 4)
    matrix, slopes = forms.T @ forms, rng.normal(size=4) * np.abs(forms).max(axis=0)
    z = [("var", j) for j in range(4)]
    products = (("mul", ("mul", ("const", a), z[i]), z[j]) for (i, j), a in np.ndenumerate(matrix))
    tree = total(*products, *(("mul", ("const", b), z[j]) for j, b in enumerate(slopes)))
    squares, linear = as_squares(tree)
    points = rng.normal(size=(4, 5)) / np.fmax(np.abs(forms).max(axis=0), 1e-3)[:, None]

    def along(slopes):
        return sum(slope * points[j] for j, slope in slopes.items())

    rebuilt = sum(s.weight * (along(s.slopes) + s.offset) ** 2 for s in squares) + along(linear)
    assert len(squares) == np.linalg.matrix_rank(forms / np.fmax(np.abs(forms).max(axis=0), 1e-3))
    assert np.ptp(evaluate(tree, points) - rebuilt) < 1e-9


def test_a_ball_with_too_many_disjunctions_to_list():
    """Each mean lies outside a gap, which makes 2¹⁴ pieces. Any one rival has room in the ball."""
    count, theta = 14, np.linspace(0.1, 0.3, 14)
    theta[0] = 0.8
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(count))
    m.ball = pyo.Constraint(expr=sum(t**2 for t in m.theta.values()) <= 3)
    m.apart = Disjunction(
        range(count), rule=lambda m, x: [[m.theta[x] <= 0.4], [m.theta[x] >= 0.7]]
    )
    structure = lbtool.Structure(m, "gaussian")
    bound = structure.lower_bound(theta)
    assert bound.value == pytest.approx(np.sum(2 / (0.8 - theta[1:])), rel=1e-6)
    bound.certificate.check()
    assert structure.project(np.full(count, 0.5)) == pytest.approx(np.full(count, 0.4))
    with pytest.raises(OutsideError, match="ball"):
        structure.lower_bound(np.linspace(0.7, 0.8, count))


def test_a_projection_on_a_large_ball_is_the_shrunken_point():
    means, counts = np.random.default_rng(0).normal(size=300), np.linspace(1, 5, 300)
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(300))
    m.ball = pyo.Constraint(expr=sum(t**2 for t in m.theta.values()) <= 100)
    price = brentq(lambda p: np.sum((counts * means / (counts + p)) ** 2) - 100, 0, 100, xtol=1e-14)
    nearest = lbtool.Structure(m, "gaussian").project(means, counts)
    assert nearest == pytest.approx(counts * means / (counts + price), abs=1e-8)


def test_a_bracket_on_a_smooth_boundary_closes_in_few_rounds():
    """At the master's own rates, this takes over a hundred."""
    theta, rounds = 0.5 + 0.3 * np.sin(np.linspace(0, 5, 60)), []
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(60))
    roughness = sum((m.theta[x] - m.theta[x + 1]) ** 2 for x in range(59))
    m.smooth = pyo.Constraint(expr=roughness <= 1.5 * np.sum(np.diff(theta) ** 2))
    structure = lbtool.Structure(m, "bernoulli")
    problem = structure._solver.locate(theta)
    bracket = problem.bracket(1e-6, UNLIMITED, lambda *_: rounds.append(1))
    assert bracket.status == "converged" and len(rounds) < 90


@pytest.mark.parametrize("room", [2 + 1e-7, 2.001, 2.3])
def test_a_latent_variable_far_from_zero_changes_nothing(room):
    def bound(offset):
        m = pyo.ConcreteModel()
        m.theta, m.z = pyo.Var(range(4)), pyo.Var()
        m.ball = pyo.Constraint(
            expr=sum(m.theta[x] ** 2 for x in range(3)) + (m.z - offset) ** 2 <= room
        )
        return lbtool.Structure(m, "gaussian").lower_bound([1, 0.5, 0.3, 0.2])

    near, far = bound(0), bound(1e6)
    assert far.status == "converged" and far.value == pytest.approx(near.value, rel=1e-5)
    far.certificate.check()


@pytest.mark.parametrize("offset", [0, 1e3, 1e7])
def test_means_far_from_zero_that_stay_near_a_latent_centre(offset):
    m = pyo.ConcreteModel()
    m.theta, m.z = pyo.Var(range(3)), pyo.Var()
    m.spread = pyo.Constraint(expr=sum((t - m.z) ** 2 for t in m.theta.values()) <= 0.5)
    structure = lbtool.Structure(m, "gaussian")
    nearest = structure.project(np.array([2, 0, 1]) + offset)
    assert nearest - offset == pytest.approx([1.5, 0.5, 1], abs=1e-5)
    with pytest.raises(OutsideError):
        structure.lower_bound(np.array([2, 0, 1]) + offset)


def test_a_curve_of_pinned_means_leaves_the_others_unrelated():
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(3), bounds=(0, 1))
    m.curve = pyo.Constraint(expr=m.theta[0] ** 2 <= 0.9)
    bound = lbtool.Structure(m, "gaussian").lower_bound([0.8, 0.3, 0.4])
    assert bound.value == pytest.approx(2 / 0.5 + 2 / 0.4)
    bound.certificate.check()
