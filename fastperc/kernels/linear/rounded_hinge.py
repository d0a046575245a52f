"""The row-by-row part of a Newton step on a hinge whose corner is rounded off.

A row's force is `clip(raw, 0, cap)`, for `raw = multiplier + stiffness * (1 - margin)`. Between the bounds, its
hinge has the curvature `stiffness`. All arrays are (rows,).
"""

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.simd.memory import load, store
from fastperc.kernels.simd.tile import Tile, fma, maximum, total, vector_like, where_less, width

Vector = np.ndarray


@inlined
def _clipped(raw: Tile, cap: Tile) -> Tile:
    return where_less(cap, raw, cap, maximum(raw, 0))


@inlined
def _where_curved(raw: Tile, cap: Tile, value: Tile) -> Tile:
    return where_less(0, raw, where_less(raw, cap, value, 0), 0)


@kernel
def update_forces(
    signs: Vector, caps: Vector, stiffness: Vector, raw: Vector, forces: Vector, changes: Vector, bends: Vector
) -> tuple[float, float]:
    """Bring `forces` up to date. `changes` gets what each gained, times its sign, and `bends` each row's curvature.

    Returns the sum of the forces, and the count of rows between the bounds.
    """
    summed = n_curved = like = vector_like(forces)
    for row in range(0, forces.size, width(like)):
        unclipped, cap = load(raw, row, like), load(caps, row, like)
        force = _clipped(unclipped, cap)
        store(changes, row, (force - load(forces, row, like)) * load(signs, row, like))
        store(forces, row, force)
        store(bends, row, _where_curved(unclipped, cap, load(stiffness, row, like)))
        summed, n_curved = summed + force, n_curved + _where_curved(unclipped, cap, like + 1)
    return total(summed), total(n_curved)


@kernel
def probe_line(
    signs: Vector, caps: Vector, stiffness: Vector, raw: Vector, scores: Vector, length: float
) -> tuple[float, float]:
    """After so much of a step that adds `scores`: what the slope of the hinges has gained, and their curvature."""
    slope = curvature = like = vector_like(scores)
    for row in range(0, scores.size, width(like)):
        move, cap = load(scores, row, like) * load(signs, row, like), load(caps, row, like)
        rate, before = move * load(stiffness, row, like), load(raw, row, like)
        after = before - rate * length
        slope = fma(move, _clipped(before, cap) - _clipped(after, cap), slope)
        curvature = fma(move, _where_curved(after, cap, rate), curvature)
    return total(slope), total(curvature)


@kernel
def follow_line(signs: Vector, stiffness: Vector, raw: Vector, scores: Vector, length: float) -> None:
    """Move `raw` by so much of a step that adds `scores`."""
    like = vector_like(scores)
    for row in range(0, scores.size, width(like)):
        rate = load(scores, row, like) * load(signs, row, like) * load(stiffness, row, like)
        store(raw, row, load(raw, row, like) - rate * length)
