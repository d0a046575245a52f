"""The activations, each with all its forms."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from fastperc.kernels.network import activations as compiled


class Activation(NamedTuple):
    kernels: compiled.ActivationKernels
    to_onnx: Callable[[Any], Any]  # from a value of a graph to another
    slope: float = 1.0  # how much of a small signal it passes on, for the size of starting weights
    level: float = 0.0  # its value at zero, which the next layer's starting biases make up for


ACTIVATIONS = {
    "relu": Activation(compiled.RELU, lambda x: x.apply("Relu")),
    "tanh": Activation(compiled.TANH, lambda x: x.apply("Tanh")),
    "logistic": Activation(compiled.LOGISTIC, lambda x: x.apply("Sigmoid"), 0.25, 0.5),
    "identity": Activation(compiled.IDENTITY, lambda x: x),
    "silu": Activation(compiled.SILU, lambda x: x * x.apply("Sigmoid")),
    "gelu": Activation(compiled.GELU, lambda x: x * ((x / math.sqrt(2)).apply("Erf") + 1) * 0.5),
    "softplus": Activation(compiled.SOFTPLUS, lambda x: x.apply("Softplus"), 0.5, math.log(2)),
}
