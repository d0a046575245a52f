"""A bounded sample of the rows, cut into folds, on which settings can be tried.

Rows are told apart by a fingerprint of their rescaled values. So the sample and its folds do not depend on the order
of the rows, the units of the columns, or the partitions that hold them.
"""

from typing import NamedTuple

import numpy as np

from fastperc.data.copies import fingerprint_direction, is_coarse
from fastperc.data.rows import GOLDEN_STEP, Partition, Rows, joined
from fastperc.data.targets import class_totals
from fastperc.kernels.rows import Block, Csr
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling
from fastperc.runtime.pieces import each_piece

CLASS_ROWS = 300  # a class is thinned out no further than this, where the size of the sample allows
FAR = 10  # for a rescaled target


class Sample(NamedTuple):
    rows: Partition  # by class, and then by fingerprint
    groups: np.ndarray  # rows that must share a fold have one number; these rise from 0
    n_distinct: int
    rarity: float  # how many times fewer than a tenth of all rows lie outside the commonest class; at least 1

    @property
    def n_telling(self) -> int:
        """The count of rows; but where nearly all are of one class, it is the others that tell."""
        n_rows = self.rows.n_rows
        return min(n_rows, 10 * (n_rows - np.bincount(_labels(self.rows)).max())) or n_rows

    def spread(self, model: Model) -> float:
        """Of the targets, beside that of standardised numbers or of balanced classes."""
        if self.rows.y.ndim > 1:
            unit = model.rescaling.spread if model.loss.name == "poisson" else 1
            return min(1.0, 2 * float((self.rows.y.std(axis=0) / unit).max())) or 1.0
        shares = np.bincount(self.rows.y, self.rows.weight) / self.rows.total_weight()
        return float(np.sqrt(np.minimum(1, 2 * (1 - shares @ shares)))) or 1.0

    def folds(self, n_parts: int, n_folds: int) -> list[list[Partition]]:
        """The rows to fit and those to hold out, for the first `n_folds` of `n_parts`."""
        parts, rows = self.groups % n_parts, self.rows
        return [[rows.only(np.flatnonzero(side)) for side in (parts != fold, parts == fold)] for fold in range(n_folds)]


def _fingerprints(block: Block, rescaling: Rescaling) -> np.ndarray:
    direction = fingerprint_direction(block.X.shape[1])
    if type(block.X) is Csr:  # these are rescaled already
        return Partition(block.X).matrix() @ direction
    centre, scale = (np.resize(values, direction.size) for values in (rescaling.centre, rescaling.scale))  # by channel
    return np.einsum("ij,j", block.X, direction * scale) - centre @ (direction * scale)


def _labels(partition: Partition) -> np.ndarray:
    """Numeric targets count as two classes, so that no sample misses the few far ones that rule the loss."""
    return partition.y if partition.y.ndim == 1 else np.asarray(abs(partition.y).max(axis=1) > FAR, np.int32)


def _counted(partition: Partition) -> Partition:
    return partition.with_targets(_labels(partition), partition.weight > 0)


def _draw(partition: Partition, rescaling: Rescaling, shares: np.ndarray, unit: float) -> tuple[Partition, np.ndarray]:
    """Of each class its share. The rows of a class with a share other than `unit` are weighted to make up for it."""
    prints, labels = partition.stack(_fingerprints, rescaling), _labels(partition)
    # Equal rows would all be drawn or none, so each moves on from its twins by the golden ratio.
    ranked, twins = np.sort(prints), np.zeros(prints.size)
    if (ranked[1:] == ranked[:-1]).any():  # sorting the values alone is much quicker
        twins[np.argsort(prints)] = np.arange(prints.size) - np.searchsorted(ranked, ranked)

    def is_drawn(prints: np.ndarray, twins: np.ndarray, labels: np.ndarray, weight: np.ndarray) -> np.ndarray:
        place = prints * 1000 + twins * GOLDEN_STEP
        return (place - np.floor(place) < shares[labels]) & (weight > 0 if weight.size else True)

    vectors = prints, twins, labels, partition.weight
    picks = np.flatnonzero(np.concatenate(each_piece(is_drawn, vectors, partition.n_jobs)))
    drawn = partition.only(picks)
    return drawn.with_targets(drawn.y, drawn.weights() * (unit / shares[labels[picks]])), prints[picks]


def draw_sample(rows: Rows, rescaling: Rescaling, n_classes: int, size: int) -> Sample:
    """About `size` rows, or all if they are fewer. Rare classes get more than their share."""
    counts = np.maximum(class_totals(rows.derive(_counted), n_classes or 2), 1)
    shares = np.minimum(1, np.maximum(size / counts.sum(), min(CLASS_ROWS, size / counts.size) / counts))
    parts, prints = zip(*rows.each(_draw, rescaling, shares, shares.max() if n_classes else shares[0]), strict=True)
    drawn, keys = joined(parts), np.concatenate(prints).round(9)
    order = np.lexsort([drawn.y.reshape(drawn.n_rows, -1)[:, 0], keys, _labels(drawn)])
    drawn = drawn.only(order)
    targets = drawn.y.reshape(drawn.n_rows, -1)[:, 0]
    is_new = np.append(True, (np.diff(keys[order]) != 0) | (np.diff(targets) != 0))
    n_distinct = int(is_new.sum())
    are_copies = is_new.mean() > 0.25 or not is_coarse(drawn.only(np.flatnonzero(is_new)))
    rarity = max(1, counts.sum() / (10 * (counts.sum() - counts.max()))) if n_classes else 1
    return Sample(drawn, np.cumsum(is_new) - 1 if are_copies else np.arange(drawn.n_rows), n_distinct, rarity)
