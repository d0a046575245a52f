"""How a network reads X: as the rows of a table, as images or series of one size, or as series in pieces."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from fastperc.data.checks import check_order, is_dask, local_rows
from fastperc.data.frames import column_names
from fastperc.data.inputs import predict_rows, require_y, training_rows, with_some_weight
from fastperc.data.rows import NO_ROWS, NO_WEIGHT, MadeRows, Partition, Rows, is_direct, working_dtype
from fastperc.data.scaler import Scaler
from fastperc.kernels.rows import Block
from fastperc.network.layers.arranging import Reach, all_parts, check_series_length, is_spatial, reach_of
from fastperc.network.layers.base import Layer, Shape
from fastperc.network.layers.layout import Layout
from fastperc.network.layers.recurrent import Recurrent
from fastperc.network.layers.spatial import Convolution
from fastperc.network.model import Model
from fastperc.network.pieces import PADDING, WHOLE, Pieces, width_for
from fastperc.network.series import Series, as_nested, unpadded

Question = Callable[[Model, Block], np.ndarray]
Cuts = Literal["to learn", "to answer", "never"]  # what series are cut into pieces for


@dataclass(frozen=True)
class TableForm:
    """Rows of columns, each of which is rescaled by itself."""

    shape: Shape = ()  # none but that of the columns which the network reads
    ragged: bool = False
    per_step: bool = False

    def answers(self, estimator: Any, model: Model, X: Any, question: Question) -> Any:
        return predict_rows(estimator, X, partial(question, model), (), model.layout.effort / 3)

    def rows(self, estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool) -> Rows:
        return training_rows(estimator, X, y, sample_weight, reset=reset)

    def scaler(self, rows: Rows, earlier: Scaler | None, standardize: bool, streaming: bool) -> Scaler:
        """For these rows, and in a stream for the `earlier` ones too."""
        if earlier:
            return earlier.following(rows, standardize)
        return Scaler.fit(rows, self.shape[-1] if self.shape else 0, standardize=standardize, streaming=streaming)


class _Flattened(MadeRows):
    """The rows of a view, such as overlapping windows, which reshaping would copy whole."""

    def __init__(self, X: np.ndarray) -> None:
        self.X, self.shape, self.dtype = X, (len(X), math.prod(X.shape[1:])), working_dtype(X.dtype)

    def __getitem__(self, rows: Any) -> np.ndarray:
        some = self.X[rows]
        return some.reshape(*some.shape[: some.ndim - self.X.ndim + 1], self.shape[1])


def _long_rows(X: Any) -> Any:
    if is_dask(X):
        X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
    elif isinstance(X, np.ndarray) and X.size and X.dtype.kind in "fiub" and not X.flags.c_contiguous:
        return _Flattened(X)
    return X.reshape(X.shape[0], math.prod(X.shape[1:]))


class Reader(BaseEstimator):
    """Stands in for a network in the checks of long rows, whose length need not be that of training."""

    def __init__(self, n_jobs: int | None, n_features_in_: int) -> None:
        self.n_jobs, self.n_features_in_ = n_jobs, n_features_in_


@dataclass(frozen=True)
class GridForm(TableForm):
    """Images or series of `shape`, each of which becomes one long row. They are rescaled by channel."""

    def _reader(self, estimator: Any) -> Reader:
        return Reader(estimator.n_jobs, math.prod(self.shape))

    def _check_channels(self, estimator: Any, reset: bool) -> None:
        if reset:
            vars(estimator).pop("feature_names_in_", None)
            estimator.n_features_in_ = self.shape[-1]
        elif self.shape[-1] != estimator.n_features_in_:
            raise ValueError(
                f"X has {self.shape[-1]} channels, but the network was fitted on {estimator.n_features_in_}."
            )

    def answers(self, estimator: Any, model: Model, X: Any, question: Question) -> Any:
        model = model.for_rows(self.shape, False)
        return super().answers(self._reader(estimator), model, _long_rows(X), self._by_row(question))

    def _by_row(self, question: Question) -> Question:
        """A model gives outputs at each step as (steps x rows, ...)."""

        def by_row(model: Model, block: Block) -> np.ndarray:
            answers = question(model, block)
            return np.ascontiguousarray(answers.reshape(self.shape[0], -1, *answers.shape[1:]).swapaxes(0, 1))

        return by_row if self.per_step else question

    def rows(self, estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool) -> Rows:
        self._check_channels(estimator, reset)
        return training_rows(self._reader(estimator), _long_rows(X), y, sample_weight, reset=False)


@dataclass(frozen=True)
class SeriesForm(GridForm):
    """`Series` in pieces of `shape`. With targets `per_step`, its rows are the steps until a model prepares them."""

    ragged: bool = True
    reach: Reach = field(default_factory=Reach)

    def answers(self, estimator: Any, model: Model, X: Series, question: Question) -> Any:
        self._check_channels(estimator, reset=False)
        model, pieces = model.for_rows(self.shape, True), Pieces(X, self.reach, self.shape[0], self.per_step)
        rows, effort = model.remembering(Partition(pieces, n_jobs=estimator.n_jobs)), model.layout.effort / 3
        answers = rows.stack(partial(self._by_row(question), model), effort=effort)
        return X.split(answers[pieces.own_steps()]) if self.per_step else answers

    def rows(self, estimator: Any, X: Series, y: Any, sample_weight: Any, reset: bool) -> Rows:
        self._check_channels(estimator, reset)
        require_y(estimator, y)
        if not self.per_step:
            rows = local_rows(Pieces(X, self.reach, self.shape[0], False), y, sample_weight, estimator.n_jobs)
            return with_some_weight(rows, sample_weight)
        rows = local_rows(X, X.joined(y, "y"), X.weights(sample_weight), estimator.n_jobs)
        rows = with_some_weight(rows, sample_weight)
        if rows.active().size:  # a step that is left out may have any target, or none
            places = np.where(rows.weight > 0, np.arange(rows.n_rows), rows.weight.argmax())
            rows = rows.with_targets(rows.y[places], rows.weight)
        return rows

    def scaler(self, rows: Any, earlier: Scaler | None, standardize: bool, streaming: bool) -> Scaler:
        """Of all steps of the series that count, since those without a target are inputs too."""
        series, weight = rows.X if self.per_step else rows.X.series, rows.weight
        if self.per_step and weight.size:
            weight = np.maximum.reduceat(weight, series.starts)
        step_weight = weight.repeat(series.lengths) if weight.size else NO_WEIGHT
        steps = Partition(series.steps, NO_ROWS, step_weight, rows.n_jobs)
        return super().scaler(steps, earlier, standardize, streaming)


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


def _as_grids(X: Any, layers: Sequence[Layer], per_step: bool) -> Any:
    """X as an array that ends with an axis of channels, or as a list of (steps, channels)."""
    X = as_nested(X)
    if isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and X.dtype == object):
        if (per_step and len(X)) or len({np.shape(each) for each in X}) > 1:
            X = _series(X)
            if per_step or len({len(each) for each in X}) > 1:
                return unpadded(X)
        X = list(X)
    X = X if is_dask(X) else _numbers(X)
    if X.ndim < 2:
        raise ValueError(f"Expected images or series in a 2D array or more, but X has the shape {X.shape}.")
    if per_step and X.ndim == 2:
        raise ValueError(
            f"With per_step=True, X is (series, steps, channels), not {X.shape}. Pass one recording as [X], "
            "and series of one channel as X[..., None]."
        )
    first = next((layer for layer in all_parts(layers) if isinstance(layer, Convolution | Recurrent)), None)
    X = X[..., None] if X.ndim == 2 or (X.ndim == 3 and getattr(first, "n_axes", 1) == 2) else X
    return unpadded(X) if X.ndim == 3 and not is_dask(X) else X


def _in_pieces(layers: tuple[Layer, ...], grids: list[Any], per_step: bool, cuts: Cuts) -> tuple[TableForm, list[Any]]:
    if any(is_dask(X) for X in grids):
        raise TypeError("Series of different lengths, or with targets at each step, cannot be a Dask array.")
    shapes = [X[0].shape if isinstance(X, list) else X.shape[1:] for X in grids]
    if {len(shape) for shape in shapes} != {2} or len({shape[1] for shape in shapes}) > 1 or not all(map(len, grids)):
        raise ValueError(f"X and any X_val must be series of (steps, channels) with the same channels, not {shapes}.")
    series, n_channels = list(map(Series, grids)), shapes[0][1]
    lengths, reach = np.concatenate([each.lengths for each in series]), reach_of(layers, n_channels, per_step)
    if lengths.min() < reach.shortest:
        check_series_length(layers, int(lengths.min()), n_channels)
    width = int(lengths.max())
    if cuts == "to learn":
        width = width_for(series[0].lengths, reach, per_step)
        if lengths.max() > width:
            width = max(width, min(int(lengths.max()), reach.width_for(1)))
    elif cuts == "to answer":
        width = min(width + -width % 8, reach.width_for(min(PADDING * int(lengths.mean()), WHOLE // 2)))
    return SeriesForm((width, n_channels), True, per_step, reach), series


def step_names(X: Any) -> list[str]:
    """Of a frame's steps, or of the channels in a list of frames, which must all have them in one order."""
    if type(X) is np.ndarray:
        return []
    if not isinstance(X, list | tuple):
        return list(map(str, column_names(X) or ()))
    first, *others = (list(map(str, names)) for names in dict.fromkeys(tuple(column_names(each) or ()) for each in X))
    for names in others:
        check_order(first, names)
    return first


def is_one_like_training(X: Any, layout: Layout) -> bool:
    """Whether X is one row that the kernels read as it is. Finding its form would outlast its answer."""
    if (
        type(X) is not np.ndarray
        or X.shape[1:] != layout.input_shape
        or len(X) != 1
        or layout.sparse
        or not is_direct(X)
    ):
        return False
    return X.ndim == 2 or not (layout.ragged or X.shape[1] > WHOLE or math.isnan(X.item(-1)))


def read_forms(
    layers: tuple[Layer, ...], given: Sequence[Any], names: list[str], per_step: bool, cuts: Cuts
) -> tuple[TableForm, list[Any]]:
    """The form in which `layers` read each X of those `given`, and these as it takes them.

    `names` are the `step_names` of training, or none for those of the first X.
    """
    if not (per_step or is_spatial(layers)):
        return TableForm(), [_long_rows(X) if getattr(X, "ndim", 2) > 2 else X for X in given]
    for own in (found := list(map(step_names, given))):
        check_order(names or found[0], own)
    grids = [_as_grids(X, layers, per_step) for X in given]
    shape, *others = {None if isinstance(X, list) else X.shape[1:] for X in grids}
    is_long = cuts == "to answer" and shape and len(shape) == 2 and shape[0] > WHOLE and not is_dask(grids[0])
    if others or shape is None or is_long or (per_step and cuts == "to learn"):
        return _in_pieces(layers, grids, per_step, cuts)
    return GridForm(shape, False, per_step), grids
