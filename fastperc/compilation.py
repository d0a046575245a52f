"""Compiling ahead of time."""

import warnings
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fastperc
from fastperc import layers
from fastperc.data.rows import NO_ROWS
from fastperc.kernels.data.sampling import keep_wanted

N_ROWS = 120
TWO, THREE = np.arange(N_ROWS) % 2, np.arange(N_ROWS) % 3


def _linear(X: np.ndarray) -> None:
    narrow = sparse.csr_array(X)
    wide = sparse.csr_array((narrow.data, narrow.indices.astype(np.int64), narrow.indptr.astype(np.int64)))
    for data in X, narrow, wide:
        for y in TWO, THREE:
            # One shard runs many epochs in a call, as small data does; two run the kernels of large data.
            fastperc.Perceptron(n_shards=2, max_iter=1).fit(data, y)
            for model in fastperc.Perceptron(max_iter=1), fastperc.GradientDescentClassifier():
                model.fit(data, y).partial_fit(data[:9], y[:9]).partial_fit(data[:1], y[:1]).partial_fit(
                    data[:1], y[:1]
                )
                model.predict(data)
                model.predict(data[:1])
            fastperc.LeastSquaresClassifier().fit(data, y)
        many = np.tile(np.arange(N_ROWS), 9)
        fastperc.Perceptron(multiclass="ovr", max_iter=1).fit(data[many], THREE[many])
        fastperc.MaxMarginClassifier().fit(data, TWO)
        columns = np.tile(X, 8)  # wide data has another solver
        fastperc.MaxMarginClassifier().fit(columns if data is X else type(data)(sparse.hstack([data] * 8)), TWO)
    fastperc.LeastSquaresClassifier().fit(X, TWO).predict(np.asfortranarray(np.tile(X, (200, 1))))
    many, tall = fastperc.LeastSquaresClassifier().fit(X, np.arange(N_ROWS) % 9), np.tile(X, (20, 1))
    many.predict(tall)
    many.decision_function(tall)
    fastperc.GradientDescentClassifier().fit(X, THREE).predict_proba(tall)
    fastperc.GradientDescentClassifier().fit(tall[:, :3], np.tile(TWO, 20))  # which draws samples of the rows
    fastperc.LeastSquaresClassifier().fit(np.tile(X, (3, 8)), np.tile(TWO, 3))
    keep_wanted(NO_ROWS, np.empty(0, bool))


def _networks(X: np.ndarray) -> None:
    for data in X, sparse.eye_array(N_ROWS, 300, dtype=X.dtype, format="csr"):
        for solver in "rprop", "adam":
            fastperc.MLPClassifier(solver=solver, max_iter=1).fit(data, THREE).predict(data)
            model = fastperc.MLPRegressor(solver=solver, max_iter=1).fit(data, THREE)
        model.predict(data)
        fastperc.freeze(model).jacobian(np.ones(data.shape[1], X.dtype))
        fastperc.freeze(model).predict(np.ones(data.shape[1], X.dtype))
    every_kind = [
        layers.Conv1D(2, 3, padding="same"),
        layers.MaxPool(2),
        layers.Dropout(0.1),
        layers.GRU(2),
        layers.GlobalAveragePool(),
    ]
    fastperc.NetworkClassifier(every_kind, max_iter=1).fit([X[:9], X[:8]], [0, 1]).predict([X[:9]])
    causal = fastperc.NetworkRegressor(
        [layers.Conv1D(2, 2, padding="causal"), layers.GRU(2)], per_step=True, max_iter=1
    )
    fastperc.freeze(causal.fit([X], [X])).stream().step(X[0])
    for stream in fastperc.MLPClassifier(max_iter=9), fastperc.MLPRegressor(max_iter=9):
        stream.fit(X, THREE).partial_fit(X[:1], [0]).partial_fit(X[:1], [0])
    fastperc.MLPRegressor(solver="lm", max_iter=1).fit(X, THREE)
    fastperc.MLPClassifier(precision="bfloat16", max_iter=1).fit(X, THREE)
    fastperc.MLPClassifier(2, max_iter=1).fit(np.tile(X, 4), THREE).predict_proba(np.tile(X, 4))
    fastperc.Rprop(X.copy()).step(X)


def _tables(X: np.ndarray) -> None:
    """They train in float32, whatever X is."""
    for model, y in (fastperc.TableClassifier, TWO), (fastperc.TableClassifier, THREE), (fastperc.TableRegressor, TWO):
        fastperc.freeze(model(n_members=1, max_iter=1).fit(X, y)).predict(X[0])
    classifier = fastperc.TableClassifier(n_members=1, max_iter=1).fit(X, TWO)
    classifier.predict(X)
    classifier.predict_proba(X)


def _prototypes(X: np.ndarray) -> None:
    X, y = np.tile(X, (20, 1)), np.tile(THREE, 20)  # fewer rows take other kernels
    for width in 1, 1000:  # wide bumps predict float32 rows in float64
        model = fastperc.RBFClassifier(4, width=width).fit(X, y)
        model.predict(X)
        fastperc.freeze(model).predict(X[0])
    fastperc.CompetitiveLearning(4).fit(X).partial_fit(X).partial_fit(X[:1]).predict(X[:1])
    for training in "online", "batch":
        fastperc.KohonenMap((2, 2), training=training).fit(X).transform(X)
    units = fastperc.CompetitiveLearning(4).fit(X)
    units.predict(np.asfortranarray(np.tile(X, (10, 1))))
    fastperc.freeze(units).predict(X[0])


def _boltzmann(X: np.ndarray) -> None:
    for data in np.abs(X), sparse.csr_array(np.abs(X)):
        fastperc.BoltzmannMachine(4, max_iter=1).fit_transform(data)


def _encoders(X: np.ndarray) -> None:
    scaler = fastperc.LogScaler()
    scaler.inverse_transform(scaler.fit_transform(X))


FAMILIES = {
    "linear": _linear,
    "networks": _networks,
    "tables": _tables,
    "prototypes": _prototypes,
    "boltzmann": _boltzmann,
    "encoders": _encoders,
}


def warm_up(families: Iterable[str] = tuple(FAMILIES), dtypes: Iterable[Any] = (np.float32, np.float64)) -> None:
    """Compile the kernels of these families of estimators into the disk cache, so that later processes start at once.

    All `families`, dense and CSR, for rows of both `dtypes`, take some minutes. Call it while building an image. The
    cache is specific to the CPU model: see docs/kernels.md for building on one machine and running on another.
    """
    if unknown := set(families := list(families)) - set(FAMILIES):
        raise ValueError(f"families must be a list of {list(FAMILIES)}, without {sorted(unknown)}.")
    rows = np.random.default_rng(0).normal(size=(N_ROWS, 30))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for dtype, family in product(dtypes, families):
            FAMILIES[family](rows.astype(dtype))
