"""Models with enough rows that roots borrow their starts, and pieces leave distant rows out."""

import itertools
import math

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

import lbtool
from lbtool import catalog
from lbtool.separation.kernel.near_rows import is_tall


def test_concave_means_against_the_formula_for_the_two_neighbours():
    """A farther arm can win only if the neighbour on its side rises to the best mean too."""
    theta = 0.8 - 1.5 * (np.linspace(0, 1, 150) - 0.4137) ** 2
    best = theta.argmax()
    gaps = theta[best] - theta[[best - 1, best + 1]]
    bound = catalog.concave(150, "gaussian").lower_bound(theta, method="exchange")
    assert bound.status == "converged"
    assert bound.value == pytest.approx(np.sum(2 / gaps), rel=1e-6)
    bound.certificate.check()


def test_lipschitz_means_against_their_linear_program():
    count, rng = 40, np.random.default_rng(0)
    points = rng.random((count, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    theta = 0.4 * np.sin(2 * points[:, 0]) + 0.3 * points[:, 1]
    gaps = theta.max() - theta
    lifts = np.maximum(gaps - distances, 0)[gaps > 0]
    true = linprog(gaps, -(lifts**2) / 2, -np.ones(len(lifts))).fun
    assert is_tall(count * (count - 1), count)
    bound = catalog.lipschitz(distances, "gaussian").lower_bound(theta, method="exchange")
    assert bound.status == "converged" and bound.value == pytest.approx(true, rel=1e-6)
    bound.certificate.check()


@pytest.mark.parametrize(("room", "true"), [(0.0, 0.0), (1e-7, 2 / 0.3)])
def test_a_row_without_a_multiplier_still_decides_whether_a_tie_can_be_broken(room, true):
    m = pyo.ConcreteModel()
    m.theta, m.rules = pyo.Var(range(2)), pyo.ConstraintList()
    for angle, sign in itertools.product(np.linspace(0, math.pi, 510), (1, -1)):
        m.rules.add(sign * (math.cos(angle) * m.theta[0] + math.sin(angle) * m.theta[1]) <= 5)
    m.rules.add(m.theta[1] <= m.theta[0] + room)
    bound = lbtool.Structure(m, "gaussian").lower_bound([0.8, 0.5], method="exchange")
    assert bound.value == pytest.approx(true) and bound.upper == pytest.approx(true, rel=1e-5)
