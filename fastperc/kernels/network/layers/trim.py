"""Zeros past the end of each series, by lanes, so that it reads the same whatever it was padded to.

`work` holds the length of each lane's series.
"""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.pieces import length_of
from fastperc.kernels.network.layers.table import NOWHERE, Layer, by_lanes
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import vector_like, where_less, width


@inlined
def _trim(layer: Layer, scratch: np.ndarray, n_rows: int, source: np.ndarray, target: np.ndarray) -> None:
    like, n_channels = vector_like(scratch), layer.grid.channels
    for lane in range(0, n_rows, width(like)):
        lengths = load_padded(scratch, layer.work + lane, like)
        for step in range(layer.grid.width):
            for unit in range(step * n_channels, (step + 1) * n_channels):
                values = load_padded(source, (unit, lane), like)
                store_padded(target, (unit, lane), where_less(step, lengths, values, 0))


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    for slot in range(n_rows):
        scratch[layer.work + slot] = length_of(layer, scratch, slot)
    _trim(layer, scratch, n_rows, by_lanes(scratch, layer.below)[0], by_lanes(scratch, layer.own)[0])


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    if layer.below.deltas != NOWHERE:
        _trim(layer, scratch, n_rows, by_lanes(scratch, layer.own)[1], by_lanes(scratch, layer.below)[1])
