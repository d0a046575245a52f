"""The widest margin, least squares and gradient descent."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC

from benchmarks.peers.linear import hinge_objective
from benchmarks.workloads import linear_problem, text_problem
from fastperc import GradientDescentClassifier, LeastSquaresClassifier, MaxMarginClassifier

pytestmark = pytest.mark.filterwarnings("error")
PROBLEMS = {
    "cancer": load_breast_cancer(return_X_y=True),
    "wine": load_wine(return_X_y=True),
    "wide": linear_problem(40, 1600, 3, "float64"),
    "text": text_problem(300, 2000, 12, "float64"),
}
each_problem = pytest.mark.parametrize(("X", "y"), PROBLEMS.values(), ids=PROBLEMS)


def test_hard_margin_by_hand():
    model = MaxMarginClassifier(C=np.inf).fit([[1.5, 2.5], [2.5, 1.5], [2.5, 2.5]], [1, 1, 0])
    assert_allclose([*model.coef_[0], *model.intercept_, model.margin_], [-2, -2, 9, 0.125**0.5], rtol=1e-6)
    assert model.support_.tolist() == [0, 1, 2]
    model.fit([[1, 0, 1], [1, 0, 1], [1, 2, 1], [1, 1, 1]], [1, 1, 0, 0])
    assert model.margin_ == pytest.approx(0.5)
    assert model.support_.tolist() == [0, 1, 3]


@pytest.mark.parametrize("factor", [1e-6, 1, 1e6])
def test_a_tiny_hard_margin_at_any_scale(factor):
    X, y = PROBLEMS["cancer"]
    model = MaxMarginClassifier(C=np.inf).fit(X * factor, y)
    distances = (2 * y - 1) * model.decision_function(X * factor) / np.linalg.norm(model.coef_)
    assert_allclose(
        [distances[y == 0].min(), distances[y == 1].min(), *distances[model.support_]], model.margin_, rtol=1e-4
    )
    assert model.margin_ == pytest.approx(4.137e-5 * factor, rel=1e-3)


def test_no_hard_margin_is_a_clear_error():
    with pytest.raises(ValueError, match=r"Class 1 has no hard margin: use a finite C.*rows \d+"):
        MaxMarginClassifier(C=np.inf).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("C", [0.01, 1, 30])
@pytest.mark.parametrize(("X", "y"), [linear_problem(400, 7, dtype="float64"), PROBLEMS["text"]], ids=["dense", "text"])
def test_soft_margin_is_the_optimum_of_svc(X, y, C):
    weight = 1 + np.arange(len(y)) % 3
    model = MaxMarginClassifier(C, tol=1e-8).fit(X, y, weight)
    peer = SVC(C=C, kernel="linear", tol=1e-6).fit(X, y, weight)
    assert hinge_objective(model, X, y, C * weight) <= hinge_objective(peer, X, y, C * weight) * (1 + 1e-7)
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=2e-3)
    assert len(np.setxor1d(model.support_, peer.support_)) <= 2


def test_many_classes_are_each_against_the_rest():
    X, y = PROBLEMS["wine"]
    model = MaxMarginClassifier(1).fit(X, y)
    assert_allclose(model.margin_, [MaxMarginClassifier(1).fit(X, y == label).margin_ for label in range(3)], 1e-12)


@pytest.mark.parametrize("model", [MaxMarginClassifier(max_iter=2), GradientDescentClassifier(max_iter=2)])
def test_running_out_of_steps_warns(model):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(*PROBLEMS["cancer"])


@each_problem
@pytest.mark.parametrize("alpha", [0.1, 10])
def test_squared_loss_reaches_ridge(X, y, alpha):
    weight, dense = 1 + np.arange(len(y)) % 3, X.toarray() if sparse.issparse(X) else X
    peer = RidgeClassifier(alpha, solver="svd", class_weight={0: 2}).fit(dense, y, weight)
    model = LeastSquaresClassifier(alpha, tol=0, class_weight={0: 2}).fit(X, y, weight)
    assert_allclose(model.coef_.squeeze(), peer.coef_.squeeze(), atol=1e-7)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-7)
    descent = GradientDescentClassifier("squared", alpha=alpha, tol=1e-14, class_weight={0: 2}).fit(X, y, weight)
    assert_allclose(descent.decision_function(X), peer.decision_function(dense), atol=1e-4)
    assert not hasattr(descent, "predict_proba")


@each_problem
def test_logistic_loss_reaches_logistic_regression(X, y):
    # Under the peer's default penalty, halving all weights is doubling alpha.
    peer = LogisticRegression(solver="newton-cg", tol=1e-8, max_iter=1000).fit(X, y, np.full(len(y), 0.5))
    for model, error in (
        (GradientDescentClassifier(alpha=2, tol=1e-12), 1e-4),
        (GradientDescentClassifier(alpha=2), 3e-3),
    ):
        assert_allclose(model.fit(X, y).predict_proba(X), peer.predict_proba(X), atol=error)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_least_squares_with_collinear_constant_and_distant_columns(storage):
    X, y = linear_problem(500, 4, dtype="float64")
    awkward = storage(np.c_[X + 1e8, np.full(500, 0.1), X[:, :2] + 1e8, 0 * X])
    expected = LeastSquaresClassifier(0).fit(X, y).decision_function(X)
    assert_allclose(LeastSquaresClassifier(0).fit(awkward, y).decision_function(awkward), expected, atol=1e-6)


@pytest.mark.parametrize("model", [LeastSquaresClassifier(1), GradientDescentClassifier("squared", alpha=1, tol=0)])
@pytest.mark.parametrize("n_columns", [1000, 2000])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_wide_data_that_dwarfs_the_penalty_gets_ridges_weights(model, n_columns, storage):
    rng = np.random.default_rng(0)
    X = (
        rng.normal(size=(100, n_columns))
        * 1e5
        * np.exp(rng.normal(size=n_columns))
        * (rng.random((100, n_columns)) < 0.5)
    )
    expected = RidgeClassifier(solver="svd").fit(X, X[:, 0] > 0).coef_
    assert abs(model.fit(storage(X), X[:, 0] > 0).coef_ - expected).max() < 1e-5 * abs(expected).max()


def test_tiny_weights_are_a_tiny_c():
    X, y = linear_problem(2000, 5, dtype="float64")
    weighted = MaxMarginClassifier(1).fit(X, y, np.full(2000, 1e-6))
    assert_allclose(weighted.coef_, MaxMarginClassifier(1e-6).fit(X, y).coef_, rtol=1e-2)


@pytest.mark.parametrize("spread", [0, 3], ids=["even", "uneven"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_the_margin_of_wide_data_is_within_its_default_tolerance(storage, spread):
    """Coordinate ascent solves the first. Columns of very uneven size leave it to Newton's method."""
    X, y = text_problem(300, 250, 12, "float64")
    X = storage(X.toarray() * np.logspace(0, spread, 250) + np.eye(1, 250) * 1e3)
    best = hinge_objective(MaxMarginClassifier(1, tol=1e-8).fit(X, y), X, y)
    assert best * (1 - 1e-8) <= hinge_objective(MaxMarginClassifier(1).fit(X, y), X, y) <= best * (1 + 1e-4)


def test_the_descent_takes_few_steps_on_unscaled_data():
    X, y = load_digits(return_X_y=True)
    assert GradientDescentClassifier(alpha=1).fit(X * np.logspace(-1, 1, 64), y).n_iter_ < 80


def test_no_penalty_on_separable_classes_ends():
    X, y = PROBLEMS["wine"]
    assert GradientDescentClassifier(alpha=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_the_descent_does_not_stop_early_on_nearly_equal_columns(loss):
    rng = np.random.default_rng(0)
    common, apart = rng.normal(size=(2, 1500))
    X, y = np.c_[common, common + apart / 1000], common + apart / 3 > 0
    found, best = (GradientDescentClassifier(loss, alpha=1e-6, tol=tol).fit(X, y).coef_ for tol in (1e-6, 0))
    assert_allclose(found, best, rtol=0.01)


def test_rare_columns_cost_the_descent_few_steps():
    X, y = text_problem(8000, 10, 3, "float64")
    X = np.c_[X.toarray(), np.eye(8000, 30)]
    assert GradientDescentClassifier(alpha=1).fit(X / X.std(axis=0), y).n_iter_ < 30


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("case", ["plain", "three classes", "weighted", "rare column", "rare class", "separable"])
def test_a_descent_that_starts_from_a_sample_reaches_the_optimum(storage, case):
    X, y = linear_problem(20_000, 4, 3 if case == "three classes" else 2, "float64", 0 if case == "separable" else 0.1)
    weight = np.arange(len(y)) % 4 if case == "weighted" else None
    if case == "rare column":
        X[:, 0] = (np.arange(len(y)) < 40) * y
    y = y * (np.arange(len(y)) % 1000 == 0) if case == "rare class" else y
    ours = GradientDescentClassifier(alpha=1.0, tol=1e-12).fit(storage(X), y, weight)
    theirs = LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y, weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=2e-3)


@pytest.mark.parametrize("case", ["plain", "collinear", "huge", "tiny", "offset", "one huge"])
def test_least_squares_on_wide_float32_rows_has_the_precision_of_float64(case):
    X, y = linear_problem(900, 270, 3)
    factor = {"huge": 1e20, "tiny": 1e-25}.get(case, 1)
    X = (X * 1e-4 + X[:, :1] if case == "collinear" else X * factor + 1e4 * (case == "offset")).astype(np.float32)
    X[:, 5] *= 1e18 if case == "one huge" else 0
    single, double = (LeastSquaresClassifier(1e-5 * factor**2).fit(rows, y) for rows in (X, X.astype(float)))
    assert_allclose(single.decision_function(X.astype(float)), double.decision_function(X.astype(float)), atol=1e-6)
