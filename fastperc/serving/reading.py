"""From one row, as users pass it, to an array for the kernels."""

from typing import Any

import numpy as np
from scipy import sparse

from fastperc.data.rows import working_dtype
from fastperc.encoding.cells import to_label
from fastperc.encoding.names import cells_named, takes_no_records
from fastperc.network.layers.arranging import check_series_length
from fastperc.network.series import unpadded
from fastperc.serving.description import Description

FLOATS = frozenset([np.dtype(np.float32), np.dtype(np.float64)])


def read_row(row: Any, description: Description) -> np.ndarray:
    """The row as an array of floats."""
    if type(row) is not dict and hasattr(type(row), "columns") and not description.is_spatial:
        raise TypeError("A frozen model takes one row, not a frame: pass a dict, or ask the model itself.")
    for encoder in description.encoders:
        row = encoder(row)
    if type(row) is not np.ndarray:
        row = _as_array(row, description)
    if row.dtype not in FLOATS:
        if row.dtype.kind in "cmM":
            raise ValueError(f"{description.owner} takes real numbers, not {row.dtype}.")
        if row.dtype == object:  # so that a missing value is refused as NaN is
            row = np.array([to_label(cell, "X") for cell in row.flat]).reshape(row.shape)
        row = row.astype(working_dtype(row.dtype))
    return row


def flat_row(row: np.ndarray, description: Description) -> np.ndarray:
    """For a model of columns."""
    (n_columns,) = description.row_shape
    if row.ndim != 1 and description.flattens is None:
        raise ValueError(f"A frozen model takes one row, of the shape ({n_columns},), but gets the shape {row.shape}.")
    if row.size != n_columns:
        raise ValueError(
            f"X has {row.size} features, but {description.owner} is expecting {n_columns} features as input."
        )
    return row.ravel()


def grid_row(row: np.ndarray, description: Description) -> np.ndarray:
    """An image or a series, with its axis of channels and without NaN for padding."""
    layout = description.model.layout
    row = row[..., None] if row.ndim == len(layout.input_shape) - 1 else row
    if row.ndim != len(layout.input_shape) or row.shape[-1] != layout.input_shape[-1] or not row.size:
        raise ValueError(
            f"A frozen model takes one row, with the axes and channels of {layout.input_shape}, not {row.shape}."
        )
    if row.ndim == 2 and row[-1, 0] != row[-1, 0]:
        row = unpadded([row])[0]
    if row.ndim == 2 and len(row) < layout.reach.shortest:
        check_series_length(layout.layers, *row.shape)
    return row


def _as_array(row: Any, description: Description) -> np.ndarray:
    if sparse.issparse(row):
        return row.toarray()[0] if row.shape[:-1] == (1,) else row.toarray()
    if np.ma.is_masked(row):
        raise ValueError("X has masked values: fill them in or drop their rows.")
    if hasattr(row, "keys") and description.names:
        return np.array(cells_named(description.names, row))
    if isinstance(row, dict):
        raise takes_no_records(description.owner)
    return np.asarray(row)
