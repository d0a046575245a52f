"""What held-out rows decide, and which rows those are."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

from benchmarks.datasets import read_series
from fastperc import MLPClassifier, MLPRegressor, NetworkClassifier, RpropClassifier
from fastperc.layers import Conv1D, GlobalAveragePool, MaxPool
from tests.datasets import needs_data
from tests.estimators import needs_two_cores

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_rare_flag_that_decides_the_label(rng):
    X = rng.normal(size=(20_000, 10))
    X[:, 9] = np.arange(20_000) < 100
    y = (rng.random(20_000) < 0.15) | (X[:, 9] > 0)
    assert MLPClassifier(random_state=0).fit(X, y).predict_proba(X[:100])[:, 1].mean() > 0.9


def test_a_faint_signal_in_a_rare_class_is_ranked_on_every_seed():
    areas = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(23_000, 30))
        y = X[:, 0] - 5 + rng.logistic(size=len(X)) > 0
        models = MLPClassifier(random_state=seed), LogisticRegression()
        areas.append([roc_auc_score(y[3000:], m.fit(X[:3000], y[:3000]).predict_proba(X[3000:])[:, 1]) for m in models])
    ours, theirs = np.transpose(areas)
    assert (ours != 0.5).all()
    assert ours.mean() > theirs.mean() - 0.05


@pytest.mark.parametrize("seed", range(3))
def test_claims_are_ranked_and_add_up(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60_000, 10))
    has_claim = rng.random(len(X)) < 0.03 * np.exp(0.7 * X[:, 0])
    y = has_claim * rng.lognormal(7, 1.2, len(X))
    predicted = MLPRegressor(random_state=seed).fit(X[:40_000], y[:40_000]).predict(X[40_000:])
    assert roc_auc_score(has_claim[40_000:], predicted) > roc_auc_score(has_claim[40_000:], X[40_000:, 0]) - 0.05
    assert predicted.mean() == pytest.approx(y[:40_000].mean(), rel=0.2)


@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(2)])
def test_a_trend_goes_on(cv, rng):
    time = np.arange(1000)
    windows = sliding_window_view(0.05 * time + np.sin(time / 4) + 0.1 * rng.normal(size=1000), 25)
    model = MLPRegressor(cv=cv, random_state=0).fit(windows[:683, :-1], windows[:683, -1])
    assert root_mean_squared_error(windows[683:, -1], model.predict(windows[683:, :-1])) < 1.2


def test_a_noiseless_formula(rng):
    X = rng.uniform(-1, 1, (3000, 4))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.exp(X[:, 3] / 2)
    assert MLPRegressor(random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 1 - 0.02**2


@pytest.mark.parametrize("kind", [MLPClassifier, RpropClassifier])
@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3)])
def test_the_rows_of_a_customer_are_held_out_together(kind, cv, rng):
    customers, groups = rng.normal(size=(3600, 10)), np.arange(600).repeat(12)
    y = customers[:, 0] + rng.logistic(size=3600) > 0
    X = customers[groups] + 0.02 * rng.normal(size=(7200, 10))
    model = kind(cv=cv, random_state=0).fit(X, y[groups], groups=groups.astype(str))
    assert log_loss(y[600:], model.predict_proba(customers[600:])) < 0.65


@needs_data
def test_a_small_set_of_series_gets_enough_steps():
    layers = [Conv1D(16, 7), MaxPool(2), Conv1D(32, 5), GlobalAveragePool()]
    train, test = (read_series("gun_point", part) for part in ("train", "test"))
    assert np.mean([NetworkClassifier(layers, random_state=seed).fit(*train).score(*test) for seed in range(3)]) > 0.93


@needs_two_cores
def test_folds_on_several_cores_give_the_same_bits(rng):
    X = rng.normal(size=(500, 5))
    y = X[:, 0] + rng.normal(size=500)
    assert_array_equal(*(MLPRegressor(n_jobs=n_jobs, random_state=0).fit(X, y).predict(X) for n_jobs in (1, 2)))


def test_groups_and_splits_that_do_not_fit_are_named(rng):
    X, y = rng.normal(size=(100, 2)), np.arange(100) % 2
    with pytest.raises(ValueError, match="groups has shape"):
        MLPClassifier().fit(X, y, groups=y[1:])
    with pytest.raises(ValueError, match="no split"):
        MLPClassifier(cv=iter([])).fit(X, y)


def test_a_steady_fit_that_held_out_rows_cut_short_says_so():
    X, y = np.split(np.random.default_rng(0).normal(size=(300, 21)), [20], axis=1)
    model = MLPRegressor(learning_rate_init=0.01, random_state=0).fit(X, y.ravel())
    assert (model.stop_reason_, model.n_iter_ < 20) == ("early_stopping", True)
