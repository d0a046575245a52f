"""Sharing an epoch's picks among learners that start from the same weights, and mixing what they learn."""

from typing import Literal, NamedTuple

import numpy as np

from fastperc.data.picks import Order, Picker
from fastperc.data.rows import CHUNK_WORK, MAX_CHUNKS, Partition, power_of_two
from fastperc.kernels.linear.perceptron import PerceptronLearner, learn
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros
from fastperc.linear.perceptron.state import Prepared
from fastperc.runtime.threads import run_tasks

FEWEST_ROWS = 1 << 15  # that are worth sharing
SHARD_PICKS = 1 << 13  # the fewest in a shard
SHARD_ENTRIES = 128  # the fewest that a shard reads for each column: copying and mixing the weights then costs little


class Tally(NamedTuple):
    """Sums over shards. The arrays are flat, in the order of the weights' memory."""

    weights: np.ndarray  # each shard's last, times its picks
    lag: np.ndarray  # by clocks that start with the shard
    n_picks: int
    n_updates: int


def planned_shards(prepared: Prepared, n_outputs: int) -> int:
    """As many as the rows can keep busy."""
    rows = prepared.rows
    if type(rows) is not Partition or (n_picks := rows.n_active()) < FEWEST_ROWS:
        return 1
    n_entries = prepared.n_nonzeros()
    limits = n_picks // SHARD_PICKS, n_entries * n_outputs // CHUNK_WORK, n_entries // (SHARD_ENTRIES * rows.n_columns)
    return power_of_two(min(MAX_CHUNKS, *limits))


def picker_for(partition: Partition, learner: PerceptronLearner) -> Picker:
    return Picker(partition, effort=learner.weights.size // learner.weights.shape[-1])


def learn_span(picker: Picker, learner: PerceptronLearner, clock: int, order: Order, start: int, stop: int) -> int:
    """Learn, in place, from an epoch's picks from number `start` to `stop`, and count the updates."""
    n_updates = 0
    for block, picks in picker.blocks(order, start, stop):
        n_updates += learn(block, picks, learner, clock)
        clock += picks.size
    return n_updates


class Shards:
    """Learners like `leader`, with weights and scratch of their own."""

    def __init__(self, picker: Picker, leader: PerceptronLearner, n_shards: int) -> None:
        self.picker, self.leader = picker, leader
        shape = max(1, min(n_shards, picker.n_picks)), leader.weights.size
        self.weights, self.lag = aligned_zeros(shape, leader.weights.dtype), aligned_zeros(shape, np.float64)
        self.learners = [self._learner(*arrays) for arrays in zip(self.weights, self.lag, strict=True)]

    def _learner(self, weights: np.ndarray, lag: np.ndarray) -> PerceptronLearner:
        leader = self.leader
        if leader.weights.ndim == 1:
            return leader._replace(weights=weights, lag=lag)
        order: Literal["F", "C"] = "F" if np.isfortran(leader.weights) else "C"
        weights, lag = (flat.reshape(leader.weights.shape, order=order) for flat in (weights, lag))
        staged, scores = aligned_copy(leader.staged), aligned_copy(leader.scores)
        return leader._replace(weights=weights, lag=lag, staged=staged, scores=scores)

    def learn(self, order: Order, start: int) -> Tally:
        """Each learns, from the leader's weights on, its part of an epoch's picks from number `start` on."""
        n_shards, size = self.weights.shape
        n_picks = self.picker.n_picks - start
        n_jobs = self.picker.partition.n_jobs
        edges = [start + n_picks * shard // n_shards for shard in range(n_shards + 1)]
        leading, lengths, (weights, lag) = self.leader.weights.ravel("K"), np.diff(edges), np.empty((2, size))
        n_summed = 1 + CHUNK_WORK // n_shards

        def learn_shard(shard: int) -> int:
            self.weights[shard], self.lag[shard] = leading, 0
            return learn_span(self.picker, self.learners[shard], 0, order, edges[shard], edges[shard + 1])

        def sum_slice(number: int) -> None:
            some = slice(number * n_summed, (number + 1) * n_summed)
            np.einsum("s,sw->w", lengths, self.weights[:, some], out=weights[some], dtype=np.float64)
            self.lag[:, some].sum(axis=0, out=lag[some])

        n_updates = sum(run_tasks(learn_shard, n_shards, n_jobs))
        run_tasks(sum_slice, -(-size // n_summed), n_jobs)
        return Tally(weights, lag, n_picks, n_updates)


def mix(leader: PerceptronLearner, clock: int, tally: Tally) -> None:
    """Set the leader to the mean of its shards. Its average goes on to cover all their picks."""
    weights, lag = leader.weights.ravel("K"), leader.lag.ravel("K")
    lag += tally.lag - weights * np.float64(clock)
    weights[:] = tally.weights / tally.n_picks
    lag += weights * np.float64(clock + tally.n_picks) - tally.weights
