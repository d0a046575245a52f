"""Convolution and pooling, on (rows, steps, channels) or (rows, height, width, channels)."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fastperc.reference.network.activations import ACTIVATIONS
from fastperc.reference.network.layers import Pass


def _taps(inputs: np.ndarray, size: int, stride: int, dilation: int = 1) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each place in a window, with the index of the inputs that lie there in all windows."""
    counts = [(length - 1 - (size - 1) * dilation) // stride + 1 for length in inputs.shape[1:-1]]
    for tap in np.ndindex(*[size] * len(counts)):
        yield (
            tap,
            (
                slice(None),
                *(
                    slice(at * dilation, at * dilation + stride * (count - 1) + 1, stride)
                    for at, count in zip(tap, counts, strict=True)
                ),
            ),
        )


def convolution(
    inputs: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    activation: str,
    padding: str = "valid",
    stride: int = 1,
    dilation: int = 1,
) -> Pass:
    """`weights` is (size, channels, filters) or (size, size, channels, filters)."""
    (function, slope), size = ACTIVATIONS[activation], len(weights)
    reach = (size - 1) * dilation
    border = {"valid": (0, 0), "same": (reach // 2, (reach + 1) // 2), "causal": (reach, 0)}[padding]
    framed = np.pad(inputs, [(0, 0), *[border] * (inputs.ndim - 2), (0, 0)])
    values = function(
        sums := sum(framed[index] @ weights[tap] for tap, index in _taps(framed, size, stride, dilation)) + biases
    )

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        deltas, axes = deltas * slope(sums, values), list(range(inputs.ndim - 1))
        framed_deltas, gradient = np.zeros(framed.shape), np.zeros(weights.shape)
        for tap, index in _taps(framed, size, stride, dilation):
            framed_deltas[index] += deltas @ weights[tap].T
            gradient[tap] = np.tensordot(framed[index], deltas, (axes, axes))
        inside = (slice(border[0], border[0] + length) for length in inputs.shape[1:-1])
        return framed_deltas[:, *inside], gradient, deltas.sum(axis=tuple(axes))

    return values, backward


def max_pool(inputs: np.ndarray, size: int) -> Pass:
    """The first of equal values counts as the largest."""
    indices = [index for _, index in _taps(inputs, size, size)]
    candidates = np.array([inputs[index] for index in indices])

    def backward(deltas: np.ndarray) -> tuple[np.ndarray, ...]:
        input_deltas = np.zeros(inputs.shape)
        for number, index in enumerate(indices):
            input_deltas[index] = deltas * (candidates.argmax(axis=0) == number)
        return (input_deltas,)

    return candidates.max(axis=0), backward


def average_pool(inputs: np.ndarray) -> Pass:
    axes = tuple(range(1, inputs.ndim - 1))
    share = np.ones(inputs.shape) / np.prod(inputs.shape[1:-1])
    return inputs.mean(axis=axes), lambda deltas: (np.expand_dims(deltas, axes) * share,)
