import pickle
import warnings

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

from benchmarks.datasets import read_numbers
from benchmarks.workloads import linear_problem
from fastperc import Perceptron
from tests.datasets import needs_data
from tests.estimators import blobs, csr_forms

out_of_epochs = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
no_warning = pytest.mark.filterwarnings("error")
X, y = linear_problem(2000, 10, dtype="float64")


def planes(model):
    return np.c_[model.coef_, model.intercept_]


@no_warning
@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-4, 0), (1, 1.7e9)])
def test_iris_at_any_scale_and_offset(factor, offset):
    X, y = load_iris(return_X_y=True)
    X, y = X[:100, :2] * factor + offset, y[:100]
    for seed in range(20):
        model = Perceptron(random_state=seed).fit(X, y)
        assert (model.score(X, y), model.converged_, model.stop_reason_) == (1, True, "converged")


@no_warning
@pytest.mark.parametrize("multiclass", ["joint", "ovr"])
def test_unscaled_wine(multiclass):
    X, y = load_wine(return_X_y=True)
    assert all(Perceptron(multiclass=multiclass, random_state=seed).fit(X, y).score(X, y) == 1 for seed in range(30))


@no_warning
@pytest.mark.parametrize("digit", [1, 3])
def test_goes_on_through_a_stall_when_the_data_is_separable(digit):
    X, y = load_digits(return_X_y=True)
    assert Perceptron(random_state=0).fit(X, y == digit).score(X, y == digit) == 1


@needs_data
@no_warning
@pytest.mark.parametrize(
    ("name", "reason"),
    [("sonar", "converged"), ("mushroom", "converged"), ("spambase", "not_separable"), ("banknote", "not_separable")],
)
def test_public_data(name, reason):
    X, y = read_numbers(name)
    model = Perceptron(random_state=0).fit(X, y)
    assert model.stop_reason_ == reason
    assert model.score(X, y) >= (1 if reason == "converged" else 0.92)


@no_warning
def test_noisy_data_ends_with_a_proof_and_averaged_weights():
    model = Perceptron(random_state=0).fit(X, y)
    assert (model.stop_reason_, model.converged_) == ("not_separable", False)
    assert_array_equal(planes(model), planes(clone(model).set_params(keep="average").fit(X, y)))
    assert model.score(X, y) > 0.87
    assert len(model.history_) == model.n_iter_ < 50
    assert model.history_["updates"].sum() == model.n_updates_


@no_warning
def test_claims_only_a_stall_where_it_has_no_proof():
    assert Perceptron(random_state=0).fit(*linear_problem(2000, 10, 3)).stop_reason_ == "not_separable"
    assert Perceptron(random_state=0).fit(*linear_problem(5000, 20, 10, noise=0)).stop_reason_ in (
        "converged",
        "stalled",
    )
    assert Perceptron(random_state=0).fit(*linear_problem(3000, 400)).stop_reason_ == "stalled"


def test_the_warning_for_separable_data_names_the_way_out():
    with pytest.warns(ConvergenceWarning, match="is linearly separable.*MaxMarginClassifier"):
        model = Perceptron(max_iter=300, random_state=0).fit(*load_breast_cancer(return_X_y=True))
    assert (model.stop_reason_, model.n_iter_) == ("max_iter", 300)


@out_of_epochs
@pytest.mark.parametrize("keep", ["auto", "last", "average", "pocket"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_converged_is_true_of_the_returned_weights(keep, dtype):
    X, y = load_iris(return_X_y=True)
    X, y = (X[:100, :2] + 1e4).astype(dtype), y[:100]
    for max_iter in 1, 2, 3, 5, 8, 30, 1000:
        model = Perceptron(keep=keep, max_iter=max_iter, random_state=max_iter).fit(X, y)
        assert model.converged_ == (model.score(X, y) == 1)


@out_of_epochs
def test_pocket_errors_never_rise():
    scores = [Perceptron(keep="pocket", max_iter=n, random_state=0).fit(X, y).score(X, y) for n in range(1, 20)]
    warm = Perceptron(keep="pocket", max_iter=1, warm_start=True, random_state=0)
    for series in scores, [warm.fit(X, y).score(X, y) for _ in range(20)]:
        assert series == sorted(series)
        assert series[-1] > series[0]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_form_of_csr_gives_the_same_weights(n_classes):
    X, y = blobs(n_classes=n_classes)
    X = X // 20
    model = Perceptron(standardize=False, random_state=0)
    expected = planes(model.fit(X, y))
    for form in csr_forms(X):
        assert_array_equal(planes(model.fit(form, y)), expected)


@out_of_epochs
@pytest.mark.parametrize(("n_classes", "multiclass"), [(2, "joint"), (3, "joint"), (3, "ovr")])
def test_training_in_instalments_equals_training_at_once(n_classes, multiclass):
    X, y = linear_problem(500, 6, n_classes, "float64")
    whole = Perceptron(max_iter=10, n_iter_no_change=None, multiclass=multiclass, random_state=0)
    half = clone(whole).set_params(max_iter=5, warm_start=True).fit(X, y)
    resumed = pickle.loads(pickle.dumps(half)).fit(X, y)
    assert_array_equal(planes(resumed), planes(whole.fit(X, y)))
    assert resumed.n_updates_ == whole.n_updates_

    stream = clone(whole.set_params(selection="cyclic", standardize=False))
    for _ in range(10):
        stream.partial_fit(X, y, classes=np.arange(n_classes))
    assert_array_equal(planes(stream), planes(whole.fit(X, y)))


@out_of_epochs
@pytest.mark.parametrize("keep", ["last", "average"])
def test_calls_of_partial_fit_are_epochs_whichever_weights_are_kept(keep):
    whole = Perceptron(max_iter=4, n_iter_no_change=None, selection="cyclic", standardize=False, keep=keep)
    stream = clone(whole.set_params(random_state=0))
    for _ in range(4):
        stream.partial_fit(X, y, classes=[0, 1])
    assert_array_equal(planes(stream), planes(whole.fit(X, y)))


def test_partial_fit_on_two_of_three_classes():
    model = Perceptron(keep="average", random_state=0)
    for _ in range(2):
        model.partial_fit([[0, 1], [1, 0]], ["a", "c"], classes=["c", "b", "a"])
    assert model.predict([[0, 1], [1, 0]]).tolist() == ["a", "c"]


def test_a_stream_of_single_rows_is_close_to_fit():
    raw = X * np.logspace(-3, 3, 10) + 1e5
    stream = Perceptron(random_state=0)
    for row in range(len(y)):
        stream.partial_fit(raw[row : row + 1], y[row : row + 1], classes=[0, 1])
    assert stream.score(raw, y) > Perceptron(random_state=0).fit(raw, y).score(raw, y) - 0.02


def test_a_refused_batch_changes_nothing():
    with pytest.raises(ValueError, match="classes must be passed"):
        Perceptron().partial_fit(X, y)
    model = Perceptron(random_state=0).partial_fit(X, y, classes=[0, 1])
    before = pickle.dumps(model)
    for arguments, cause in [
        ((X[:1] * np.nan, y[:1]), "NaN"),
        ((X[:1], [7]), "outside the classes"),
        ((X[:1, :3], y[:1]), "3 features"),
        ((X, y, [0, 1, 2]), "other classes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*arguments)
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="another multiclass or standardize"):
        model.set_params(standardize=False).partial_fit(X, y)


def test_class_weights_are_sample_weights_at_any_scale():
    by_class = Perceptron(class_weight={0: 1, 1: 4}, random_state=0).fit(X, y)
    by_row = Perceptron(random_state=0).fit(X, y, sample_weight=(1 + 3 * y) / 1024)
    assert_allclose(planes(by_row) * 1024, planes(by_class))
    assert by_class.predict(X).mean() > Perceptron(random_state=0).fit(X, y).predict(X).mean()


@pytest.mark.parametrize("selection", ["random", "shuffle"])
def test_shards_are_as_accurate_even_on_sorted_rows(selection):
    X, y = linear_problem(20_000, 10)
    X, y = X[np.argsort(y)], np.sort(y)
    one, four = (Perceptron(n_shards=n, selection=selection, random_state=0).fit(X, y).score(X, y) for n in (1, 4))
    assert four > one - 0.005


@pytest.mark.parametrize("backend", ["loky", "threading", "multiprocessing"])
def test_read_only_memmap_under_joblib(backend, tmp_path):
    np.save(tmp_path / "X.npy", X)
    with joblib.parallel_config(backend):
        scores = cross_val_score(Perceptron(random_state=0), np.load(tmp_path / "X.npy", "r"), y, cv=2, n_jobs=2)
    assert_array_equal(scores, cross_val_score(Perceptron(random_state=0), X, y, cv=2))


def test_a_model_loaded_read_only_goes_on_training(tmp_path):
    model = Perceptron(random_state=0).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_array_equal(planes(loaded.partial_fit(X[:9], y[:9])), planes(model.partial_fit(X[:9], y[:9])))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_a_stray_zero_in_a_distant_column_does_little_harm(storage):
    X = np.random.default_rng(0).normal(size=(2000, 5))
    y = np.digitize(X[:, 0] + X[:, 1], [-0.6, 0.6])
    X[:, 0] += 2000
    X[y.argmin(), 0] = 0
    assert Perceptron(random_state=0).fit(storage(X), y).score(X, y) > 0.95


@pytest.mark.parametrize("bad", [{"keep": "best"}, {"selection": "sorted"}, {"n_shards": 0}])
def test_parameters_that_change_within_a_stream_are_checked(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        Perceptron().partial_fit(X, y, classes=[0, 1]).set_params(**bad).partial_fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_wrong_row_of_weight_zero_does_not_hinder_convergence(n_classes, dtype):
    X, y = linear_problem(100, 6, n_classes, dtype, noise=0)
    model = Perceptron(n_iter_no_change=None, random_state=0)
    model.fit(np.r_[X, X[:1]], np.r_[y, y[0] ^ 1], 1.0 * (np.arange(101) < 100))
    assert model.converged_
    assert model.score(X, y) == 1


@no_warning
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, np.asfortranarray])
def test_the_proof_finds_one_wrong_label_among_many_rows(storage):
    X, y = linear_problem(20_000, 3, noise=0)
    X[1], y[1] = X[y == y[0]][:50].mean(axis=0), 1 - y[0]
    assert Perceptron(random_state=0).fit(storage(X), y).stop_reason_ == "not_separable"


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_kinds", [1, 2, 9])
def test_each_category_of_a_noisy_table_gets_its_commonest_label(n_classes, n_kinds):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        kinds, usual = rng.integers(n_kinds, size=3000), rng.integers(n_classes, size=n_kinds)
        y = np.where(rng.random(3000) < 0.5, usual[kinds], rng.integers(n_classes, size=3000))
        model = Perceptron(random_state=seed).fit(np.eye(n_kinds)[kinds], y)
        assert_array_equal(model.predict(np.eye(n_kinds)), usual)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("keep", ["auto", "pocket"])
def test_classes_that_share_their_picks_learn_and_stop_as_they_do_alone(form, keep, monkeypatch):
    rows, labels = load_digits(return_X_y=True)  # whole numbers, so that the order of the sums changes nothing
    model = Perceptron(multiclass="ovr", standardize=False, keep=keep, max_iter=40, random_state=0, warm_start=True)

    def twice():
        with warnings.catch_warnings(action="ignore"):
            return clone(model).fit(form(rows), labels, labels % 3 + 1).fit(form(rows), labels, labels % 3 + 1)

    together = twice()
    monkeypatch.setattr("fastperc.linear.perceptron.together.FEWEST_ENTRIES", np.inf)
    alone = twice()
    assert len(set(together._state.counts[:, 0])) > 2
    for name in "coef_", "intercept_", "history_", "converged_", "stop_reason_":
        np.testing.assert_array_equal(getattr(together, name), getattr(alone, name))
