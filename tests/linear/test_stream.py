"""`GradientDescentClassifier.partial_fit`."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

import fastperc
from benchmarks.workloads import linear_problem, word_problem
from fastperc import GradientDescentClassifier

X, y = linear_problem(3000, 6, 3, "float64")
PROBLEMS = {"planes": (X, y), "digits": load_digits(return_X_y=True), "words": word_problem(3000, 9000, 2, "float64")}


def streamed(X, y, batch=500, **parameters):
    model = GradientDescentClassifier(**parameters)
    for start in range(0, len(y), batch):
        model.partial_fit(X[start : start + batch], y[start : start + batch], np.unique(y))
    return model


@pytest.mark.parametrize("loss", ["logistic", "squared"])
@pytest.mark.parametrize(("X", "y"), PROBLEMS.values(), ids=PROBLEMS)
def test_one_pass_comes_close_to_fit(X, y, loss):
    held = np.arange(len(y)) % 4 == 0
    stream, whole = streamed(X[~held], y[~held], loss=loss), GradientDescentClassifier(loss).fit(X[~held], y[~held])
    assert stream.score(X[held], y[held]) > whole.score(X[held], y[held]) - 0.05
    if loss == "logistic":
        ours, best = (log_loss(y[held], model.predict_proba(X[held])) for model in (stream, whole))
        assert ours < best + 0.2


def test_batches_units_offsets_and_storage_change_nothing():
    expected, other = streamed(X[:300], y[:300]).predict_proba(X), (X + 1e6) * np.logspace(-9, 9, 6)
    assert_array_equal(streamed(X[:300], y[:300], batch=1).predict_proba(X), expected)
    assert_allclose(streamed(sparse.csr_array(other[:300]), y[:300]).predict_proba(other), expected, atol=1e-5)
    weighted = GradientDescentClassifier().partial_fit(X[:300], y[:300], [0, 1, 2], np.full(300, 1e-6))
    assert_allclose(weighted.predict_proba(X), expected, atol=1e-9)


@pytest.mark.parametrize(("X", "y"), PROBLEMS.values(), ids=PROBLEMS)
def test_it_goes_on_from_a_fit_and_from_a_file(X, y, tmp_path):
    model = GradientDescentClassifier().fit(X[:1200], y[:1200])
    before = model.score(X[1500:], y[1500:])
    for batch in np.s_[1200:1203], np.s_[1203:1500]:
        fastperc.save(model, tmp_path / "model.npz")
        loaded = fastperc.load(tmp_path / "model.npz").partial_fit(X[batch], y[batch])
        assert_array_equal(model.partial_fit(X[batch], y[batch]).coef_, loaded.coef_)
        assert model.score(X[1500:], y[1500:]) > before - 0.01


def test_a_bad_batch_changes_nothing():
    model, spoiled = GradientDescentClassifier(), X[:9].copy()
    spoiled[-1, 0] = np.nan
    for arguments, cause in [((X, y), "classes"), ((spoiled, y[:9], [0, 1, 2]), "NaN")]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = pickle.dumps(model.partial_fit(X, y, [0, 1, 2]))
    for arguments, cause in [((spoiled, y[:9]), "NaN"), ((X, y + 1), "outside"), ((X, y, [0, 1]), "other classes")]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*arguments)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="alpha"):
        model.set_params(alpha=-1.0).partial_fit(X, y)
    with pytest.raises(ValueError, match="another loss"):
        model.set_params(alpha=1.0, loss="squared").partial_fit(X, y)


def test_it_goes_on_from_a_file_of_format_1():
    model = fastperc.load(Path(__file__).parents[1] / "data/version1/GradientDescentClassifier.npz")
    X = np.random.default_rng(0).normal(size=(200, model.n_features_in_))
    X = pd.DataFrame(X, columns=model.feature_names_in_) if hasattr(model, "feature_names_in_") else X
    y, before = model.predict(X), model.coef_.copy()
    assert model.partial_fit(X, y).score(X, y) > 0.9
    assert (model.coef_ != before).any()


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_single_rows_are_learnt_and_refused_as_batches_are(storage):
    rows = storage(X[:60] * (X[:60] > -1))
    model = streamed(rows, y[:60], batch=1)
    assert_array_equal(model.coef_, streamed(rows, y[:60], batch=20).coef_)
    before = pickle.dumps(model)
    for row, label, cause in (X[:1] * np.nan, 0, "NaN"), (X[:1], 7, "outside"), (X[:1, :5], 0, "features"):
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(storage(row), [label])
    assert pickle.dumps(model) == before
    first, second = (each.set_params(alpha=9.0).partial_fit(rows[:1], y[:1]) for each in (model, pickle.loads(before)))
    assert_array_equal(first.coef_, second.coef_)


def test_many_dense_columns_do_not_push_the_intercept_away():
    rng = np.random.default_rng(0)
    labels, rows = rng.integers(2, size=3000), rng.normal(size=(3000, 1000))
    rows[:, :100] += 0.5 * labels[:, None]
    model = GradientDescentClassifier().partial_fit(rows[:2000], labels[:2000], classes=[0, 1])
    assert model.score(rows[2000:], labels[2000:]) > 0.95


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_standardised_flags_are_learnt_as_plain_ones_are(loss):
    rng = np.random.default_rng(0)
    flags = (rng.random((4000, 80)) < np.geomspace(0.002, 0.3, 80)).astype(float)
    scores = flags @ rng.normal(size=80)
    labels = scores > np.median(scores)
    plain, standardised = (
        streamed(rows[:3000], labels[:3000], loss=loss).score(rows[3000:], labels[3000:])
        for rows in (flags, scale(flags))
    )
    assert standardised > plain - 0.02 > 0.87


def test_a_file_does_not_hold_the_latest_row(tmp_path):
    fastperc.save(streamed(X, y), tmp_path / "model.npz")
    assert not any(cell.tobytes() in (tmp_path / "model.npz").read_bytes() for cell in X[-1])


def test_a_counter_from_zero_costs_little():
    counted = np.c_[X, np.arange(len(X))]
    assert streamed(counted, y).score(counted, y) > streamed(X, y).score(X, y) - 0.1


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_a_flag_that_is_rarely_off_is_learnt(loss):
    is_on = np.random.default_rng(0).random(len(X)) < 0.95
    assert streamed(np.c_[X, is_on], is_on, loss=loss).score(np.c_[X, is_on], is_on) > 0.995


def test_a_few_date_labels_may_have_another_unit_than_the_classes():
    days = np.array(["2020-01-01", "2020-01-02"], "datetime64[D]")
    model = GradientDescentClassifier().partial_fit(np.eye(2), days, classes=days.astype("datetime64[ns]"))
    assert (model.predict(np.eye(2)) == days).all()
