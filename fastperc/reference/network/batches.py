"""Mini-batch training of a stack of dense layers."""

from collections.abc import Callable, Sequence

import numpy as np

from fastperc.reference.network.gradient import Arrays, loss_and_gradient

AVERAGING, FACTOR_RATE, LEAST_FACTOR = 6, 20, 0.01


def run_batches(
    X: np.ndarray,
    y: np.ndarray,
    network: tuple[Arrays, Arrays, str, str],
    steps: Sequence[tuple[np.ndarray, float, float]],
    move: Callable[[int, np.ndarray, int], np.ndarray],
    alpha: float = 0,
    array_rates: Sequence[float] | None = None,
    with_factors: bool = False,
) -> tuple[list[float], Arrays]:
    """Train `network`, which is (weights, biases, activation, loss), in place. A step is (picks, rate, decay).

    `move(number of the array, gradient, number of the step from 1)` is the optimiser's change at a rate of 1.
    Returns each batch's summed loss, and the running average of the weights and biases.
    """
    (weights, biases, *_), history = network, []
    average, factors = [array.copy() for array in weights + biases], np.ones((len(weights[0]), 1))
    mean, square = 0 * factors, 0 * factors
    for count, (picks, rate, decay) in enumerate(steps, 1):
        value, weight_gradients, bias_gradients = loss_and_gradient(X[picks], y[picks], *network)
        penalised = [gradient + alpha * matrix for gradient, matrix in zip(weight_gradients, weights, strict=True)]
        for number, (array, summed) in enumerate(zip(weights + biases, penalised + bias_gradients, strict=True)):
            gradient, own_rate = summed / len(picks), rate * (array_rates[number] if array_rates else 1)
            change, kept = move(number, gradient, count) * own_rate, 1 / (1 + own_rate * decay * (array.ndim > 1))
            if with_factors and number == 0:
                slope = (array * gradient).sum(axis=1, keepdims=True) / factors
                mean, square = 0.9 * mean + 0.1 * slope, 0.95 * square + 0.05 * slope**2
                nudge = rate * FACTOR_RATE * count / (count + 1) * mean / (np.sqrt(square) + 1e-8)
                before, factors = factors, np.maximum(factors / (1 + rate * decay) - nudge, LEAST_FACTOR)
                change, kept = change * factors, kept * factors / before
            array[...] = array * kept + change
            average[number] += (array - average[number]) * (1 - ((count - 1) / count) ** AVERAGING)
        history.append(value)
    return history, average
