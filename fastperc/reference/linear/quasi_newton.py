"""What the two loops of L-BFGS compute, as a matrix."""

import numpy as np


def inverse_hessian(start: np.ndarray, moves: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """`start` after a BFGS update with each pair of a move and its change of slope, from the oldest."""
    inverse = start
    for move, change in zip(moves, changes, strict=True):
        projection = np.eye(move.size) - np.outer(move, change) / (move @ change)
        inverse = projection @ inverse @ projection.T + np.outer(move, move) / (move @ change)
    return inverse
