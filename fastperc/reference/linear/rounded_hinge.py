"""The row-by-row part of a Newton step on a hinge whose corner is rounded off. All arrays are (rows,)."""

import numpy as np

Vector = np.ndarray


def _is_curved(raw: Vector, caps: Vector) -> Vector:
    return (raw > 0) & (raw < caps)


def update_forces(
    signs: Vector, caps: Vector, stiffness: Vector, raw: Vector, forces: Vector, changes: Vector, bends: Vector
) -> tuple[float, float]:
    """Returns the sum of the forces, and the count of rows between the bounds."""
    changes[:] = (raw.clip(0, caps) - forces) * signs
    forces[:], bends[:] = raw.clip(0, caps), stiffness * _is_curved(raw, caps)
    return forces.sum(), _is_curved(raw, caps).sum()


def probe_line(
    signs: Vector, caps: Vector, stiffness: Vector, raw: Vector, scores: Vector, length: float
) -> tuple[float, float]:
    """After so much of a step that adds `scores`: what the slope of the hinges has gained, and their curvature."""
    after = raw - length * stiffness * signs * scores
    slope = signs * scores @ (raw.clip(0, caps) - after.clip(0, caps))
    return float(slope), float(stiffness * _is_curved(after, caps) @ scores**2)


def follow_line(signs: Vector, stiffness: Vector, raw: Vector, scores: Vector, length: float) -> None:
    raw -= length * stiffness * signs * scores
