import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastperc import Perceptron
from fastperc.reference.linear import perceptron_stream as twin_stream
from fastperc.reference.linear import perceptron_units as twin_units

each_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "csr"])


def mixed_columns(n_rows, n_columns):
    """Full, nearly full and gappy columns in turn, every fourth with outliers."""
    rng = np.random.default_rng(n_columns)
    X = rng.normal(5, 1, (n_rows, n_columns))
    X *= rng.random(X.shape) < np.resize([1, 0.96, 0.4], n_columns)
    X[3::41, ::4] = -1e4
    return X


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
