"""All that a network needs to go on training, and the change of units between it and `coefs_`."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fastperc.network.layout import Layers


@dataclass(frozen=True)
class Scaling:
    """The network sees `(x - centre) * scale`, and its outputs mean `output * spread + mean`."""

    centre: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    def in_precision(self, dtype: np.dtype) -> "Scaling":
        """Rounded as kernels will round it, so that converting weights adds no error of its own."""
        centre, scale = (values.astype(dtype).astype(np.float64) for values in (self.centre, self.scale))
        return Scaling(centre, scale, self.mean, self.spread)

    def to_user_units(self, layers: Layers) -> Layers:
        weights, biases = ([array.astype(np.float64, order="C") for array in arrays] for arrays in layers)
        weights[0] *= self.scale[:, None]
        biases[0] -= np.einsum("i,ij", self.centre, weights[0])
        weights[-1] *= self.spread
        biases[-1] = biases[-1] * self.spread + self.mean
        return weights, biases

    def from_user_units(self, layers: Layers) -> Layers:
        weights, biases = map(list, layers)
        biases[0] = biases[0] + np.einsum("i,ij", self.centre, weights[0])
        weights[0] = weights[0] / np.where(self.scale > 0, self.scale, 1)[:, None]
        weights[-1], biases[-1] = weights[-1] / self.spread, (biases[-1] - self.mean) / self.spread
        return weights, biases


@dataclass(frozen=True)
class NetworkState:
    """Each of the first three is (weights, biases) by layer, for rescaled inputs and outputs."""

    parameters: Layers
    steps: Layers
    signs: Layers
    objective: float  # before the latest step
    scaling: Scaling
    seed: int

    @classmethod
    def start(
        cls, sizes: tuple[int, ...], dtype: np.dtype, step_init: float, scaling: Scaling, seed: int
    ) -> "NetworkState":
        """Glorot's uniform weights. Columns that never vary get none, and will never gain any."""
        rng = np.random.default_rng(seed)
        weights, biases = [], []
        for below, units in pairwise(sizes):
            layer = ((rng.random((below + 1, units)) * 2 - 1) * (6 / (below + units)) ** 0.5).astype(dtype)
            weights.append(layer[:-1])
            biases.append(layer[-1])
        weights[0][scaling.scale == 0] = 0

        def filled(value: float, dtype: np.dtype) -> Layers:
            return [np.full(w.shape, value, dtype) for w in weights], [np.full(b.shape, value, dtype) for b in biases]

        return cls((weights, biases), filled(step_init, dtype), filled(0, np.dtype(np.int8)), np.inf, scaling, seed)


def layer_sizes(weights: list[np.ndarray]) -> tuple[int, ...]:
    return weights[0].shape[0], *(layer.shape[1] for layer in weights)
