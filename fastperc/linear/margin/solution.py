"""What a solver of the margin returns."""

from typing import NamedTuple

import numpy as np


class Solution(NamedTuple):
    plane: np.ndarray  # for the rows of the design
    multipliers: np.ndarray
    n_steps: int
    gap: float  # the share of its objective by which the plane may miss the optimum
