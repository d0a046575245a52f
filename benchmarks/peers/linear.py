"""Peers of the linear models."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from sklearn.linear_model import Perceptron


def linprog_verdict(X, y):
    """Whether HiGHS finds a hyperplane with a margin of 1; None if it gives up."""
    signs = np.where(y == np.max(y), 1.0, -1.0)
    constraints = sparse.diags_array(-signs) @ sparse.hstack([sparse.csr_array(X), np.ones((len(y), 1))])
    result = linprog(np.zeros(X.shape[1] + 1), constraints, -np.ones(len(y)), bounds=(None, None))
    return {0: True, 2: False}.get(result.status)


def hinge_objective(model, X, y, caps=1.0):
    """What a linear support vector machine minimises, for labels 0 and 1."""
    shortfalls = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    return sparse.csr_array(model.coef_, copy=True).power(2).sum() / 2 + np.sum(caps * shortfalls)


def scikit_learn_perceptron(X, y, n_epochs):
    return lambda: Perceptron(max_iter=n_epochs, tol=None).fit(X, y)


def mlpack_perceptron(X, y, n_epochs):
    """It takes dense float64 only, which it is given ready-made, and visits the rows in order."""
    import mlpack

    X = X.astype(np.float64)
    return lambda: mlpack.perceptron(training=X, labels=y, max_iterations=n_epochs)
