"""Training a network in other libraries, on one thread. Each returns a call that runs `n_epochs` from the start.

Two classes have one output in every library. A `batch_size` means Adam on shuffled batches, and None Rprop on all rows.
"""

import ctypes
import ctypes.util
from contextlib import nullcontext
from itertools import pairwise

import numpy as np

from fastperc import reference


def starting_layers(X, y, hidden):
    rng, sizes = np.random.default_rng(0), (X.shape[1], *hidden, 1 if y.max() == 1 else y.max() + 1)
    weights = [(rng.standard_normal(shape) / shape[0] ** 0.5).astype(X.dtype) for shape in pairwise(sizes)]
    return weights, [np.zeros(units, X.dtype) for units in sizes[1:]]


def _forward(values, weights, biases, activation):
    for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
        values = activation(values @ matrix + bias)
    return values @ weights[-1] + biases[-1]


class Trained:
    """A peer's weights, to be scored."""

    def __init__(self, layers, activation):
        self.layers, self.activation = layers, {"tanh": np.tanh, "relu": lambda z: np.maximum(z, 0)}[activation]

    def score(self, X, y):
        scores = _forward(X, *([np.asarray(array) for array in part] for part in self.layers), self.activation)
        return np.mean((scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)) == y)


def pytorch(X, y, hidden, n_epochs, activation="tanh", batch_size=None, autocast=False):
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    inputs, binary, activate = torch.from_numpy(X), y.max() == 1, getattr(torch, f"{activation}_")
    targets = torch.from_numpy(y[:, None].astype(X.dtype) if binary else y)
    loss = functional.binary_cross_entropy_with_logits if binary else functional.cross_entropy

    def batches():
        if batch_size is None:
            return [(inputs, targets)]
        picks = torch.randperm(len(y)).split(batch_size)
        return ((inputs.index_select(0, some), targets.index_select(0, some)) for some in picks)

    def fit():
        layers = [[torch.tensor(array, requires_grad=True) for array in part] for part in starting_layers(X, y, hidden)]
        weights, biases = layers
        if batch_size:
            optimiser = torch.optim.Adam(weights + biases, fused=True)
        else:
            optimiser = torch.optim.Rprop(weights + biases, foreach=True)
        for _ in range(n_epochs):
            for values, wanted in batches():
                optimiser.zero_grad()
                with torch.autocast("cpu", torch.bfloat16) if autocast else nullcontext():
                    for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
                        values = activate(torch.addmm(bias, values, matrix))
                    value = loss(torch.addmm(biases[-1], values, weights[-1]), wanted)
                value.backward()
                optimiser.step()
        return Trained([[array.detach() for array in part] for part in layers], activation)

    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports for seconds
    return fit


def pytorch_steps(gradients, foreach):
    import torch

    torch.set_num_threads(1)
    weights = torch.zeros(gradients.shape[1])
    optimiser = torch.optim.Rprop([weights], foreach=foreach)

    def steps():
        for gradient in gradients:
            weights.grad = torch.from_numpy(gradient)
            optimiser.step()
        return weights.numpy()

    return steps


def jax_optax(X, y, hidden, n_epochs, activation="tanh", batch_size=None):
    """All steps are one jitted scan, compiled beforehand, on data and batch numbers that are already on the device."""
    import jax
    import optax

    jax.config.update("jax_enable_x64", bool(X.dtype == np.float64))
    optimiser, binary = optax.adam(1e-3) if batch_size else optax.rprop(0.01), y.max() == 1

    def loss(layers, values, labels):
        scores = _forward(values, *layers, getattr(jax.nn, activation))
        if binary:
            return optax.sigmoid_binary_cross_entropy(scores[:, 0], labels).mean()
        return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean()

    def train(layers, inputs, labels, batches):
        def step(carried, picks):
            rows = (inputs[picks], labels[picks]) if batch_size else (inputs, labels)
            moves, state = optimiser.update(jax.grad(loss)(carried[0], *rows), carried[1])
            return (optax.apply_updates(carried[0], moves), state), None

        return jax.lax.scan(step, (layers, optimiser.init(layers)), batches)[0][0]

    batches = np.arange(n_epochs)
    if batch_size:
        orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(y)), (n_epochs, 1)), axis=1)
        batches = orders[:, : len(y) - len(y) % batch_size].reshape(-1, batch_size)
    arguments = jax.device_put((starting_layers(X, y, hidden), X, y, batches))
    compiled = jax.jit(train).lower(*arguments).compile()
    return lambda: Trained(jax.block_until_ready(compiled(*arguments)), activation)


def numpy_reference(X, y, hidden, n_epochs):
    def fit():
        loss = "bernoulli" if y.max() == 1 else "softmax"
        reference.train_network(X, y, *starting_layers(X, y, hidden), "tanh", loss, n_epochs)

    return fit


def _signed_targets(X, y, hidden):
    sizes = [X.shape[1], *hidden, len(starting_layers(X, y, hidden)[1][-1])]
    return sizes, np.where(y[:, None] == (np.arange(sizes[-1]) if sizes[-1] > 1 else 1), 1, -1).astype(np.float32)


def opencv(X, y, hidden, n_epochs):
    """It has squared error only, and computes in float64."""
    import cv2

    cv2.setNumThreads(1)
    sizes, targets = _signed_targets(X, y, hidden)

    def fit():
        model = cv2.ml.ANN_MLP_create()
        model.setLayerSizes(np.array(sizes))
        model.setActivationFunction(cv2.ml.ANN_MLP_SIGMOID_SYM)
        model.setTrainMethod(cv2.ml.ANN_MLP_RPROP)
        model.setTermCriteria((cv2.TERM_CRITERIA_COUNT, n_epochs, 0))
        model.train(X.astype(np.float32, copy=False), cv2.ml.ROW_SAMPLE, targets)

    return fit


def fann(X, y, hidden, n_epochs):
    """Its float32 build, with its own tanh-shaped error. Rprop is its default."""
    if not (path := ctypes.util.find_library("floatfann")):
        raise ModuleNotFoundError("libfann")
    library, pointer, symmetric_sigmoid = ctypes.CDLL(path), ctypes.c_void_p, 5
    library.fann_create_standard_array.restype = library.fann_create_train_from_callback.restype = pointer
    sizes, targets = _signed_targets(X, y, hidden)
    inputs = X.astype(np.float32, copy=False)

    @ctypes.CFUNCTYPE(None, ctypes.c_uint, ctypes.c_uint, ctypes.c_uint, pointer, pointer)
    def copy_row(row, n_inputs, n_outputs, to_inputs, to_outputs):
        ctypes.memmove(to_inputs, inputs[row].ctypes.data, 4 * n_inputs)
        ctypes.memmove(to_outputs, targets[row].ctypes.data, 4 * n_outputs)

    data = pointer(library.fann_create_train_from_callback(len(X), sizes[0], sizes[-1], copy_row))

    def fit():
        model = pointer(library.fann_create_standard_array(len(sizes), (ctypes.c_uint * len(sizes))(*sizes)))
        library.fann_set_activation_function_hidden(model, symmetric_sigmoid)
        library.fann_set_activation_function_output(model, symmetric_sigmoid)
        for _ in range(n_epochs):
            library.fann_train_epoch(model, data)
        library.fann_destroy(model)

    return fit
