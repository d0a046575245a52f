"""One step of a series in ONNX Runtime, with the state as input and output."""

import numpy as np

import fastperc
from benchmarks.peers.prediction import Graph, open_session


def _recurrent(node, layer, weights, biases, values, states):
    operator, order, attributes = layer.in_onnx
    on_x, on_h = np.split(weights[:, order].reshape(len(weights), -1).T[None], [-layer.units], axis=2)
    both = np.zeros((2, len(order), layer.units))
    both[0], both[1, -1] = biases[order], biases[len(order) :].sum(axis=0)
    given = [f"last_{name}{len(states)}" for name in "hc"[: 1 + (operator == "LSTM")]]
    h = node(operator, values, on_x, on_h, both.reshape(1, -1), "", *given, hidden_size=layer.units, **attributes)
    node.nodes[-1].output[:] = ["", h, f"{h}c"][: 1 + len(given)]
    states |= {name: ((1, 1, layer.units), made) for name, made in zip(given, (h, f"{h}c"), strict=False)}
    return h


def _convolution(node, layer, weights, biases, values, states):
    """On (1, channels, steps)."""
    name, n_kept = f"past{len(states)}", (layer.size - 1) * layer.dilation
    window = node("Concat", name, values, axis=2)
    states[name] = (1, weights.shape[1], n_kept), node("Slice", window, *map(node.integers, (1, n_kept + 1, 2)))
    return node("Relu", node("Conv", window, weights.T, biases, dilations=[layer.dilation]))


def _stepper(session, sample, states, output):
    """`states` has the shape and the output of each."""
    feed, names = {name: np.zeros(shape, np.float32) for name, (shape, _) in states.items()}, list(states)
    feed["X"], wanted = sample, [output, *(made for _, made in states.values())]

    def step():
        answer, *kept = session.run(wanted, feed)
        feed.update(zip(names, kept, strict=True))
        return answer

    return step


def by_its_operators(job):
    """The same weights, on a sample that is rescaled already."""
    model, node, values, states = job.model, Graph(np.dtype(np.float32)), "X", {}
    is_convolution = hasattr(model.layers[0], "filters")
    for layer, weights, biases in zip(model.layers, model.coefs_, model.intercepts_, strict=False):
        values = (_convolution if is_convolution else _recurrent)(node, layer, weights, biases, values, states)
    weights, biases = model.coefs_[-1], model.intercepts_[-1]
    output = (
        node("Conv", values, weights.T[..., None], biases)
        if is_convolution
        else node("Add", node("MatMul", values, weights), biases)
    )
    sample = np.float32(model.scaler_.transform(job.X[0, 0])).reshape((1, -1, 1) if is_convolution else (1, 1, -1))
    inputs = {"X": sample.shape} | {name: shape for name, (shape, _) in states.items()}
    return _stepper(node.session(inputs, [output, *(made for _, made in states.values())]), sample, states, output)


def by_our_export(job):
    session = open_session(fastperc.to_onnx(job.model, stream=True))
    return _stepper(session, job.X[0, :1], {"state": ((1, session.get_inputs()[1].shape[1]), "next_state")}, "variable")
