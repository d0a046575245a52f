"""Compiling ahead of time."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fastperc


def warm_up() -> None:
    """Compile the estimators' kernels into the disk cache, so that later processes start at once.

    It covers float32 and float64, dense and CSR, and takes about a minute. Call it while building an image. The cache
    is specific to the CPU model: see docs/kernels.md for building on one machine and running on another.
    """
    rows = np.random.default_rng(0).normal(size=(60, 3))
    two, three = np.arange(60) % 2, np.arange(60) % 3
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for dtype in np.float32, np.float64:
            X = rows.astype(dtype)
            narrow = sparse.csr_array(X)
            wide = sparse.csr_array((narrow.data, narrow.indices.astype(np.int64), narrow.indptr.astype(np.int64)))
            for data in X, narrow, wide:
                for y in two, three:
                    # One shard runs many epochs in a call, as small data does; two run the kernels of large data.
                    for n_shards in 1, 2:
                        fastperc.Perceptron(n_shards=n_shards, max_iter=1).fit(data, y).predict(data)
                fastperc.MaxMarginClassifier().fit(data, two)
                fastperc.BoltzmannMachine(4, max_iter=1).fit_transform(np.abs(data))
            fastperc.RpropClassifier(max_iter=1).fit(X, three).predict(X)
            fastperc.RpropRegressor(max_iter=1).fit(X, rows)
            fastperc.RBFClassifier(4).fit(X, three)
            fastperc.CompetitiveLearning(4).fit(X).partial_fit(X)
            fastperc.KohonenMap((2, 2)).fit(X)
            fastperc.Rprop(X.copy()).step(X)
