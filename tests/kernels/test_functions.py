import numba
import numpy as np
import pytest
from scipy.special import expit

from fastperc.kernels.simd import functions
from fastperc.kernels.simd.memory import load, store
from fastperc.kernels.simd.tile import vector_like, width


def applied(function, values):
    @numba.njit
    def apply(values, results):
        like = vector_like(values)
        for start in range(0, values.size, width(like)):
            store(results, start, function(load(values, start, like)))

    results = np.empty_like(values)
    apply(values, results)
    return results


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_error_bounds(dtype):
    eps = np.finfo(dtype).eps
    x = np.linspace(-30, 30, 100_003).astype(dtype)
    exact = x.astype(np.longdouble)
    # Rounding the argument costs exp a relative error that grows with it.
    assert (abs(applied(functions.exp, x) / np.exp(exact) - 1) <= (3 + abs(x)) * eps).all()
    x = np.append(x, [-1e30, 1e30]).astype(dtype)
    assert abs(applied(functions.tanh, x) - np.tanh(x.astype(np.longdouble))).max() <= 3 * eps
    assert abs(applied(functions.logistic, x) - expit(x.astype(np.longdouble))).max() <= 2 * eps
    x = np.geomspace(1e-30, 1e6, 100_003).astype(dtype)
    exact = np.log(x.astype(np.longdouble))
    assert (abs(applied(functions.log, x) - exact) <= 2 * eps * np.maximum(abs(exact), 1)).all()


def test_nan_stays_nan_and_tanh_keeps_zero():
    results = applied(functions.tanh, np.array([np.nan, 0.0]))
    assert np.isnan(results[0])
    assert results[1] == 0
