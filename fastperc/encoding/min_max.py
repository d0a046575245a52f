"""Mapping numbers onto a range, evenly or by their logarithm."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastperc.encoding.cells import LARGEST

# A low quantile instead of the least magnitude, so that one value near zero cannot claim most of the range.
_KNEE_QUANTILE = 0.05


@dataclass(frozen=True)
class MinMax:
    """Takes `low` to 0 and `high` to 1. With a `knee`, it is linear within the knee of zero and a log beyond."""

    low: float
    high: float
    knee: float | None = None
    _extent: tuple[float, float] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not -np.inf < self.low <= self.high < np.inf or not (self.knee is None or 0 < self.knee < np.inf):
            raise ValueError(f"A scale needs finite bounds in order and a positive knee: {self}.")
        ends = np.array([self.low, self.high], dtype=np.float64)
        with np.errstate(over="ignore"):
            start, stop = (ends if self.knee is None else _signed_log(ends / self.knee, np)).tolist()
        # Halves, because the whole span of two finite numbers can overflow.
        object.__setattr__(self, "_extent", (start, (stop / 2 - start / 2) or 0.5))

    @classmethod
    def fit(cls, values: np.ndarray, *, log: bool) -> "MinMax":
        """`values` is float64, finite and not empty."""
        return cls(float(values.min()), float(values.max()), _knee(values) if log else None)

    def apply(self, values: Any, xp: Any = np) -> Any:
        start, half_span = self._extent
        bent = values if self.knee is None else _signed_log(values / self.knee, xp)
        return (bent / 2 - start / 2) / half_span


def _knee(values: np.ndarray) -> float:
    kept = values != 0
    magnitudes = np.abs(values if kept.all() else values.take(np.flatnonzero(kept)))
    if not magnitudes.size:
        return 1.0
    place = int(_KNEE_QUANTILE * (magnitudes.size - 1))
    magnitudes.partition(place)
    return float(magnitudes[place])


def _signed_log(values: Any, xp: Any) -> Any:
    """The identity on [-1, 1], continued smoothly as 1 + log|x| with the sign of x. Finite even at infinity."""
    return xp.clip(values, -1, 1) * (1 + xp.log(xp.clip(abs(values), 1, LARGEST)))
