"""What all regressors share: every target counts, and their score."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance, r2_score

from benchmarks.workloads import wavy_problem
from fastperc import MLPRegressor, RBFRegressor, RpropRegressor
from tests.estimators import each_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
NETWORKS = [MLPRegressor(random_state=0), RpropRegressor(random_state=0)]
each_model = each_of([*NETWORKS, RBFRegressor(random_state=0)])
X, y = wavy_problem(3000, 4, "float64")


@each_model
@pytest.mark.parametrize("value", [1e6, -99])
def test_far_targets_that_a_column_explains_are_predicted_without_a_warning(model, value):
    with warnings.catch_warnings(action="error", category=UserWarning):
        model.fit(X, np.where(X[:, 0] > 1.5, value, y))
    assert np.median(model.predict(X[X[:, 0] > 1.8])) == pytest.approx(value, rel=0.1)


def test_a_stream_learns_the_prices_that_a_flag_marks():
    is_dear, stream = np.arange(3000) % 20 == 0, MLPRegressor(random_state=0)
    marked, prices = np.column_stack([X, is_dear]), np.where(is_dear, 999, y)
    for batch in np.split(np.arange(3000), 100) * 3:
        stream.partial_fit(marked[batch], prices[batch])
    assert stream.predict(marked[is_dear]).mean() == pytest.approx(999, rel=0.05)


@each_model
@pytest.mark.parametrize("value", [9999, 9998])
def test_a_handful_of_far_targets_count_and_are_pointed_out(model, value):
    spoiled = np.where(np.arange(3000) % 300 == 0, value, y)
    with pytest.warns(UserWarning, match=r"10 of the 3000 rows.*huber") as caught:
        model.fit(X, spoiled)
    assert sum("huber" in str(each.message) for each in caught) == 1
    assert model.predict(X).mean() == pytest.approx(spoiled.mean(), rel=0.5)


@each_of(NETWORKS)
@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
@pytest.mark.parametrize(("count", "value"), [(3, 500), (4, 500), (10, 9998), (9, 1e9), (30, -9999)])
def test_far_targets_cost_a_robust_loss_nothing(model, loss, count, value):
    spoiled = np.where(np.arange(2000) < count, value, y[:2000])
    least = 0.95 if loss == "huber" else 0.9
    assert model.set_params(loss=loss).fit(X[:2000], spoiled).score(X[2000:], y[2000:]) > least


@each_of(NETWORKS)
@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_amounts_are_fitted_as_by_the_true_generalised_linear_model(model, loss, power):
    rng, mean = np.random.default_rng(0), np.exp(X[:, 0] / 2 - X[:, 1] / 3)
    amounts = 1000 * rng.gamma(rng.poisson(mean) if power < 2 else 2, 1 if power < 2 else mean / 2)
    model.set_params(loss=loss).fit(X[:2000], amounts[:2000])
    peer = TweedieRegressor(power=power, alpha=0, link="log").fit(X[:2000], amounts[:2000])
    ours, theirs = (mean_tweedie_deviance(amounts[2000:], m.predict(X[2000:]), power=power) for m in (model, peer))
    assert ours < 1.06 * theirs  # a constant has 1.2 to 1.6 times as much
    assert_allclose(model.loss_, mean_tweedie_deviance(amounts[:2000], model.predict(X[:2000]), power=power) / 2, 1e-4)


@each_model
def test_score_is_scikit_learns(model):
    both = np.column_stack([y, 1e6 + X[:, 0]])[:200]
    predicted = model.fit(X[:200], both).predict(X[:200])
    for targets, weight in (both, None), (both.astype(np.float32), None), (both * 0, None), (both, np.arange(200)):
        expected = r2_score(targets.astype(float), predicted, sample_weight=weight)
        assert model.score(X[:200], targets, weight) == pytest.approx(expected)
    with pytest.raises(ValueError, match="NaN"):
        model.score(X[:200], both * np.nan)


def test_a_stream_may_start_with_no_count():
    counts = np.random.default_rng(0).poisson(0.3, 3000) * (np.arange(3000) > 200)
    stream = MLPRegressor("poisson", random_state=0)
    for batch in np.split(np.arange(3000), 100):
        stream.partial_fit(X[batch], counts[batch])
    assert stream.predict(X).mean() == pytest.approx(0.3, abs=0.07)
