import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastperc.kernels.data.columns import copy_rows
from fastperc.kernels.simd.memory import padded
from fastperc.reference.data import columns as plain
from tests.kernels.guards import Guards


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_columns", "start", "n_rows"), [(1, 0, 1), (3, 5, 45), (16, 2, 32), (37, 33, 17)])
def test_copy_rows(dtype, n_columns, start, n_rows):
    guards = Guards()
    columns = guards.around(np.random.default_rng(0).random((n_columns, 50), dtype))
    found, expected = (guards.around(np.zeros((padded(n_rows, dtype), n_columns), dtype)) for _ in range(2))
    copy_rows(columns, start, n_rows, found)
    plain.copy_rows(columns, start, n_rows, expected)
    assert_array_equal(found[:n_rows], expected[:n_rows])
    assert guards.intact()
