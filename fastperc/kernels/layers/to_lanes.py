"""The same numbers, from a tile by rows to one by lanes."""

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.layers.table import NOWHERE, Layer, by_lanes, by_rows
from fastperc.kernels.product import transpose


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    transpose(by_rows(scratch, layer.below, n_rows)[0], by_lanes(scratch, layer.own)[0])


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    if layer.below.deltas != NOWHERE:
        transpose(by_lanes(scratch, layer.own)[1], by_rows(scratch, layer.below, n_rows)[1])
