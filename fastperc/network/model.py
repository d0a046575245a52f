"""A fitted network: layers, weights and units, packed once for the kernels and never changed.

Training, prediction, freezing, files and the exports all read this.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from threading import local
from typing import Any

import numpy as np
from numba import typeof

from fastperc.data.checks import refuse_values
from fastperc.data.rows import NO_RESULTS, NO_ROWS, Partition, new_results
from fastperc.kernels.conclusions import N_SPARE, PROBABILITIES, SCORES, WINNERS, form_address
from fastperc.kernels.network.answers import network_answers, network_values
from fastperc.kernels.network.layers.pieces import STATES
from fastperc.kernels.network.layers.table import Network
from fastperc.kernels.network.losses import loss_address
from fastperc.kernels.rows import Block, Csr
from fastperc.kernels.simd.bfloat16 import HAS_BFLOAT16
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros, padded
from fastperc.network.layers.base import Shape
from fastperc.network.layers.layout import Arrays, Layout
from fastperc.network.losses import Loss
from fastperc.network.pieces import Pieces, steps_in_pieces
from fastperc.network.rescaling import Rescaling

MOST_SIZES = 4  # of images or series, for which a model stays laid out
_COMPILED: dict[np.dtype, Any] = {}  # `network_answers` for dense rows: telling its arguments' types outlasts a row


@dataclass(frozen=True, eq=False)
class Model:
    """The outputs of its members, which share the layers, are averaged before the link."""

    layout: Layout
    rescaling: Rescaling
    loss: Loss
    members: np.ndarray = field(repr=False)  # (members, parameters), for rescaled inputs and outputs

    @classmethod
    def of(cls, layout: Layout, rescaling: Rescaling, loss: Loss, members: Iterable[Arrays]) -> "Model":
        flats = [layout.pack(arrays) for arrays in members]
        return cls(layout, rescaling, loss, aligned_copy(np.array(flats)) if len(flats) > 1 else flats[0][None])

    def __reduce__(self) -> tuple[Any, tuple]:
        """Without what is cached, which holds addresses in this process."""
        return _unpickled, tuple(getattr(self, each.name) for each in fields(self))

    def with_parameters(self, parameters: np.ndarray) -> "Model":
        """With one member."""
        other = Model(self.layout, self.rescaling, self.loss, parameters[None])
        vars(other).update((name, vars(self)[name]) for name in ("network", "trainable") if name in vars(self))
        vars(other)["_rooms"] = self._rooms
        return other

    @cached_property
    def _rooms(self) -> local:
        return local()

    def room(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scratch, and that for sums of outputs and for conclusions.

        Each thread keeps its own while the model lives, since making them would take longer than predicting a row.
        """
        try:
            return self._rooms.room
        except AttributeError:
            layout = self.layout
            sums = aligned_zeros((layout.n_outputs, padded(layout.n_slots, layout.dtype)), layout.dtype)
            self._rooms.room = layout.scratch(), sums, np.empty(N_SPARE)
            return self._rooms.room

    def scratch(self) -> np.ndarray:
        return self.room()[0]

    def refuse(self, X: Any) -> None:
        """For rows that a kernel found not to be finite. They may have left NaN in the scratch."""
        del self._rooms.room
        refuse_values(X)

    def forget_copies(self) -> None:
        """For whoever changes the parameters in place."""
        for name in "for_one_row", "for_jacobian", "_in_other_precision":
            self.__dict__.pop(name, None)

    @property
    def parameters(self) -> np.ndarray:
        """Of the first member. Training works on one at a time."""
        return self.members[0]

    @property
    def arrays(self) -> Arrays:
        return self.layout.views(self.parameters)

    @cached_property
    def network(self) -> Network:
        return self.layout.reading(*self.rescaling.for_kernels(math.prod(self.layout.input_shape)))

    @cached_property
    def trainable(self) -> Network:
        """`network` with the loss."""
        settings = self.loss.settings(self.rescaling.mean, self.rescaling.spread)
        return self.network._replace(loss=loss_address(self.loss.kernel, self.layout.dtype), settings=settings)

    @cached_property
    def packed(self) -> tuple:
        return tuple(self.network), self.members, self.rescaling.mean, self.rescaling.spread

    @property
    def loss_factors(self) -> np.ndarray:
        """What turns the loss of each output into the units of y."""
        return self.loss.factors(self.rescaling.mean, self.rescaling.spread)

    def relaid(self, **changes: Any) -> "Model":
        """The same weights under a layout with these changes."""
        return Model.of(self.layout.but(**changes), self.rescaling, self.loss, map(self.layout.views, self.members))

    def converted(self, new: Rescaling) -> list[Arrays]:
        """The weights of each member for other units. Only a dense first layer can make up for other inputs."""
        return [self.rescaling.convert(self.layout.views(flat), new, self.layout.starts_dense) for flat in self.members]

    @cached_property
    def for_one_row(self) -> "Model":
        return self.relaid(purpose="one row")

    @cached_property
    def _in_other_precision(self) -> "Model":
        dtype = np.dtype(np.float32 if self.layout.dtype == np.float64 else np.float64)
        rescaling = self.rescaling.in_precision(dtype)
        return Model.of(self.layout.but(dtype=dtype), rescaling, self.loss, self.converted(rescaling))

    def in_precision(self, dtype: np.dtype) -> "Model":
        return self if dtype == self.layout.dtype else self._in_other_precision

    def in_bfloat16(self) -> "Model":
        """The same parameters, with bfloat16 products in the layers that are large enough to gain."""
        suits = HAS_BFLOAT16 and self.layout.dtype == np.float32
        return replace(self, layout=self.layout.but(purpose="bfloat16")) if suits else self

    def for_rows(self, shape: Shape, ragged: bool) -> "Model":
        """For images or series of another size, which suit the same weights unless a dense layer flattens them."""
        old = self.layout
        if (shape, ragged) == (old.input_shape, old.ragged):
            return self
        sizes = vars(self).setdefault("_sizes", {})
        if (known := sizes.get((shape, ragged))) is not None:
            return known
        for mine, other in zip(old.weighted, old.but(input_shape=shape, ragged=ragged).weighted, strict=True):
            if mine.weight_shape != other.weight_shape or shape[-1] != old.input_shape[-1]:
                fitted = (None, *mine.below.shape[1:]) if old.ragged else mine.below.shape
                raise ValueError(
                    f"{mine.layer} was fitted on the shape {fitted}, but gets {other.below.shape} from rows of the "
                    f"shape {shape}. A single image or series goes in a list."
                )
        if len(sizes) >= MOST_SIZES:
            sizes.clear()
        return sizes.setdefault((shape, ragged), self.relaid(input_shape=shape, ragged=ragged))

    def as_given(self) -> Arrays:
        """Read-only weights and biases for X and y in their own units."""
        weights, biases = self.converted(self.rescaling.as_given())[0]
        if self.rescaling.columns is not None:
            seen, weights[0] = weights[0], np.zeros((self.rescaling.scaler.scale.size, weights[0].shape[1]))
            weights[0][self.rescaling.columns] = seen
        for array in weights + biases:
            array.setflags(write=False)
        return weights, biases

    def prepared(self, partition: Partition) -> Partition:
        """The rows as the kernels of this model take them for training."""
        y, rescaling = partition.y, self.rescaling
        if y.ndim == 2 and y.shape[1] != rescaling.mean.size:
            raise ValueError(f"y has {y.shape[1]} columns, but the network has {rescaling.mean.size} outputs.")
        y = self.loss.prepared(y, rescaling.mean, rescaling.spread)
        if self.layout.per_step:
            return steps_in_pieces(partition.with_targets(y, partition.weight), self.layout.reach, self.layout.n_steps)
        if rescaling.columns is None:
            return partition.densified().with_targets(y, partition.weight)
        return Partition(rescaling.sparse_inputs(partition.as_csr()), y, partition.weight, partition.n_jobs)

    def remembering(self, rows: Any) -> Any:
        """The same `Rows`. If they are pieces of longer series, each starts from the state that this model has."""
        if not (type(rows) is Partition and type(rows.X) is Pieces and rows.X.carry_state):
            return rows
        pieces = rows.X.with_states(self._last_states, self.layout.n_slots, rows.n_jobs)
        return Partition(pieces, rows.y, rows.weight, rows.n_jobs)

    def _last_states(self, X: np.ndarray, n_lanes: int) -> np.ndarray:
        model = self._for_block(X, n_lanes)
        start, stride, *_ = model.network.layers[0]["pieces"].tolist()
        states = np.empty((len(X), self.layout.reach.n_notes - STATES))
        return model._copied(X, model.network._replace(n_slots=n_lanes), (start + STATES, stride, 1), states)

    def _copied(self, X: Any, network: Network, source: tuple[int, int, int], result: np.ndarray) -> np.ndarray:
        if not network_values(X, (tuple(network), *self.packed[1:]), self.scratch(), source, result):
            self.refuse(X)
        return result

    def _for_block(self, X: Any, n_rows: int) -> "Model":
        """The layers compute in the dtype of the rows."""
        model = self.in_precision((X.data if self.layout.sparse else X).dtype)
        return model.for_one_row if self.layout.is_spatial and n_rows == 1 else model

    def _answers(self, block: Block, form: int, n_answers: int, prepared: bool = False) -> np.ndarray:
        """The rows may have been `prepared` for training. Outputs at each step come as (steps x rows, ...)."""
        X, layout = block.X, self.layout
        if layout.sparse:
            X = X if prepared else self.rescaling.sparse_inputs(X)
        elif type(X) is Csr:
            return Partition(X).densified().stack(self._answers, form, n_answers)
        is_ready = not (layout.sparse or layout.is_spatial) and X.dtype is layout.dtype
        model, count = self if is_ready else self._for_block(X, X.shape[0]), X.shape[0] * (layout.n_steps or 1)
        if form == WINNERS:
            result, winners = NO_RESULTS, np.empty(count, np.intp)
        else:
            result, winners = np.empty((count, n_answers)) if layout.n_steps else new_results(block, n_answers), NO_ROWS
        conclusion = form_address(form, model.layout.dtype), form == SCORES
        arguments = X, model.packed, model.room(), conclusion, result, winners
        if is_ready and X.dtype not in _COMPILED:
            _COMPILED[X.dtype] = network_answers.compile(tuple(map(typeof, arguments)))
        if not (_COMPILED[X.dtype] if is_ready else network_answers)(*arguments):
            model.refuse(X)
        return winners if form == WINNERS else result

    def outputs(self, block: Block, prepared: bool = False) -> np.ndarray:
        """(rows, outputs): log-odds for classes, and else predictions in the units of y."""
        outputs = self._answers(block, SCORES, self.layout.n_outputs, prepared)
        return np.exp(outputs, out=outputs) if self.loss.link == "exp" else outputs

    def probabilities(self, block: Block) -> np.ndarray:
        return self._answers(block, PROBABILITIES, 2 if self.layout.n_outputs == 1 else self.layout.n_outputs)

    def winners(self, block: Block, prepared: bool = False) -> np.ndarray:
        """The number of each row's most probable class."""
        return self._answers(block, WINNERS, 1, prepared)

    def values(self, block: Block, origin: int) -> np.ndarray:
        """(rows, units) of the listed layer at this position, for the first member; or (steps x rows, units)."""
        X = self.rescaling.sparse_inputs(block.X) if self.layout.sparse else block.X
        if type(X) is Csr and not self.layout.sparse:
            return Partition(X).densified().stack(self.values, origin)
        model = self._for_block(X, X.shape[0])
        depth = sum(placed.origin <= origin for placed in model.layout.placed)
        network = model.network._replace(layers=model.network.layers[: max(depth, 1)].copy())
        if (last := network.layers[-1])["grid"]["pooling"]:  # its values are wanted before they are pooled
            last["beside"], last["grid"]["pooling"] = last["own"], 0
        network.layers.setflags(write=False)
        units, stride, by_lanes, start, _ = network.layers[-1]["own" if depth else "below"].tolist()
        source = (start, 1, stride) if by_lanes else (start, stride, 1)
        values = model._copied(X, network, source, new_results(block, units))
        if n_steps := self.layout.n_steps:
            return values.reshape(len(values), n_steps, -1).swapaxes(0, 1).reshape(-1, units // n_steps)
        return values

    @cached_property
    def for_jacobian(self) -> "Model":
        """With dense inputs, which the deltas reach."""
        columns = self.rescaling.columns
        if columns is None:
            return self.relaid(purpose="jacobian")
        narrow = replace(self.rescaling, scaler=self.rescaling.scaler.only(columns), columns=None)
        return replace(self.relaid(purpose="jacobian", sparse=False), rescaling=narrow)


def _unpickled(layout: Layout, rescaling: Rescaling, loss: Loss, members: np.ndarray) -> Model:
    rescaling = replace(rescaling, mean=rescaling.mean.copy(), spread=rescaling.spread.copy())  # they may be read-only
    return Model(layout, rescaling, loss, aligned_copy(members))
