"""The two loops of L-BFGS. `moves` and `changes` are (pairs, parameters): past steps, and what each did to the slope.

`order` names the pairs in use, from the newest, and `bends` has each one's `move @ change`. They are compiled since
BLAS would wake threads of its own for each of these short products.
"""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.simd.memory import load, store
from fastperc.kernels.simd.tile import fma, tile_like, total, width


@kernel
def inner(left: np.ndarray, right: np.ndarray) -> float:
    """`left @ right`, for two vectors of one length."""
    sums = like = tile_like(left, 1, 4)
    for start in range(0, left.size, width(like)):
        sums = fma(load(left, start, like), load(right, start, like), sums)
    return total(sums)


@inlined
def _add(factor: float, source: np.ndarray, target: np.ndarray) -> None:
    like = tile_like(target, 1, 4)
    for start in range(0, target.size, width(like)):
        store(target, start, fma(load(source, start, like), factor, load(target, start, like)))


@kernel
def remove_known(
    moves: np.ndarray, changes: np.ndarray, bends: np.ndarray, order: np.ndarray, slope: np.ndarray, shares: np.ndarray
) -> None:
    """Take from `slope` what the pairs explain, and note in `shares` how much of each that was."""
    for pair in order:
        shares[pair] = inner(moves[pair], slope) / bends[pair]
        _add(-shares[pair], changes[pair], slope)


@kernel
def restore_known(
    moves: np.ndarray, changes: np.ndarray, bends: np.ndarray, order: np.ndarray, step: np.ndarray, shares: np.ndarray
) -> None:
    """Add to `step`, which answers the rest of the slope, the moves that answer those shares."""
    for pair in order[::-1]:
        _add(shares[pair] - inner(changes[pair], step) / bends[pair], moves[pair], step)
