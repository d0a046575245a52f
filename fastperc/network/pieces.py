"""Cutting series into pieces of one width, so that memory depends on that and not on their lengths.

Pieces overlap by the margin that the convolutions see, and the layers that remember start from the state that the piece
before has left. So the outputs are exactly those of the whole series, and only gradients stop where a piece starts. A
network with one answer for a series learns from the last piece, which is why the cuts are counted from the end.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from fastperc.data.rows import BLOCK_ENTRIES, MadeRows, Partition, read_only
from fastperc.kernels.network.layers.pieces import HOP, IN_ROW, IN_SCRATCH, LENGTH, SOURCE, STATES
from fastperc.network.layers.arranging import Reach
from fastperc.network.series import Series
from fastperc.runtime.threads import run_tasks

PADDING = 4  # times the mean length, to which series are padded at most
WHOLE, HOP_STEPS = 512, 128  # a series with outputs at each step trains whole up to the first, and else in such hops
FEWEST_PIECES, SHORTEST_HOP = 24, 32  # little data gets shorter pieces, so that some can be held out


def width_for(lengths: np.ndarray, reach: Reach, is_local: bool) -> int:
    """`is_local` unless gradients should reach from the end of a series to its start."""
    usual, hop = min(int(lengths.max()), PADDING * int(lengths.mean())), HOP_STEPS
    if is_local:
        share = max(int(lengths.sum()) // FEWEST_PIECES, SHORTEST_HOP) if lengths.size < FEWEST_PIECES else WHOLE
        usual, hop = usual * (usual <= min(WHOLE, 2 * share)), min(hop, share)
    return min(int(lengths.max()), max(usual, reach.width_for(hop)))


class Pieces(MadeRows):
    """Those that have outputs, as rows with the notes of `kernels/network/layers/pieces.py`."""

    def __init__(self, series: Series, reach: Reach, width: int, per_step: bool) -> None:
        self.series, self.reach, self.width, self.per_step, self.dtype = series, reach, width, per_step, series.dtype
        hop, last = max(reach.hop(width), 1), -(np.minimum(width - series.lengths, 0) // reach.divisor) * reach.divisor
        self.counts = 1 - -last // hop  # of each series
        self.lasts = self.counts.cumsum() - 1
        owners = np.arange(last.size).repeat(self.counts)  # of all pieces, as are the next three
        n_later = self.lasts[owners] - np.arange(owners.size)
        self.offsets = np.maximum(last[owners] - n_later * hop, 0)
        self.hops = np.diff(self.offsets, append=0) * (n_later > 0)
        self.lengths = np.minimum(series.lengths[owners] - self.offsets, width)
        self.starts = series.starts[owners] + self.offsets
        self.kept = np.arange(owners.size) if per_step else self.lasts
        self.owners, self.shape = owners[self.kept], (self.kept.size, width * series.shape[1] + reach.n_notes)
        self.states: np.ndarray | None = None  # at the start of each piece

    @property
    def carry_state(self) -> bool:
        return self.reach.n_notes > STATES and self.hops.size > self.counts.size

    def _made(self, pieces: np.ndarray) -> np.ndarray:
        lengths, places = self.lengths[pieces, None], np.arange(self.width)
        steps = self.series[self.starts[pieces, None] + np.minimum(places, lengths - 1)]  # the last step pads
        rows = np.empty((pieces.size, self.shape[1]), self.dtype)
        notes = rows[:, -self.reach.n_notes :]
        rows[:, : -self.reach.n_notes] = steps.reshape(pieces.size, -1)
        notes[:, LENGTH], notes[:, HOP] = lengths[:, 0], self.hops[pieces]
        notes[:, SOURCE] = IN_ROW * (self.offsets[pieces] > 0)
        notes[:, STATES:] = 0 if self.states is None else self.states[pieces]
        return rows

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._made(self.kept[rows])

    def own_steps(self) -> np.ndarray:
        """(pieces, width): where a piece has the outputs of a step. Each step has one such place, in order."""
        places, lead = np.arange(self.width), self.reach.lead
        stops = np.where(self.hops > 0, lead + self.hops, self.lengths)
        return (places >= (lead * (self.offsets > 0))[:, None]) & (places < stops[:, None])

    def with_states(self, ends_of: Callable[[np.ndarray, int], np.ndarray], n_lanes: int, n_jobs: Any) -> "Pieces":
        """`ends_of(rows, count)` runs so many rows side by side, and then the next, and gives each one's last state."""
        other = copy.copy(self)
        other.states = states = np.zeros((self.hops.size, self.reach.n_notes - STATES), self.dtype)
        cut = np.argsort(-self.counts, kind="stable")[: np.count_nonzero(self.counts > 1)]

        def run_group(number: int) -> None:
            group, n_done = cut[number * n_lanes : (number + 1) * n_lanes], 0
            while (group := group[self.counts[group] - 1 > n_done]).size:
                stop = min(self.counts[group].min() - 1, n_done + 1 + BLOCK_ENTRIES // 8 // self.shape[1] // group.size)
                pieces = (self.lasts[group] + 1 - self.counts[group] + np.arange(n_done, stop)[:, None]).ravel()
                rows, n_done = other._made(pieces), stop
                rows[group.size :, SOURCE - self.reach.n_notes] = IN_SCRATCH
                states[pieces + 1] = ends_of(read_only(rows), group.size)

        run_tasks(run_group, -(-cut.size // n_lanes), n_jobs)
        return other


def steps_in_pieces(steps: Partition, reach: Reach, width: int) -> Partition:
    """From the rows of a `Series`, with a target each, to its pieces. A piece weighs what its steps do together."""
    pieces = Pieces(steps.X, reach, width, per_step=True)
    own, targets = pieces.own_steps(), steps.y.reshape(steps.n_rows, -1)
    y = np.zeros((len(own), width * (1 + targets.shape[1])))
    shares, wanted = y[:, :width], y[:, width:].reshape(len(own), width, -1)
    wanted[:] = targets[0]  # any that the loss takes
    shares[own], wanted[own] = steps.weights(), targets
    weight = shares.sum(axis=1)
    shares /= np.where(weight > 0, weight, 1)[:, None]
    return Partition(pieces, y, weight, steps.n_jobs)
