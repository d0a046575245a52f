"""How Adam moves the tables of `layers/lookup.py`."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.network.layers.lookup import KNOTS, VECTOR
from fastperc.kernels.network.optimisers import Adam, adam_direction, flushed
from fastperc.kernels.simd.functions import sqrt
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import fma, lanes_like, total, vector_like, where_less, width


class Lookups(NamedTuple):
    """What the steps need to know of the tables. The first two are laid out like the curves."""

    beyond: np.ndarray  # the share of the rows that reach each knot
    rates: np.ndarray  # (1, lanes): 0 keeps a curve as it is
    usual: np.ndarray  # for each input: the running mean square of its vectors' derivatives


@inlined
def move_curves(
    adam: Adam, lookups: Lookups, parameters: Any, gradient: Any, start: int, pace: Any, rate: float, kept: float
) -> None:
    """Adam's weights are the rises from knot to knot, so a row teaches all the knots beyond it, as in a thermometer.

    A rise lifts the knots after it and lowers those before, so the mean over the rows stays. It uses up `gradient`.
    """
    like, stride = vector_like(parameters), lookups.beyond.shape[1]
    for lane in range(0, stride, width(like)):
        whole = tail = shift = like
        rates = load_padded(lookups.rates, (0, lane), like)
        for knot in range(KNOTS):
            whole += load_padded(gradient, start + knot * stride + lane, like)
        for knot in range(KNOTS - 1, -1, -1):
            index, beyond = start + knot * stride + lane, load_padded(lookups.beyond, (knot, lane), like)
            tail += load_padded(gradient, index, like)
            slope = where_less(beyond, 1, tail - whole * beyond, 0)
            rise = adam_direction(adam, adam.means, adam.squares, index, slope, pace) * rates * (-rate * pace[0])
            store_padded(gradient, index, rise)
            shift = shift - rise * beyond
        own_kept = where_less(0, rates, kept, 1)
        for knot in range(KNOTS):
            index = start + knot * stride + lane
            shift += load_padded(gradient, index, like)
            store_padded(parameters, index, flushed(fma(load_padded(parameters, index, like), own_kept, shift)))
            store_padded(gradient, index, like)


@inlined
def move_vector(
    adam: Adam, parameters: Any, gradients: Any, index: int, factor: float, usual: float, rate: float, kept: float
) -> float:
    """Step the vector at `index`, and clear its gradients. Returns the mean square of its derivative.

    That is judged against the `usual` one too: by its own alone, a rare category would move as far for a small error
    as for a large one.
    """
    slope = like = lanes_like(parameters, VECTOR)
    for chunk in range(len(gradients)):
        slope += load_padded(gradients, (chunk, index), like)
        store_padded(gradients, (chunk, index), like)
    slope = flushed(slope * factor)
    square = fma(load_padded(adam.squares, index, like), adam.beta_2, slope * slope * (1 - adam.beta_2))
    store_padded(adam.squares, index, square + 1e-30)
    moved = fma(slope / sqrt(square + (usual + adam.epsilon**2)), -rate, load_padded(parameters, index, like))
    store_padded(parameters, index, flushed(moved * kept))
    return total(slope * slope) / VECTOR
