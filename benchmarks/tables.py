"""The measure of a default: its error on 36 public tables, beside that of version 0.2.0, LightGBM and CatBoost.

`python -m benchmarks.tables` prints the table. docs/benchmarks.md defines the splits and the error.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import fastperc
from benchmarks.datasets import data_path
from benchmarks.report.tables import Table, duration

RECORDED = {"0.2.0": "0.2.0_error", "LightGBM": "lightgbm_error", "CatBoost": "catboost_error"}
SLACK = 0.02  # added to both errors of a ratio, so that a nearly solved table does not rule the mean


def network(family):
    def make(is_classes, seed):
        kind = getattr(fastperc, family + ("Classifier" if is_classes else "Regressor"))
        return make_pipeline(fastperc.TableEncoder(), kind(n_jobs=1, random_state=seed))

    return make


def lightgbm(is_classes, seed):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMClassifier if is_classes else LGBMRegressor)(n_jobs=1, random_state=seed, verbose=-1)


def catboost(is_classes, seed):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if is_classes else CatBoostRegressor
    return kind(thread_count=1, random_seed=seed, verbose=False, allow_writing_files=False)


def table_network(**parameters):
    def make(is_classes, seed):
        kind = fastperc.TableClassifier if is_classes else fastperc.TableRegressor
        return kind(n_jobs=1, random_state=seed, **parameters)

    return make


OURS = {
    "Table": table_network(),
    "Table1": table_network(n_members=1),
    "MLP": network("MLP"),
    "Rprop": network("Rprop"),
}
MODELS = OURS | {"LightGBM": lightgbm}


def read_index():
    index = pd.read_csv(data_path("tables/index.csv"))
    return index.set_index(index["file"].str.removeprefix("../").str.removesuffix(".csv.gz"))


def splits(entry, categories=False):
    """(X, y, X_test, y_test): one split from 2,000 rows on, and else four."""
    table = pd.read_csv(data_path("tables") / entry["file"])
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    if categories:
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "bool"]), "category"))
        X.columns = [f"x{number}" for number in range(X.shape[1])]
    order = np.random.default_rng(1).permutation(len(table))
    for fold in range(1 if len(table) >= 2000 else 4):
        is_test = np.isin(np.arange(len(table)), order[fold::4])
        yield X[~is_test], y[~is_test], X[is_test], y[is_test]


def error_of(model, X, y):
    """The root mean squared error over that of the targets' mean; for classes, of the probabilities."""
    truth, predicted = y[:, None], model.predict(X)[:, None]
    if hasattr(model, "classes_"):
        classes = np.union1d(model.classes_, y)
        truth, predicted = (truth == classes) * 1.0, np.zeros((len(y), len(classes)))
        predicted[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(X)
    return np.sqrt(np.square(predicted - truth).sum() / np.square(truth - truth.mean(axis=0)).sum())


def measure(name, entry, seed=0, repeats=2):
    """The mean error over the splits, and the mean seconds of the whole `fit` from the frame, at best."""
    results = []
    for X, y, *test in splits(entry, categories=name == "LightGBM"):
        model, seconds = MODELS[name](entry["task"] == "classes", seed), []
        for _ in range(repeats):
            start = time.perf_counter()
            model.fit(X, y)
            seconds.append(time.perf_counter() - start)
        results.append((error_of(model, *test), min(seconds)))
    return np.mean(results, axis=0)


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def raw_tables(name="MLP", seed=0, with_peer=True):
    table = Table(
        "Raw tables",
        f"`TableEncoder` and the default {name} on one core, whole `fit` from the frame. The error is that on held-out "
        "rows over that of their mean. The ratios are of our error to the others', so under 1 is better. "
        "[Benchmarks](benchmarks.md#the-measure-of-a-default) has the method.",
        ["table", "rows", "error", *(f"to {peer}" for peer in RECORDED), "`fit`", *["LightGBM's `fit`"] * with_peer],
    )
    figures = []
    for title, entry in read_index().iterrows():
        error, seconds = measure(name, entry, seed)
        ratios = [(error + SLACK) / (entry[column] + SLACK) for column in RECORDED.values()]
        figures.append([error, *ratios, seconds, *([measure("LightGBM", entry, seed)[1]] if with_peer else [])])
        table.add(title, f"{entry['rows']:,}", *_cells(figures[-1]))
    table.add("geometric mean", "", *_cells(list(map(geometric_mean, np.transpose(figures)))))
    return table


def _cells(figures):
    return [*(f"{figure:.3f}" for figure in figures[:4]), *map(duration, figures[4:])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.tables", description=__doc__)
    parser.add_argument("model", nargs="?", default="MLP", choices=[name for name in MODELS if name != "LightGBM"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="do not time LightGBM")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(raw_tables(options.model, options.seed, not options.alone))
