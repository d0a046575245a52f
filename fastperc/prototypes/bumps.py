"""The layers of a radial basis function network: fitting the output layer, and predicting with both."""

from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.data.copies import n_originals
from fastperc.data.rows import NO_ROWS, NO_WEIGHT, Partition, for_kernels
from fastperc.data.targets import winning_labels
from fastperc.kernels.prototypes.distances import scratch_size, weigh_bumps
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_zeros, padded
from fastperc.linear.base import UNCENTRED
from fastperc.linear.gram import block_gram, targets_of
from fastperc.prototypes.ridge_path import Ridge, best_ridge
from fastperc.prototypes.units import Units
from fastperc.runtime.threads import add, interruptibly

LONELY_ROWS = 24  # that the choice of a ridge leaves out one by one
HEAVIEST = 3  # rows that count as if they weighed alike, since a fit meets a few rows at little cost to the others
ROWS_PER_UNIT = 10  # enough to choose a width by
SINGLE_ERROR = 3e-4  # the most that float32 may lose, as a share of an output's spread


def _block_of(points: np.ndarray) -> Block:
    return Block(for_kernels(points), NO_ROWS, NO_WEIGHT)


def _gram(block: Block, units: Units, n_outputs: int) -> np.ndarray:
    hidden = (piece._replace(X=for_kernels(units.bumps(piece))) for piece in units.pieces(block))
    return reduce(add, (block_gram(piece, UNCENTRED, n_outputs) for piece in hidden))


def _loneliest(rows: Partition, units: Units) -> Partition:
    """The rows that the fewest bumps reach, among a bounded sample."""
    some = rows.only(rows.spread_picks(ROWS_PER_UNIT * units.n_units / rows.n_active()))
    reach = some.stack(lambda block: np.concatenate([units.bumps(piece).sum(axis=1) for piece in units.pieces(block)]))
    return some.only(reach.argsort()[:LONELY_ROWS])


def _effective_share(weight: np.ndarray) -> float:
    """Of the rows, by Kish's formula: a fit follows some heavy rows as easily as few rows."""
    weight = weight[weight > 0]
    weight = np.minimum(weight, np.partition(weight, place := max(weight.size - HEAVIEST, 0))[place])
    return float(weight.mean() ** 2 / np.square(weight).mean())


def output_fitter(
    rows: Partition, prototypes: np.ndarray, scale: np.ndarray, n_outputs: int, alphas: np.ndarray, usual_width: float
) -> Callable[[float], Ridge]:
    """From a width after `scale` to the output layer. One pass gives the Gram matrix, which judges all alphas."""
    n_units, size = len(prototypes), len(prototypes) + n_outputs
    n_rows = n_originals(rows, ROWS_PER_UNIT * n_units) if alphas.size > 1 else rows.n_active()
    n_rows = round(n_rows * _effective_share(rows.weight)) if rows.weight.size else n_rows
    far = _loneliest(rows, Units(prototypes, np.float64, scale / usual_width))

    @cache
    def fit(width: float) -> Ridge:
        units = Units(prototypes, np.float64, scale / width)
        effort = units.effort + size**2 / (20 * rows.n_columns)
        gram = rows.sum(_gram, units, n_outputs, effort=effort, result_size=4 * size**2)
        parts = units.bumps(far.block(0, far.n_rows)), np.ones(far.n_rows), targets_of(far.y, n_outputs)
        lonely = np.column_stack(parts) * np.sqrt(far.weights())[:, None]
        return interruptibly(best_ridge, gram, n_units, n_rows, alphas, lonely, n_operations=n_units**2 * size / 3)

    return fit


def _spacing(prototypes: np.ndarray, scale: np.ndarray) -> float:
    """The median distance from a centre to its second nearest fellow."""
    distances = Units(prototypes, np.float64, scale).distances(_block_of(prototypes))
    second = min(2, len(prototypes) - 1)
    return float(np.median(np.partition(distances, second, axis=1)[:, second])) or 1.0


def _mistakes(block: Block, layers: "Layers", intercept: np.ndarray) -> float:
    """The weight of the rows that get the wrong class."""
    winners = winning_labels(layers.scores(block.X, intercept), np.arange(max(intercept.size, 2)))
    return Partition(*block).weights()[winners != block.y].sum()


def choose_width(
    rows: Partition, prototypes: np.ndarray, scale: np.ndarray, n_outputs: int, alphas: np.ndarray, seed: int
) -> tuple[float, Ridge]:
    """Try 1 and 2 times the spacing, then 0.5 or 4 beyond the better. Large data does that on a sample.

    With labels, a second sample judges first by its mistakes: squared error also punishes scores that are too right.
    """
    sample, judges, size = rows, None, ROWS_PER_UNIT * max(len(prototypes), 300)
    if rows.n_active() > 2 * size:
        picks = np.random.default_rng(seed).choice(np.flatnonzero(rows.weights()), (2, size), replace=False)
        sample, judges = (rows.only(np.sort(some)) for some in picks)

    spacing = _spacing(prototypes, scale)
    trial = output_fitter(sample, prototypes, scale, n_outputs, alphas, spacing)

    @cache
    def errors(width: float) -> tuple[float, float]:
        ridge = trial(width)
        if judges is None or rows.y.ndim == 2:
            return 0, ridge.error
        layers = Layers(np.float64, prototypes, scale / width, ridge.coef)
        return judges.sum(_mistakes, layers, ridge.intercept, effort=len(prototypes) / 12), ridge.error

    widths = [spacing, spacing / 2] if errors(spacing) < errors(2 * spacing) else [2 * spacing, 4 * spacing]
    width = min(widths, key=errors)
    final = trial if sample is rows else output_fitter(rows, prototypes, scale, n_outputs, alphas, spacing)
    return width, final(width)


class Layers:
    """Both layers as the kernel reads them, for bumps of width 1 after `scale`."""

    def __init__(self, dtype: type, prototypes: np.ndarray, scale: np.ndarray, coef: np.ndarray) -> None:
        units = Units(prototypes, dtype, scale)
        self.packed, self.dtype, self.n_outputs = units.packed, dtype, len(coef)
        planes = coef if len(coef) == 1 else coef.T
        self.planes = aligned_zeros((len(planes), padded(planes.shape[1], dtype)), dtype)
        self.planes[:, : planes.shape[1]] = planes
        self.scratch_size = scratch_size(units.book, padded(len(coef), dtype))

    def scores(self, X: np.ndarray, intercept: Any) -> np.ndarray:
        """(rows, outputs)"""
        intercept = np.ascontiguousarray(intercept, float)
        if intercept.shape != (self.n_outputs,):
            raise ValueError(f"intercept_ must have {self.n_outputs} entries, but its shape is {intercept.shape}.")
        scores = np.empty((len(X), self.n_outputs))
        if not weigh_bumps(X, self.packed, np.empty(self.scratch_size, self.dtype), self.planes, intercept, scores):
            refuse_values(X)
        return scores


def pack_layers(
    prototypes: np.ndarray, scale: np.ndarray, width: np.ndarray, coef: np.ndarray, dtype: np.dtype
) -> Layers:
    """In float32 only for such rows, and only if the centres' own outputs survive it: wide bumps nearly cancel."""
    if scale.shape != prototypes.shape[1:] or coef.shape[1:] != prototypes.shape[:1] or not (coef.size and width > 0):
        raise ValueError("scale_ and coef_ must fit the shape of prototypes_, and width_ must be positive.")
    if dtype == np.float32 and 1e-15 < abs(coef).max() < 1e30:
        single, probes = Layers(np.float32, prototypes, scale / width, coef), _block_of(prototypes[:300].astype(dtype))
        exact = Units(prototypes, np.float64, scale / width).bumps(probes) @ coef.T
        if (abs(single.scores(probes.X, np.zeros(len(coef))) - exact) <= SINGLE_ERROR * exact.std(axis=0)).all():
            return single
    return Layers(np.float64, prototypes, scale / width, coef)
