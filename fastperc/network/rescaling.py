"""The units that a network works in, and moving its weights between units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fastperc.data.checks import refuse_values
from fastperc.data.rows import Partition, as_csr
from fastperc.data.scaler import Scaler
from fastperc.kernels.network.layers.table import INPUT_PIECE
from fastperc.kernels.rows import Csr
from fastperc.network.layers.layout import Arrays


def rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """As kernels will round them, so that converting weights adds no error of its own."""
    return values.astype(dtype).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Rescaling:
    """The network sees what `scaler` makes of X, and its outputs mean `output * spread + mean`.

    Of sparse data it has inputs only for the `columns` that training has seen.
    """

    scaler: Scaler
    mean: np.ndarray
    spread: np.ndarray
    columns: np.ndarray | None = None

    @property
    def centre(self) -> np.ndarray:
        """By input or channel, as is the next."""
        return self.scaler.centre if self.columns is None else self.scaler.centre[self.columns]

    @property
    def scale(self) -> np.ndarray:
        return self.scaler.scale if self.columns is None else self.scaler.scale[self.columns]

    def with_inputs(self, centre: np.ndarray, scale: np.ndarray) -> "Rescaling":
        """With these for the columns of X."""
        return replace(self, scaler=Scaler(centre, scale, self.scaler.pieces))

    def in_precision(self, dtype: np.dtype) -> "Rescaling":
        return self.with_inputs(rounded(self.scaler.centre, dtype), rounded(self.scaler.scale, dtype))

    def as_given(self) -> "Rescaling":
        """The units of X and y themselves."""
        plain = self.with_inputs(np.zeros(self.scaler.scale.size), np.ones(self.scaler.scale.size))
        return replace(plain, mean=np.zeros(self.mean.size), spread=np.ones(self.mean.size))

    def convert(self, arrays: Arrays, new: "Rescaling", with_inputs: bool) -> Arrays:
        """The float64 weights and biases that compute in the `new` units what `arrays` compute in these.

        Unless `with_inputs`, the first layer is left to read the new inputs as it read the old.
        """
        weights, biases = ([array.astype(np.float64, order="C") for array in part] for part in arrays)
        if with_inputs:
            biases[0] += np.einsum("i,ij", (new.centre - self.centre) * self.scale, weights[0])
            weights[0] *= (self.scale / np.where(new.scale > 0, new.scale, np.inf))[:, None]
        weights[-1] *= self.spread / new.spread
        biases[-1] = biases[-1] * (self.spread / new.spread) + (self.mean - new.mean) / new.spread
        return weights, biases

    def for_kernels(self, row_size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centre, scale and pieces by which kernels read dense rows of so many numbers."""
        centre, scale, pieces = self.centre, self.scale, self.scaler.pieces
        if self.columns is not None:
            pieces = pieces[np.isin(pieces["column"], self.columns)]
        column, fused = pieces["column"], np.empty(pieces.size, INPUT_PIECE)
        if pieces.size:
            inputs = column if self.columns is None else np.searchsorted(self.columns, column)
            fused[["low", "high", "anchor", "slope"]] = pieces[["low", "high", "anchor", "slope"]]
            fused["start"], fused["stop"], fused["step"] = column, row_size, self.scaler.scale.size
            fused["shift"] = inputs - column
            firsts = np.flatnonzero(np.diff(column, prepend=-1))
            fused["anchor"][firsts] += centre[inputs[firsts]] / pieces["slope"][firsts]
            fused["slope"] *= scale[inputs]
            scale = np.where(np.isin(np.arange(scale.size), inputs), 0, scale)
        return centre, scale, fused

    @cached_property
    def _by_column(self) -> tuple[np.ndarray, np.ndarray]:
        """The input and the scale of each column of X."""
        assert self.columns is not None
        slots, scale = np.zeros(self.scaler.scale.size, np.intp), np.zeros(self.scaler.scale.size)
        slots[self.columns], scale[self.columns] = np.arange(self.columns.size), self.scale
        return slots, scale

    @cached_property
    def _offsets(self) -> Any:
        return sparse.csr_array([self.centre * self.scale])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def sparse_inputs(self, X: Any) -> Csr:
        """Dense or CSR rows as the rescaled inputs of a network on `columns`. Other columns count for nothing."""
        assert self.columns is not None
        rows = X if type(X) is Csr else as_csr(sparse.csr_array(X))
        if self.scaler.pieces.size:
            rows = as_csr(self.scaler.shrink(Partition(rows).matrix()))
        stored = slice(rows.indptr[0], rows.indptr[-1])
        indices, indptr = rows.indices[stored].astype(np.intp), (rows.indptr - rows.indptr[0]).astype(np.intp)
        slots, scale = (table.take(indices) for table in self._by_column)
        with np.errstate(all="ignore"):
            data = np.multiply(rows.data[stored], scale, dtype=rows.data.dtype)
            if not np.isfinite(np.einsum("i,i", data, data)):
                refuse_values(X)
        inputs = Csr(data, slots, indptr, (rows.shape[0], self.columns.size))
        if self._offsets.nnz:
            ones = sparse.csr_array(np.ones((len(indptr) - 1, 1)))
            inputs = sparse.csr_array(inputs[:3], inputs.shape) - ones @ self._offsets
        indices, indptr = (part.astype(np.intp, copy=False) for part in (inputs.indices, inputs.indptr))
        return as_csr(Csr(inputs.data.astype(rows.data.dtype, copy=False), indices, indptr, inputs.shape))
