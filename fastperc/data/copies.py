"""Finding rows that repeat. Copies, as resampling makes them, flatter a model that has learned them by heart."""

import math

import numpy as np
from scipy import sparse

from fastperc.data.rows import Partition
from fastperc.kernels.rows import Block, Csr

PROBE = 128  # rows that are compared, and the most columns with which they are likely to repeat


def _fingerprints(block: Block, scale: np.ndarray | float = 1.0) -> np.ndarray:
    """A number for each row, which rows that differ hardly ever share. BLAS would round equal rows differently."""
    direction = np.sin(np.arange(block.X.shape[1]) ** 2 + 1.0) * scale
    return Partition(block.X).matrix() @ direction if type(block.X) is Csr else np.einsum("ij,j", block.X, direction)


def is_coarse(distinct: Partition) -> bool:
    """Whether these rows are combinations of few values. Equal rows are then no copies: new ones have twins too."""
    cells = sparse.coo_array(distinct.matrix())
    if np.unique(cells.data).size > distinct.n_rows:  # which is much sooner found
        return False
    return np.unique(cells.col + 1j * cells.data).size <= distinct.n_rows


def rows_repeat(rows: Partition) -> bool:
    """Whether many rows are equal, as in a table of few flags and categories."""
    if rows.n_columns > PROBE or not (n_rows := rows.n_active()):
        return False
    prints = np.sort(rows.only(rows.spread_picks(PROBE / n_rows)).stack(_fingerprints))
    return 8 * int(np.count_nonzero(prints[1:] == prints[:-1])) > prints.size


def originals(rows: Partition, scale: np.ndarray) -> np.ndarray:
    """A number for each active row, which it shares with its copies. `scale` evens out dense columns or channels."""
    prints = rows.stack(_fingerprints, 1.0 if rows.is_sparse else np.resize(scale, rows.n_columns))
    prints += rows.y.reshape(rows.n_rows, -1)[:, 0] * math.e  # a copy has the same target too
    prints = prints[rows.weight > 0] if rows.weight.size else prints
    distinct = np.sort(prints)
    distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])[: prints.size]]
    if distinct.size < prints.size:
        numbers, firsts = np.searchsorted(distinct, prints), np.empty(distinct.size, np.intp)
        firsts[numbers[::-1]] = np.arange(prints.size, dtype=np.int32)[::-1]
        some = firsts[:: 1 + firsts.size // 1024]
        if not is_coarse(rows.only(np.flatnonzero(rows.weight)[some] if rows.weight.size else some)):
            return firsts.argsort().argsort().astype(np.int32)[numbers]
    return np.arange(prints.size, dtype=np.int32)


def n_originals(rows: Partition, most: int) -> int:
    """The count of the active dense rows, less the copies if that leaves under `most`."""
    active = np.flatnonzero(rows.weights())
    some = rows.only(active[: 4 * most])
    prints = some.stack(_fingerprints) + 1j * some.y.reshape(some.n_rows, -1)[:, 0]
    firsts = np.unique(prints, return_index=True)[1]
    has_copies = firsts.size < min(some.n_rows, most) and not is_coarse(some.only(firsts))
    return firsts.size * active.size // some.n_rows if has_copies else active.size
