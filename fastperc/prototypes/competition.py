"""The steps of competitive learning, which also places the centres of radial basis functions.

Weights count in rows here: a typical one is 1.
"""

import numpy as np

from fastperc.kernels.distances import ROWS
from fastperc.kernels.prototypes import compete, spread_out
from fastperc.kernels.sampling import SHUFFLE
from fastperc.prototypes.units import Units
from fastperc.runtime.picks import CALL_WORK, picked_blocks
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import Partition
from fastperc.runtime.targets import class_totals

SAMPLE_ROWS, FAR_ROWS = 1024, 32  # the fewest among which units start, and the farthest, which join those
FEWEST_PICKS, PICKS_PER_UNIT = 2000, 20  # what an epoch of competition needs; more rows are left to the batch rule


def _distinct(rows: Partition, candidates: np.ndarray, wanted: int) -> np.ndarray:
    """The numbers of the distinct rows among the first of `candidates`: `wanted` or more, if there are as many."""
    found: dict[bytes, int] = {}
    step = max(wanted, SAMPLE_ROWS)
    for first in range(0, candidates.size, step):
        some = candidates[first : first + step]
        points = np.ascontiguousarray(rows.take(some) + 0.0)  # which turns -0.0 into 0.0
        found.update(zip(points.view(f"V{points[0].nbytes}")[:, 0].tolist(), some.tolist(), strict=True))
        if len(found) >= wanted:
            break
    return np.fromiter(found.values(), np.intp)


def _far_apart(sample: Units, mass: np.ndarray, n_units: int, rng: np.random.Generator) -> np.ndarray:
    """The numbers of `n_units` of the sample, by greedy k-means++."""
    draws, chosen = np.sort(rng.random((n_units, ROWS)), axis=1), np.empty(n_units, np.intp)
    closest, size = np.full(mass.size, 1e100), 1 + 8 * CALL_WORK // sample.columns.size
    for first in range(0, n_units, size):
        spread_out(sample.book, sample.scratch(), mass, closest, draws[first:], chosen[first : first + size])
    return chosen


def seed_units(rows: Partition, n_units: int, scale: np.ndarray | None, seed: int) -> Units:
    """Units on rows that lie far apart. Too few distinct rows give fewer units."""
    rng, weight = np.random.default_rng(seed), rows.weight if rows.weight.size else np.broadcast_to(1.0, rows.n_rows)
    if rows.weight.size:  # the heavier, the earlier
        active = np.flatnonzero(weight)
        candidates = active[np.argsort(np.log(rng.standard_exponential(active.size)) - np.log(weight[active]))]
    elif rows.n_rows < 32 * SAMPLE_ROWS:
        candidates = rng.permutation(rows.n_rows)
    else:  # all the rows follow, in case too few of those drawn differ
        candidates = np.append(rng.integers(rows.n_rows, size=8 * (SAMPLE_ROWS + n_units)), np.arange(rows.n_rows))
    sample = _distinct(rows, candidates, 4 * n_units)
    mass = weight[sample]
    if SAMPLE_ROWS < candidates.size < 16 * SAMPLE_ROWS:
        # A few far rows can hold most of the inertia. Competition would not reach them, as the batch rule does.
        middle = Units(np.average(rows.take(sample), axis=0, weights=mass)[None], rows.dtype, scale)
        farthest = np.argpartition(middle.nearest_to(rows)["square"] * weight, -FAR_ROWS)[-FAR_ROWS:]
        missed = np.setdiff1d(_distinct(rows, np.append(farthest, sample), rows.n_rows), sample)
        sample, mass = np.append(sample, missed), np.append(mass, weight[missed] * sample.size / candidates.size)
    points = rows.take(sample)
    if sample.size > n_units:
        points = points[_far_apart(Units(points, rows.dtype, scale), mass, n_units, rng)]
    return Units(points, rows.dtype, scale)


def run_epoch(rows: Partition, units: Units, wins: np.ndarray, seed: int, epoch: int, n_parts: int = 1) -> None:
    """Show each row once, in random order, or only the first of `n_parts` of them."""
    scratch = units.scratch()
    for block, picks in picked_blocks(rows, (seed, epoch, SHUFFLE), 16 * units.effort, 0, n_parts):
        compete(block.X, block.weight, picks, units.book, scratch, wins)


def revive(rows: Partition, units: Units, wins: np.ndarray, dead: np.ndarray) -> bool:
    """Move the units `dead` onto the rows that are served worst. Returns whether any row had room for one."""
    squares = units.nearest_to(rows)["square"] * rows.weights()
    worst = _distinct(rows, np.argsort(-squares, kind="stable")[: np.count_nonzero(squares)], dead.size)[: dead.size]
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
    wins, n_parts = np.zeros(units.n_units), rows.n_active() // max(FEWEST_PICKS, PICKS_PER_UNIT * units.n_units)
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
