import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import scale

from benchmarks.datasets import read_numbers
from fastperc.data.checks import check_features
from fastperc.data.rows import NO_ROWS, NO_WEIGHT, Partition
from fastperc.data.scaling import tame
from tests.datasets import needs_data

each_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "csr"])


def rows_of(X, y=NO_ROWS, weight=NO_WEIGHT):
    return Partition(check_features(X), y, weight)


def table(n_rows):
    """Latitudes, a skewed column, one of mostly zeros, and a rare flag coded as 1 and 2."""
    rng = np.random.default_rng(0)
    gappy = rng.uniform(1, 3, n_rows) * (rng.random(n_rows) < 0.4)
    return np.c_[rng.normal(51.5, 0.1, n_rows), rng.lognormal(size=n_rows), gappy, 1 + (rng.random(n_rows) < 0.02)]


@each_storage
@pytest.mark.parametrize("n_rows", [1, 4, 30, 2000, 40_000])
def test_clean_rows_come_back_as_they_are(storage, n_rows):
    rows = rows_of(storage(table(n_rows)))
    assert tame(rows, 1)[0] is rows


@needs_data
@pytest.mark.parametrize("name", ["spambase", "ionosphere", "mnist_5k", "concrete", "letter", "mushroom", "adult"])
def test_heavy_tails_are_not_wild(name):
    X = read_numbers(name)[0]
    for rows in rows_of(X), rows_of(scale(X)):
        assert tame(rows, 1)[0] is rows


def test_a_standardised_rare_flag_is_not_wild_but_a_placeholder_in_it_is():
    X = scale(np.random.default_rng(0).random((3000, 3)) < [0.001, 0.01, 0.1])
    rows = rows_of(X)
    assert tame(rows, 2)[0] is rows
    X[5, 2] = -9999
    assert np.flatnonzero(tame(rows_of(X), 2)[0].weight < 1).tolist() == [5]


@each_storage
@pytest.mark.parametrize(
    ("n_rows", "step", "column", "value"),
    [
        (12, 12, 0, -999),
        (2000, 700, 0, -999),
        (2000, 700, 0, 0),
        (2000, 20, 1, 1e9),
        (2000, 10, 0, [1e9, -1e9] * 100),
        (2000, 50, 2, -9999),
        (2000, 11, 2, -9999),
        (40_000, 39_999, 1, 1e12),
    ],
)
@pytest.mark.parametrize("first", [0, 3])
def test_wild_cells_pull_like_ordinary_ones(storage, n_rows, step, column, value, first):
    X, wild = table(n_rows), np.arange(first, n_rows + first, step) % n_rows
    clean = np.delete(X, wild, axis=0)
    X[wild, column] = value
    for power in 1, 2:
        rows, moments = tame(rows_of(storage(X)), power)
        assert_array_equal(np.flatnonzero(rows.weight < 1), np.sort(wild))
        pull = rows.weight[wild] ** (1 / power) * abs(X[wild, column] - clean[:, column].mean())
        assert 0.3 < pull.min() / clean[:, column].std() <= pull.max() / clean[:, column].std() < 3
        assert_allclose(moments.mean_and_variance(), (clean.mean(axis=0), clean.var(axis=0)), rtol=0.35, atol=1e-4)


def test_whole_weights_are_repeated_rows():
    X, weight = table(300), np.arange(300) % 3
    X[[3, 4, 5], 0] = 1e15, -999, 5000
    rows, moments = tame(rows_of(X, weight=weight.astype(float)), 2)
    repeated, expected = tame(rows_of(X.repeat(weight, axis=0)), 2)
    assert_allclose(rows.weight, np.bincount(np.arange(300).repeat(weight), repeated.weight))
    assert_allclose(moments.table, expected.table)


def test_far_cells_that_mark_a_class_keep_their_weight():
    X, y = table(1000), (np.arange(1000) < 10).astype(np.int32)
    X[:10, 0] += 1000
    X[500, 1] = 1e9
    assert np.flatnonzero(tame(rows_of(X, y), 2)[0].weight < 1).tolist() == [500]


@each_storage
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_varies_by_rounding_is_constant(storage, dtype):
    shares = np.random.default_rng(0).random((500, 7)).astype(dtype)
    shares /= shares.sum(axis=1, keepdims=True)
    thirds = np.where(np.arange(500) % 50, dtype(0.3), np.nextafter(dtype(0.3), dtype(1)))
    X = np.c_[shares.sum(axis=1), thirds, shares[:, 0] + dtype(1e4), shares[:, 0] * dtype(1e-12)]
    rows = rows_of(storage(X))
    tamed, moments = tame(rows, 2)
    assert tamed is rows
    assert (moments.unit_scale(X.dtype) > 0).tolist() == [False, False, True, True]
    assert (moments.mean_and_variance()[1] > 0).tolist() == [False, False, True, True]


@each_storage
def test_nan_is_refused_in_a_row_of_weight_zero(storage):
    X = table(20)
    X[7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        tame(rows_of(storage(X), weight=(np.arange(20) != 7) * 1.0), 1)


@each_storage
@pytest.mark.parametrize("size", [1, 25])
def test_a_stream_is_judged_by_its_earlier_rows(storage, size):
    X = table(700)
    spoiled = X.copy()
    spoiled[60::20, 0], spoiled[70::100, 2] = -999, 1e9
    spoiled[100:, 1] += 1e4  # moves for good
    moments, weights = None, []
    for batch in [spoiled[:50], *np.split(spoiled[50:], 650 // size)]:
        rows, moments = tame(rows_of(storage(batch)), 1, moments)
        weights.extend(rows.weights())
    assert_array_equal(np.array(weights[500:]) < 1, (spoiled != X)[500:, [0, 2]].any(axis=1))
    assert_allclose(moments.mean_and_variance()[1][[0, 2]], X.var(axis=0)[[0, 2]], rtol=2)
