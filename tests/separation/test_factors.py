"""The sparse factors through rebuilding and updates, against NumPy's dense least squares."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from lbtool.separation.kernel import factors
from lbtool.separation.kernel.active_set import factorise
from lbtool.separation.kernel.polyhedron import Polyhedron, row_norm


def with_bounds(matrix):
    matrix = np.vstack([np.eye(matrix.shape[1]), matrix])
    sparse, height = csr_array(matrix), len(matrix)
    rows = sparse.indptr, sparse.indices, sparse.data, np.zeros(height, bool), np.zeros(height)
    return matrix, Polyhedron(*rows)


@pytest.mark.parametrize(("height", "density"), [(2, 1.0), (30, 0.15), (30, 1.0)])
def test_shares_and_remainders_as_rows_come_and_go(height, density):
    """Here the loops run as Python, which also raises if they outgrow their room."""
    rng, width = np.random.default_rng(0), 20
    own = rng.normal(size=(height, width)) * (rng.random((height, width)) < density)
    (matrix, rows), scale = with_bounds(own), 10 ** rng.uniform(-1, 1, width)
    f, duals = factors.new_factors(width, height), 1.0 * (rng.random(len(matrix)) < 0.3)
    factorise(rows, f, np.zeros(len(matrix)), scale, np.zeros(width), duals)
    for i in rng.integers(len(matrix), size=150):
        slots = np.flatnonzero(f.active[: f.counts[factors.SLOTS]] != factors.VACANT)
        if i in f.active[slots]:
            factors.release(f, slots[f.active[slots] == i][0])
            continue
        norm, normals = row_norm(rows, i, scale), matrix[f.active[slots]] * scale
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        shares = np.linalg.lstsq(normals.T, matrix[i] * scale / norm, rcond=None)[0]
        remainder = matrix[i] * scale / norm - shares @ normals
        size = factors.split(rows, f, scale, i, norm)[1]
        assert f.shares[slots] == pytest.approx(shares, rel=1e-6, abs=1e-8)
        assert size == pytest.approx(np.linalg.norm(remainder), abs=1e-9)
        if size > 1e-3:
            factors.activate(f, i, norm)
            factors.keep_remainder(f, True)
            assert f.vector == pytest.approx(remainder, abs=1e-9)
            factors.rebuild_if_worn(rows, f, scale)


def test_a_band_and_one_long_row_keep_the_factors_sparse():
    width = 300
    _, rows = with_bounds(np.vstack([np.ones(width), np.diff(np.eye(width), 2, axis=0)[1:]]))
    duals, f = np.r_[np.zeros(width), np.ones(width - 2)], factors.new_factors(width, width - 2)
    factorise(rows, f, np.zeros(len(duals)), np.ones(width), np.zeros(width), duals)
    assert (f.active[: width - 2] != factors.VACANT).all()
    assert np.sum(f.lines[:, 1] - f.lines[:, 0]) < 5 * width
