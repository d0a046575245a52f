"""One step of each recurrent cell, for one row, with PyTorch's equations and order of gates.

`gates` is (4, padded units). It comes as the sums of the products with the weights, and is left as the gates' values.
`states` are (2, padded units), the output h and an LSTM's memory c: before the step, and after it.
"""

from typing import Any

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.simd.functions import logistic, tanh
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import fma, vector_like, width

RNN, GRU, LSTM = 1, 3, 4  # each is known by its number of gates


@inlined
def cell_forward(cell: int, gates: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
    like = vector_like(gates)
    for at in range(0, gates.shape[1], width(like)):
        if cell == RNN:
            store_padded(after, (0, at), tanh(load_padded(gates, (0, at), like)))
            continue
        first, second = logistic(load_padded(gates, (0, at), like)), logistic(load_padded(gates, (1, at), like))
        third, fourth = load_padded(gates, (2, at), like), load_padded(gates, (3, at), like)
        if cell == GRU:  # reset, update, the new state's part from x, and its part from h
            new = tanh(fma(first, fourth, third))
            output = fma(second, load_padded(before, (0, at), like) - new, new)
        else:  # input, forget, the new memory, and output
            new, fourth = tanh(third), logistic(fourth)
            memory = fma(second, load_padded(before, (1, at), like), first * new)
            output = fourth * tanh(memory)
            store_padded(after, (1, at), memory)
            store_padded(gates, (3, at), fourth)
        store_padded(gates, (0, at), first)
        store_padded(gates, (1, at), second)
        store_padded(gates, (2, at), new)
        store_padded(after, (0, at), output)


@inlined
def cell_backward(cell: int, gates: np.ndarray, states: Any, carried: np.ndarray, deltas: np.ndarray) -> None:
    """Write the `deltas` of the sums. `carried` has those of the new state, and gets what bypasses the weights."""
    like, (before, after) = vector_like(gates), states
    for at in range(0, gates.shape[1], width(like)):
        delta = load_padded(carried, (0, at), like)
        store_padded(carried, (0, at), like)
        if cell == RNN:
            output = load_padded(after, (0, at), like)
            store_padded(deltas, (0, at), delta * fma(output, 0 - output, 1))
            continue
        first, second = load_padded(gates, (0, at), like), load_padded(gates, (1, at), like)
        new, fourth = load_padded(gates, (2, at), like), load_padded(gates, (3, at), like)
        if cell == GRU:
            of_new = delta * (1 - second) * fma(new, 0 - new, 1)
            of_first = of_new * fourth
            of_second = delta * (load_padded(before, (0, at), like) - new)
            of_fourth = of_new * first
            store_padded(carried, (0, at), delta * second)
        else:
            squashed = tanh(load_padded(after, (1, at), like))
            of_memory = fma(delta * fourth, fma(squashed, 0 - squashed, 1), load_padded(carried, (1, at), like))
            of_first, of_second = of_memory * new, of_memory * load_padded(before, (1, at), like)
            of_new, of_fourth = of_memory * first * fma(new, 0 - new, 1), delta * squashed * fourth * (1 - fourth)
            store_padded(carried, (1, at), of_memory * second)
        store_padded(deltas, (0, at), of_first * first * (1 - first))
        store_padded(deltas, (1, at), of_second * second * (1 - second))
        store_padded(deltas, (2, at), of_new)
        store_padded(deltas, (3, at), of_fourth)
