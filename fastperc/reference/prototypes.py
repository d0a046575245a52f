"""Competitive learning and the Kohonen update. Prototypes are (columns, units)."""

import numpy as np


def nearest_unit(point: np.ndarray, prototypes: np.ndarray, distances: np.ndarray) -> int:
    distances[:] = ((prototypes - point[:, None]) ** 2).sum(axis=0)
    return int(distances.argmin())


def pull_neighbours(
    point: np.ndarray, prototypes: np.ndarray, grid: np.ndarray, winner: int, radius: float, rate: float
) -> None:
    squares = ((grid - grid[:, [winner]]) ** 2).sum(axis=0)
    rates = rate * np.exp(-squares / (2 * radius**2)) * (squares < (3 * radius) ** 2)
    prototypes += rates * (point[:, None] - prototypes)


def compete(X: np.ndarray, picks: np.ndarray, prototypes: np.ndarray, wins: np.ndarray) -> None:
    distances = np.empty(wins.size)
    for point in X[picks]:
        winner = nearest_unit(point, prototypes, distances)
        wins[winner] += 1
        prototypes[:, winner] += 4 / (wins[winner] + 4) * (point - prototypes[:, winner])
