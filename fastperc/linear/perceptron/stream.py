"""Learning from a stream of batches, at a cost that follows their entries and not the size of the model."""

from itertools import islice
from operator import itemgetter
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse

from fastperc.kernels.moments import FEWEST_CELLS
from fastperc.kernels.perceptron import Learner
from fastperc.kernels.perceptron_stream import DOUBT, LEAD, Stream, doubt_average, learn_batch
from fastperc.kernels.rows import Csr
from fastperc.kernels.sampling import RANDOM
from fastperc.linear.perceptron.epochs import run_epochs
from fastperc.linear.perceptron.state import PerceptronState, Planes, Prepared
from fastperc.runtime.checks import open_features, refuse_values
from fastperc.runtime.picks import CALL_WORK, picked_blocks
from fastperc.runtime.rows import NO_ROWS, NO_WEIGHT, Partition, Rows, for_kernels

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
        centred = np.zeros(state.moments.n_columns + 1 if is_sparse else 1, np.intp)
        if is_sparse:
            columns = state.centred()
            centred[: columns.size], centred[-1] = columns, columns.size
        staged, scores = state.scratch(is_sparse)
        arrays = state.watch, state.counts, centred, staged, scores if state.joint else None
        self.stream = Stream(*arrays, state.row_weight, bool(state.standardize), keep == "auto", state.seed, selection)
        self._held = tuple(state.units()), tuple(self.stream)
        self._scratch = np.empty(1, np.intp), np.empty(1)
        self._labels = dict(zip(classes.tolist(), np.arange(len(classes), dtype=np.int32)[:, None], strict=True))
        self._coef = NO_WEIGHT

    @staticmethod
    def suits(rows: Rows, state: PerceptronState) -> TypeGuard[Partition]:
        """Whether one call of the kernel can learn these rows, judging their cells by the earlier ones."""
        if type(rows) is not Partition or rows.n_entries * len(state.weights) > CALL_WORK:
            return False
        return rows.n_rows < FEWEST_CELLS or rows.n_active() <= 2 * state.moments.total_weight / state.row_weight

    def _learn(self, X: Any, y: np.ndarray, weight: np.ndarray, active: np.ndarray, scratch: tuple) -> int:
        n_updates = learn_batch(X, y, weight, active, self._held, scratch)
        if n_updates < 0:
            refuse_values(X)
        return n_updates

    def learn(self, rows: Partition) -> int:
        """Learn from rows that suit, and count the updates."""
        scratch = np.empty(rows.n_rows, np.intp), np.empty(rows.n_rows)
        return self._learn(*rows.block(0, rows.n_rows), rows.active(), scratch)

    def learn_one(self, estimator: Any, X: Any, y: Any) -> int | None:
        """The short way for one row like those before, with a known label. Returns None for any other batch."""
        try:
            (label,) = y.tolist() if type(y) is np.ndarray and y.size == 1 else y if type(y) is list else []
            number = self._labels[label]
        except (ValueError, KeyError, TypeError):
            return None
        if not (type(X) in _CSR_TYPES if self.is_sparse else type(X) is np.ndarray):
            return None
        X = open_features(X, estimator)
        if X.shape[0] != 1:
            return None
        return self._learn(X if type(X) is Csr else for_kernels(X), number, NO_WEIGHT, NO_ROWS, self._scratch)

    def planes(self) -> Planes:
        return self.state.planes(self.averaged)

    def planes_for(self, X: Any) -> Planes | None:
        """Planes that are right only in the columns that X stores; None unless those are few."""
        n_columns, centred = self.state.moments.n_columns, self.stream.centred
        if not (self.is_sparse and type(X) in _CSR_TYPES and X.indices.size < n_columns):
            return None
        if not self._coef.size:
            self._coef = np.zeros((n_columns, len(self.state.weights)))
        return self.state.export(self.averaged, None, (X.indices.astype(np.intp), centred[: centred[-1]]), self._coef)


def _doubted(partition: Partition, learner: Learner, counts: np.ndarray) -> np.ndarray:
    """A machine's `counts` after a test of its average on these rows."""
    counts = counts.copy()
    for block, picks in islice(picked_blocks(partition, (0, 0, RANDOM), 1), 1):
        doubt_average(tuple(block), picks, tuple(learner), counts)
    return counts


def learn_large_batch(stream: OpenStream, prepared: Prepared, n_shards: int) -> int:
    """Learn from rows that the scaling has taken in, wherever they lie, and count the updates."""
    state, n_updates = stream.state, 0
    for machine, counts in enumerate(state.counts):
        learner = state.learner(machine, prepared)
        if stream.stream.forgets and counts.any():
            counts[:] = max(prepared.rows.each(_doubted, learner, counts), key=itemgetter(LEAD))
            if counts[LEAD] >= DOUBT:
                state.restart_average(machine)
        n_updates += sum(run_epochs(prepared.rows, state, machine, learner, stream.stream.selection, n_shards, 1)[0])
    return n_updates
