"""The networks that take scikit-learn's parameters."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import neural_network
from sklearn.base import clone
from sklearn.datasets import load_digits, make_multilabel_classification
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, mean_pinball_loss, mean_poisson_deviance
from sklearn.preprocessing import scale

from benchmarks.workloads import network_problem
from fastperc import MLPClassifier, MLPRegressor, RpropClassifier, load, reference, save
from fastperc.data.rows import Partition
from fastperc.kernels.simd.bfloat16 import HAS_BFLOAT16
from fastperc.network.training import order
from tests.estimators import needs_two_cores

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, y = network_problem((600, 6, 3), "float64")
TARGET = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
DIGITS = load_digits(return_X_y=True)


def words(n_rows=1200, n_columns=3000):
    """Sparse rows, with one column that is always filled and far from zero."""
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=n_rows)
    columns = 1 + (rng.zipf(1.4, (n_rows, 12)) * 3 + labels[:, None] * (rng.random((n_rows, 12)) < 0.5)) % (
        n_columns - 1
    )
    columns[:, 0], values = 0, np.c_[rng.normal(1000, 1, n_rows), rng.random((n_rows, 11))]
    rows = np.arange(n_rows).repeat(12)
    return sparse.csr_array((values.ravel(), (rows, columns.ravel())), (n_rows, n_columns)), labels


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_it_takes_all_of_scikit_learns_parameters_in_their_order_and_has_its_attributes(kind):
    theirs = getattr(neural_network, kind.__name__)

    def positional(function):
        return [name for name, each in inspect.signature(function).parameters.items() if each.kind != each.KEYWORD_ONLY]

    assert (positional(kind), positional(kind().partial_fit)) == (positional(theirs), positional(theirs().partial_fit))
    peer, model = theirs(max_iter=5).fit(X, y), kind(**theirs(max_iter=5).get_params()).fit(X, y)
    public = [name for name in dir(peer) if not name.startswith("_") and hasattr(peer, name)]
    assert [name for name in public if not hasattr(model, name)] == []
    for name in "n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_", "validation_scores_":
        assert getattr(model, name) == getattr(peer, name)
    assert [array.shape for array in model.coefs_] == [array.shape for array in peer.coefs_]


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "adam", "beta_2": 0.999, "epsilon": 1e-12},
        {"solver": "sgd"},
        {"solver": "sgd", "nesterovs_momentum": False, "momentum": 0.5, "activation": "identity"},
        {"solver": "sgd", "momentum": 0, "learning_rate": "invscaling", "power_t": 0.1, "activation": "logistic"},
    ],
)
def test_from_the_same_weights_it_takes_scikit_learns_steps(settings):
    settings |= {"hidden_layer_sizes": (9, 5), "alpha": 0.3, "batch_size": 70, "learning_rate_init": 0.02}
    settings |= {"shuffle": False, "warm_start": True, "random_state": 0}
    model = MLPClassifier(standardize=False, max_iter=4, **settings).fit(X, y)
    start = clone(model).set_params(learning_rate_init=1e-300).fit(X, y)
    peer = neural_network.MLPClassifier(max_iter=1, **settings).fit(X, y)
    peer.coefs_, peer.intercepts_ = ([array.copy() for array in part] for part in (start.coefs_, start.intercepts_))
    peer.t_ = 0
    assert_allclose(model.predict_proba(X), peer.set_params(max_iter=4).fit(X, y).predict_proba(X), atol=1e-6)


@needs_two_cores
def test_shared_batches_give_the_same_bits_on_any_number_of_threads():
    X, y = network_problem((3000, 300, 3))
    model = MLPClassifier(200, batch_size=1000, dropout=0.2, max_iter=3, alpha=0.1, random_state=0)
    assert_array_equal(*(model.set_params(n_jobs=n_jobs).fit(X, y).predict_proba(X) for n_jobs in (1, -1)))


@pytest.mark.parametrize("solver", ["auto", "rprop", "adam", "sgd", "lbfgs"])
def test_each_solver_learns_and_reports_the_loss_of_its_weights(solver):
    model = MLPClassifier(solver=solver, random_state=0).fit(*DIGITS)
    assert model.solver_ == solver.replace("auto", "adam")
    assert model.score(*DIGITS) > 0.98
    assert model.loss_ == pytest.approx(log_loss(DIGITS[1], model.predict_proba(DIGITS[0])))
    assert model.loss_curve_ == model.history_["loss"].tolist()
    assert_allclose(np.exp(model.predict_log_proba(DIGITS[0])), model.predict_proba(DIGITS[0]), atol=1e-12)
    assert hasattr(model, "partial_fit") == (solver not in ("rprop", "lbfgs"))


def test_how_long_it_trains():
    def fitted(**settings):
        model = MLPClassifier(solver="adam", random_state=0, **settings).fit(X, y)
        return model.n_iter_, model.stop_reason_

    assert fitted(max_iter=10**6) == fitted() == (fitted()[0], "converged")
    assert fitted(max_iter=150, n_iter_no_change=None) == (150, "max_iter")
    assert fitted(tol=10, n_iter_no_change=3) == (5, "converged")
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert fitted(max_iter=2) == (2, "max_iter")
    adaptive = MLPClassifier(
        solver="sgd", learning_rate="adaptive", learning_rate_init=1e-4, tol=10, n_iter_no_change=1
    )
    assert adaptive.fit(X, y).n_iter_ == 3 + 3 * 2  # three divisions by five reach 1e-6


@pytest.mark.parametrize(("kind", "target"), [(MLPClassifier, y), (MLPRegressor, TARGET)])
def test_early_stopping_watches_the_score_and_returns_its_best_epoch(kind, target):
    model = kind(early_stopping=True, tol=0.01, random_state=0).fit(
        X[:400], target[:400], X_val=X[400:], y_val=target[400:]
    )
    assert model.score(X[400:], target[400:]) == pytest.approx(model.best_validation_score_)
    assert model.validation_scores_.index(model.best_validation_score_) == model.best_iter_ - 1
    assert (model.stop_reason_, model.best_loss_) == ("early_stopping", None)
    assert len(model.fit(X, target).validation_scores_) == model.n_iter_


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [1000, 2000])
def test_poisson_finds_small_changes_in_large_counts(dtype, n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 8)).astype(dtype)
    counts = rng.poisson([1e4, 1e8] * np.exp([0.02, 0.0005] * x[:, :2]))
    model = MLPRegressor("poisson", random_state=0).fit(x[:n_rows], counts[:n_rows])
    assert model.score(x[2000:], counts[2000:]) > 0.8


def test_a_warm_fit_that_fails_leaves_the_loss_curve():
    x = np.random.default_rng(0).normal(size=(200, 3))
    model = MLPRegressor(solver="sgd", max_iter=3, n_iter_no_change=None, warm_start=True).fit(x, x[:, 0])
    with warnings.catch_warnings(action="error"), pytest.raises(ConvergenceWarning):
        model.set_params(n_iter_no_change=10).fit(x, x[:, 0])
    assert len(model.loss_curve_) == 3


def test_poisson_quantile_and_absolute_losses():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, (4000, 1))
    counts = rng.poisson(1000 * np.exp(x[:, 0]) / 100)
    model = MLPRegressor("poisson", random_state=0).fit(x, counts)
    assert_allclose(model.predict([[0.5], [1.5]]), 10 * np.exp([0.5, 1.5]), rtol=0.04)
    assert model.loss_ == pytest.approx(mean_poisson_deviance(counts, model.predict(x)) / 2)
    with pytest.raises(ValueError, match="negative"):
        model.fit(x, counts - 5)
    skewed = 100 * (x[:, 0] + rng.exponential(size=4000))
    for loss, share in ("quantile", 0.9), ("absolute_error", 0.5):
        model = MLPRegressor(loss, quantile=0.9, random_state=0).fit(x, skewed)
        assert np.mean(skewed < model.predict(x)) == pytest.approx(share, abs=0.02)
        assert model.loss_ == pytest.approx(mean_pinball_loss(skewed, model.predict(x), alpha=share))


def test_dropout_restrains_and_hidden_outputs_feed_the_last_layer():
    settings = {"alpha": 0, "max_iter": 150, "n_iter_no_change": None, "solver": "adam", "random_state": 0}
    plain, dropped = (MLPClassifier(dropout=rate, **settings).fit(X[:300], y[:300]) for rate in (0, 0.6))
    assert log_loss(y[300:], dropped.predict_proba(X[300:])) < 0.7 * log_loss(y[300:], plain.predict_proba(X[300:]))
    expected = reference.forward(X, dropped.coefs_, dropped.intercepts_, "relu")[-2]
    assert_allclose(dropped.hidden_outputs(X), expected, atol=1e-10)
    with pytest.raises(ValueError, match="Dropout needs"):
        MLPClassifier(dropout=0.5, solver="lbfgs").fit(X, y)


@pytest.mark.parametrize("runs", [False, True])
def test_rows_sorted_by_class_train_as_well_as_shuffled_ones(runs, monkeypatch):
    if runs:
        for name, value in {"SHUFFLED_WHOLE": 0, "RUN_ENTRIES": 300, "WINDOW_RUNS": 60}.items():
            monkeypatch.setattr(order, name, value)
    (X, y), by_class = DIGITS, np.argsort(DIGITS[1][:1400])
    assert_array_equal(np.sort(order.epoch_orders(Partition(X), 0, (0, 0), 1, True)[0]), np.arange(len(X)))
    model = MLPClassifier(solver="adam", max_iter=20, random_state=0)
    mixed, in_order = (model.fit(X[rows], y[rows]).score(X[1400:], y[1400:]) for rows in (np.arange(1400), by_class))
    assert in_order > mixed - 0.02


@pytest.mark.parametrize("size", [1, 50])
def test_a_stream_in_any_units_with_a_far_cell_comes_close_to_fit(size):
    raw, target = X * np.logspace(-3, 3, 6) + 1e5, 1e4 + 50 * TARGET
    stream = raw.copy()
    stream[300, 1] = 1e12
    classifier, regressor = MLPClassifier(random_state=0), MLPRegressor(random_state=0)
    for rows in np.split(np.arange(2400 if size == 1 else 12_000) % 600, 2400 if size == 1 else 240):
        classifier.partial_fit(stream[rows], y[rows], classes=[0, 1, 2])
        regressor.partial_fit(stream[rows], target[rows])
    assert classifier.score(raw, y) > MLPClassifier(random_state=0).fit(raw, y).score(raw, y) - 0.06
    assert regressor.score(raw, target) > 0.9
    assert (classifier.n_iter_, classifier.stop_reason_) == (1, "partial_fit")
    assert len(classifier.loss_curve_) * size == classifier.t_


@pytest.mark.parametrize("change", [lambda X: np.c_[X, 1.7e9 + 60 * np.arange(len(X))], scale], ids=["clock", "flags"])
def test_a_clock_or_standardised_flags_cost_a_stream_little(change):
    rng = np.random.default_rng(0)
    flags = (rng.random((9000, 200)) < np.geomspace(0.001, 0.3, 200)).astype(float)
    scores = flags @ rng.normal(size=200)
    labels = scores > np.median(scores)

    def streamed_score(X):
        model = MLPClassifier(random_state=0)
        for rows in np.split(np.arange(8000), 250):
            model.partial_fit(X[rows], labels[rows], classes=[False, True])
        return model.score(X[8000:], labels[8000:])

    assert streamed_score(change(flags)) > streamed_score(flags) - 0.04 > 0.8


def test_a_refused_batch_changes_nothing_and_labels_stream_too():
    with pytest.raises(ValueError, match="classes must be passed"):
        MLPClassifier().partial_fit(X, y)
    model = MLPClassifier(random_state=0).fit(X, y).partial_fit(X, y)
    before = pickle.dumps(model)
    for arguments, cause in [
        ((X[:1] * np.nan, y[:1]), "NaN"),
        ((X[:1], [7]), "outside"),
        ((X, y, None, [0, 1]), "other classes"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*arguments)
    assert pickle.dumps(model) == before
    rows, labels = make_multilabel_classification(200, n_classes=4, random_state=0)
    model = MLPClassifier(random_state=0)
    for _ in range(100):
        model.partial_fit(rows, labels, classes=range(4))
    assert model.score(rows, labels) > 0.9


@pytest.mark.parametrize(
    "model", [MLPClassifier(random_state=0), MLPClassifier((), random_state=0), RpropClassifier(random_state=0)]
)
def test_sparse_data_gives_one_model_however_it_is_stored(model):
    rows, labels = words()
    expected = model.fit(rows[:900].toarray(), labels[:900]).predict_proba(rows.toarray())
    assert_allclose(model.fit(rows[:900], labels[:900]).predict_proba(rows), expected, atol=1e-8)
    assert model.score(rows[900:], labels[900:]) > 0.9
    outputs = reference.forward(rows, model.coefs_, model.intercepts_, "relu")[-1]
    assert_allclose(np.diff(model.predict_log_proba(rows)), np.diff(outputs), atol=1e-8)
    rows.indices[-1], rows.data[-1] = 2999, np.nan  # in a column that training never saw
    with pytest.raises(ValueError, match="NaN"):
        model.predict(rows)


def test_a_sparse_stream_takes_in_new_columns_and_saves_small(tmp_path):
    rows, labels = words(n_columns=1 << 18)
    model = MLPClassifier(random_state=0)
    for start in np.arange(0, 1800, 30) % 900:
        model.partial_fit(rows[start : start + 30], labels[start : start + 30], classes=range(3))
    assert model.score(rows[900:], labels[900:]) > 0.85
    save(model, tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 3e6
    both = (
        either.partial_fit(rows[900:], labels[900:]).predict_proba(rows) for either in (model, load(tmp_path / "model"))
    )
    assert_array_equal(*both)


@pytest.mark.parametrize("solver", ["adam", "rprop"])
def test_bfloat16_learns_as_well_and_leaves_a_float32_model(solver, tmp_path):
    images, digits = load_digits(return_X_y=True)
    rows, others = images[::2].astype(np.float32), images[1::2]
    full, half = (
        MLPClassifier(solver=solver, precision=precision, random_state=0).fit(rows, digits[::2])
        for precision in ("full", "bfloat16")
    )
    assert half.score(others, digits[1::2]) > full.score(others, digits[1::2]) - 0.01
    assert np.array_equal(half.coefs_[0], full.coefs_[0]) != HAS_BFLOAT16
    save(half, tmp_path / "half.npz")
    assert_allclose(load(tmp_path / "half.npz").predict_proba(rows), half.predict_proba(np.float64(rows)), atol=1e-5)


def test_bagging_with_a_class_of_two_rows():
    rows, labels = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) < 2
    rows[labels] += 6
    model = BaggingClassifier(MLPClassifier(max_iter=100), 30, random_state=0).fit(rows, labels)
    assert model.score(rows, labels) == 1


def test_labels_of_minus_one_and_one_are_those_of_zero_and_one():
    rows, model = np.random.default_rng(0).normal(size=(60, 3)), MLPClassifier(max_iter=5, random_state=0)
    assert_array_equal(*(model.fit(rows, y).predict_proba(rows) for y in (np.sign(rows), rows > 0)))
