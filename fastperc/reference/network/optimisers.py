"""Adam, and gradient descent with momentum. Both step in place."""

import numpy as np


def adam_step(weights: np.ndarray, gradient: np.ndarray, adam: tuple, rate: float, count: int) -> None:
    means, squares, beta_1, beta_2, epsilon = adam
    means[:] = beta_1 * means + (1 - beta_1) * gradient
    squares[:] = beta_2 * squares + (1 - beta_2) * gradient**2
    weights -= rate * means / (1 - beta_1**count) / (np.sqrt(squares / (1 - beta_2**count)) + epsilon)


def sgd_step(weights: np.ndarray, gradient: np.ndarray, state: tuple, rate: float) -> None:
    velocity, momentum, nesterov = state
    velocity[:] = momentum * velocity + gradient
    weights -= rate * (gradient + momentum * velocity if nesterov else velocity)
