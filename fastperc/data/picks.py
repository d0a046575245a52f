"""An epoch's picks in bounded pieces, each with a block that holds its rows."""

from collections.abc import Iterator

import numpy as np

from fastperc.data.rows import Partition
from fastperc.kernels.data.sampling import RANDOM, SWEEP, keep_wanted, pick_rows
from fastperc.kernels.rows import Block

CALL_WORK = 1 << 24  # in one compiled call: some milliseconds
CALL_ROWS = 1 << 16  # the most picks that are held at once
MANY_ROWS = 1 << 20  # beyond these, looking up the page of a random row takes longer than reading it

Order = tuple[int, int, int]  # seed, epoch, selection


class Picker:
    """Picks among a partition's active rows. `effort` is the work for each entry of a picked row."""

    def __init__(self, partition: Partition, effort: float) -> None:
        self.partition, self.active = partition, partition.active()
        self.n_picks = self.active.size or partition.n_active()  # of an epoch
        self.size = min(CALL_ROWS, 1 + int(CALL_WORK * partition.n_rows / (partition.n_entries * effort)))
        self.wanted: np.ndarray | None = None  # by row; the picks of other rows are left out
        if not partition.direct:
            self.size = min(self.size, partition.block_rows())

    def blocks(self, order: Order, start: int, stop: int) -> Iterator[tuple[Block, np.ndarray]]:
        """Blocks and the rows picked in each, for an epoch's picks from number `start` to `stop`."""
        seed, epoch, selection = order
        if selection == RANDOM and self.n_picks > MANY_ROWS:
            selection = SWEEP
        for first in range(start, stop, self.size):
            picks = np.empty(min(self.size, stop - first), np.intp)
            pick_rows(seed, epoch, first, self.n_picks, selection, picks)
            picks = self.active[picks] if self.active.size else picks
            yield self.partition.select(picks if self.wanted is None else picks[: keep_wanted(picks, self.wanted)])


def picked_blocks(
    partition: Partition, order: Order, effort: float, part: int = 0, n_parts: int = 1
) -> Iterator[tuple[Block, np.ndarray]]:
    """Blocks and the rows picked in each, for one of `n_parts` equal parts of an epoch over the active rows."""
    picker = Picker(partition, effort)
    return picker.blocks(order, picker.n_picks * part // n_parts, picker.n_picks * (part + 1) // n_parts)
