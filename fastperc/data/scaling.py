"""Keeping wild cells, such as a placeholder of -9999, from setting a column's scale or ruling a fit.

A column's bulk is at least 85% of its weight, and reaches from the median to its edge. Cells are wild if they lie
ten times as far out, with nothing between: a heavy tail has no such gap. Their rows get a weight so small that the
cell pulls like an ordinary one. X is not changed.
"""

from typing import NamedTuple

import numpy as np

from fastperc.data.moments import Moments, Survey, measure, survey
from fastperc.data.rows import BLOCK_ENTRIES, Partition, Rows, SomeRows
from fastperc.kernels.data.moments import BULK, FEWEST_CELLS, NEARLY_FULL, WILD

GAP = 10
MOSTLY = 0.75  # the share of one value that makes a column a flag
MOST_OF_ENTRIES = 0.3  # that can be wild, of the cells that are not zero, nor the value that a column mostly has
SAMPLE_ROWS = 64, 1024, 16_384  # a small sample clears most suspects, and a larger one the heavy tails


class Fences(NamedTuple):
    """Of the columns that hold wild cells: those farther than `reach` from `centre`."""

    columns: np.ndarray
    centre: np.ndarray
    spread: np.ndarray  # the root mean square distance of the bulk
    reach: np.ndarray
    zero_counts: np.ndarray  # whether a zero is a value, and not just the lack of one

    def only(self, kept: np.ndarray) -> "Fences":
        return Fences._make(part[kept] for part in self)

    def factors(self, cells: np.ndarray) -> np.ndarray:
        """For `cells` (rows, columns): 1, or what shrinks a wild one to the spread."""
        distance = abs(cells - self.centre)
        wild = (distance > self.reach) & (self.zero_counts | (cells != 0))
        return np.divide(self.spread, distance, out=np.ones(cells.shape), where=wild)


class Verdict(NamedTuple):
    """On each of some suspects."""

    fences: Fences
    has_gap: np.ndarray
    is_sure: np.ndarray  # whether the sample had enough cells to tell


def _cells(partition: Partition, picks: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if partition.is_sparse:
        return partition.take(picks)[:, columns].toarray()
    return partition.X[picks[:, None], columns].astype(np.float64)


def _sample(partition: Partition, share: float, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells and weights of a share of the active rows."""
    picks = partition.spread_picks(share)
    return _cells(partition, picks, columns), partition.weight[picks] if partition.weight.size else np.ones(picks.size)


def _sample_all(rows: Rows, share: float, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cells, weight = map(np.concatenate, zip(*rows.each(_sample, share, columns), strict=True))
    return cells, weight


def _in_order(values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both (columns, rows), sorted by value. Values of no weight become the least."""
    values = np.where(weight > 0, values, -np.inf)
    if weight.dtype == bool:  # equal weights need not be carried along, which takes five times as long
        values.sort(axis=1)
        return values, values > -np.inf
    order = values.argsort(axis=1) + np.arange(0, values.size, values.shape[1])[:, None]
    return values.take(order), weight.take(order)


def _from_median(cells: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For both (columns, rows): the medians (columns, 1), and the distances from them in order, with their weights."""
    cells, weight = _in_order(cells, weight)
    below = weight.cumsum(axis=1)
    median = cells[np.arange(len(cells)), (below >= below[:, -1:] / 2).argmax(axis=1), None]
    distance, weight = _in_order(abs(cells - median), weight)
    return median, np.maximum(distance, 0), weight


def _judge(cells: np.ndarray, weight: np.ndarray, found: Survey, zero_counts: np.ndarray, slack: float) -> Verdict:
    """From a sample (columns, rows) of the suspects, in which wild cells may be `slack` times as common."""
    counted = zero_counts[:, None] | (cells != 0)
    counted[:, 0] |= ~counted.any(axis=1)
    weight = weight > 0 if weight.min() == weight.max() else weight
    most_wild = (1 - BULK) * weight.sum()
    median, distance, weight = _from_median(cells, weight * counted)

    # Beside zeros, a cell is judged by the usual size of an entry: a rare 2 among ones is not wild.
    usual_size = abs(median) * ~zero_counts[:, None]
    edge = np.maximum(distance, usual_size)
    # A value that fills most of a column is like a zero, as in a standardised flag: the other cells make the bulk.
    tied = edge <= GAP * found.moments.rounding * abs(median)
    weight = weight * ~(tied & ((weight * tied).sum(axis=1) > MOSTLY * weight.sum(axis=1))[:, None])

    within = weight.cumsum(axis=1)
    leaves_few = within[:, -1:] - within <= slack * np.minimum(most_wild, MOST_OF_ENTRIES * within[:, -1:])
    next_out = np.column_stack([distance[:, 1:], abs(found.extremes(found.suspects).T - median).max(axis=1)])
    gap = leaves_few & (next_out > GAP * edge)
    last = np.arange(len(cells)), gap.argmax(axis=1)
    square = (weight * distance**2).sum(axis=1, where=distance <= distance[last][:, None]) / within[last].clip(1e-300)
    spread = np.sqrt(square + usual_size[:, 0] ** 2)
    fences = Fences(found.suspects, median[:, 0], spread, GAP * edge[last], zero_counts)
    return Verdict(fences, gap[last], np.count_nonzero(weight, axis=1) >= FEWEST_CELLS)


def _sizes_leap(cells: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    """For a sample (columns, rows): whether the sizes of its non-zero cells leave room for a gap. It takes one sort.

    Beside zeros, the bulk's edge is at least its median. So its cells are at most 2 edges in size, wild ones over 9.
    """
    sizes = np.sort(np.column_stack([abs(cells), abs(extremes).max(axis=0)]), axis=1)
    return ((sizes[:, 1:] > (GAP - 1) / 2 * sizes[:, :-1]) & (sizes[:, :-1] > 0)).any(axis=1)


def _find_fences(rows: Rows, found: Survey) -> Fences | None:
    """Look closer at the suspects of a survey of `rows`, on samples of bounded size."""
    if not found.suspects.size:
        return None
    n_rows, table = rows.n_active(), found.moments.table
    density = table[0, found.suspects] / table[0, -1]
    open_cases = density * min(n_rows, SAMPLE_ROWS[-1]) >= FEWEST_CELLS
    for size in SAMPLE_ROWS:
        is_last = size >= min(n_rows, SAMPLE_ROWS[-1])
        judged = np.flatnonzero(open_cases & (is_last or density * size >= SAMPLE_ROWS[0] / 2))
        if not judged.size:
            continue
        columns, zero_counts = found.suspects[judged], density[judged] >= NEARLY_FULL
        share = min(size, max(SAMPLE_ROWS[0], BLOCK_ENTRIES // columns.size)) / n_rows
        cells, weight = _sample_all(rows, share, columns)
        cells = cells.T.copy()
        if size > SAMPLE_ROWS[0] and not zero_counts.all():
            open_cases[judged] = kept = zero_counts | _sizes_leap(cells, found.extremes(columns))
            judged, columns, zero_counts, cells = judged[kept], columns[kept], zero_counts[kept], cells[kept]
            if not judged.size:
                continue
        suspects = found._replace(suspects=columns)
        fences, has_gap, is_sure = _judge(cells, weight, suspects, zero_counts, 1 if is_last else 2)
        open_cases[judged] = np.where(is_sure, has_gap, size == SAMPLE_ROWS[0])  # a very rare flag is let go
        if is_last:
            has_gap &= is_sure
            return fences.only(has_gap) if has_gap.any() else None
    return None


def _pieces(partition: Partition, fences: Fences) -> list[np.ndarray]:
    size = min(partition.block_rows(), 1 + BLOCK_ENTRIES // fences.columns.size)
    return [np.arange(start, min(start + size, partition.n_rows)) for start in range(0, partition.n_rows, size)]


def _damped(partition: Partition, fences: Fences, power: int) -> Partition:
    pieces = _pieces(partition, fences)
    factors = np.concatenate([fences.factors(_cells(partition, piece, fences.columns)).min(axis=1) for piece in pieces])
    return partition.with_targets(partition.y, partition.weights() * np.maximum(factors**power, 1e-308))


def damp(rows: SomeRows, fences: Fences, power: int) -> SomeRows:
    """The rows, each weighted down by the factor of its wildest cell to this power."""
    return rows.derive(_damped, fences, power)


def _n_classes(partition: Partition) -> int:
    """0 unless y holds numbered labels."""
    return int(partition.y.max()) + 1 if partition.y.dtype == np.int32 and partition.y.ndim == 1 else 0


def _wild_surplus(partition: Partition, fences: Fences, n_classes: int) -> np.ndarray:
    """(classes, columns): the weight of the wild cells less that of the others."""
    surplus, weight = np.zeros((n_classes, fences.columns.size)), partition.weights()
    for piece in _pieces(partition, fences):
        row, column = np.nonzero(fences.factors(_cells(partition, piece, fences.columns)) < 1)
        np.add.at(surplus, (partition.y[piece[row]], column), 2 * weight[piece[row]])
    return surplus - np.bincount(partition.y, weight, n_classes)[:, None]


def _without_marks(rows: Rows, fences: Fences) -> Fences | None:
    """Far cells that most rows of a class have are what marks that class."""
    if n_classes := max(rows.each(_n_classes)):
        fences = fences.only((np.sum(rows.each(_wild_surplus, fences, n_classes), axis=0) <= 0).all(axis=0))
    return fences if fences.columns.size else None


def _fences_from(earlier: Moments, found: Survey, rows: Rows) -> Fences | None:
    """Around the earlier rows of a stream, for the columns in which the surveyed ones reach beyond."""
    (mean, variance), density = earlier.mean_and_variance(), earlier.density
    zero_counts = density >= NEARLY_FULL
    centre = mean * zero_counts
    spread = np.sqrt(np.where(zero_counts, variance, (variance + mean**2) / (density + 1e-300)))
    (below, above), shift = found.reaches, found.origin - centre
    is_far = np.maximum(below - shift, above + shift) > WILD * spread
    if not np.count_nonzero(is_far):
        return None
    is_far &= (spread > 0) & (earlier.table[0, :-1] >= FEWEST_CELLS * rows.mean_weight())
    if is_far.any() and (n_rows := rows.n_active()) >= FEWEST_CELLS:  # a standardised flag is far out whenever it is on
        cells, _ = _sample_all(rows, SAMPLE_ROWS[0] / n_rows, np.flatnonzero(is_far))
        usual = np.median(cells, axis=0)
        is_far[is_far] = (
            ((cells == usual).mean(axis=0) <= MOSTLY) | (usual == 0) | (abs(usual - centre[is_far]) > spread[is_far])
        )
    # Pulling at three times the spread, a few wild cells widen it little; a column that has moved soon takes it along.
    fences = Fences(np.arange(centre.size), centre, 3 * spread, WILD * spread, zero_counts)
    return fences.only(is_far) if is_far.any() else None


def fences_for(rows: Rows, found: Survey, earlier: Moments | None) -> Fences | None:
    """From a survey of `rows`. The `earlier` rows of a stream judge a batch that does not outweigh them."""
    if earlier and 2 * earlier.total_weight >= found.moments.total_weight:
        return _fences_from(earlier, found, rows)
    fences = _find_fences(rows, found)
    return fences and _without_marks(rows, fences)


def tame(rows: SomeRows, power: int, earlier: Moments | None = None) -> tuple[SomeRows, Moments]:
    """The rows with those that hold wild cells weighted down, and moments that such cells do not pull.

    `power` is 1 for a loss that grows linearly with a cell, and 2 for squared error. The moments are those of the
    rows at power 2. Rows without wild cells come back as the same object, after one pass. Labels, if any, should be
    numbered already. Raises where X holds NaN or infinity, in a row of weight zero too.

    In a stream, the moments cover the `earlier` rows too.
    """
    found = survey(rows, earlier)
    if not (fences := fences_for(rows, found, earlier)):
        return rows, found.moments
    squared = damp(rows, fences, 2)
    moments = measure(squared, earlier)
    if rows.is_sparse:  # a density of 1 promises that every row stores the column, however little that row weighs
        counts, gappy = moments.table[0, :-1], found.moments.density < 1
        counts[gappy] = np.minimum(counts[gappy], moments.total_weight * (1 - 2.0**-52))
    return squared if power == 2 else damp(rows, fences, power), moments
