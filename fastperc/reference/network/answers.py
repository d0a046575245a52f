"""What a network of one or more members says about rescaled rows. A member is a list of layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastperc.reference.network.layers.branches import chain


def network_answers(X: np.ndarray, members: Sequence[Any], mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The scores."""
    return np.mean([chain(X, layers)[0] for layers in members], axis=0) * spread + mean


def network_jacobian(X: np.ndarray, members: Sequence[Any], spread: np.ndarray) -> np.ndarray:
    """(outputs, *X.shape): the derivatives of the scores."""
    passes = [chain(X, layers)[1] for layers in members]
    seeds = np.diag(spread)[:, None].repeat(len(X), axis=1)
    return np.mean([[backward(seed)[0] for seed in seeds] for backward in passes], axis=0)


def weight_slopes(X: np.ndarray, layers: Sequence[Any]) -> np.ndarray:
    """(rows x outputs, all weights and then all biases): the derivatives of the outputs."""
    slopes = []
    for row in X:
        outputs, backward = chain(row[None], layers)
        for seed in np.eye(outputs.size):
            _, *gradients = backward(seed[None])
            slopes.append(np.concatenate([each.ravel() for each in gradients[::2] + gradients[1::2]]))
    return np.array(slopes)
