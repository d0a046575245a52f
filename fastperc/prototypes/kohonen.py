"""Kohonen's self-organising map."""

import os
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fastperc.data.inputs import require_fit
from fastperc.data.picks import Order, picked_blocks
from fastperc.data.rows import Partition
from fastperc.kernels.data.sampling import SHUFFLE
from fastperc.kernels.prototypes.learning import organize
from fastperc.kernels.rows import Block
from fastperc.prototypes.base import Quantizer, in_weight_unit
from fastperc.prototypes.seeding import random_units
from fastperc.prototypes.units import PIECE_ENTRIES, Units
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import ITERATIVE, POSITIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import Interval

FINAL_RATE = 0.1  # of the first
NEIGHBOURS = 1.5  # units nearer than this on the grid touch: eight on a rectangular one, six on a hexagonal one
MAX_UNITS = 1 << 20
COPIES = 4  # of the prototypes in float64, which training or prediction holds at once
BATCH_ROWS, ROWS_PER_UNIT = 10_000, 20  # from which "auto" trains by the batch rule
TOPOLOGIES = "rectangular", "hexagonal"


def _positions(shape: tuple[int, int], topology: str) -> np.ndarray:
    down, across = np.indices(shape, float).reshape(2, -1)
    if topology == "hexagonal":
        down, across = down * np.sqrt(3) / 2, across + down % 2 / 2
    return np.column_stack([down, across])


def _refuse_if_too_large(shape: tuple[int, int], n_columns: int) -> None:
    needed = COPIES * 8 * shape[0] * shape[1] * n_columns
    if hasattr(os, "sysconf") and needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise ValueError(f"shape={shape} needs {needed / 1e9:,.0f} GB for {n_columns:,} columns: too much for memory.")


def _two_nearest(distances: np.ndarray) -> np.ndarray:
    first = distances.argmin(axis=1)
    distances[np.arange(len(first)), first] = np.inf
    return np.column_stack([first, distances.argmin(axis=1)])


def _folds(units: Units, block: Block, positions: np.ndarray) -> np.ndarray:
    """For each row, whether its two nearest units fail to touch on the grid."""
    pairs = np.vstack([_two_nearest(units.distances(piece)) for piece in units.pieces(block)])
    return np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=1) > NEIGHBOURS


@dataclass(eq=False, repr=False)
class KohonenMap(Quantizer):
    """Lays a grid of units through the data, so that neighbours on the grid stand for similar rows.

    Distances are Euclidean in the units of X. A map may have more units than X has rows.

    Parameters
    ----------
    shape : (int, int)
        Rows and columns of the grid. Unit `i * shape[1] + j` lies in row i and column j.
    topology : {"rectangular", "hexagonal"}
    training : {"auto", "online", "batch"}
        "online" pulls the winner and its neighbours toward one row at a time. "batch" moves every unit to the mean of
        the rows won around it, once an epoch, on all cores. "auto" is "batch" from 10,000 rows and 20 for each unit.
    max_iter : int
        The epochs, each of which shows every row once.
    learning_rate : float
        The first rate of online steps. It shrinks geometrically to a tenth.
    radius, final_radius : float
        The width of the Gaussian neighbourhood in grid steps, which shrinks geometrically from the one to the other.
        None is a quarter of the grid's longer side. A smaller final radius fits closer and folds the map more.
    n_jobs, random_state, verbose

    Attributes
    ----------
    prototypes_ : array of shape (units, columns)
    positions_ : array of shape (units, 2)
        Where the units lie, down and across. Neighbours are one apart.
    shape_, topology_, n_iter_
    """

    shape: tuple[int, int] = (10, 10)
    _: KW_ONLY
    topology: str = "rectangular"
    training: str = "auto"
    max_iter: int = 20
    learning_rate: float = 0.5
    radius: float | None = None
    final_radius: float = 0.2
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False

    _parameter_constraints = {
        **ITERATIVE,
        "shape": ["array-like"],
        "topology": one_of(*TOPOLOGIES),
        "training": one_of("auto", "online", "batch"),
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "radius": [*POSITIVE, None],
        "final_radius": POSITIVE,
    }

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start the units on random rows that differ, and run `max_iter` epochs."""
        sides = tuple(self.shape)
        whole = len(sides) == 2 and all(isinstance(side, Integral) and side > 0 for side in sides)
        if not (whole and 2 <= int(sides[0]) * int(sides[1]) <= MAX_UNITS):
            raise ValueError(f"shape must be two positive whole numbers, for 2 to {MAX_UNITS} units, not {sides}.")
        rows, shape = self._rows(X, sample_weight), (int(sides[0]), int(sides[1]))
        _refuse_if_too_large(shape, rows.n_columns)
        self._lay_grid(shape, self.topology)
        rows = in_weight_unit(rows, rows.mean_weight())
        seed = draw_seed(self.random_state)
        n_units = len(self.positions_)
        units = random_units(rows, n_units, seed)
        n_rows, edges = rows.n_active(), np.linspace(0, 1, self.max_iter + 1)
        is_large = n_rows >= max(BATCH_ROWS, ROWS_PER_UNIT * n_units)
        is_batch = self.training == "batch" or (self.training == "auto" and is_large)
        if is_batch:  # its few steps cannot undo the twists of a random start
            self._online(rows, units, (seed, 0, SHUFFLE), (0, 0), max(1, n_rows // (ROWS_PER_UNIT * n_units)))
        with Progress(self.verbose, self.max_iter, "move") as progress:
            for epoch in range(self.max_iter):
                start = units.columns.copy()
                if is_batch:
                    self._batch_epoch(rows, units, epoch)
                else:
                    self._online(rows, units, (seed, epoch, SHUFFLE), edges[epoch : epoch + 2])
                progress.advance(1, float(np.abs(units.columns - start).max()) * units.step)
        self.prototypes_, self.n_iter_ = units.prototypes(), self.max_iter
        return self

    def _lay_grid(self, shape: tuple[int, int], topology: str) -> None:
        self.shape_, self.topology_, self.positions_ = shape, topology, _positions(shape, topology)

    def _radius(self, elapsed: Any) -> Any:
        """At the share `elapsed` of training."""
        first = self.radius or max(max(self.shape_) / 4, self.final_radius)
        return first * (self.final_radius / first) ** elapsed

    def _online(self, rows: Partition, units: Units, order: Order, span: Any, n_parts: int = 1) -> None:
        """An epoch, or the first of `n_parts` of one, over this `span` of the shares of training."""
        scratch, grid = units.scratch(), np.ascontiguousarray(self.positions_.T, rows.dtype)
        clock, pace = 0, (span[1] - span[0]) * n_parts / rows.n_active()
        for block, picks in picked_blocks(rows, order, 32 * units.effort, 0, n_parts):
            elapsed = span[0] + (clock + np.arange(picks.size)) * pace
            rates = self.learning_rate * FINAL_RATE**elapsed
            if block.weight.size:  # a row of weight w pulls as w copies of it would
                rates = 1 - (1 - rates) ** block.weight[picks]
            organize(block.X, picks, units.book, scratch, grid, self._radius(elapsed), rates)
            clock += picks.size

    def _batch_epoch(self, rows: Partition, units: Units, epoch: int) -> None:
        sums = units.sums_won(rows)
        radius, won = self._radius((epoch + 1) / self.max_iter), np.flatnonzero(sums[:, -1])
        size = 1 + PIECE_ENTRIES // won.size
        for first in range(0, units.n_units, size):
            some = slice(first, first + size)
            squares = cdist(self.positions_[some], self.positions_[won], "sqeuclidean")
            # Measured from the nearest winner, so that a unit far from all of them does not divide zero by zero.
            closeness = np.exp(np.maximum((squares.min(axis=1, keepdims=True) - squares) / (2 * radius**2), -100))
            units.place_at_means(some, closeness @ sums[won])

    def winner(self, X: Any) -> np.ndarray:
        """(rows, 2): the grid row and column of each row's nearest unit."""
        return np.column_stack(np.divmod(self.predict(X), self.shape_[1]))

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest units do not touch on the grid."""
        require_fit(self)
        return float(self._for_rows(X, partial(_folds, positions=self.positions_)).mean())

    def distance_map(self) -> np.ndarray:
        """Each unit's mean distance to the units it touches, in the grid's shape. Ridges part the clusters."""
        require_fit(self)
        pairs = KDTree(self.positions_).query_pairs(NEIGHBOURS, output_type="ndarray")
        lengths = np.linalg.norm(self.prototypes_[pairs[:, 0]] - self.prototypes_[pairs[:, 1]], axis=1)
        return (np.bincount(pairs.ravel(), lengths.repeat(2)) / np.bincount(pairs.ravel())).reshape(self.shape_)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"grid_rows": self.shape_[0], "topology": self.topology_}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        n_rows = saved.count("grid_rows")
        if not n_rows or len(self.prototypes_) % n_rows:
            raise ValueError("grid_rows does not fit prototypes")
        self._lay_grid((n_rows, len(self.prototypes_) // n_rows), saved.choice("topology", TOPOLOGIES))
