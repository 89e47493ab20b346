"""The least weighted divergence over linear rows, against Clarabel."""

import math

import cvxpy as cp
import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lbtool.compiler.model import compile_model
from lbtool.model.compiled import BELOW
from lbtool.separation.kernel.columns import column_table, set_weights
from lbtool.separation.kernel.duality import ABOVE, EMPTY, SOLVED
from lbtool.separation.kernel.pool import Iterate, Pool
from lbtool.separation.kernel.solve import UNTESTED

DIVERGENCES = {
    "gaussian": lambda mean, z: cp.square(z - mean) / 2,
    "poisson": lambda mean, z: cp.kl_div(mean, z),
    "bernoulli": lambda mean, z: cp.kl_div(mean, z) + cp.kl_div(1 - mean, 1 - z),
}


def whole(shape, low, high):
    return arrays(float, shape, elements=st.integers(low, high), fill=st.nothing())


@st.composite
def pieces(draw):
    """Rows that hold at some point of the cube, which need not be θ."""
    width, height = draw(st.integers(1, 5)), draw(st.integers(1, 5))
    matrix, inside = draw(whole((height, width), -2, 2)), draw(whole(width, 1, 9)) / 10
    limit = matrix @ inside + draw(whole(height, 0, 2)) / 10
    theta, weights = draw(whole(width, 0, 10)) / 10, draw(whole(width, 0, 4)) ** 3
    return draw(st.sampled_from(list(DIVERGENCES))), matrix, limit, theta, weights


def solve(family, matrix, limit, theta, weights, cutoff=math.inf, strict=()):
    m = pyo.ConcreteModel()
    m.theta = pyo.Var(range(len(theta)))
    model, (height, width) = compile_model(m, family), matrix.shape
    sense = np.isin(np.arange(height), strict) * BELOW
    table = column_table(model, theta, np.ones(width, bool), np.zeros(width, bool), 1e-14)
    set_weights(table, model.signature.families, weights)
    box, last = np.array([model.lower, model.upper]), Iterate.zero(width, height)
    solver = Pool.dense(matrix, limit, sense).solver(table)
    answer = solver(np.arange(height), box, last.step, last.multipliers, cutoff, UNTESTED)
    return *answer, theta + last.step


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(pieces())
def test_the_value_its_point_and_its_proved_bound(piece):
    family, matrix, limit, theta, weights = piece
    z = cp.Variable(len(theta))
    terms = DIVERGENCES[family](theta, z)
    ends = {"gaussian": [], "poisson": [z >= 0], "bernoulli": [z >= 0, z <= 1]}[family]
    theirs = cp.Problem(cp.Minimize(weights @ terms), [matrix @ z <= limit, *ends])
    with np.errstate(invalid="ignore"):
        theirs.solve(cp.CLARABEL)
    true = theirs.solution.opt_val

    outcome, bound, value, point = solve(*piece)
    assert outcome == SOLVED and (matrix @ point <= limit + 1e-9).all()
    # A mean with no weight gets a millionth of one, which can keep it off the end of its range.
    floor = 0 if weights.all() else 1e-5 * weights.max()
    assert bound <= value == pytest.approx(true, 1e-5, 1e-5 + floor)
    assert bound == pytest.approx(value, 1e-7, 1e-9 + floor)
    if true > 1e-3:
        outcome, bound, *_ = solve(*piece, cutoff=true / 2)
        assert outcome in (ABOVE, SOLVED) and true / 2 <= bound <= true * (1 + 1e-5) + 1e-6


@pytest.mark.parametrize("family", DIVERGENCES)
@pytest.mark.parametrize(
    ("room", "strict", "outcome"),
    [(-1e-9, (), EMPTY), (0, (), SOLVED), (0, (0,), EMPTY), (1e-9, (0,), SOLVED)],
)
def test_a_piece_with_no_strict_point_is_empty(family, room, strict, outcome):
    matrix, limit = np.array([[1.0, -1], [-1, 1]]), np.array([room, 0.0])
    assert (
        solve(family, matrix, limit, np.array([0.6, 0.3]), np.ones(2), strict=strict)[0] == outcome
    )
