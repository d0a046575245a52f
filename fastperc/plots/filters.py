"""What a convolution has learned to look for."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from fastperc.network.estimators.base import NetworkEstimator
from fastperc.network.layers.spatial import Convolution
from fastperc.plots.canvas import axes, final_step

MOST_CHANNELS = 8


def _tiles(weights: np.ndarray) -> np.ndarray:
    """(filters, height, width). A series' filter is channels by steps; an image's has its channels side by side."""
    if weights.ndim == 3:
        return weights.transpose(2, 1, 0)
    shown = np.pad(weights[:, :, :MOST_CHANNELS], [(0, 0), (0, 1), (0, 0), (0, 0)], constant_values=np.nan)
    return shown.transpose(3, 0, 2, 1).reshape(weights.shape[3], len(weights), -1)[..., :-1]


def filters(model: Any, layer: int = 0, ax: Axes | None = None) -> Axes:
    """The filters of a network's first convolution, or of that with the number `layer`: red for positive weights."""
    model = final_step(model)
    check_is_fitted(model)
    placed = model._fitted_model().layout.weighted if isinstance(model, NetworkEstimator) else []
    convolutions = [number for number, each in enumerate(placed) if isinstance(each.layer, Convolution)]
    if layer not in range(len(convolutions)):
        raise ValueError(
            f"{type(model).__name__} has {len(convolutions)} convolutions, so none has the number {layer}."
        )
    tiles = np.pad(_tiles(model.coefs_[convolutions[layer]]), [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    n_across = math.ceil(math.sqrt(2 * len(tiles) * tiles.shape[1] / tiles.shape[2]))
    tiles = np.pad(tiles, [(0, -len(tiles) % n_across), (0, 0), (0, 0)], constant_values=np.nan)
    picture, ax = np.block([list(row) for row in tiles.reshape(-1, n_across, *tiles.shape[1:])]), axes(ax)
    largest = np.nanmax(abs(picture))
    ax.imshow(picture, cmap="RdBu_r", vmin=-largest, vmax=largest, interpolation="nearest")
    ax.set_axis_off()
    return ax
