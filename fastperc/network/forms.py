"""How a network reads X: as the rows of a table, or as images or series, each laid out as one long row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fastperc.data.checks import is_dask
from fastperc.data.inputs import training_rows
from fastperc.data.moments import Moments, measure
from fastperc.data.rows import BLOCK_ENTRIES, NO_ROWS, MadeRows, Partition, Rows, for_kernels, working_dtype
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

    def tame(self, rows: Rows, power: int, earlier: Moments | None = None) -> tuple[Rows, Moments]:
        return rows, earlier + measure(rows) if earlier else measure(rows)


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

    def _steps(self, partition: Partition, share: float) -> tuple[np.ndarray, np.ndarray]:
        """Every step or pixel of a share of the rows, as a row of channels, and its weight."""
        active = np.flatnonzero(partition.weights())
        some = partition.only(active[np.linspace(0, active.size - 1, math.ceil(share * active.size)).astype(np.intp)])
        n_places = math.prod(self.shape[:-1])
        present = np.arange(n_places) < (some.X[:, -1:] if self.ragged else np.full((some.n_rows, 1), n_places))
        steps = some.X[:, : math.prod(self.shape)].reshape(some.n_rows, n_places, self.shape[-1])
        return steps[present], (some.weights()[:, None] * present)[present]

    def tame(self, rows: Rows, power: int, earlier: Moments | None = None) -> tuple[Rows, Moments]:
        """The moments of the channels, from a sample. Rows keep their weights, since the network clips wild cells."""
        measure(rows)  # refuses NaN and infinity
        share = min(1.0, BLOCK_ENTRIES / 4 / (rows.n_active() * rows.n_columns))
        steps, weight = map(np.concatenate, zip(*rows.each(self._steps, share), strict=True))
        return rows, super().tame(Partition(for_kernels(steps), NO_ROWS, weight / share), 2, earlier)[1]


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
    first = next((layer for layer in layers if isinstance(layer, Convolution | Recurrent)), None)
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
