"""The matrix product."""

import numpy as np


def multiply(
    A: np.ndarray, B: np.ndarray, C: np.ndarray, columns: tuple[int, int], bias: np.ndarray, add: bool
) -> None:
    """`C += A @ B` if `add`, else `C = A @ B + bias`, in the range `columns`. An empty `bias` is zeros."""
    span = slice(*columns)
    start = C[:, span] if add else bias[span] if bias.size else 0
    C[:, span] = start + A @ B[: A.shape[1], span]
