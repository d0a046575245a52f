"""From what users pass to rows that kernels can read, or to an error that names the cause.

NaN and infinity in X are found by the first kernel that reads it, which spares a pass; it then calls `refuse_values`.
"""

import reprlib
from collections.abc import Sequence
from typing import Any, NoReturn

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.utils import assert_all_finite, check_array, get_tags
from sklearn.utils.validation import validate_data

from fastperc.data.frames import Columns, as_rows, column_names, frame_numbers, text_columns
from fastperc.data.rows import (
    BLOCK_ENTRIES,
    NO_ROWS,
    NO_WEIGHT,
    MadeRows,
    Partition,
    as_csr,
    for_kernels,
    is_direct,
    working_dtype,
)
from fastperc.kernels.data.columns import ByColumn
from fastperc.kernels.data.csr import columns_ascend, repeats_a_column
from fastperc.kernels.rows import Csr

_TAKES_SPARSE: dict[type, bool] = {}  # building an estimator's tags takes longer than predicting a row


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def require_finite(values: np.ndarray, name: str) -> None:
    """With scikit-learn's message, but whatever its `assume_finite` says."""
    if not np.isfinite(values).all():
        with config_context(assume_finite=False):
            assert_all_finite(values, input_name=name)


def refuse_values(X: Any) -> NoReturn:
    """Say why a kernel's sums over the block `X` were not finite."""
    require_finite(X.data if isinstance(X, Csr) else X.columns if isinstance(X, ByColumn) else X, "X")
    raise ValueError("X has values too large to compute with: rescale them.")


def _checked_csr(X: Any) -> Csr:
    csr = as_csr(X)
    if columns_ascend(csr.indices, csr.indptr, *csr.shape, csr.data.size):
        return csr
    longest_row = int((csr.indptr[1:] - csr.indptr[:-1]).max())
    if not repeats_a_column(csr.indices, csr.indptr, np.zeros(4 << longest_row.bit_length(), np.intp)):
        return csr
    summed = sparse.csr_array(csr[:3], X.shape, copy=True)
    summed.sum_duplicates()
    return as_csr(summed)


def check_order(fitted: Sequence[Any], given: Sequence[Any]) -> None:
    """scikit-learn refuses reordered columns too, but does not say which."""
    if fitted != given and len(fitted) == len(given) > 0 and set(fitted) == set(given):
        moved = [name for name, expected in zip(given, fitted, strict=True) if name != expected]
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n"
            f"Out of place: {moved}. The order in fit was {reprlib.repr(fitted)}."
        )


def _check_column_order(estimator: Any, X: Any) -> None:
    if hasattr(estimator, "feature_names_in_") and nw.dependencies.is_into_dataframe(X):
        check_order(list(estimator.feature_names_in_), list(nw.from_native(X).columns))


def check_columns(estimator: Any, X: Any, names: list[Any] | None, *, reset: bool) -> None:
    """Record the columns of a 2-D X if `reset`, and else require those recorded. `names` are a frame's, or None."""
    # scikit-learn's check takes a hundred times as long as predicting a row, so it runs only where it has news.
    fitted = getattr(estimator, "feature_names_in_", None)
    if fitted is None and (names is None or set(map(type, names)) == {int}):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return
    elif fitted is not None and names == fitted.tolist():
        return
    if not reset:
        _check_column_order(estimator, X)
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def _takes_sparse(estimator: Any) -> bool:
    if estimator is None:
        return True
    if type(estimator) not in _TAKES_SPARSE:
        _TAKES_SPARSE[type(estimator)] = get_tags(estimator).input_tags.sparse
    return _TAKES_SPARSE[type(estimator)]


def open_features(X: Any, estimator: Any = None, *, reset: bool = False) -> np.ndarray | Columns | Csr:
    """The real numbers of X, in whatever dtype and order they have. See `check_features`."""
    kind, names, numbers = type(X), None, None
    if kind is np.ndarray or kind is np.memmap:
        numbers = X if X.ndim == 2 and X.dtype.kind in "fiub" and X.size else None
    elif kind is sparse.csr_array or kind is sparse.csr_matrix:
        if X.ndim == 2 and X.dtype.kind in "fiub" and all(X.shape) and _takes_sparse(estimator):
            numbers = _checked_csr(X)
    elif isinstance(X, MadeRows):
        numbers = X[:] if X.size <= BLOCK_ENTRIES or X.shape[0] == 1 else X
    elif (names := column_names(X)) is not None:
        numbers = frame_numbers(X)
    if numbers is None:
        X = _convert(X, estimator, reset)
        return _checked_csr(X) if sparse.issparse(X) else X
    if estimator is not None:
        check_columns(estimator, X, names, reset=reset)
    return numbers


def check_features(X: Any, estimator: Any = None, *, reset: bool = False) -> Any:
    """X as a 2-D real array or a `Csr`. `estimator` records its columns if `reset`, and else must have seen them."""
    X = open_features(X, estimator, reset=reset)
    if isinstance(X, Columns):
        return as_rows(X)
    if isinstance(X, Csr | MadeRows) or is_direct(X):
        return X
    if X.size <= BLOCK_ENTRIES:
        return for_kernels(X)
    # Picking rows from a frame's columns is slow, so those are copied. Memory maps, narrow dtypes and overlapping
    # windows would grow.
    first, last = np.lib.array_utils.byte_bounds(X)
    grows = isinstance(X, np.memmap) or X.dtype != working_dtype(X.dtype) or last - first < X.nbytes
    return X if grows else as_rows(X)


def _convert(X: Any, estimator: Any, reset: bool) -> Any:
    if is_dask(X):
        raise TypeError("This call does not take Dask collections: pass X.compute() if it fits in memory.")
    if np.ma.is_masked(X):
        raise ValueError("X has masked values: fill them in or drop their rows.")
    if sparse.issparse(X) and X.format in ("csc", "bsr"):
        X = X.copy()  # the check may rewrite it, and converting trusts its indices
        X.check_format()
    if estimator is not None and not reset:
        _check_column_order(estimator, X)
    if nw.dependencies.is_into_dataframe(X) and (text := text_columns(X)):
        raise ValueError(
            f"X has columns of text or dates, and a model takes only numbers: {text}. "
            "Encode them first, as in make_pipeline(fastperc.TableEncoder(), model)."
        )
    dtype = None if sparse.issparse(X) else [np.float64, np.float32]
    options = {"accept_sparse": _takes_sparse(estimator) and "csr", "dtype": dtype, "ensure_all_finite": False}
    if estimator is None:
        return check_array(X, input_name="X", **options)
    return validate_data(estimator, X, reset=reset, **options)


def as_floats(values: Any, name: str) -> np.ndarray:
    """Weights or targets as a finite float64 array."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub" and values.ndim in (1, 2) and values.size:
        values = values.astype(np.float64, copy=False)
    else:
        values = check_array(values, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name=name)
    require_finite(values, name)
    return values


def writable(values: np.ndarray) -> np.ndarray:
    """A plain array in C order, as kernels take targets and weights; copied only if it is not."""
    return values if type(values) is np.ndarray and values.flags.carray else np.array(values, order="C")


def check_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return NO_WEIGHT
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = as_floats(sample_weight, "sample_weight")
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {n_rows} rows.")
    if weight.min() < 0:
        raise ValueError("sample_weight has negative values.")
    return writable(weight)


def local_rows(X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Partition:
    """Join checked features with targets, which are not yet encoded, and weights."""
    if y is not NO_ROWS:
        if type(y) is not np.ndarray:
            if np.ma.is_masked(y):
                raise ValueError("y has masked values: pass a plain array.")
            y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        if y.ndim == 0 or len(y) != X.shape[0]:
            raise ValueError(f"Inconsistent numbers of samples: X has {X.shape[0]} rows and y has shape {y.shape}.")
    return Partition(X, y, check_weight(sample_weight, X.shape[0]), n_jobs)
