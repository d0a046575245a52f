"""Prototypes, tables and start-up."""

import tempfile

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.cluster import MiniBatchKMeans
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fastperc
from benchmarks import datasets, workloads
from benchmarks.encoding import column_transformer
from benchmarks.report.measuring import Table, duration, if_installed, needs_data, race, ratios, times
from benchmarks.startup import train_in_new_process


def _minisom(X, n_epochs, errors):
    from minisom import MiniSom

    def fit():
        som = MiniSom(20, 20, X.shape[1], random_seed=0)
        som.random_weights_init(X)
        som.train_random(X, n_epochs * len(X))
        errors[:] = [som.quantization_error, som.topographic_error]

    return fit


def kohonen():
    table = Table(
        "Kohonen map",
        "A 20 x 20 map on 5,000 x 40 clustered rows, defaults, 50,000 picks, against MiniSom's `train_random`, which "
        "always computes in float64. MiniSom's release has no Numba mode. Errors are quantization / topographic.",
        ["dtype", "a pick", "MiniSom", "errors", "its errors"],
    )
    for dtype in "float64", "float32":
        X, peer_errors = workloads.clustered_problem(5000, 40, dtype), []
        som = fastperc.KohonenMap((20, 20), max_iter=10, n_jobs=1, random_state=0)
        ours, theirs = race(lambda som=som, X=X: som.fit(X), if_installed(_minisom, X, 10, peer_errors), budget=4)
        errors = (
            " / ".join(f"{error(X):.3f}" for error in pair)
            for pair in ([som.quantization_error, som.topographic_error], peer_errors)
        )
        (gain,) = ratios(ours, theirs)
        table.add(dtype, duration(ours / 50_000), times(gain), *errors)
        table.headlines.setdefault("Kohonen map | MiniSom", gain)
    return table


@needs_data
def prototypes():
    table = Table(
        "Competitive learning and radial basis functions",
        "Defaults. Clustering has a unit for each class, and is the mean of five seeds. Scores are on a held-out "
        "quarter.",
        ["model", "data", "fastperc", "peer", "its time", "quality"],
    )

    def cluster(X, n_units, seed):
        models = (
            fastperc.CompetitiveLearning(n_units, n_jobs=1, random_state=seed),
            MiniBatchKMeans(n_units, random_state=seed),
        )
        return *race(*(lambda model=model: model.fit(X) for model in models), budget=0.2), *(
            model.inertia_ for model in models
        )

    for name, n_units in ("pendigits", 10), ("letter", 26):
        X, _ = datasets.read_numbers(name)
        ours, theirs, inertia, peer_inertia = np.mean([cluster(X, n_units, seed) for seed in range(5)], axis=0)
        quality = f"inertia {inertia / peer_inertia - 1:+.1%}"
        table.add("`CompetitiveLearning`", name, duration(ours), "`MiniBatchKMeans`", times(theirs / ours), quality)
    for name in "pendigits", "satimage":
        X, X_test, y, y_test = train_test_split(*datasets.read_numbers(name), random_state=0)
        models = fastperc.RBFClassifier(n_jobs=1, random_state=0), SVC()
        ours, theirs = race(*(lambda model=model, X=X, y=y: model.fit(X, y) for model in models))
        quality = " against ".join(f"{model.score(X_test, y_test):.1%}" for model in models)
        table.add("`RBFClassifier`", name, duration(ours), "`SVC`", times(theirs / ours), quality)
    return table


@needs_data
def encoding():
    table = Table(
        "Encoding",
        "`TableEncoder().fit_transform` on adult, repeated, against the equivalent `ColumnTransformer`.",
        ["rows", "fastperc", "scikit-learn"],
    )
    adult, _ = datasets.read_table("adult")
    for n_rows in 100_000, 1_000_000:
        frame = pd.concat([adult] * (1 + n_rows // len(adult)), ignore_index=True)[:n_rows]
        encoders = fastperc.TableEncoder(), column_transformer(frame)
        ours, theirs = race(
            *(lambda encoder=encoder, frame=frame: encoder.fit_transform(frame) for encoder in encoders)
        )
        table.add(f"{n_rows:,}", duration(ours), times(theirs / ours))
    return table


@needs_data
def tables():
    table = Table(
        "From a raw table",
        "`TableEncoder` and `RpropClassifier` against that `ColumnTransformer` and `MLPClassifier`, all with "
        "defaults; car has its orders. Accuracy on a held-out quarter, as the mean and standard deviation over "
        "splits.",
        ["data", "splits", "fastperc", "scikit-learn"],
    )
    for name, n_splits in ("adult", 2), ("mushroom", 3), ("car", 5), ("fandango", 20):
        frame, y = datasets.read_films() if name == "fandango" else datasets.read_table(name)
        encoder = fastperc.TableEncoder(dict(enumerate(datasets.CAR_ORDERS)) if name == "car" else None)
        pairs, scores = [(encoder, fastperc.RpropClassifier), (column_transformer(frame), MLPClassifier)], []
        for seed in range(n_splits):
            train, test, y_train, y_test = train_test_split(frame, y, random_state=seed)
            pipelines = (make_pipeline(clone(first), kind(random_state=seed)) for first, kind in pairs)
            scores.append([pipeline.fit(train, y_train).score(test, y_test) for pipeline in pipelines])
        table.add(name, n_splits, *(f"{column.mean():.1%} ± {column.std():.1%}" for column in np.transpose(scores)))
    return table


def startup():
    table = Table(
        "Start-up",
        "A whole new process that trains on wine. Here a ratio is how many times *longer* it takes than one that "
        "trains scikit-learn's `Perceptron`. A cold cache compiles, once for each installation.",
        ["estimator", "cold", "ratio", "warm", "ratio"],
    )

    def cold(name):
        with tempfile.TemporaryDirectory() as cache:
            train_in_new_process("fastperc", name, cache)

    for name in "Perceptron", "RpropClassifier":
        with tempfile.TemporaryDirectory() as cache:
            peer, *ours = race(
                lambda: train_in_new_process("sklearn.linear_model", "Perceptron", cache),
                lambda name=name: cold(name),
                lambda name=name: train_in_new_process("fastperc", name, cache),
                budget=7,
            )
        table.add(f"`{name}`", *(cell for taken in ours for cell in (duration(taken), f"{taken / peer:.2f}")))
    return table
