"""Every row counts, however far out it lies or however its columns change along a stream."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import read_numbers
from fastperc import GradientDescentClassifier, LeastSquaresClassifier, MaxMarginClassifier, Perceptron
from tests.datasets import needs_data
from tests.estimators import each_of

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning:fastperc")
PENALISED = [LeastSquaresClassifier(), GradientDescentClassifier(), MaxMarginClassifier()]
each_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "csr"])
each_stream = each_of([GradientDescentClassifier(), Perceptron(random_state=0)])
WEIGHTS = np.array([2, 4, -2, 3, 1])


def labelled(X):
    return X @ WEIGHTS + np.random.default_rng(1).logistic(size=len(X)) > 0


def normal_rows(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    return X, labelled(X)


def with_amounts(others_decide):
    """Amounts of 1 to 100, but of 5,000 to 10,000 in every twentieth row, which is positive."""
    (X, y), rng = normal_rows(4000), np.random.default_rng(2)
    is_large = np.arange(4000) % 20 == 7
    amounts = np.where(is_large, rng.uniform(5000, 10_000, 4000), rng.uniform(1, 100, 4000))
    return np.c_[X, amounts], is_large | (y & others_decide), is_large


def spoiled(case):
    if case == "amounts":
        return with_amounts(True)[:2]
    X, y = read_numbers("banknote") if case == "banknote" else normal_rows(1000)
    X, y = X.astype(float), y == y.max()
    place, value = {
        "banknote": (7, -9999),
        "right side": ((y.argmax(), 0), 1e9),
        "wrong side": ((y.argmin(), 0), 1e9),
    }[case]
    X[place] = value
    return X, y


def objective(model, margins, weights):
    """That which the model states, for these margins of the rows and these weights of the columns `X * scale_`."""
    if isinstance(model, MaxMarginClassifier):
        return model.C_ * np.maximum(1 - margins, 0).sum() + weights @ weights / 2
    if isinstance(model, LeastSquaresClassifier):
        return np.sum((1 - margins) ** 2) + model.alpha_ * weights @ weights
    return np.logaddexp(0, -margins).sum() + model.alpha_ * weights @ weights / 2


def least_hinge(Z, signs, C):
    """The plane at the bottom of a hinge whose corner is rounded ever less."""
    rows, plane = np.c_[Z, np.ones(len(Z))] * signs[:, None], np.zeros(Z.shape[1] + 1)

    def rounded(plane, width):
        lack, weights = 1 - rows @ plane, np.append(plane[:-1], 0)
        force = (lack / width).clip(0, 1)
        return C * force @ (lack - force * width / 2) + weights @ weights / 2, weights - C * force @ rows

    for width in 1, 1e-1, 1e-2, 1e-3, 1e-4:
        plane = minimize(rounded, plane, (width,), jac=True).x
    return plane[:-1], plane[-1]


@each_of(PENALISED)
@each_storage
@pytest.mark.parametrize("case", [pytest.param("banknote", marks=needs_data), "right side", "wrong side", "amounts"])
def test_the_objective_on_all_rows_is_as_low_as_a_peers(model, storage, case):
    X, y = spoiled(case)
    signs = 2.0 * y - 1
    model.fit(storage(X), y)
    # The peers stall on a cell of 1e9. At 1e5 it is nearly the same constraint, and moves the optimum by under 1e-4.
    Z = X.clip(max=1e5) * model.scale_
    if isinstance(model, MaxMarginClassifier):
        weights, intercept = least_hinge(Z, signs, model.C_)
    else:
        logistic = LogisticRegression(C=1 / model.alpha_, solver="newton-cg", tol=1e-13, max_iter=1000)
        peer = RidgeClassifier(model.alpha_, solver="svd") if isinstance(model, LeastSquaresClassifier) else logistic
        weights, intercept = peer.fit(Z, y).coef_.ravel(), peer.intercept_
    ours = objective(model, signs * model.decision_function(X), model.coef_[0] / model.scale_)
    assert ours == pytest.approx(objective(model, signs * (Z @ weights + intercept), weights), rel=2e-4)


@each_of([*PENALISED, Perceptron(random_state=0)])
@pytest.mark.parametrize("others_decide", [False, True])
def test_large_amounts_that_decide_the_label_are_found(model, others_decide):
    X, y, is_large = with_amounts(others_decide)
    # Squared error also punishes scores that are too right, so it gives up a few of those rows.
    plain = RidgeClassifier() if isinstance(model, LeastSquaresClassifier) else LogisticRegression()
    peer = make_pipeline(StandardScaler(), plain).fit(X, y)
    assert model.fit(X, y).predict(X[is_large]).mean() > peer.predict(X[is_large]).mean() - 0.02 > 0.85
    assert model.score(X, y) > peer.score(X, y) - 0.02


@each_of([GradientDescentClassifier(), MaxMarginClassifier(), GradientDescentClassifier(alpha=1.0)])
@pytest.mark.parametrize("cell", [1e6, 1e9, 1e12])
def test_a_cell_far_on_the_right_side_does_not_silence_its_column(model, cell):
    X, y = normal_rows(2000)
    expected = clone(model).fit(X[1:], y[1:])
    X[0, 0], y[0] = cell, True
    assert_allclose(model.fit(X, y).coef_, expected.coef_, atol=0.02)


@each_of(PENALISED[:2])
def test_a_row_that_is_far_out_in_all_columns_only_constrains_the_plane(model):
    X, y = normal_rows(1000)
    X[y.argmin()] = 1e4
    expected = clone(model).fit(X, y)
    X[y.argmin()] = 1e9
    assert_allclose(model.fit(X, y).coef_, expected.coef_, atol=0.01)


@each_of(PENALISED[:2])
def test_an_outlier_among_more_columns_than_rows(model):
    X = np.random.default_rng(0).normal(size=(100, 300))
    y = X[:, :5] @ WEIGHTS > 0
    X[y.argmin(), 0] = 1e4
    expected = clone(model).fit(X, y)
    X[y.argmin(), 0] = 1e9
    assert_allclose(model.fit(X, y).coef_, expected.coef_, atol=0.01 * abs(expected.coef_).max())


@each_storage
@pytest.mark.parametrize("seed", [1, 3])
def test_outliers_hold_back_only_the_classes_that_they_must(storage, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 5))
    y = (X @ rng.normal(size=(5, 4)) + rng.gumbel(size=(len(X), 4))).argmax(axis=1)
    X[0, 0] = X[1, 1] = 1e9
    expected = GradientDescentClassifier(alpha=1.0, tol=1e-13).fit(X.clip(max=1e4), y)
    assert_allclose(GradientDescentClassifier(alpha=1.0).fit(storage(X), y).coef_, expected.coef_, atol=0.02)


def streamed(model, X, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size], [False, True])
    return model


def running_peer(X, y):
    scaler, model = StandardScaler(), SGDClassifier("log_loss", random_state=0)
    for rows, labels in zip(np.split(X, 100), np.split(y, 100), strict=True):
        model.partial_fit(scaler.partial_fit(rows).transform(rows), labels, [False, True])
    return make_pipeline(scaler, model)


@each_stream
@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("change", ["a weak column moves", "a strong column moves", "clock", "placeholders"])
def test_a_stream_follows_its_columns_as_a_running_scaler_does(model, size, change):
    X, y = normal_rows(12_000)
    if change == "clock":
        X = np.c_[X, 1.7e9 + 60 * np.arange(len(X))]
    elif change == "placeholders":
        X[3:10_000:20, 1] = 1e9
    else:
        X[5000:, 1 if "strong" in change else 4] += 100
    past, future = (X[:10_000], y[:10_000]), (X[10_000:], y[10_000:])
    assert streamed(model, *past, size).score(*future) > max(running_peer(*past).score(*future) - 0.01, 0.6)


@each_stream
@pytest.mark.parametrize("size", [1, 2000])
def test_a_column_that_widens_after_a_fit_keeps_its_weight(model, size):
    X, y = normal_rows(4000)
    wider = X[::2] * [1, 20, 1, 1, 1]
    before = model.fit(X, y).score(X, y)
    assert streamed(model, wider, labelled(wider), size).score(X, y) > before - 0.02


def test_a_late_row_of_placeholders_leaves_the_descent_its_plane():
    X, y = normal_rows(3000)
    before = streamed(model := GradientDescentClassifier(), X, y, 100).score(X, y)
    assert model.partial_fit(np.full((1, 5), -9999), [True]).score(X, y) > before - 0.02
