"""All that a network needs to go on training: starting it, and carrying it over to new rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastperc.data.moments import measure
from fastperc.data.rows import Rows
from fastperc.data.scaler import Scaler
from fastperc.network.forms import TableForm
from fastperc.network.layers.base import Layer
from fastperc.network.layers.dense import Dense
from fastperc.network.layers.layout import layout_for
from fastperc.network.losses import NO_SPREAD, Loss
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling, rounded
from fastperc.network.training.optimisers import OptimiserState
from fastperc.network.training.task import mean_loss

# Data counts as sparse by what it holds, not by how it is stored, so dense and CSR give the same model.
SPARSE_COLUMNS, SPARSE_DENSITY = 256, 0.05
SPARSE_OFFSET = 3  # spreads from zero, within which centring a sparse column is not worth its new entries
CLEARLY = 1.2  # a ratio of losses
ADRIFT = 4  # units are replaced once they are off by this factor, or by this many spreads


class Scalers(NamedTuple):
    """Of the rows of the latest fit, and of any stream since."""

    inputs: Scaler
    targets: Scaler | None  # None for classes and labels
    standardize: bool

    def are_sparse(self) -> bool:
        moments = self.inputs.seen
        return moments.n_columns >= SPARSE_COLUMNS and bool(moments.density.mean() < SPARSE_DENSITY)

    def rescaling(self, n_outputs: int, loss: Loss, dtype: np.dtype, sparse: bool) -> Rescaling:
        """The units that suit those rows."""
        centre, scale, columns = self.inputs.centre, self.inputs.scale, None
        if sparse:
            is_seen = self.inputs.seen.table[0, :-1] > 0
            centre, scale = centre * (abs(centre * scale) > SPARSE_OFFSET), scale * is_seen
            columns = np.flatnonzero(is_seen) if is_seen.any() else np.zeros(1, np.intp)
        mean, spread = np.zeros(n_outputs), np.ones(n_outputs)
        if self.targets:
            mean, spread = loss.units(*self.targets.seen.mean_and_variance(), dtype)
        scaler = Scaler(rounded(centre, dtype), rounded(scale, dtype), self.inputs.pieces)
        return Rescaling(scaler, mean, spread, columns)


@dataclass(frozen=True)
class Checkpoint:
    model: Model  # with the last parameters, which need not be the best
    scalers: Scalers
    seed: int
    optimiser: OptimiserState | None = None
    n_rows_seen: int = 0
    is_drawn: bool = False  # whether the weights are still random

    @classmethod
    def start(
        cls,
        layers: tuple[Layer, ...],
        form: TableForm,
        loss: Loss,
        biases: np.ndarray,
        scalers: Scalers,
        dtype: np.dtype,
        seed: int,
    ) -> "Checkpoint":
        """Random weights, around the output `biases` of a model that has not seen X. Constant columns get none."""
        sparse = not form.shape and scalers.are_sparse() and all(isinstance(first, Dense) for first in layers[:1])
        rescaling = scalers.rescaling(biases.size, loss, dtype, sparse)
        shape = form.shape or rescaling.scale.shape
        layout = layout_for(layers, shape, biases.size, dtype, sparse, form.ragged, "tiles", form.per_step)
        model = Model(layout, rescaling, loss, layout.random_parameters(seed)[None])
        weights, drawn_biases = model.arrays
        if layout.starts_dense:
            weights[0][rescaling.scale == 0] = 0
        drawn_biases[-1] += biases
        return cls(model, scalers, seed, is_drawn=True)

    def carried_over(self, rows: Rows, scalers: Scalers, streaming: bool) -> "Checkpoint":
        """For new `rows`. The units stay until they no longer suit.

        The weights then keep their rescaled values, which is right if the rows come in other units, unless keeping
        their function fits those rows clearly better, as where they only cover more ground. Without `standardize` the
        units are the user's, as for given weights, so the function stays.
        """
        layout, loss = self.model.layout, self.model.loss
        wanted = scalers.rescaling(layout.n_outputs, loss, layout.dtype, layout.sparse)
        widened = self if wanted.columns is None else self._with_columns(wanted.columns)
        model, old, new = widened.model, widened.model.rescaling, wanted.scaler
        is_young = scalers.inputs.first_rows is not None  # so that the old units were a mere guess
        inputs = (new.scale > 0) & (is_young | adrift(old.scaler.centre, old.scaler.scale, new.centre, new.scale))
        outputs = (wanted.spread > NO_SPREAD) & (
            is_young | adrift(old.mean, 1 / old.spread, wanted.mean, 1 / wanted.spread)
        )
        if not (inputs.any() or outputs.any()):
            if new.pieces is not old.scaler.pieces and not np.array_equal(new.pieces, old.scaler.pieces):
                model = replace(model, rescaling=replace(old, scaler=replace(old.scaler, pieces=new.pieces)))
            return replace(widened, model=model, scalers=scalers)

        centre, scale = np.where(inputs, (new.centre, new.scale), (old.scaler.centre, old.scaler.scale))
        mean, spread = np.where(outputs, (wanted.mean, wanted.spread), (old.mean, old.spread))
        if streaming and not scalers.standardize:  # the errors stay as they are, however alike a batch's targets
            spread = np.maximum(spread, old.spread)
        units = Rescaling(Scaler(centre, scale, new.pieces), mean, spread, old.columns)
        if scalers.standardize:
            model = self._best_under(units, model, rows, is_young, streaming)
        else:
            model = Model.of(model.layout, units, loss, model.converted(units))
        woken = (units.scale > 0) & (old.scale == 0)
        if woken.any() and layout.starts_dense:  # they start as they would have at first
            first, rng = model.layout.weighted[0], np.random.default_rng([self.seed, self.n_rows_seen])
            weights = model.arrays[0][0]
            weights[woken] = rng.uniform(-1, 1, weights[woken].shape) * first.layer.starting_bound(first.below.shape)
        return replace(widened, model=model, scalers=scalers, optimiser=widened.optimiser if streaming else None)

    @staticmethod
    def _best_under(units: Rescaling, model: Model, rows: Rows, is_young: bool, streaming: bool) -> Model:
        same_values = Model.of(model.layout, units, model.loss, [model.arrays])
        if is_young:
            return same_values
        if not model.layout.starts_dense:  # its weights cannot make up for other inputs
            before = model.rescaling.scaler
            is_set = before.scale > 0
            units = units.with_inputs(*np.where(is_set, (before.centre, before.scale), (units.centre, units.scale)))
        elif streaming:  # it goes on from where it is, in columns that move as a clock does and do not just widen
            old, now = model.rescaling, units.scaler.shrink(measure(rows).mean_and_variance()[0][None])[0]
            now = now if old.columns is None else now[old.columns]
            (weights, *_), (biases, *_) = same_values.arrays
            moved = np.minimum(1, abs(units.centre - old.centre) * units.scale)
            biases += (moved * ((now - old.centre) * old.scale - (now - units.centre) * units.scale)) @ weights
        same_function = Model.of(model.layout, units, model.loss, model.converted(units))
        by_values, by_function = (mean_loss(rows.derive(each.prepared), each) for each in (same_values, same_function))
        return same_values if by_values < CLEARLY * by_function or np.isnan(by_function) else same_function

    def _with_columns(self, wanted: np.ndarray) -> "Checkpoint":
        """With inputs, as yet unused, for more columns of sparse data."""
        model, old, before = self.model, self.model.layout, self.model.rescaling.columns
        is_used = np.zeros(model.rescaling.scaler.scale.size, bool)
        is_used[before] = is_used[wanted] = True
        columns = np.flatnonzero(is_used)
        if columns.shape == old.input_shape:
            return self
        layout, slots = old.but(input_shape=columns.shape), np.searchsorted(columns, before)  # type: ignore[arg-type]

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
        model = Model(layout, replace(model.rescaling, columns=columns), model.loss, widened(model.parameters)[None])
        return replace(self, model=model, optimiser=optimiser)


def adrift(centre: np.ndarray, scale: np.ndarray, new_centre: np.ndarray, new_scale: np.ndarray) -> np.ndarray:
    return (scale > ADRIFT * new_scale) | (new_scale > ADRIFT * scale) | (abs(centre - new_centre) * new_scale > ADRIFT)
