"""From a series or an array to a column of numbers or labels."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta

import narwhals as nw
import numpy as np

from fastperc.encoding.cells import Label, are_long_codes, not_a_scalar, to_label, to_level, to_seconds
from fastperc.encoding.columns import Column, Labels, Numbers


def read_column(name: str, source: nw.Series | np.ndarray) -> Column:
    return _read_array(name, source) if isinstance(source, np.ndarray) else _read_series(name, source)


def read_order(name: str, order: Iterable) -> list[Label]:
    """The levels of an ordered column, lowest first, in the form that its cells take."""
    if isinstance(order, str) or not isinstance(order, Sequence | np.ndarray):
        raise TypeError(f"The order of column {name!r} must be a list of its levels, not {order!r}.")
    levels = [to_level(level, name) for level in order]
    if not levels or None in levels or len(set(levels)) < len(levels):
        raise ValueError(f"The order of column {name!r} must list each level once and no missing value: {order!r}.")
    return [level for level in levels if level is not None]


def _read_series(name: str, series: nw.Series) -> Column:
    if isinstance(plain := getattr(series.to_native(), "dtype", None), np.dtype) and plain.kind in "biuf":
        return _read_array(name, series.to_native().to_numpy())  # asking narwhals takes longer than reading it
    dtype = series.dtype
    if dtype.is_integer() and not series.null_count() and dtype not in (nw.Int128, nw.UInt128):
        return _read_array(name, series.to_numpy())
    if dtype.is_float() or dtype == nw.Boolean or (dtype.is_integer() and _are_exact_as_floats(series.drop_nulls())):
        values = series.cast(nw.Float64).to_numpy()
        return _read_array(name, values.astype(np.float32) if dtype == nw.Float32 else values)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        in_utc = _clock_seconds(series.dt.convert_time_zone("UTC"))
        return Numbers(name, in_utc, "zoned dates", local=lambda: _clock_seconds(series))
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


def _seconds(values: np.ndarray) -> np.ndarray:
    microseconds = values.astype(f"{values.dtype.kind}8[us]").astype(np.int64)
    return np.where(np.isnat(values), np.nan, microseconds / 1e6)


def _clock_seconds(zoned: nw.Series) -> np.ndarray:
    return _seconds(zoned.dt.replace_time_zone(None).to_numpy())


def _read_array(name: str, values: np.ndarray) -> Column:
    if values.dtype.kind in "iu" and are_long_codes(int(values.min()), int(values.max())):
        return replace(Numbers(name, values).as_labels(), categorical=True)
    if values.dtype.kind in "biuf":
        return Numbers(name, np.ascontiguousarray(values))  # it is read many times
    if values.dtype.kind in "mM":
        return Numbers(name, _seconds(values), "dates" if values.dtype.kind == "M" else "durations")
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
