"""Precise fits, derivatives of one row, given weights, and learning a row at a time."""

import pickle

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from sklearn import neural_network
from sklearn.base import clone

import fastperc
from fastperc import MLPClassifier, MLPRegressor, NetworkClassifier, NetworkRegressor, freeze, kernels
from fastperc.layers import GRU, Conv1D, Conv2D, Dense, LayerNorm, Layout, MaxPool, Residual
from fastperc.network.estimators.batch import BatchNetwork
from tests.estimators import needs_two_cores
from tests.serving.ways import assert_all_agree

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (1500, 4))
Y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] ** 2 - X[:, 3]
CLASSES = np.digitize(Y, [-0.3, 0.7])
BRIEF = {"max_iter": 5, "random_state": 0}


def error(model, truth=Y):
    return np.sqrt(np.mean((model.predict(X[1000:]) - truth[1000:]) ** 2, axis=0)) / truth.std(axis=0)


def test_levenberg_marquardt_is_precise_in_any_units_with_several_targets():
    targets = np.c_[Y, 1e6 + 1e3 * np.exp(X[:, 0] * X[:, 3])]
    model = MLPRegressor(solver="lm", max_iter=40, random_state=0).fit(X[:1000], targets[:1000])
    assert error(model, targets).max() < 1e-3  # Adam's is 1e-2
    assert model.loss_ == pytest.approx(np.sum((model.predict(X[:1000]) - targets[:1000]) ** 2) / 2000, 1e-4)
    assert [weights.shape[1] for weights in model.coefs_] == [16, 16, 2]


@pytest.mark.parametrize(("n_rows", "noise", "bound"), [(400, 0.3, 0.25), (30, 0, 0.7)])
def test_levenberg_marquardt_on_noisy_or_few_rows(n_rows, noise, bound):
    y = Y + noise * Y.std() * np.random.default_rng(1).normal(size=Y.size)
    assert error(MLPRegressor(solver="lm", max_iter=40, random_state=0).fit(np.float32(X[:n_rows]), y[:n_rows])) < bound


@pytest.mark.parametrize("seed", range(3))
def test_levenberg_marquardt_does_not_take_ripples_for_noise(seed):
    x = np.linspace(0, 1, 600)[:, None]
    y = np.sin(40 * x[:, 0])
    assert MLPRegressor(solver="lm", max_iter=30, random_state=seed).fit(x, y).score(x, y) > 0.999


def test_levenberg_marquardt_goes_on_from_where_it_was():
    model = MLPRegressor(solver="lm", max_iter=40, warm_start=True, random_state=0).fit(X[:1000], Y[:1000])
    before = error(model)
    assert error(model.set_params(max_iter=5).fit(X[:1000], Y[:1000])) < before


def test_levenberg_marquardt_without_hidden_layers_is_weighted_least_squares():
    weight, rows = np.arange(1500) % 4, np.c_[X, np.ones(1500)]
    model = MLPRegressor(hidden_layer_sizes=(), solver="lm", alpha=0, random_state=0).fit(X, Y, weight)
    exact = np.linalg.lstsq(rows * weight[:, None] ** 0.5, Y * weight**0.5)[0]
    assert_allclose(np.append(model.coefs_[0], model.intercepts_[0]), exact, atol=1e-7)


@needs_two_cores
def test_levenberg_marquardt_gives_the_same_bits_on_any_number_of_threads():
    assert_array_equal(*(MLPRegressor(solver="lm", n_jobs=n_jobs, **BRIEF).fit(X, Y).predict(X) for n_jobs in (1, -1)))


def test_what_levenberg_marquardt_cannot_fit_is_refused():
    for model, cause in [
        (MLPRegressor(hidden_layer_sizes=(64, 64)), "at most 3,000 weights, but this network has 4,545"),
        (MLPRegressor("huber"), "squared error"),
        (MLPClassifier(), "squared error"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.set_params(solver="lm").fit(X, CLASSES)


def test_lbfgs_without_a_tolerance_goes_on_while_it_gains():
    model = MLPRegressor(hidden_layer_sizes=8, activation="tanh", solver="lbfgs", alpha=0, tol=0, max_iter=2500)
    assert model.set_params(random_state=0).fit(X[:300], Y[:300]).n_iter_ == 2500


@pytest.mark.parametrize(
    ("model", "rows", "y"),
    [
        (MLPRegressor("poisson", activation="silu"), np.where(X > 0.99, 1e5, X), np.c_[Y**2, X[:, 0] ** 2]),
        (MLPClassifier(activation="tanh"), X, Y > 0),
        (MLPClassifier(activation="gelu"), np.float32(X), np.digitize(Y, np.linspace(-1, 2, 20))),
        (MLPClassifier(), X, X[:, :2] > 0),
        (MLPRegressor(), sparse.random_array((1500, 300), density=0.001, rng=0).toarray(), Y),
        (NetworkRegressor([Dense(5), Residual([LayerNorm(), Dense(5, "softplus")])]), X.reshape(-1, 2, 2), Y),
        (
            NetworkClassifier([Conv2D(3, 2, "silu", "same"), MaxPool(2), GRU(3)]),
            RNG.normal(size=(90, 5, 4, 2)),
            CLASSES[:90],
        ),
    ],
)
def test_the_jacobian_of_one_row_is_that_of_the_model(model, rows, y):
    frozen = freeze(model.set_params(**BRIEF).fit(rows, y))
    rows = rows[:40]
    assert_allclose([frozen.jacobian(row) for row in rows], expected := model.jacobian(rows), 1e-3, 1e-6)
    out, slopes = np.empty(frozen.n_outputs), np.empty((frozen.n_outputs, rows[0].size))
    kernels.jacobian_row(frozen.packed, rows[3].ravel(), np.full(frozen.n_scratch, np.nan), out, slopes)
    assert_allclose([*out, *slopes.ravel()], [*frozen.outputs(rows[3]), *expected[3].ravel()], 1e-3, 1e-6)


def test_a_model_without_a_jacobian_says_so():
    frozen = freeze(fastperc.RBFRegressor(5).fit(X, Y))
    with pytest.raises(TypeError, match="jacobian"):
        frozen.jacobian(X[0])
    with pytest.raises(ValueError, match="jacobian"):
        kernels.jacobian_row(frozen.packed, X[0], np.empty(frozen.n_scratch), np.empty(1), np.empty((1, 4)))


def test_an_optimiser_finds_the_minimum_of_a_frozen_float32_network():
    model = MLPRegressor(activation="silu", random_state=0).fit(np.float32(X), np.square(X - 0.3).sum(axis=1))
    frozen, start, out = freeze(model), np.full(4, -0.5), np.empty(1)
    expected = minimize(lambda x: model.predict(x[None])[0], start).x
    assert_allclose(expected, 0.3, atol=0.05)
    assert_allclose(minimize(frozen.predict, start).x, expected, atol=1e-4)
    assert_allclose(minimize(frozen.predict, start, jac=lambda x: frozen.jacobian(x)[0]).x, expected, atol=1e-4)
    for row in start, np.float32(start):
        kernels.predict_row(frozen.packed, row, np.empty(frozen.n_scratch), out)
        assert out[0] == frozen.predict(row)


def test_a_compiled_loop_trains_with_its_own_loss_and_gives_an_estimator(tmp_path):
    @numba.njit
    def learn(X, y, network, parameters, scratch, gradient, adam):
        outputs = np.empty((100, 1))
        for count in range(1, 1500):
            rows = slice(count % 10 * 100, count % 10 * 100 + 100)
            kernels.network_forward(X[rows], network, parameters, scratch, outputs)
            gradient[:] = 0
            kernels.network_backward(X[rows], network, parameters, scratch, np.tanh(outputs - y[rows]), gradient)
            kernels.adam_step(parameters, gradient, adam, 0.01, count)

    layout = Layout([Dense(24, "tanh")], (4,), 1, np.float64)
    parameters, adam = layout.random_parameters(0), kernels.Adam(layout.zeros(), layout.zeros(), 0.9, 0.99, 1e-8)
    learn(X, Y[:, None], layout.network(), parameters, layout.scratch(), layout.zeros(), adam)
    fastperc.save(NetworkRegressor.from_weights(layout.layers, (4,), *layout.views(parameters)), tmp_path / "model.npz")
    model = fastperc.load(tmp_path / "model.npz")
    assert error(model) < 0.1
    assert_all_agree(model, X[:50])
    with pytest.raises(ValueError, match="outputs must be"):
        kernels.network_forward(X, layout.network(), parameters, layout.scratch(), np.empty((5, 1)))


def test_given_weights_are_used_as_they_are_and_training_goes_on_from_them():
    theirs = neural_network.MLPRegressor(hidden_layer_sizes=30, solver="lbfgs", random_state=0).fit(X + 5, 40 * Y)
    model = NetworkRegressor.from_weights([Dense(30)], (4,), theirs.coefs_, theirs.intercepts_, learning_rate_init=1e-6)
    for ours, given in zip(model.coefs_ + model.intercepts_, theirs.coefs_ + theirs.intercepts_, strict=True):
        assert_array_equal(ours, given)
    assert_allclose(model.predict(X + 5), theirs.predict(X + 5))
    assert model.partial_fit(X + 5, 40 * Y).score(X + 5, 40 * Y) == pytest.approx(theirs.score(X + 5, 40 * Y), abs=0.01)
    with pytest.raises(ValueError, match=r"shapes \[\(4, 30\), \(30, 1\)"):
        NetworkRegressor.from_weights([Dense(30)], (4,), [each.T for each in theirs.coefs_], theirs.intercepts_)


@pytest.mark.parametrize(("classes", "n_outputs"), [(["b", "a"], 1), (["b", "a"], 2), (["c", "a", "b"], 3)])
def test_given_scores_belong_to_the_classes_in_their_given_order(classes, n_outputs):
    weights = RNG.normal(size=(4, n_outputs))
    scores = np.c_[np.zeros((1500, len(classes) - n_outputs)), X @ weights]
    model = NetworkClassifier.from_weights([], (4,), [weights], [np.zeros(n_outputs)], classes)
    assert_array_equal(model.predict(X), np.array(classes)[scores.argmax(axis=1)])


@pytest.mark.parametrize(("n_rows", "offset"), [(2, 0.5), (200, 10)])
def test_training_starts_from_the_function_of_given_weights(n_rows, offset):
    x = np.random.default_rng(0).normal(size=(n_rows, 1))
    model = NetworkRegressor.from_weights([], 1, [[[2.0]]], [[1.0]], learning_rate_init=1e-9)
    for factor in 1, 50:
        model.partial_fit(x, factor * 2 * x[:, 0] + 1 + offset)
        assert_allclose(model.predict([[0], [1]]), [1, 3], atol=1e-4)


def test_given_weights_for_series_of_any_length():
    series = [X[start : start + 5 + start % 9] for start in range(60)]
    trained = NetworkClassifier([Conv1D(3, 2), GRU(4)], standardize=False, **BRIEF).fit(series, CLASSES[:60])
    given = NetworkClassifier.from_weights(trained.layers, (None, 4), trained.coefs_, trained.intercepts_)
    assert_allclose(given.predict_proba(series), trained.predict_proba(series))


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (neural_network.MLPClassifier(activation="logistic"), np.where(Y > 0, "yes", "no")),
        (neural_network.MLPClassifier((7, 5), "tanh"), CLASSES),
        (neural_network.MLPClassifier(), (X[:, :3] > 0) * 1),
        (neural_network.MLPRegressor(), np.c_[Y, Y**2]),
        (neural_network.MLPRegressor("poisson"), Y**2),
    ],
)
def test_the_mlps_of_scikit_learn_are_served(model, y):
    for rows in X[:200], np.float32(X[:200]):
        assert_all_agree(model.set_params(**BRIEF).fit(rows, y[:200]), rows)


@pytest.mark.parametrize("size", [1, 5])
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (MLPRegressor(), Y),
        (MLPRegressor("poisson", solver="sgd", learning_rate="invscaling", alpha=0.1), np.c_[Y**2, Y + 2]),
        (MLPClassifier(), np.array(["a", "b", "c"])[CLASSES]),
    ],
)
def test_the_short_way_through_partial_fit_takes_the_steps_of_the_long_one(model, y, size, monkeypatch):
    def stream():
        learner = clone(model).set_params(random_state=0, max_iter=3).fit(X[:500], y[:500])
        for start in range(500, 1200, size):
            learner.partial_fit(X[start : start + size], y[start : start + size]).predict(np.float32(X[:1]))
        answers = getattr(learner, "predict_proba", learner.predict)(np.float32(X))
        seen = pickle.loads(pickle.dumps(learner))._checkpoint.scalers.inputs.seen.table
        return [*answers.ravel(), learner.t_, learner.loss_, *learner.loss_curve_, *seen.ravel()]

    n_long, long_way = [], BatchNetwork._learn_batch
    monkeypatch.setattr(BatchNetwork, "_learn_batch", lambda *given: n_long.append(1) or long_way(*given))
    short = stream()
    assert len(n_long) < 30
    monkeypatch.setattr(BatchNetwork, "_follows", lambda *_: False)
    assert_allclose(short, stream(), 1e-4, 1e-6)


@pytest.mark.parametrize(("noise", "bound"), [(1e-2, 0.8), (1e-4, 0.5)])  # without that start, R² is 0.98
def test_a_stream_recovers_from_an_idle_start(noise, bound):
    rows, others = np.random.default_rng(0).random((2, 3000, 4))
    rows[:500] = rows[0] + noise * np.random.default_rng(1).normal(size=(500, 4))
    y, truth = (np.sin(3 * x[:, 0]) * np.exp(x[:, 1]) + x[:, 2] * x[:, 3] for x in (rows, others))
    model = MLPRegressor(random_state=0)
    for row, target in zip(rows[:, None], y[:, None], strict=True):
        model.partial_fit(row, target)
    assert not model.scaler_.pieces.size
    assert model.score(others, truth) > bound


def test_the_short_way_notices_what_has_changed():
    model = MLPRegressor(random_state=0)
    for row in range(299):
        model.partial_fit(X[row : row + 1], Y[row : row + 1])
    frozen, before, weights = freeze(model), model.predict(X), model.coefs_[0]
    for rows, y in (X[:1] * np.nan, Y[:1]), (X[:1], [np.nan]), (X[:1, :3], Y[:1]):
        with pytest.raises(ValueError, match=r"NaN|features"):
            model.partial_fit(rows, y)
    assert_array_equal(model.predict(X), before)
    with pytest.raises(ValueError, match="masked"):
        model.partial_fit(X[:1], Y[:1]).partial_fit(X[:1], np.ma.array(Y[:1], mask=True))
    assert (model.partial_fit(X[:1], Y[:1]).coefs_[0] != weights).any()
    assert frozen.predict(X[0]) == pytest.approx(before[0])
    before = model.predict(X)
    assert_allclose(model.set_params(learning_rate_init=1e-12).partial_fit(X[:1], Y[:1]).predict(X), before, 1e-6)
    model.coefs_[-1] = 0 * model.coefs_[-1]
    assert np.ptp(model.partial_fit(X[:1], Y[:1]).predict(X)) < 1e-6


@pytest.mark.parametrize("difference", [0, 1e-3, 0.1, 1])
def test_given_weights_take_a_textbook_step_however_alike_the_targets(difference):
    rng = np.random.default_rng(0)
    X, y, first, last = rng.normal(size=(2, 4)), np.array([1, 1 + difference]), *rng.normal(size=(2, 4, 4))
    plain = {"solver": "sgd", "momentum": 0.0, "alpha": 0.0, "learning_rate_init": 1e-3}
    model = NetworkRegressor.from_weights([Dense(4, "identity")], 4, [first, last[:, :1]], [np.zeros(4), [0]], **plain)
    gradient = np.outer((X @ first @ last[:, 0] - y) @ X, last[:, 0]) / 2
    assert_allclose(model.partial_fit(X, y).coefs_[0], first - 1e-3 * gradient)
