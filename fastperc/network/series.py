"""Series as users have them, and their targets and weights at each step."""

import warnings
from typing import Any

import narwhals as nw
import numpy as np

from fastperc.data.checks import as_floats
from fastperc.data.rows import MadeRows, working_dtype

PROBE, LONG_RUN = 256, 8  # series that are looked at for padding; times the usual run of zeros


class _Joined(MadeRows):
    """The steps of a (series, steps, channels) array that is a view, as of overlapping windows."""

    def __init__(self, X: np.ndarray) -> None:
        self.X, self.shape, self.dtype = X, (X.shape[0] * X.shape[1], X.shape[2]), X.dtype

    def __getitem__(self, rows: Any) -> np.ndarray:
        rows = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        return self.X[np.divmod(rows, self.X.shape[1])]


class Series(MadeRows):
    """Several, end to end. As rows, it has a step in each."""

    def __init__(self, X: np.ndarray | list[np.ndarray]) -> None:
        self.is_array = isinstance(X, np.ndarray)
        self.steps: Any
        if isinstance(X, np.ndarray):
            self.steps = X.reshape(-1, X.shape[2]) if X.flags.c_contiguous else _Joined(X)
            self.lengths = np.full(len(X), X.shape[1])
        else:
            self.steps, self.lengths = np.concatenate(X), np.array([len(each) for each in X])
        self.shape, self.dtype = self.steps.shape, working_dtype(self.steps.dtype)
        self.starts = self.lengths.cumsum() - self.lengths

    def __getitem__(self, rows: Any) -> np.ndarray:
        is_picked = isinstance(rows, np.ndarray) and isinstance(self.steps, np.ndarray)
        return self.steps.take(rows, axis=0) if is_picked else self.steps[rows]

    def split(self, by_step: np.ndarray) -> Any:
        """Something for each step, as an array (series, steps, ...) or a list, whichever X was."""
        if self.is_array:
            return by_step.reshape(self.lengths.size, -1, *by_step.shape[1:])
        return np.split(by_step, self.starts[1:])

    def joined(self, values: Any, name: str) -> np.ndarray:
        """The inverse. An array may be padded beyond the end of shorter series."""
        values = as_nested(values)
        if any(map(np.ma.is_masked, values if isinstance(values, list | tuple) else [values])):
            raise ValueError(f"{name} has masked values. To leave steps out, give them a sample_weight of 0.")
        if hasattr(values, "shape") and np.ndim(values) > 1:
            values, longest = np.asarray(values), self.lengths.max()
            if len(values) == self.lengths.size and values.shape[1] == longest == self.lengths.min():
                return values.reshape(-1, *values.shape[2:])
            if len(values) == self.lengths.size and values.shape[1] >= longest and not self.is_array:
                return values[np.arange(values.shape[1]) < self.lengths[:, None]]
        parts = [np.asarray(each) for each in values] if len(values) == self.lengths.size else []
        if not parts or [part.shape[:1] for part in parts] != [(length,) for length in self.lengths.tolist()]:
            raise ValueError(
                f"With per_step=True, {name} needs an entry for each step of each of the {self.lengths.size} series of "
                f"X, which have {self.lengths[:3].tolist()} steps first. Pass one recording as [X], [{name}]."
            )
        return np.concatenate(parts)

    def weights(self, sample_weight: Any) -> Any:
        """The `sample_weight` of each step, from those of the steps or of the series."""
        if sample_weight is None or np.isscalar(sample_weight):
            return sample_weight
        if len(sample_weight) == self.lengths.size and np.ndim(next(iter(sample_weight))) == 0:
            return as_floats(sample_weight, "sample_weight").repeat(self.lengths)
        return as_floats(self.joined(sample_weight, "sample_weight"), "sample_weight")


def as_nested(X: Any) -> Any:
    """A frame or a column whose cells are lists, as a list with an array for each row. Columns are its last axis."""
    table = X if type(X) is np.ndarray else nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if not isinstance(table, nw.DataFrame | nw.Series) or not len(table):
        return X
    columns = [table] if isinstance(table, nw.Series) else list(table.iter_columns())
    if not all(np.ndim(column[:1].to_list()[0]) for column in columns[:1]):
        return X
    cells = [[np.array(list(cell)) if np.ndim(cell) else np.empty(0) for cell in each.to_list()] for each in columns]
    return cells[0] if len(cells) == 1 else [np.column_stack(row) for row in zip(*cells, strict=True)]


def unpadded(X: np.ndarray | list[np.ndarray]) -> np.ndarray | list[np.ndarray]:
    """Without the steps of nothing but NaN at the end of each series. Other NaN is refused."""
    values = X if isinstance(X, np.ndarray) else np.concatenate(X)
    if not (values.dtype.kind == "f" and values.size and np.isnan(values.min())):
        return X
    series = []
    for number, steps in enumerate(X):
        missing = np.isnan(steps)
        length = np.flatnonzero(~missing.all(axis=1)).max(initial=0) + 1
        for step, channel in np.argwhere(missing[:length])[:1]:
            raise ValueError(
                f"Series {number} of X has NaN at step {step}, in channel {channel}. NaN may only pad the end of a "
                "series: fill in the gaps, or cut the series there."
            )
        series.append(steps[:length])
    return series


def warn_of_zero_padding(X: np.ndarray) -> None:
    """If most series end in a run of zeros that is far longer than their other zeros would make it."""
    is_zero = np.count_nonzero(X[:: 1 + len(X) // PROBE], axis=2) == 0
    runs = np.logical_and.accumulate(is_zero[:, ::-1], axis=1).sum(axis=1)
    zeros_inside = (is_zero.sum() - runs.sum()) / max(is_zero.size - runs.sum(), 1)
    if (run := np.median(runs)) * (1 - zeros_inside) >= LONG_RUN:
        warnings.warn(
            f"Most series end in {run:.0f} or more steps of zeros. A recurrent layer takes such padding for data, and "
            "forgets what came before it: pass a list of the series without padding, or pad with NaN.",
            stacklevel=6,
        )
