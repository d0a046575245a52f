"""Rows on a Dask cluster. Partitions stay on the workers; arguments go out and small results come back.

Every partition is the result of tasks, never scattered data, so Dask can rebuild it when a worker dies.
"""

import pickle
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeVar, final

import cloudpickle
import dask
import dask.array as da
import numpy as np
from distributed import get_client

from fastperc.data.checks import check_features, local_rows
from fastperc.data.rows import Partition, Rows, joined
from fastperc.kernels.simd.memory import aligned_copy
from fastperc.runtime.threads import add

Result = TypeVar("Result")
Call = tuple[bytes, tuple[bytes, ...]]

MOST_SOURCES = 32  # of a partition that is dealt anew
UNEVEN = 0.05  # the share of rows that would have to move for all partitions to have the same mix of classes


def _pack(function: Callable[..., Any], args: tuple) -> Call:
    """One opaque argument, which Dask need not search for futures, with the arrays kept apart."""
    buffers: list[pickle.PickleBuffer] = []
    call = cloudpickle.dumps((function, args), protocol=5, buffer_callback=buffers.append)
    return call, tuple(buffer.raw().tobytes() for buffer in buffers)


def _apply(partition: Partition, call: Call) -> Any:
    function, args = pickle.loads(call[0], buffers=[aligned_copy(np.frombuffer(raw, np.uint8)) for raw in call[1]])
    return function(partition, *args)


def _answer(partition: Partition, call: Call) -> bytes:
    """Pickled by us, since the arrays that Dask delivers may be read-only."""
    return pickle.dumps(_apply(partition, call))


def _partition(X: np.ndarray, y: np.ndarray, weight: np.ndarray | None, shape: tuple[int, int]) -> Partition:
    if X.shape != shape:
        raise ValueError(f"A chunk of X has shape {X.shape}, but Dask declares {shape}: give map_blocks its chunks=.")
    # One thread each: the worker's own threads already run a partition on every core it was given.
    return local_rows(check_features(X), y, weight, n_jobs=1)


def _hand(partition: Partition, first: int, n_hands: int) -> Partition:
    picks = np.random.default_rng(0).permutation(partition.n_rows)[first::n_hands]
    if partition.is_sparse:
        return partition.only(picks)
    return Partition(partition.X[picks], partition.y[picks], partition.weights()[picks])


def _strata(partition: Partition, n_classes: int) -> np.ndarray:
    """The count of rows in each class, or for rescaled numbers in each of four ranges."""
    if partition.y.ndim == 1:
        return np.bincount(partition.y, minlength=n_classes)
    return np.bincount(np.digitize(partition.y[:, 0], [-0.6, 0.1, 0.8]), minlength=4)


@final
class ClusterRows(Rows):
    def __init__(self, partitions: list[Any], n_rows: int, n_columns: int, dtype: np.dtype) -> None:
        self.partitions, self.n_rows, self.n_columns, self.dtype = partitions, n_rows, n_columns, dtype

    def _map(self, runner: Callable[..., Any], function: Callable[..., Any], args: tuple) -> list[Any]:
        # Not as a keyword of `map`, which would make a large one a task with the keyword for its key, every time.
        return self.partitions[0].client.map(partial(runner, call=_pack(function, args)), self.partitions, pure=False)

    def each(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        answers = self.partitions[0].client.gather(self._map(_answer, function, args))
        return [pickle.loads(answer) for answer in answers]

    def derive(self, function: Callable[..., Partition], *args: Any) -> "ClusterRows":
        return ClusterRows(self._map(_apply, function, args), self.n_rows, self.n_columns, self.dtype)

    def sum(self, task: Callable[..., Result], *args: Any, effort: float = 1, result_size: int = 0) -> Result:
        return reduce(add, self.each(partial(Partition.sum, effort=effort, result_size=result_size), task, *args))

    def mixed(self, n_classes: int) -> Rows:
        counts = np.array(self.each(_strata, n_classes))
        even = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / self.n_rows
        # Class by class, since a rare class that is all in one place matters as much as a common one.
        if (abs(counts - even).sum(axis=0) / 2 <= UNEVEN * counts.sum(axis=0)).all():
            return self
        n_groups = -(-len(self.partitions) // MOST_SOURCES)
        dealt = []
        for group in (self.partitions[first::n_groups] for first in range(n_groups)):
            for player in range(len(group)):
                hands = [
                    dask.delayed(_hand)(source, (player + turn) % len(group), len(group))
                    for turn, source in enumerate(group)
                ]
                dealt.append(dask.delayed(joined)(hands))
        return ClusterRows(self.partitions[0].client.compute(dealt), self.n_rows, self.n_columns, self.dtype)


def _array(collection: Any, name: str) -> da.Array:
    if not isinstance(collection, da.Array):
        raise TypeError(f"{name} must be a Dask array: convert it with .to_dask_array(lengths=True).")
    return collection


def _sized(array: da.Array) -> da.Array:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def whole_rows(X: Any) -> da.Array:
    """X in chunks that each span all columns."""
    X = _array(X, "X")
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array, but X has {X.ndim} dimensions.")
    if not isinstance(X._meta, np.ndarray):
        raise TypeError(f"The chunks of a Dask array must be dense NumPy arrays, not {type(X._meta).__name__}.")
    X = _sized(X) if np.isnan(X.shape[1]) else X
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X


def _chunks_beside(X: da.Array, values: Any, name: str) -> list[Any]:
    if values is None or np.isscalar(values):
        return [values] * X.numblocks[0]
    values = _sized(_array(values, name)) if dask.is_dask_collection(values) else np.asarray(values)
    if values.shape[:1] != X.shape[:1]:
        raise ValueError(f"Inconsistent numbers of samples: X has {X.shape[0]} rows and {name} has {values.shape}.")
    chunks = X.chunks[0], *values.shape[1:]
    values = values.rechunk(chunks) if isinstance(values, da.Array) else da.from_array(values, chunks)
    return list(values.to_delayed().ravel())


def cluster_rows(X: da.Array, y: Any, sample_weight: Any) -> ClusterRows:
    """Load the chunks of X, which span whole rows, on the workers of the current client."""
    try:
        client = get_client()
    except ValueError:
        raise ValueError(
            "Training on a Dask array needs a cluster: start one with dask.distributed.Client()."
        ) from None
    X = _sized(X)
    if not X.shape[0]:
        raise ValueError("X has no rows.")
    targets, weights = _chunks_beside(X, y, "y"), _chunks_beside(X, sample_weight, "sample_weight")
    chunks = zip(X.to_delayed().ravel(), targets, weights, strict=True)
    partitions = [
        dask.delayed(_partition)(*chunk, (size, X.shape[1]))
        for chunk, size in zip(chunks, X.chunks[0], strict=True)
        if size
    ]
    dtype = check_features(np.zeros((1, 1), X.dtype)).dtype
    return ClusterRows(client.compute(partitions), X.shape[0], X.shape[1], dtype)


def _stack_chunk(task: Callable[..., np.ndarray], args: tuple, effort: float, empty: np.ndarray, X: np.ndarray) -> Any:
    return Partition(check_features(X)).stack(task, *args, effort=effort) if len(X) else empty


def lazy_stack(X: da.Array, task: Callable[..., np.ndarray], args: tuple, effort: float) -> da.Array:
    """`Partition.stack` for each chunk of X, as a lazy array."""
    empty = Partition(check_features(np.zeros((1, X.shape[1]), X.dtype))).stack(task, *args)[:0]
    shape = {"chunks": (X.chunks[0], empty.shape[1:])} if empty.ndim == 2 else {"drop_axis": 1}
    return X.map_blocks(partial(_stack_chunk, task, args, effort, empty), meta=empty, dtype=empty.dtype, **shape)
