from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import datasets

from benchmarks.datasets import CLASSIFICATION, read_numbers
from benchmarks.peers.linear import linprog_verdict
from fastperc import check_separability
from fastperc.linear.separability import solver
from tests.datasets import needs_data

SQUARE = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


def proven(X, y):
    """The verdict, after checking its proof the way a user would."""
    result, positive = check_separability(X, y), np.asarray(y) == np.max(y)
    X = X if sparse.issparse(X) else np.asarray(X, float)
    if result.separable:
        assert ((X @ result.coef + result.intercept) * np.where(positive, 1, -1) > 0).all()
    else:
        assert result.separable is False, result
        assert (result.row_weights >= 0).all()
        for side in positive, ~positive:
            assert result.row_weights[side].sum() == pytest.approx(1)
            assert_allclose(result.row_weights * side @ X, result.common_point, rtol=1e-10, atol=1e-10 * abs(X).max())
    return result.separable


def slab(n_rows, n_columns, margin):
    """Half of the rows lie exactly `margin` from a hyperplane; on the wrong side if that is negative."""
    rng = np.random.default_rng(n_rows)
    X, normal = rng.normal(size=(n_rows, n_columns)), rng.normal(size=n_columns)
    normal /= np.linalg.norm(normal)
    heights = X @ normal
    wanted = np.sign(heights) * np.where(np.arange(n_rows) % 2, abs(heights) + abs(margin), margin)
    return X + np.outer(wanted - heights, normal), heights > 0


def test_and_is_separable_and_xor_is_not():
    assert proven(SQUARE, [0, 0, 0, 1])
    assert "are linearly separable" in str(check_separability(SQUARE, [0, 0, 0, 1]))
    xor = check_separability(SQUARE, ["no", "yes", "yes", "no"])
    assert not xor
    assert_allclose(xor.common_point, [0.5, 0.5])
    assert "rows 0, 1, 2, 3 conflict" in str(xor)
    assert "RpropClassifier" in str(xor)


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_classes_that_only_touch_are_not_separable(offset):
    assert not proven(np.array([[1, 2], [1, 2], [5, 5]]) + offset, [0, 1, 1])
    assert not proven(np.array([[0, 0], [0.1, 0.1], [0.3, 0.3]]) + offset, [1, 0, 1])
    assert not proven(np.zeros((4, 2)) + offset, [0, 1, 0, 1])


def test_an_outlier_hides_neither_a_gap_nor_an_overlap():
    assert proven([[0], [1], [2], [1e15]], [0, 0, 1, 1])
    assert not proven([[0], [2], [1], [1e15]], [0, 0, 1, 1])


def test_bundled_data():
    assert proven(*datasets.load_breast_cancer(return_X_y=True))
    X, y = datasets.load_digits(return_X_y=True)
    assert [proven(X, y == digit) for digit in range(10)] == [True] * 8 + [False] * 2
    for X, y in datasets.load_iris(return_X_y=True), datasets.load_wine(return_X_y=True):
        assert all(proven(X, y == label) == linprog_verdict(X, y == label) for label in range(3))


@needs_data
@pytest.mark.parametrize("name", [*CLASSIFICATION, "sms_spam"])
def test_public_data_is_decided_with_a_proof(name):
    X, y = read_numbers(name)
    verdicts = {proven(X, y == label) for label in np.unique(y)}
    assert verdicts == {name in ("sonar", "mushroom", "mnist_5k", "sms_spam")}


@pytest.mark.parametrize("margin", [1e-1, 1e-3, 1e-6])
@pytest.mark.parametrize("shape", [(100, 2), (2000, 10), (5000, 40)])
def test_thin_margins_and_thin_overlaps(shape, margin):
    assert proven(*slab(*shape, margin))
    assert not proven(*slab(*shape, -margin))


@given(st.integers(3, 60), st.integers(1, 12), st.integers(2, 9))
def test_random_problems_agree_with_linprog_however_they_are_presented(n_rows, n_columns, n_values):
    rng = np.random.default_rng(n_rows * n_columns)
    X, y = rng.integers(n_values, size=(n_rows, n_columns)).astype(float), np.arange(n_rows) % 2
    forms = [X, X + 1e9, X * 10.0 ** rng.integers(-9, 9, n_columns), np.c_[X, X, np.full(n_rows, 3), 0 * X]]
    expected = linprog_verdict(X, y)
    for form in *forms, *map(sparse.csr_array, forms), X.astype(np.float32):
        assert proven(form, y) == expected


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_more_columns_than_rows(storage):
    rng = np.random.default_rng(0)
    X, y = rng.random((60, 3000)) * (rng.random((60, 3000)) < 0.05), np.arange(60) % 2
    assert proven(storage(X), y)
    X[0] = (X[1] + X[3]) / 2
    assert not proven(storage(X), y)


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROUNDS", 1), ("MAX_WORKING_ROWS", 10)])
def test_a_solver_that_runs_out_is_undecided(monkeypatch, limit, value):
    monkeypatch.setattr(solver, limit, value)
    result = check_separability(*datasets.load_breast_cancer(return_X_y=True))
    assert result.separable is None
    assert str(result).startswith("Undecided")
    with pytest.raises(ValueError, match="undecided"):
        bool(result)


@pytest.mark.parametrize("distance", [0.0, 1.0])
def test_a_wrong_answer_of_the_solver_is_never_returned(monkeypatch, distance):
    def wrong(points):
        return np.ones(len(points)), np.ones(points.shape[1]), distance

    monkeypatch.setattr(solver, "_nearest_point", wrong)
    assert check_separability(SQUARE, [1, 0, 0, 0]).separable is None


def test_bad_input_is_named():
    for X, y, cause in [
        (SQUARE, [0, 1, 2, 2], "y == label"),
        (SQUARE, [1] * 4, "one class"),
        (SQUARE * np.nan, [0, 1] * 2, "NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            check_separability(X, y)


def test_a_dead_worker_is_no_verdict(monkeypatch):
    def die(*_, n_operations):
        raise BrokenProcessPool("the worker was killed")

    monkeypatch.setattr(solver, "interruptibly", die)
    with pytest.raises(BrokenProcessPool):
        check_separability(SQUARE, [0, 1, 1, 0])
