"""Fits of a fixed number of epochs, by fastperc and by its NumPy reference, as calls without arguments."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from fastperc import Perceptron, RpropClassifier, reference


def perceptron(X, y, n_epochs, n_jobs=1, **settings):
    model = Perceptron(max_iter=n_epochs, n_iter_no_change=None, n_jobs=n_jobs, random_state=0, **settings)
    return lambda: model.fit(X, y)


def reference_perceptron(X, y, n_epochs):
    return lambda: reference.train_perceptron(X if sparse.issparse(X) else reference.rescaled(X), y, n_epochs, seed=0)


def network(X, y, hidden, n_epochs, n_jobs=1):
    model = RpropClassifier(hidden, "tanh", max_iter=n_epochs, n_iter_no_change=None, n_jobs=n_jobs, random_state=0)
    return lambda: model.fit(X, y)


def starting_layers(X, y, hidden):
    """Weights and biases of the shapes that `RpropClassifier` has: two classes share one output."""
    rng, sizes = np.random.default_rng(0), (X.shape[1], *hidden, 1 if y.max() == 1 else y.max() + 1)
    weights = [(rng.standard_normal(shape) / shape[0] ** 0.5).astype(X.dtype) for shape in pairwise(sizes)]
    return weights, [np.zeros(units, X.dtype) for units in sizes[1:]]


def reference_network(X, y, hidden, n_epochs):
    loss = "logistic" if y.max() == 1 else "softmax"
    return lambda: reference.train_network(X, y, *starting_layers(X, y, hidden), "tanh", loss, n_epochs)
