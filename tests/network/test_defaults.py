"""What the networks get right without being told anything."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris, load_wine, make_blobs, make_classification, make_moons
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.metrics import average_precision_score, log_loss, recall_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.datasets import read_numbers, read_table
from fastperc import MLPClassifier, MLPRegressor, RpropClassifier, RpropRegressor, TableEncoder
from tests.datasets import needs_data

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning")
each_classifier = pytest.mark.parametrize("kind", [RpropClassifier, MLPClassifier])
each_regressor = pytest.mark.parametrize("kind", [RpropRegressor, MLPRegressor])
RIDGE = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-2, 4, 13)))
SQUARE, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def held_out(model, X, y, measure=lambda model, X, y: model.score(X, y), encode=False):
    """The mean over six splits."""
    results = []
    for seed in range(6):
        train, test, y_train, y_test = train_test_split(X, y, random_state=seed)
        pipeline = make_pipeline(TableEncoder() if encode else None, clone(model))
        results.append(measure(pipeline.fit(train, y_train), test, y_test))
    return np.mean(results)


@each_regressor
@pytest.mark.parametrize("n_rows", [1000, 6000])
def test_a_weak_signal_in_noise(kind, n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 5000, 20))
    y = 0.5 * X[:, 0] + rng.normal(size=len(X))
    ours, ridge = (
        model.fit(X[:n_rows], y[:n_rows]).score(X[n_rows:], y[n_rows:]) for model in (kind(random_state=0), RIDGE)
    )
    assert ours > ridge - 0.05


@each_regressor
def test_diabetes(kind):
    X, y = load_diabetes(return_X_y=True)
    assert held_out(kind(random_state=0), X, y) > held_out(RIDGE, X, y) - 0.05


@needs_data
@each_regressor
@pytest.mark.parametrize("name", ["breast_tumor", "cholesterol", "pbc", "servo", "cpu"])
def test_noisy_and_clean_tables_of_numbers(kind, name):
    least = {"servo": 0.8, "cpu": 0.88}.get(name) or held_out(RIDGE, *read_table(name), encode=True) - 0.06
    assert held_out(kind(random_state=0), *read_table(name), encode=True) > least


@needs_data
@each_classifier
@pytest.mark.parametrize("name", ["german_credit", "heart_cleveland"])
def test_probabilities_are_as_good_as_logistic_regressions(kind, name):
    def loss(model, X, y):
        return log_loss(y, model.predict_proba(X))

    peer = make_pipeline(StandardScaler(), LogisticRegressionCV(cv=3, scoring="neg_log_loss"))
    ours, theirs = (held_out(model, *read_table(name), loss, encode=True) for model in (kind(random_state=0), peer))
    assert ours < theirs + 0.04  # a constant is 0.09 and 0.3 behind


def rare_class(n_rows, seed):
    X, y = np.random.default_rng(seed).normal(size=(n_rows, 20)).astype(np.float32), np.arange(n_rows) % 1000 == 0
    X[y, :3] += 1.5
    return X, y


@each_classifier
def test_a_rare_class_is_ranked_as_by_logistic_regression(kind):
    (X, y), (X_test, y_test) = rare_class(50_000, 0), rare_class(200_000, 1)
    models = kind(random_state=0), LogisticRegression()
    ours, theirs = (average_precision_score(y_test, model.fit(X, y).predict_proba(X_test)[:, 1]) for model in models)
    assert ours > 0.7 * theirs  # a constant has 0.005 of it


def test_a_rare_class_that_stands_apart_outweighs_the_decay():
    recalls = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(250_200, 12)).astype(np.float32)
        y = (2 * X[:, 0] + X[:, 1] + rng.logistic(size=len(X)) > 0).astype(int)
        y[-250:] = 2
        X[-250:, 5] += 7
        recalls.append(MLPClassifier(random_state=seed).fit(X[:-200], y[:-200]).score(X[-200:], y[-200:]))
    assert np.mean(recalls) > 0.8


@needs_data
@each_classifier
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_rare_class_of_a_table_is_ranked_and_recalled(kind, class_weight):
    X, y = read_numbers("adult")
    X, y, odd = X.astype(np.float32), y == max(y), np.arange(len(y)) % 2 == 1
    kept = odd & (~y | (np.random.default_rng(0).random(len(y)) < 0.038))
    models = kind(class_weight=class_weight, random_state=0), LogisticRegression(class_weight=class_weight)
    pipelines = [make_pipeline(StandardScaler(), model).fit(X[kept], y[kept]) for model in models]
    ours, theirs = (average_precision_score(y[~odd], pipeline.predict_proba(X[~odd])[:, 1]) for pipeline in pipelines)
    assert ours > 0.85 * theirs
    ours, theirs = (recall_score(y[~odd], pipeline.predict(X[~odd])) for pipeline in pipelines)
    assert ours > max(theirs - 0.12, theirs / 3)


@each_regressor
def test_two_periods_of_a_sine(kind):
    x = np.linspace(0, 4 * np.pi, 100)[:, None]
    assert min(kind(random_state=seed).fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) for seed in range(5)) > 0.95


@each_classifier
@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic"])
def test_xor_and_deep_layers_with_any_activation(kind, activation):
    solved = [kind(activation=activation, random_state=seed).fit(SQUARE, XOR).score(SQUARE, XOR) for seed in range(20)]
    assert solved.count(1) >= 19
    iris = load_iris(return_X_y=True)
    assert min(kind((32,) * 4, activation, random_state=seed).fit(*iris).score(*iris) for seed in range(3)) > 0.95


@each_classifier
def test_coarse_columns_and_resampled_rows(kind):
    rng = np.random.default_rng(0)
    bits = rng.integers(2, size=(1200, 5))
    assert kind(random_state=0).fit(bits, bits.sum(axis=1) % 2).score(bits, bits.sum(axis=1) % 2) == 1
    X = rng.normal(size=(300, 20))
    y = X[:, 0] + rng.logistic(size=300) > 0
    once, thrice = (kind(random_state=0).fit(X.repeat(copies, axis=0), y.repeat(copies)) for copies in (1, 3))
    fresh = rng.normal(size=(5000, 20))
    labels = fresh[:, 0] + rng.logistic(size=5000) > 0
    assert (
        log_loss(labels, thrice.predict_proba(fresh)) < log_loss(labels, once.predict_proba(fresh)) + 0.02 < np.log(2)
    )


@each_classifier
def test_the_choice_ignores_the_units_of_columns_and_weights(kind):
    X, y = make_moons(300, noise=0.3, random_state=0)
    model = kind(random_state=0).fit(X, y)
    assert_array_equal(clone(model).fit(X * 2.0**-14, y).predict_proba(X * 2.0**-14), model.predict_proba(X))
    assert_allclose(clone(model).fit(X, y, np.full(300, 2.0**-20)).predict_proba(X), model.predict_proba(X), atol=0.05)


def test_a_number_skips_rprops_choice():
    X, y = make_moons(300, noise=0.3, random_state=0)
    model = RpropClassifier(random_state=0).fit(X, y)
    assert_array_equal(clone(model).set_params(alpha=model.alpha_).fit(X, y).predict_proba(X), model.predict_proba(X))


@needs_data
@each_regressor
def test_one_wild_cell(kind):
    train, test, y_train, y_test = train_test_split(*read_numbers("concrete"), random_state=0)
    models = [kind(random_state=seed) for seed in range(3)]
    clean = np.mean([model.fit(train, y_train).score(test, y_test) for model in models])
    train[5, 0], model = 1e9, models[0]
    assert np.mean([model.fit(train, y_train).score(test, y_test) for model in models]) > clean - 0.02
    assert model.loss_ == pytest.approx(np.mean((model.predict(train) - y_train) ** 2) / 2)


@each_regressor
def test_a_warm_start_wakes_a_column_or_a_target_that_was_constant(kind):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = np.sin(X[:, 0]) + X[:, 1]
    cold = kind(random_state=0).fit(X, y).score(X, y)
    for first in (X * [1, 0, 1], y), (X, 0 * y + 4):
        assert kind(warm_start=True, random_state=0).fit(*first).fit(X, y).score(X, y) > cold - 0.01


@each_classifier
def test_a_warm_start_wakes_a_column_of_a_classifier(kind):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = X[:, 1] + 0.2 * X[:, 0] > 0
    cold = kind(random_state=0).fit(X, y).score(X, y)
    assert kind(warm_start=True, random_state=0).fit(X * [1, 0, 1], y).fit(X, y).score(X, y) > cold - 0.01


@each_classifier
def test_untransformed_validation_rows_in_a_pipeline_are_refused(kind):
    X, X_val, y, y_val = train_test_split(*load_wine(return_X_y=True), random_state=0)
    for first in StandardScaler(), TableEncoder():
        with pytest.raises(ValueError, match="transform_input"):
            make_pipeline(first, kind(), transform_input=None).fit(
                X,
                y,
                **{f"{kind.__name__.lower()}__{name}": value for name, value in (("X_val", X_val), ("y_val", y_val))},
            )
    with config_context(enable_metadata_routing=True):
        network = kind(random_state=0).set_fit_request(X_val=True, y_val=True)
        pipeline = make_pipeline(StandardScaler(), network, transform_input=["X_val"])
        assert pipeline.fit(X, y, X_val=X_val, y_val=y_val).score(X_val, y_val) > 0.95


@each_classifier
def test_weights_can_be_replaced_but_not_changed_in_place(kind):
    X, y = load_iris(return_X_y=True)
    model, other = kind(random_state=0).fit(X, y), kind(random_state=1).fit(X[::2], y[::2])
    with pytest.raises(ValueError, match="read-only"):
        model.coefs_[0][0] = 0
    model.coefs_, model.intercepts_[:] = other.coefs_, other.intercepts_
    assert_allclose(model.predict_proba(X), other.predict_proba(X), atol=1e-9)
    model.coefs_ = other.coefs_[1:]
    with pytest.raises(ValueError, match="must have the shapes"):
        model.predict(X)


@pytest.mark.parametrize("kind", [RpropClassifier, MLPClassifier, RpropRegressor, MLPRegressor])
def test_a_size_that_cannot_fit_is_refused(kind):
    with pytest.raises(ValueError, match="too large"):
        kind(hidden_layer_sizes=10**9).fit(SQUARE, XOR)


@pytest.mark.parametrize("seed", range(3))
def test_a_faint_signal_does_not_give_a_constant(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50_000, 5)).astype(np.float32)
    model = MLPRegressor(random_state=seed).fit(X, X[:, 0] + 10 * rng.normal(size=50_000))
    assert model.score(X, X[:, 0]) > 0.7


def test_patterns_that_brief_trials_miss():
    X = np.random.default_rng(0).uniform(0, 4, (3000, 2)).astype(np.float32)
    y = X.astype(int).sum(axis=1) % 2
    for kind, n_rows, least in (MLPClassifier, 1600, 0.95), (RpropClassifier, 1000, 0.75):
        assert kind(random_state=0).fit(X[:n_rows], y[:n_rows]).score(X[2000:], y[2000:]) > least
    X, y = make_blobs(2400, 20, centers=400, cluster_std=2, random_state=0)
    assert MLPClassifier(max_iter=100, random_state=0).fit(X[:1600], y[:1600]).score(X[1600:], y[1600:]) > 0.9


@pytest.mark.parametrize("n_copies", [3, 5])
def test_copies_of_rows_do_not_pass_for_clean_data(n_copies):
    X, y = make_classification(2000, flip_y=0.3, random_state=0)
    once, copies = np.arange(600), np.repeat(np.arange(600), n_copies)
    scores = [MLPClassifier(random_state=0).fit(X[rows], y[rows]).score(X[600:], y[600:]) for rows in (once, copies)]
    assert scores[1] > scores[0] - 0.03


def test_later_rows_of_a_trend_can_validate():
    windows = np.lib.stride_tricks.sliding_window_view(np.exp(np.linspace(0, 6, 1000)), 6)
    X, y = windows[:, :5], windows[:, 5]
    assert (
        MLPRegressor(random_state=0).fit(X[:600], y[:600], X_val=X[600:], y_val=y[600:]).score(X[600:], y[600:]) > 0.9
    )


def test_no_seed_learns_a_noisy_table_by_heart():
    rng = np.random.default_rng(2)
    X = np.column_stack([rng.normal(size=(9000, 6)), rng.random((9000, 10)) < 0.25]).astype(np.float32)
    y = X[:, 0] * 1.4 + X[:, 1] + X[:, 6:9].sum(axis=1) + rng.normal(size=9000) / 2 > 1
    models = (MLPClassifier(random_state=seed).fit(X[:3000], y[:3000]) for seed in range(20))
    assert max(log_loss(y[3000:], model.predict_proba(X[3000:])) for model in models) < 0.26


def test_noisy_labels_do_not_silence_a_rare_clean_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15_000, 10))
    Y = np.column_stack([X[:, :4] / 2 + rng.logistic(size=(len(X), 4)) > 0, X[:, 5] > 2.05]).astype(int)
    model = MLPClassifier(random_state=0).fit(X[:5000], Y[:5000])
    assert recall_score(Y[5000:, -1], model.predict(X[5000:])[:, -1]) > 0.6
    assert log_loss(Y[5000:, 0], model.predict_proba(X[5000:])[:, 0]) < 0.69


def test_a_rare_flag_of_large_effect_is_learned_without_the_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(33_000, 8))
    X[:, 5] = rng.random(len(X)) < 0.002
    y = X[:, 0] + rng.normal(size=len(X)) + 20 * X[:, 5]
    assert MLPRegressor(random_state=0).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.6


@each_regressor
def test_the_unit_of_one_target_changes_nothing(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 8))
    Y = np.column_stack([X[:, 0] + X[:, 1] ** 2, X[:, 2] * X[:, 3]]) + rng.normal(size=(2000, 2)) * [2, 0.1]
    one, other = (kind(random_state=0).fit(X, Y * units).predict(X) / units for units in ([1, 1], [1, 2**17]))
    assert_array_equal(one, other)
