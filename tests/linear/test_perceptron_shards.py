"""The perceptron on large data: shards, and picks among very many rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import fastperc
from benchmarks.workloads import linear_problem
from fastperc import Perceptron, reference
from fastperc.data import picks
from fastperc.linear.perceptron import shards
from fastperc.reference.data.sampling import CYCLIC

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def planes(model):
    return np.c_[model.coef_, model.intercept_]


@pytest.fixture
def shared_picks(monkeypatch):
    """The picks of each round of shards."""
    counts, learn = [], shards.Shards.learn

    def counting(*arguments):
        tally = learn(*arguments)
        counts.append(tally.n_picks)
        return tally

    monkeypatch.setattr(shards.Shards, "learn", counting)
    return counts


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_noisy_rows_are_shared_as_accurately_and_alike_on_any_threads(storage, n_classes, shared_picks):
    X, y = linear_problem(100_000, 20, n_classes)
    X = storage(X)
    model = Perceptron(random_state=0).fit(X, y)
    assert sum(shared_picks) > 0.85 * model.n_iter_ * len(y)
    assert_array_equal(planes(model), planes(clone(model).set_params(n_jobs=1).fit(X, y)))
    assert model.score(X, y) > clone(model).set_params(n_shards=1).fit(X, y).score(X, y) - 0.002


@pytest.mark.parametrize("margin", [0.02, 0.3])
def test_separable_rows_keep_the_textbook_sequence(margin):
    X, _ = linear_problem(100_000, 20)
    X = X[abs(X.sum(axis=1)) > margin * 20**0.5]
    auto, one = (Perceptron(n_shards=n, random_state=0).fit(X, X.sum(axis=1) > 0) for n in ("auto", 1))
    assert auto.converged_
    assert_array_equal(planes(auto), planes(one))


def test_small_data_keeps_the_textbook_sequence(shared_picks):
    Perceptron(random_state=0).fit(*linear_problem(30_000, 40, 3))
    assert not shared_picks


@pytest.mark.parametrize("difference", [0.03, 0.01])
def test_weights_that_travel_slowly_are_not_held_back(difference):
    X, y = linear_problem(100_000, 20)
    X[:, :8] = X[:, 8:16] + difference * X[:, :8]
    auto, one = (Perceptron(n_shards=n, random_state=0).fit(X, y).score(X, y) for n in ("auto", 1))
    assert auto > one - 0.002


@pytest.mark.parametrize("n_classes", [2, 3])
def test_five_epochs_and_five_more_through_a_file_equal_ten(n_classes, tmp_path):
    X, y = linear_problem(100_000, 20, n_classes)
    whole = Perceptron(max_iter=10, n_iter_no_change=None, random_state=0)
    fastperc.save(clone(whole).set_params(max_iter=5, warm_start=True).fit(X, y), tmp_path / "half")
    assert_array_equal(planes(fastperc.load(tmp_path / "half").fit(X, y)), planes(whole.fit(X, y)))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_shards_give_the_mean_of_their_weights(storage, n_classes, monkeypatch):
    monkeypatch.setattr(shards, "CHUNK_WORK", 20)  # so that the mixing takes several slices
    X, y = linear_problem(600, 5, n_classes, "float64")
    parts = [
        reference.train_perceptron(X[start : start + 200], y[start : start + 200], 1, 0, CYCLIC)
        for start in (0, 200, 400)
    ]
    model = Perceptron(n_shards=3, max_iter=1, selection="cyclic", init="zeros", standardize=False)
    for kind, keep in enumerate(["last", "average"]):
        expected = np.mean([part[kind] for part in parts], axis=0)
        assert_allclose(planes(model.set_params(keep=keep).fit(storage(X), y)), expected, atol=1e-9)


def test_a_sweep_is_as_accurate_on_rows_sorted_by_class(monkeypatch):
    X, y = linear_problem(1_100_000, 4, 5)
    X, y = X[np.argsort(y, kind="stable")], np.sort(y)
    swept = Perceptron(max_iter=2, random_state=0).fit(X, y)
    monkeypatch.setattr(picks, "MANY_ROWS", len(y))
    uniform = clone(swept).fit(X, y)
    assert swept.n_updates_ != uniform.n_updates_
    assert swept.score(X, y) > uniform.score(X, y) - 0.002


def test_a_long_separable_run_skips_far_rows_and_ends_as_the_textbook_one(monkeypatch):
    X, y = linear_problem(40_000, 6, 2, "float64", noise=0)
    n_kept, keep = [], picks.keep_wanted
    monkeypatch.setattr(picks, "keep_wanted", lambda *arguments: n_kept.append(keep(*arguments)) or n_kept[-1])
    weight = np.arange(len(y)) % 9 > 0
    auto, textbook = (Perceptron(n_shards=k, max_iter=300, random_state=0).fit(X, y, weight) for k in ("auto", 1))
    assert 0 < np.mean(n_kept) < len(y) / 10
    assert_array_equal(auto.history_, textbook.history_)
    assert_allclose(planes(clone(auto).fit(sparse.csr_array(X), y, weight)), planes(auto), rtol=1e-8)
    assert_allclose(planes(auto), planes(textbook), atol=0.01 * abs(planes(textbook)).max())
