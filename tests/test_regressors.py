"""What all regressors share: wild targets, and their score."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from benchmarks.workloads import wavy_problem
from fastperc import MLPRegressor, RBFRegressor, RpropRegressor
from fastperc.runtime.rows import Partition
from fastperc.runtime.wild_targets import tame_targets
from tests.estimators import each_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
each_model = each_of([kind(random_state=0) for kind in (MLPRegressor, RpropRegressor, RBFRegressor)])
X, y = wavy_problem(3000, 4, "float64")


@each_model
@pytest.mark.parametrize(("count", "value"), [(1, 1e9), (12, -9999)])
def test_a_few_wild_targets_cost_nothing(model, count, value):
    spoiled = np.where(np.arange(2000) < count, value, y[:2000])
    assert model.fit(X[:2000], spoiled).score(X[2000:], y[2000:]) > 0.95
    if hasattr(model, "loss_"):
        assert model.loss_ == pytest.approx(np.mean((model.predict(X[:2000]) - spoiled) ** 2) / 2)


@pytest.mark.parametrize(
    "is_large",
    [X[:, 0] > 2.6, abs(X[:, 0]) > 2.9, abs(X[:, 0]) < 0.006, X[:, 0] * X[:, 1] > 3.6, np.arange(3000) % 20 == 0],
    ids=["a tail", "both tails", "a slit", "two corners", "many"],
)
def test_large_targets_that_are_a_part_of_the_data_keep_their_weight(is_large):
    rows = Partition(X, (y + 1000 * is_large)[:, None])
    assert tame_targets(rows)[0] is rows


@each_model
def test_score_is_scikit_learns(model):
    both = np.column_stack([y, 1e6 + X[:, 0]])[:200]
    predicted = model.fit(X[:200], both).predict(X[:200])
    for targets, weight in (both, None), (both.astype(np.float32), None), (both * 0, None), (both, np.arange(200)):
        expected = r2_score(targets.astype(float), predicted, sample_weight=weight)
        assert model.score(X[:200], targets, weight) == pytest.approx(expected)
    with pytest.raises(ValueError, match="NaN"):
        model.score(X[:200], both * np.nan)
