"""The steps of competitive learning, which also places the centres of radial basis functions."""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from fastperc.kernels.prototypes import compete
from fastperc.kernels.sampling import SHUFFLE
from fastperc.prototypes.units import Units
from fastperc.runtime.picks import picked_blocks
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import Partition


def _distinct(rows: Partition, candidates: np.ndarray, wanted: int) -> np.ndarray:
    """The distinct rows among the first of `candidates`: `wanted` or more of them, if there are as many."""
    found: dict[bytes, np.ndarray] = {}
    step = max(wanted, 1024)
    for first in range(0, candidates.size, step):
        for point in rows.take(candidates[first : first + step]) + 0.0:  # which turns -0.0 into 0.0
            found.setdefault(point.tobytes(), point)
        if len(found) >= wanted:
            break
    return np.array(list(found.values()))


def seed_units(rows: Partition, n_units: int, exactly: bool, scale: np.ndarray | float, seed: int) -> Units:
    """Units on rows that lie far apart (k-means++ on a sample). Unless `exactly`, too few rows give fewer units."""
    candidates = np.flatnonzero(rows.weights())
    sample = _distinct(rows, np.random.default_rng(seed).permutation(candidates), 4 * n_units)
    if len(sample) <= n_units:
        if exactly and len(sample) < n_units:
            raise ValueError(
                f"n_units={n_units} is more than the {len(sample)} distinct rows of X (n_samples={rows.n_rows})."
            )
        return Units(sample, rows.dtype, scale)
    _, chosen = kmeans_plusplus((sample - sample.mean(axis=0)) * scale, n_units, random_state=seed)
    return Units(sample[chosen], rows.dtype, scale)


def run_epoch(rows: Partition, units: Units, wins: np.ndarray, seed: int, epoch: int) -> None:
    """Show each row once, in random order."""
    book = units.codebook()
    for block, picks in picked_blocks(rows, (seed, epoch, SHUFFLE), units.effort):
        compete(block.X, picks, book, wins)


def revive(rows: Partition, units: Units, wins: np.ndarray, dead: np.ndarray) -> bool:
    """Move the units `dead` onto the rows that are served worst. Returns whether any row had room for one."""
    squares = units.nearest_to(rows)["square"] * (rows.weights() > 0)
    worst = np.argsort(-squares, kind="stable")[: np.count_nonzero(squares)]
    points = _distinct(rows, worst, dead.size)[: dead.size]
    if len(points):
        units.place(dead[: len(points)], points)
        wins[dead[: len(points)]] = 0
    return len(points) > 0


def train_units(rows: Partition, units: Units, max_iter: int, seed: int, progress: Progress) -> np.ndarray:
    """Run the epochs, and leave every unit the nearest to some row. Returns each unit's count of wins."""
    wins = np.zeros(units.n_units, np.int64)
    for epoch in range(max_iter):
        before, start = wins.copy(), units.columns.copy()
        run_epoch(rows, units, wins, seed, epoch)
        if (wins == before).any():
            revive(rows, units, wins, np.flatnonzero(wins == before))
        progress.advance(1, float(np.abs(units.columns - start).max()))
    # Each revival lowers the sum of squares, so this ends; the bound is for ties in rounding.
    for _ in range(units.n_units):
        dead = np.flatnonzero(np.bincount(units.nearest_to(rows)["unit"], rows.weights(), units.n_units) == 0)
        if not (dead.size and revive(rows, units, wins, dead)):
            break
    return wins
