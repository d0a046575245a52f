"""The competitive learning estimator."""

import warnings
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from fastperc.data.rows import Partition
from fastperc.prototypes.base import Quantizer, in_weight_unit
from fastperc.prototypes.competition import revive, run_epoch, train_units
from fastperc.prototypes.seeding import seed_units
from fastperc.prototypes.units import Units
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import COUNT, ITERATIVE
from fastperc.runtime.pieces import sum_pieces, weighted_sum
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved

SEEDING_ROWS = 24  # for each unit: with fewer, the sample misses whole clusters
IDLE_PICKS = 100  # for each unit: in a stream, a unit that wins none of so many picks is dead


def _unpack(nearest: np.ndarray, weight: np.ndarray, labels: np.ndarray) -> float:
    """Fill `labels`, and return the weighted sum of the squares."""
    labels[:] = nearest["unit"]
    return weighted_sum(nearest["square"], weight)


@dataclass(eq=False, repr=False)
class CompetitiveLearning(ClusterMixin, Quantizer):
    """Clusters by competition: the unit nearest to a picked row moves toward it. Dead units move to the worst rows.

    Distances are Euclidean in the units of X, as in `KMeans`.

    Parameters
    ----------
    n_units : int
        At most the number of rows.
    max_iter : int
        The epochs, each of which shows every row once. On large data the units first compete for samples of the rows,
        and an epoch then moves each to the mean of the rows that it wins, on all cores.
    n_jobs, random_state, verbose

    Attributes
    ----------
    prototypes_ : array of shape (units, columns)
    labels_, inertia_
        The nearest unit of each row of the latest call, and the weighted sum of their squared distances.
    n_iter_ : int
        Epochs and batches so far.
    """

    n_units: int = 8
    _: KW_ONLY
    max_iter: int = 5
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False

    _parameter_constraints = {**ITERATIVE, "n_units": COUNT}
    _wins: np.ndarray = field(init=False)
    _idle: np.ndarray = field(init=False)  # by unit, the picks since the last batch in which it won
    _weight_unit: float = field(init=False)  # the weight that counts as one win: the mean of the first batch
    _seed: int = field(init=False)
    n_iter_: int = field(init=False)

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Place the units afresh and run `max_iter` epochs."""
        return self._start(self._rows(X, sample_weight), self.max_iter)

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Show each of these rows once. The first batch needs `n_units` rows."""
        if not hasattr(self, "prototypes_"):
            return self._start(self._rows(X, sample_weight), 1)
        rows = in_weight_unit(self._rows(X, sample_weight, reset=False), self._weight_unit)
        prototypes = np.asarray(self.prototypes_, np.float64)
        if prototypes.shape != (self._wins.size, rows.n_columns) or not np.isfinite(prototypes).all():
            raise ValueError(f"prototypes_ must be finite and {self._wins.size} x {rows.n_columns} to go on training.")
        units, wins = Units(prototypes, np.float64), self._wins.copy()
        run_epoch(rows, units, wins, self._seed, self.n_iter_)
        self._idle = np.where(wins > self._wins, 0, self._idle + rows.n_active())
        # A unit that has served long is given as long to win again.
        dead = np.flatnonzero(self._idle > np.maximum(IDLE_PICKS, wins) * units.n_units)
        if dead.size and revive(rows, units, wins, dead):
            self._idle[wins == 0] = 0
        self._wins, self.n_iter_ = wins, self.n_iter_ + 1
        return self._report(rows, units, units.nearest_to(rows))

    def _start(self, rows: Partition, n_epochs: int) -> Self:
        self._seed, self._weight_unit = draw_seed(self.random_state), float(rows.mean_weight())
        rows = in_weight_unit(rows, self._weight_unit)
        if rows.n_active() < self.n_units:
            raise ValueError(f"n_units={self.n_units} is more than the rows of X (n_samples={rows.n_active()}).")
        units = seed_units(rows, self.n_units, None, self._seed, SEEDING_ROWS)
        if units.n_units < self.n_units:
            message = f"n_units={self.n_units} is more than the {units.n_units} distinct rows of X: some units repeat."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
            units = Units(np.resize(units.prototypes(), (self.n_units, rows.n_columns)), rows.dtype)
        with Progress(self.verbose, n_epochs, "move") as progress:
            self._wins, nearest = train_units(rows, units, n_epochs, self._seed, progress)
        self._idle, self.n_iter_ = np.zeros(self.n_units, np.int64), n_epochs
        return self._report(rows, units, nearest)

    def _report(self, rows: Partition, units: Units, nearest: np.ndarray) -> Self:
        self.prototypes_, self.labels_ = units.prototypes(), np.empty(rows.n_rows, np.intp)
        squares = sum_pieces(_unpack, (nearest, rows.weight, self.labels_), rows.n_jobs)
        self.inertia_ = float(squares) * self._weight_unit * units.step * units.step
        return self

    def _to_file(self) -> dict[str, Any]:
        stream = {"wins": self._wins, "idle": self._idle, "seed": self._seed, "weight_unit": self._weight_unit}
        return super()._to_file() | {"labels": self.labels_, "inertia": self.inertia_} | stream

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.labels_, self.inertia_ = saved.value("labels", np.ndarray), saved.value("inertia", float)
        by_unit = self.prototypes_.shape[:1]
        self._wins, self._idle = saved.array("wins", by_unit), saved.array("idle", by_unit, np.int64)
        self._seed, self._weight_unit = saved.count("seed"), saved.value("weight_unit", float)
        if not (0 < self._weight_unit < np.inf and self._wins.min() >= 0):
            raise ValueError("weight_unit should be positive, and wins not negative")
