"""Opening frames, arrays, lists and dicts as tables."""

from collections.abc import Callable, Mapping, Sequence, Set, Sized
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

from fastperc.data.checks import check_columns
from fastperc.data.frames import column_names
from fastperc.encoding.columns import Column
from fastperc.encoding.names import find_columns, takes_no_records
from fastperc.encoding.records import RecordEncoder
from fastperc.encoding.sources import read_column
from fastperc.runtime.scikit import check_feature_names_in

KEPT_CELLS = 1 << 23


@dataclass
class Table:
    """Columns are read on demand, so that a dropped one costs nothing and may hold anything."""

    names: list[str]
    sources: Sequence[nw.Series | np.ndarray]
    n_rows: int
    kept: dict[int, Column] | None = None  # a dict here keeps each column once it is read

    def column(self, position: int) -> Column:
        kept = {} if self.kept is None else self.kept
        if position not in kept:
            kept[position] = read_column(self.names[position], self.sources[position])
        return kept[position]

    def keeping(self) -> "Table":
        """One that reads each column once, until it is told to `forget` it. Large ones are read twice instead."""
        return replace(self, kept={}) if self.n_rows * len(self.names) < KEPT_CELLS else self

    def forget(self, position: int) -> None:
        if self.kept:
            self.kept.pop(position, None)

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


def single_record(X: Any, encoder: RecordEncoder) -> Any:
    """X as a record if it is one dict of single values or a pandas or Polars frame of one row, and else None."""
    if _is_mapping(X):
        return None if _holds_columns(X) else X
    if (names := column_names(X)) is None or len(X) != 1:
        return None
    cells = X.to_numpy(object)[0].tolist() if nw.dependencies.is_pandas_dataframe(X) else X.row(0)
    if tuple(names) == encoder.names:
        return cells
    return [cells[position] for position in find_columns(encoder.names, names, encoder.unread)]


def encode_rows(estimator: Any, X: Any, encode_table: Callable[[Table], np.ndarray]) -> np.ndarray:
    """A fitted estimator's inputs for X. A single record takes the quick way, through its `record_encoder_`."""
    encoder = estimator.record_encoder_
    if encoder.by_name and (record := single_record(X, encoder)) is not None:
        return encoder(record)[None]
    return encode_table(read_table(estimator, X, encoder.unread, reset=False))


def read_table(estimator: Any, X: Any, unread: Set[str] = frozenset(), *, reset: bool) -> Table:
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
        table = _from_dicts(X, fitted, unread)
    elif nw.dependencies.is_into_dataframe(X):
        table = _from_frame(X, fitted, unread)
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
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"):
        if np.ma.is_masked(X):
            X = np.where(X.mask, np.array(None), X.data)
        # Left to guess, NumPy turns the numbers of a mixed list into text.
        X = check_array(X, dtype=None if hasattr(X, "dtype") else object, ensure_all_finite=False, estimator=estimator)
    check_columns(estimator, X, None, reset=reset)
    return Table(check_feature_names_in(estimator).tolist(), list(X.T), len(X))


def _with_text_names(frame: Any) -> Any:
    if nw.dependencies.is_pandas_dataframe(frame):
        return frame.set_axis([str(name) for name in frame.columns], axis="columns")
    return frame


def _from_frame(X: Any, fitted: list[str] | None, unread: Set[str]) -> Table:
    frame = nw.from_native(_with_text_names(X), eager_only=True)
    names, given = fitted or frame.columns, frame.columns
    return Table(names, [frame.get_column(given[place]) for place in find_columns(names, given, unread)], len(frame))


def _is_mapping(X: Any) -> bool:
    return type(X) is dict or (isinstance(X, Mapping) and not sparse.issparse(X))  # SciPy's DOK format is a dict


def _holds_columns(mapping: Mapping) -> bool:
    for value in mapping.values():
        if isinstance(value, str | bytes | dict) or not isinstance(value, Sized):
            return False
    return True


def _from_dicts(X: Any, fitted: list[str] | None, unread: Set[str]) -> Table:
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
    sources = [_as_source(given[position]) for position in find_columns(names, list(columns), unread)]
    return Table(names, sources, lengths.pop())


def _as_source(cells: Any) -> nw.Series | np.ndarray:
    if nw.dependencies.is_into_series(cells):
        return nw.from_native(cells, series_only=True)
    if type(cells) is np.ndarray and cells.ndim == 1:
        return cells
    return np.array(cells) if set(map(type, cells)) == {float} else np.fromiter(cells, object)
