"""Laying a description out as the one buffer that `predict_row` reads."""

import math
import secrets
from contextlib import suppress
from typing import Any

import numpy as np

from fastperc.kernels.serving.row import HEADER, LINKS, SCRATCH_MARGIN
from fastperc.kernels.simd.buffers import PROCESS
from fastperc.kernels.simd.memory import aligned_zeros, padded
from fastperc.network.layers.arranging import check_series_length
from fastperc.serving.description import Description


def _series_fields(description: Description) -> dict[str, int]:
    if (layout := description.model.layout).ragged:
        longest, n_channels = layout.input_shape
        for n_steps in range(1, longest + 1):
            with suppress(ValueError):
                check_series_length(layout.layers, n_steps, n_channels)
                return {"n_channels": n_channels, "shortest": n_steps}
    return {"n_channels": 0, "shortest": 0}


def pack(description: Description) -> tuple[np.ndarray, int]:
    """The buffer, which holds addresses in this process, and the size of a float64 scratch for it."""
    model, n_columns = description.model, math.prod(description.row_shape)
    layout, rescaling, n_inputs = model.layout, model.rescaling, math.prod(model.layout.input_shape)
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
        **_series_fields(description),
    }
    packed = aligned_zeros((size,), np.uint8)
    np.ndarray((), HEADER, packed)[()] = tuple(header[name] for name in HEADER.names or ())
    for start, part in zip(starts, parts.values(), strict=True):
        np.ndarray(part.shape, part.dtype, packed, start)[:] = part
    return packed, -(-(layout.n_scratch * layout.dtype.itemsize + SCRATCH_MARGIN) // 8)
