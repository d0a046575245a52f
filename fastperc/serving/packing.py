"""Laying a description out as the one buffer that `predict_row` reads."""

import math
import secrets
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.network.layers import one_row
from fastperc.kernels.network.layers.activations import ACTIVATIONS
from fastperc.kernels.network.layers.table import LAYER, forward_address
from fastperc.kernels.serving.row import HEADER, LINKS, SCRATCH_MARGIN
from fastperc.kernels.simd.buffers import PROCESS
from fastperc.kernels.simd.memory import aligned_zeros, padded, row_stride
from fastperc.network.layers.base import Dense, NarrowDense, Output, SparseDense
from fastperc.network.layers.layout import check_series_length
from fastperc.serving.description import Bumps, Description, Distances, Step

ROW_KERNELS = {
    Dense: one_row.dense,
    NarrowDense: one_row.dense,
    SparseDense: one_row.sparse,
    Output: one_row.output,
    Distances: one_row.distances,
    Bumps: one_row.bumps,
}
FEW_OUTPUTS = 16  # up to this many, a sum across the lanes for each costs less than a vector across the units


class Layers(NamedTuple):
    table: np.ndarray
    parameters: np.ndarray
    n_scratch: int
    output_step: int


def _stride(units: int, dtype: np.dtype) -> int:
    return row_stride(one_row.GROUP * padded(-(-units // one_row.GROUP), dtype), dtype)


def _widened(array: np.ndarray, stride: int) -> np.ndarray:
    """Flat, with zeros after each row."""
    return np.pad(np.atleast_2d(array), [(0, 0), (0, stride - array.shape[-1])]).ravel()


def _row_layers(steps: list[Step], dtype: np.dtype) -> Layers:
    table, pieces = np.zeros(len(steps), LAYER), list[np.ndarray]()
    n_inputs = len(steps[0].weights)
    below = {"units": n_inputs, "stride": padded(n_inputs, dtype), "values": 0}
    for record, (layer, _, weights, biases) in zip(table, steps, strict=True):
        units = weights.shape[1]
        own = {"units": units, "stride": _stride(units, dtype), "values": below["values"] + below["stride"]}
        kernel = ROW_KERNELS[Dense if type(layer) is Output and units > FEW_OUTPUTS else type(layer)]
        weights = _widened(weights.T, below["stride"]) if kernel is one_row.output else _widened(weights, own["stride"])
        record["forward"] = forward_address(kernel, dtype)
        record["activation"] = ACTIVATIONS[getattr(layer, "activation", "identity")]
        record["weights"] = sum(piece.size for piece in pieces)
        record["biases"] = record["weights"] + weights.size
        for name in own:
            record["below"][name], record["own"][name] = below[name], own[name]
        pieces += [weights, _widened(biases, own["stride"])]
        below = own
    return Layers(table, np.concatenate(pieces, dtype=dtype), below["values"] + below["stride"], 1)


def _layers(description: Description) -> Layers:
    network = description.network
    if network is None or not description.is_spatial:
        steps = [step for step in description.steps if step.weights.size]
        return _row_layers(steps, network.layout.dtype if network else np.dtype(np.float64))
    table, n_scratch = network.layout.for_one_image
    return Layers(table, network.parameters, n_scratch, network.layout.placed[-1].own.stride)


def _series_fields(description: Description) -> dict[str, int]:
    if description.network and (layout := description.network.layout).ragged:
        longest, n_channels = layout.input_shape
        for n_steps in range(1, longest + 1):
            with suppress(ValueError):
                check_series_length(layout.layers, n_steps, n_channels)
                return {"n_channels": n_channels, "shortest": n_steps}
    return {"n_channels": 0, "shortest": 0}


def pack(description: Description) -> tuple[np.ndarray, int]:
    """The buffer, which holds addresses in this process, and the size of a float64 scratch for it."""
    layers, rescaling = _layers(description), description.rescaling
    shape = description.steps[0].shape
    parts = {
        "layers": layers.table,
        "parameters": layers.parameters,
        "columns": np.array([] if rescaling.columns is None else rescaling.columns, np.uintp),
        "centre": np.broadcast_to(rescaling.centre, shape).astype(np.float64),
        "scale": np.broadcast_to(rescaling.scale, shape).astype(np.float64),
        "mean": rescaling.mean.astype(np.float64),
        "spread": rescaling.spread.astype(np.float64),
    }
    *starts, size = np.cumsum([padded(part.nbytes, np.uint8) for part in (np.zeros(1, HEADER), *parts.values())])
    header: dict[str, Any] = dict(zip(parts, starts, strict=True)) | {
        "process": PROCESS,
        "stamp": 1 + secrets.randbits(52),
        "itemsize": layers.parameters.itemsize,
        "output_step": layers.output_step,
        "link": LINKS[description.link],
        "size": size,
        "n_columns": math.prod(description.row_shape),
        "n_inputs": math.prod(shape),
        "n_layers": layers.table.size,
        "n_parameters": layers.parameters.size,
        "n_scratch": layers.n_scratch,
        "n_outputs": rescaling.mean.size,
        "n_answers": description.n_answers,
        "limit": description.limit,
        "largest": np.finfo(layers.parameters.dtype).max,
        **_series_fields(description),
    }
    packed = aligned_zeros((size,), np.uint8)
    np.ndarray((), HEADER, packed)[()] = tuple(header[name] for name in HEADER.names or ())
    for start, part in zip(starts, parts.values(), strict=True):
        np.ndarray(part.shape, part.dtype, packed, start)[:] = part
    return packed, -(-(layers.n_scratch * layers.parameters.itemsize + SCRATCH_MARGIN) // 8)
