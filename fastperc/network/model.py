"""A fitted network: layers, weights and units, packed once for the kernels and never changed."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.data.rows import NO_RESULTS, NO_ROWS, Partition, new_results
from fastperc.kernels.conclusions import PROBABILITIES, SCORES, WINNERS
from fastperc.kernels.network.answers import HIDDEN, network_answers
from fastperc.kernels.network.layers.table import Network
from fastperc.kernels.rows import Block, Csr
from fastperc.kernels.simd.bfloat16 import HAS_BFLOAT16
from fastperc.kernels.simd.memory import aligned_copy
from fastperc.network.layers.base import Dense, PairedDense, Shape
from fastperc.network.layers.layout import Arrays, Layout, layout_for
from fastperc.network.rescaling import Loss, Rescaling

PAIRED_UNITS = 32  # inputs and units of a layer; with fewer, pairing the numbers costs what their products save


@dataclass(frozen=True, eq=False)
class Model:
    layout: Layout
    rescaling: Rescaling
    loss: Loss
    parameters: np.ndarray = field(repr=False)  # flat, for rescaled inputs and outputs

    def __reduce__(self) -> tuple[Any, tuple]:
        """Without what is cached, which holds addresses in this process."""
        return _unpickled, tuple(getattr(self, each.name) for each in fields(self))

    def with_parameters(self, parameters: np.ndarray) -> "Model":
        other = Model(self.layout, self.rescaling, self.loss, parameters)
        vars(other)["network"] = self.network
        return other

    @property
    def arrays(self) -> Arrays:
        return self.layout.views(self.parameters)

    @cached_property
    def network(self) -> Network:
        setting = self.rescaling.spread if self.loss.name == "poisson" else self.loss.quantile
        return self.layout.network(self.loss.name, setting, self.rescaling.centre, self.rescaling.scale)

    @cached_property
    def packed(self) -> tuple:
        return tuple(self.network), self.parameters, self.rescaling.mean, self.rescaling.spread

    @cached_property
    def packed_for_one_image(self) -> tuple:
        return tuple(self.network._replace(layers=self.layout.for_one_image[0])), *self.packed[1:]

    @cached_property
    def _in_other_precision(self) -> "Model":
        old, dtype = self.layout, np.dtype(np.float32 if self.layout.dtype == np.float64 else np.float64)
        layout = layout_for(old.layers, old.input_shape, old.n_outputs, dtype, old.sparse, old.ragged)
        rescaling = self.rescaling.in_precision(dtype)
        return Model(layout, rescaling, self.loss, layout.pack(self.rescaling.convert(self.arrays, rescaling)))

    def in_bfloat16(self) -> "Model":
        """The same parameters, with bfloat16 products in the dense layers that are large enough to gain."""
        old = self.layout
        if not HAS_BFLOAT16 or old.dtype != np.float32:
            return self
        large = [layer for layer, below, own in old.placed if min(below.units, own.units) >= PAIRED_UNITS]
        layers = tuple(
            PairedDense(layer.units, layer.activation)
            if type(layer) is Dense and any(layer is each for each in large)
            else layer
            for layer in old.layers
        )
        layout = layout_for(layers, old.input_shape, old.n_outputs, old.dtype, old.sparse, old.ragged)
        return replace(self, layout=layout)

    def for_rows(self, shape: Shape, ragged: bool) -> "Model":
        """For images or series of another size, which suit the same weights unless a dense layer flattens them."""
        old = self.layout
        if (shape, ragged) == (old.input_shape, old.ragged):
            return self
        layout = layout_for(old.layers, shape, old.n_outputs, old.dtype, False, ragged)
        for mine, other in zip(old.weighted, layout.weighted, strict=True):
            if mine.weight_shape != other.weight_shape or shape[-1] != old.input_shape[-1]:
                fitted = (None, *mine.below.shape[1:]) if old.ragged else mine.below.shape
                raise ValueError(
                    f"{mine.layer} was fitted on the shape {fitted}, but gets {other.below.shape} from rows of the "
                    f"shape {shape}. A single image or series goes in a list."
                )
        return Model(layout, self.rescaling, self.loss, layout.pack(self.arrays))

    def as_given(self, n_columns: int) -> Arrays:
        """Read-only weights and biases for X and y in their own units."""
        weights, biases = self.rescaling.convert(self.arrays, self.rescaling.as_given())
        if self.rescaling.columns is not None:
            seen, weights[0] = weights[0], np.zeros((n_columns, weights[0].shape[1]))
            weights[0][self.rescaling.columns] = seen
        for array in weights + biases:
            array.setflags(write=False)
        return weights, biases

    def _answers(self, block: Block, form: int, n_answers: int, prepared: bool = False) -> np.ndarray:
        """The layers compute in the dtype of the rows, which may have been `prepared` for training."""
        X, layout = block.X, self.layout
        if layout.sparse:
            X = X if prepared else self.rescaling.sparse_inputs(X)
        elif type(X) is Csr:
            return Partition(X).densified().stack(self._answers, form, n_answers)
        model = self if (X.data if layout.sparse else X).dtype == layout.dtype else self._in_other_precision
        n_rows = X.shape[0]
        is_one_image = layout.is_spatial and n_rows == 1
        packed = model.packed_for_one_image if is_one_image else model.packed
        result, winners = (
            (NO_RESULTS, np.empty(n_rows, np.intp)) if form == WINNERS else (new_results(block, n_answers), NO_ROWS)
        )
        scratch, tile = model.layout.answer_scratch(is_one_image)
        if not network_answers(X, packed, scratch, tile, form, result, winners):
            refuse_values(X)
        return winners if form == WINNERS else result

    def outputs(self, block: Block, prepared: bool = False) -> np.ndarray:
        """(rows, outputs): log-odds for classes, and else predictions in the units of y."""
        outputs = self._answers(block, SCORES, self.layout.n_outputs, prepared)
        return np.exp(outputs, out=outputs) if self.loss.name == "poisson" else outputs

    def probabilities(self, block: Block) -> np.ndarray:
        return self._answers(block, PROBABILITIES, 2 if self.layout.n_outputs == 1 else self.layout.n_outputs)

    def winners(self, block: Block, prepared: bool = False) -> np.ndarray:
        """The number of each row's most probable class."""
        return self._answers(block, WINNERS, 1, prepared)

    def hidden(self, block: Block) -> np.ndarray:
        """The values that the output layer reads."""
        return self._answers(block, HIDDEN, self.layout.placed[-1].below.units)


def _unpickled(layout: Layout, rescaling: Rescaling, loss: Loss, parameters: np.ndarray) -> Model:
    rescaling = replace(rescaling, mean=rescaling.mean.copy(), spread=rescaling.spread.copy())  # they may be read-only
    return Model(layout, rescaling, loss, aligned_copy(parameters))
