"""Checking the index arrays of a CSR matrix, at a cost that follows its entries and not its columns."""

import numpy as np
from numba import uint64, uintp

from fastperc.kernels.jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def columns_ascend(indices: np.ndarray, indptr: np.ndarray, n_rows: int, n_columns: int, n_stored: int) -> bool:
    """Whether each row's columns are sorted and distinct. Raises for an index out of range."""
    if indptr.size != n_rows + 1 or indptr[0] != 0 or indptr[-1] > min(n_stored, indices.size):
        raise ValueError("the CSR matrix has an indptr out of range")
    # Loops that ignore the rows vectorise. Columns ascend in every row if they only ever fall between rows.
    highest, n_falls = uintp(0), 0
    for entry in range(indptr[-1]):
        highest = max(highest, uintp(np.intp(indices[entry])))
    for entry in range(indptr[-1] - 1):
        n_falls += indices[entry + 1] <= indices[entry]
    if indptr[-1] and highest >= uintp(n_columns):
        raise ValueError("the CSR matrix has a column index out of range")
    for row in range(n_rows):
        start, stop = indptr[row], indptr[row + 1]
        if not start <= stop <= indptr[-1]:
            raise ValueError("the CSR matrix has an indptr out of range")
        n_falls -= 0 < start < stop and indices[start] <= indices[start - 1]
    return n_falls == 0


@kernel
def repeats_a_column(indices: np.ndarray, indptr: np.ndarray, slots: np.ndarray) -> bool:
    """Whether a row stores a column twice. `slots` is a hash table: zeros, a power of two more than any row has."""
    mask = uint64(slots.size - 1)
    for row in range(indptr.size - 1):
        start = indptr[row]
        for entry in range(start, indptr[row + 1]):
            column = indices[uintp(entry)]
            slot = (uint64(column) * _GOLDEN >> uint64(32)) & mask
            while slots[slot] > start:  # a slot holds its entry plus 1, so those of earlier rows count as free
                if indices[uintp(slots[slot] - 1)] == column:
                    return True
                slot = (slot + uint64(1)) & mask
            slots[slot] = entry + 1
    return False
