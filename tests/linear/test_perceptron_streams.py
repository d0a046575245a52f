"""Rows that change, and rows with outliers, at once and in batches."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from benchmarks.datasets import read_numbers
from benchmarks.workloads import linear_problem, text_problem
from fastperc import Perceptron, load, save
from tests.datasets import needs_data

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
each_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
X, y = linear_problem(3000, 5, dtype="float64", noise=0.02)


def streamed(X, y, size, model=None, classes=None):
    model = Perceptron(random_state=0) if model is None else model
    classes = np.unique(y) if classes is None else classes
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], classes)
    return model


def trained(X, y, size):
    return streamed(X, y, size) if size else Perceptron(random_state=0).fit(X, y)


@needs_data
@pytest.mark.parametrize("size", [1, 100, 2000])
def test_the_average_follows_a_drift_and_is_ahead_before_it(size):
    X, y = read_numbers("pendigits")
    y = np.unique(y, return_inverse=True)[1]
    auto, last = (
        streamed(np.tile(X, (3, 1)), np.tile(y, 3), size, Perceptron(keep=keep, random_state=0))
        for keep in ("auto", "last")
    )
    assert auto.score(X, y) > last.score(X, y) + 0.005
    y = (y + 1) % 10
    assert streamed(X, y, size, auto).score(X, y) > streamed(X, y, size, last).score(X, y) - 0.02


@pytest.mark.parametrize(("size", "options"), [(20, {}), (20, {"multiclass": "ovr"}), (500, {"n_shards": 2})])
def test_a_late_drift_is_followed_as_quickly(size, options):
    X, y = linear_problem(50_000, 5, 3, "float64")
    model = Perceptron(random_state=0, **options).fit(X, y)
    before = model.score(X, y)
    assert streamed(X[:5000], (y[:5000] + 1) % 3, size, model).score(X, (y + 1) % 3) > before - 0.05


@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("order", ["mixed", "by class"])
def test_without_a_drift_the_average_keeps_all_picks(size, order):
    X, y = linear_problem(6000, 8, 4, noise=0.2)
    rows = np.arange(6000) if order == "mixed" else np.argsort(np.arange(6000) // 1000 * 4 + y)
    auto, average = (
        streamed(X[rows], y[rows], size, Perceptron(keep=keep, random_state=0)) for keep in ("auto", "average")
    )
    assert_array_equal(auto.coef_, average.coef_)


@each_storage
@pytest.mark.parametrize("change", ["labels", "boundary", "units", "offset", "weights"])
def test_a_warm_start_on_other_rows_scores_as_a_cold_one(storage, change):
    X, y = linear_problem(20_000, 10, dtype="float64", noise=0.05)
    warm = Perceptron(warm_start=True, random_state=0).fit(storage(X), y)
    X = {"labels": X, "units": X[:2000] * 1e4, "offset": X[:2000] + 1e4}.get(change, X[:2000])[
        :, :: 1 if change == "labels" else -1
    ]
    y, weight = 1 - y[: len(X)], 1e-6 if change == "weights" else None
    cold = clone(warm).fit(storage(X), y, weight)
    assert warm.fit(storage(X), y, weight).score(X, y) > cold.score(X, y) - 0.01


def test_a_warm_start_keeps_what_it_knows_of_absent_columns():
    X, y = text_problem(2000, 100, 10, noise=0)
    model = Perceptron(keep="last", warm_start=True, random_state=0).fit(X, y)
    before = model.coef_[0, 50:]
    assert_array_equal(model.fit(X.multiply(np.arange(100) < 50).tocsr(), y).coef_[0, 50:], before)


@needs_data
def test_banknote_with_a_row_of_placeholders():
    X, y = read_numbers("banknote")
    for seed in range(10):
        spoiled = X.copy()
        spoiled[137 * seed] = -9999
        assert Perceptron(random_state=seed).fit(spoiled, y).score(X, y) > 0.97


@each_storage
@pytest.mark.parametrize(
    ("rows", "value"), [(np.s_[:1], -999), (np.s_[2:3], 0), (np.s_[1500:1501], 1e30), (np.s_[3::20], 1e9)]
)
def test_outliers_cost_a_fit_little(storage, rows, value):
    clean = X / 100 + 51.5
    spoiled = clean.copy()
    spoiled[rows, np.abs(X.T @ (y - 0.5)).argmax()] = value
    assert trained(storage(spoiled), y, None).score(clean, y) > trained(clean, y, None).score(clean, y) - 0.02


def test_float32_at_the_ends_of_its_range():
    spoiled = X.astype(np.float32) / 100
    spoiled[5::100, 1] = np.finfo(np.float32).min
    for weight in None, 1e-60, 1e60:
        assert Perceptron(random_state=0).fit(spoiled, y, weight).score(X / 100, y) > 0.96


@each_storage
def test_a_zero_among_timestamps(storage):
    spoiled = X * 100 + 1.7e9
    spoiled[7, 0] = 0
    assert Perceptron(random_state=0).fit(storage(spoiled), y).score(X * 100 + 1.7e9, y) > 0.96


@pytest.mark.parametrize("size", [None, 1, 100])
@pytest.mark.parametrize("distance", [50, 1e6])
def test_a_rare_class_of_extreme_values_is_learned(size, distance):
    marked, labels = np.c_[X, X[::-1, 0]], y.copy()
    marked[150::100, -1] += distance
    labels[150::100] = 2
    assert (trained(marked, labels, size).predict(marked[150::100]) == 2).mean() > 0.95


@pytest.mark.parametrize("size", [1, 100])
def test_a_column_that_moves_far_for_good_costs_little(size):
    moved = np.c_[X, X[::-1, 0] + 1e4 * (np.arange(3000) >= 500)]
    assert streamed(moved, y, size).score(moved[500:], y[500:]) > 0.95


@pytest.mark.parametrize("size", [None, 1, 100])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_of_summed_shares_is_ignored(size, dtype):
    shares = np.random.default_rng(0).random((3000, 7)).astype(dtype)
    ones = (shares / shares.sum(axis=1, keepdims=True)).sum(axis=1)
    model = trained(np.c_[X, ones].astype(dtype), y, size)
    assert model.score(np.c_[X, ones * 0.999], y) > 0.96


@pytest.mark.parametrize("size", [1, 7, 300])
@pytest.mark.parametrize(("n_classes", "multiclass"), [(2, "joint"), (19, "joint"), (3, "ovr")])
def test_dense_and_csr_streams_agree(size, n_classes, multiclass):
    X, y = linear_problem(900, 11, n_classes, "float64")
    X = (X + 3) * (np.random.default_rng(1).random(X.shape) < [1, 1, 0.95, 0.9, 0.9, 0.8, 0.5, 0.2, 0.05, 0.01, 0])
    dense, csr = (
        streamed(form, y, size, Perceptron(multiclass=multiclass, random_state=0)) for form in (X, sparse.csr_array(X))
    )
    assert_allclose(csr.decision_function(X), dense.decision_function(X), atol=1e-7)
    mixed = streamed(sparse.csr_array(X), y, size, copy.copy(dense))
    assert_allclose(mixed.decision_function(X), streamed(X, y, size, dense).decision_function(X), atol=1e-7)


def test_a_stream_is_the_same_in_any_unit_of_weight_and_skips_rows_of_none():
    plain, weighted = Perceptron(random_state=0), Perceptron(random_state=0)
    for start in range(0, 1000, 4):
        rows, labels = X[start : start + 4], y[start : start + 4]
        plain.partial_fit(rows, labels, [0, 1])
        weighted.partial_fit(np.r_[rows[:1] * 1e9, rows], [9, *labels], [0, 1], [0] + [2.0**-20] * 4)
    assert_allclose(weighted.coef_ * 2**20, plain.coef_)


@pytest.mark.parametrize("multiclass", ["joint", "ovr"])
def test_a_hashed_stream_predicts_between_rows_and_saves_small(multiclass, tmp_path):
    X, y = text_problem(60, 2**16, 12)
    X, y = sparse.hstack([X, np.arange(60.0)[:, None] + 9], "csr"), (y + np.arange(60)) % 3
    model = Perceptron(multiclass=multiclass, random_state=0).partial_fit(X[:1], y[:1], [0, 1, 2])
    for row in range(1, 59):
        scores = model.partial_fit(X[[row]], y[[row]]).decision_function(X[row - 1 : row + 2])
        assert "coef_" not in vars(model)
    assert_allclose(scores, X[57:] @ model.coef_.T + model.intercept_)
    for either in model, clone(model).set_params(standardize=False).fit(X, y):
        save(either, tmp_path / "model")
        assert (tmp_path / "model").stat().st_size < 150_000
        assert_array_equal(load(tmp_path / "model").predict(X), either.predict(X))


def test_what_a_stream_has_given_out_stays_as_it_was():
    model = streamed(X[:50], y[:50], 1)
    expected = streamed(X[:50], y[:50], 1).decision_function(X)
    assert_array_equal(model.set_params(keep="last", standardize=False).decision_function(X), expected)
    coef, twin = model.coef_, copy.copy(model.set_params(keep="auto", standardize=True))
    streamed(X[50:], y[50:], 1, model)
    assert_array_equal(twin.decision_function(X), expected)
    assert_array_equal(coef, twin.coef_)
    assert_array_equal(streamed(X[50:], y[50:], 1, twin).coef_, model.coef_)


def test_one_row_in_any_form_is_learned_alike_or_refused():
    def after(row, label):
        start = sparse.csr_array(X[:50]) if sparse.issparse(row) else X[:50]
        return Perceptron(random_state=0).partial_fit(start, y[:50], [0, 1]).partial_fit(row, label).coef_

    def csr(values, columns):
        row = sparse.csr_array((1, 5))
        row.data, row.indices, row.indptr = np.array(values), np.array(columns, "i"), np.array([0, len(values)], "i")
        return row

    row = np.array([[1.0, 0, 2, 0, 0]])
    for label in 0, 1:
        expected = after(row, np.array([label]))
        for form in (
            row.tolist(),
            row.astype(int),
            row.repeat(2, axis=1)[:, ::2],
            csr([2.0, 1], [2, 0]),
            csr([1.0, 1, 1], [0, 2, 2]),
        ):
            assert_allclose(after(form, [label]), expected)
    for bad, label, cause in [
        (csr([1.0], [5]), [0], "out of range"),
        (csr([1.0], [-1]), [0], "out of range"),
        (csr([np.inf], [0]), [0], "infinity"),
        (row * 1e200, [0], "too large"),
        (row[0], [0], "2D"),
        (row, [0, 1], "Inconsistent"),
        (row, np.array(0), "Inconsistent"),
    ]:
        with pytest.raises(ValueError, match=cause):
            after(bad, label)
