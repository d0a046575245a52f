"""Coordinate ascent on the dual of the soft margin. Z is the rows, centred and rescaled."""

import numpy as np


def row_lengths(X: np.ndarray, centre: np.ndarray, metric: np.ndarray) -> np.ndarray:
    return (X - centre) ** 2 @ metric


def sweep(
    Z: np.ndarray,
    signs: np.ndarray,
    caps: np.ndarray,
    multipliers: np.ndarray,
    intercept: float,
    stiffness: float,
    order: np.ndarray,
) -> float:
    """One sweep of `ascend`: give each row in `order` its best multiplier. Returns the new intercept."""
    for row in order:
        signed = signs * multipliers
        score = Z[row] @ (signed @ Z) + intercept + stiffness * signed.sum()
        best = multipliers[row] + (1 - signs[row] * score) / (Z[row] @ Z[row] + stiffness)
        multipliers[row] = np.clip(best, 0, caps[row])
    return intercept + stiffness * signs @ multipliers


def review(signs: np.ndarray, caps: np.ndarray, multipliers: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The summed hinge loss, and the rows' part of the duality gap."""
    shortfall = 1 - signs * scores
    loss = caps @ np.maximum(shortfall, 0)
    return loss, loss - multipliers @ shortfall
