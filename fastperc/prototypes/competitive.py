"""The competitive learning estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from fastperc.prototypes.base import Quantizer
from fastperc.prototypes.competition import revive, run_epoch, seed_units, train_units
from fastperc.prototypes.units import Units
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.inputs import training_partition
from fastperc.runtime.moments import measure
from fastperc.runtime.parameters import COUNT, ITERATIVE
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import Partition
from fastperc.runtime.saved import Saved

IDLE_PICKS = 100  # for each unit: in a stream, a unit that wins none of so many picks is dead


class CompetitiveLearning(ClusterMixin, Quantizer):
    """Clusters by competition: the unit nearest to a picked row moves toward it. Dead units move to the worst rows.

    Distances are Euclidean in the units of X, as in `KMeans`.

    Parameters
    ----------
    n_units : int
        At most the number of distinct rows.
    max_iter : int
        The epochs, each of which shows every row once.
    n_jobs, random_state, verbose

    Attributes
    ----------
    prototypes_ : array of shape (units, columns)
    labels_, inertia_
        The nearest unit of each row of the latest call, and the sum of their squared distances.
    n_iter_ : int
        Epochs and batches so far.
    """

    _parameter_constraints = {**ITERATIVE, "n_units": COUNT}
    _wins: np.ndarray
    _idle: np.ndarray  # by unit, the picks since the last batch in which it won
    _seed: int
    n_iter_: int

    def __init__(
        self,
        n_units: int = 8,
        *,
        max_iter: int = 5,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_units = n_units
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _rows(self, X: Any, reset: bool) -> Partition:
        rows = training_partition(self, X, reset=reset)
        measure(rows)  # refuses NaN and infinity
        return rows

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Place the units afresh and run `max_iter` epochs."""
        return self._start(self._rows(X, reset=True), self.max_iter)

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Show each of these rows once. The first batch needs `n_units` distinct rows."""
        if not hasattr(self, "prototypes_"):
            return self._start(self._rows(X, reset=True), 1)
        rows = self._rows(X, reset=False)
        if self.prototypes_.shape != (self._wins.size, rows.n_columns):
            raise ValueError(f"prototypes_ must have shape {(self._wins.size, rows.n_columns)} to go on training.")
        units, wins = Units(self.prototypes_, np.float64), self._wins.copy()
        run_epoch(rows, units, wins, self._seed, self.n_iter_)
        self._idle = np.where(wins > self._wins, 0, self._idle + rows.n_rows)
        # A unit that has served long is given as long to win again.
        dead = np.flatnonzero(self._idle > np.maximum(IDLE_PICKS, wins) * units.n_units)
        if dead.size and revive(rows, units, wins, dead):
            self._idle[wins == 0] = 0
        return self._report(rows, units, wins, self.n_iter_ + 1)

    def _start(self, rows: Partition, n_epochs: int) -> Self:
        self._seed, self._idle = draw_seed(self.random_state), np.zeros(self.n_units, np.int64)
        units = seed_units(rows, self.n_units, True, 1.0, self._seed)
        with Progress(self.verbose, n_epochs, "move") as progress:
            wins = train_units(rows, units, n_epochs, self._seed, progress)
        return self._report(rows, units, wins, n_epochs)

    def _report(self, rows: Partition, units: Units, wins: np.ndarray, n_iter: int) -> Self:
        self.prototypes_, self._wins, self.n_iter_ = units.prototypes(), wins, n_iter
        nearest = Units(self.prototypes_, np.float64).nearest_to(rows)
        self.labels_, self.inertia_ = nearest["unit"].copy(), float(nearest["square"].sum())
        return self

    def _to_file(self) -> dict[str, Any]:
        stream = {"wins": self._wins, "idle": self._idle, "seed": self._seed}
        return super()._to_file() | {"labels": self.labels_, "inertia": self.inertia_} | stream

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.labels_, self.inertia_ = saved.value("labels", np.ndarray), saved.value("inertia", float)
        self._wins, self._idle = (saved.array(name, self.prototypes_.shape[:1], np.int64) for name in ("wins", "idle"))
        self._seed = saved.count("seed")
