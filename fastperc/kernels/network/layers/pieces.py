"""What layers know of a row that is a piece of a series. `network/pieces.py` says how series are cut.

Such a row has a fixed count of steps, and then notes: its true `LENGTH`; where its state comes from; the `HOP` to the
start of the next piece, or 0; and the states of the layers that remember.
"""

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.network.layers.table import NOWHERE, Layer

LENGTH, SOURCE, HOP, STATES = range(4)
FRESH, IN_ROW, IN_SCRATCH = range(3)  # a series starts; or it goes on, from a state that the last tile may have left


@inlined
def notes_at(layer: Layer, slot: int) -> int:
    """In the scratch."""
    return layer.pieces.notes + slot * layer.pieces.stride


@inlined
def length_of(layer: Layer, scratch: np.ndarray, slot: int) -> int:
    """The steps of a row, as they reach the layer."""
    if layer.pieces.notes == NOWHERE:
        return layer.grid.width
    length = (int(scratch[notes_at(layer, slot) + LENGTH]) + layer.pieces.added) // layer.pieces.divisor
    return min(max(length, 1), layer.grid.width)


@inlined
def goes_on(layer: Layer, scratch: np.ndarray, slot: int) -> bool:
    return layer.pieces.notes != NOWHERE and scratch[notes_at(layer, slot) + SOURCE] != FRESH


@inlined
def new_steps(layer: Layer, scratch: np.ndarray, slot: int) -> tuple[int, int, int]:
    """The first step that the layer has not seen in an earlier piece; that where the next takes over; and the length.

    A piece that goes on starts with `lead` steps that are spoilt, since the layers below took them for a series' first.
    """
    length = length_of(layer, scratch, slot)
    if layer.pieces.notes == NOWHERE:
        return 0, length, length
    lead, hop = layer.pieces.lead, int(scratch[notes_at(layer, slot) + HOP])
    handover = min(lead + hop // layer.pieces.divisor, length) if hop > 0 else length
    return lead * goes_on(layer, scratch, slot), handover, length


@inlined
def state_at(layer: Layer, slot: int) -> int:
    return notes_at(layer, slot) + layer.pieces.state
