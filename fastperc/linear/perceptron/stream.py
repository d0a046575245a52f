"""Learning from a stream of batches, at a cost that follows their entries and not the size of the model."""

from itertools import islice
from operator import itemgetter
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse

from fastperc.data.checks import refuse_values
from fastperc.data.picks import CALL_WORK, picked_blocks
from fastperc.data.rows import NO_WEIGHT, Partition, Rows
from fastperc.data.targets import only_label
from fastperc.kernels.data.sampling import RANDOM
from fastperc.kernels.linear.perceptron import PerceptronLearner
from fastperc.kernels.linear.perceptron_stream import (
    CLOCK,
    DECLINED,
    DOUBT,
    LEAD,
    Stream,
    doubt_average,
    learn_batch,
    learn_dense_row,
    learn_sparse_row,
)
from fastperc.linear.perceptron.epochs import Epochs
from fastperc.linear.perceptron.state import PerceptronState, Planes, Prepared, exported

_CSR_TYPES = sparse.csr_array, sparse.csr_matrix


class OpenStream:
    """Changes a state of its own in place, and holds all that the kernel needs for that ready."""

    def __init__(
        self, state: PerceptronState, is_sparse: bool, classes: np.ndarray, keep: str, selection: int, settings: tuple
    ) -> None:
        """`settings` are the estimator's parameters that the stream depends on."""
        self.state, self.is_sparse, self.settings = state, is_sparse, settings
        self.n_machines, self.averaged = len(state.counts), keep != "last"
        state.checksum = 0
        columns = state.centred() if is_sparse else np.arange(state.moments.n_columns)
        centred = np.zeros(state.moments.n_columns + 1, np.intp)
        centred[: columns.size], centred[-1] = columns, columns.size
        staged, scores = state.scratch(is_sparse)
        arrays = state.counts, centred, staged, scores if state.joint else None
        self.stream = Stream(*arrays, bool(state.standardize), keep == "auto", state.seed, selection)
        self._held = tuple(state.units()), tuple(self.stream)
        self._row_scratch = np.empty(1, np.int32), np.empty(1, np.intp), NO_WEIGHT
        self._row_shape, self._dtype = (1, state.moments.n_columns), state.weights.dtype
        self._numbers = {label: number for number, label in enumerate(classes.tolist())}
        self._coef = np.empty(0)

    @staticmethod
    def suits(rows: Rows, state: PerceptronState) -> TypeGuard[Partition]:
        """Whether one call of the kernel can learn these rows."""
        return type(rows) is Partition and rows.n_entries * len(state.weights) <= CALL_WORK

    def learn(self, rows: Partition) -> int:
        """Learn from rows that suit, and count the updates."""
        block = rows.block(0, rows.n_rows)
        n_updates = learn_batch(*block, rows.active(), self._held, np.empty(rows.n_rows, np.intp))
        if n_updates == DECLINED:
            refuse_values(block.X)
        return n_updates

    def learn_row(self, X: Any, y: Any) -> int:
        """The short way for one sound row like those before, with a known label. Any other batch is `DECLINED`."""
        if (number := only_label(y, self._numbers)) < 0:
            return DECLINED
        if self.is_sparse:
            if type(X) in _CSR_TYPES and X.shape == self._row_shape and X.data.dtype == self._dtype:
                data, indices, indptr = X.data, X.indices, X.indptr
                if data.flags.carray and indices.flags.carray and indptr.flags.carray:
                    return learn_sparse_row(data, indices, indptr, number, self._held, self._row_scratch)
        elif type(X) is np.ndarray and X.shape == self._row_shape and X.dtype == self._dtype and X.flags.carray:
            return learn_dense_row(X, number, self._held, self._row_scratch)
        return DECLINED

    def _exported(self, columns: np.ndarray, coef: np.ndarray) -> Planes:
        state, centred = self.state, self.stream.centred
        clocks = state.counts[:, CLOCK].copy() if self.averaged else np.zeros(1, np.int64)
        return exported(state.weights, state.lag, state.centre, clocks, (columns, centred[: centred[-1]]), coef)

    def planes(self) -> Planes:
        columns = self.state.seen() if self.is_sparse else self.stream.centred[:-1]
        return self._exported(columns, np.zeros((self._row_shape[1], len(self.state.weights))))

    def planes_for(self, X: Any) -> Planes | None:
        """Planes that are right only in the columns that X stores; None unless those are few."""
        if not (self.is_sparse and type(X) in _CSR_TYPES and X.indices.size < self._row_shape[1]):
            return None
        if not self._coef.size:
            self._coef = np.zeros((self._row_shape[1], len(self.state.weights)))
        return self._exported(X.indices.astype(np.intp), self._coef)


def _doubted(partition: Partition, learner: PerceptronLearner, counts: np.ndarray) -> np.ndarray:
    """A machine's `counts` after a test of its average on these rows."""
    counts = counts.copy()
    for block, picks in islice(picked_blocks(partition, (0, 0, RANDOM), 1), 1):
        doubt_average(tuple(block), picks, tuple(learner), counts)
    return counts


def learn_large_batch(stream: OpenStream, prepared: Prepared, n_shards: int) -> int:
    """Learn from rows that the scaling has taken in, wherever they lie, and count the updates."""
    state, n_updates = stream.state, 0
    for machine, counts in enumerate(state.counts):
        epochs = Epochs(prepared, state, machine, stream.stream.selection, n_shards)
        if stream.stream.forgets and counts.any():
            counts[:] = max(prepared.rows.each(_doubted, epochs.learner, counts), key=itemgetter(LEAD))
            if counts[LEAD] >= DOUBT:
                state.restart_average(machine)
        n_updates += sum(epochs.run(1))
    return n_updates
