"""All that a perceptron needs to go on training."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastperc.kernels.perceptron import Learner
from fastperc.kernels.perceptron_units import export, rescale
from fastperc.kernels.simd.memory import aligned_zeros, padded
from fastperc.kernels.simd.tile import GROUP
from fastperc.runtime.moments import Moments
from fastperc.runtime.rows import NO_ROWS
from fastperc.runtime.saved import FLOATS, Saved


def padded_width(n_columns: int, dtype: DTypeLike) -> int:
    """The threshold gets a cache line of its own: loading a vector that overlapped it would stall after each update."""
    return padded(n_columns, dtype) + padded(1, dtype)


@dataclass
class PerceptronState:
    """A machine is what one run of the rule trains: the whole model, or one class against the rest."""

    seed: int
    standardize: bool
    moments: Moments  # of all rows seen
    weights: np.ndarray  # (outputs, width), in the units of X, for centred rows; the threshold comes last
    lag: np.ndarray  # (outputs, width), see `Learner`
    centre: np.ndarray  # (width,)
    scale: np.ndarray  # (width,)
    n_picks: list[int]  # by machine
    n_epochs: list[int]  # by machine

    @classmethod
    def start(
        cls, seed: int, n_columns: int, shape: tuple[int, int], dtype: np.dtype, standardize: bool, spread: float
    ) -> "PerceptronState":
        """Weights drawn from about `(-spread, spread)`, for `shape` = (outputs, machines)."""
        n_outputs, n_machines = shape
        width = padded_width(n_columns, dtype)
        weights = np.zeros((n_outputs, width), dtype)
        if spread:
            # Few bits each, so that sums with whole numbers stay exact.
            draws = np.random.default_rng(seed).integers(-8, 9, (n_outputs, n_columns + 1), np.int8)
            weights[:, :n_columns], weights[:, -1] = draws[:, :-1], draws[:, -1]
            weights *= spread / 8
        lag, centre, scale = np.zeros(weights.shape), np.zeros(width, dtype), np.ones(width, dtype)
        no_rows = Moments(np.zeros((3, n_columns + 1)))
        return cls(seed, standardize, no_rows, weights, lag, centre, scale, [0] * n_machines, [0] * n_machines)

    def resumed(self, moments: Moments, copy: Callable[[np.ndarray], np.ndarray]) -> "PerceptronState":
        """A copy to train on, with the scaling of `moments`."""
        weights, lag, centre, scale = copy(self.weights), copy(self.lag), copy(self.centre), copy(self.scale)
        if self.standardize:
            rescale(moments.table, self.moments.table, centre, scale, weights, lag)
        counts = self.n_picks[:], self.n_epochs[:]
        return PerceptronState(self.seed, self.standardize, moments, weights, lag, centre, scale, *counts)

    @property
    def joint(self) -> bool:
        return len(self.weights) > len(self.n_picks)

    def learner(self, machine: int, sparse: bool) -> Learner:
        """Views of one machine's weights, for the kernels."""
        centre, gappy = self.centre, NO_ROWS
        staged = scores = self.weights  # of the right type, where they go unused
        if sparse and not centre.any():
            centre = centre[:0]
        elif sparse:
            gappy = np.flatnonzero((centre[: self.moments.n_columns] != 0) & (self.moments.density < 1))
        if gappy.size or (self.joint and not sparse):
            staged = aligned_zeros((GROUP, centre.size), centre.dtype)
        if self.joint:
            scores = np.empty((len(self.weights), GROUP), centre.dtype)
            return Learner(self.weights, self.lag, centre, self.scale, gappy, staged, scores, 0)
        weights, lag = self.weights[machine], self.lag[machine]
        return Learner(weights, lag, centre, self.scale, gappy, staged, scores, self.positive(machine))

    def positive(self, machine: int) -> int:
        """The label that a two-class machine calls positive."""
        return 1 if len(self.weights) == 1 else machine

    def planes(self, machine: int, averaged: bool) -> tuple[np.ndarray, np.ndarray]:
        """One machine's `coef_` and `intercept_`."""
        weights, lag = self.weights, self.lag
        if len(self.n_picks) > 1:
            weights, lag = weights[machine, None], lag[machine, None]
        coef, intercept = np.empty((len(weights), self.moments.n_columns)), np.empty(len(weights))
        if not export(weights, lag, self.centre, self.n_picks[machine] * averaged, coef, intercept):
            raise ValueError("The weights overflowed: use standardize=True, or smaller X and sample weights.")
        return coef, intercept

    def to_file(self) -> dict[str, Any]:
        n_columns = self.moments.n_columns
        return {
            "seed": self.seed,
            "standardized": bool(self.standardize),
            "moments": self.moments.table,
            "weights": np.delete(self.weights, np.s_[n_columns:-1], axis=1),
            "lag": np.delete(self.lag, np.s_[n_columns:-1], axis=1),
            "centre": self.centre[:n_columns],
            "scale": self.scale[:n_columns],
            "n_picks": np.array(self.n_picks, np.int64),
            "n_epochs": np.array(self.n_epochs, np.int64),
        }

    @classmethod
    def from_file(cls, saved: Saved, n_outputs: int, n_columns: int) -> "PerceptronState":
        weights, n_picks = (
            saved.array("weights", (n_outputs, n_columns + 1), FLOATS),
            saved.array("n_picks", (None,), np.int64),
        )
        if n_picks.size not in (1, n_outputs):
            raise ValueError("n_picks should have one entry, or one for each class")
        standardize = saved.value("standardized", bool)
        state = cls.start(saved.count("seed"), n_columns, (n_outputs, n_picks.size), weights.dtype, standardize, 0)
        state.moments = Moments(saved.array("moments", (3, n_columns + 1)))
        for padded_rows, rows in (state.weights, weights), (state.lag, saved.array("lag", weights.shape)):
            padded_rows[:, :n_columns], padded_rows[:, -1] = rows[:, :-1], rows[:, -1]
        state.centre[:n_columns] = saved.array("centre", (n_columns,), weights.dtype)
        state.scale[:n_columns] = saved.array("scale", (n_columns,), weights.dtype)
        state.n_picks, state.n_epochs = n_picks.tolist(), saved.array("n_epochs", n_picks.shape, np.int64).tolist()
        return state
