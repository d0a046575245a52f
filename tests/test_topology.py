from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks.workloads import linear_problem
from fastperc import Perceptron, RpropClassifier, RpropRegressor, TableEncoder, TopologySearch
from fastperc.network.training import decay
from tests.estimators import needs_two_cores


def noisy_xor(seed):
    rng = np.random.default_rng(seed)
    corners = rng.integers(2, size=(600, 2))
    return corners + rng.normal(0, 0.22, corners.shape), corners.sum(axis=1) == 1


@pytest.mark.parametrize("seed", range(3))
def test_picks_a_network_as_small_as_the_problem(seed):
    search = TopologySearch(RpropClassifier(), random_state=seed)
    assert sum(search.fit(*linear_problem(800, 5)).best_params_["hidden_layer_sizes"]) <= 4
    assert 2 <= sum(search.fit(*noisy_xor(seed)).best_params_["hidden_layer_sizes"]) <= 16
    assert search.score(*noisy_xor(99)) > 0.94
    assert search.cv_results_["n_folds"][0] == 2  # no hidden layer is hopeless


def test_scores_are_cross_validation_and_the_rule_is_one_standard_error():
    X, y = noisy_xor(0)
    search = TopologySearch(RpropClassifier(random_state=1), cv=StratifiedKFold(4), scoring="neg_log_loss").fit(X, y)
    results = search.cv_results_
    scores = cross_val_score(search.best_estimator_, X, y, cv=search.cv, scoring="neg_log_loss")
    assert_array_equal([results[f"split{fold}_test_score"][search.best_index_] for fold in range(4)], scores)
    table = pd.DataFrame(results).query("n_folds == 4")
    best = table.loc[table.mean_test_score.idxmax()]
    good = table[table.mean_test_score >= best.mean_test_score - best.sem_test_score]
    assert search.best_index_ == good.n_weights.idxmin()


@needs_two_cores
def test_same_result_on_any_number_of_threads():
    X, y = noisy_xor(0)
    one, many = (TopologySearch(RpropClassifier(), n_jobs=n, random_state=0).fit(X, y) for n in (1, -1))
    assert_array_equal(one.cv_results_["mean_test_score"], many.cv_results_["mean_test_score"])
    assert_array_equal(one.predict_proba(X), many.predict_proba(X))


def test_a_pipeline_a_frame_a_regressor_and_groups():
    x = np.linspace(-3, 3, 300)
    frame = pd.DataFrame({"x": x, "kind": ["a", "b"] * 150})
    search = TopologySearch(
        make_pipeline(TableEncoder(), RpropRegressor()), max_layers=1, max_units=12, cv=GroupKFold(3)
    )
    search.set_params(random_state=0).fit(frame, abs(x), groups=np.arange(300) % 7)
    sizes = [params["rpropregressor__hidden_layer_sizes"] for params in search.cv_results_["params"]]
    assert sizes == [(), (2,), (4,), (8,), (12,)]
    assert search.score(frame, abs(x)) > 0.98


def test_only_networks_have_a_topology():
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        TopologySearch(Perceptron()).fit(*noisy_xor(0))
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        TopologySearch(make_pipeline(TableEncoder(), "passthrough")).fit(*noisy_xor(0))


def test_no_splits_are_named():
    with pytest.raises(ValueError, match="cv gives no splits"):
        TopologySearch(RpropClassifier(alpha=1), cv=iter([])).fit(*noisy_xor(0))


@pytest.mark.parametrize(
    "classes",
    [np.array([0, 1], object), np.array([date(2020, 1, 1), date(2020, 1, 2)]), np.array(["a", "b"], "T")],
    ids=["objects", "dates", "StringDType"],
)
def test_any_labels(classes):
    X, y = noisy_xor(0)
    search = TopologySearch(RpropClassifier(alpha=1), max_layers=1, max_units=4, cv=2, random_state=0)
    expected = search.fit(X, y).best_score_, search.score(X, y)
    labels = classes[y.astype(int)]
    assert (search.fit(X, labels).best_score_, search.score(X, labels)) == expected


def test_rows_of_weight_zero_count_neither_in_training_nor_in_scores():
    X, y = noisy_xor(0)
    kept = np.arange(len(y)) % 3 > 0
    search = TopologySearch(make_pipeline(TableEncoder(), RpropClassifier()), max_layers=1, random_state=0)
    assert search.fit(X, y == kept, sample_weight=kept).best_score_ > 0.94


def test_helper_threads_follow_scikit_learns_configuration():
    X, y = noisy_xor(0)
    by_name = FunctionTransformer(lambda frame: frame[["x0", "x1"]])
    with config_context(transform_output="pandas"):
        search = TopologySearch(make_pipeline(TableEncoder(), by_name, RpropClassifier()), random_state=0)
        assert search.fit(X, y).best_score_ > 0.94


def test_the_decay_is_chosen_once(monkeypatch):
    choices, choose = [], decay._best_alpha
    monkeypatch.setattr(decay, "_best_alpha", lambda *arguments: choices.append(choose(*arguments)) or choices[-1])
    search = TopologySearch(RpropClassifier(), max_layers=1, random_state=0).fit(*noisy_xor(0))
    assert choices == [search.best_estimator_.alpha_]
    assert search.score(*noisy_xor(99)) > 0.94
