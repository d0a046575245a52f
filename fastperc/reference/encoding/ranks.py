"""Where values lie among sorted knots."""

import numpy as np


def rank_values(values: np.ndarray, knots: np.ndarray, ranks: np.ndarray) -> None:
    ranks[:] = np.nan_to_num(np.interp(values, knots, np.arange(knots.size)))
