"""How a network reads X: as the rows of a table, or as images or series, each laid out as one long row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fastperc.data.checks import check_order, is_dask
from fastperc.data.frames import column_names
from fastperc.data.inputs import training_rows
from fastperc.data.rows import NO_ROWS, NO_WEIGHT, MadeRows, Partition, Rows, working_dtype
from fastperc.data.scaler import Scaler
from fastperc.network.layers.arranging import all_parts, check_series_length, is_spatial
from fastperc.network.layers.base import Layer, Shape
from fastperc.network.layers.recurrent import Recurrent
from fastperc.network.layers.spatial import Convolution


@dataclass(frozen=True)
class TableForm:
    """Rows of columns, each of which is rescaled by itself."""

    shape: Shape = ()  # none but that of the columns which the network reads
    ragged: bool = False

    def rows(self, estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool) -> Rows:
        return training_rows(estimator, X, y, sample_weight, reset=reset)

    def scaler(self, rows: Rows, earlier: Scaler | None, standardize: bool, streaming: bool) -> Scaler:
        """For these rows, and in a stream for the `earlier` ones too."""
        if earlier:
            return earlier.following(rows, standardize)
        return Scaler.fit(rows, self.shape[-1] if self.shape else 0, standardize=standardize, streaming=streaming)


class _PaddedSeries(MadeRows):
    """Series of different lengths. A row is the steps of one, then zeros, and last its length."""

    def __init__(self, series: list[np.ndarray], shape: Shape) -> None:
        self.series, self.shape = series, (len(series), math.prod(shape) + 1)
        self.dtype = working_dtype(np.result_type(*{each.dtype for each in series}))

    def __getitem__(self, rows: Any) -> np.ndarray:
        some = self.series[rows] if isinstance(rows, slice) else [self.series[row] for row in rows]
        block = np.zeros((len(some), self.shape[1]), self.dtype)
        for row, each in zip(block, some, strict=True):
            row[: each.size], row[-1] = each.ravel(), len(each)
        return block


class Reader(BaseEstimator):
    """Stands in for a network in the checks of long rows, whose length need not be that of training."""

    def __init__(self, n_jobs: int | None, n_features_in_: int) -> None:
        self.n_jobs, self.n_features_in_ = n_jobs, n_features_in_


@dataclass(frozen=True)
class GridForm(TableForm):
    """Images or series of `shape`, which are rescaled by channel. If `ragged`, that is what series are padded to."""

    def long_rows(self, X: Any) -> Any:
        """For X as `as_grids` gives it."""
        if self.ragged:
            return _PaddedSeries(list(X), self.shape)
        if is_dask(X):
            X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
        return X.reshape(X.shape[0], math.prod(self.shape))

    def reader(self, estimator: Any) -> Reader:
        return Reader(estimator.n_jobs, math.prod(self.shape) + self.ragged)

    def rows(self, estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool) -> Rows:
        if reset:
            vars(estimator).pop("feature_names_in_", None)
            estimator.n_features_in_ = self.shape[-1]
        elif self.shape[-1] != estimator.n_features_in_:
            raise ValueError(
                f"X has {self.shape[-1]} channels, but the network was fitted on {estimator.n_features_in_}."
            )
        return training_rows(self.reader(estimator), self.long_rows(X), y, sample_weight, reset=False)

    def scaler(self, rows: Rows, earlier: Scaler | None, standardize: bool, streaming: bool) -> Scaler:
        return super().scaler(
            rows.derive(_steps_alone, self.shape) if self.ragged else rows, earlier, standardize, streaming
        )


def _steps_alone(padded: Partition, shape: Shape) -> Partition:
    """A row for each step of the series."""
    X = padded.X
    series = X.series if isinstance(X, _PaddedSeries) else [row[:-1].reshape(shape)[: int(row[-1])] for row in X]
    weight = padded.weight.repeat([len(each) for each in series]) if padded.weight.size else NO_WEIGHT
    return Partition(np.concatenate(series, dtype=padded.dtype), NO_ROWS, weight, padded.n_jobs)


def _numbers(X: Any) -> np.ndarray:
    if sparse.issparse(X) or np.ma.is_masked(X):
        raise ValueError("Images and series must be dense arrays without masked values.")
    X = X if isinstance(X, np.memmap) else np.asarray(X)
    if X.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return X if X.dtype.kind in "fiub" else X.astype(np.float64)


def _series(X: Any) -> list[np.ndarray]:
    series = [each[:, None] if each.ndim == 1 else each for each in map(_numbers, X)]
    for number, each in enumerate(series):
        if each.ndim != 2 or not each.size or each.shape[1] != series[0].shape[1]:
            raise ValueError(
                f"Row {number} of X has the shape {each.shape}, and row 0 {series[0].shape}. Rows may differ only in "
                "their number of steps, as (steps, channels), and none may be empty."
            )
    return series


def as_grids(X: Any, layers: Sequence[Layer]) -> Any:
    """X as an array that ends with an axis of channels, or as a list of (steps, channels) of different lengths."""
    if isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and X.dtype == object):
        X = _series(X) if len({np.shape(each) for each in X}) > 1 else list(X)
        if X and isinstance(X[0], np.ndarray) and len({len(each) for each in X}) > 1:
            return X
    X = X if is_dask(X) else _numbers(X)
    if X.ndim < 2:
        raise ValueError(f"Expected images or series in a 2D array or more, but X has the shape {X.shape}.")
    first = next((layer for layer in all_parts(layers) if isinstance(layer, Convolution | Recurrent)), None)
    return X[..., None] if X.ndim == 2 or (X.ndim == 3 and getattr(first, "n_axes", 1) == 2) else X


def form_of(*grids: Any) -> GridForm:
    """The one that holds each of `grids`, as `as_grids` gives them."""
    shapes = {shape for X in grids for shape in ({each.shape for each in X} if isinstance(X, list) else [X.shape[1:]])}
    if len(shapes) == 1:
        return GridForm(*shapes)
    if {len(shape) for shape in shapes} != {2} or len({shape[1] for shape in shapes}) > 1:
        raise ValueError(f"X and X_val have rows of different shapes: {sorted(shapes)[:4]}.")
    longest, n_channels = max(shapes)
    return GridForm((longest + -longest % 8, n_channels), ragged=True)  # few lengths, so that layouts are used again


def step_names(X: Any) -> list[str]:
    """Of a frame's steps, or of the channels in a list of frames, which must all have them in one order."""
    if not isinstance(X, list | tuple):
        return list(map(str, column_names(X) or ()))
    first, *others = (list(map(str, names)) for names in dict.fromkeys(tuple(column_names(each) or ()) for each in X))
    for names in others:
        check_order(first, names)
    return first


def read_forms(layers: Sequence[Layer], given: Sequence[Any], names: list[str]) -> tuple[TableForm, list[Any]]:
    """The form in which `layers` read each X of those `given`, and these as it takes them.

    `names` are the `step_names` of training, or none for those of the first X.
    """
    if not is_spatial(layers):
        return TableForm(), [X.reshape(X.shape[0], -1) if getattr(X, "ndim", 2) > 2 else X for X in given]
    grids = [as_grids(X, layers) for X in given]
    form = form_of(*grids)
    if form.ragged:
        check_series_length(layers, min(len(each) for X in grids for each in X), form.shape[-1])
    for own in (found := list(map(step_names, given))):
        check_order(names or found[0], own)
    return form, grids
