"""The estimators that train, with data to try them on."""

import numpy as np
import pytest
from scipy import sparse

import fastperc
from fastperc.runtime.threads import n_threads

LINEAR = [
    fastperc.Perceptron(random_state=0),
    fastperc.Perceptron(multiclass="ovr", random_state=0),
    fastperc.Perceptron(n_shards=3, n_iter_no_change=5, random_state=0),
    fastperc.MaxMarginClassifier(),
    fastperc.LeastSquaresClassifier(),
    fastperc.GradientDescentClassifier(),
]
NETWORKS = [
    fastperc.RpropClassifier(random_state=0),
    fastperc.RpropClassifier((9, 5), "tanh", early_stopping=True, random_state=0),
    fastperc.RpropRegressor(random_state=0),
    fastperc.MLPClassifier(random_state=0),
    fastperc.MLPClassifier(24, solver="adam", dropout=0.1, random_state=0),
    fastperc.NetworkClassifier([fastperc.layers.Dense(9, "tanh")], random_state=0),
    fastperc.MLPRegressor(hidden_layer_sizes=24, solver="adam", random_state=0),
]
SUPERVISED = [
    *LINEAR,
    *NETWORKS,
    fastperc.RBFClassifier(random_state=0),
    fastperc.RBFRegressor(random_state=0),
]
TABLES = [fastperc.TableClassifier(n_members=2, random_state=0), fastperc.TableRegressor(n_members=2, random_state=0)]
ALL = [
    *SUPERVISED,
    fastperc.BoltzmannMachine(20, random_state=0),
    fastperc.CompetitiveLearning(random_state=0),
    fastperc.KohonenMap((3, 4), random_state=0),
    fastperc.KohonenMap((3, 4), training="batch", topology="hexagonal", random_state=0),
]


def each_of(estimators):
    """Run a test with a fresh `model` for each estimator."""
    return pytest.mark.parametrize("model", estimators, ids=lambda model: type(model).__name__, indirect=True)


def blobs(n_rows=150, n_columns=5, n_classes=3, seed=0):
    """Overlapping classes in whole numbers from 0 to 100, which every dtype holds exactly."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    centres = rng.uniform(10, 70, (n_classes, n_columns))
    return rng.normal(centres[y], 12).round().clip(0, 100), y


def outputs(model, X):
    """The finest thing that a model says about rows."""
    methods = "decision_function", "predict_proba", "transform", "predict"
    return getattr(model, next(name for name in methods if hasattr(model, name)))(X)


def csr_forms(X):
    plain = sparse.csr_array(X)
    yield plain
    yield sparse.csr_matrix(X.astype(np.int64))
    yield sparse.coo_array(X)
    yield sparse.csr_array((plain.data, plain.indices.astype(np.int64), plain.indptr.astype(np.int64)))
    n_rows, n_columns = X.shape
    backwards = np.tile(np.arange(n_columns)[::-1], n_rows)
    yield sparse.csr_array((X[:, ::-1].ravel(), backwards, np.arange(n_rows + 1) * n_columns))  # with explicit zeros
    yield sparse.csr_array((plain.data.repeat(2) / 2, plain.indices.repeat(2), plain.indptr * 2))


needs_two_cores = pytest.mark.skipif(n_threads(-1) < 2, reason="needs two cores")
