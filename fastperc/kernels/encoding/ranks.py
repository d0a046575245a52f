"""Where values lie among sorted knots."""

import numpy as np
from numba import uintp

from fastperc.kernels.jit import kernel

AT_ONCE = 64  # values whose searches take turns, so that none waits for its latest look


@kernel
def rank_values(values: np.ndarray, knots: np.ndarray, ranks: np.ndarray) -> None:
    """Fill `ranks` as `np.interp(values, knots, range(len(knots)))` would, for 2 or more rising knots. NaN gives 0."""
    for start in range(0, values.size, AT_ONCE):
        some, lows = values[start : start + AT_ONCE], ranks[start : start + AT_ONCE].view(np.intp)
        count = knots.size - 1
        for index in range(some.size):
            lows[index] = 0
        while count > 1:
            half = count // 2
            for index in range(some.size):
                lows[index] += half * (knots[uintp(lows[index] + half)] <= some[index])
            count -= half
        for index in range(some.size):
            left, right = knots[uintp(lows[index])] / 2, knots[uintp(lows[index] + 1)] / 2  # a whole gap can overflow
            share = (some[index] / 2 - left) / (right - left)
            ranks[start + index] = lows[index] + (min(share, 1.0) if share > 0 else 0.0)
