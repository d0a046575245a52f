"""All that a network needs to go on training: starting it, and carrying it over to new rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastperc.data.moments import Moments
from fastperc.network.forms import TableForm
from fastperc.network.layers.base import Dense, Layer
from fastperc.network.layers.layout import Layout, layout_for
from fastperc.network.model import Model
from fastperc.network.rescaling import NO_SPREAD, Loss, Rescaling, input_units, is_sparse, rounded, target_units
from fastperc.network.training.optimisers import OptimiserState

SETTLED_ROWS = 100  # before these, a stream's units are a first guess, and the weights need not keep to them
ADRIFT = 4  # units are replaced once they are off by this factor, or by this many spreads


class Statistics(NamedTuple):
    inputs: Moments
    targets: Moments | None  # None for classes and labels

    def equals(self, other: "Statistics") -> bool:
        return all(
            np.array_equal(mine.table, theirs.table)
            for mine, theirs in zip(self, other, strict=True)
            if mine and theirs
        )

    def rescaling(self, n_outputs: int, loss: Loss, dtype: np.dtype, standardize: bool, sparse: bool) -> Rescaling:
        centre, scale, columns = input_units(self.inputs, dtype, standardize, sparse)
        mean, spread = np.zeros(n_outputs), np.ones(n_outputs)
        if self.targets:
            mean, spread = target_units(self.targets, loss, dtype)
        return Rescaling(rounded(centre, dtype), rounded(scale, dtype), mean, spread, columns)


def starting_model(layout: Layout, rescaling: Rescaling, loss: Loss, biases: np.ndarray, seed: int) -> Model:
    """Random weights, around the output `biases` of a model that has not seen X. Constant columns get none."""
    model = Model(layout, rescaling, loss, layout.random_parameters(seed))
    weights, drawn_biases = model.arrays
    if not rescaling.by_channel:
        weights[0][rescaling.scale == 0] = 0
    drawn_biases[-1] += biases
    return model


@dataclass(frozen=True)
class Checkpoint:
    model: Model  # with the last parameters, which need not be the best
    statistics: Statistics  # of the rows of the latest fit, and of any stream since
    standardize: bool
    seed: int
    optimiser: OptimiserState | None = None
    n_rows_seen: int = 0
    chosen_on: int = 0  # the grounds on which the latest fit chose its decay; 0 if it did not

    @classmethod
    def start(
        cls,
        layers: tuple[Layer, ...],
        form: TableForm,
        loss: Loss,
        biases: np.ndarray,
        statistics: Statistics,
        dtype: np.dtype,
        standardize: bool,
        seed: int,
    ) -> "Checkpoint":
        sparse = (
            not form.shape and is_sparse(statistics.inputs) and all(isinstance(first, Dense) for first in layers[:1])
        )
        rescaling = statistics.rescaling(biases.size, loss, dtype, standardize, sparse)
        if form.shape:
            rescaling = replace(rescaling, by_channel=True)
        layout = layout_for(layers, form.shape or rescaling.scale.shape, biases.size, dtype, sparse, form.ragged)
        return cls(starting_model(layout, rescaling, loss, biases, seed), statistics, standardize, seed)

    def with_grounds(self, chosen_on: int) -> "Checkpoint":
        return self if chosen_on == self.chosen_on else replace(self, chosen_on=chosen_on)

    def has_grounds_of(self, other: "Checkpoint") -> bool:
        return self.chosen_on == other.chosen_on and self.statistics.equals(other.statistics)

    def for_form(self, form: TableForm) -> "Checkpoint":
        return replace(self, model=self.model.for_rows(form.shape, form.ragged)) if form.shape else self

    def carried_over(self, statistics: Statistics, streaming: bool) -> "Checkpoint":
        """For rows with these statistics. The units stay unless they no longer suit, and the network's function too.

        A column that starts to vary gets random weights, as it would have had from the start.
        """
        layout = self.model.layout
        wanted = statistics.rescaling(layout.n_outputs, self.model.loss, layout.dtype, self.standardize, layout.sparse)
        widened, columns = self, self.model.rescaling.columns
        if columns is not None and wanted.columns is not None:
            is_used = np.zeros(statistics.inputs.n_columns, bool)
            is_used[columns] = is_used[wanted.columns] = True
            all_columns = np.flatnonzero(is_used)
            widened, wanted = self._with_columns(columns, all_columns), wanted.on_columns(all_columns)
        model, old = widened.model, widened.model.rescaling
        guessing = streaming and self.n_rows_seen < SETTLED_ROWS
        inputs = (wanted.scale > 0) & (guessing | _adrift(old.centre, old.scale, wanted.centre, wanted.scale))
        if old.by_channel:  # the weights cannot make up for other units
            inputs &= guessing | (old.scale == 0)
        outputs = (wanted.spread > NO_SPREAD) & (
            guessing | _adrift(old.mean, 1 / old.spread, wanted.mean, 1 / wanted.spread)
        )
        if not (np.count_nonzero(inputs) or np.count_nonzero(outputs)):
            return replace(widened, statistics=statistics)

        centre, scale = np.where(inputs, (wanted.centre, wanted.scale), (old.centre, old.scale))
        mean, spread = np.where(outputs, (wanted.mean, wanted.spread), (old.mean, old.spread))
        new, woken = replace(old, centre=centre, scale=scale, mean=mean, spread=spread), inputs & (old.scale == 0)
        # Where the old units were no guide, the weights keep their rescaled values.
        kept = new if guessing else replace(old, spread=np.where(old.spread > NO_SPREAD, old.spread, spread))
        if model.loss.name == "poisson":
            were_zeros = old.mean <= np.log(NO_SPREAD)
            kept = replace(kept, mean=np.where(were_zeros, mean, kept.mean))
        if streaming:  # the weights of a column that keeps growing, like a clock, would come to drown the others
            kept = replace(kept, scale=np.where(inputs & (scale < old.scale), scale, kept.scale))
        weights, biases = kept.convert(model.arrays, new)
        if woken.any() and not old.by_channel:
            (layer, below, _), rng = model.layout.weighted[0], np.random.default_rng([self.seed, self.n_rows_seen])
            weights[0][woken] = rng.uniform(-1, 1, weights[0][woken].shape) * layer.starting_bound(below.shape)
        model = Model(model.layout, new, model.loss, model.layout.pack((weights, biases)))
        return replace(widened, model=model, statistics=statistics, optimiser=widened.optimiser if streaming else None)

    def _with_columns(self, before: np.ndarray, columns: np.ndarray) -> "Checkpoint":
        """With inputs, as yet unused, for more columns of sparse data."""
        model, old = self.model, self.model.layout
        if columns.size == before.size:
            return self
        layout = layout_for(old.layers, columns.shape, old.n_outputs, old.dtype, True)
        slots = np.searchsorted(columns, before)

        def widened(flat: np.ndarray) -> np.ndarray:
            wide = layout.zeros(flat.dtype)
            ((first, *others), biases), ((wide_first, *wide_others), wide_biases) = old.views(flat), layout.views(wide)
            wide_first[slots] = first
            for source, target in zip(others + biases, wide_others + wide_biases, strict=True):
                target[...] = source
            return wide

        optimiser = self.optimiser and replace(
            self.optimiser, arrays={name: widened(array) for name, array in self.optimiser.arrays.items()}
        )
        if optimiser and optimiser.name == "rprop":  # new weights have no step sizes
            optimiser = None
        model = Model(layout, model.rescaling.on_columns(columns), model.loss, widened(model.parameters))
        return replace(self, model=model, optimiser=optimiser)


def _adrift(centre: np.ndarray, scale: np.ndarray, new_centre: np.ndarray, new_scale: np.ndarray) -> np.ndarray:
    return (scale > ADRIFT * new_scale) | (new_scale > ADRIFT * scale) | (abs(centre - new_centre) * new_scale > ADRIFT)
