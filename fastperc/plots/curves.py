"""How training and the search for a topology went."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from fastperc.plots.canvas import INK, axes, final_step

CURVES = {"loss": "training", "validation_loss": "validation", "error_rate": "training"}


def learning_curves(model: Any, ax: Axes | None = None) -> Axes:
    """A network's training and validation loss, or a perceptron's share of wrong picks, by epoch."""
    model = final_step(model)
    check_is_fitted(model)
    if not hasattr(model, "history_"):
        raise ValueError(f"{type(model).__name__} keeps no history_: pass a perceptron or a network.")
    ax, history = axes(ax), model.history_
    for name in history.dtype.names:
        if name in CURVES and not np.isnan(history[name]).all():
            ax.plot(np.arange(1, len(history) + 1), history[name], marker="." * (len(history) < 30), label=CURVES[name])
    if hasattr(model, "best_iter_"):
        ax.axvline(model.best_iter_, color=INK, linestyle=":", label="returned weights")
    ax.set(xlabel="epoch", ylabel="loss" if "loss" in history.dtype.names else "share of picks that were wrong")
    if "loss" in history.dtype.names and history["loss"].max() > 20 * history["loss"].min() > 0:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax


def topology_scores(search: Any, ax: Axes | None = None) -> Axes:
    """A `TopologySearch`'s scores against the size of the network, with the band in which the smallest wins."""
    while isinstance(search, Pipeline):
        search = search[-1]
    check_is_fitted(search, "cv_results_")
    ax, results = axes(ax), search.cv_results_
    sizes, scores, errors = results["n_weights"], results["mean_test_score"], results["sem_test_score"]
    layers = [next(iter(params.values())) for params in results["params"]]
    depths, best = np.array([len(units) for units in layers]), results["rank_test_score"].argmin()
    ax.axhspan(scores[best] - errors[best], scores[best], color="0.9", label="within a standard error of the best")
    for depth in np.unique(depths):
        name = "no hidden layer" if depth == 0 else "1 hidden layer" if depth == 1 else f"{depth} hidden layers"
        shown = depths == depth
        ax.errorbar(sizes[shown], scores[shown], errors[shown], fmt="o-", capsize=2, label=name)
    if (dropped := results["n_folds"] < results["n_folds"].max()).any():
        ax.scatter(sizes[dropped], scores[dropped], s=12, color="white", zorder=3)
        ax.scatter([], [], facecolor="white", edgecolor=INK, label="dropped early")
    picked = search.best_index_
    label = f"picked: {layers[picked]}"
    ax.scatter(sizes[picked], scores[picked], s=220, facecolor="none", edgecolor=INK, zorder=4, label=label)
    ax.set(xscale="log", xlabel="weights", ylabel="cross-validated score")
    ax.legend(fontsize="small")
    return ax
