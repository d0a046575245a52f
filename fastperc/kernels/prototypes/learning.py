"""Placing prototypes among the rows, and pulling them toward rows. Prototypes are (columns, units)."""

from typing import Any

import numpy as np

from fastperc.kernels.arguments import FLOATS, INTEGER, NUMBER, VECTOR, array_of, changed, expecting
from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.prototypes.distances import ROWS, Codebook, carve, fill_squares, least_of, read_row, sweep
from fastperc.kernels.rows import prefetch_end, row_add, weight_of
from fastperc.kernels.simd.functions import exp
from fastperc.kernels.simd.memory import load, store
from fastperc.kernels.simd.tile import fma, lane_numbers, smallest, total, vector_like, where_less, width

REACH = 3  # radii from the winner, where its pull has fallen to a hundredth

_MATRIX = array_of(2, *FLOATS)
_expect_search = expecting(point=VECTOR, prototypes=_MATRIX, distances=changed(VECTOR))
_expect_pull = expecting(
    point=VECTOR, prototypes=changed(_MATRIX), grid=_MATRIX, winner=INTEGER, radius=NUMBER, rate=NUMBER
)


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


@by_type
def _expect_one_dtype(prototypes: Any, by_unit: Any) -> Any:
    if prototypes.dtype != by_unit.dtype:
        raise TypeError(
            f"prototypes must be of the dtype of distances or grid, {by_unit.dtype}, not {prototypes.dtype}"
        )
    return lambda *_: None


@inlined
def _check(point: np.ndarray, prototypes: np.ndarray, by_unit: np.ndarray) -> None:
    if prototypes.shape != (point.size, by_unit.shape[-1]) or not 0 < prototypes.shape[1] < 1 << 24:
        raise ValueError("prototypes must be (columns, units), and fit the other arguments")
    if prototypes.shape[1] > 1 and not prototypes.strides[1] == by_unit.strides[-1] == prototypes.itemsize:
        raise ValueError("arrays must be in C order")


@kernel
def nearest_unit(point: np.ndarray, prototypes: np.ndarray, distances: np.ndarray) -> int:
    """The unit of `prototypes` (columns, units) nearest to `point`. `distances` (units,) gets all squared distances."""
    _expect_search(point, prototypes, distances)
    _expect_one_dtype(prototypes, distances)
    _check(point, prototypes, distances)
    sweep(point, prototypes, distances, 0)
    whole = distances.size - distances.size % width(vector_like(distances))
    winner = least_of(distances, whole) if whole else 0
    for unit in range(whole, distances.size):
        winner = unit if distances[unit] < distances[winner] else winner
    return winner


@kernel
def pull_neighbours(
    point: np.ndarray, prototypes: np.ndarray, grid: np.ndarray, winner: int, radius: float, rate: float
) -> None:
    """Move each unit toward `point` by the share `rate * exp(-d**2 / (2 * radius**2))`, in place.

    d is its distance from `winner` on `grid` (2, units). Units three radii away or more are left alone.
    """
    _expect_pull(point, prototypes, grid, winner, radius, rate)
    _expect_one_dtype(prototypes, grid)
    _check(point, prototypes, grid)
    if grid.shape[0] != 2 or not 0 <= winner < grid.shape[1]:
        raise ValueError("grid must be (2, units), and winner one of the units")
    _pull(point, prototypes, grid, winner, radius, rate)


@inlined
def _winner(X: np.ndarray, picks: np.ndarray, turn: int, book: Codebook, point: np.ndarray, squares: np.ndarray) -> int:
    coming = picks[min(turn + 8, picks.size - 1)]
    read_row(X, picks[turn], coming, book, point)
    prefetch_end(X, coming, vector_like(point))
    sweep(point, book.prototypes, squares, turn % 2)
    return least_of(squares, book.n_units)


@kernel
def compete(
    X: np.ndarray, weight: np.ndarray, picks: np.ndarray, book: Codebook, scratch: np.ndarray, wins: np.ndarray
) -> None:
    """For each pick, move the winner toward the row, by less the more `wins` it has, and add the row's weight."""
    points, squares, _ = carve(scratch, book)
    point = points[0]
    for turn in range(picks.size):
        winner, share = _winner(X, picks, turn, book, point, squares[0]), weight_of(weight, picks[turn])
        # A rate of 1 / wins would be the plain mean of the rows won. This one forgets those won from a poor start.
        rate = point.dtype.type(4 * share / (wins[winner] + 4 * share + 1))
        wins[winner] += share
        for column in range(point.size):
            book.prototypes[column, winner] += rate * (point[column] - book.prototypes[column, winner])


@kernel
def organize(
    X: np.ndarray,
    picks: np.ndarray,
    book: Codebook,
    scratch: np.ndarray,
    grid: np.ndarray,
    radii: np.ndarray,
    rates: np.ndarray,
) -> None:
    """For each pick, pull the winner and its neighbours on `grid`, with that pick's entry of `radii` and `rates`."""
    points, squares, _ = carve(scratch, book)
    for turn in range(picks.size):
        winner = _winner(X, picks, turn, book, points[0], squares[0])
        _pull(points[0], book.prototypes, grid, winner, radii[turn], rates[turn])


@kernel
def add_by_unit(X: np.ndarray, weight: np.ndarray, winners: np.ndarray, centre: np.ndarray, sums: np.ndarray) -> None:
    """Add each weighted row of `[X - centre, 1]` to its winner's row of `sums` (units, columns + 1)."""
    for row in range(len(X)):
        share = weight_of(weight, row)
        row_add(X, row, centre, share, sums[winners[row], :-1])
        sums[winners[row], -1] += share


@inlined
def _potential(squares: np.ndarray, closest: np.ndarray, mass: np.ndarray) -> float:
    sums = like = vector_like(closest)
    for first in range(0, mass.size, width(like)):
        new, old = load(squares, first, like), load(closest, first, like)
        sums = fma(where_less(new, old, new, old), load(mass, first, like), sums)
    return total(sums)


@kernel
def spread_out(
    sample: Codebook, scratch: np.ndarray, mass: np.ndarray, closest: np.ndarray, draws: np.ndarray, chosen: np.ndarray
) -> None:
    """Steps of greedy k-means++ among the units of `sample`, each of which writes an entry of `chosen`.

    `closest` is each unit's squared distance to those chosen so far, and is kept up. A step draws `ROWS` units in
    proportion to `mass * closest`, by a row of `draws`, which are uniform and ascending. It chooses the one that lowers
    the sum of these most. `mass` and `closest` are float64.
    """
    points, squares, trials = carve(scratch, sample)
    for step in range(chosen.size):
        whole, unit, passed = _potential(closest, closest, mass), 0, mass[0] * closest[0]
        for trial in range(ROWS):
            while passed <= draws[step, trial] * whole and unit < mass.size - 1:
                unit += 1
                passed += mass[unit] * closest[unit]
            trials[trial] = unit
            for column in range(points.shape[1]):
                points[trial, column] = sample.prototypes[column, unit]
        fill_squares(points, sample, squares)
        best, lowest = 0, np.inf
        for trial in range(ROWS):
            potential = _potential(squares[trial, : mass.size], closest, mass)
            best, lowest = (trial, potential) if potential < lowest else (best, lowest)
        chosen[step] = trials[best]
        for unit in range(mass.size):
            closest[unit] = min(closest[unit], squares[best, unit])
