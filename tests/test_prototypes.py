import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.cluster import MiniBatchKMeans
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from benchmarks.datasets import read_fann, read_numbers
from benchmarks.workloads import clustered_problem
from fastperc import CompetitiveLearning, KohonenMap, RBFClassifier, RBFRegressor
from tests.datasets import needs_data
from tests.estimators import each_of

X = clustered_problem(2000, 6)
QUANTIZERS = [CompetitiveLearning(20), KohonenMap((5, 4)), KohonenMap((5, 4), training="batch")]


@each_of(QUANTIZERS)
def test_distances_are_right_far_from_the_origin_in_float32(model):
    far = (X + 1e5).astype(np.float32)
    near_error = model.set_params(random_state=0).fit(X).quantization_error(X)
    distances = cdist(far, model.fit(far).prototypes_)
    assert_allclose(model.transform(far), distances, rtol=1e-6)
    assert_array_equal(model.predict(far), distances.argmin(axis=1))
    assert model.quantization_error(far) == pytest.approx(distances.min(axis=1).mean())
    assert model.quantization_error(far) == pytest.approx(near_error, rel=0.05)


def test_no_unit_stays_dead():
    heavy = np.vstack([np.zeros((5000, 6)), X[:40]])
    for seed in range(5):
        for data, n_units in (heavy, 41), (heavy, 30), (X[:120], 100):
            model = CompetitiveLearning(n_units, max_iter=1, random_state=seed).fit(data)
            assert len(set(model.labels_)) == n_units
            assert model.inertia_ == pytest.approx(-model.score(data))


def test_a_stream_moves_units_that_it_has_left_behind():
    model = CompetitiveLearning(5, random_state=0).partial_fit(X[:20] + 100)
    for batch in np.split(X, 40):
        model.partial_fit(batch)
    assert len(set(model.predict(X))) == 5
    assert model.score(X) > 1.3 * CompetitiveLearning(5, random_state=0).fit(X).score(X)


def test_more_units_than_distinct_rows():
    few, y = np.tile(X[:4], (50, 1)), np.arange(200) % 2
    with pytest.raises(ValueError, match="n_units=5 is more than the 4 distinct rows"):
        RBFClassifier(5).fit(few, y)
    with pytest.raises(ValueError, match="n_units=5 is more than the rows"):
        CompetitiveLearning(5).fit(few[:4])
    with pytest.warns(ConvergenceWarning, match="4 distinct rows"):
        model = CompetitiveLearning(5, random_state=0).fit(few)
    assert model.inertia_ == pytest.approx(0)
    assert len(set(model.partial_fit(X).predict(X))) == 5
    assert RBFClassifier().fit(few, y).score(few, y) == 1
    for training in "online", "batch":
        assert KohonenMap((30, 30), training=training).fit(few).quantization_error(few) < 1e-3


@needs_data
@pytest.mark.parametrize(("name", "n_units"), [("pendigits", 10), ("letter", 26)])
def test_inertia_is_that_of_k_means(name, n_units):
    X, _ = read_numbers(name)
    ours, theirs = (
        np.mean([kind(n_units, random_state=seed).fit(X).inertia_ for seed in range(3)])
        for kind in (CompetitiveLearning, MiniBatchKMeans)
    )
    assert ours < 1.03 * theirs


@pytest.mark.parametrize("training", ["online", "batch"])
@pytest.mark.parametrize(("topology", "n_neighbours"), [("rectangular", 8), ("hexagonal", 6)])
def test_a_map_unfolds_over_a_square(training, topology, n_neighbours):
    square = np.random.default_rng(0).random((3000, 2))
    som = KohonenMap((7, 8), topology=topology, training=training, random_state=0).fit(square)
    assert som.quantization_error(square) < 0.058
    touching = cdist(som.positions_, som.positions_) < 1.5
    first, second = np.argsort(som.transform(square), axis=1)[:, :2].T
    assert som.topographic_error(square) == pytest.approx(1 - touching[first, second].mean())
    assert som.topographic_error(square) < 0.15
    assert_array_equal(som.winner(square) @ [8, 1], first)
    inner = 3 * 8 + 4
    assert touching[inner].sum() == n_neighbours + 1
    lengths = np.linalg.norm(som.prototypes_[touching[inner]] - som.prototypes_[inner], axis=1)
    assert som.distance_map()[3, 4] == pytest.approx(lengths.sum() / n_neighbours)


@pytest.mark.parametrize("shape", [(1, 1), (0, 3), (2.5, 2), (3,), (10**5, 10**5)])
def test_a_bad_shape_is_named(shape):
    with pytest.raises(ValueError, match="shape must be"):
        KohonenMap(shape).fit(X)


def test_rbf_outputs_are_the_ridge_solution_on_the_documented_bumps():
    targets = np.c_[np.sin(X[:, 0]), X[:, 1] + 1e9]
    model = RBFRegressor(40, alpha=0.1, random_state=0).fit(X, targets)
    bumps = np.exp(-cdist(X * model.scale_, model.prototypes_ * model.scale_, "sqeuclidean") / (2 * model.width_**2))
    centred, mean = bumps - bumps.mean(axis=0), targets.mean(axis=0)
    coef = np.linalg.solve(centred.T @ centred + 0.1 * np.eye(40), centred.T @ (targets - mean))
    assert_allclose(model.predict(X) - mean, centred @ coef, atol=1e-5)


def test_rbf_does_not_overfit_few_noisy_rows():
    train, test = make_moons(150, noise=0.3, random_state=0), make_moons(2000, noise=0.3, random_state=1)
    assert RBFClassifier(random_state=0).fit(*train).score(*test) > SVC().fit(*train).score(*test) - 0.02


@needs_data
def test_rbf_learns_the_spirals():
    assert RBFClassifier(random_state=0).fit(*read_fann("two-spiral.train")).score(*read_fann("two-spiral.test")) == 1


@needs_data
@pytest.mark.parametrize("name", ["pendigits", "satimage"])
def test_rbf_is_within_a_point_of_svc(name):
    X, X_test, y, y_test = train_test_split(*read_numbers(name), random_state=0)
    assert RBFClassifier(random_state=0).fit(X, y).score(X_test, y_test) > SVC().fit(X, y).score(X_test, y_test) - 0.01


def test_prototypes_of_another_shape_are_refused():
    model = CompetitiveLearning().fit(X)
    model.prototypes_ = model.prototypes_[:, :2]
    for call in model.predict, model.partial_fit:
        with pytest.raises(ValueError, match="prototypes_"):
            call(X)
