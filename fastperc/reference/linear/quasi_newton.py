"""The two loops of L-BFGS, and what they compute as a matrix. `order` names the pairs in use, from the newest."""

import numpy as np


def inner(left: np.ndarray, right: np.ndarray) -> float:
    return float(left @ right)


def remove_known(
    moves: np.ndarray, changes: np.ndarray, bends: np.ndarray, order: np.ndarray, slope: np.ndarray, shares: np.ndarray
) -> None:
    for pair in order:
        shares[pair] = moves[pair] @ slope / bends[pair]
        slope -= shares[pair] * changes[pair]


def restore_known(
    moves: np.ndarray, changes: np.ndarray, bends: np.ndarray, order: np.ndarray, step: np.ndarray, shares: np.ndarray
) -> None:
    for pair in order[::-1]:
        step += (shares[pair] - changes[pair] @ step / bends[pair]) * moves[pair]


def inverse_hessian(start: np.ndarray, moves: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """`start` after a BFGS update with each pair of a move and its change of slope, from the oldest."""
    inverse = start
    for move, change in zip(moves, changes, strict=True):
        projection = np.eye(move.size) - np.outer(move, change) / (move @ change)
        inverse = projection @ inverse @ projection.T + np.outer(move, move) / (move @ change)
    return inverse
