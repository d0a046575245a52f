"""The end of a pass over all rows. `gradient.train_network` runs whole passes."""

import numpy as np

from fastperc.reference.network.rprop import rprop_step


def conclude_pass(parameters: np.ndarray, gradients: np.ndarray, decay: tuple[float, int], rprop: tuple) -> None:
    """Step against the sum of `gradients` (chunks, parameters) and of the decay's.

    `decay` is alpha, and the number of parameters that it applies to. `rprop` is (steps, signs, rule).
    """
    gradient, (alpha, n_weights) = gradients.sum(axis=0), decay
    gradient[:n_weights] += alpha * parameters[:n_weights]
    rprop_step(parameters, gradient, *rprop)
