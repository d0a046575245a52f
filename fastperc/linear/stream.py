"""What the descent remembers of the rows so far, to go on with the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastperc.data.checks import refuse_values
from fastperc.data.moments import ROUNDING, measure
from fastperc.data.rows import NO_WEIGHT, Partition, for_kernels
from fastperc.data.targets import only_label
from fastperc.kernels.linear.stream import (
    COUNT,
    GRADIENTS,
    MEAN,
    N_PARTS,
    N_STATISTICS,
    SQUARES,
    learn_rows,
    learn_sparse_row,
)
from fastperc.linear.penalty import Problem
from fastperc.runtime.saved import Saved

AUTO_ALPHA = 0.1  # lighter than in `fit`, since short steps hold the weights back too
LONGEST_ROW = 4096  # entries, up to which `OneRow` keeps scratch


def _settings(loss: int, alpha: Any, dtype: np.dtype) -> tuple[int, float, bool, float]:
    return loss, AUTO_ALPHA if alpha == "auto" else float(alpha), alpha == "auto", ROUNDING[dtype.itemsize]


def _scratch(n_outputs: int, n_entries: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.zeros((3 * n_outputs + 1, 8)), np.empty(n_entries + 8, np.intp), np.empty((N_PARTS, n_entries + 8))


class OneRow:
    """The short way for one sound row like the last, with a known label: all else that the kernel needs is ready."""

    def __init__(
        self, table: np.ndarray, rows: Partition, classes: np.ndarray, n_outputs: int, loss: int, alpha: Any
    ) -> None:
        self.alpha, self.shape, self.dtype = alpha, (1, rows.n_columns), rows.dtype
        self.numbers = {label: number for number, label in enumerate(classes.tolist())}
        self.labels = np.zeros(1, np.int32)
        self.before = self.labels, NO_WEIGHT, *_settings(loss, alpha, rows.dtype), table
        self.scratch = _scratch(n_outputs, min(rows.n_columns, LONGEST_ROW))
        self.held = self.before + self.scratch

    def learn(self, X: Any, y: Any, coef: np.ndarray, intercept: np.ndarray) -> bool:
        """Any other batch changes nothing, and returns False."""
        self.labels[0] = label = only_label(y, self.numbers)
        if label < 0 or coef.shape[1:] != self.shape[1:] or not (coef.flags.writeable and intercept.flags.writeable):
            return False
        if type(X) is np.ndarray:
            suits = X.shape == self.shape and X.dtype == self.dtype and self.shape[1] <= LONGEST_ROW
            return suits and learn_rows(for_kernels(X), *self.before, coef.T, intercept, *self.scratch)
        if type(X) in (sparse.csr_array, sparse.csr_matrix) and X.shape == self.shape and X.data.dtype == self.dtype:
            return learn_sparse_row(X.data, X.indices, X.indptr, coef.T, intercept, self.held)
        return False


@dataclass
class Stream:
    """`table` is that of `kernels.linear.stream`. Before a stream starts, it may hold only the columns `kept`."""

    table: np.ndarray
    kept: Any = None
    one_row: OneRow | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"one_row": None}

    @classmethod
    def empty(cls, n_columns: int) -> "Stream":
        return cls(np.zeros((n_columns + 1, N_STATISTICS)))

    @classmethod
    def after(cls, problem: Problem, n_rows: int) -> "Stream":
        """The fitted weights are an optimum already, so a new row's step is only about as long as its share."""
        moments = problem.shrunk
        mean_weight, density = moments.total_weight / n_rows, np.append(moments.density, 1)
        table = np.zeros((density.size, N_STATISTICS))
        table[:, COUNT] = density * n_rows
        table[:-1, MEAN], table[:-1, SQUARES] = moments.table[1, :-1], moments.table[2, :-1] / mean_weight
        table[-1, MEAN], table[-1, SQUARES] = mean_weight, table[:, COUNT].sum()
        table[:, GRADIENTS] = (0.2 * table[:, COUNT] * mean_weight) ** 2
        return cls(table, None if isinstance(problem.kept, slice) else problem.kept)

    def _whole_table(self, n_columns: int) -> np.ndarray:
        table = np.zeros((n_columns + 1, N_STATISTICS))
        table[slice(None) if self.kept is None else np.append(self.kept, n_columns)] = self.table
        return table

    def learn(self, rows: Partition, loss: int, alpha: Any, coef: np.ndarray, intercept: np.ndarray) -> None:
        """Change `coef`, which is in Fortran order, and `intercept`. Bad rows change nothing."""
        if self.kept is not None or not self.table.flags.writeable:
            self.table, self.kept = self._whole_table(rows.n_columns), None
        n_outputs, settings = len(coef), _settings(loss, alpha, rows.dtype)
        scratch = _scratch(n_outputs, min(rows.n_columns, rows.n_entries))
        spans = list(rows.spans(0, rows.n_rows, 20 + 2 * n_outputs))
        if len(spans) > 1:
            measure(rows)
        for span in spans:
            block = rows.block(*span)
            if not learn_rows(*block, *settings, self.table, coef.T, intercept, *scratch):
                refuse_values(block.X)

    def to_file(self) -> dict[str, Any]:
        return {"stream.table": self.table} | ({} if self.kept is None else {"stream.columns": self.kept})

    @classmethod
    def from_file(cls, saved: Saved, n_columns: int) -> "Stream":
        if "stream.table" not in saved:
            return cls(np.zeros((1, N_STATISTICS)), np.empty(0, np.intp))
        kept = saved.array("stream.columns", (None,), np.int64) if "stream.columns" in saved else None
        if kept is not None and not ((kept >= 0) & (kept < n_columns)).all():
            raise ValueError("stream.columns should be columns of X")
        table = saved.array("stream.table", (1 + (n_columns if kept is None else kept.size), N_STATISTICS))
        return cls(table.copy(), kept)
