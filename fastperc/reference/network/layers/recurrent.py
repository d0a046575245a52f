"""Recurrent layers. Weights are (channels + units, gates, units): those on x, then those on the state h.

A cell takes the sums from x and those from h, both (gates, rows, units), and the state (h, c). It returns the next
state, and a function from the deltas of that to those of both sums and of the state before, past the weights.
"""

from typing import Any

import numpy as np

from fastperc.reference.network.activations import ACTIVATIONS
from fastperc.reference.network.layers import Pass

logistic = ACTIVATIONS["logistic"][0]


def _rnn(from_x: np.ndarray, from_h: np.ndarray, h: np.ndarray, c: np.ndarray) -> Any:
    output = np.tanh(from_x[0] + from_h[0])

    def backward(of_h: np.ndarray, of_c: np.ndarray) -> Any:
        deltas = [of_h * (1 - output**2)]
        return deltas, deltas, 0, of_c

    return output, c, backward


def _gru(from_x: np.ndarray, from_h: np.ndarray, h: np.ndarray, c: np.ndarray) -> Any:
    reset, update = logistic(from_x[:2] + from_h[:2])
    new = np.tanh(from_x[2] + reset * from_h[2])

    def backward(of_h: np.ndarray, of_c: np.ndarray) -> Any:
        of_new = of_h * (1 - update) * (1 - new**2)
        gates = [of_new * from_h[2] * reset * (1 - reset), of_h * (h - new) * update * (1 - update)]
        return [*gates, of_new], [*gates, of_new * reset], of_h * update, of_c

    return (1 - update) * new + update * h, c, backward


def _lstm(from_x: np.ndarray, from_h: np.ndarray, h: np.ndarray, c: np.ndarray) -> Any:
    sums = from_x + from_h
    (enter, keep, leave), new = logistic(sums[[0, 1, 3]]), np.tanh(sums[2])
    memory = keep * c + enter * new

    def backward(of_h: np.ndarray, of_c: np.ndarray) -> Any:
        of_c = of_c + of_h * leave * (1 - np.tanh(memory) ** 2)
        deltas = [of_c * new * enter * (1 - enter), of_c * c * keep * (1 - keep), of_c * enter * (1 - new**2)]
        deltas.append(of_h * np.tanh(memory) * leave * (1 - leave))
        return deltas, deltas, 0, of_c * keep

    return leave * np.tanh(memory), memory, backward


CELLS = {1: _rnn, 3: _gru, 4: _lstm}  # by their gates


def recurrent(inputs: np.ndarray, weights: np.ndarray, biases: np.ndarray, every_step: bool) -> Pass:
    """`biases` is (gates, units); a GRU has one more, for the new state's sum from h."""
    series, n_gates = inputs.reshape(*inputs.shape[:2], -1), weights.shape[1]
    on_x, on_h = np.split(weights, [series.shape[2]])
    h = c = np.zeros((len(series), weights.shape[2]))
    states, steps = [h], []
    for x in series.swapaxes(0, 1):
        from_h = np.einsum("ri,igu->gru", h, on_h)
        from_h[-1] += biases[n_gates:].sum(axis=0)
        h, c, step = CELLS[n_gates](np.einsum("ri,igu->gru", x, on_x) + biases[:n_gates, None], from_h, h, c)
        states.append(h)
        steps.append(step)

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        input_deltas, gradient, bias_gradient = np.zeros(series.shape), np.zeros(weights.shape), np.zeros(biases.shape)
        of_h, of_c = 0 * h if every_step else deltas, 0 * c
        for time in reversed(range(len(steps))):
            of_x_sums, of_h_sums, of_h, of_c = steps[time](of_h + deltas[:, time] if every_step else of_h, of_c)
            gradient[: len(on_x)] += np.einsum("ri,gru->igu", series[:, time], of_x_sums)
            gradient[len(on_x) :] += np.einsum("ri,gru->igu", states[time], of_h_sums)
            bias_gradient += np.sum([*of_x_sums, of_h_sums[-1]][: len(biases)], axis=1)
            input_deltas[:, time] = np.einsum("gru,igu->ri", of_x_sums, on_x)
            of_h = of_h + np.einsum("gru,igu->ri", of_h_sums, on_h)
        return input_deltas.reshape(inputs.shape), gradient, bias_gradient

    return np.stack(states[1:], axis=1) if every_step else h, backward
