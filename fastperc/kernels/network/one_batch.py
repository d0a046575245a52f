"""One step on one small batch, for a stream whose every call brings the next."""

from typing import Any

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.network.gradient import accumulate
from fastperc.kernels.network.optimisers import move, pace_of
from fastperc.kernels.runtime.teamwork import collect
from fastperc.kernels.simd.runs import clear


@kernel
def learn_batch(held: Any, span: tuple[int, int], count: int, rate: float, alpha: float) -> bool:
    """Take step number `count` on a `span` of the rows. If one of them lies outside the `limits`, return False instead.

    `held` is a block, with empty picks; the `limits` (2, columns); the network; its parameters, with the count of
    those that decay; the optimiser; the scratch; a gradient (1, parameters) of zeros; the `losses` (2, outputs) to
    write, before the step and after; and a seed for dropout.
    """
    (block, no_picks), limits, network, (parameters, n_weights), optimiser, scratch, gradients, losses, seed = held
    is_usual = True
    for row in range(*span):
        for column in range(limits.shape[1]):
            is_usual &= (limits[0, column] <= block.X[row, column]) & (block.X[row, column] <= limits[1, column])
    if not is_usual:
        return False
    for output in range(losses.shape[1]):
        losses[0, output] = losses[1, output] = 0
    accumulate(block, no_picks, span, network, parameters, scratch, (losses[0], gradients[0]), seed + count)
    collect(gradients, parameters, (0, parameters.size), (alpha, n_weights), 1 / (span[1] - span[0]))
    move(optimiser, parameters, gradients[0], 0, pace_of(optimiser, count), rate, 1.0)
    clear(gradients[0])
    accumulate(block, no_picks, span, network, parameters, scratch, (losses[1], parameters[:0]), np.int64(0))
    return True
