"""Reading frames, arrays and lists, one column at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.utils.validation import check_array, validate_data

from fastperc.encoding.cells import Label, not_a_scalar, to_label, to_seconds
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.runtime.checks import check_column_order


@dataclass
class Table:
    """Columns are read on demand, so that a dropped one costs nothing and may hold anything."""

    names: list[str]
    sources: Sequence[nw.Series | np.ndarray]
    n_rows: int

    def column(self, position: int) -> Column:
        name, source = self.names[position], self.sources[position]
        return _read_array(name, source) if isinstance(source, np.ndarray) else _read_series(name, source)

    def by_position(self, choices: Mapping | None, parameter: str) -> dict[int, Any]:
        """A parameter that is keyed by column name or position, keyed by position alone."""
        positions = {name: position for position, name in enumerate(self.names)}
        found = {}
        for key, choice in (choices or {}).items():
            position = positions.get(str(key), key)
            if position not in range(len(self.names)):
                raise ValueError(f"`{parameter}` names the column {key!r}, but the columns are {self.names}.")
            found[position] = choice
        return found


def read_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """Open X, and record (`reset`) or check its number of columns and their names on the estimator."""
    if nw.dependencies.is_polars_lazyframe(X):
        raise TypeError("X is a lazy frame: call .collect() on it first.")
    if nw.dependencies.is_pandas_dataframe(X):
        X = X.set_axis([str(name) for name in X.columns], axis="columns")
    sources: Sequence[nw.Series | np.ndarray]
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        if 0 in frame.shape:
            raise ValueError(f"X must have at least one row and one column, but its shape is {frame.shape}.")
        if not reset:
            check_column_order(estimator, X)
        sources = list(frame.iter_columns())
    else:
        if np.ma.is_masked(X):
            X = np.where(X.mask, np.array(None), X.data)
        # Left to guess, NumPy turns the numbers of a mixed list into text.
        X = check_array(X, dtype=None if hasattr(X, "dtype") else object, ensure_all_finite=False, estimator=estimator)
        sources = list(X.T)
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    names = getattr(estimator, "feature_names_in_", [f"x{position}" for position in range(len(sources))])
    return Table(list(names), sources, len(sources[0]))


def read_order(name: str, order: Iterable) -> list[Label]:
    """The levels of an ordered column, lowest first, in the form that its cells take."""
    if isinstance(order, str) or not isinstance(order, Sequence | np.ndarray):
        raise TypeError(f"The order of column {name!r} must be a list of its levels, not {order!r}.")
    levels = [to_label(level, name) for level in order]
    if not levels or None in levels or len(set(levels)) < len(levels):
        raise ValueError(f"The order of column {name!r} must list each level once and no missing value: {order!r}.")
    return [str(level) if isinstance(level, timedelta) else level for level in levels if level is not None]


def _read_series(name: str, series: nw.Series) -> Column:
    dtype = series.dtype
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        exact = dtype.is_integer() and not series.null_count()
        return _read_array(name, (series if exact else series.cast(nw.Float64)).to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return replace(_read_array(name, in_utc.to_numpy()).as_numbers(), unit="zoned dates")
    if dtype in (nw.Datetime, nw.Date, nw.Duration):
        return _read_array(name, series.to_numpy())
    if dtype.is_nested():
        raise not_a_scalar(name, f"values of type {dtype}")

    column = _read_distinct(name, *_factorize_series(name, series))
    if isinstance(column, Labels):
        column.categorical = dtype in (nw.Categorical, nw.Enum)
        if isinstance(dtype, nw.Enum) and column.levels:
            declared = dict.fromkeys(to_label(level, name) for level in dtype.categories)
            column.order = read_order(name, [level for level in declared if level is not None])
    return column


def _are_long_codes(integers: np.ndarray) -> bool:
    """Whether they differ only in digits that float64 would round away."""
    low, high = int(integers.min()), int(integers.max())
    return 0 < high - low < max(-low, high) >> 48


def _read_array(name: str, values: np.ndarray) -> Column:
    if values.dtype.kind in "iu" and _are_long_codes(values):
        return replace(Numbers(name, values).as_labels(), categorical=True)
    if values.dtype.kind in "biuf":
        return Numbers(name, values)
    if values.dtype.kind in "mM":
        microseconds = values.astype(f"{values.dtype.kind}8[us]").astype(np.int64)
        seconds = np.where(np.isnat(values), np.nan, microseconds / 1e6)
        return Numbers(name, seconds, "dates" if values.dtype.kind == "M" else "durations")
    return _read_distinct(name, *_factorize_cells(name, values.tolist()))


def _read_distinct(name: str, distinct: list, codes: np.ndarray) -> Column:
    labels = [to_label(cell, name) for cell in distinct]
    if not any(isinstance(label, timedelta) for label in labels):
        return Labels.merged(name, labels, codes)
    if not all(isinstance(label, timedelta | None) for label in labels):
        raise ValueError(f"Column {name!r} mixes durations and other values.")
    seconds = [to_seconds(label) if isinstance(label, timedelta) else np.nan for label in labels]
    return Numbers(name, np.array([*seconds, np.nan])[codes], "durations")


def _factorize_series(name: str, series: nw.Series) -> tuple[list, np.ndarray]:
    """The distinct cells, and for each row its index among them, or -1."""
    if series.implementation.is_pandas():
        try:
            codes, distinct = series.to_native().factorize()
        except TypeError as error:
            raise not_a_scalar(name, f"an {error}") from error
        return distinct.tolist(), codes
    if series.dtype in (nw.String, nw.Categorical, nw.Enum):
        text = series.cast(nw.String).fill_null("")
        words = text.unique().to_list()
        return words, text.replace_strict(words, list(range(len(words))), return_dtype=nw.Int32).to_numpy()
    return _factorize_cells(name, series.to_list())


def _factorize_cells(name: str, cells: list) -> tuple[list, np.ndarray]:
    try:
        index = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    except TypeError as error:
        raise not_a_scalar(name, f"an {error}") from error
    return list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
