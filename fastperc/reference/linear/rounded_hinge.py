"""The row-by-row part of a Newton step on a hinge whose corner is rounded off. `hinges` is (signs, caps, stiffness)."""

import numpy as np


def forces_and_bends(hinges: tuple, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, caps, stiffness = hinges
    return raw.clip(0, caps), stiffness * ((raw > 0) & (raw < caps))


def follow_line(hinges: tuple, raw: np.ndarray, scores: np.ndarray, length: float) -> np.ndarray:
    """`raw` after so much of a step that adds `scores`."""
    signs, _, stiffness = hinges
    return raw - length * stiffness * signs * scores


def probe_line(hinges: tuple, raw: np.ndarray, scores: np.ndarray, length: float) -> tuple[float, float]:
    """What the slope of the hinges has gained there, and their curvature."""
    before, _ = forces_and_bends(hinges, raw)
    after, bends = forces_and_bends(hinges, follow_line(hinges, raw, scores, length))
    return hinges[0] * scores @ (before - after), bends @ scores**2
