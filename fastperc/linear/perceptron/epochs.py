"""Running a perceptron's epochs: many in one compiled call, one in pieces, or as shards whose weights are mixed."""

from typing import NamedTuple

import numpy as np

from fastperc.kernels.perceptron import Learner, learn, learn_epochs
from fastperc.kernels.perceptron_stream import CLOCK, EPOCHS
from fastperc.linear.perceptron.state import PerceptronState, copy_in_order
from fastperc.runtime.picks import CALL_ROWS, CALL_WORK, Order, picked_blocks
from fastperc.runtime.rows import Partition, Rows
from fastperc.runtime.threads import run_tasks


class Shard(NamedTuple):
    """The outcome of some picks."""

    learner: Learner
    n_picks: int
    n_updates: int


def _learn_span(partition: Partition, learner: Learner, clock: int, order: Order, part: int, n_parts: int) -> Shard:
    """Learn, in place, from one of `n_parts` equal parts of the partition's picks for an epoch."""
    n_outputs = learner.weights.size // learner.weights.shape[-1]
    n_picks = n_updates = 0
    for block, picks in picked_blocks(partition, order, n_outputs, part, n_parts):
        n_updates += learn(block, picks, learner, clock + n_picks)
        n_picks += picks.size
    return Shard(learner, n_picks, n_updates)


def _learn_shards(partition: Partition, learner: Learner, clock: int, order: Order, n_shards: int) -> list[Shard]:
    def learn_shard(shard: int) -> Shard:
        own = Learner._make(copy_in_order(part) if isinstance(part, np.ndarray) else part for part in learner)
        return _learn_span(partition, own, clock, order, shard, n_shards)

    n_shards = min(n_shards, partition.n_rows)
    return run_tasks(learn_shard, n_shards, partition.n_jobs)


def _mix(learner: Learner, clock: int, shards: list[Shard]) -> Shard:
    """Set `learner` to the mean of shards that started from it. The average goes on to cover all their picks."""

    def past_sum(of: Learner, n_picks: int) -> np.ndarray:
        return of.weights * np.float64(n_picks) - of.lag

    n_picks = sum(shard.n_picks for shard in shards)
    before = past_sum(learner, clock)
    after = before + sum(past_sum(shard.learner, clock + shard.n_picks) - before for shard in shards)
    learner.weights[:] = sum(shard.learner.weights * np.float64(shard.n_picks) for shard in shards) / n_picks
    learner.lag[:] = learner.weights * np.float64(clock + n_picks) - after
    return Shard(learner, n_picks, sum(shard.n_updates for shard in shards))


def run_epochs(
    rows: Rows, state: PerceptronState, machine: int, learner: Learner, selection: int, n_shards: int, most: int
) -> tuple[list[int], int]:
    """Train one machine for 1 to `most` epochs, ending after any without updates.

    Returns the count of updates in each epoch, and the picks of one.
    """
    counts = state.counts[machine]
    clock, order = int(counts[CLOCK]), (state.seed, int(counts[EPOCHS]), selection)
    if type(rows) is not Partition or n_shards > 1:
        by_partition = rows.each(_learn_shards, learner, clock, order, n_shards)
        _, n_picks, n_updates = _mix(learner, clock, [shard for shards in by_partition for shard in shards])
        updates = [n_updates]
    elif rows.direct and rows.n_rows <= CALL_ROWS and (work := rows.n_entries * len(state.weights)) <= CALL_WORK:
        active = rows.active()
        n_picks = active.size or rows.n_rows
        by_epoch = np.empty(min(most, CALL_WORK // work), np.intp)
        block, picks = rows.block(0, rows.n_rows), np.empty(n_picks, np.intp)
        n_run = learn_epochs(tuple(block), active, tuple(learner), clock, order, picks, by_epoch)
        updates = by_epoch[:n_run].tolist()
    else:
        _, n_picks, n_updates = _learn_span(rows, learner, clock, order, 0, 1)
        updates = [n_updates]
    counts[CLOCK] += n_picks * len(updates)
    counts[EPOCHS] += len(updates)
    return updates, n_picks
