"""The mean of each channel over all positions of a row, by lanes. `work` holds one over their count, for each lane."""

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.network.layers.table import NOWHERE, Layer, by_lanes, length_of
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import vector_like, width


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    (inputs, _), (means, _), like = by_lanes(scratch, layer.below), by_lanes(scratch, layer.own), vector_like(scratch)
    for slot in range(n_rows):
        scratch[layer.work + slot] = 1 / (layer.grid.height * length_of(layer, scratch, slot))
    for lane in range(0, n_rows, width(like)):
        for channel in range(len(means)):
            sums = like
            for unit in range(channel, len(inputs), len(means)):
                sums += load_padded(inputs, (unit, lane), like)
            store_padded(means, (channel, lane), sums * load_padded(scratch, layer.work + lane, like))


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    _, input_deltas = by_lanes(scratch, layer.below)
    _, deltas = by_lanes(scratch, layer.own)
    like = vector_like(scratch)
    for lane in range(0, 0 if layer.below.deltas == NOWHERE else n_rows, width(like)):
        for channel in range(len(deltas)):
            delta = load_padded(deltas, (channel, lane), like) * load_padded(scratch, layer.work + lane, like)
            for unit in range(channel, len(input_deltas), len(deltas)):
                store_padded(input_deltas, (unit, lane), delta)
