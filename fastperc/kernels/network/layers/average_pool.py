"""The mean of each channel over all positions of a row, by lanes.

`work` holds for each lane the first position that counts, the end of those, and the share of each in the mean. The
state of a series is its means so far, and the count of their steps.
"""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.pieces import goes_on, new_steps, state_at
from fastperc.kernels.network.layers.table import NOWHERE, Layer, by_lanes
from fastperc.kernels.simd.memory import load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import Tile, vector_like, where_less, width

FIRST, STOP, SHARE = range(3)


@inlined
def counted(layer: Layer, scratch: np.ndarray, slot: int) -> tuple[int, int, float]:
    """A lane's entries of `work`."""
    first, stop, _ = new_steps(layer, scratch, slot)
    n_before = scratch[state_at(layer, slot) + layer.own.units] if goes_on(layer, scratch, slot) else 0.0
    return first, layer.grid.height * stop, 1 / (layer.grid.height * stop - first + n_before)


@inlined
def join_earlier(layer: Layer, scratch: np.ndarray, slot: int, stride: int) -> None:
    """Add the part of the earlier pieces to a row's means, which lie `stride` apart, and keep these for the next."""
    if layer.pieces.notes != NOWHERE:
        state, n_channels = scratch[state_at(layer, slot) :], layer.own.units
        share = counted(layer, scratch, slot)[SHARE]
        for channel in range(n_channels):
            place = layer.own.values + channel * stride + slot
            scratch[place] += state[channel] * state[n_channels] * share if goes_on(layer, scratch, slot) else 0
            state[channel] = scratch[place]
        state[n_channels] = 1 / share


@inlined
def _if_counted(values: Tile, position: int, work: np.ndarray, lane: int) -> Tile:
    first, stop = load_padded(work, (FIRST, lane), values), load_padded(work, (STOP, lane), values)
    return where_less(position, first, 0, where_less(position, stop, values, 0))


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    (inputs, _), (means, _), like = by_lanes(scratch, layer.below), by_lanes(scratch, layer.own), vector_like(scratch)
    work = matrix(scratch, layer.work, 3, layer.own.stride)
    for slot in range(n_rows):
        work[FIRST, slot], work[STOP, slot], work[SHARE, slot] = counted(layer, scratch, slot)
    for lane in range(0, n_rows, width(like)):
        for channel in range(len(means)):
            sums = like
            for position in range(len(inputs) // len(means)):
                values = load_padded(inputs, (position * len(means) + channel, lane), like)
                sums += _if_counted(values, position, work, lane)
            store_padded(means, (channel, lane), sums * load_padded(work, (SHARE, lane), like))
    for slot in range(n_rows):
        join_earlier(layer, scratch, slot, layer.own.stride)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    (_, input_deltas), (_, deltas) = by_lanes(scratch, layer.below), by_lanes(scratch, layer.own)
    like, work = vector_like(scratch), matrix(scratch, layer.work, 3, layer.own.stride)
    for lane in range(0, 0 if layer.below.deltas == NOWHERE else n_rows, width(like)):
        for position in range(len(input_deltas) // len(deltas)):
            share = _if_counted(load_padded(work, (SHARE, lane), like), position, work, lane)
            for channel in range(len(deltas)):
                delta = load_padded(deltas, (channel, lane), like) * share
                store_padded(input_deltas, (position * len(deltas) + channel, lane), delta)
