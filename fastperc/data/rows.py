"""Training sees its data as blocks of rows, wherever they are.

Rows lie in one or more partitions, each in the memory of one process. A partition is cut into chunks, the tasks of
its threads, and a chunk into blocks, the bounded pieces that kernels get. All cuts depend on the data's shape alone
and results are added in a fixed order, so the number of threads never changes a bit.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, Self, TypeVar, final

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from fastperc.kernels.rows import Block, Csr
from fastperc.runtime.saved import FLOATS
from fastperc.runtime.threads import add, run_tasks, sum_tasks

Result = TypeVar("Result")
SomeRows = TypeVar("SomeRows", bound="Rows")

BLOCK_ENTRIES = 1 << 20  # the most entries of X that are converted at once
BLOCK_WORK = 1 << 27  # bounds the time between two looks at Ctrl-C; a unit of work is one entry read from memory
CHUNK_WORK = 1 << 19  # the least that pays for waking a thread
MAX_CHUNKS = 64
WHOLE_TILES = 16  # rows by which chunks and blocks are cut, so that no lanes of a convolution idle
STACKED_ROWS = 1 << 15  # with more, the allocator returns a block's arrays to the system, and each page costs a fault
GOLDEN_STEP = 0.6180339887498949  # the fractions of its multiples spread evenly, and suit no period of the data
NO_WEIGHT = np.empty(0)
NO_ROWS = np.empty(0, np.intp)
NO_RESULTS = np.empty((0, 0))


def working_dtype(dtype: np.dtype) -> np.dtype:
    """float32 for the dtypes it holds exactly, such as uint8 and float16, and float64 for the others."""
    if dtype in FLOATS:
        return dtype
    return FLOATS[not np.can_cast(dtype, np.float32)]


def power_of_two(most: int) -> int:
    """The largest up to `most`, but at least 1. Most counts of cores divide such a count of tasks."""
    return 1 << max(most.bit_length() - 1, 0)


def is_direct(X: np.ndarray) -> bool:
    """Whether kernels can read the array as it is."""
    flags = X.flags
    return X.dtype in FLOATS and flags.c_contiguous and flags.aligned


def read_only(array: np.ndarray) -> np.ndarray:
    """Numba compiles apart for writable and read-only arrays, so all input is passed as the latter."""
    view = array.view(np.ndarray)
    view.setflags(False)  # type: ignore[call-arg]  # naming `write` doubles the time of this function
    return view


def for_kernels(array: np.ndarray) -> np.ndarray:
    """`array` in floats and C order, copied only if it is not."""
    return read_only(array if is_direct(array) else np.array(array, working_dtype(array.dtype), order="C"))


def as_csr(X: Any) -> Csr:
    """A SciPy CSR matrix for the kernels."""
    indices, indptr = (read_only(np.ascontiguousarray(array)) for array in (X.indices, X.indptr))
    return Csr(for_kernels(X.data), indices, indptr, X.shape)


class _Bound(Block):
    """A block whose results have their place already, in those of all rows."""

    place: np.ndarray


def new_results(block: Block, n_columns: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Room for so many numbers for each row. If a task of `stack` returns the first that it got, nothing is copied."""
    shape = block.X.shape[0], n_columns
    if type(block) is _Bound:
        place = vars(block).pop("place", NO_RESULTS)
        if place.size == shape[0] * n_columns and place.dtype == dtype:
            return place.reshape(shape)
    return np.empty(shape, dtype)


class MadeRows(ABC):
    """Dense rows that are made when they are asked for. It passes for an array that kernels cannot read as it is."""

    shape: tuple[int, int]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @abstractmethod
    def __getitem__(self, rows: Any) -> np.ndarray: ...


class _Densifying(MadeRows):
    def __init__(self, matrix: Any) -> None:
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.matrix[rows].toarray()


class Rows(ABC):
    """The rows of X with their targets and weights."""

    n_rows: int
    n_columns: int
    dtype: np.dtype
    is_sparse = False

    @abstractmethod
    def each(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        """`function(partition, *args)` for each partition, run where it lies."""

    @abstractmethod
    def derive(self, function: Callable[..., "Partition"], *args: Any) -> Self:
        """The rows that `function(partition, *args)` returns for each partition. They stay where they are."""

    @abstractmethod
    def sum(self, task: Callable[..., Result], *args: Any, effort: float = 1, result_size: int = 0) -> Result:
        """The sum of `task(block, *args)` over all blocks.

        `effort` is the task's work for each entry of X, and `result_size` the count of numbers it returns.
        """

    def mixed(self, n_classes: int) -> "Rows":
        """The same rows, with the classes or targets spread evenly over the partitions."""
        return self

    def n_active(self) -> int:
        """The number of rows of positive weight."""
        return sum(self.each(lambda part: int(np.count_nonzero(part.weight)) if part.weight.size else part.n_rows))

    def total_weight(self) -> float:
        return sum(self.each(lambda part: part.weight.sum() if part.weight.size else part.n_rows))

    def mean_weight(self) -> float:
        return self.total_weight() / self.n_active()


@final
class Partition(Rows):
    """Rows in this process: an array, a memory map or a `Csr`. Arrays that are not direct convert block by block.

    `weight` is float64, or for a mere selection of rows boolean, which takes an eighth of the memory.
    """

    def __init__(self, X: Any, y: np.ndarray = NO_ROWS, weight: np.ndarray = NO_WEIGHT, n_jobs: int | None = 1) -> None:
        self.X, self.y, self.weight, self.n_jobs = X, y, weight, n_jobs
        self.n_rows, self.n_columns = X.shape
        self.is_sparse = type(X) is Csr
        if self.is_sparse:
            self.direct, self.dtype, self.n_entries = True, X.data.dtype, X.data.size + self.n_rows
        elif not isinstance(X, MadeRows) and is_direct(X):
            self.X, self.direct, self.dtype, self.n_entries = read_only(X), True, X.dtype, X.size
        else:
            self.direct, self.dtype, self.n_entries = False, working_dtype(X.dtype), X.size

    def __sizeof__(self) -> int:
        """Dask moves what it takes to be small."""
        return self.n_entries * self.dtype.itemsize

    def each(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        return [function(self, *args)]

    def derive(self, function: Callable[..., "Partition"], *args: Any) -> "Partition":
        return function(self, *args)

    def with_targets(self, y: np.ndarray, weight: np.ndarray) -> "Partition":
        other = object.__new__(Partition)  # `copy.copy` is slow enough to show in a one-row `partial_fit`
        other.__dict__ = self.__dict__ | {"y": y, "weight": weight}
        return other

    def active(self) -> np.ndarray:
        """The rows of positive weight, or `NO_ROWS` if that is all of them."""
        return np.flatnonzero(self.weight) if self.weight.size and not self.weight.all() else NO_ROWS

    def weights(self) -> np.ndarray:
        """The weight of each row, spelled out."""
        return self.weight if self.weight.size else np.ones(self.n_rows)

    def block(self, start: int, stop: int) -> Block:
        if self.direct and stop - start == self.n_rows and self.weight is NO_WEIGHT:
            return Block(self.X, self.y, self.weight)
        if self.is_sparse:
            X = self.X._replace(indptr=self.X.indptr[start : stop + 1], shape=(stop - start, self.n_columns))
        else:
            X = for_kernels(self.X[start:stop])
        return Block(X, self.y[start:stop], self.weight[start:stop].astype(np.float64, copy=False))

    def select(self, picks: np.ndarray) -> tuple[Block, np.ndarray]:
        """A block that holds the rows `picks`, at most `block_rows()` of them, and their positions in it."""
        if self.direct:
            return self.block(0, self.n_rows), picks
        return self.only(picks).block(0, picks.size), np.arange(picks.size)

    def select_active(self, picks: np.ndarray) -> tuple[Block, np.ndarray]:
        """`select` for rows of positive weight, which need no weights if these are a mere selection."""
        return (self.with_targets(self.y, NO_WEIGHT) if self.weight.dtype == bool else self).select(picks)

    def take(self, picks: Any) -> Any:
        """A float64 copy of some rows, as an array or a SciPy CSR array."""
        return self.matrix()[picks].astype(np.float64)

    def subset(self, picks: np.ndarray, weight: np.ndarray) -> "Partition":
        """The rows `picks` with new weights and no targets: a copy if few, else all rows with the rest at 0."""
        if picks.size * self.n_entries > 4 * BLOCK_ENTRIES * self.n_rows:
            spread = np.zeros(self.n_rows)
            spread[picks] = weight
            return self.with_targets(NO_ROWS, spread)
        return self.only(picks).with_targets(NO_ROWS, weight)

    def spread_picks(self, share: float) -> np.ndarray:
        """A share of the active rows, spread evenly."""
        active = self.active()
        n_rows = active.size or self.n_active()
        picks = np.arange(min(n_rows, math.ceil(share * n_rows)))
        if picks.size < n_rows:
            picks = (picks * GOLDEN_STEP % 1 * n_rows).astype(np.intp)
        return active[picks] if active.size else picks

    def thinned(self, share: float) -> "Partition":
        """A copy of the `spread_picks`, weighted to stand for all rows."""
        some = self.only(np.sort(self.spread_picks(share)))
        return some.with_targets(some.y, some.weights() / share)

    def only(self, picks: np.ndarray) -> "Partition":
        """A copy of the rows `picks`, with their targets and weights."""
        X = as_csr(self.matrix()[picks]) if self.is_sparse else for_kernels(self.X[picks])
        y, weight = (values[picks] if values.size else values for values in (self.y, self.weight))
        return Partition(X, y, weight.astype(np.float64, copy=False), self.n_jobs)

    def densified(self) -> "Partition":
        """The same rows as dense ones: a copy if that is small, and else made block by block."""
        if not self.is_sparse:
            return self
        X = _Densifying(self.matrix())
        return Partition(X[:] if X.size <= 8 * BLOCK_ENTRIES else X, self.y, self.weight, self.n_jobs)

    def as_csr(self) -> Csr:
        """The same rows as sparse ones."""
        if self.is_sparse:
            return self.X
        blocks = [sparse.csr_array(self.block(*span).X) for span in self.spans(0, self.n_rows)]
        return as_csr(sparse.vstack(blocks, format="csr"))

    def matrix(self) -> Any:
        """X as an array or a SciPy CSR array."""
        if not self.is_sparse:
            return self.X
        data, indices, indptr, shape = self.X  # perhaps a block of a larger matrix
        stored = slice(indptr[0], indptr[-1])
        return sparse.csr_array((data[stored], indices[stored], indptr - indptr[0]), shape)

    def block_rows(self, effort: float = 1, may_grow: bool = False) -> int:
        """Dense rows are cut alike whether or not they are converted, unless the cuts change no sum and `may_grow`."""
        most_entries = BLOCK_ENTRIES * (8 if self.is_sparse or (may_grow and self.direct) else 1)
        size = max(1, int(min(most_entries, BLOCK_WORK / effort) * self.n_rows / self.n_entries))
        return min(size, STACKED_ROWS) if may_grow else size

    def chunk_edges(self, effort: float = 1, result_size: int = 0) -> list[int]:
        """Where chunks start and stop."""
        n_tiles = -(-self.n_rows // WHOLE_TILES)
        most = min(MAX_CHUNKS, n_tiles, int(self.n_entries * effort / max(CHUNK_WORK, 8 * result_size)))
        n_chunks = power_of_two(most)
        return [min(n_tiles * chunk // n_chunks * WHOLE_TILES, self.n_rows) for chunk in range(n_chunks + 1)]

    def spans(self, start: int, stop: int, effort: float = 1, may_grow: bool = False) -> Iterator[tuple[int, int]]:
        """The rows from `start` to `stop`, cut into blocks."""
        size = self.block_rows(effort, may_grow)
        size -= size % WHOLE_TILES * (size > WHOLE_TILES)
        return ((first, min(first + size, stop)) for first in range(start, stop, size))

    def sum(self, task: Callable[..., Result], *args: Any, effort: float = 1, result_size: int = 0) -> Result:
        if self.n_entries * effort <= CHUNK_WORK:
            return task(self.block(0, self.n_rows), *args)
        edges = self.chunk_edges(effort, result_size)

        def sum_chunk(chunk: int) -> Result:
            spans = self.spans(edges[chunk], edges[chunk + 1], effort)
            return reduce(add, (task(self.block(*span), *args) for span in spans))

        return sum_tasks(sum_chunk, len(edges) - 1, self.n_jobs)

    def stack(self, task: Callable[..., np.ndarray], *args: Any, effort: float = 1) -> np.ndarray:
        """The results of `task(block, *args)`, which has an entry for each row, joined in order."""
        if self.n_entries * effort <= CHUNK_WORK:
            return task(self.block(0, self.n_rows), *args)
        first = task(self.block(0, 1), *args)
        result = np.empty((self.n_rows, *first.shape[1:]), first.dtype)
        edges = self.chunk_edges(effort)

        def fill_chunk(chunk: int) -> None:
            for start, stop in self.spans(edges[chunk], edges[chunk + 1], effort, may_grow=True):
                block = _Bound(*self.block(start, stop))
                block.place = result[start:stop]
                result[start:stop] = task(block, *args)

        run_tasks(fill_chunk, len(edges) - 1, self.n_jobs)
        return result


def joined(parts: Sequence[Partition]) -> Partition:
    """One after the other."""
    if len(parts) == 1:
        return parts[0]
    y, weight = np.concatenate([part.y for part in parts]), np.concatenate([part.weights() for part in parts])
    if any(part.is_sparse for part in parts):
        return Partition(as_csr(sparse.vstack([sparse.csr_array(part.matrix()) for part in parts])), y, weight)
    return Partition(np.concatenate([part.X for part in parts]), y, weight)
