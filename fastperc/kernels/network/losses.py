"""A network's losses, which its kernels call by address as they call layers.

Each is a kernel `(outputs, targets, weight, n_rows, settings, sums)`. It adds the weighted loss of each output to
`sums`, and replaces `outputs` with its derivative. `outputs` and `targets` are (outputs, rows), and `weight` is zero
from `n_rows` on. `settings` is float64, with a row for each output.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from fastperc.kernels.jit import inlined, kernel, named_kernel
from fastperc.kernels.losses import bernoulli, softmax_loss, squared
from fastperc.kernels.simd.functions import exp, log
from fastperc.kernels.simd.indirect import address_of, caller
from fastperc.kernels.simd.memory import load_padded, stack_floats, store_padded
from fastperc.kernels.simd.tile import Tile, maximum, minimum, total, vector_like, where_less, width

ADDRESS, MEAN, SPREAD, UNIT = range(4)  # the columns of `settings` for a user's function
_ROW_TYPES = (types.float64[::1],) * 3


def _loss_types(real: Any) -> tuple:
    return real[:, ::1], real[:, ::1], real[::1], types.intp, types.float64[:, ::1], types.float64[::1]


call_loss = caller(lambda arguments: _loss_types(arguments[0].dtype))
_call_function = caller(lambda arguments: _ROW_TYPES, types.float64)


@cache
def loss_address(loss: Any, dtype: np.dtype) -> int:
    return address_of(loss, _loss_types(numba.from_dtype(dtype)))


def _pointwise(name: str, formula: Callable[..., tuple[Tile, Tile]]) -> Any:
    """From `formula(score, target, the output's settings)`, which gives the loss and its derivative."""
    loss_and_slope = inlined(formula)

    def loss(
        outputs: np.ndarray, targets: np.ndarray, weight: np.ndarray, n_rows: int, settings: Any, sums: Any
    ) -> None:
        for output in range(len(outputs)):
            summed = like = vector_like(outputs)
            for row in range(0, n_rows, width(like)):
                score, target = load_padded(outputs, (output, row), like), load_padded(targets, (output, row), like)
                value, slope = loss_and_slope(score, target, settings[output])
                share = load_padded(weight, row, like)
                summed += share * value
                store_padded(outputs, (output, row), share * slope)
            sums[output] += total(summed)

    return named_kernel(loss, name)


@kernel
def softmax(
    outputs: np.ndarray, targets: np.ndarray, weight: np.ndarray, n_rows: int, settings: Any, sums: Any
) -> None:
    """The first row of `targets` has the labels, and all loss counts for output 0."""
    softmax_loss(outputs, targets[0], weight, n_rows, sums)


def _quantile(score: Tile, target: Tile, settings: np.ndarray) -> tuple[Tile, Tile]:
    slope = where_less(score - target, 0, -settings[0], 1 - settings[0])
    return slope * (score - target), slope


def _huber(score: Tile, target: Tile, settings: np.ndarray) -> tuple[Tile, Tile]:
    slope = minimum(maximum(score - target, -settings[0]), settings[0])
    return slope * (score - target - slope * 0.5), slope


# Half a deviance, for scores that are logarithms in a `unit`. Divided by its square, it is like squared error.


def _poisson(score: Tile, target: Tile, settings: np.ndarray) -> tuple[Tile, Tile]:
    unit = settings[0]
    surplus = exp(score * unit) - target
    deviance = surplus - target * (score * unit - log(maximum(target, 1e-30)))
    return maximum(deviance, 0) * unit**-2, surplus * (1 / unit)


def _gamma(score: Tile, target: Tile, settings: np.ndarray) -> tuple[Tile, Tile]:
    unit = settings[0]
    ratio = target * exp(score * -unit)
    deviance = ratio - 1 + score * unit - log(maximum(target, 1e-30))
    return maximum(deviance, 0) * unit**-2, (1 - ratio) * (1 / unit)


def _tweedie(score: Tile, target: Tile, settings: np.ndarray) -> tuple[Tile, Tile]:
    unit, above, below = settings[0], settings[1] - 1, 2 - settings[1]  # the power lies between 1 and 2
    rise, fall = exp(score * (unit * below)), target * exp(score * (-unit * above))
    least = where_less(0, target, exp(log(maximum(target, 1e-30)) * below), 0)
    deviance = (rise * above + fall * below - least) * (1 / (above * below))
    return maximum(deviance, 0) * unit**-2, (rise - fall) * (1 / unit)


BERNOULLI = _pointwise("bernoulli", lambda score, target, settings: bernoulli(score, target))
SQUARED = _pointwise("squared", lambda score, target, settings: squared(score, target))
QUANTILE, HUBER = _pointwise("quantile", _quantile), _pointwise("huber", _huber)
POISSON, GAMMA = _pointwise("poisson", _poisson), _pointwise("gamma", _gamma)
TWEEDIE = _pointwise("tweedie", _tweedie)


def function_address(function: Any) -> int:
    """Of a user's `@njit` function `(outputs, targets, derivatives) -> float` of one row."""
    if _ROW_TYPES not in function.overloads:
        function.compile(_ROW_TYPES)
    if (returned := function.overloads[_ROW_TYPES].signature.return_type) != types.float64:
        raise TypeError(f"A loss function must return a float, not {returned}.")
    return address_of(function, _ROW_TYPES)


@kernel
def by_function(
    outputs: np.ndarray, targets: np.ndarray, weight: np.ndarray, n_rows: int, settings: Any, sums: Any
) -> None:
    """A user's function, which gets outputs in the units of y. Its loss is divided by `UNIT`, and counts for output 0.

    If it raises, the loss is NaN.
    """
    count, address, factor = len(outputs), np.intp(settings[0, ADDRESS]), 1 / settings[0, UNIT]
    room = stack_floats(3 * count)
    given, wanted, derivatives = room[:count], room[count : 2 * count], room[2 * count :]
    for row in range(n_rows):
        for output in range(count):
            given[output] = outputs[output, row] * settings[output, SPREAD] + settings[output, MEAN]
            wanted[output], derivatives[output] = targets[output, row], 0
        share = weight[row] * factor
        sums[0] += share * _call_function(address, (given, wanted, derivatives))
        for output in range(count):
            outputs[output, row] = share * derivatives[output] * settings[output, SPREAD]
    for output in range(count):
        for row in range(n_rows, outputs.shape[1]):
            outputs[output, row] = 0
