"""Mapping numbers onto a range, evenly or by their logarithm."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

_LARGEST = np.finfo(np.float64).max
# A low quantile instead of the least magnitude, so that one value near zero cannot claim most of the range.
_KNEE_QUANTILE = 0.05


@dataclass(frozen=True)
class Scale:
    """Takes `low` to 0 and `high` to 1. With a `knee`, it is linear within the knee of zero and a log beyond."""

    low: float
    high: float
    knee: float | None = None

    def __post_init__(self) -> None:
        if not -np.inf < self.low <= self.high < np.inf or not (self.knee is None or 0 < self.knee < np.inf):
            raise ValueError(f"A scale needs finite bounds in order and a positive knee: {self}.")

    @classmethod
    def fit(cls, values: np.ndarray, *, log: bool) -> "Scale":
        """`values` is float64, finite and not empty."""
        knee = None
        if log:
            magnitudes = np.abs(values[values != 0])
            knee = float(np.quantile(magnitudes, _KNEE_QUANTILE, method="lower")) if len(magnitudes) else 1.0
        return cls(float(values.min()), float(values.max()), knee)

    def apply(self, values: np.ndarray) -> np.ndarray:
        start, half_span = self._extent()
        with np.errstate(over="ignore"):
            return np.clip((self._bend(values) / 2 - start / 2) / half_span, -_LARGEST, _LARGEST)

    def invert(self, shares: np.ndarray) -> np.ndarray:
        start, half_span = self._extent()
        bent = (shares * half_span + start / 2) * 2
        if self.knee is None:
            return bent
        return self.knee * np.clip(bent, -1, 1) * np.exp(np.maximum(np.abs(bent) - 1, 0))

    def _bend(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return values if self.knee is None else signed_log(values / self.knee)

    def _extent(self) -> tuple[float, float]:
        # Halves, because the whole span of two finite numbers can overflow.
        start, stop = self._bend(np.array([self.low, self.high], dtype=np.float64))
        return start, (stop / 2 - start / 2) or 0.5


def signed_log(values: np.ndarray) -> np.ndarray:
    """The identity on [-1, 1], continued smoothly as 1 + log|x| with the sign of x. Finite even at infinity."""
    return np.clip(values, -1, 1) * (1 + np.log(np.clip(np.abs(values), 1, _LARGEST)))


def check_range(feature_range: tuple[float, float]) -> tuple[float, float]:
    is_pair = len(feature_range) == 2 and all(isinstance(end, Real) for end in feature_range)
    if not (is_pair and -np.inf < feature_range[0] < feature_range[1] < np.inf):
        raise ValueError(f"`feature_range` must be two finite numbers, the smaller first, not {feature_range}.")
    return float(feature_range[0]), float(feature_range[1])
