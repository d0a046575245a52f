from itertools import cycle

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastperc import Perceptron, kernels, reference
from fastperc.kernels.data.sampling import SELECTIONS
from fastperc.kernels.linear.hyperplane import learn_picks
from tests.kernels.guards import Guards

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
WIDTHS = [1, 3, 8, 15, 16, 17, 33, 100]
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array], ids=["dense", "csr"])


def whole_numbers(n_rows, n_columns, n_classes, dtype):
    rng = np.random.default_rng(n_columns)
    return rng.integers(-3, 4, (n_rows, n_columns)).astype(dtype), rng.permutation(n_rows) % n_classes


def for_kernels(X):
    return kernels.Csr(X.data, X.indices, X.indptr, X.shape) if sparse.issparse(X) else X


@each_dtype
@each_storage
@pytest.mark.parametrize("n_classes", [2, 3, 10, 35])
def test_training_replays_the_reference_exactly(dtype, storage, n_classes):
    for n_columns, (name, selection) in zip(WIDTHS, cycle(SELECTIONS.items())):
        X, y = whole_numbers(203, n_columns, n_classes, dtype)
        X, weight = storage(Guards().around(X)), 1.0 + y % 2
        last, average, updates = reference.train_perceptron(X, y, 3, 7, selection, weight)
        model = Perceptron(max_iter=3, selection=name, init="zeros", standardize=False, random_state=7)
        model.set_params(keep="last").fit(X, y, weight)
        assert_array_equal(np.c_[model.coef_, model.intercept_], last)
        assert model.history_["updates"].tolist() == updates
        assert_array_equal(model.decision_function(X), (X @ last[:, :-1].T + last[:, -1]).squeeze())
        model.set_params(keep="average").fit(X, y, weight)
        assert_allclose(np.c_[model.coef_, model.intercept_], average, atol=1e-12)


@each_storage
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.usefixtures("small_blocks")
def test_rescaling_is_the_plain_rule_on_rescaled_rows(storage, n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(1000, 50, (301, 19)), np.arange(301) % n_classes
    X[:, :9] *= rng.random((301, 9)) < 0.3
    X[:, 9], X[:, 10] = 0, 4
    X[:, 11:14] *= rng.random((301, 3)) < 0.96
    last, _, _ = reference.train_perceptron(reference.rescaled(X), y, 4, 1)
    model = Perceptron(max_iter=4, init="zeros", keep="last", random_state=1).fit(storage(X), y)
    expected = reference.rescaled(X) @ last[:, :-1].T + last[:, -1]
    assert_allclose(model.decision_function(X), expected.squeeze(), atol=1e-8)


def test_users_own_compiled_loop():
    @numba.njit
    def train(X, positive):
        weights = np.zeros(X.shape[1] + 1)
        for counter in range(200):
            row = kernels.random_row(0, counter, X.shape[0])
            if kernels.classify(X, row, weights) != positive[row]:
                kernels.update(X, row, weights, 1.0 if positive[row] else -1.0)
        return weights

    X, positive = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([False, False, False, True])
    for form in X, for_kernels(sparse.csr_array(X)):
        weights = train(form, positive)
        assert_array_equal(X @ weights[:-1] + weights[-1] > 0, positive)


def test_public_steps_refuse_what_would_leave_their_arrays():
    X, weights = np.ones((3, 4)), np.zeros(5)
    csr = for_kernels(sparse.csr_array(X))
    for arguments, cause in [
        ((X, 3, weights), "row"),
        ((X, -1, weights), "row"),
        ((X, 0, weights[:4]), "weights"),
        ((X, 0, weights[::-1]), "contiguous"),
        ((np.asfortranarray(X), 0, weights), "C order"),
        ((csr._replace(indices=csr.indices + 1), 0, weights), "column index"),
        ((csr._replace(indptr=csr.indptr + 1), 2, weights), "indptr"),
        ((csr._replace(shape=(9, 4)), 5, weights), "row"),
    ]:
        with pytest.raises(ValueError, match=cause):
            kernels.dot(*arguments)
        with pytest.raises(ValueError, match=cause):
            kernels.update(*arguments, 1.0)
    assert not weights.any()


@each_dtype
@each_storage
def test_runs_of_picks_replay_the_estimator(dtype, storage):
    X, y = whole_numbers(50, 17, 2, dtype)
    X, picks, weights = storage(X), np.empty(50, np.int64), np.zeros(18, dtype)
    kernels.pick_rows(3, 0, 0, 50, kernels.RANDOM, picks)
    for some in picks[:7], picks[7:]:
        learn_picks(for_kernels(X), y == 1, some, weights)
    model = Perceptron(max_iter=1, init="zeros", standardize=False, keep="last", random_state=3).fit(X, y)
    assert_array_equal(weights, np.append(model.coef_, model.intercept_))


def test_a_run_of_picks_is_checked_before_it_starts():
    X, positive, picks, weights = np.ones((3, 4)), np.ones(3, bool), np.array([0, 2]), np.zeros(5)
    csr = for_kernels(sparse.csr_array(X))
    broken = csr._replace(indices=np.append(csr.indices[:-1], np.int32(4)))
    for arguments, cause in [
        ((X, positive, picks + 1, weights), "picks"),
        ((X, positive, -picks, weights), "picks"),
        ((X, positive[:2], picks, weights), "positive"),
        ((X, positive, picks, weights[:4]), "weights"),
        ((broken, positive, picks, weights), "column index"),
        ((broken, positive, picks.repeat(9), weights), "column index"),
    ]:
        with pytest.raises(ValueError, match=cause):
            learn_picks(*arguments)
    assert not weights.any()


def test_arguments_of_the_wrong_type_are_named():
    X, weights, picks = np.ones((3, 4)), np.zeros(5), np.zeros(2, np.int64)
    csr = for_kernels(sparse.csr_array(X))
    for kernel, arguments, name in [
        (kernels.dot, (X[None], 0, weights), "X"),
        (kernels.dot, (X[0], 0, weights), "X"),
        (kernels.dot, (X.astype(np.int8), 0, weights), "X"),
        (kernels.dot, (csr._replace(indices=csr.data), 0, weights), "X"),
        (kernels.dot, (X, 2.5, weights), "row"),
        (kernels.classify, (X, 2.5, weights), "row"),
        (kernels.classify, (X, 0, weights[None]), "weights"),
        (kernels.update, (X, 0, np.broadcast_to(weights, 5), 1.0), "weights"),
        (kernels.update, (X, 0, weights, 1j), "amount"),
        (learn_picks, (X, np.array([1, -1, 1]), picks, weights), "positive"),
        (learn_picks, (X, np.ones(3, bool), picks / 2, weights), "picks"),
        (kernels.random_row, (0, 0, 2.5), "n_rows"),
        (kernels.pick_rows, (0, 0, 0, 5, kernels.RANDOM, picks / 2), "picks"),
    ]:
        with pytest.raises(TypeError, match=f"^{name} must be"):
            kernel(*arguments)
    # Once compiled for an integer, a kernel must not round a float to fit.
    assert kernels.dot(X, 2, weights) == 0
    with pytest.raises(TypeError, match="row must be an integer"):
        kernels.dot(X, 2.5, weights)


def test_weights_beyond_the_caches_replay_the_reference():
    X, y = whole_numbers(60, 9, 20, np.float64)
    X = sparse.csr_array(X)
    X = sparse.csr_array((X.data, X.indices * 4000, X.indptr), (60, 32_001))
    last, _, _ = reference.train_perceptron(X, y, 2, 7)
    model = Perceptron(max_iter=2, init="zeros", standardize=False, keep="last", random_state=7).fit(X, y)
    assert_array_equal(np.c_[model.coef_, model.intercept_], last)
