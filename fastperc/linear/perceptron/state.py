"""All that a perceptron needs to go on training."""

import zlib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastperc.data.copies import rows_repeat
from fastperc.data.moments import Moments, measure
from fastperc.data.rows import GOLDEN_STEP, NO_ROWS, Partition, Rows
from fastperc.kernels.linear.perceptron import PerceptronLearner
from fastperc.kernels.linear.perceptron_stream import CLOCK, CYCLING, EPOCHS, LEAD, MISTAKES, SPENT_LABEL, UPDATES
from fastperc.kernels.linear.perceptron_units import Units, export, rescale
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros, padded
from fastperc.kernels.simd.tile import GROUP
from fastperc.linear.outliers import shrunk_moments, with_bounded_steps
from fastperc.runtime.saved import FLOATS, Saved

Planes = tuple[np.ndarray, np.ndarray]  # coef, intercept
SAVED_COUNTS = {
    "n_picks": CLOCK,
    "n_epochs": EPOCHS,
    "lead": LEAD,
    "spent_label": SPENT_LABEL,
    "n_mistakes": MISTAKES,
    "cycling": CYCLING,
}


class Prepared(NamedTuple):
    """Rows to learn from, and their moments."""

    rows: Rows
    moments: Moments
    shrunk: Moments  # which the scaling comes from

    def n_nonzeros(self) -> int:
        """About how many the active rows have with their constant 1, whether they are stored dense or sparse."""
        return self.rows.n_active() * (1 + round(self.moments.density.sum()))


def prepare(rows: Rows, shrink: bool) -> Prepared:
    moments = measure(rows)
    shrunk, scaler = shrunk_moments(rows, moments) if shrink else (moments, None)
    return Prepared(with_bounded_steps(rows, scaler) if scaler else rows, moments, shrunk)


def with_uneven_steps(partition: Partition) -> Partition:
    """Where rows repeat, equal steps keep the weights on a lattice, and their mean may lie on the wrong side of a row.

    Steps that differ by up to a tenth free them.
    """
    if not rows_repeat(partition):
        return partition
    weight = partition.weights()
    turns = np.cumsum(weight > 0) * GOLDEN_STEP
    return partition.with_targets(partition.y, weight * (0.9 + 0.2 * (turns - np.floor(turns))))


def _some(values: np.ndarray) -> bytes:
    return values[..., :: 1 + values.shape[-1] // 1024].tobytes()


def checksum_of(prepared: Prepared) -> int:
    """Tells the same rows from others, by samples of their labels and moments."""
    return zlib.crc32(b"".join([_some(prepared.moments.table), *prepared.rows.each(lambda part: _some(part.y))]))


def exported(weights: np.ndarray, lag: np.ndarray, centre: np.ndarray, clocks: Any, columns: Any, coef: Any) -> Planes:
    """See `export`."""
    intercept = np.empty(len(weights))
    if not export(weights, lag, centre, clocks, columns, coef, intercept):
        raise ValueError("The weights overflowed: use standardize=True, or smaller X and sample weights.")
    return coef.T, intercept


def rescaled_length(weights: np.ndarray, scale: np.ndarray) -> float:
    """Of weights (..., width), as they are on rescaled rows."""
    rescaled = np.divide(weights, scale, out=np.zeros_like(weights, np.float64), where=scale != 0)
    rescaled[..., -1] = weights[..., -1]
    return float(np.sqrt(np.square(rescaled).sum()))


def _zeros(shape: tuple[int, ...], dtype: DTypeLike, fortran: bool) -> np.ndarray:
    return aligned_zeros(shape[::-1], dtype).T if fortran else aligned_zeros(shape, dtype)


@dataclass
class PerceptronState:
    """A machine is what one run of the rule trains: the whole model, or one class against the rest.

    Columns that have had no entry keep weights of zero, which take no memory and no room in a file.
    """

    seed: int
    standardize: bool
    moments: Moments  # of the rows seen
    row_weight: float  # of a usual one of them
    checksum: int  # of the rows, if the latest call was `fit`
    weights: np.ndarray  # (outputs, width), in the units of X, for centred rows; the threshold comes last
    lag: np.ndarray  # (outputs, width), see `PerceptronLearner`
    centre: np.ndarray  # (width,)
    scale: np.ndarray  # (width,)
    counts: np.ndarray  # see `Stream`

    @classmethod
    def blank(
        cls, seed: int, shape: tuple[int, int], moments: Moments, dtype: np.dtype, standardize: bool, by_column: bool
    ) -> "PerceptronState":
        """For `shape` = (outputs, machines). If `by_column`, the classes' weights lie side by side."""
        (n_outputs, n_machines), n_columns = shape, moments.n_columns
        # The threshold gets a cache line of its own: loading a vector that overlapped it would stall after an update.
        width = padded(n_columns, dtype) + padded(1, dtype)
        weights, lag = (_zeros((n_outputs, width), kind, by_column) for kind in (dtype, float))
        centre, scale = aligned_zeros((2, width), dtype)
        if not standardize:
            scale[:] = 1
        counts = np.zeros((n_machines, UPDATES + 1), np.int64)
        return cls(seed, standardize, moments, 1.0, 0, weights, lag, centre, scale, counts)

    @classmethod
    def start(
        cls, seed: int, shape: tuple[int, int], prepared: Prepared, standardize: bool, spread: float, by_column: bool
    ) -> "PerceptronState":
        """Scaled for these rows, with weights drawn from about `(-spread, spread)` updates."""
        rows, _, moments = prepared
        row_weight = rows.mean_weight()
        dtype = rows.dtype if 1e-12 < row_weight < 1e12 else np.dtype(np.float64)  # updates are of that size
        state = cls.blank(seed, shape, moments, dtype, standardize, by_column)
        state._rescale(moments, row_weight)
        if spread:
            # Few bits each, so that sums with whole numbers stay exact.
            seen, step = state.seen(), dtype.type(spread * row_weight / 8)
            octets = np.random.PCG64(seed).random_raw(shape[0] * (seen.size + 1) // 8 + 1).view(np.int8)
            draws = (octets[: shape[0] * (seen.size + 1)] >> 4 | 1).reshape(-1, shape[0])  # odd, from -7 to 7
            state.weights.T[seen] = draws[:-1] * (step * state.scale[seen])[:, None]
            state.weights[:, -1] = draws[-1] * step
        return state

    def copy(self, by_column: bool) -> "PerceptronState":
        """One to train on."""
        weights, lag = (
            aligned_copy(each.T).T if by_column else aligned_copy(each) for each in (self.weights, self.lag)
        )
        others = {name: aligned_copy(getattr(self, name)) for name in ("centre", "scale", "counts")}
        moments = Moments(self.moments.table.copy(), self.moments.rounding)
        return replace(self, moments=moments, weights=weights, lag=lag, **others)  # type: ignore[arg-type]

    def units(self) -> Units:
        moments = self.moments
        return Units(moments.table, moments.rounding, self.centre, self.scale, self.weights, self.lag, self.row_weight)

    def _rescale(self, moments: Moments, row_weight: float) -> None:
        """Take the scaling from other moments."""
        self.moments, self.row_weight = replace(moments, extremes=None), float(row_weight)
        if self.standardize:
            rescale(tuple(self.units()), self.seen())

    def take_in(self, moments: Moments) -> None:
        """Let the scaling follow further rows."""
        self._rescale(self.moments + moments, self.row_weight)

    def turn_to(self, prepared: Prepared) -> None:
        """Get ready for other rows, with the scaling of these and a new average."""
        size_before = self._size()
        table = prepared.shrunk.table.copy()
        absent = table[0] == 0
        share = prepared.moments.total_weight / self.moments.total_weight
        table[:, absent] = self.moments.table[:, absent] * [[share], [1], [share]]
        self._rescale(Moments(table, prepared.moments.rounding), prepared.rows.mean_weight())
        if self._size() > 2 * size_before > 0:  # in other units, updates might be too small to move the weights
            self.weights *= size_before / self._size()
        for machine in range(len(self.counts)):
            self.restart_average(machine)

    def _size(self) -> float:
        """The length of the weights on rescaled rows, in updates."""
        return rescaled_length(self.weights, self.scale) / self.row_weight

    def restart_average(self, machine: int) -> None:
        self.lag[self.outputs(machine)] = 0
        self.counts[machine, [CLOCK, LEAD, MISTAKES, CYCLING]] = 0

    @property
    def joint(self) -> bool:
        return len(self.weights) > len(self.counts)

    def outputs(self, machine: int) -> slice:
        return slice(None) if self.joint else slice(machine, machine + 1)

    def positive(self, machine: int) -> int:
        """The label that a two-class machine calls positive."""
        return 1 if len(self.weights) == 1 else machine

    def seen(self) -> np.ndarray:
        """The columns that have had an entry."""
        return (self.moments.table[0, :-1] != 0).nonzero()[0]

    def centred(self) -> np.ndarray:
        return (self.centre != 0).nonzero()[0]

    def scratch(self, sparse: bool) -> tuple[np.ndarray, np.ndarray]:
        """A learner's `staged` and `scores`."""
        dtype, n_outputs = self.centre.dtype, len(self.weights)
        staged = aligned_zeros((1 if sparse else GROUP, self.centre.size), dtype)
        return staged, np.empty((1, padded(n_outputs, dtype)) if sparse else (n_outputs, GROUP), dtype)

    def all_classes(self, sparse: bool) -> PerceptronLearner:
        """For CSR rows, the weights must be `by_column`."""
        scaling = self.centre, self.scale, self.centred() if sparse else NO_ROWS
        return PerceptronLearner(self.weights, self.lag, *scaling, *self.scratch(sparse), 0)

    def learner(self, machine: int, sparse: bool) -> PerceptronLearner:
        """Views of one machine's weights, for the kernels."""
        if self.joint:
            return self.all_classes(sparse)
        scaling = self.centre, self.scale, self.centred() if sparse else NO_ROWS
        unused = self.weights, self.weights  # of the right type
        return PerceptronLearner(self.weights[machine], self.lag[machine], *scaling, *unused, self.positive(machine))

    def planes(self, averaged: Any, machine: int | None = None) -> Planes:
        """`coef_` and `intercept_`, of one machine or of all. `averaged` is one flag, or one for each."""
        outputs = slice(None) if machine is None else self.outputs(machine)
        weights, clocks = self.weights[outputs], self.counts[outputs, CLOCK] * averaged
        coef = np.zeros((self.moments.n_columns, len(weights)))
        return exported(weights, self.lag[outputs], self.centre, clocks, (self.seen(), self.centred()), coef)

    def to_file(self) -> dict[str, Any]:
        n_columns = self.moments.n_columns
        return {
            "seed": self.seed,
            "standardized": bool(self.standardize),
            "moments": self.moments.table,
            "rounding": self.moments.rounding,
            "row_weight": self.row_weight,
            "checksum": self.checksum,
            "weights": np.delete(self.weights, np.s_[n_columns:-1], axis=1),
            "lag": np.delete(self.lag, np.s_[n_columns:-1], axis=1),
            "centre": self.centre[:n_columns],
            "scale": self.scale[:n_columns],
            **{name: self.counts[:, column].copy() for name, column in SAVED_COUNTS.items()},
        }

    @classmethod
    def from_file(cls, saved: Saved, n_outputs: int, n_columns: int) -> "PerceptronState":
        weights = saved.array("weights", (n_outputs, n_columns + 1), FLOATS)
        n_machines = saved.array("n_picks", (None,), np.int64).size
        if n_machines not in (1, n_outputs):
            raise ValueError("n_picks should have one entry, or one for each class")
        moments = Moments(saved.array("moments", (3, n_columns + 1)), saved.value("rounding", float))
        standardize = saved.value("standardized", bool)
        state = cls.blank(saved.count("seed"), (n_outputs, n_machines), moments, weights.dtype, standardize, False)
        state.row_weight, state.checksum = saved.value("row_weight", float), saved.count("checksum")
        if not 0 < state.row_weight < np.inf:
            raise ValueError("row_weight should be positive")
        for padded_rows, rows in (state.weights, weights), (state.lag, saved.array("lag", weights.shape)):
            padded_rows[:, :n_columns], padded_rows[:, -1] = rows[:, :-1], rows[:, -1]
        state.centre[:n_columns] = saved.array("centre", (n_columns,), weights.dtype)
        state.scale[:n_columns] = saved.array("scale", (n_columns,), weights.dtype)
        for name, column in SAVED_COUNTS.items():
            state.counts[:, column] = saved.array(name, (n_machines,), np.int64)
        return state
