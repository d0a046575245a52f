"""Kohonen's self-organising map."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fastperc.kernels.prototypes import organize
from fastperc.kernels.rows import Block
from fastperc.kernels.sampling import SHUFFLE
from fastperc.prototypes.base import Quantizer
from fastperc.prototypes.units import PIECE_ENTRIES, Units
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.inputs import require_fit, training_partition
from fastperc.runtime.moments import measure
from fastperc.runtime.parameters import ITERATIVE, POSITIVE, one_of
from fastperc.runtime.picks import picked_blocks
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import Partition
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import Interval

FINAL_RATE = 0.1  # of the first
NEIGHBOURS = 1.5  # units nearer than this on the grid touch: eight on a rectangular one, six on a hexagonal one
MAX_UNITS = 1 << 20


def _positions(shape: tuple[int, int], topology: str) -> np.ndarray:
    down, across = np.indices(shape, float).reshape(2, -1)
    if topology == "hexagonal":
        down, across = down * np.sqrt(3) / 2, across + down % 2 / 2
    return np.column_stack([down, across])


def _sums_by_unit(block: Block, units: Units) -> tuple[np.ndarray, np.ndarray]:
    winners, n_rows = units.nearest(block)["unit"], len(block.X)
    won = sparse.csc_array((np.ones(n_rows), winners, np.arange(n_rows + 1)), (units.n_units, n_rows))
    return won @ (block.X - units.centre), np.bincount(winners, minlength=units.n_units)


def _folds(block: Block, units: Units, positions: np.ndarray) -> np.ndarray:
    """For each row, whether its two nearest units fail to touch on the grid."""
    pairs = np.vstack([np.argpartition(units.squares(piece), 1, axis=1)[:, :2].copy() for piece in units.pieces(block)])
    return np.linalg.norm(positions[pairs[:, 0]] - positions[pairs[:, 1]], axis=1) > NEIGHBOURS


class KohonenMap(Quantizer):
    """Lays a grid of units through the data, so that neighbours on the grid stand for similar rows.

    Distances are Euclidean in the units of X. A map may have more units than X has rows.

    Parameters
    ----------
    shape : (int, int)
        Rows and columns of the grid. Unit `i * shape[1] + j` lies in row i and column j.
    topology : {"rectangular", "hexagonal"}
    training : {"online", "batch"}
        "online" pulls the winner and its neighbours toward one row at a time. "batch" moves every unit to the mean of
        the rows won around it, once an epoch, on all cores.
    max_iter : int
        The epochs, each of which shows every row once.
    learning_rate : float
        The first rate of online training. It shrinks geometrically to a tenth.
    radius, final_radius : float
        The width of the Gaussian neighbourhood in grid steps, which shrinks geometrically from the one to the other.
        None is a quarter of the grid's longer side. A smaller final radius fits closer and folds the map more.
    n_jobs, random_state, verbose

    Attributes
    ----------
    prototypes_ : array of shape (units, columns)
    positions_ : array of shape (units, 2)
        Where the units lie, down and across. Neighbours are one apart.
    n_iter_ : int
    """

    _parameter_constraints = {
        **ITERATIVE,
        "shape": ["array-like"],
        "topology": one_of("rectangular", "hexagonal"),
        "training": one_of("online", "batch"),
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "radius": [*POSITIVE, None],
        "final_radius": POSITIVE,
    }

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        topology: str = "rectangular",
        training: str = "online",
        max_iter: int = 20,
        learning_rate: float = 0.5,
        radius: float | None = None,
        final_radius: float = 0.2,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.training = training
        self.max_iter = max_iter
        self.learning_rate = learning_rate
        self.radius = radius
        self.final_radius = final_radius
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Start the units on random rows, and run `max_iter` epochs."""
        sides = tuple(self.shape)
        whole = len(sides) == 2 and all(isinstance(side, Integral) and side > 0 for side in sides)
        if not (whole and 2 <= sides[0] * sides[1] <= MAX_UNITS):
            raise ValueError(f"shape must be two positive whole numbers, for 2 to {MAX_UNITS} units, not {sides}.")
        rows = training_partition(self, X)
        measure(rows)  # refuses NaN and infinity
        seed, self.positions_ = draw_seed(self.random_state), _positions(self.shape, self.topology)
        units = Units(
            rows.take(np.random.default_rng(seed).integers(rows.n_rows, size=len(self.positions_))), rows.dtype
        )
        with Progress(self.verbose, self.max_iter, "move") as progress:
            for epoch in range(self.max_iter):
                start = units.columns.copy()
                if self.training == "online":
                    self._online_epoch(rows, units, seed, epoch)
                else:
                    self._batch_epoch(rows, units, epoch)
                progress.advance(1, float(np.abs(units.columns - start).max()))
        self.prototypes_, self.n_iter_ = units.prototypes(), self.max_iter
        return self

    def _radius(self, elapsed: Any) -> Any:
        """At the share `elapsed` of training."""
        first = self.radius or max(max(self.shape) / 4, self.final_radius)
        return first * (self.final_radius / first) ** elapsed

    def _online_epoch(self, rows: Partition, units: Units, seed: int, epoch: int) -> None:
        book, grid = units.codebook(), np.ascontiguousarray(self.positions_.T, rows.dtype)
        clock = epoch * rows.n_rows
        for block, picks in picked_blocks(rows, (seed, epoch, SHUFFLE), 2 * units.effort):
            elapsed = (clock + np.arange(picks.size)) / (self.max_iter * rows.n_rows)
            organize(block.X, picks, book, grid, self._radius(elapsed), self.learning_rate * FINAL_RATE**elapsed)
            clock += picks.size

    def _batch_epoch(self, rows: Partition, units: Units, epoch: int) -> None:
        sums, counts = rows.sum(_sums_by_unit, units, effort=units.effort, result_size=units.columns.size)
        radius, won = self._radius((epoch + 1) / self.max_iter), np.flatnonzero(counts)
        size = 1 + PIECE_ENTRIES // won.size
        for first in range(0, units.n_units, size):
            some = slice(first, min(first + size, units.n_units))
            squares = cdist(self.positions_[some], self.positions_[won], "sqeuclidean")
            # Measured from the nearest winner, so that a unit far from all of them does not divide zero by zero.
            closeness = np.exp(np.maximum((squares.min(axis=1, keepdims=True) - squares) / (2 * radius**2), -100))
            units.place(some, closeness @ sums[won] / (closeness @ counts[won])[:, None] + units.centre)

    def winner(self, X: Any) -> np.ndarray:
        """(rows, 2): the grid row and column of each row's nearest unit."""
        return np.column_stack(np.divmod(self.predict(X), self.shape[1]))

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest units do not touch on the grid."""
        return float(self._for_rows(X, lambda block, units: _folds(block, units, self.positions_)).mean())

    def distance_map(self) -> np.ndarray:
        """Each unit's mean distance to the units it touches, in the grid's shape. Ridges part the clusters."""
        require_fit(self)
        pairs = KDTree(self.positions_).query_pairs(NEIGHBOURS, output_type="ndarray")
        lengths = np.linalg.norm(self.prototypes_[pairs[:, 0]] - self.prototypes_[pairs[:, 1]], axis=1)
        return (np.bincount(pairs.ravel(), lengths.repeat(2)) / np.bincount(pairs.ravel())).reshape(self.shape)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"positions": self.positions_}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.positions_ = saved.array("positions", (len(self.prototypes_), 2))
