"""The Boltzmann machine estimator."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from fastperc.boltzmann.machine import ask, with_padding
from fastperc.boltzmann.ranges import Ranges, measure_ranges
from fastperc.boltzmann.training import Run, State
from fastperc.data.checks import check_features
from fastperc.data.inputs import require_fit, training_partition
from fastperc.data.moments import Moments
from fastperc.data.rows import Partition
from fastperc.data.scaler import Scaler
from fastperc.kernels.boltzmann.answers import GIBBS, SCORE, TRANSFORM
from fastperc.kernels.boltzmann.units import Machine
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import COUNT, ITERATIVE, POSITIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import FLOATS, Saved

AUTO_STEPS, AUTO_EPOCHS = 2000, (10, 100)
STREAM_STEPS = 100  # after about so many, the rate of a stream falls with the square root of their number
SETTLED_ROWS = 100  # from so many on, a stream's units count as known
WATCHED_ROWS = 64


@dataclass(eq=False, repr=False)
class BoltzmannMachine(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A restricted Boltzmann machine with binary units, trained by persistent contrastive divergence.

    Columns within [0, 1] are taken as they are, pixels of 0 to 255 are divided by 255, and any other column is mapped
    from its range to [0, 1]. It computes in float32 if the first rows were float32 or narrower.

    Parameters
    ----------
    n_components : int
        The hidden units.
    batch_size : int
        The rows of a step, and the number of persistent chains (at most 256).
    max_iter : int or "auto"
        The epochs. "auto" is 10, or on small data up to 100, to make 2,000 steps.
    learning_rate : float or "auto"
        The rate of the first step. It falls in a line to 0 in `fit`, and slowly in `partial_fit`.
    n_jobs, random_state, verbose

    Attributes
    ----------
    components_ : array of shape (components, columns)
    intercept_hidden_, intercept_visible_
        These three act on the rescaled columns. An edit in place counts from the next call.
    offset_, scale_ : arrays of shape (columns,)
        The visible units are `(X - offset_) / scale_`, clipped to [0, 1].
    n_iter_ : int
        Epochs and calls of `partial_fit` so far.
    """

    n_components: int = 256
    _: KW_ONLY
    batch_size: int = 16
    max_iter: int | str = "auto"
    learning_rate: float | str = "auto"
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False

    _parameter_constraints = {
        **ITERATIVE,
        "n_components": COUNT,
        "batch_size": COUNT,
        "max_iter": [*COUNT, *one_of("auto")],
        "learning_rate": [*POSITIVE, *one_of("auto")],
    }
    _state: State = field(init=False)
    _n_drawn: int = field(init=False)  # the rows that `gibbs` has drawn
    n_iter_: int = field(init=False)

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Start afresh and run `max_iter` epochs."""
        rows = training_partition(self, X)
        batch_size = min(int(self.batch_size), rows.n_rows)
        self._start(rows, batch_size, streaming=False)
        n_batches, rate = math.ceil(rows.n_rows / batch_size), self._first_rate(batch_size)
        n_epochs = int(np.clip(AUTO_STEPS // n_batches, *AUTO_EPOCHS) if self.max_iter == "auto" else self.max_iter)
        return self._train(rows, batch_size, n_epochs, lambda steps: rate * (1 - steps / (n_epochs * n_batches)))

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Show each of these rows once. The ranges of the columns grow to hold them."""
        is_first, batch_size = not hasattr(self, "_state"), int(self.batch_size)
        rows = training_partition(self, X, reset=is_first)
        if is_first:
            self._start(rows, batch_size, streaming=True)
        else:
            if self._state.ranges.moments.total_weight >= SETTLED_ROWS:
                self._state.ranges.check_units(rows.X)
            self._state = self._state.widened(measure_ranges(rows, self.components_.dtype, self._state.ranges))
        rate = self._first_rate(batch_size)
        return self._train(rows, batch_size, 1, lambda steps: rate / np.sqrt(1 + steps / STREAM_STEPS))

    def _start(self, rows: Partition, batch_size: int, streaming: bool) -> None:
        ranges, seed = measure_ranges(rows, rows.dtype, streaming=streaming), draw_seed(self.random_state)
        self._state = State.start(ranges, int(self.n_components), batch_size, rows.dtype, seed)
        self.n_iter_ = self._n_drawn = 0

    def _first_rate(self, batch_size: int) -> float:
        if self.learning_rate != "auto":
            return float(self.learning_rate)
        return self._state.suitable_rate(batch_size)

    def _train(self, rows: Partition, batch_size: int, n_epochs: int, rates: Callable[..., np.ndarray]) -> Self:
        run, machine = Run(self._state, rows, batch_size, rates), self._state.machine
        watched = rows.only(np.arange(0, rows.n_rows, 1 + rows.n_rows // WATCHED_ROWS)) if self.verbose else None
        with Progress(self.verbose, n_epochs, "pseudo-likelihood") as progress:
            for epoch in range(self.n_iter_, self.n_iter_ + n_epochs):
                run.learn_epoch(epoch)
                progress.advance(1, ask(machine, watched, SCORE, self._state.seed).mean() if watched else np.nan)
        if not (np.isfinite(machine.visible_bias).all() and np.isfinite(machine.hidden_bias).all()):
            raise ValueError(f"The weights overflowed: learning_rate={self.learning_rate} is too large.")
        self.n_iter_ += n_epochs
        return self

    def transform(self, X: Any) -> np.ndarray:
        """(rows, components): the probability that each hidden unit is on."""
        rows = self._rows(X)
        return ask(self._state.machine, rows, TRANSFORM, 0)

    def gibbs(self, X: Any) -> np.ndarray:
        """One step of Gibbs sampling from each row, in the units of X. Each call draws new random numbers."""
        rows = self._rows(X)
        seed, self._n_drawn = (self._state.seed << 30) + self._n_drawn + 1, self._n_drawn + rows.n_rows
        return ask(self._state.machine, rows, GIBBS, seed % 2**62)

    def score_samples(self, X: Any) -> np.ndarray:
        """Each row's log pseudo-likelihood: exact up to 16 columns, and beyond that estimated from 16 of them."""
        rows = self._rows(X)
        return ask(self._state.machine, rows, SCORE, self._state.seed)[:, 0]

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean(dtype=float))

    def _rows(self, X: Any) -> Partition:
        require_fit(self)
        X = check_features(X, self)
        self._state.ranges.check_units(X)
        return Partition(X, n_jobs=self.n_jobs)

    @property
    def components_(self) -> np.ndarray:
        return self._state.machine.weights[:, : self._n_features_out].T

    @property
    def intercept_hidden_(self) -> np.ndarray:
        return self._state.machine.hidden_bias

    @property
    def intercept_visible_(self) -> np.ndarray:
        return self._state.machine.visible_bias

    @property
    def offset_(self) -> np.ndarray:
        return self._state.machine.low.copy()

    @property
    def scale_(self) -> np.ndarray:
        return self._state.machine.span.copy()

    @property
    def _n_features_out(self) -> int:
        return self._state.machine.hidden_bias.size

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _to_file(self) -> dict[str, Any]:
        state = self._state
        return {
            "components": np.ascontiguousarray(self.components_),
            "intercept_hidden": self.intercept_hidden_,
            "intercept_visible": self.intercept_visible_,
            "columns.least": state.ranges.least,
            "columns.most": state.ranges.most,
            "columns.moments": state.ranges.moments.table,
            "columns.rounding": state.ranges.moments.rounding,
            "chains": state.chains[:, : self._n_features_out] > 0,
            "hidden_centre": state.hidden_centre,
            "seed": state.seed,
            "n_steps": state.n_steps,
            "n_iter": self.n_iter_,
            "n_drawn": self._n_drawn,
        } | (state.ranges.scaler.to_file("scaler") if state.ranges.scaler else {})

    def _from_file(self, saved: Saved) -> None:
        by_column = (self.n_features_in_,)
        components = saved.array("components", (None, *by_column), FLOATS)
        by_unit, dtype = components.shape[:1], components.dtype
        least, most = saved.array("columns.least", by_column), saved.array("columns.most", by_column)
        table = saved.array("columns.moments", (3, self.n_features_in_ + 1))
        scaler = Scaler.from_file(saved, "scaler", self.n_features_in_, dtype) if "scaler.scale" in saved else None
        ranges = Ranges(least, most, Moments(table, saved.value("columns.rounding", float)), scaler)
        chains = saved.array("chains", (None, *by_unit), np.bool_)
        if not (components.size and chains.size and ranges.moments.total_weight > 0 and (least <= most).all()):
            raise ValueError("components, chains and the ranges of the columns should not be empty")
        machine = Machine(
            with_padding(components.T, dtype),
            saved.array("intercept_visible", by_column, dtype).copy(),
            saved.array("intercept_hidden", by_unit, dtype).copy(),
            *ranges.scale(dtype),
        )
        centre, counts = saved.array("hidden_centre", by_unit, dtype), (saved.count("seed"), saved.count("n_steps"))
        self._state = State(machine, ranges, with_padding(chains, dtype), centre, *counts)
        self.n_iter_, self._n_drawn = saved.count("n_iter"), saved.count("n_drawn")
