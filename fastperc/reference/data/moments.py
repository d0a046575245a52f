"""Column statistics of a dense X. A table is (3, columns + 1): of each column's non-zero entries, their weight, their
mean and their weighted squares around it. Its last column starts with the weight of all rows."""

import numpy as np


def column_moments(X: np.ndarray, weight: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(6, columns): four sums over the non-zero entries, and how far all lie below and above the origin."""
    offset, share = X - origin, weight[:, None] * (X != 0)
    sums = [(share * term).sum(axis=0) for term in (1, offset, offset**2, abs(offset))]
    return np.array([*sums, *((side * offset[weight > 0]).max(axis=0, initial=0) for side in (-1, 1))])


def merge_moments(origin: np.ndarray, sums: np.ndarray, total_weight: float, table: np.ndarray) -> np.ndarray:
    """Take the sums into the table, and tell for each column whether they leave room for wild cells."""
    count, linear, square, absolute, below, above = sums
    offset = np.divide(linear, count, out=np.zeros(count.size), where=count > 0)
    mean, squares = origin + offset, np.maximum(square - offset * linear, 0)
    shift, share = mean - table[1, :-1], count / np.maximum(table[0, :-1] + count, 1e-300)
    table[:, :-1] += count, shift * share, squares + table[0, :-1] * share * shift**2
    table[0, -1] += total_weight

    near, far = np.sort([below + offset, above - offset], axis=0)
    stands_out = (far**2 * count > 36 * squares) | (far > 4 * near) | (absolute**2 < 0.3 * square * count)
    stands_out |= (offset**2 * count > 3 * squares) & (abs(offset) > 0.9 * far)
    return stands_out & ((count >= 0.9 * total_weight) | (squares > count * mean**2))
