"""The nearest point of a polyhedron, against Clarabel."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from lbtool.separation.kernel.active_set import CONTRADICTION, FOUND, factorise, nearest_point
from lbtool.separation.kernel.factors import new_factors
from lbtool.separation.kernel.polyhedron import Polyhedron


def whole(shape, low, high):
    return arrays(float, shape, elements=st.integers(low, high), fill=st.nothing())


@st.composite
def problems(draw):
    """Small whole numbers make repeated, dependent and contradictory rows common."""
    width, height = draw(st.integers(1, 5)), draw(st.integers(1, 8))
    matrix = draw(whole((height, width), -2, 2))
    sizes = np.maximum(np.abs(matrix).sum(axis=1), 1)
    return (
        matrix / sizes[:, None],
        draw(whole(height, -2, 4)) / sizes,
        draw(whole(height, 0, 5)) == 5,
        draw(whole(width, -4, 4)),
        2 ** draw(whole(width, -3, 3)),
        draw(whole(height, 0, 1)),
    )


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(problems())
def test_the_nearest_point_or_a_proof_that_there_is_none(problem):
    matrix, limit, equal, origin, scale, earlier = problem
    sparse, (height, width) = csr_array(matrix), matrix.shape
    rows = Polyhedron(sparse.indptr, sparse.indices, sparse.data, equal, np.full(height, 1e-15))
    factors, x, duals = new_factors(width, height), origin[::-1].copy(), earlier.copy()
    factorise(rows, factors, limit, scale, x, duals)
    outcome = nearest_point(rows, factors, limit, origin, scale, x, duals)

    z = cp.Variable(width)
    sides = [matrix @ z <= limit, (matrix * equal[:, None]) @ z >= limit * equal]
    theirs = cp.Problem(cp.Minimize(cp.sum_squares((z - origin) / scale)), sides)
    theirs.solve(cp.CLARABEL)
    assert duals[~equal].min(initial=0) >= -1e-9
    if "infeasible" in theirs.status:
        assert outcome == CONTRADICTION
        assert duals @ matrix == pytest.approx(0, abs=1e-9) and duals @ limit < -1e-9
    else:
        assert outcome == FOUND
        assert (np.where(equal, abs(matrix @ x - limit), matrix @ x - limit) <= 1e-10).all()
        assert np.sum(((x - origin) / scale) ** 2) == pytest.approx(theirs.value, 1e-5, 1e-6)
        assert (origin - x) / scale**2 == pytest.approx(duals @ matrix, abs=1e-8)
