"""Limits of size and of time, and what importing lbtool loads."""

import itertools
import pickle
import re
import subprocess
import sys

import networkx as nx
import numpy as np
import pyomo.environ as pyo
import pytest

import lbtool
from lbtool import catalog
from lbtool.errors import OutsideError
from lbtool.geometry import curved
from lbtool.separation.branching import search


def test_import_loads_no_heavy_library():
    heavy = "{'sympy', 'pyscipopt', 'matplotlib', 'numba'}"
    code = f"import sys, lbtool, lbtool.cli; print(sorted({heavy} & set(sys.modules)))"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert output.stdout.strip() == "[]", output.stderr


def test_large_catalog_structure_builds_no_model_and_refuses_the_general_route():
    grid = nx.grid_2d_graph(60, 60)
    theta = [-(i + j) for i, j in grid]
    structure = catalog.unimodal(grid, "gaussian")
    assert structure.lower_bound(theta).value == pytest.approx(2 + 2)
    with pytest.raises(lbtool.LbtoolError, match="variables, past the limit of 3,000"):
        structure.lower_bound(theta, method="exchange")


def test_own_model_past_the_limit_still_gets_its_closed_form():
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(3500))
    theta = np.r_[1.0, np.zeros(3499)]
    assert lbtool.Structure(m, "gaussian").lower_bound(theta).value == pytest.approx(2 * 3499)
    m.total = pyo.Constraint(expr=sum(m.theta.values()) <= 5)
    with pytest.raises(lbtool.LbtoolError, match="3,500 variables"):
        lbtool.Structure(m, "gaussian").lower_bound(theta)


@pytest.mark.parametrize(
    "build", [lambda: catalog.dueling(501), lambda: catalog.lipschitz(nx.path_graph(4001))]
)
def test_catalog_refuses_past_its_limits(build):
    with pytest.raises(lbtool.LbtoolError, match="at most"):
        build()


def test_a_model_past_the_limit_with_disjunctions_is_refused_before_it_is_read():
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(3001), bounds=(0, 1))
    m.wins = pyo.Var(range(2))
    m.outcome = pyo.Constraint(
        range(2), rule=lambda m, x: m.wins[x] == pyo.Expr_if(m.theta[x] >= 0.5, 1, 0)
    )
    structure = lbtool.Structure(m, "bernoulli")
    with pytest.raises(lbtool.LbtoolError, match=r"at least 3,00\d variables, past the limit"):
        structure.lower_bound(np.linspace(0, 1, 3001))
    assert "source" not in vars(structure._declaration) and len(structure.arms) == 3001
    # A baseline needs no solve, so it still starts, also in a copy.
    assert lbtool.KLUCB().start(pickle.loads(pickle.dumps(structure))).choose() == 0


EDITS = {
    "`price[0]` was 1 and is now 2": lambda m: m.price[0].set_value(2),
    "`bonus` was fixed at 1 and is now free": lambda m: m.bonus.unfix(),
    "`theta[1]` was free and is now fixed": lambda m: m.theta[1].fix(0.5),
    "`mu[0]` was set anew": lambda m: m.mu[0].set_value(1 - m.theta[0]),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_model_that_was_not_read_is_never_read_with_other_values(edit):
    m = pyo.ConcreteModel()
    m.theta, m.bonus = pyo.Var(range(3001), bounds=(0, 1)), pyo.Var()
    m.unused = pyo.Param(initialize=np.nan, mutable=True, within=pyo.Any)
    m.price = pyo.Param(range(100), default=1, mutable=True)
    m.bonus.fix(1)
    m.mu = pyo.Expression(
        range(2), rule=lambda m, x: m.price[x] * abs(m.theta[x] - 0.5) + m.bonus * x
    )
    structure = lbtool.Structure(m, "bernoulli", observes={0: [0], 1: [1]})
    assert list(m.price.sparse_keys()) == [0, 1]
    EDITS[edit](m)
    with pytest.raises(lbtool.LbtoolError, match=re.escape(edit)):
        lbtool.KLUCB().start(structure).choose()


@pytest.mark.parametrize(
    "build",
    [
        lambda count: catalog.concave(count),
        lambda count: catalog.sparse(count, 2),
        lambda count: catalog.multimodal(count, 2),
        lambda count: catalog.multimodal(count, 2, strict=True),
    ],
)
def test_the_catalog_knows_the_size_of_a_model_without_building_it(build, monkeypatch):
    sizes = []
    with pytest.raises(lbtool.LbtoolError, match="past the limit"):
        (large := build(20_000)).lower_bound(np.zeros(20_000))
    assert large._pyomo is None
    monkeypatch.setattr(
        "lbtool.catalog.blueprints.require_general_size", lambda *s: sizes.append(s)
    )
    model = build(7)._declaration.model
    assert sizes == [(7, len(model.names), len(model.rows.rhs))]


def test_nonlinear_model_with_too_many_pieces_is_refused():
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(12), bounds=(0, 1))
    m.on = pyo.Var(range(12), domain=pyo.Binary)
    m.off = pyo.Constraint(range(12), rule=lambda m, x: m.theta[x] ** 3 <= m.on[x])
    with pytest.raises(lbtool.LbtoolError, match="more than 2,000 pieces"):
        lbtool.Structure(m, "bernoulli").lower_bound(np.linspace(0.1, 0.9, 12))


TWO_MODES, TRUE = [1.0, 2.0, 4.0, 2.0, 3.0], 68 / 15


def test_tree_that_outgrows_memory_leaves_a_true_bracket(monkeypatch):
    structure = catalog.multimodal(5, 2, "gaussian")
    solver = structure._solver
    problem = solver.locate(np.array(TWO_MODES), "exchange")
    monkeypatch.setattr(solver, "locate", lambda *_: problem)
    monkeypatch.setattr(search, "_CAPACITY", 500)
    bound = structure.lower_bound(TWO_MODES)
    assert bound.status == "stalled" and "memory" in bound.reason
    assert bound.value <= TRUE <= bound.upper


@pytest.mark.parametrize("calls", [3, 20, 35, 50])
def test_solve_after_ctrl_c_is_right(monkeypatch, calls):
    structure, counter, solve = (
        catalog.multimodal(5, 2, "gaussian"),
        itertools.count(),
        search.Search.solve,
    )

    def interrupted(*arguments):
        if next(counter) == calls:
            raise KeyboardInterrupt
        return solve(*arguments)

    monkeypatch.setattr(search.Search, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        structure.lower_bound(TWO_MODES, method="exchange")
    bound = structure.lower_bound(TWO_MODES, method="exchange")
    assert bound.value == pytest.approx(TRUE, rel=1e-6)
    bound.certificate.check()


UNKNOWN = lbtool.Gaussian(known=False)


def many_pieces(term, family):
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(4), bounds=(0, 1))
    m.on = pyo.Var(range(4), domain=pyo.Binary)
    m.off = pyo.Constraint(range(4), rule=lambda m, x: term(m.theta[x]) <= m.on[x])
    m.budget = pyo.Constraint(expr=m.theta[0] + m.theta[1] <= 1)
    return lbtool.Structure(m, family)


@pytest.mark.parametrize(("term", "family"), [(lambda x: x**3, "bernoulli"), (abs, UNKNOWN)])
def test_theta_outside_is_told_so_despite_many_pieces(monkeypatch, term, family):
    monkeypatch.setattr(curved, "MOST_PIECES", 3)
    with pytest.raises(OutsideError, match="`budget`"):
        many_pieces(term, family).lower_bound([0.6, 0.5, 0.2, 0.1])


def test_theta_outside_is_told_so_despite_the_size():
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(3001), bounds=(0, None))
    theta = np.r_[9.0, -1.0, np.zeros(2999)]
    own, line = lbtool.Structure(m, "gaussian"), catalog.unimodal(400, "gaussian")
    for call in (own.lower_bound, own.closed_form):
        with pytest.raises(OutsideError, match=r"theta\[1\]"):
            call(theta)
    m.total = pyo.Constraint(expr=sum(m.theta.values()) <= 5)
    with pytest.raises(OutsideError, match="`total`"):
        lbtool.Structure(m, "gaussian").lower_bound(np.abs(theta))
    with pytest.raises(OutsideError):
        line.lower_bound(theta[:400] + np.arange(400) % 2, method="exchange")
