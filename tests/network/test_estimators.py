import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_wine, make_multilabel_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, recall_score

from benchmarks.datasets import PROBEN1, read_fann, read_proben1
from benchmarks.workloads import network_problem
from fastperc import Rprop, RpropClassifier, RpropRegressor, reference
from fastperc.network.training.rprop import VARIANTS
from tests.datasets import needs_data

X, y = network_problem((600, 6, 3), "float64")
SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("blocks", ["small", "real"])
def test_training_is_rprop_on_the_reference_gradient(variant, blocks, request):
    if blocks == "small":
        request.getfixturevalue("small_blocks")
    settings = {"alpha": 0.5, "variant": variant, "standardize": False, "n_iter_no_change": None, "random_state": 0}
    # Steps of 1e-300 move nothing, which shows the weights that training starts from.
    start = RpropClassifier((7, 5), "tanh", step_init=1e-300, max_iter=1, **settings).fit(X, y)
    weights, biases = ([array.copy() for array in part] for part in (start.coefs_, start.intercepts_))
    optimisers, losses = [Rprop(array, variant, step_init=0.01) for array in weights + biases], []
    for _ in range(21):
        loss, for_weights, for_biases = reference.loss_and_gradient(X, y, weights, biases, "tanh", "softmax")
        losses.append(loss / len(y))
        objective = loss + 0.25 * sum((matrix**2).sum() for matrix in weights)
        decayed = [gradient + 0.5 * matrix for gradient, matrix in zip(for_weights, weights, strict=True)]
        for optimiser, gradient in zip(optimisers, decayed + for_biases, strict=True):
            optimiser.step(gradient, objective)
    model = RpropClassifier((7, 5), "tanh", max_iter=20, **settings).fit(X, y)
    assert_allclose(model.history_["loss"], losses[1:], rtol=1e-4)


def test_xor_for_nearly_every_seed():
    solved = [
        RpropClassifier(random_state=seed).fit(SQUARE, [0, 1, 1, 0]).score(SQUARE, [0, 1, 1, 0]) for seed in range(100)
    ]
    assert solved.count(1) >= 95


def test_three_epochs_warn_and_still_predict():
    x = np.linspace(0, 6, 25)[:, None]
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        model = RpropRegressor(max_iter=3).fit(x, np.sin(2 * x[:, 0]))
    assert (model.n_iter_, len(model.history_), model.stop_reason_) == (3, 3, "max_iter")
    assert np.isfinite(model.predict(x)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distant_inputs_and_targets_fit_as_well_as_standardised_ones(dtype):
    target = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    near = RpropRegressor(random_state=0).fit(X, target).score(X, target)
    far = (X + 1e4).astype(dtype), 50 * target + 4000
    assert RpropRegressor(random_state=0).fit(*far).score(*far) > near - 0.01 > 0.95


def test_probability_columns_follow_classes():
    labels = np.where(np.sort(X[:, 0]) < 0, "control", "cancer")
    model = RpropClassifier(early_stopping=True, random_state=0).fit(np.sort(X[:, :1], axis=0), labels)
    assert model.classes_.tolist() == ["cancer", "control"]
    assert_array_equal(model.predict_proba([[2], [-2]]).round(), [[1, 0], [0, 1]])


@pytest.mark.parametrize("early_stopping", [False, True])
def test_a_class_of_one_row_and_four_rows_in_all(early_stopping):
    model = RpropClassifier(early_stopping=early_stopping, random_state=0)
    assert model.fit(SQUARE, [0, 0, 1, 2]).score(SQUARE, [0, 0, 1, 2]) == 1
    assert len(model.fit(X, np.append(y[1:], 7)).classes_) == 4


def test_constants_and_wild_inputs_stay_finite():
    constant = np.c_[X, np.full(len(X), 3.3)]
    wild = np.array([[1e6] * 7, [-1e6] * 7])
    for activation in "relu", "tanh", "logistic":
        assert_allclose(RpropClassifier(activation=activation).fit(constant, y).predict_proba(wild).sum(axis=1), 1)
        assert_allclose(RpropRegressor(activation=activation).fit(constant, np.full(len(X), 4.2)).predict(wild), 4.2)


@pytest.mark.parametrize("hidden", [(), (20,), (9, 5)])
@pytest.mark.parametrize("standardize", [True, False])
def test_coefs_apply_to_x_as_given_and_loss_is_theirs(hidden, standardize):
    raw, weight = X * np.arange(1, 7) + 5, 1 + np.arange(len(X)) % 3
    settings = {"standardize": standardize, "max_iter": 60, "n_iter_no_change": None, "random_state": 0}
    targets = np.c_[100 * X[:, 0] ** 2, X[:, 1] + 7]
    regressor = RpropRegressor(hidden, **settings).fit(raw, targets, weight)
    predicted = reference.forward(raw, regressor.coefs_, regressor.intercepts_, "relu")[-1]
    assert_allclose(regressor.predict(raw), predicted, atol=1e-9)
    assert regressor.loss_ == pytest.approx(np.average(((predicted - targets) ** 2).sum(axis=1), weights=weight) / 2)
    for labels in y, y > 0:
        classifier = RpropClassifier(hidden, **settings).fit(raw, labels, weight)
        assert classifier.loss_ == pytest.approx(log_loss(labels, classifier.predict_proba(raw), sample_weight=weight))


def test_early_stopping_returns_the_best_weights():
    model = RpropClassifier(alpha=0, random_state=0).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    curve = model.history_["validation_loss"]
    assert model.stop_reason_ == "early_stopping"
    assert log_loss(y[200:], model.predict_proba(X[200:])) == pytest.approx(curve.min())
    assert curve.min() == curve[model.best_iter_ - 1] < curve[-1]
    assert model.loss_ == pytest.approx(log_loss(y[:200], model.predict_proba(X[:200])))


def test_bad_validation_rows_are_named():
    for X_val, y_val, cause in [
        (X, None, "together"),
        (X, y + 1, "outside"),
        (X * np.nan, y, "NaN"),
        (X[:, :2], y, "2 features"),
    ]:
        with pytest.raises(ValueError, match=cause):
            RpropClassifier().fit(X, y, X_val=X_val, y_val=y_val)


def test_several_labels():
    X, Y = make_multilabel_classification(200, n_classes=4, random_state=0)
    model = RpropClassifier(alpha=1, random_state=0).fit(X, Y)
    assert model.score(X, Y) > 0.95
    assert_array_equal(model.predict_proba(X) > 0.5, model.predict(X))
    with pytest.raises(ValueError, match="0 and 1"):
        model.fit(X, 2 * Y)


def test_weights_and_decay_have_their_effect():
    rare = y == 0
    rare[np.flatnonzero(rare)[20:]] = False
    plain, balanced = (RpropClassifier(class_weight=kind, random_state=0).fit(X, rare) for kind in (None, "balanced"))
    assert recall_score(rare, balanced.predict(X)) > recall_score(rare, plain.predict(X)) + 0.3
    free, decayed = (RpropClassifier(alpha=alpha, random_state=0).fit(X, y).coefs_[0] for alpha in (0, 10))
    assert abs(decayed).sum() < abs(free).sum() / 3
    wine = load_wine(return_X_y=True)
    assert RpropClassifier(random_state=0).fit(*wine, np.full(178, 1 / 178)).score(*wine) == 1


@pytest.mark.parametrize("variant", ["rprop+", "irprop+"])
def test_warm_start_goes_on_exactly(variant):
    whole = RpropClassifier(max_iter=40, n_iter_no_change=None, variant=variant, random_state=0)
    half = clone(whole).set_params(max_iter=20, warm_start=True).fit(X, y)
    resumed = pickle.loads(pickle.dumps(half)).fit(X, y)
    assert_array_equal(resumed.history_["loss"], whole.fit(X, y).history_["loss"][20:])
    with pytest.raises(ValueError, match="other classes"):
        half.fit(X, y + 1)
    with pytest.raises(ValueError, match="other layer sizes"):
        half.set_params(hidden_layer_sizes=3).fit(X, y)


@needs_data
def test_proben1():
    errors = [
        1 - RpropClassifier(random_state=0).fit(*train).score(*test) for train, _, test in map(read_proben1, PROBEN1)
    ]
    assert np.mean(errors) < 0.16


@needs_data
@pytest.mark.parametrize("name", ["parity8.train", "two-spiral.train"])
def test_parity_and_spirals_with_the_documented_settings(name):
    X, y = read_fann(name)
    for seed in range(5):
        model = RpropClassifier((64, 64), "tanh", alpha=0, n_iter_no_change=None, max_iter=3000, random_state=seed)
        assert model.fit(X, y).score(X, y) == 1


def test_validation_rows_take_the_class_weights_of_the_training_rows():
    model = RpropClassifier(class_weight="balanced", random_state=0).fit(X, y, X_val=X[y > 0], y_val=y[y > 0])
    weight = 1 / np.bincount(y)[y[y > 0]]
    expected = log_loss(y[y > 0], model.predict_proba(X[y > 0]), sample_weight=weight, labels=range(3))
    assert model.history_["validation_loss"].min() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_limits_that_mean_never():
    assert RpropClassifier(max_iter=30, n_iter_no_change=2**63 - 1).fit(X, y).n_iter_ == 30
    assert RpropClassifier(max_iter=2**63 - 1).fit(X, y).stop_reason_ == "converged"
