"""Each activation, and its derivative as a function of its result."""

from typing import Any

import numpy as np

ACTIVATIONS: dict[str, Any] = {
    "relu": (lambda x: np.maximum(x, 0), lambda y: y > 0),
    "tanh": (np.tanh, lambda y: 1 - y * y),
    "logistic": (lambda x: (1 + np.tanh(x / 2)) / 2, lambda y: y * (1 - y)),
    "identity": (lambda x: x, lambda y: 1),
}
