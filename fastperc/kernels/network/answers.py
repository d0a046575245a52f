"""From rows to what a network's estimator returns, while each tile is still in cache.

`packed` is a `Network` as a plain tuple, which Numba takes faster; the parameters of its members, whose outputs are
averaged; and the `mean` and `spread` that turn those into the units of y.
"""

from typing import Any

import numpy as np

from fastperc.kernels.conclusions import SCORES, conclude
from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.gradient import backward, forward_rows
from fastperc.kernels.network.layers.table import Network, by_lanes, by_rows
from fastperc.kernels.simd.memory import load, load_padded, matrix, store, store_padded
from fastperc.kernels.simd.tile import fma, lane_numbers, total, vector_like, where_less, width

HIDDEN = -1  # one more form of answer: the values that the output layer reads


@inlined
def _add_outputs(last: Any, scratch: np.ndarray, n_rows: int, share: float, is_first: bool, sums: np.ndarray) -> None:
    like, step = vector_like(sums), last.stride if last.by_lanes else 1
    for output in range(len(sums)):
        for row in range(0, n_rows, width(like)):
            values = load_padded(scratch, last.values + output * step + row, like) * share
            store_padded(sums, (output, row), values if is_first else values + load_padded(sums, (output, row), like))


@inlined
def _to_units(answers: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> bool:
    """Returns whether they are finite. A single output lies in one run, which takes whole vectors."""
    check = like = vector_like(answers)
    runs = matrix(answers[0], 0, 1, len(answers)) if mean.size == 1 else answers
    for run in range(len(runs)):
        for index in range(0, runs.shape[1], width(like)):
            factor = like + spread[0] if mean.size == 1 else load(spread, index, like)
            offset = like + mean[0] if mean.size == 1 else load(mean, index, like)
            values = load(runs, (run, index), like) * factor + offset
            store(runs, (run, index), values)
            check = fma(values, 0, check)
    return total(check) == 0


@kernel
def network_answers(X: Any, packed: Any, room: Any, form: int, result: Any, winners: Any) -> bool:
    """As `score_rows` does for hyperplanes. Returns whether the rescaled X and the outputs are finite.

    `room` is the scratch, one of (outputs, padded slots), and the spare one of `conclude`.
    """
    network, (members, mean, spread), (scratch, sums, spare) = Network(*packed[0]), packed[1:], room
    last, like, finite = network.layers[-1], vector_like(spare), True
    for start in range(0, X.shape[0], network.n_slots):
        n_rows = min(network.n_slots, X.shape[0] - start)
        for member in range(len(members)):
            finite &= forward_rows(X, start, n_rows, network, members[member], scratch)
            _add_outputs(last.own, scratch, n_rows, 1 / len(members), member == 0, sums)
        if form == HIDDEN:
            values, _ = by_rows(scratch, last.below, n_rows)
            for row in range(n_rows):
                for unit in range(0, result.shape[1], width(like)):
                    store(result, (start + row, unit), load_padded(values, (row, unit), like))
        else:
            answers = result[start : start + n_rows]
            finite &= conclude(form, sums, spare, answers, winners[start : start + n_rows])
            if form == SCORES:
                finite &= _to_units(answers, mean, spread)
        if not finite:
            return False
    return True


@kernel
def network_jacobian(X: Any, packed: Any, room: Any, scale: Any, outputs: np.ndarray, slopes: np.ndarray) -> bool:
    """Add the mean outputs, still rescaled, to `outputs`, and write their derivatives to `slopes`.

    Those are (outputs, rows, inputs), in the units of y and times the padded `scale` of each input. The layers must
    pass deltas on to the inputs. `room` is the scratch, and an array like the parameters that takes unwanted sums.
    """
    network, (members, _, spread), (scratch, unwanted) = Network(*packed[0]), packed[1:], room
    (values, _), like, wide = by_lanes(scratch, network.layers[-1].own), vector_like(scratch), vector_like(slopes)
    for start in range(0, X.shape[0], network.n_slots):
        n_rows = min(network.n_slots, X.shape[0] - start)
        _, deltas = by_rows(scratch, network.layers[0].below, n_rows)
        for member in range(len(members)):
            if not forward_rows(X, start, n_rows, network, members[member], scratch):
                return False
            for row in range(n_rows):
                for output in range(spread.size):
                    outputs[start + row, output] += values[output, row] / len(members)
            for output in range(spread.size):
                for other in range(spread.size):  # the outputs' deltas lie in place of their values
                    for lane in range(0, network.n_slots, width(like)):
                        is_asked = where_less(lane_numbers(like), (n_rows - lane) * (other == output), 1, 0)
                        store_padded(values, (other, lane), is_asked)
                is_first = output == 0 and (start == 0 or len(members) > 1)
                backward(network.layers, members[member], scratch, n_rows, unwanted, is_first)
                own = slopes[output, start : start + n_rows]
                for column in range(0, own.shape[1], width(wide)):
                    factor = load_padded(scale, column, wide) * (spread[output] / len(members))
                    for row in range(n_rows):
                        before = load(own, (row, column), wide) if member else wide
                        store(own, (row, column), fma(load_padded(deltas, (row, column), wide), factor, before))
    return True
