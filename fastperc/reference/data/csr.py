"""Checking the index arrays of a CSR matrix."""

import numpy as np


def columns_ascend(indices: np.ndarray, indptr: np.ndarray) -> bool:
    return all((np.diff(row) > 0).all() for row in np.split(indices[: indptr[-1]], indptr[1:-1]))


def repeats_a_column(indices: np.ndarray, indptr: np.ndarray) -> bool:
    return any(np.unique(row).size < row.size for row in np.split(indices[: indptr[-1]], indptr[1:-1]))
