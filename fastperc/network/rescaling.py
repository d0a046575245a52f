"""The units that a network works in, and moving its weights between units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastperc.data.checks import refuse_values
from fastperc.data.moments import Moments
from fastperc.data.rows import Partition, as_csr
from fastperc.kernels.rows import Csr
from fastperc.network.layers.layout import Arrays

# Data counts as sparse by what it holds, not by how it is stored, so dense and CSR give the same model.
SPARSE_COLUMNS, SPARSE_DENSITY = 256, 0.05
SPARSE_OFFSET = 3  # spreads from zero, within which centring a sparse column is not worth its new entries
NO_SPREAD = 2.0**-63  # of a constant target: no prediction will show it


class Loss(NamedTuple):
    name: str
    quantile: float = 0.5


def rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """As kernels will round them, so that converting weights adds no error of its own."""
    return values.astype(dtype).astype(np.float64)


@dataclass(frozen=True)
class Rescaling:
    """The network sees `(x - centre) * scale`, and its outputs mean `output * spread + mean`.

    Of sparse data it has inputs only for the `columns` that training has seen, and `centre` and `scale` are theirs.
    Images and series are rescaled `by_channel`, which cannot be folded into weights that see padding.
    """

    centre: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    columns: np.ndarray | None = None
    by_channel: bool = False

    def in_precision(self, dtype: np.dtype) -> "Rescaling":
        return replace(self, centre=rounded(self.centre, dtype), scale=rounded(self.scale, dtype))

    def as_given(self) -> "Rescaling":
        """The units of X and y themselves."""
        n_inputs, n_outputs = self.scale.size, self.mean.size
        return replace(
            self,
            centre=np.zeros(n_inputs),
            scale=np.ones(n_inputs),
            mean=np.zeros(n_outputs),
            spread=np.ones(n_outputs),
        )

    def convert(self, arrays: Arrays, new: "Rescaling") -> Arrays:
        """The float64 weights and biases that compute in the `new` units what `arrays` compute in these."""
        weights, biases = ([array.astype(np.float64, order="C") for array in part] for part in arrays)
        if not self.by_channel:
            biases[0] += np.einsum("i,ij", (new.centre - self.centre) * self.scale, weights[0])
            weights[0] *= (self.scale / np.where(new.scale > 0, new.scale, np.inf))[:, None]
        weights[-1] *= self.spread / new.spread
        biases[-1] = biases[-1] * (self.spread / new.spread) + (self.mean - new.mean) / new.spread
        return weights, biases

    @cached_property
    def _by_column(self) -> tuple[np.ndarray, np.ndarray]:
        """The input and the scale of each column of X; the last stands for all later ones."""
        assert self.columns is not None
        slots, scale = np.zeros(self.columns[-1] + 2, np.intp), np.zeros(self.columns[-1] + 2)
        slots[self.columns], scale[self.columns] = np.arange(self.columns.size), self.scale
        return slots, scale

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_by_column"}

    def sparse_inputs(self, X: Any) -> Csr:
        """Dense or CSR rows as the rescaled inputs of a network on `columns`. Other columns count for nothing."""
        assert self.columns is not None
        rows = X if type(X) is Csr else as_csr(sparse.csr_array(X))
        stored = slice(rows.indptr[0], rows.indptr[-1])
        indices, indptr = rows.indices[stored].astype(np.intp), (rows.indptr - rows.indptr[0]).astype(np.intp)
        slots, scale = (table.take(indices, mode="clip") for table in self._by_column)
        with np.errstate(all="ignore"):
            data = np.multiply(rows.data[stored], scale, dtype=rows.data.dtype)
            if not np.isfinite(np.einsum("i,i", data, data)):
                refuse_values(rows)
        inputs = Csr(data, slots, indptr, (rows.shape[0], self.columns.size))
        if self.centre.any():
            offsets = sparse.csr_array(np.ones((rows.shape[0], 1))) @ sparse.csr_array([self.centre * self.scale])
            inputs = sparse.csr_array(inputs[:3], inputs.shape) - offsets
        indices, indptr = (part.astype(np.intp, copy=False) for part in (inputs.indices, inputs.indptr))
        return as_csr(Csr(inputs.data.astype(rows.data.dtype, copy=False), indices, indptr, inputs.shape))

    def on_columns(self, columns: np.ndarray) -> "Rescaling":
        """For `columns` of sparse data, which include its own. The others get a scale of 0."""
        assert self.columns is not None
        centre, scale = np.zeros((2, columns.size))
        slots = np.searchsorted(columns, self.columns)
        centre[slots], scale[slots] = self.centre, self.scale
        return replace(self, centre=centre, scale=scale, columns=columns)

    def loss_units(self, loss: Loss) -> np.ndarray:
        """What turns the loss of each output into the units of y."""
        if loss.name == "poisson":
            return np.exp(self.mean) * self.spread**2
        return self.spread ** (2 if loss.name == "squared" else 1)


def prepared(partition: Partition, rescaling: Rescaling, loss: Loss) -> Partition:
    """The rows as the kernels of a network in these units take them."""
    y = partition.y
    if y.ndim == 2 and y.shape[1] != rescaling.mean.size:
        raise ValueError(f"y has {y.shape[1]} columns, but the network has {rescaling.mean.size} outputs.")
    if loss.name == "poisson":
        y = (y + NO_SPREAD) * np.exp(-rescaling.mean)  # mere zeros so far are met, and pull no weight away
    elif loss.name in ("squared", "quantile"):
        y = (y - rescaling.mean) / rescaling.spread
    if rescaling.columns is None:
        return partition.densified().with_targets(y, partition.weight)
    return Partition(rescaling.sparse_inputs(partition.as_csr()), y, partition.weight, partition.n_jobs)


def is_sparse(moments: Moments) -> bool:
    return moments.n_columns >= SPARSE_COLUMNS and bool(moments.density.mean() < SPARSE_DENSITY)


def input_units(
    moments: Moments, dtype: np.dtype, standardize: bool, sparse: bool
) -> tuple[np.ndarray, np.ndarray, Any]:
    """`centre`, `scale` and `columns`. Of sparse data only the columns that lie far from zero are centred."""
    columns = None
    if sparse:
        columns = np.flatnonzero(moments.table[0, :-1]) if moments.table[0, :-1].any() else np.zeros(1, np.intp)
        moments = Moments(moments.table[:, np.append(columns, -1)], moments.rounding)
    if not standardize:
        return np.zeros(moments.n_columns), np.ones(moments.n_columns), columns
    centre, scale = moments.mean_and_scale(dtype)
    return centre * (abs(centre * scale) > SPARSE_OFFSET) if sparse else centre, scale, columns


def target_units(moments: Moments, loss: Loss, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """`mean` and `spread` for numeric targets."""
    mean, variance = moments.mean_and_variance()
    if loss.name == "poisson":  # the outputs are logarithms; their loss divides by the square of their spread
        mean = mean + NO_SPREAD
        return np.log(mean), np.clip(np.sqrt(variance) / mean, 3 * np.sqrt(np.finfo(dtype).eps), 1)
    return mean, np.where(variance > 0, np.sqrt(variance), NO_SPREAD)
