import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastperc.data.checks import check_features
from fastperc.data.rows import Partition
from fastperc.kernels.product import multiply
from fastperc.linear.base import block_probabilities, block_scores, block_winners
from fastperc.reference import product
from fastperc.reference.linear import scores
from tests.kernels.guards import Guards

SHAPES = [(1, 5, 3), (7, 1, 1), (16, 21, 37), (17, 3, 3), (75, 70, 1), (131, 141, 7), (67, 150, 21), (20, 9, 101)]
SHAPES += [(70, 333, 3), (83, 700, 12), (300, 21, 23)]  # long rows in several strips, and short ones
each_form = pytest.mark.parametrize(
    ("storage", "dtype"), [(np.asarray, np.float32), (np.asarray, np.float64), (sparse.csr_array, np.float64)]
)


def block_of(X):
    return Partition(check_features(X)).block(0, X.shape[0])


def problem(n_rows, n_columns, n_outputs, dtype):
    rng = np.random.default_rng(n_rows)
    X = rng.integers(-9, 9, (n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.6)
    return X.astype(dtype), rng.normal(size=(n_outputs, n_columns)) / 9, rng.normal(size=n_outputs)


@each_form
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("offset", [0, 1e7])
def test_scores_probabilities_and_winners_match_the_reference(storage, dtype, shape, offset):
    X, coef, intercept = problem(*shape, dtype)
    if shape[1] > 1:  # two columns whose offsets cancel, in some of the rows
        X[1::3, :2] += offset
        coef[:, 1] = -coef[:, 0]
    guards = Guards()
    block, planes = block_of(storage(guards.around(X))), (guards.around(coef.T).T, guards.around(intercept))
    tolerance = 1e-5 if dtype == np.float32 else 1e-8
    for task, form in (block_scores, scores.SCORES), (block_probabilities, scores.PROBABILITIES):
        assert_allclose(task(block, *planes), scores.score_rows(X, 0, coef.T, intercept, form), atol=tolerance)
    assert_array_equal(block_winners(block, *planes), scores.score_rows(X, 0, coef.T, intercept, scores.WINNERS))


@pytest.mark.parametrize("factor", [1e-60, 1e-25, 1e25, 1e60])
@pytest.mark.parametrize("n_columns", [5, 50])
def test_weights_beyond_the_range_of_float32(factor, n_columns):
    for n_rows, tolerance in (40, {"rtol": 1e-4}), (1000, {"rtol": 0, "atol": 1e-4}):  # of many, some score about 0
        X, coef, intercept = problem(n_rows, n_columns, 4, np.float32)
        scores = block_scores(block_of(X), coef * factor, intercept * factor) / factor
        assert_allclose(scores, X @ coef.T + intercept, **tolerance)


def test_float32_rows_keep_their_winner_under_an_intercept_that_all_classes_share():
    X, coef, intercept = problem(1000, 20, 4, np.float32)
    assert_array_equal(block_winners(block_of(X), coef, intercept + 1e9), (X @ coef.T + intercept).argmax(axis=1))


@pytest.mark.parametrize("n_outputs", [1, 3, 37])
def test_probabilities_of_float32_rows_sum_to_one_in_float64(n_outputs):
    X, coef, intercept = problem(1000, 20, n_outputs, np.float32)
    assert_allclose(block_probabilities(block_of(X), coef, intercept).sum(axis=1), 1, 1e-14)


@each_form
@pytest.mark.parametrize("shape", SHAPES)
def test_nan_is_found_under_a_weight_of_zero(storage, dtype, shape):
    X, coef, intercept = problem(*shape, dtype)
    X[-1, -1], coef[:, -1] = np.nan, 0
    with pytest.raises(ValueError, match="NaN"):
        block_winners(block_of(storage(X)), coef, intercept)


@numba.njit
def compiled_multiply(A, B, C, columns, bias, add):
    multiply(A, B, C, columns, bias, add)


@pytest.mark.parametrize(("n_rows", "depth", "n_columns"), [(1, 1, 16), (7, 131, 48), (13, 5, 80), (9, 33, 64)])
def test_multiply_matches_the_reference(n_rows, depth, n_columns):
    rng = np.random.default_rng(0)
    A, B, bias = rng.normal(size=(n_rows, depth)), rng.normal(size=(depth, n_columns)), rng.normal(size=n_columns)
    result, expected = np.ones((2, n_rows, n_columns))
    for add in False, True:
        compiled_multiply(A, B, result, (0, n_columns), bias, add)
        product.multiply(A, B, expected, (0, n_columns), bias, add)
        assert_allclose(result, expected, atol=1e-12)
