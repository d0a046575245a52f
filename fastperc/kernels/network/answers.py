"""From rows to what a network's estimator returns, while each tile is still in cache."""

from typing import Any

import numpy as np

from fastperc.kernels.conclusions import SCORES, conclude
from fastperc.kernels.jit import kernel
from fastperc.kernels.network.gradient import forward_rows
from fastperc.kernels.network.layers.table import Network, by_lanes, by_rows
from fastperc.kernels.simd.memory import load_padded, store
from fastperc.kernels.simd.tile import vector_like, width

HIDDEN = -1  # one more form of answer: the values that the output layer reads


@kernel
def network_answers(
    X: Any, packed: Any, scratch: np.ndarray, spare: np.ndarray, form: int, result: Any, winners: Any
) -> bool:
    """As `score_rows` does for hyperplanes. Returns whether the rescaled X and the outputs are finite.

    `packed` is a `Network` as a plain tuple, which Numba takes faster, its parameters, and the `mean` and `spread`
    that turn its outputs into the units of y.
    """
    network, parameters, mean, spread = Network(*packed[0]), packed[1], packed[2], packed[3]
    last, like = network.layers[-1], vector_like(spare)
    outputs, _ = by_lanes(scratch, last.own)
    for start in range(0, X.shape[0], last.own.stride):
        n_rows, finite = forward_rows(X, start, network, parameters, scratch)
        if form == HIDDEN:
            values, _ = by_rows(scratch, last.below, n_rows)
            for row in range(n_rows):
                for unit in range(0, result.shape[1], width(like)):
                    store(result, (start + row, unit), load_padded(values, (row, unit), like))
        else:
            answers = result[start : start + n_rows]
            finite &= conclude(form, outputs, spare, answers, winners[start : start + n_rows])
            for row in range(n_rows if form == SCORES else 0):
                for output in range(mean.size):
                    answers[row, output] = answer = answers[row, output] * spread[output] + mean[output]
                    finite &= abs(answer) < np.inf
        if not finite:
            return False
    return True
