"""From what users pass to rows that kernels can read, or to an error that names the cause.

NaN and infinity in X are found by the first kernel that reads it, which spares a pass; it then calls `refuse_values`.
"""

from typing import Any, NoReturn

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array, get_tags
from sklearn.utils.validation import validate_data

from fastperc.kernels.rows import Csr, has_duplicates
from fastperc.runtime.rows import (
    BLOCK_ENTRIES,
    NO_ROWS,
    NO_WEIGHT,
    Partition,
    as_csr,
    for_kernels,
    is_direct,
    working_dtype,
)


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def refuse_values(X: Any) -> NoReturn:
    """Say why a kernel's sums over the block `X` were not finite."""
    assert_all_finite(X.data if isinstance(X, Csr) else X, input_name="X")
    raise ValueError("X has values too large to compute with: rescale them.")


def _checked_csr(X: Any) -> Csr:
    csr = as_csr(X)
    if not has_duplicates(csr, np.zeros(X.shape[1], np.intp)):
        return csr
    summed = sparse.csr_array(csr[:3], X.shape, copy=True)
    summed.sum_duplicates()
    return as_csr(summed)


def check_column_order(estimator: Any, X: Any) -> None:
    """scikit-learn refuses reordered columns too, but does not say which."""
    if hasattr(estimator, "feature_names_in_") and nw.dependencies.is_into_dataframe(X):
        fitted, given = list(estimator.feature_names_in_), list(nw.from_native(X).columns)
        if fitted != given and set(fitted) == set(given):
            moved = [name for name, expected in zip(given, fitted, strict=True) if name != expected]
            raise ValueError(
                "The feature names should match those that were passed during fit.\n"
                "Feature names must be in the same order as they were in fit.\n"
                f"Out of place: {moved}. Reorder them with X[model.feature_names_in_]."
            )


def _is_plain(X: Any) -> bool:
    return type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.dtype.kind in "fiub" and X.size > 0


def check_features(X: Any, estimator: Any = None, *, reset: bool = False) -> Any:
    """X as a 2-D real array or a `Csr`. `estimator` records its columns if `reset`, and else must have seen them."""
    # scikit-learn's checks take a hundred times as long as predicting a row, so plain arrays skip them.
    if _is_plain(X) and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        elif estimator is not None and X.shape[1] != estimator.n_features_in_:
            validate_data(estimator, X, reset=False, skip_check_array=True)
    else:
        X = _convert(X, estimator, reset)
        if sparse.issparse(X):
            return _checked_csr(X)
    if is_direct(X):
        return X
    # Picking rows from a frame's columns is slow, so those are copied. Memory maps and narrow dtypes would grow.
    by_block = isinstance(X, np.memmap) or X.dtype != working_dtype(X.dtype)
    return X if by_block and X.size > BLOCK_ENTRIES else for_kernels(X)


def _convert(X: Any, estimator: Any, reset: bool) -> Any:
    if is_dask(X):
        raise TypeError("This call does not take Dask collections: pass X.compute() if it fits in memory.")
    if np.ma.is_masked(X):
        raise ValueError("X has masked values: fill them in or drop their rows.")
    if sparse.issparse(X) and X.format in ("csc", "bsr"):
        X = X.copy()  # the check may rewrite it, and converting trusts its indices
        X.check_format()
    takes_sparse = estimator is None or get_tags(estimator).input_tags.sparse
    if estimator is not None and not reset:
        check_column_order(estimator, X)
    dtype = None if sparse.issparse(X) else [np.float64, np.float32]
    options = {"accept_sparse": takes_sparse and "csr", "dtype": dtype, "ensure_all_finite": False}
    if _is_plain(X):
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    if estimator is None:
        return check_array(X, input_name="X", **options)
    return validate_data(estimator, X, reset=reset, **options)


def check_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return NO_WEIGHT
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {n_rows} rows.")
    if weight.min() < 0:
        raise ValueError("sample_weight has negative values.")
    return np.require(weight, requirements=["C", "W", "E"])


def local_rows(X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Partition:
    """Join checked features with targets, which are not yet encoded, and weights."""
    if y is not NO_ROWS:
        if type(y) is not np.ndarray:
            if sparse.issparse(y) or np.ma.is_masked(y):
                raise ValueError("y is sparse or has masked values: pass a plain array.")
            y = np.asarray(y)
        if y.ndim == 0 or len(y) != X.shape[0]:
            raise ValueError(f"Inconsistent numbers of samples: X has {X.shape[0]} rows and y has shape {y.shape}.")
    return Partition(X, y, check_weight(sample_weight, X.shape[0]), n_jobs)
