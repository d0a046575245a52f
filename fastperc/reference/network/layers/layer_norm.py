"""Layer normalisation over the last axis."""

import numpy as np

from fastperc.reference.network.layers import Pass


def layer_norm(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray) -> Pass:
    inverse = 1 / np.sqrt(inputs.var(axis=-1, keepdims=True) + 1e-5)
    normal = (inputs - inputs.mean(axis=-1, keepdims=True)) * inverse

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        scaled, places = deltas * weights, tuple(range(deltas.ndim - 1))
        shift, tilt = (terms.mean(axis=-1, keepdims=True) for terms in (scaled, scaled * normal))
        return (scaled - shift - normal * tilt) * inverse, (deltas * normal).sum(axis=places), deltas.sum(axis=places)

    return normal * weights + biases, backward
