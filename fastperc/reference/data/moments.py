"""Column statistics of a dense X. A table is (3, columns + 1): of each column's non-zero entries, their weight, their
mean and their weighted squares around it. Its last column starts with the weight of all rows."""

import numpy as np


def column_moments(X: np.ndarray, weight: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(5, columns): three sums over the non-zero entries, and the greatest `-x` and `x`, the origin included."""
    offset, share = X - origin, weight[:, None] * (X != 0)
    sums = [(share * term).sum(axis=0) for term in (1, offset, offset**2)]
    return np.array([*sums, *((side * np.vstack([X[weight > 0], origin])).max(axis=0) for side in (-1, 1))])


def finish_moments(origin: np.ndarray, sums: np.ndarray, total_weight: float) -> np.ndarray:
    """The table."""
    count, linear, square = sums[:3]
    offset = np.divide(linear, count, out=np.zeros(count.size), where=count > 0)
    columns = count, (origin + offset) * (count > 0), np.maximum(square - offset * linear, 0)
    return np.column_stack([columns, [total_weight, 0, 0]])
