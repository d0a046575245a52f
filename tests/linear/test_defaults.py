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
@pytest.mark.parametrize("place", [np.s_[5], np.s_[5, 0], np.s_[::40, 1]])
@pytest.mark.parametrize("value", [-9999, 1e9])
def test_wild_cells_cost_little(model, place, value):
    wild = X.copy()
    wild[place] = value
    assert model.fit(wild, y).score(X, y) > clone(model).fit(X, y).score(X, y) - 0.02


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


@pytest.mark.parametrize("cell", [1e6, 1e9, 1e12])
def test_a_wild_cell_on_the_right_side_does_not_stop_the_descent(cell):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    y = X @ [2, 1, 0, -1] + rng.logistic(size=len(X)) > 0
    expected = GradientDescentClassifier(alpha=1.0).fit(X[1:], y[1:])
    X[0, 0], y[0] = cell, True
    assert_allclose(GradientDescentClassifier(alpha=1.0).fit(X, y).coef_, expected.coef_, atol=0.01)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", [1, 3])
def test_wild_cells_hold_back_only_the_classes_that_they_must(storage, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 5))
    y = (X @ rng.normal(size=(5, 4)) + rng.gumbel(size=(len(X), 4))).argmax(axis=1)
    X[0, 0] = X[1, 1] = 1e9
    expected = GradientDescentClassifier(alpha=1.0, tol=1e-13).fit(X.clip(max=1e4), y)
    assert_allclose(GradientDescentClassifier(alpha=1.0).fit(storage(X), y).coef_, expected.coef_, atol=0.02)


@needs_data
@each_model
def test_banknote_in_other_units_and_with_a_row_of_placeholders(model):
    X, y = read_numbers("banknote")
    clean, spoiled = model.fit(X, y).score(X, y), X.copy()
    assert model.fit(X / 1000, y).score(X / 1000, y) == clean
    assert model.fit(X, y, np.full(len(y), 1e-6)).score(X, y) == clean
    spoiled[7] = -9999
    assert model.fit(spoiled, y).score(X, y) > clean - 0.02
