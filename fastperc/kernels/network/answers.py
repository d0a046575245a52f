"""From rows to what a network's estimator returns, while each tile is still in cache.

`packed` is a `Network` as a plain tuple, which Numba takes faster; the parameters of its members, whose outputs are
averaged; and the `mean` and `spread` that turn those into the units of y.
"""

from typing import Any

import numpy as np

from fastperc.kernels.conclusions import conclude
from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.gradient import backward, forward_rows
from fastperc.kernels.network.layers.table import Network, by_lanes, by_rows
from fastperc.kernels.simd.memory import load, load_padded, matrix, store, store_padded
from fastperc.kernels.simd.runs import clear
from fastperc.kernels.simd.tile import fma, lane_numbers, total, vector_like, where_less, width


@inlined
def _add_outputs(last: Any, scratch: Any, step: int, n_rows: int, share: float, is_first: bool, sums: Any) -> None:
    like, stride = vector_like(sums), last.stride if last.by_lanes else 1
    for output in range(len(sums)):
        for row in range(0, n_rows, width(like)):
            values = load_padded(scratch, last.values + (step * len(sums) + output) * stride + row, like) * share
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
def network_answers(X: Any, packed: Any, room: Any, form: tuple[int, bool], result: Any, winners: Any) -> bool:
    """As `score_rows` does for hyperplanes. Returns whether the rescaled X and the outputs are finite.

    `room` is the scratch, one of (outputs, padded slots), and the spare one of `conclude`. With outputs at each step,
    the answers for all rows come one step after the other. `form` is an address, and whether it gives scores.
    """
    network, (members, mean, spread), (scratch, sums, spare) = Network(*packed[0]), packed[1:], room
    last, finite = network.layers[-1].own, True
    for start in range(0, X.shape[0], network.n_slots):
        n_rows = min(network.n_slots, X.shape[0] - start)
        for member in range(len(members)):
            finite &= forward_rows(X, start, n_rows, network, members[member], scratch)
            _add_outputs(last, scratch, 0, n_rows, 1 / len(members), member == 0, sums)
        for step in range(max(network.n_steps, 1)):
            if step:
                _add_outputs(last, scratch, step, n_rows, 1.0, True, sums)
            rows = slice(step * X.shape[0] + start, step * X.shape[0] + start + n_rows)
            finite &= conclude(form[0], sums, spare, result[rows], winners[rows])
            if form[1]:
                finite &= _to_units(result[rows], mean, spread)
        if not finite:
            return False
    return True


@kernel
def network_values(X: Any, packed: Any, scratch: np.ndarray, source: tuple[int, int, int], result: np.ndarray) -> bool:
    """Run the first member, and copy each row's numbers from the scratch. Returns whether the rescaled X is finite.

    `source` is where they start, and their strides by row and by number.
    """
    network, (first, by_row, by_unit) = Network(*packed[0]), source
    for start in range(0, X.shape[0], network.n_slots):
        n_rows = min(network.n_slots, X.shape[0] - start)
        if not forward_rows(X, start, n_rows, network, packed[1][0], scratch):
            return False
        for row in range(n_rows):
            values, own = scratch[first + row * by_row :], result[start + row]
            for unit in range(0, own.size if by_unit == 1 else 0, width(vector_like(own))):
                store(own, unit, load_padded(values, unit, vector_like(own)))
            for unit in range(0 if by_unit == 1 else own.size):
                own[unit] = values[unit * by_unit]
    return True


@inlined
def _ask_for(output: int, deltas: np.ndarray, n_rows: int) -> None:
    """Set the outputs' deltas, by lanes, to those of one output itself."""
    like = vector_like(deltas)
    for other in range(len(deltas)):
        for lane in range(0, deltas.shape[1], width(like)):
            n_ones = (n_rows - lane) * (other == output)
            store_padded(deltas, (other, lane), where_less(lane_numbers(like), n_ones, 1, 0))


@kernel
def weight_slopes(X: Any, packed: Any, room: Any, places: np.ndarray, slopes: np.ndarray) -> None:
    """Write to `slopes` (rows x outputs, places) the derivatives of the rescaled outputs by the parameters at `places`.

    `room` is the scratch, and zeros like the parameters.
    """
    network, parameters, (scratch, gradient) = Network(*packed[0]), packed[1][0], room
    _, deltas = by_lanes(scratch, network.layers[-1].own)
    for number in range(len(slopes)):
        forward_rows(X, number // len(deltas), 1, network, parameters, scratch)
        _ask_for(number % len(deltas), deltas, 1)
        backward(network.layers, parameters, scratch, 1, gradient, number == 0)
        for column in range(places.size):
            slopes[number, column] = gradient[places[column]]
        clear(gradient)


@kernel
def network_jacobian(X: Any, packed: Any, room: Any, scale: Any, outputs: np.ndarray, slopes: np.ndarray) -> bool:
    """Add the mean outputs, still rescaled, to `outputs`, and write their derivatives to `slopes`.

    Those are (outputs, rows, inputs), in the units of y and times the padded `scale` of each input. The layers must
    pass deltas on to the inputs. `room` is the scratch, and an array like the parameters that takes unwanted sums.
    """
    network, (members, _, spread), (scratch, unwanted) = Network(*packed[0]), packed[1:], room
    (values, _), wide = by_lanes(scratch, network.layers[-1].own), vector_like(slopes)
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
                _ask_for(output, values, n_rows)  # their deltas lie in place of their values
                is_first = output == 0 and (start == 0 or len(members) > 1)
                backward(network.layers, members[member], scratch, n_rows, unwanted, is_first)
                own = slopes[output, start : start + n_rows]
                for column in range(0, own.shape[1], width(wide)):
                    factor = load_padded(scale, column, wide) * (spread[output] / len(members))
                    for row in range(n_rows):
                        before = load(own, (row, column), wide) if member else wide
                        store(own, (row, column), fma(load_padded(deltas, (row, column), wide), factor, before))
    return True
