"""The row-by-row part of a Newton step on a hinge whose corner is rounded off.

A row's force is `clip(raw, 0, cap)`, for `raw = multiplier + stiffness * (1 - margin)`. Between the bounds, its
hinge has the curvature `stiffness`.
"""

from typing import NamedTuple

import numpy as np
from numba import uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.simd.memory import load, store
from fastperc.kernels.simd.tile import Tile, fma, maximum, total, vector_like, where_less, width


class Hinges(NamedTuple):
    """Each is (rows,)."""

    signs: np.ndarray
    caps: np.ndarray
    stiffness: np.ndarray
    raw: np.ndarray


@inlined
def _clipped(raw: Tile, cap: Tile) -> Tile:
    return where_less(cap, raw, cap, maximum(raw, 0))


@kernel
def update_forces(hinges: Hinges, forces: np.ndarray, changes: np.ndarray, curved: np.ndarray) -> int:
    """Bring `forces` up to date, and write to `changes` what each gained, times its sign.

    Returns the count of rows between the bounds, which are written to `curved`.
    """
    like = vector_like(forces)
    for row in range(0, forces.size, width(like)):
        force = _clipped(load(hinges.raw, row, like), load(hinges.caps, row, like))
        store(changes, row, (force - load(forces, row, like)) * load(hinges.signs, row, like))
        store(forces, row, force)
    n_curved = 0
    for row in range(forces.size):
        curved[uintp(n_curved)] = row
        n_curved += (forces[row] > 0) & (forces[row] < hinges.caps[row])
    return n_curved


@inlined
def _slope_and_curvature(hinges: Hinges, forces: np.ndarray, scores: np.ndarray, length: float) -> tuple[float, float]:
    slope = curvature = like = vector_like(scores)
    for row in range(0, scores.size, width(like)):
        move, cap = load(scores, row, like) * load(hinges.signs, row, like), load(hinges.caps, row, like)
        rate = move * load(hinges.stiffness, row, like)
        raw = load(hinges.raw, row, like) - rate * length
        slope = fma(move, load(forces, row, like) - _clipped(raw, cap), slope)
        curvature = fma(move, where_less(0, raw, where_less(raw, cap, rate, 0), 0), curvature)
    return total(slope), total(curvature)


@kernel
def search_line(hinges: Hinges, forces: np.ndarray, scores: np.ndarray, fall: float, bend: float) -> float:
    """The length of the best step along one that adds `scores`; `hinges.raw` is moved that far.

    `fall` is how steeply the objective falls at the start, and `bend` the curvature of the penalty.
    """
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(200):
        slope, curvature = _slope_and_curvature(hinges, forces, scores, length)
        slope, curvature = slope - fall + bend * length, curvature + bend
        if abs(slope) <= 0.01 * fall or high - low <= 1e-9 * low:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / curvature
        if not low < length < high:
            length = 4 * low if high == np.inf else (low + high) / 2 if low else high / 4
    like = vector_like(scores)
    for row in range(0, scores.size, width(like)):
        rate = load(scores, row, like) * load(hinges.signs, row, like) * load(hinges.stiffness, row, like)
        store(hinges.raw, row, load(hinges.raw, row, like) - rate * length)
    return length
