"""Full-batch Rprop in other libraries, on one thread. Each returns a call that runs `n_epochs` from the start."""

import ctypes
import ctypes.util

import numpy as np

from benchmarks.fits import starting_layers


def pytorch(X, y, hidden, n_epochs):
    import torch
    from torch.nn import functional

    torch.set_num_threads(1)
    inputs, binary = torch.from_numpy(X), y.max() == 1
    targets = torch.from_numpy(y[:, None].astype(X.dtype) if binary else y)
    loss = functional.binary_cross_entropy_with_logits if binary else functional.cross_entropy

    def fit():
        weights, biases = (
            [torch.tensor(a, requires_grad=True) for a in part] for part in starting_layers(X, y, hidden)
        )
        optimiser = torch.optim.Rprop(weights + biases, foreach=True)
        for _ in range(n_epochs):
            optimiser.zero_grad()
            values = inputs
            for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
                values = torch.addmm(bias, values, matrix).tanh_()
            loss(torch.addmm(biases[-1], values, weights[-1]), targets).backward()
            optimiser.step()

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

    return steps


def jax_optax(X, y, hidden, n_epochs):
    """All epochs are one jitted scan, compiled beforehand, on data that is already on the device."""
    import jax
    import optax

    jax.config.update("jax_enable_x64", bool(X.dtype == np.float64))
    optimiser, binary = optax.rprop(0.01), y.max() == 1

    def loss(layers, values, labels):
        weights, biases = layers
        for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
            values = jax.numpy.tanh(values @ matrix + bias)
        scores = values @ weights[-1] + biases[-1]
        if binary:
            return optax.sigmoid_binary_cross_entropy(scores[:, 0], labels).mean()
        return optax.softmax_cross_entropy_with_integer_labels(scores, labels).mean()

    @jax.jit
    def train(layers, inputs, labels):
        def epoch(carried, _):
            moves, state = optimiser.update(jax.grad(loss)(carried[0], inputs, labels), carried[1])
            return (optax.apply_updates(carried[0], moves), state), None

        return jax.lax.scan(epoch, (layers, optimiser.init(layers)), length=n_epochs)[0][0]

    arguments = jax.device_put((starting_layers(X, y, hidden), X, y))
    jax.block_until_ready(train(*arguments))
    return lambda: jax.block_until_ready(train(*arguments))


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
