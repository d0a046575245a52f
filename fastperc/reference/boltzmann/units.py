"""A machine, and drawing its units."""

from typing import NamedTuple

import numpy as np

from fastperc.reference.data.sampling import random_bits
from fastperc.reference.network.layers.dropout import uniform


class Machine(NamedTuple):
    weights: np.ndarray
    visible_bias: np.ndarray
    hidden_bias: np.ndarray


def key_for(seed: int, counter: int) -> int:
    return int(random_bits(seed, counter)[0])


def _logistic(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


def sample(probabilities: np.ndarray, key: int) -> np.ndarray:
    return 1.0 * (uniform(key, np.arange(probabilities.size)).reshape(probabilities.shape) < probabilities)


def transform(machine: Machine, visible: np.ndarray) -> np.ndarray:
    return _logistic(visible @ machine.weights + machine.hidden_bias)


def sample_visible(machine: Machine, hidden: np.ndarray, key: int) -> np.ndarray:
    return sample(_logistic(hidden @ machine.weights.T + machine.visible_bias).T, key).T
