"""The automatic penalty of least squares, the descent and the soft margin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine

import fastperc
from benchmarks.datasets import read_numbers
from benchmarks.workloads import linear_problem, word_problem
from fastperc import GradientDescentClassifier, LeastSquaresClassifier, MaxMarginClassifier
from tests.datasets import needs_data
from tests.estimators import each_of

pytestmark = pytest.mark.filterwarnings("error")
each_model = each_of([LeastSquaresClassifier(), GradientDescentClassifier(), MaxMarginClassifier()])
X, y = linear_problem(900, 4, dtype="float64", noise=0.02)


def penalty_name(model):
    return "C" if isinstance(model, MaxMarginClassifier) else "alpha"


@each_model
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_units_of_columns_and_weights_change_nothing(model, storage):
    weight = 1 + np.arange(len(y)) % 3
    expected = model.fit(X, y, weight).decision_function(X)
    assert model.score(X, y) > 0.95
    for units, weight_unit in [(1e-3, 1), (1, 1e-6), (np.array([1e-12, 1, 1e3, 1e12]), 1e9)]:
        given = storage(X * units)
        assert_allclose(model.fit(given, y, weight * weight_unit).decision_function(given), expected, atol=1e-4)


@each_model
def test_what_is_reported_is_the_explicit_penalty_on_rescaled_columns(model):
    X, y = load_wine(return_X_y=True)
    weight, name = np.random.default_rng(0).random(len(y)), penalty_name(model)
    model.fit(X, y, weight)
    explicit = clone(model).set_params(**{name: getattr(model, name + "_")}).fit(X * model.scale_, y, weight)
    assert_allclose(explicit.coef_ * model.scale_, model.coef_, rtol=1e-4)
    assert_array_equal(explicit.scale_, 1)


@each_model
@pytest.mark.parametrize("penalty", ["auto", 1e-30])
def test_a_column_that_varies_by_rounding_gets_no_weight(model, penalty):
    shares = np.random.default_rng(0).dirichlet(np.ones(7), len(y)).sum(axis=1)
    if penalty_name(model) == "alpha":
        model.set_params(alpha=penalty)
    assert_array_equal(model.fit(np.c_[X, shares, np.where(y, 0.3, 0.1 + 0.2)], y).coef_[0, 4:], 0)


@each_model
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("penalty", ["auto", 1])
def test_nan_in_a_row_of_weight_zero_is_refused(model, storage, penalty):
    spoiled, weight = X.copy(), np.arange(len(y)) != 7
    spoiled[7, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.set_params(**{penalty_name(model): penalty}).fit(storage(spoiled), y, weight)


@each_model
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(9, 3), (9, 300), (400, 300)])
@pytest.mark.parametrize("value", [0, 1])
def test_constant_columns_alone_give_the_larger_class(model, storage, shape, value):
    X, y = storage(np.full(shape, value, float)), np.arange(shape[0]) % 3 > 0
    assert model.fit(X, y).predict(X).all()


@each_model
def test_empty_columns_change_nothing(model, tmp_path):
    X, y = word_problem(400, 600, 3, "float64")
    spread = sparse.csr_array((X.data, X.indices * 50, X.indptr), (400, 30_000))
    expected = model.fit(X, y).coef_
    fastperc.save(model.fit(spread, y), tmp_path / "model.npz")
    loaded = fastperc.load(tmp_path / "model.npz")
    assert_allclose(loaded.coef_[:, ::50], expected, atol=1e-6)
    assert np.count_nonzero(loaded.coef_) == np.count_nonzero(expected)
    assert_array_equal(loaded.scale_, model.scale_)


@each_model
@pytest.mark.parametrize(
    "name", ["cancer", *(pytest.param(name, marks=needs_data) for name in ("banknote", "sms_spam"))]
)
def test_auto_scores_as_well_as_a_penalty_of_one(model, name):
    X, y = load_breast_cancer(return_X_y=True) if name == "cancer" else read_numbers(name)
    fixed = clone(model).set_params(**{penalty_name(model): 1})
    automatic, plain = (either.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for either in (model, fixed))
    assert automatic > plain - 0.01


@pytest.mark.parametrize(("loss", "other"), [("logistic", "squared"), ("squared", "logistic")])
def test_another_loss_changes_nothing_before_the_next_fit(loss, other):
    model = GradientDescentClassifier(loss).fit(X, y).set_params(loss=other)
    assert hasattr(model, "predict_proba") == (loss == "logistic")
    assert hasattr(model.fit(X, y), "predict_proba") == (other == "logistic")


@needs_data
@each_model
def test_banknote_in_other_units(model):
    X, y = read_numbers("banknote")
    clean = model.fit(X, y).score(X, y)
    assert model.fit(X / 1000, y).score(X / 1000, y) == clean
    assert model.fit(X, y, np.full(len(y), 1e-6)).score(X, y) == clean
