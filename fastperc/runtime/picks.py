"""An epoch's picks in bounded pieces, each with a block that holds its rows."""

from collections.abc import Iterator

import numpy as np

from fastperc.kernels.rows import Block
from fastperc.kernels.sampling import pick_rows
from fastperc.runtime.rows import Partition

CALL_WORK = 1 << 24  # in one compiled call: some milliseconds
CALL_ROWS = 1 << 16  # the most picks that are held at once

Order = tuple[int, int, int]  # seed, epoch, selection


def picked_blocks(
    partition: Partition, order: Order, effort: float, part: int = 0, n_parts: int = 1
) -> Iterator[tuple[Block, np.ndarray]]:
    """Blocks and the rows picked in each, for one of `n_parts` equal parts of an epoch over the active rows."""
    seed, epoch, selection = order
    active = partition.active()
    n_rows = active.size or partition.n_active()
    start, stop = n_rows * part // n_parts, n_rows * (part + 1) // n_parts
    size = min(CALL_ROWS, 1 + int(CALL_WORK * partition.n_rows / (partition.n_entries * effort)))
    if not partition.direct:
        size = min(size, partition.block_rows())
    for first in range(start, stop, size):
        picks = np.empty(min(size, stop - first), np.intp)
        pick_rows(seed, epoch, first, n_rows, selection, picks)
        yield partition.select(active[picks] if active.size else picks)
