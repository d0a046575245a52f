"""The row-by-row part of a Newton step on a hinge whose corner is rounded off."""

import numpy as np


def update_forces(
    signs: np.ndarray, caps: np.ndarray, raw: np.ndarray, forces: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bring `forces` up to date. Returns what each gained times its sign, and the rows between the bounds."""
    before, forces[:] = forces.copy(), raw.clip(0, caps)
    return (forces - before) * signs, np.flatnonzero((raw > 0) & (raw < caps))


def slope_along(hinges: tuple, scores: np.ndarray, fall: float, bend: float, length: float) -> float:
    """The slope of the objective after so much of a step. `search_line` finds where it is about zero."""
    signs, caps, stiffness, raw = hinges
    moved = raw - length * stiffness * signs * scores
    return bend * length - fall + signs * scores @ (raw.clip(0, caps) - moved.clip(0, caps))
