"""How the columns of X become visible units, which lie in [0, 1]."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.data.moments import Moments, measure
from fastperc.data.rows import Partition
from fastperc.data.scaler import Scaler
from fastperc.kernels.rows import Csr

WHITE = 255
SAMPLE_SIZE = 1 << 14  # values that are searched for signs of other units
FEWEST_VALUES = 7  # that are not zero, and can be such a sign


@dataclass
class Ranges:
    """Of the columns of all rows so far, in float64, with wide gaps shrunk so that outliers squeeze nothing."""

    least: np.ndarray
    most: np.ndarray
    moments: Moments
    scaler: Scaler | None = None  # probabilities and pixels need none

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
        mean = self.scaler.centre if self.scaler and self.scaler.pieces.size else self.moments.mean_and_variance()[0]
        return ((mean - self.low) / self.span).clip(0, 1)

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
        if np.count_nonzero(sample) < FEWEST_VALUES:
            return
        if self.are_pixels:
            if 0 < top <= 1 and values.max() <= 1:
                raise ValueError("X lies in [0, 1], but the machine learned from pixels of 0 to 255.")
        elif 2 < top < np.inf and 2 * np.count_nonzero(sample > 2) > np.count_nonzero(sample):
            raise ValueError(f"X has values up to {top:g}, but the machine learned from values in [0, 1].")


def measure_ranges(rows: Partition, dtype: np.dtype, before: Ranges | None = None, streaming: bool = True) -> Ranges:
    """Refuses values that are not finite, or too large to compute with in `dtype`."""
    moments = measure(rows)
    assert moments.extremes is not None
    if abs(extremes := moments.extremes).max() > float(np.finfo(dtype).max) / 2:
        refuse_values(extremes)
    moments, scaler = (before.moments + moments, before.scaler) if before else (replace(moments, extremes=None), None)

    def covering(least: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (np.minimum(least, before.least), np.maximum(most, before.most)) if before else (least, most)

    ranges = Ranges(*covering(*extremes), moments)
    if ranges.are_probabilities or ranges.are_pixels:
        return ranges
    scaler = scaler.following(rows) if scaler else Scaler.fit(rows, streaming=streaming)
    return Ranges(*covering(*scaler.shrink(extremes)), moments, scaler)
