"""How the columns of X become visible units, which lie in [0, 1]."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.data.moments import Moments, measure
from fastperc.data.rows import Partition
from fastperc.kernels.data.moments import FEWEST_CELLS
from fastperc.kernels.rows import Block, Csr

WHITE = 255
SAMPLE_SIZE = 1 << 14  # values that are searched for signs of other units


@dataclass
class Ranges:
    """Of the columns, in float64, over all rows so far but those with wild cells."""

    least: np.ndarray
    most: np.ndarray
    moments: Moments

    def __post_init__(self) -> None:
        is_positive, top = self.least.min() >= 0, self.most.max()
        self.are_probabilities = bool(is_positive and top <= 1)
        mostly_bright = 2 * np.count_nonzero(self.most > WHITE / 2) > np.count_nonzero(self.most)
        self.are_pixels = bool(is_positive and top == WHITE and mostly_bright)
        self.low, self.span = self._low_and_span()

    def _low_and_span(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's value for a unit that is off, and the distance to that for one that is on."""
        if self.are_probabilities or self.are_pixels:
            return np.zeros(self.least.size), np.full(self.least.size, WHITE if self.are_pixels else 1.0)
        outside, spans = (self.least < 0) | (self.most > 1), self.most - self.least
        varies = (spans > 0) & (self.moments.mean_and_variance()[1] > 0)
        return np.where(outside, self.least, 0), np.where(outside & varies, spans, 1)

    def centre(self) -> np.ndarray:
        """The means of the visible units."""
        return ((self.moments.density * self.moments.table[1, :-1] - self.low) / self.span).clip(0, 1)

    def scale(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """`low` and `span` as a machine holds them."""
        return self.low.astype(dtype), self.span.astype(dtype)

    def check_units(self, X: Any) -> None:
        """Refuse rows that are plainly on another scale than these were. A few stray values are only clipped."""
        if not (self.are_probabilities or self.are_pixels):
            return
        values = X.data if isinstance(X, Csr) else X
        sample = values[:: 1 + values.size // SAMPLE_SIZE]
        top = float(sample.max(initial=0))
        if np.count_nonzero(sample) < FEWEST_CELLS:
            return
        if self.are_pixels:
            if 0 < top <= 1 and values.max() <= 1:
                raise ValueError("X lies in [0, 1], but the machine learned from pixels of 0 to 255.")
        elif 2 < top < np.inf and 2 * np.count_nonzero(sample > 2) > np.count_nonzero(sample):
            raise ValueError(f"X has values up to {top:g}, but the machine learned from values in [0, 1].")


def _extremes(block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest of each column, in the rows of full weight."""
    X = block.X
    kept: Any = block.weight >= 1 if block.weight.size else slice(None)
    if not isinstance(X, Csr):
        return X[kept].min(axis=0, initial=np.inf), X[kept].max(axis=0, initial=-np.inf)
    lengths, stored = np.diff(X.indptr), slice(X.indptr[0], X.indptr[-1])
    values, columns = X.data[stored], X.indices[stored]
    if block.weight.size:
        values, columns = values[np.repeat(kept, lengths)], columns[np.repeat(kept, lengths)]
    least = np.where(np.bincount(columns, minlength=X.shape[1]) == lengths[kept].size, np.inf, 0).astype(values.dtype)
    most = 0 - least
    np.minimum.at(least, columns, values)
    np.maximum.at(most, columns, values)
    return least, most


def measure_ranges(rows: Partition, dtype: np.dtype, before: Ranges | None = None) -> Ranges:
    """Refuses values that are not finite, or too large to compute with in `dtype`."""
    tamed, moments = rows, before.moments + measure(rows) if before else measure(rows)
    if not before and tamed.weights().max() < 1:
        tamed = rows
    least, most = (before.least, before.most) if before else np.full((2, rows.n_columns), [[np.inf], [-np.inf]])
    limit = float(np.finfo(dtype).max) / 2
    for span in rows.spans(0, rows.n_rows):
        block = tamed.block(*span)
        lowest, highest = _extremes(block)
        least, most = np.minimum(least, lowest), np.maximum(most, highest)
        if least.min() < -limit or most.max() > limit:
            refuse_values(block.X)
    return Ranges(least, most, moments)
