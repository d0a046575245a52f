import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastperc import Perceptron
from fastperc.data.rows import as_csr, for_kernels
from fastperc.kernels.data import moments
from fastperc.kernels.linear import perceptron_units
from fastperc.reference.data import moments as twin_moments
from fastperc.reference.linear import perceptron_stream as twin_stream
from fastperc.reference.linear import perceptron_units as twin_units
from tests.kernels.guards import Guards

each_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "csr"])


def mixed_columns(n_rows, n_columns):
    """Full, nearly full and gappy columns in turn, every fourth with outliers."""
    rng = np.random.default_rng(n_columns)
    X = rng.normal(5, 1, (n_rows, n_columns))
    X *= rng.random(X.shape) < np.resize([1, 0.96, 0.4], n_columns)
    X[3::41, ::4] = -1e4
    return X


@each_storage
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_moments_match_the_reference(storage, dtype):
    for n_columns in 1, 7, 8, 21:
        X, weight = mixed_columns(139, n_columns).astype(dtype), np.arange(1, 140) % 4 / 2
        origin, table = X[0].astype(np.float64), np.zeros((3, n_columns + 1))
        rows = for_kernels(Guards().around(X)) if storage is np.asarray else as_csr(storage(X))
        sums = np.zeros((moments.N_SUMS, n_columns + 1), order="C" if storage is np.asarray else "F")
        assert moments.column_moments(rows, weight, origin, sums)
        expected = twin_moments.column_moments(X, weight, origin)
        assert_allclose(sums[:5, :-1], expected, atol=1e-9)
        moments.finish_moments(origin, sums, table)
        assert_allclose(table, twin_moments.finish_moments(origin, expected, weight.sum()))


def test_rescaling_and_export_match_the_reference():
    rng, columns, X = np.random.default_rng(0), np.arange(13), mixed_columns(50, 13)
    table = twin_moments.finish_moments(X[0], twin_moments.column_moments(X, np.ones(50), X[0]), 50)
    arrays = [rng.random(13), rng.random(13) * 9 * (columns > 1), *rng.normal(size=(2, 3, 14))]
    units, expected = (twin_units.Units(table, 1e-15, *map(np.copy, arrays)) for _ in range(2))
    perceptron_units.rescale(tuple(units), columns)
    twin_units.rescale(expected)
    assert_allclose(np.concatenate(units[2:], axis=None), np.concatenate(expected[2:], axis=None))
    for clock in 0, 7:
        guards = Guards()
        coef, intercept, wanted = guards.around(np.zeros((13, 3))), np.empty(3), np.arange(-2, 16)
        planes = units.weights, units.lag, units.centre
        assert perceptron_units.export(*planes, np.array([clock]), (wanted, columns), coef, intercept)
        assert_allclose(np.c_[coef.T, intercept], np.column_stack(twin_units.export(*planes, clock)))
        assert guards.intact()


@each_storage
@pytest.mark.parametrize(("n_classes", "n_columns", "size"), [(2, 5, 1), (2, 8, 3), (4, 19, 1), (4, 9, 6)])
def test_a_stream_replays_the_reference(storage, n_classes, n_columns, size):
    X = mixed_columns(1500, n_columns)
    y = (X.clip(0) - X.clip(0).mean(axis=0))[:, :n_classes].argmax(axis=1)
    y[700:] = (y[700:] + 1) % n_classes
    X[1200:, -2] += 1e3
    model = Perceptron(selection="cyclic", random_state=0).partial_fit(storage(X[:2]), y[:2], range(n_classes))
    saved = model._to_file()
    units = twin_units.Units(*(np.copy(saved[name]) for name in twin_units.Units._fields))
    stream = twin_stream.Stream(units, clock=2)
    for start in range(2, 1500, size):
        batch = slice(start, start + size)
        model.partial_fit(storage(X[batch]), y[batch])
        twin_stream.learn_batch(stream, X[batch], y[batch])
    assert model._to_file()["n_picks"] == stream.clock < 800
    expected = twin_units.export(units.weights, units.lag, units.centre, stream.clock)
    assert_allclose(np.c_[model.coef_, model.intercept_], np.column_stack(expected), rtol=1e-6, atol=1e-9)
