"""Finding the unit nearest to a point, and pulling units toward it.

Prototypes are (columns, units), so that a vector spans units and no distance needs a sum across lanes. Distances are
sums of squared differences: the faster expansion into dot products loses them all far from the origin.
"""

from typing import NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.simd.functions import exp
from fastperc.kernels.simd.memory import load, prefetch, store
from fastperc.kernels.simd.tile import (
    fma,
    lane_numbers,
    smallest,
    tile_like,
    vector_like,
    where_equal,
    where_less,
    width,
)

REACH = 3  # radii from the winner, where its pull has fallen to a hundredth


class Codebook(NamedTuple):
    """Prototypes for rows read as `(x - centre) * scale`, and scratch for the row in hand."""

    prototypes: np.ndarray  # (columns, at least units)
    centre: np.ndarray
    scale: np.ndarray
    point: np.ndarray  # (columns,)
    distances: np.ndarray  # (units,), squared


@inlined
def _nearest(point: np.ndarray, prototypes: np.ndarray, distances: np.ndarray, backwards: int) -> int:
    """Sweeping forwards and `backwards` in turn starts each sweep on the units that are still in cache."""
    group = tile_like(prototypes, 1, 4)
    last = (distances.size - 1) // width(group) * width(group)
    for swept in range(0, distances.size, width(group)):
        first, sums = last - swept if backwards else swept, group
        for column in range(point.size):
            difference = load(prototypes, (column, first), group) - point[column]
            sums = fma(difference, difference, sums)
        store(distances, first, sums)
    like = vector_like(prototypes)
    least, winners = like + np.inf, like
    for first in range(0, distances.size, width(like)):
        units = lane_numbers(like) + first
        squares = where_less(units, distances.size, load(distances, first, like), np.inf)
        least, winners = where_less(squares, least, squares, least), where_less(squares, least, units, winners)
    return int(smallest(where_equal(least, smallest(least), winners, np.inf)))


@inlined
def _pull(point: np.ndarray, prototypes: np.ndarray, grid: np.ndarray, winner: int, radius: float, rate: float) -> None:
    like = vector_like(prototypes)
    reach = (REACH * radius) ** 2
    for first in range(0, grid.shape[1], width(like)):
        down, across = load(grid, (0, first), like) - grid[0, winner], load(grid, (1, first), like) - grid[1, winner]
        squares = where_less(lane_numbers(like) + first, grid.shape[1], fma(down, down, across * across), np.inf)
        if smallest(squares) < reach:
            rates = where_less(squares, reach, exp(squares * (-0.5 / (radius * radius))) * rate, 0)
            for column in range(point.size):
                units = load(prototypes, (column, first), like)
                store(prototypes, (column, first), fma(point[column] - units, rates, units))


@inlined
def _check(point: np.ndarray, prototypes: np.ndarray, by_unit: np.ndarray) -> None:
    if point.ndim != 1 or prototypes.shape != (point.size, by_unit.shape[-1]) or not 0 < prototypes.shape[1] < 1 << 24:
        raise ValueError("prototypes must be (columns, units), and fit the other arguments")
    if prototypes.shape[1] > 1 and not prototypes.strides[1] == by_unit.strides[-1] == prototypes.itemsize:
        raise ValueError("arrays must be in C order and of one dtype")


@kernel
def nearest_unit(point: np.ndarray, prototypes: np.ndarray, distances: np.ndarray) -> int:
    """The unit of `prototypes` (columns, units) nearest to `point`. `distances` (units,) gets all squared distances."""
    _check(point, prototypes, distances)
    return _nearest(point, prototypes, distances, 0)


@kernel
def pull_neighbours(
    point: np.ndarray, prototypes: np.ndarray, grid: np.ndarray, winner: int, radius: float, rate: float
) -> None:
    """Move each unit toward `point` by the share `rate * exp(-d**2 / (2 * radius**2))`, in place.

    d is its distance from `winner` on `grid` (2, units). Units three radii away or more are left alone.
    """
    _check(point, prototypes, grid)
    if grid.shape[0] != 2 or not 0 <= winner < grid.shape[1]:
        raise ValueError("grid must be (2, units), and winner one of the units")
    _pull(point, prototypes, grid, winner, radius, rate)


@inlined
def _winner(X: np.ndarray, row: int, coming: int, book: Codebook, turn: int) -> int:
    like = vector_like(book.point)
    for column in range(0, X.shape[1], width(like)):
        prefetch(X, (coming, column))
        x = load(X, (row, column), like) - load(book.centre, column, like)
        store(book.point, column, x * load(book.scale, column, like))
    return _nearest(book.point, book.prototypes, book.distances, turn % 2)


@kernel
def assign(X: np.ndarray, book: Codebook, winners: np.ndarray, least: np.ndarray, distances: np.ndarray) -> None:
    """Write each row's nearest unit and its squared distance, and those to all units unless `distances` is empty."""
    for row in range(X.shape[0]):
        winners[row] = _winner(X, row, row + 8, book, row)
        least[row] = book.distances[winners[row]]
        for unit in range(distances.shape[1]):
            distances[row, unit] = book.distances[unit]


@kernel
def compete(X: np.ndarray, picks: np.ndarray, book: Codebook, wins: np.ndarray) -> None:
    """For each pick, move the winner toward the row, by less the more `wins` it has, and count the win."""
    for position in range(picks.size):
        winner = _winner(X, picks[position], picks[min(position + 8, picks.size - 1)], book, position)
        wins[winner] += 1
        # A rate of 1 / wins would be the plain mean of the rows won. This one forgets those won from a poor start.
        rate = book.point.dtype.type(4 / (wins[winner] + 4))
        for column in range(X.shape[1]):
            book.prototypes[column, winner] += rate * (book.point[column] - book.prototypes[column, winner])


@kernel
def organize(
    X: np.ndarray, picks: np.ndarray, book: Codebook, grid: np.ndarray, radii: np.ndarray, rates: np.ndarray
) -> None:
    """For each pick, pull the winner and its neighbours on `grid`, with that pick's entry of `radii` and `rates`."""
    for position in range(picks.size):
        winner = _winner(X, picks[position], picks[min(position + 8, picks.size - 1)], book, position)
        _pull(book.point, book.prototypes, grid, winner, radii[position], rates[position])
