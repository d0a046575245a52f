"""Where a network's layers lie in the flat, padded parameters and scratch that kernels use."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastperc.kernels.network.activations import IDENTITY
from fastperc.kernels.network.layers.table import (
    GRID,
    INPUT_PIECE,
    LAYER,
    NOWHERE,
    Network,
    activate_address,
    backward_address,
    differentiate_address,
    forward_address,
    multiply_address,
)
from fastperc.kernels.network.losses import loss_address
from fastperc.kernels.simd.memory import aligned_zeros, padded
from fastperc.network.layers.arranging import Arrangement, Placed, all_parts, is_spatial
from fastperc.network.layers.base import Kernels, Layer, Purpose, Shape
from fastperc.network.layers.dense import Dense, Output
from fastperc.network.layers.lookup import Lookup
from fastperc.network.layers.plain import Dropout, Fork
from fastperc.network.layers.spatial import Convolution
from fastperc.network.losses import loss_for

Arrays = tuple[list[np.ndarray], list[np.ndarray]]  # the weights and the biases of each layer that has any
SPARSE_ENTRIES = 20  # what a sparse row is taken to hold, for sharing out work
MOST_NUMBERS = 1 << 28  # in the parameters, and in the scratch
NO_PIECES, NO_SETTINGS = np.empty(0, INPUT_PIECE), np.empty((0, 0))


class Parameter(NamedTuple):
    """An array among the flat parameters."""

    name: str
    start: int
    shape: Shape
    strides: Shape

    def within(self, flat: np.ndarray) -> np.ndarray:
        size = flat.itemsize
        return np.ndarray(self.shape, flat.dtype, flat, self.start * size, [stride * size for stride in self.strides])


def starts_dense(layers: Sequence[Layer]) -> bool:
    """Whether one matrix reads the inputs, so that their scaling can be folded into it."""
    return all(isinstance(first, Dense) for first in [p for p in all_parts(layers) if not isinstance(p, Dropout)][:1])


class Layout:
    """Hidden `layers` on rows of `input_shape` and `dtype`, and an output layer unless `n_outputs` is 0.

    If `sparse`, the rows come as CSR. If `ragged`, they are pieces of series, padded to that shape and followed by
    their notes. These may have outputs `per_step`. `purpose` chooses among the layers' kernels.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        input_shape: Shape,
        n_outputs: int,
        dtype: DTypeLike,
        sparse: bool = False,
        ragged: bool = False,
        purpose: Purpose = "tiles",
        per_step: bool = False,
    ) -> None:
        self.layers, self.input_shape, self.n_outputs = tuple(layers), tuple(input_shape), n_outputs
        self.dtype, self.sparse, self.ragged, self.purpose = np.dtype(dtype), sparse, ragged, purpose
        self.per_step, self.n_steps = per_step, self.input_shape[0] * per_step
        self.is_spatial, self.starts_dense = per_step or is_spatial(layers), starts_dense(layers)
        with_output = [*layers, Output(n_outputs)] if n_outputs else layers
        way: Purpose = "one row" if purpose == "row jacobian" else purpose
        arrangement = Arrangement(with_output, self.input_shape, self.dtype, sparse, ragged, way, per_step)
        self.placed, self.n_slots, self.reach = arrangement.placed, arrangement.n_slots, arrangement.reach
        self.takes_any_size = self.is_spatial and not any(  # of image or series: no layer has a weight for each place
            isinstance(each.layer, Dense) and len(each.below.shape) > 1 for each in self.placed
        )
        self.weighted = [placed for placed in self.placed if placed.weight_shape]
        self._table = np.zeros(len(self.placed), LAYER)
        self._place_parameters()
        self._place_scratch()
        # A pass is three products with the weights, and twenty multiply-adds take as long as reading an entry of X.
        work = [3 * (each.layer.n_products(each.below.shape) + 8 * each.own.units) / 20 for each in self.placed]
        self.row_entries = SPARSE_ENTRIES if sparse else self.placed[0].below.units
        if sparse:
            work[0] = self.row_entries * self.placed[0].own.units / 4
        # A step leaves the rows of a lookup's or a sparse layer's weights alone, unless its batch used them.
        self.n_lazy_rows = self.weights[0].shape[0] if sparse or isinstance(self.placed[0].layer, Lookup) else 0
        self.effort = 1 + sum(work) / self.row_entries

    def _arguments(self) -> dict[str, Any]:
        names = "layers", "input_shape", "n_outputs", "dtype", "sparse", "ragged", "purpose", "per_step"
        return {name: getattr(self, name) for name in names}

    def __reduce__(self) -> tuple[Any, tuple]:
        return layout_for, tuple(self._arguments().values())

    def but(self, **changes: Any) -> "Layout":
        return layout_for(*(self._arguments() | changes).values())

    def _place(self, column: np.ndarray, start: int, sizes: list[int]) -> int:
        """Lay the pieces that have a size end to end, and write where each starts."""
        if start + sum(sizes) > MOST_NUMBERS:
            raise ValueError(f"The layers {list(self.layers)} are too large: the limit is {MOST_NUMBERS:,} numbers.")
        edges, has_size = np.cumsum([start, *(padded(size, self.dtype) for size in sizes)]), np.array(sizes) > 0
        column[has_size] = edges[:-1][has_size]
        return int(edges[-1])

    def _place_parameters(self) -> None:
        """The `n_weights` numbers that decay come first."""
        table, shapes = self._table, [placed.bias_shape or (0,) for placed in self.placed]
        bias_strides = [(padded(shape[-1], self.dtype), 1)[-len(shape) :] for shape in shapes]
        decaying = [each.weight_size * each.layer.decays for each in self.placed]
        self.n_weights = self._place(table["weights"], 0, decaying)
        steady = [each.weight_size * (not each.layer.decays) for each in self.placed]
        sizes = [shape[0] * strides[0] for shape, strides in zip(shapes, bias_strides, strict=True)]
        self.n_parameters = self._place(table["biases"], self._place(table["weights"], self.n_weights, steady), sizes)
        self.weights: list[Parameter] = []
        self.biases: list[Parameter] = []
        all_starts = table[["weights", "biases"]].tolist()
        for placed, starts, strides in zip(self.placed, all_starts, bias_strides, strict=True):
            if placed.weight_shape:
                name = f"layers.{len(self.weights)}"
                self.weights.append(Parameter(f"{name}.weights", starts[0], placed.weight_shape, placed.weight_strides))
                self.biases.append(Parameter(f"{name}.biases", starts[1], placed.bias_shape, strides))

    def _place_scratch(self) -> None:
        table, own, below, inputs = self._table, self._table["own"], self._table["below"], self.placed[0].below
        sizes, is_jacobian = [placed.own.size for placed in self.placed], self.purpose.endswith("jacobian")
        tiles = [placed.own for placed in self.placed]
        own[["units", "stride", "by_lanes"]] = [(tile.units, tile.stride, tile.by_lanes) for tile in tiles]
        unshared = [each.own.size * (type(each.layer) is not Fork) for each in self.placed]
        end = self._place(own["values"], inputs.size, unshared)
        if self.purpose != "one row":
            slopes = [each.own.size * each.layer.nonlinearity.kernels.keeps_slopes for each in self.placed]
            end = self._place(table["activation"]["kept"], self._place(own["deltas"], end, sizes), slopes)
            table["activation"]["kept"] -= own["values"] * (np.array(slopes) > 0)
        own["deltas"][-1] = own["values"][-1]  # the loss leaves its derivative in place of the outputs
        below[0] = inputs.units, inputs.stride, False, 0 if inputs.size else NOWHERE, end
        for number, placed in enumerate(self.placed):
            below[number] = own[number - 1] if number else below[0]
            if isinstance(placed.layer, Fork):
                own["values"][number] = below["values"][number]
        for number, placed in enumerate(self.placed):
            table["beside"][number] = own[number if placed.beside is None else placed.beside]
        table["n_deltas"] = [inputs.units, *(each.layer.n_moving(each.below.shape) for each in self.placed[:-1])]
        table["learns"] = not is_jacobian
        if is_jacobian:
            end += inputs.size
        else:
            below["deltas"][: self.placed.index(self.weighted[0]) + 1] = NOWHERE  # nothing down there learns
        end = self._place(table["work"], end, [each.layer.work_size(each.below, each.own) for each in self.placed])
        pairs = [each.layer.pairs_size(each.below, each.own) * (self.purpose == "bfloat16") for each in self.placed]
        table["pairs"], end = np.where(pairs, end, NOWHERE), end + padded(max(pairs), self.dtype)  # all share that room
        notes = (end, self.reach.n_notes) if self.ragged else (NOWHERE, 0)
        reaches = [placed.reach for placed in self.placed]
        table["pieces"] = [(*notes, each.added, each.divisor, each.lead, each.n_notes) for each in reaches]
        end += padded(self.n_slots * notes[1], self.dtype)
        n_targets = self.n_outputs if self.n_slots == 1 else self.placed[-1].own.units + self.n_steps
        self.n_scratch = end + (n_targets + 1) * padded(self.n_slots, self.dtype)  # the rows' targets and weights

    @cached_property
    def table(self) -> np.ndarray:
        """The record of each layer. Asking for it compiles their kernels."""
        table = self._table.copy()
        for record, placed in zip(table, self.placed, strict=True):
            self._fill(record, placed)
        for (record, pool), (placed, following) in zip(pairwise(table), pairwise(self.placed), strict=True):
            if self.n_slots > 1 and isinstance(placed.layer, Convolution) and placed.layer.takes_in(following.layer):
                record["beside"], record["grid"]["pooling"] = pool["own"], placed.layer.n_axes
                pool["grid"]["out_height"] = 0  # which leaves it nothing to do
        table.setflags(write=False)
        return table

    def _fill(self, record: Any, placed: Placed) -> None:
        layer, activation = placed.layer, placed.layer.nonlinearity.kernels
        kernels = layer.kernels.for_one_row() if self.n_slots == 1 else layer.kernels
        kernels = kernels if record["pairs"] == NOWHERE else layer.rounded_kernels
        goes_back, names = self.purpose != "one row", Kernels._fields[2 * (self.n_slots == 1) :]
        for name, kernel in zip(names, kernels[: 1 + goes_back], strict=False):
            if kernel is None:
                raise layer.lacks(f"{name} kernel")
        record["forward"] = forward_address(kernels.forward, self.dtype)
        if self.n_slots > 1 or self.is_spatial:  # a single row of a table needs no product of matrices
            record["multiply"] = multiply_address(self.dtype)
        if activation is not IDENTITY:
            record["activation"]["activate"] = activate_address(activation.activate, self.dtype)
        if goes_back:
            record["backward"] = backward_address(kernels.backward, self.dtype)
            if placed.weight_shape and type(layer) is not Output:
                record["activation"]["differentiate"] = differentiate_address(activation.differentiate, self.dtype)
        for field, value in layer.settings(placed.below, placed.own).items():
            (record["grid"] if field in (GRID.names or ()) else record)[field] = value

    def network(self, loss: Any = None, setting: float | None = None, centre: Any = 0, scale: Any = 1) -> Network:
        """For the kernels, in this process. Dense rows are read as `(x - centre) * scale`, by column or channel.

        `loss`, which only `network_gradient` needs, is a name or an `@njit` function. `setting` is the quantile,
        Huber's threshold or Tweedie's power.
        """
        if loss is None:
            return self.reading(centre, scale)
        chosen = loss_for(loss, setting)
        settings = chosen.settings(np.zeros(self.n_outputs), np.ones(self.n_outputs))
        return self.reading(centre, scale)._replace(loss=loss_address(chosen.kernel, self.dtype), settings=settings)

    def reading(self, centre: Any, scale: Any, pieces: np.ndarray = NO_PIECES) -> Network:
        """The same without a loss."""
        n_inputs = 0 if self.sparse else self.placed[0].below.units
        scaling = aligned_zeros((2, padded(n_inputs, self.dtype)), self.dtype)
        if n_inputs:
            for padded_values, values in zip(scaling, (centre, scale), strict=True):
                padded_values[:n_inputs].reshape(self.input_shape)[...] = values
        sizes = self.n_steps, self.n_slots, self.n_parameters, self.n_scratch
        return Network(self.table, scaling[0], scaling[1], pieces, 0, NO_SETTINGS, *sizes)

    def zeros(self, dtype: DTypeLike | None = None) -> np.ndarray:
        """An array laid out like the parameters."""
        return aligned_zeros((self.n_parameters,), dtype or self.dtype)

    def views(self, flat: np.ndarray) -> Arrays:
        """The weights and biases within an array that is laid out like the parameters."""
        return [each.within(flat) for each in self.weights], [each.within(flat) for each in self.biases]

    def named(self, flat: np.ndarray) -> dict[str, np.ndarray]:
        """The same by names such as `layers.0.weights`."""
        return {each.name: each.within(flat) for each in self.weights + self.biases}

    def pack(self, arrays: Arrays, dtype: DTypeLike | None = None) -> np.ndarray:
        flat = self.zeros(dtype)
        for views, given in zip(self.views(flat), arrays, strict=True):
            for view, array in zip(views, given, strict=True):
                view[...] = array
        return flat

    def random_parameters(self, seed: int) -> np.ndarray:
        rng, flat = np.random.default_rng(seed), self.zeros()
        level = 0.0  # about which the values below lie
        for placed, weights, biases in zip(self.weighted, *self.views(flat), strict=True):
            weights[...], biases[...] = placed.layer.draw(placed.below.shape, rng)
            if level and biases.ndim == 1 < weights.ndim:
                biases -= level * weights.reshape(-1, biases.size).sum(axis=0)
            level = placed.layer.nonlinearity.level
        return flat

    def scratch(self) -> np.ndarray:
        return aligned_zeros((self.n_scratch,), self.dtype)


@lru_cache(maxsize=32)
def layout_for(*arguments: Any) -> Layout:
    return Layout(*arguments)
