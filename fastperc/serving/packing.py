"""Laying a description out as the one buffer that `predict_row` reads."""

import math
import secrets
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.serving.packed import HEADER, LINKS, SCRATCH_MARGIN
from fastperc.kernels.simd.buffers import PROCESS
from fastperc.kernels.simd.memory import aligned_zeros, padded
from fastperc.network.layers.lookup import Lookup
from fastperc.network.model import Model
from fastperc.network.pieces import SHORTEST_HOP
from fastperc.serving.description import Description


class Packed(NamedTuple):
    data: np.ndarray  # bytes, which hold addresses in this process
    n_scratch: int  # the size of a float64 scratch for it


def has_wide_form(description: Description) -> bool:
    """Whether float64 rows get other weights. A table network's inputs are always float32."""
    layout = description.model.layout
    return layout.dtype == np.float32 and not isinstance(layout.placed[0].layer, Lookup)


def has_jacobian(description: Description) -> bool:
    layout = description.model.layout
    goes_back = all(placed.layer.kernels.for_one_row().backward for placed in layout.placed)
    return goes_back and not (layout.per_step or isinstance(layout.placed[0].layer, Lookup))


def pack(description: Description, is_wide: bool = False, with_jacobian: bool = False) -> Packed:
    """In float64 if `is_wide`, and else in the model's own dtype."""
    model = description.model.in_precision(np.dtype(np.float64)) if is_wide else description.model
    layout = model.layout
    if layout.ragged:  # which then takes series of any length, in pieces
        width = max(layout.input_shape[0], layout.reach.width_for(SHORTEST_HOP))
        model = model.for_rows((width, layout.input_shape[1]), True)
    return _packed(replace(description, model=model.relaid(purpose="row jacobian") if with_jacobian else model))


def pack_all_forms(description: Description) -> Packed:
    """For rows of either dtype, and for `jacobian_row` too."""
    own = pack(description, False, has_jacobian(description))
    if not has_wide_form(description):
        return own
    wide = pack(description, True, has_jacobian(description))
    data = np.concatenate([own.data, wide.data], out=aligned_zeros((own.data.size + wide.data.size,), np.uint8))
    np.ndarray((), HEADER, data)[["size", "wide"]] = data.size, own.data.size
    return Packed(data, max(own.n_scratch, wide.n_scratch))


def _series_fields(model: Model) -> dict[str, int]:
    layout, reach = model.layout, model.layout.reach
    sizes = {"n_channels": layout.input_shape[-1], "hop": reach.hop(layout.input_shape[0]), "per_step": layout.per_step}
    return {name: size * layout.ragged for name, size in (sizes | reach._asdict()).items()}


def _packed(description: Description) -> Packed:
    model, n_columns = description.model, math.prod(description.row_shape)
    layout, rescaling, n_inputs = model.layout, model.rescaling, math.prod(model.layout.input_shape)
    n_unwanted = max(layout.n_parameters, *(each.own.size for each in layout.placed)) * (layout.purpose != "one row")
    centre, scale, pieces = rescaling.for_kernels(n_columns)
    parts = {
        "layers": layout.table,
        "parameters": model.members,
        "columns": np.array([] if rescaling.columns is None else rescaling.columns, np.uintp),
        "centre": np.resize(centre, n_inputs).astype(np.float64),
        "scale": np.resize(scale, n_inputs).astype(np.float64),
        "pieces": pieces,
        "mean": rescaling.mean.astype(np.float64),
        "spread": rescaling.spread / len(model.members),
    }
    *starts, size = np.cumsum([padded(part.nbytes, np.uint8) for part in (np.zeros(1, HEADER), *parts.values())])
    header: dict[str, Any] = dict(zip(parts, starts, strict=True)) | {
        "process": PROCESS,
        "stamp": 1 + secrets.randbits(52),
        "itemsize": layout.dtype.itemsize,
        "link": LINKS[description.link],
        "size": size,
        "n_columns": n_columns,
        "n_inputs": n_inputs,
        "n_pieces": pieces.size,
        "n_layers": layout.table.size,
        "n_members": len(model.members),
        "n_parameters": layout.n_parameters,
        "n_scratch": layout.n_scratch,
        "n_outputs": rescaling.mean.size,
        "n_answers": description.n_answers,
        "largest": np.finfo(layout.dtype).max,
        "n_unwanted": n_unwanted,
        "is_stream": description.is_stream,
        "wide": 0,
        **_series_fields(model),
    }
    packed = aligned_zeros((size,), np.uint8)
    np.ndarray((), HEADER, packed)[()] = tuple(header[name] for name in HEADER.names or ())
    for start, part in zip(starts, parts.values(), strict=True):
        np.ndarray(part.shape, part.dtype, packed, start)[:] = part
    return Packed(packed, -(-((layout.n_scratch + n_unwanted) * layout.dtype.itemsize + SCRATCH_MARGIN) // 8))
