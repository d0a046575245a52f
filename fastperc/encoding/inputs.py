"""The range in which the inputs were asked to lie."""

from numbers import Real

import numpy as np


def check_range(feature_range: tuple[float, float]) -> tuple[float, float]:
    is_pair = len(feature_range) == 2 and all(isinstance(end, Real) for end in feature_range)
    if not (is_pair and -np.inf < feature_range[0] < feature_range[1] < np.inf):
        raise ValueError(f"`feature_range` must be two finite numbers, the smaller first, not {feature_range}.")
    return float(feature_range[0]), float(feature_range[1])


def to_range(inputs: np.ndarray, feature_range: tuple[float, float]) -> np.ndarray:
    """Take 0 and 1 to the ends of the range, in place."""
    if feature_range != (0, 1):
        low, high = feature_range
        inputs *= high - low
        inputs += low
    return inputs
