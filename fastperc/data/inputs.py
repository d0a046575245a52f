"""The rows of a call to an estimator, in this process or on a cluster."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastperc.data.checks import check_features, is_dask, local_rows, open_features
from fastperc.data.frames import PIECE_ENTRIES, Columns, column_pieces, piece_columns, piece_rows, pieces
from fastperc.data.origins import check_origin
from fastperc.data.rows import NO_ROWS, NO_WEIGHT, Partition, Rows, SomeRows, for_kernels, is_direct, read_only
from fastperc.kernels.rows import Block, Csr
from fastperc.runtime.threads import run_tasks

SMALL_WORK = 1 << 16  # up to this, cutting rows into blocks would show in the time of a prediction


def require_y(estimator: Any, y: Any) -> None:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")


def with_some_weight(rows: SomeRows, sample_weight: Any) -> SomeRows:
    if sample_weight is not None and not rows.n_active():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return rows


def training_partition(
    estimator: Any, X: Any, y: Any = NO_ROWS, sample_weight: Any = None, reset: bool = True
) -> Partition:
    """The rows to fit on, for an estimator that needs them in this process."""
    require_y(estimator, y)
    rows = local_rows(check_features(X, estimator, reset=reset), y, sample_weight, estimator.n_jobs)
    check_origin(estimator, X, reset)
    return with_some_weight(rows, sample_weight)


def training_rows(estimator: Any, X: Any, y: Any, sample_weight: Any = None, *, reset: bool = True) -> Rows:
    """The rows to fit on, in this process or, for Dask arrays, on a cluster."""
    if not is_dask(X):
        return training_partition(estimator, X, y, sample_weight, reset)
    from fastperc.data.cluster import cluster_rows

    require_y(estimator, y)
    return with_some_weight(cluster_rows(_lazy_features(estimator, X, reset), y, sample_weight), sample_weight)


def _lazy_features(estimator: Any, X: Any, reset: bool) -> Any:
    from fastperc.data.cluster import whole_rows

    X = whole_rows(X)
    check_features(np.zeros((1, X.shape[1]), X.dtype), estimator, reset=reset)
    return X


def predict_rows(
    estimator: Any, X: Any, task: Callable[..., np.ndarray], args: tuple, effort: float = 1, by_column: bool = False
) -> Any:
    """The results of `task(block, *args)` for all rows of X; for a Dask array, as a lazy array.

    If `by_column`, the task also takes a `ByColumn` as `block.X`, and a large frame is not turned into rows.
    """
    if (
        type(X) is np.ndarray
        and X.shape == (1, estimator.n_features_in_)
        and is_direct(X)
        and not hasattr(estimator, "feature_names_in_")
    ):
        return task(Block(read_only(X), NO_ROWS, NO_WEIGHT), *args)  # the checks below outlast one row
    if is_dask(X):
        from fastperc.data.cluster import lazy_stack

        return lazy_stack(_lazy_features(estimator, X, reset=False), task, args, effort)
    X = open_features(X, estimator)
    if type(X) is np.ndarray and (X.size * effort <= SMALL_WORK or len(X) == 1):
        return task(Block(for_kernels(X), NO_ROWS, NO_WEIGHT), *args)
    if type(X) is Csr and X.shape[0] == 1:
        return task(Block(X, NO_ROWS, NO_WEIGHT), *args)
    if isinstance(X, Csr) or (isinstance(X, np.ndarray) and is_direct(X)):
        return Partition(X, n_jobs=estimator.n_jobs).stack(task, *args, effort=effort)
    return _predict_pieces(X, task, args, effort, by_column, estimator.n_jobs)


def _predict_pieces(X: Any, task: Callable[..., Any], args: tuple, effort: float, by_column: bool, n_jobs: Any) -> Any:
    """For rows that must be converted: each piece is read while it is still in cache."""
    by_column = by_column and X.shape[0] * X.shape[1] > PIECE_ENTRIES and (isinstance(X, Columns) or is_direct(X.T))

    def results_of(piece: slice) -> np.ndarray:
        if by_column:
            return task(Block(piece_columns(X, piece), NO_ROWS, NO_WEIGHT), *args)
        return Partition(piece_rows(X, piece), n_jobs=n_jobs).stack(task, *args, effort=effort)

    first, *others = column_pieces(X) if by_column else pieces(X)
    head = results_of(first)
    if not others:
        return head
    results = np.empty((X.shape[0], *head.shape[1:]), head.dtype)
    results[first] = head

    def fill(number: int) -> None:
        results[others[number]] = results_of(others[number])

    run_tasks(fill, len(others), n_jobs)
    return results


def require_fit(estimator: Any) -> None:
    """`check_is_fitted`, at no cost for a fitted estimator."""
    if not hasattr(estimator, "n_features_in_"):
        check_is_fitted(estimator, "n_features_in_")
