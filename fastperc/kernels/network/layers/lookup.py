"""The first layer of a table network. Each input is a place in a table, so the cost does not depend on their sizes.

| inputs, in this order | each is | and gives |
|---|---|---|
| `n_curves` | a position among `KNOTS` knots | `CURVES` values, on the line between two rows of the biases |
| `n_vectors` | a row of the weights | its `VECTOR` numbers |
| `n_bags` runs of `bag_size` | rows of the weights, up to the first negative one | their mean |
| `n_flags` | one of `n_lamps` last values, or negative | that value is 1 |

The biases are (`KNOTS`, padded `LANES * n_curves`), and the weights (`n_entries`, `VECTOR`).
"""

from typing import Any

import numpy as np
from numba import float32, uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.network.layers.table import Layer, by_rows
from fastperc.kernels.simd.memory import load_padded, matrix, store, store_padded
from fastperc.kernels.simd.tile import fma, lane_numbers, lanes_like, where_less

KNOTS, CURVES, VECTOR = 48, 3, 8
LANES = 4  # that the curves of an input take up in the table; any beyond `CURVES` stay zero


@inlined
def entry_at(place: float, count: int) -> Any:
    """Whatever `place` is, a number from 0 to below `count`."""
    return uintp(min(np.intp(min(place, float32(1 << 30)) if place > 0 else float32(0)), count - 1))


@inlined
def _tables(layer: Layer, flat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = layer.lookups
    return matrix(flat, layer.biases, KNOTS, sizes.curve_stride), matrix(flat, layer.weights, sizes.n_entries, VECTOR)


@inlined
def bag_length(places: np.ndarray, start: int, size: int) -> int:
    length = 0
    while length < size and places[uintp(start + length)] >= 0:
        length += 1
    return length


@kernel
def forward(layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, key: int) -> None:
    sizes, (curves, vectors) = layer.lookups, _tables(layer, parameters)
    n_curves, n_vectors, n_entries, n_lamps = sizes.n_curves, sizes.n_vectors, sizes.n_entries, sizes.n_lamps
    (inputs, _), (outputs, _) = by_rows(scratch, layer.below, n_rows), by_rows(scratch, layer.own, n_rows)
    narrow, wide = lanes_like(scratch, LANES), lanes_like(scratch, VECTOR)
    for row in range(n_rows):
        places, values = inputs[row], outputs[row]
        for number in range(n_curves):
            knot = entry_at(places[uintp(number)], KNOTS - 1)
            left = load_padded(curves, (knot, LANES * number), narrow)
            rise = load_padded(curves, (np.intp(knot) + 1, LANES * number), narrow) - left
            store_padded(values, CURVES * number, fma(rise, places[uintp(number)] - float32(np.intp(knot)), left))
        slot, unit = n_curves, CURVES * n_curves
        for _ in range(n_vectors):
            store_padded(values, unit, load_padded(vectors, (entry_at(places[uintp(slot)], n_entries), 0), wide))
            slot, unit = slot + 1, unit + VECTOR
        for _ in range(sizes.n_bags):
            summed, length = wide, bag_length(places, slot, sizes.bag_size)
            for word in range(slot, slot + length):
                summed += load_padded(vectors, (entry_at(places[uintp(word)], n_entries), 0), wide)
            store_padded(values, unit, summed * (1 / max(length, 1)))
            slot, unit = slot + sizes.bag_size, unit + VECTOR
        lamps = values[unit : unit + n_lamps]
        for lamp in range(0, n_lamps, VECTOR):
            store(lamps, lamp, wide)
        for flag in range(slot, slot + sizes.n_flags):
            if places[uintp(flag)] >= 0:
                lamps[entry_at(places[uintp(flag)], n_lamps)] = 1


@inlined
def _add(table: np.ndarray, index: Any, deltas: Any) -> None:
    store_padded(table, index, load_padded(table, index, deltas) + deltas)


@kernel
def backward(
    layer: Layer, parameters: np.ndarray, scratch: np.ndarray, n_rows: int, gradient: np.ndarray, first: bool
) -> None:
    sizes, (curves, vectors) = layer.lookups, _tables(layer, gradient)
    n_curves, n_vectors, n_entries = sizes.n_curves, sizes.n_vectors, sizes.n_entries
    (inputs, _), (_, all_deltas) = by_rows(scratch, layer.below, n_rows), by_rows(scratch, layer.own, n_rows)
    narrow, wide = lanes_like(scratch, LANES), lanes_like(scratch, VECTOR)
    in_use = where_less(lane_numbers(narrow), CURVES, 1, 0)
    for row in range(n_rows):
        places, deltas = inputs[row], all_deltas[row]
        for number in range(n_curves):
            knot = np.intp(entry_at(places[uintp(number)], KNOTS - 1))
            both = load_padded(deltas, CURVES * number, narrow) * in_use
            right = both * (places[uintp(number)] - float32(knot))
            _add(curves, (knot, LANES * number), both - right)
            _add(curves, (knot + 1, LANES * number), right)
        slot, unit = n_curves, CURVES * n_curves
        for _ in range(n_vectors):
            _add(vectors, (entry_at(places[uintp(slot)], n_entries), 0), load_padded(deltas, unit, wide))
            slot, unit = slot + 1, unit + VECTOR
        for _ in range(sizes.n_bags):
            length = bag_length(places, slot, sizes.bag_size)
            share = load_padded(deltas, unit, wide) * (1 / max(length, 1))
            for word in range(slot, slot + length):
                _add(vectors, (entry_at(places[uintp(word)], n_entries), 0), share)
            slot, unit = slot + sizes.bag_size, unit + VECTOR
