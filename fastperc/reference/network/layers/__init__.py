"""Each kind of layer. It returns its values, and its backward pass.

That takes the deltas of the values, and returns those of the inputs followed by the gradients of any parameters.
"""

from collections.abc import Callable

import numpy as np

Pass = tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, ...]]]
