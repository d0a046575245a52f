"""What all regressors share: wild targets, and their score."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from benchmarks.workloads import wavy_problem
from fastperc import MLPRegressor, RBFRegressor, RpropRegressor
from fastperc.data.rows import Partition
from fastperc.data.wild_targets import tame_targets
from tests.estimators import each_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
each_model = each_of([kind(random_state=0) for kind in (MLPRegressor, RpropRegressor, RBFRegressor)])
X, y = wavy_problem(3000, 4, "float64")


@each_model
@pytest.mark.parametrize(("count", "value"), [(2, 500), (9, 1e9), (100, -9999)])
def test_a_few_wild_targets_cost_nothing(model, count, value):
    spoiled = np.where(np.arange(2000) < count, value, y[:2000])
    assert model.fit(X[:2000], spoiled).score(X[2000:], y[2000:]) > 0.95
    if hasattr(model, "loss_"):
        assert model.loss_ == pytest.approx(np.mean((model.predict(X[:2000]) - spoiled) ** 2) / 2)


@pytest.mark.parametrize("is_large", [X[:, 0] > 2.6, np.arange(3000) % 300 == 0], ids=["explained", "at random"])
def test_large_targets_that_may_be_real_keep_their_weight(is_large):
    rows = Partition(X, (y + 1000 * is_large)[:, None])
    assert tame_targets(rows)[0].weights().min() == 1


@each_model
def test_nines_are_a_price_only_where_a_column_singles_out_their_rows(model):
    is_dear = np.arange(3000) % 20 == 0
    prices = np.where(is_dear, 999, y)
    marked = np.column_stack([X, is_dear])
    assert model.fit(marked, prices).predict(marked[is_dear]).mean() == pytest.approx(999, rel=0.02)
    for unmarked in X, np.where(is_dear[:, None], 999, X):
        with pytest.warns(UserWarning, match="150 far values made of nines"):
            assert model.fit(unmarked, prices).score(X, y) > 0.9


@each_model
def test_score_is_scikit_learns(model):
    both = np.column_stack([y, 1e6 + X[:, 0]])[:200]
    predicted = model.fit(X[:200], both).predict(X[:200])
    for targets, weight in (both, None), (both.astype(np.float32), None), (both * 0, None), (both, np.arange(200)):
        expected = r2_score(targets.astype(float), predicted, sample_weight=weight)
        assert model.score(X[:200], targets, weight) == pytest.approx(expected)
    with pytest.raises(ValueError, match="NaN"):
        model.score(X[:200], both * np.nan)


def test_a_stream_may_start_with_many_placeholders_or_with_no_count():
    spoiled, stream = np.where(np.arange(3000) % 4 == 0, -9999, y), MLPRegressor(random_state=0)
    counts, counting = (
        np.random.default_rng(0).poisson(0.3, 3000) * (np.arange(3000) > 200),
        MLPRegressor("poisson", random_state=0),
    )
    for batch in np.split(np.arange(3000), 100):
        stream.partial_fit(X[batch], spoiled[batch])
        counting.partial_fit(X[batch], counts[batch])
    assert stream.score(X, y) > 0.5
    assert counting.predict(X).mean() == pytest.approx(0.3, abs=0.07)
    assert stream.fit(X, spoiled).score(X, y) > 0.95


def test_a_placeholder_in_a_stream_or_among_validation_rows_costs_nothing():
    spoiled, stream = np.where(np.arange(3000) % 1000 == 700, -9999, y), MLPRegressor(random_state=0)
    for batch in np.split(np.arange(3000), 100):
        stream.partial_fit(X[batch], spoiled[batch])
    assert stream.score(X, y) > 0.7
    watched = MLPRegressor(random_state=0).fit(X[:2000], spoiled[:2000], X_val=X[2000:], y_val=spoiled[2000:])
    assert watched.score(X, y) > 0.95
    assert watched.loss_ == pytest.approx(np.mean((watched.predict(X[:2000]) - spoiled[:2000]) ** 2) / 2)
