"""Each kind of layer, from (rows, *the shape of its input) to (rows, *the shape of its output)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastperc.network.layers.base import Dense, Dropout, ToLanes, ToRows
from fastperc.network.layers.recurrent import GRU, LSTM, RNN, Recurrent
from fastperc.network.layers.spatial import Convolution, GlobalAveragePool, MaxPool, Padding, Trim
from fastperc.serving.description import Bumps, Distances, Step
from fastperc.serving.onnx.graph import Value

ACTIVATIONS = {"relu": "Relu", "tanh": "Tanh", "logistic": "Sigmoid", "identity": "Identity"}
# Each cell's operator, with our gates in its order, and its attributes.
CELLS: dict[type, tuple[str, list[int], dict[str, Any]]] = {
    RNN: ("RNN", [0], {}),
    GRU: ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    LSTM: ("LSTM", [0, 3, 1, 2], {}),
}


def _unchanged(values: Value, layer: Any, step: Step) -> Value:
    return values


def _dense(values: Value, layer: Dense, step: Step) -> Value:
    rows = values.apply("Flatten") if len(step.shape) > 1 else values
    return rows.apply("Gemm", rows.like(step.weights), rows.like(step.biases)).apply(ACTIVATIONS[layer.activation])


def _channels_first(values: Value, step: Step) -> Value:
    """As ONNX wants them. Runtimes cancel this against a `_channels_last` before it."""
    return values.transpose(0, len(step.shape), *range(1, len(step.shape)))


def _channels_last(values: Value, step: Step) -> Value:
    return values.transpose(0, *range(2, len(step.shape) + 1), 1)


def _padding(values: Value, layer: Padding, step: Step) -> Value:
    front, back = ([0, *[count] * (len(step.shape) - 1), 0] for count in (layer.added // 2, (layer.added + 1) // 2))
    return values.apply("Pad", np.array(front + back, np.int64))


def _convolution(values: Value, layer: Convolution, step: Step) -> Value:
    filters, biases = values.like(np.moveaxis(step.weights, [-1, -2], [0, 1])), values.like(step.biases)
    sums = _channels_first(values, step).apply("Conv", filters, biases, strides=[layer.stride] * layer.n_axes)
    return _channels_last(sums.apply(ACTIVATIONS[layer.activation]), step)


def _max_pool(values: Value, layer: MaxPool, step: Step) -> Value:
    window = [layer.size] * (len(step.shape) - 1)
    return _channels_last(_channels_first(values, step).apply("MaxPool", kernel_shape=window, strides=window), step)


def _average_pool(values: Value, layer: GlobalAveragePool, step: Step) -> Value:
    return _channels_first(values, step).apply("GlobalAveragePool").apply("Flatten")


def _recurrent(values: Value, layer: Recurrent, step: Step) -> Value:
    operator, order, attributes = CELLS[type(layer)]
    weights = step.weights[:, order].reshape(len(step.weights), -1).T[None]  # (1, gates * units, channels + units)
    biases = np.zeros((2, layer.n_gates, layer.units))  # with the sums from x, and with those from h
    biases[0], biases[1, -1] = step.biases[order], step.biases[layer.n_gates :].sum(axis=0)
    arrays = map(values.like, (*np.split(weights, [-layer.units], axis=2), biases.reshape(1, -1)))
    series = values.reshape(0, 0, len(step.weights) - layer.units).transpose(1, 0, 2)
    states = series.apply(operator, *arrays, hidden_size=layer.units, **attributes).take(0, axis=1)
    return states.transpose(1, 0, 2) if layer.every_step else states.take(-1, axis=0)


def _squared_distances(values: Value, prototypes: np.ndarray) -> Value:
    """By a matrix product, which float64 and a centre among the prototypes make exact enough."""
    centre = prototypes.mean(axis=1)
    values, prototypes = values - centre, prototypes - centre[:, None]
    own_squares = (values * values) @ np.ones((centre.size, 1))
    return abs(values @ (-2 * prototypes) + np.square(prototypes).sum(axis=0) + own_squares)


def _distances(values: Value, layer: Distances, step: Step) -> Value:
    return _squared_distances(values, step.weights).apply("Sqrt")


def _bumps(values: Value, layer: Bumps, step: Step) -> Value:
    return (_squared_distances(values, step.weights) * -0.5).apply("Exp")


_EXPORTS: dict[type, Callable[..., Value]] = {
    Dense: _dense,
    Dropout: _unchanged,
    ToLanes: _unchanged,
    ToRows: _unchanged,
    Trim: _unchanged,  # the series of one call are equally long
    Padding: _padding,
    Convolution: _convolution,
    MaxPool: _max_pool,
    GlobalAveragePool: _average_pool,
    Recurrent: _recurrent,
    Distances: _distances,
    Bumps: _bumps,
}


def through(values: Value, step: Step) -> Value:
    export = next(_EXPORTS[kind] for kind in type(step.layer).__mro__ if kind in _EXPORTS)
    return export(values, step.layer, step)
