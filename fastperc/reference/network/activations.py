"""Each activation, and its derivative as a function of its input x and its value y."""

import math
from typing import Any

import numpy as np

_erf = np.vectorize(math.erf, otypes=[float])


def _logistic(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


def _normal_share(x: np.ndarray) -> np.ndarray:
    return (1 + _erf(x / math.sqrt(2))) / 2


ACTIVATIONS: dict[str, Any] = {
    "relu": (lambda x: np.maximum(x, 0), lambda x, y: y > 0),
    "tanh": (np.tanh, lambda x, y: 1 - y * y),
    "logistic": (_logistic, lambda x, y: y * (1 - y)),
    "identity": (lambda x: x, lambda x, y: 1),
    "silu": (lambda x: x * _logistic(x), lambda x, y: y + _logistic(x) * (1 - y)),
    "gelu": (lambda x: x * _normal_share(x), lambda x, y: _normal_share(x) + x * np.exp(-x * x / 2) / math.tau**0.5),
    "softplus": (lambda x: np.logaddexp(0, x), lambda x, y: _logistic(x)),
}
