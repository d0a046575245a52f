"""The numbers in a pandas or Polars frame, read where they lie.

A frame holds columns and most kernels read rows, so the numbers must be turned, in pieces that stay in cache.
"""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_polars_dataframe

from fastperc.data.rows import for_kernels, is_direct, working_dtype
from fastperc.kernels.data.columns import ByColumn, copy_rows
from fastperc.kernels.simd.memory import padded

PIECE_ENTRIES = 1 << 16
# Up to these heights the libraries copy a column sooner than they hand it out.
_FEW_PANDAS_ROWS, _FEW_POLARS_ROWS = 1 << 14, 1 << 13


class Columns:
    """Arrays of one length, which give a matrix for a slice of rows."""

    def __init__(self, arrays: list[np.ndarray]) -> None:
        self.arrays, self.shape = arrays, (len(arrays[0]), len(arrays))
        self.dtype = np.result_type(*{array.dtype for array in arrays})

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.array([array[rows] for array in self.arrays], self.dtype).T


def column_names(X: Any) -> list[Any] | None:
    """Those of a pandas or Polars frame, and None for anything else."""
    if is_pandas_dataframe(X):
        return X.columns.tolist()
    return X.columns if is_polars_dataframe(X) else None


def frame_numbers(frame: Any) -> np.ndarray | Columns | None:
    """The numbers of a pandas or Polars frame, uncopied if they are many. None if it is empty or holds other things."""
    if not all(frame.shape):
        return None
    return _pandas_numbers(frame) if is_pandas_dataframe(frame) else _polars_numbers(frame)


def _pandas_numbers(frame: Any) -> np.ndarray | Columns | None:
    n_rows = len(frame)
    if n_rows == 1 and _is_real(matrix := frame.to_numpy()):  # sooner done than asking for the dtypes
        return matrix
    dtypes = set(frame.dtypes.tolist())
    is_plain = all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)
    if is_plain and (n_rows <= _FEW_PANDAS_ROWS or _wraps_a_matrix(frame)):
        return frame.to_numpy(np.result_type(*dtypes))
    return _as_columns([series.to_numpy() for _, series in frame.items()])


def _polars_numbers(frame: Any) -> np.ndarray | Columns | None:
    kinds: set[Any] = set(map(type, frame.dtypes))
    is_plain = len(frame) <= _FEW_POLARS_ROWS and all(kind.is_numeric() for kind in kinds)
    if is_plain and _is_real(matrix := frame.to_numpy()):
        return matrix
    return _as_columns([series.to_numpy() for series in frame])


def _is_real(array: np.ndarray) -> bool:
    return array.dtype.kind in "fiub"


def _as_columns(arrays: list[np.ndarray]) -> Columns | None:
    return Columns(arrays) if all(array.ndim == 1 and _is_real(array) for array in arrays) else None


def _wraps_a_matrix(frame: Any) -> bool:
    first_row = frame.iloc[:1]
    return np.may_share_memory(first_row.to_numpy(), first_row.iloc[:, 0].to_numpy())


def pieces(X: np.ndarray | Columns, n_entries: int = PIECE_ENTRIES) -> list[slice]:
    fewest = 2048 if isinstance(X, Columns) else 128  # or the cost for each column would outweigh the copying
    # Columns that lie a power of two apart would evict each other from the cache.
    size = max(fewest, n_entries // X.shape[1]) // 16 * 16 + 8
    return [slice(start, start + size) for start in range(0, X.shape[0], size)]


def piece_rows(X: np.ndarray | Columns, piece: slice) -> np.ndarray:
    """One of the `pieces` in floats and C order."""
    is_whole = piece.stop - piece.start >= X.shape[0]  # a small frame is not worth compiling for
    by_column = isinstance(X, Columns) or (isinstance(X, np.ndarray) and X.strides[0] == X.itemsize < X.strides[1])
    if is_whole or not by_column:
        return for_kernels(X[piece])
    columns, start, shape = piece_columns(X, piece)
    rows = np.empty((padded(shape[0], columns.dtype), shape[1]), columns.dtype)
    copy_rows(columns, start, shape[0], rows)
    return for_kernels(rows[: shape[0]])


def column_pieces(X: np.ndarray | Columns) -> list[slice]:
    """`pieces` for `piece_columns`. Those that need no copy need not fit the cache either."""
    return pieces(X, PIECE_ENTRIES << (2 if isinstance(X, Columns) else 4))


def piece_columns(X: np.ndarray | Columns, piece: slice) -> ByColumn:
    """A piece of `Columns`, or of a matrix that lies column by column, in floats."""
    matrix, start = (X, piece.start) if isinstance(X, np.ndarray) and is_direct(X.T) else (X[piece], 0)
    return ByColumn(for_kernels(matrix.T), start, (min(piece.stop, X.shape[0]) - piece.start, X.shape[1]))


def as_rows(X: np.ndarray | Columns) -> np.ndarray:
    """A copy in floats and C order."""
    rows = np.empty(X.shape, working_dtype(X.dtype))
    for piece in pieces(X):
        rows[piece] = piece_rows(X, piece)
    return rows


def text_columns(frame: Any) -> list[Any]:
    """The names of the columns of any frame that hold text, dates or anything else but numbers."""
    return [series.name for series in nw.from_native(frame, eager_only=True).iter_columns() if not _is_numeric(series)]


def _is_numeric(series: nw.Series) -> bool:
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return True
    try:
        series.drop_nulls().to_numpy().astype(np.float64)
    except (TypeError, ValueError):
        return False
    return not series.dtype.is_temporal()
