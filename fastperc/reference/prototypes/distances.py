"""Distances from rows to prototypes (columns, units), and what prediction makes of them."""

import numpy as np


def squared_distances(X: np.ndarray, prototypes: np.ndarray) -> np.ndarray:
    return ((X[:, :, None] - prototypes) ** 2).sum(axis=1)


def assign(X: np.ndarray, prototypes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares = squared_distances(X, prototypes)
    return squares.argmin(axis=1), squares.min(axis=1)


def respond(X: np.ndarray, prototypes: np.ndarray, step: float) -> np.ndarray:
    squares = squared_distances(X, prototypes)
    return np.sqrt(squares) * step if step else np.exp(-squares / 2)


def weigh_bumps(X: np.ndarray, prototypes: np.ndarray, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """`coef` is (outputs, units)."""
    return respond(X, prototypes, 0) @ coef.T + intercept
