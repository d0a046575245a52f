"""The steps of competitive learning, which also places the centres of radial basis functions.

Weights count in rows here: a typical one is 1.
"""

import numpy as np

from fastperc.data.picks import picked_blocks
from fastperc.data.rows import Partition
from fastperc.data.targets import class_totals
from fastperc.kernels.data.sampling import SHUFFLE
from fastperc.kernels.prototypes.learning import compete
from fastperc.prototypes.seeding import distinct
from fastperc.prototypes.units import Units
from fastperc.runtime.progress import Progress

FEWEST_PICKS, PICKS_PER_UNIT = 2000, 20  # what an epoch of competition needs; more rows are left to the batch rule
PICKED_ENTRIES = 1 << 17  # long rows get fewer picks, since a pick sweeps the units column by column


def run_epoch(rows: Partition, units: Units, wins: np.ndarray, seed: int, epoch: int, n_parts: int = 1) -> None:
    """Show each row once, in random order, or only the first of `n_parts` of them."""
    scratch = units.scratch()
    for block, picks in picked_blocks(rows, (seed, epoch, SHUFFLE), 16 * units.effort, 0, n_parts):
        compete(block.X, block.weight, picks, units.book, scratch, wins)


def revive(rows: Partition, units: Units, wins: np.ndarray, dead: np.ndarray) -> bool:
    """Move the units `dead` onto the rows that are served worst. Returns whether any row had room for one."""
    squares = units.nearest_to(rows)["square"] * rows.weights()
    worst = distinct(rows, np.argsort(-squares, kind="stable")[: np.count_nonzero(squares)], dead.size)[: dead.size]
    units.place(dead[: worst.size], rows.take(worst))
    wins[dead[: worst.size]] = 0
    return worst.size > 0


def _batch_epoch(rows: Partition, units: Units, wins: np.ndarray) -> None:
    """Move each unit to the mean of the rows that it wins."""
    sums = units.sums_won(rows)
    won = np.flatnonzero(sums[:, -1])
    units.place_at_means(won, sums[won])
    wins += sums[:, -1]


def train_units(
    rows: Partition, units: Units, max_iter: int, seed: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Run the epochs, and leave every unit the nearest to some row. Returns the units' wins and `nearest_to(rows)`."""
    n_picks = max(min(FEWEST_PICKS, PICKED_ENTRIES // rows.n_columns), PICKS_PER_UNIT * units.n_units)
    wins, n_parts = np.zeros(units.n_units), rows.n_active() // n_picks
    is_large = n_parts > 2
    for epoch in range(max_iter if is_large else 0):
        run_epoch(rows, units, wins, seed, epoch, n_parts)
    for epoch in range(max_iter):
        before, start = wins.copy(), units.columns.copy()
        if is_large:
            _batch_epoch(rows, units, wins)
        else:
            run_epoch(rows, units, wins, seed, epoch)
        if (wins == before).any():
            revive(rows, units, wins, np.flatnonzero(wins == before))
        progress.advance(1, float(np.abs(units.columns - start).max()) * units.step)
    nearest = units.nearest_to(rows)
    # Each revival lowers the sum of squares, so this ends; the bound is for ties in rounding.
    for _ in range(units.n_units):
        dead = np.flatnonzero(class_totals(rows.with_targets(nearest["unit"], rows.weight), units.n_units) == 0)
        if not (dead.size and revive(rows, units, wins, dead)):
            break
        nearest = units.nearest_to(rows)
    return wins, nearest
