"""How Adam moves the tables of a lookup layer."""

import numpy as np

from fastperc.reference.network.optimisers import adam_step


def move_curve(curve: np.ndarray, gradient: np.ndarray, beyond: np.ndarray, adam: tuple, step: tuple) -> None:
    """One curve, in place. `beyond` is the share of the rows that reach each knot, and `step` (rate, count, kept)."""
    (rate, count, kept), rises = step, np.zeros(curve.size)
    thermometer = np.tri(curve.size) - beyond  # (knots, rises), centred
    adam_step(rises, gradient @ thermometer * (beyond < 1), adam, rate, count)
    curve[:] = curve * kept + thermometer @ rises


def move_vector(vector: np.ndarray, slope: np.ndarray, squares: np.ndarray, beta_2: float, step: tuple) -> None:
    """In place. `step` is (the usual square of a derivative, rate, kept)."""
    usual, rate, kept = step
    squares[:] = beta_2 * squares + (1 - beta_2) * slope**2
    vector[:] = (vector - rate * slope / np.sqrt(squares + usual)) * kept
