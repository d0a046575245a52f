"""The measure of a default: its error on 36 public tables, beside that of version 0.2.0, LightGBM and CatBoost.

`python -m benchmarks.tables` prints the table. docs/benchmarks.md defines the splits and the error.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import fastperc
from benchmarks.datasets import data_path
from benchmarks.measuring import timed
from benchmarks.peers.tables import catboost, lightgbm, with_categories
from benchmarks.report.tables import Table, duration

RECORDED = {"0.2.0": "0.2.0_error", "LightGBM": "lightgbm_error", "CatBoost": "catboost_error"}
SLACK = 0.02  # added to both errors of a ratio, so that a nearly solved table does not rule the mean


def _ours(family, **parameters):
    def make(is_classes, seed):
        kind = getattr(fastperc, family + ("Classifier" if is_classes else "Regressor"))
        model = kind(n_jobs=1, random_state=seed, **parameters)
        return model if family == "Table" else make_pipeline(fastperc.TableEncoder(), model)

    return make


OURS = {"Table": _ours("Table"), "Table1": _ours("Table", n_members=1), "MLP": _ours("MLP"), "Rprop": _ours("Rprop")}
MODELS = OURS | {"LightGBM": lightgbm, "CatBoost": catboost}
TITLES = {
    "Table": "table network",
    "Table1": "table network, `n_members=1`",
    "MLP": "`TableEncoder`, MLP",
    "Rprop": "`TableEncoder`, Rprop network",
}


def read_index():
    index = pd.read_csv(data_path("tables/index.csv"))
    return index.set_index(index["file"].str.removeprefix("../").str.removesuffix(".csv.gz"))


def splits(entry, categories=False):
    """(X, y, X_test, y_test): one split from 2,000 rows on, and else four."""
    table = pd.read_csv(data_path("tables") / entry["file"])
    X, y = table.iloc[:, :-1], table.iloc[:, -1].to_numpy()
    X = with_categories(X) if categories else X
    order = np.random.default_rng(1).permutation(len(table))
    for fold in range(1 if len(table) >= 2000 else 4):
        is_test = np.isin(np.arange(len(table)), order[fold::4])
        yield X[~is_test], y[~is_test], X[is_test], y[is_test]


def error_of(model, X, y):
    """The root mean squared error over that of the targets' mean; for classes, of the probabilities."""
    if not hasattr(model, "predict_proba"):
        return np.sqrt(np.mean(np.square(model.predict(X) - y)) / y.var())
    classes = np.union1d(model.classes_, y)
    truth, predicted = (y[:, None] == classes) * 1.0, np.zeros((len(y), len(classes)))
    predicted[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(X)
    return np.sqrt(np.square(predicted - truth).sum() / np.square(truth - truth.mean(axis=0)).sum())


def measure(name, entry, seed=0, repeats=2):
    """Means over the splits: the error, the accuracy or R², and the best seconds of the whole `fit` from the frame."""
    results = []
    for X, y, *test in splits(entry, categories=name not in OURS):
        model = MODELS[name](entry["task"] == "classes", seed)
        seconds = min(timed(lambda: model.fit(X, y))[0] for _ in range(repeats))  # noqa: B023
        results.append((error_of(model, *test), model.score(*test), seconds))
        if name == "CatBoost":  # it takes long, and its error is recorded
            break
    return np.mean(results, axis=0)


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def _summary(index, figures):
    table = Table(
        "Raw tables",
        f"{len(index)} public tables under every library's defaults, on one core. Errors are ratios, so "
        "under 1 is better; times are of the whole `fit` from the frame. Both are geometric means. "
        "[Benchmarks](benchmarks.md#the-measure-of-a-default) has the method.",
        [
            "model",
            *(f"to {peer}" for peer in RECORDED),
            "to LightGBM, set apart",
            "ahead of it on",
            "accuracy",
            "R²",
            "`fit`",
        ],
    )
    is_classes = (index["task"] == "classes").to_numpy()
    for name, (errors, scores, seconds) in figures.items():
        errors = errors if name in OURS else index[RECORDED[name]].to_numpy()
        ratios = {peer: (errors + SLACK) / (index[column].to_numpy() + SLACK) for peer, column in RECORDED.items()}
        means = [*map(geometric_mean, ratios.values()), geometric_mean(ratios["LightGBM"][2::3])]
        plain = [f"{scores[kind].mean():.3f}" for kind in (is_classes, ~is_classes)]
        n_ahead = np.sum(ratios["LightGBM"] < 1) if name != "LightGBM" else ""
        table.add(
            TITLES.get(name, name),
            *(f"{mean:.3f}" for mean in means),
            n_ahead,
            *plain,
            duration(geometric_mean(seconds)),
        )
    return table


def _by_table(index, figures):
    name, *others = (name for name in figures if name not in list(OURS)[1:] or name == next(iter(figures)))
    table = Table(
        "Raw tables, one by one",
        f"The {TITLES[name]} in that run. The score is the accuracy or R². A star marks the tables set apart.",
        [
            "table",
            "rows",
            "error",
            *(f"to {peer}" for peer in RECORDED),
            "score",
            "`fit`",
            *(f"{peer}'s" for peer in others),
        ],
    )
    for number, (title, entry) in enumerate(index.iterrows()):
        error, score, _ = figures[name][:, number]
        ratios = [(error + SLACK) / (entry[column] + SLACK) for column in RECORDED.values()]
        times = [duration(figures[each][2, number]) for each in (name, *others)]
        cells = (f"{figure:.3f}" for figure in (error, *ratios, score))
        table.add(title + r" \*" * (number % 3 == 2), f"{entry['rows']:,}", *cells, *times)
    return table


def raw_tables(names=("Table", "Table1", "MLP", "LightGBM", "CatBoost"), seed=0):
    """The models take turns on each table."""
    index = read_index()
    measured = [
        [measure(name, entry, seed, 1 if name == "CatBoost" else 2) for name in names] for _, entry in index.iterrows()
    ]
    figures = dict(zip(names, np.transpose(measured, (1, 2, 0)), strict=True))
    return f"{_summary(index, figures)}\n{_by_table(index, figures)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.tables", description=__doc__)
    parser.add_argument("model", nargs="?", default="Table", choices=OURS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--alone", action="store_true", help="do not time LightGBM")
    parser.add_argument("--catboost", action="store_true", help="time CatBoost too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        raw_tables([options.model, *["LightGBM"] * (not options.alone), *["CatBoost"] * options.catboost], options.seed)
    )
