import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastperc.data.rows import for_kernels
from fastperc.kernels.encoding.log_scale import log_shares, log_values
from fastperc.reference.encoding import log_scale as plain
from tests.kernels.guards import Guards


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (67, 7), (3, 37)])
@pytest.mark.parametrize("decades", [1, 300])
def test_both_ways_match_the_reference(shape, decades):
    rng, guards = np.random.default_rng(0), Guards()
    X, table = rng.normal(size=shape) * 10 ** rng.uniform(-1, decades, shape), rng.uniform(0.5, 2, (3, shape[1]))
    X[1:2, 0] = np.nan
    shares, values = (guards.around(np.zeros(X.size)) for _ in range(2))
    repeated = guards.around(np.tile(table, 8))
    assert log_shares(for_kernels(guards.around(X.ravel())), repeated, shares)
    assert_allclose(shares, plain.log_shares(X, table).ravel(), 1e-14, 1e-14)
    assert log_values(for_kernels(shares), repeated, values)
    assert_allclose(values, plain.log_values(shares.reshape(shape), table).ravel(), 1e-12, 1e-14)
    assert guards.intact()
    X[-1, -1] = -np.inf
    assert not log_shares(for_kernels(X.ravel()), repeated, shares)
    assert not log_values(for_kernels(X.ravel()), repeated, values)
