"""Peers of the linear models. Those that take a job return the call to time."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from fastperc import reference


def _signed_rows(X, y):
    signs = np.where(y == np.max(y), 1.0, -1.0)
    return sparse.diags_array(signs) @ sparse.hstack([sparse.csr_array(X), np.ones((len(y), 1))])


def linprog_verdict(X, y):
    """Whether HiGHS finds a hyperplane with a margin of 1; None if it gives up."""
    result = linprog(np.zeros(X.shape[1] + 1), -_signed_rows(X, y), -np.ones(len(y)), bounds=(None, None))
    return {0: True, 2: False}.get(result.status)


def dual_linprog_verdict(X, y):
    """The same from HiGHS's fastest form: it looks for a point in both hulls, without presolve."""
    equations = sparse.vstack([_signed_rows(X, y).T, np.ones((1, len(y)))])
    sums = np.append(np.zeros(X.shape[1] + 1), 1)
    return {0: False, 2: True}.get(
        linprog(np.zeros(len(y)), None, None, equations, sums, options={"presolve": False}).status
    )


def signs_of(y, scores):
    """+1 and -1 in the shape of `scores`, for labels from 0 up: each class against the rest."""
    return 2 * y - 1 if scores.ndim == 1 else 2 * (y[:, None] == np.arange(scores.shape[1])) - 1


def hinge_objective(model, X, y, caps=1.0):
    """What a linear support vector machine minimises, for labels from 0 up."""
    scores = model.decision_function(X)
    shortfalls = np.maximum(0, 1 - signs_of(y, scores) * scores)
    return sparse.csr_array(model.coef_, copy=True).power(2).sum() / 2 + np.sum(caps * shortfalls)


def mlpack_perceptron(job, n_epochs):
    """It takes dense float64 only, which it is given ready-made, and visits the rows in order."""
    import mlpack

    X = job.X.astype(np.float64)

    def fit():
        mlpack.perceptron(training=X, labels=job.y, max_iterations=n_epochs)

    return fit


def reference_perceptron(job, n_epochs):
    def fit():
        reference.train_perceptron(reference.rescaled(job.X), job.y, n_epochs, seed=0)

    return fit


def _records(X):
    X = sparse.csr_array(X)
    parts = (np.split(array, X.indptr[1:-1]) for array in (X.indices, X.data))
    return [dict(zip(columns.tolist(), values.tolist(), strict=True)) for columns, values in zip(*parts, strict=True)]


class River:
    """One of river's models of two classes, which learns a row at a time from dicts that are made beforehand."""

    def __init__(self, job, name):
        from river import linear_model

        if job.batch != 1 or job.y.max() > 1:
            raise NotImplementedError
        self.model = getattr(linear_model, name)()
        X, y = job.before_stream
        self.examples = list(zip(_records(X), map(bool, y), strict=True))
        self()
        self.examples = [(_records(X)[0], bool(y[0])) for X, y in job.stream]

    def __call__(self):
        for record, label in self.examples:
            self.model.learn_one(record, label)
        return self

    def score(self, X, y):
        return np.mean([self.model.predict_one(record) for record in _records(X[:5000])] == y[:5000])
