"""Adam and gradient descent with momentum, as PyTorch defines them. Each owns its state, as a named tuple."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.arguments import NUMBER, VECTOR, changed, expecting
from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.simd.functions import sqrt
from fastperc.kernels.simd.memory import load, store
from fastperc.kernels.simd.tile import Tile, fma, vector_like, where_less, width

NEGLIGIBLE = 1e-17  # its square is still a normal float32; arithmetic on denormal numbers can be a hundred times slower


class Adam(NamedTuple):
    means: np.ndarray  # of each weight's derivative; both start as zeros
    squares: np.ndarray
    beta_1: float
    beta_2: float
    epsilon: float


class Momentum(NamedTuple):
    velocity: np.ndarray  # starts as zeros
    momentum: float
    nesterov: bool


@inlined
def flushed(x: Tile) -> Tile:
    return where_less(x, NEGLIGIBLE, where_less(-NEGLIGIBLE, x, 0, x), x)


def _adam_pace(adam: Adam, count: int) -> tuple[float, float]:
    # The averages start at zero, which biases them. Undoing that on two numbers spares doing it on every weight.
    root = np.sqrt(1 - adam.beta_2 ** np.float64(count))
    return root / (1 - adam.beta_1 ** np.float64(count)), adam.epsilon * root


@inlined
def adam_direction(adam: Adam, means: np.ndarray, squares: np.ndarray, index: int, slope: Tile, pace: Any) -> Tile:
    """Take `slope` into the averages at `index`. A step is against the result, times the rate and `pace[0]`."""
    slope = flushed(slope)
    mean = flushed(fma(load(means, index, slope), adam.beta_1, slope * (1 - adam.beta_1)))
    square = fma(load(squares, index, slope), adam.beta_2, slope * slope * (1 - adam.beta_2))
    square = where_less(square, NEGLIGIBLE**2, NEGLIGIBLE**2, square)
    store(means, index, mean)
    store(squares, index, square)
    return mean / (sqrt(square) + pace[1])


def _adam_move(adam: Adam, weights: Any, gradient: Any, start: int, pace: Any, rate: float, kept: float) -> None:
    like, rate = vector_like(weights), rate * pace[0]
    means, squares = adam.means[start : start + weights.size], adam.squares[start : start + weights.size]
    for index in range(0, weights.size, width(like)):
        direction = adam_direction(adam, means, squares, index, load(gradient, index, like), pace)
        store(weights, index, flushed(fma(direction, -rate, load(weights, index, like) * kept)))


def _momentum_move(
    state: Momentum, weights: Any, gradient: Any, start: int, pace: Any, rate: float, kept: float
) -> None:
    like, velocities = vector_like(weights), state.velocity[start : start + weights.size]
    for index in range(0, weights.size, width(like)):
        slope = load(gradient, index, like)
        velocity = flushed(fma(load(velocities, index, like), state.momentum, slope))
        store(velocities, index, velocity)
        direction = fma(velocity, state.momentum, slope) if state.nesterov else velocity
        store(weights, index, flushed(fma(direction, -rate, load(weights, index, like) * kept)))


_RULES: dict[type, Any] = {Adam: (_adam_pace, _adam_move), Momentum: (lambda state, count: 1.0, _momentum_move)}

# pace_of(state, count) is what all weights share in step number `count`, from 1.
pace_of = by_type(lambda state, *_: _RULES[state.instance_class][0])
# move(state, weights, gradient, start, pace, rate, kept) steps `kept` times the weights whose state begins at `start`.
move = by_type(lambda state, *_: _RULES[state.instance_class][1])


_expect_step = expecting(weights=changed(VECTOR), gradient=VECTOR, rate=NUMBER)


@inlined
def _check(weights: np.ndarray, other: Any) -> None:
    if other.shape != weights.shape:
        raise ValueError("weights, gradient and the optimiser's arrays must be vectors of one length")
    if weights.size > 1 and not weights.strides[0] == other.strides[0] == weights.itemsize == other.itemsize:
        raise ValueError("weights, gradient and the optimiser's arrays must be contiguous and of one dtype")


@kernel
def adam_step(weights: np.ndarray, gradient: np.ndarray, adam: Adam, rate: float, count: int) -> None:
    """Take step number `count`, from 1, against `gradient`. It changes `weights` and the arrays of `adam`."""
    _expect_step(weights, gradient, rate)
    _check(weights, gradient)
    _check(weights, adam.means)
    _check(weights, adam.squares)
    if count < 1:
        raise ValueError("count must be at least 1")
    move(adam, weights, gradient, 0, pace_of(adam, count), rate, 1.0)


@kernel
def sgd_step(weights: np.ndarray, gradient: np.ndarray, momentum: Momentum, rate: float) -> None:
    """Take a step against `gradient`. It changes `weights` and the velocity of `momentum`."""
    _expect_step(weights, gradient, rate)
    _check(weights, gradient)
    _check(weights, momentum.velocity)
    move(momentum, weights, gradient, 0, 1.0, rate, 1.0)
