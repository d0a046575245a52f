"""The prototype models in any units, under weights and edits, and on large data."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.workloads import clustered_problem, wavy_problem
from fastperc import CompetitiveLearning, KohonenMap, LeastSquaresClassifier, RBFClassifier, RBFRegressor
from fastperc.prototypes.ridge_path import best_ridge
from tests.estimators import each_of, outputs

X = clustered_problem(2000, 6)
WAVY, TARGET = wavy_problem(1500, 4, "float64")
QUANTIZERS = [
    CompetitiveLearning(20, random_state=0),
    KohonenMap((5, 4), random_state=0),
    KohonenMap((5, 4), training="batch", random_state=0),
]
MODELS = [*QUANTIZERS, RBFClassifier(30, random_state=0), RBFRegressor(30, random_state=0)]
LABELS = (X[:, 0] > 0) * 1 + (X[:, 1] > 0)


@each_of(QUANTIZERS)
@pytest.mark.parametrize(("dtype", "unit"), [("f4", 2.0**-90), ("f4", 2.0**90), ("f8", 2.0**-600)])
def test_units_of_the_rows_change_nothing(model, dtype, unit):
    rows = X.astype(dtype)
    expected = clone(model).fit(rows).transform(rows)
    assert_array_equal(model.fit(rows * unit).transform(rows * unit), expected * unit)


@each_of(QUANTIZERS)
def test_units_follow_the_weights(model):
    weight = np.where(X[:, 0] > 0, 1e-6, 1e-12)
    alone = clone(model).fit(X[X[:, 0] > 0]).score(X, sample_weight=weight)
    assert clone(model).fit(X).score(X, sample_weight=weight) < 1.1 * alone
    assert model.fit(X, sample_weight=weight).score(X, sample_weight=weight) > 1.1 * alone
    squares = cdist(X, model.prototypes_, "sqeuclidean").min(axis=1)
    assert model.score(X, sample_weight=weight) == pytest.approx(-weight @ squares)
    assert getattr(model, "inertia_", weight @ squares) == pytest.approx(weight @ squares)


@each_of(QUANTIZERS)
def test_rows_of_weight_zero_draw_no_unit(model):
    model.fit(np.vstack([X, X + 1000]), sample_weight=np.repeat([1, 0], len(X)))
    assert model.prototypes_.max() <= X.max()


def test_a_stream_keeps_the_meaning_of_its_weights():
    model = CompetitiveLearning(1, random_state=0).partial_fit(np.zeros((100, 1)), sample_weight=1e9)
    assert model.partial_fit(np.ones((100, 1))).prototypes_ < 1e-6
    assert model.partial_fit(np.ones((100, 1)), sample_weight=1e9).prototypes_ > 0.5


@each_of(QUANTIZERS)
def test_metadata_is_routed_as_for_k_means(model):
    weight, scaled = np.arange(len(X)) % 3, StandardScaler().fit_transform(X)
    with config_context(enable_metadata_routing=True):
        assert make_pipeline(StandardScaler(), model).fit(X).score(X) == pytest.approx(model.score(scaled))
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        score = pipeline.fit(X, sample_weight=weight).score(X, sample_weight=weight)
    assert score == pytest.approx(clone(model).fit(scaled, sample_weight=weight).score(scaled, sample_weight=weight))


@each_of(MODELS)
def test_edited_prototypes_count_at_once(model):
    before, held = outputs(model.fit(X, LABELS), X), model.prototypes_
    held[3] += 1
    edited = outputs(model, X)
    assert not np.array_equal(edited, before)
    assert_array_equal(edited, outputs(pickle.loads(pickle.dumps(model)), X))
    model.prototypes_ = np.asfortranarray(held)
    assert_array_equal(outputs(model, X), edited)
    model.prototypes_[0, 0] = np.nan
    with pytest.raises(ValueError, match="prototypes_ holds NaN"):
        model.predict(X)


def test_prototypes_reshaped_in_place_are_refused():
    model = CompetitiveLearning(4, random_state=0).fit(X)
    model.predict(X)
    model.prototypes_.resize(model.prototypes_.size, 1)
    with pytest.raises(ValueError, match="its shape is"):
        model.predict(X)


def test_edited_layers_count_at_once():
    model = RBFRegressor(30, random_state=0).fit(WAVY, TARGET)
    before = model.predict(WAVY)
    model.coef_ *= 2
    model.intercept_ *= 2
    assert_allclose(model.predict(WAVY), 2 * before)
    model.coef_ = model.coef_[:, :5]
    with pytest.raises(ValueError, match="coef_ must fit"):
        model.predict(WAVY)


@each_of(MODELS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_row_alone_gets_the_answer_that_it_gets_among_many(model, dtype):
    rows = X.astype(dtype)
    model.fit(rows, LABELS)
    for call in model.predict, lambda some: outputs(model, some):
        assert_array_equal(np.concatenate([call(row[None]) for row in rows[:99]]), call(rows)[:99])


def test_set_params_leaves_a_fitted_map_alone():
    som = KohonenMap((3, 4), random_state=0).fit(X)
    before = som.winner(X), som.distance_map(), som.topographic_error(X)
    som.set_params(shape=(2, 7), topology="hexagonal")
    np.testing.assert_equal((som.winner(X), som.distance_map(), som.topographic_error(X)), before)


def test_a_map_too_large_for_memory_is_refused():
    with pytest.raises(ValueError, match=r"shape=\(1000, 1000\) needs .* memory"):
        KohonenMap((1000, 1000)).fit(np.zeros((2, 1_000_000), np.float32))


def test_large_data_is_trained_in_batches_as_well_and_with_the_same_bits():
    large = clustered_problem(60_000, 20, "float32")
    som, clusters = KohonenMap(random_state=0).fit(large), CompetitiveLearning(26, random_state=0).fit(large)
    for model in som, clusters:
        assert_array_equal(clone(model).set_params(n_jobs=1).fit(large).prototypes_, model.prototypes_)
    assert_array_equal(clone(som).set_params(training="batch").fit(large).prototypes_, som.prototypes_)
    online = clone(som).set_params(training="online").fit(large)
    assert som.quantization_error(large) < 1.02 * online.quantization_error(large)
    assert clusters.inertia_ < 1.02 * KMeans(26, random_state=0, max_iter=20).fit(large).inertia_
    assert_array_equal(clusters.labels_, clusters.predict(large))


def test_rbf_tells_a_thousand_classes_apart():
    rng = np.random.default_rng(0)
    centres, y = 3 * rng.normal(size=(1000, 50)), np.arange(4000) % 1000
    rows = centres[y] + rng.normal(size=(4000, 50))
    linear, rbf = (
        model.fit(rows[:3000], y[:3000]).score(rows[3000:], y[3000:])
        for model in (LeastSquaresClassifier(), RBFClassifier(random_state=0))
    )
    assert rbf >= max(linear, 0.99)


def test_rbf_is_the_same_in_any_units():
    targets, weight = np.c_[TARGET, WAVY[:, 0] ** 2], 1.0 + np.arange(len(WAVY)) % 3
    model = RBFRegressor(60, random_state=0)
    expected, rows = model.fit(WAVY, targets, weight).predict(WAVY), WAVY * [1e-9, 1, 1e9, 1] + [0, 1e4, 0, 0]
    for units, weight_unit in ([1e-170, 1e170], 1e-100), ([1, 1e-9], 1e100):
        assert_allclose(
            model.fit(rows, targets * units, weight * weight_unit).predict(rows) / units, expected, atol=1e-4
        )


@pytest.mark.parametrize("n_wild", [1, 50])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_wild_cells_do_not_upset_rbf(n_wild, dtype):
    model, rows = RBFRegressor(60, random_state=0), WAVY.astype(dtype)
    clean = model.fit(rows[:1000], TARGET[:1000]).score(rows[1000:], TARGET[1000:])
    rows[:n_wild, 2] = 1e9 * np.arange(1, n_wild + 1)
    assert model.fit(rows[:1000], TARGET[:1000]).score(rows[1000:], TARGET[1000:]) > clean - 0.02


@pytest.mark.parametrize("width", [0.5, 30])
def test_rbf_predicts_float32_rows_well_even_where_its_bumps_cancel(width):
    rows = WAVY.astype(np.float32)
    model = RBFRegressor(60, width=width, alpha=1e-9, random_state=0).fit(rows, TARGET)
    assert_allclose(model.predict(rows), model.predict(rows.astype(float)), atol=1e-3)


@pytest.mark.parametrize("n_columns", [1, 2, 40])
def test_the_ridge_path_finds_the_best_of_its_penalties(n_columns):
    rng, alphas = np.random.default_rng(0), np.logspace(-2, 3, 11)
    rows = rng.normal(size=(60, n_columns)) + 1
    targets, centred = rows[:, :1] + rng.normal(size=(60, 3)), rows - rows.mean(axis=0)
    solvers = [np.linalg.solve(centred.T @ centred + alpha * np.eye(n_columns), centred.T) for alpha in alphas]
    errors = [
        np.square(targets - targets.mean(axis=0) - centred @ solver @ targets).sum()
        / (60 - 1.2 * np.trace(solver @ centred)) ** 2
        for solver in solvers
    ]
    whole, best = np.c_[rows, np.ones(60), targets], np.argmin(errors)
    ridge = best_ridge(np.triu(whole.T @ whole), n_columns, 60, alphas, whole[:0])
    assert (ridge.alpha, ridge.error) == (alphas[best], pytest.approx(errors[best]))
    assert_allclose(ridge.coef.T, solvers[best] @ targets)
    assert_allclose((rows @ ridge.coef.T + ridge.intercept).mean(axis=0), targets.mean(axis=0))


def test_rbf_does_not_take_copies_of_rows_for_evidence():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 5))
    targets = rows[:, 0] + 0.7 * rng.normal(size=2000)
    once, *resampled = (
        RBFRegressor(random_state=0).fit(rows[picks], targets[picks]).score(rows[1000:], targets[1000:])
        for picks in (np.arange(200), np.repeat(np.arange(200), 2), rng.integers(300, size=300))
    )
    assert min(resampled) > once - 0.08


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_copies", [1, 400])
def test_a_few_far_rows_get_a_unit(seed, n_copies):
    rows = np.random.default_rng(0).normal(size=(4000, 5))
    rows[:2000] += 5
    rows[-3:, 0] += 1000
    rows[:n_copies] = rows[0]
    assert (
        CompetitiveLearning(8, random_state=seed).fit(rows).inertia_
        < 1.2 * KMeans(8, random_state=0).fit(rows).inertia_
    )


def test_a_map_of_mostly_equal_rows_uses_its_units():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(20_000, 5)) * (rng.random((20_000, 1)) > 0.95)
    assert min(np.unique(KohonenMap((5, 5), random_state=seed).fit(X).predict(X)).size for seed in range(8)) > 20


@pytest.mark.parametrize("n_rows", [5000, 17_000, 100_000])
def test_small_far_clusters_and_common_rows_get_their_units(n_rows):
    rng = np.random.default_rng(0)
    far = rng.normal(size=(n_rows, 5)) + rng.normal(size=(5, 5))[rng.integers(5, size=n_rows)] * 10
    far[:60] = rng.normal(size=(60, 5)) + np.repeat([[100] * 5, [-100] * 5, [200, 0, 0, 0, 0]], 20, axis=0)
    for X in far, (rng.random((n_rows, 6)) < 0.1) * 1.0:
        best = min(KMeans(8, random_state=seed).fit(X).inertia_ for seed in range(2))
        inertias = [CompetitiveLearning(8, random_state=seed).fit(X).inertia_ for seed in range(7)]
        assert np.median(inertias) < 1.05 * best
        assert max(inertias) < 1.5 * best


@pytest.mark.parametrize("seed", range(4))
def test_bumps_do_not_swing_wildly_in_the_tails_of_skewed_columns(seed):
    rng = np.random.default_rng(seed)
    logs = rng.normal(size=(3500, 3))
    X, y = np.exp(logs), logs[:, 0] + logs[:, 1] + 0.2 * rng.normal(size=3500)
    assert RBFRegressor(random_state=seed).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.8


def test_hundreds_of_clusters_are_found():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(300, 5)) * 30)[rng.integers(300, size=30_000)] + rng.normal(size=(30_000, 5))
    assert CompetitiveLearning(300, random_state=0).fit(X).inertia_ < 1.3 * KMeans(300, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("seed", range(3))
def test_the_batch_rule_leaves_no_twist(seed):
    X = np.random.default_rng(0).random((10_000, 2))
    assert KohonenMap(random_state=seed).fit(X).topographic_error(X) < 0.002


def test_heavy_weights_on_a_rare_class_are_not_learned_by_heart():
    rng, y, balanced = np.random.default_rng(0), np.arange(1000) < 30, np.arange(4000) % 2 > 0
    X, new = (rng.normal(size=(labels.size, 5)) + 0.9 * labels[:, None] for labels in (y, balanced))
    model = RBFClassifier(random_state=0).fit(X, y, np.where(y, 32, 1))
    assert model.score(new, balanced) > 0.8  # the best rule gets 0.84


def test_one_heavy_row_does_not_flatten_the_fit():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    assert RBFRegressor(random_state=0).fit(X, y, np.append(1e4, np.ones(999))).score(X, y) > 0.99
