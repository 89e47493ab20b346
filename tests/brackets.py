"""What it takes for a Bound to be right."""

import math

import numpy as np
import pyomo.environ as pyo

import lbtool

EXACT, GENERATED, GLOBAL = 1e-5, 2e-4, 2e-3


def assert_right(bound, true, width=EXACT, error=2e-6):
    """The bracket holds `true`, itself known to within `error`; it is closed, and is proved."""
    __tracebackhide__ = True
    summary = f"[{bound.value!r}, {bound.upper!r}] by {bound.method}, {bound.status}; true {true!r}"
    holds = bound.value <= true * (1 + error) + 1e-12 and bound.upper >= true * (1 - error)
    assert holds, f"wrong: {summary}"
    assert math.isclose(bound.value, bound.upper, rel_tol=width, abs_tol=1e-12), f"open: {summary}"
    if math.isfinite(true):
        cost = np.dot(bound.rates, bound.gaps) if bound.question is None else bound.rates.sum()
        assert math.isclose(cost, bound.upper, rel_tol=1e-6, abs_tol=1e-12), f"rates: {summary}"
    bound.certificate.check()


def assert_both_methods(structure, theta, true, width=EXACT, error=2e-6):
    __tracebackhide__ = True
    for method in ("exchange", "auto"):
        assert_right(structure.lower_bound(theta, method=method, time_limit=60), true, width, error)


def without_upper_end():
    """A Bound whose rewards need a term beyond SCIP's range, so that no rates are proved."""
    m = pyo.ConcreteModel()
    m.theta, m.mu = pyo.Var(range(2)), pyo.Var(range(2), bounds=(0, 3))
    m.link = pyo.Constraint(
        range(2), rule=lambda m, x: 100 * m.theta[x] == pyo.log(1 + pyo.exp(100 * m.mu[x]))
    )
    return lbtool.Structure(m, "gaussian").lower_bound([0.6, 0.5])
