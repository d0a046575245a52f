"""Reading frames, arrays, lists and dicts, one column at a time."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from fastperc.encoding.cells import Label, are_long_codes, not_a_scalar, to_label, to_level, to_seconds
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.names import find_columns, takes_no_records
from fastperc.runtime.checks import check_columns
from fastperc.runtime.frames import column_names
from fastperc.runtime.scikit import check_feature_names_in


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


def single_record(X: Any, fitted: tuple[str, ...]) -> Any:
    """X as a record if it is one dict of single values or a pandas or Polars frame of one row, and else None."""
    if _is_mapping(X):
        return None if _holds_columns(X) else X
    if (names := column_names(X)) is None or len(X) != 1:
        return None
    cells = X.to_numpy(object)[0].tolist() if nw.dependencies.is_pandas_dataframe(X) else X.row(0)
    return cells if tuple(names) == fitted else [cells[position] for position in find_columns(fitted, names)]


def read_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """Open X, and record its columns on the estimator (`reset`) or take those that are recorded."""
    if type(X) is np.ndarray:  # asking what else it might be takes longer than encoding a row
        return _from_array(estimator, X, reset)
    if nw.dependencies.is_polars_lazyframe(X):
        raise TypeError("X is a lazy frame: call .collect() on it first.")
    is_records = isinstance(X, list | tuple) and len(X) > 0 and all(isinstance(row, Mapping) for row in X)
    fitted = None if reset or not hasattr(estimator, "feature_names_in_") else estimator.feature_names_in_.tolist()
    if is_records or _is_mapping(X):
        if not reset and fitted is None:
            raise takes_no_records(type(estimator).__name__)
        table = _from_dicts(X, fitted)
    elif nw.dependencies.is_into_dataframe(X):
        table = _from_frame(X, fitted)
        if not reset and fitted is None:
            validate_data(estimator, _with_text_names(X), reset=False, skip_check_array=True)
            table.names = check_feature_names_in(estimator).tolist()
    else:
        return _from_array(estimator, X, reset)
    if not table.n_rows or not table.names:
        shape = table.n_rows, len(table.names)
        raise ValueError(f"X must have at least one row and one column, but its shape is {shape}.")
    if reset:
        estimator.n_features_in_, estimator.feature_names_in_ = len(table.names), np.array(table.names, object)
    return table


def _from_array(estimator: Any, X: Any, reset: bool) -> Table:
    X = _as_array(estimator, X)
    check_columns(estimator, X, None, reset=reset)
    return Table(check_feature_names_in(estimator).tolist(), list(X.T), len(X))


def _as_array(estimator: Any, X: Any) -> np.ndarray:
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X
    if np.ma.is_masked(X):
        X = np.where(X.mask, np.array(None), X.data)
    # Left to guess, NumPy turns the numbers of a mixed list into text.
    return check_array(X, dtype=None if hasattr(X, "dtype") else object, ensure_all_finite=False, estimator=estimator)


def _with_text_names(frame: Any) -> Any:
    if nw.dependencies.is_pandas_dataframe(frame):
        return frame.set_axis([str(name) for name in frame.columns], axis="columns")
    return frame


def _from_frame(X: Any, fitted: list[str] | None) -> Table:
    frame = nw.from_native(_with_text_names(X), eager_only=True)
    names, given = fitted or frame.columns, frame.columns
    return Table(names, [frame.get_column(given[position]) for position in find_columns(names, given)], len(frame))


def _is_mapping(X: Any) -> bool:
    return type(X) is dict or (isinstance(X, Mapping) and not sparse.issparse(X))  # SciPy's DOK format is a dict


def _holds_columns(mapping: Mapping) -> bool:
    for value in mapping.values():
        if isinstance(value, str | bytes | dict) or not isinstance(value, Sized):
            return False
    return True


def _from_dicts(X: Any, fitted: list[str] | None) -> Table:
    """From a dict of columns, one record or a list of records, in some of which a key may be absent."""
    if isinstance(X, Mapping) and _holds_columns(X):
        columns, lengths = X, {len(column) for column in X.values()} or {0}
        if len(lengths) > 1:
            raise ValueError(f"The columns of X must have one length, but have {sorted(lengths)}.")
    else:
        records = [X] if isinstance(X, Mapping) else X
        keys, lengths = dict.fromkeys(key for record in records for key in record), {len(records)}
        columns = {key: [record.get(key) for record in records] for key in keys}
    names, given = fitted or [str(key) for key in columns], list(columns.values())
    sources = [_as_source(given[position]) for position in find_columns(names, list(columns))]
    return Table(names, sources, lengths.pop())


def _as_source(cells: Any) -> nw.Series | np.ndarray:
    if nw.dependencies.is_into_series(cells):
        return nw.from_native(cells, series_only=True)
    if type(cells) is np.ndarray and cells.ndim == 1:
        return cells
    return np.array(cells) if set(map(type, cells)) == {float} else np.fromiter(cells, object)


def read_order(name: str, order: Iterable) -> list[Label]:
    """The levels of an ordered column, lowest first, in the form that its cells take."""
    if isinstance(order, str) or not isinstance(order, Sequence | np.ndarray):
        raise TypeError(f"The order of column {name!r} must be a list of its levels, not {order!r}.")
    levels = [to_level(level, name) for level in order]
    if not levels or None in levels or len(set(levels)) < len(levels):
        raise ValueError(f"The order of column {name!r} must list each level once and no missing value: {order!r}.")
    return [level for level in levels if level is not None]


def _read_series(name: str, series: nw.Series) -> Column:
    dtype = series.dtype
    if dtype.is_integer() and not series.null_count() and dtype not in (nw.Int128, nw.UInt128):
        return _read_array(name, series.to_numpy())
    if dtype.is_float() or dtype == nw.Boolean or (dtype.is_integer() and _are_exact_as_floats(series.drop_nulls())):
        values = series.cast(nw.Float64).to_numpy()
        return _read_array(name, values.astype(np.float32) if dtype == nw.Float32 else values)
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
        if column.categorical and column.levels and (order := _declared_order(series)):
            declared = dict.fromkeys(to_label(level, name) for level in order)
            column.order = read_order(name, [level for level in declared if level is not None])
    return column


def _are_exact_as_floats(integers: nw.Series) -> bool:
    return integers.is_empty() or max(-int(integers.min()), int(integers.max())) <= 2**53


def _declared_order(series: nw.Series) -> Sequence | None:
    if isinstance(series.dtype, nw.Enum):
        return series.dtype.categories
    native = series.to_native()
    arrow_type = native.type if series.implementation.is_pyarrow() else getattr(native.dtype, "pyarrow_dtype", None)
    if not getattr(arrow_type, "ordered", False):
        return None
    chunked = native if series.implementation.is_pyarrow() else native.array.__arrow_array__()
    return chunked.combine_chunks().dictionary.to_pylist()


def _read_array(name: str, values: np.ndarray) -> Column:
    if values.dtype.kind in "iu" and are_long_codes(int(values.min()), int(values.max())):
        return replace(Numbers(name, values).as_labels(), categorical=True)
    if values.dtype.kind in "biuf":
        return Numbers(name, np.ascontiguousarray(values))  # it is read many times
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
        for cell in cells:
            to_label(cell, name)  # names the type, as for a single record
        raise not_a_scalar(name, f"an {error}") from error
    return list(index), np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
