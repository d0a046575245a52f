import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastperc.linear.design import Design
from fastperc.linear.normal_equations import gram_of, squared_loss
from fastperc.runtime.checks import check_features
from fastperc.runtime.moments import measure
from fastperc.runtime.rows import Partition
from tests.kernels.guards import Guards


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
@pytest.mark.parametrize("n_columns", [1, 7, 8, 21, 70])
def test_moments_and_products_match_numpy(dtype, storage, n_columns):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(139, n_columns)) * (rng.random((139, n_columns)) < 0.5)).astype(dtype)
    X[:, 0] += 1e4
    y, weight, planes = rng.normal(size=(139, 5)), rng.integers(3, size=139) / 3, rng.normal(size=(5, n_columns + 1))
    rows = Partition(check_features(storage(Guards().around(X))), y, weight)

    moments = measure(rows)
    mean = np.average(X, axis=0, weights=weight)
    assert_allclose(
        moments.mean_and_variance(), (mean, np.average((X - mean) ** 2, axis=0, weights=weight)), rtol=1e-10
    )
    assert moments.density[0] == 1

    design = Design.of(rows, moments)
    Z = np.c_[X - design.centre, np.ones(139)]
    residual = Z @ planes.T - y
    loss, gradient = design.loss_and_gradient(planes, squared_loss)
    assert_allclose(loss, weight @ (residual**2).sum(axis=1) / 2)
    assert_allclose(gradient, residual.T * weight @ Z, atol=1e-9)
    assert_allclose(np.triu(gram_of(rows, design.centre, 5)), np.triu(np.c_[Z, y].T * weight @ np.c_[Z, y]), atol=1e-9)
