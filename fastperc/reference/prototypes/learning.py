"""Competitive learning and the Kohonen update. Prototypes are (columns, units)."""

import numpy as np

from fastperc.reference.prototypes.distances import squared_distances


def nearest_unit(point: np.ndarray, prototypes: np.ndarray, distances: np.ndarray) -> int:
    distances[:] = ((prototypes - point[:, None]) ** 2).sum(axis=0)
    return int(distances.argmin())


def pull_neighbours(
    point: np.ndarray, prototypes: np.ndarray, grid: np.ndarray, winner: int, radius: float, rate: float
) -> None:
    squares = ((grid - grid[:, [winner]]) ** 2).sum(axis=0)
    rates = rate * np.exp(-squares / (2 * radius**2)) * (squares < (3 * radius) ** 2)
    prototypes += rates * (point[:, None] - prototypes)


def compete(X: np.ndarray, weight: np.ndarray, picks: np.ndarray, prototypes: np.ndarray, wins: np.ndarray) -> None:
    distances = np.empty(wins.size)
    for point, share in zip(X[picks], weight[picks], strict=True):
        winner = nearest_unit(point, prototypes, distances)
        prototypes[:, winner] += 4 * share / (wins[winner] + 4 * share + 1) * (point - prototypes[:, winner])
        wins[winner] += share


def organize(
    X: np.ndarray, picks: np.ndarray, prototypes: np.ndarray, grid: np.ndarray, radii: np.ndarray, rates: np.ndarray
) -> None:
    distances = np.empty(grid.shape[1])
    for point, radius, rate in zip(X[picks], radii, rates, strict=True):
        pull_neighbours(point, prototypes, grid, nearest_unit(point, prototypes, distances), radius, rate)


def add_by_unit(X: np.ndarray, weight: np.ndarray, winners: np.ndarray, centre: np.ndarray, sums: np.ndarray) -> None:
    np.add.at(sums, winners, np.column_stack([X - centre, np.ones(len(X))]) * weight[:, None])


def spread_out(sample: np.ndarray, mass: np.ndarray, closest: np.ndarray, draws: np.ndarray) -> list[int]:
    """Greedy k-means++ among the rows of `sample`: a choice for each row of `draws`."""
    chosen = []
    for shares in draws:
        passed = np.cumsum(mass * closest)
        trials = np.searchsorted(passed[:-1], shares * passed[-1], "right")
        outcomes = np.minimum(closest, squared_distances(sample[trials], sample.T))
        best = (outcomes @ mass).argmin()
        chosen.append(int(trials[best]))
        closest[:] = outcomes[best]
    return chosen
