"""Kohonen maps, cell by cell."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from sklearn.utils import check_consistent_length, column_or_1d

from fastperc.plots.canvas import AS_TEXT, axes, class_colours, final_step
from fastperc.prototypes.kohonen import KohonenMap


def _map_of(model: Any) -> KohonenMap:
    if not isinstance(som := final_step(model), KohonenMap):
        raise TypeError(f"This plot needs a KohonenMap, or a pipeline that ends in one, not a {type(som).__name__}.")
    return som


def _cells(som: Any, ax: Axes) -> PolyCollection:
    n_corners, reach = (6, 3**-0.5) if som.topology_ == "hexagonal" else (4, 2**-0.5)
    angles = (np.arange(n_corners) + 0.5) * 2 * np.pi / n_corners
    outlines = som.positions_[:, None, ::-1] + reach * np.column_stack([np.cos(angles), np.sin(angles)])
    cells = PolyCollection(list(outlines), edgecolor="white", linewidth=0.5)
    ax.add_collection(cells)
    (left, top), (right, bottom) = outlines.min(axis=(0, 1)), outlines.max(axis=(0, 1))
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    return cells


def distance_map(model: Any, ax: Axes | None = None) -> Axes:
    """Each unit's mean distance to its neighbours. Clusters are light basins between dark ridges."""
    som = _map_of(model)
    distances, ax = som.distance_map(), axes(ax)
    cells = _cells(som, ax)
    cells.set(array=distances.ravel(), cmap="bone_r")
    ax.figure.colorbar(cells, ax=ax, label="distance to neighbours", shrink=0.8)
    return ax


def label_map(model: Any, X: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The commonest label among the rows that each unit wins. Units that win none are grey."""
    check_consistent_length(X, y)
    som, winners = _map_of(model), model.predict(X)
    labels, numbers = np.unique(column_or_1d(y), return_inverse=True)
    ax, palette = axes(ax), class_colours(len(labels))
    colours = np.full((len(som.positions_), 4), 0.93)
    for unit in np.unique(winners):
        commonest = np.bincount(numbers[winners == unit]).argmax()
        colours[unit] = *palette[commonest][:3], 0.55
        down, across = som.positions_[unit]
        ax.text(across, down, str(labels[commonest]), ha="center", va="center", size="x-small", **AS_TEXT)
    _cells(som, ax).set_facecolor(list(colours))
    return ax
