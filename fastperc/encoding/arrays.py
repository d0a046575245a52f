"""The functions of `scalars` for a column of float64."""

import numpy as np
from numpy import clip, cos, floor, isnan, log, sin, where

from fastperc.data.rows import read_only
from fastperc.kernels.encoding.ranks import rank_values

__all__ = ["clip", "cos", "floor", "isnan", "log", "rank", "sin", "where"]


def rank(values: np.ndarray, knots: list[float]) -> np.ndarray:
    ranks = np.empty(len(values))
    rank_values(read_only(np.ascontiguousarray(values)), np.array(knots), ranks)
    return ranks
