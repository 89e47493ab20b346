"""A solver that errs must not get its answer past the checks. The errors here are planted."""

import math

import numpy as np
import pytest
from cases import CASES
from certificates import ball
from oracles import lai_robbins

from lbtool import catalog
from lbtool.routes.closed_forms.finite import FiniteOracle
from lbtool.routes.closed_forms.linear import LinearOracle
from lbtool.separation.branching.trees import TreeOracle
from lbtool.separation.nonlinear.cells import NonlinearOracle
from lbtool.separation.oracle import Separation


def assert_withdrawn(bound, end, true):
    assert bound.status == "withdrawn" and f"the {end} end was withdrawn" in bound.reason
    assert bound.value <= true * (1 + 1e-6) and true * (1 - 1e-6) <= bound.upper < math.inf


def mend(monkeypatch, owner, name, change):
    usual = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: change(usual(*arguments)))


def halfway(theta):
    def change(cut):
        return cut._replace(values=(cut.values + np.ravel(theta)[cut.where]) / 2)

    return change


@pytest.mark.parametrize("name", ["classical", "unimodal", "lipschitz", "dueling-six-rankers"])
def test_a_closed_form_whose_rivals_stop_short(name, monkeypatch):
    case = CASES[name]
    mend(monkeypatch, FiniteOracle, "alternative", halfway(case.theta))
    bound = case.structure().lower_bound(case.theta)
    assert name.startswith(bound.method) and bound.status == "withdrawn"
    assert bound.value <= case.C * (1 + 1e-6) and bound.upper >= case.C * (1 - 1e-6)


def test_a_linear_bandit_whose_parameter_leaves_the_subspace(monkeypatch):
    def change(separation):
        for cut in separation.found:
            cut.values[1] *= 1 + 1e-7
        return separation

    mend(monkeypatch, LinearOracle, "_search", change)
    bound = catalog.linear([[1, 0], [0, 1], [0.9, 0.2]]).lower_bound([1, 0, 0.9])
    assert_withdrawn(bound, "lower", 8)


@pytest.mark.parametrize("column", [0, 1, 3], ids=["pinned", "loses", "outside"])
def test_a_parameter_of_the_linear_route_that_is_not_confusing(column, monkeypatch):
    case = CASES["budget"]

    def change(cut):
        point = cut.point.copy()
        point[column] += 1e-4 if column == 3 else -1e-4
        return cut._replace(point=point)

    mend(monkeypatch, TreeOracle, "_alternative", change)
    bound = case.structure().lower_bound(case.theta)
    assert_withdrawn(bound, "lower", case.C)
    bound.certificate.check()


def test_a_parameter_of_the_convex_route_that_is_outside_its_curve_is_sought_again(monkeypatch):
    structure, theta = ball()
    true = structure.lower_bound(theta).value

    def change(cut):
        point = cut.point.copy()
        point[2] *= 1 + 1e-4
        return cut._replace(point=point)

    mend(monkeypatch, TreeOracle, "_alternative", change)
    bound = ball()[0].lower_bound(theta)
    assert bound.status == "converged" and bound.value == pytest.approx(true, rel=2e-6)
    bound.certificate.check()


def test_a_second_search_that_proves_nothing_leaves_the_ends_of_the_first(monkeypatch):
    structure, theta = ball()
    true = structure.lower_bound(theta).value

    def change(cut):
        return cut._replace(point=cut.point * np.where(np.arange(len(cut.point)) == 2, 1.0001, 1))

    mend(monkeypatch, TreeOracle, "_alternative", change)
    mend(monkeypatch, NonlinearOracle, "separate", lambda _: Separation([], 0.0, obstacle="none"))
    bound = ball()[0].lower_bound(theta)
    assert bound.value <= true and bound.upper == pytest.approx(true, rel=2e-6)
    bound.certificate.check()


@pytest.fixture
def by_local_solves(monkeypatch):
    """The convex route hands over at once, as it does when its kernel fails."""
    usual = TreeOracle.separate

    def failing(self, *arguments):
        self.search.failures += 1
        return usual(self, *arguments)

    monkeypatch.setattr(TreeOracle, "separate", failing)


def test_a_tie_that_a_local_solve_takes_for_a_win(monkeypatch, by_local_solves):
    structure, theta = ball()
    true = structure.lower_bound(theta).value
    usual = NonlinearOracle._keep

    def keep(self, cell, point):
        cell.inside = None
        usual(self, cell, point if point is None else np.minimum(point, theta[0]))

    monkeypatch.setattr(NonlinearOracle, "_keep", keep)
    bound = ball()[0].lower_bound(theta)
    assert_withdrawn(bound, "lower", true)
    bound.certificate.check()


def test_an_upper_end_that_its_multipliers_do_not_prove(monkeypatch, by_local_solves):
    structure, theta = ball()
    true = structure.lower_bound(theta).value

    def change(leaf):
        return leaf._replace(multipliers=leaf.multipliers / 2)

    mend(monkeypatch, NonlinearOracle, "_by_multipliers", change)
    bound = ball()[0].lower_bound(theta)
    assert_withdrawn(bound, "upper", true)
    assert bound.value == pytest.approx(true, rel=1e-5)
    assert bound.upper == pytest.approx(lai_robbins("gaussian", theta, max(theta)), rel=1e-6)
    bound.certificate.check()
