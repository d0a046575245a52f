"""Running a perceptron's epochs: many in one compiled call, one in pieces, or as shards whose weights are mixed."""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastperc.data.picks import CALL_ROWS, CALL_WORK, Order, Picker
from fastperc.data.rows import Partition
from fastperc.kernels.linear.perceptron import PerceptronLearner, learn_epochs
from fastperc.kernels.linear.perceptron_stream import CLOCK, CYCLING, EPOCHS, MISTAKES
from fastperc.kernels.rows import Block
from fastperc.linear.base import block_scores
from fastperc.linear.perceptron.shards import (
    FEWEST_ROWS,
    SHARD_PICKS,
    Shards,
    Tally,
    learn_span,
    mix,
    picker_for,
    planned_shards,
)
from fastperc.linear.perceptron.state import PerceptronState, Planes, Prepared, rescaled_length

# On separable rows the rate of mistakes falls at least like the cube root of the picks, which keeps it under two thirds
# of its mean so far. It is level at this share of that mean, over enough mistakes to tell.
LEVEL, FEWEST_MISTAKES = 0.9, 400
# Among correlated columns the weights still travel far when mistakes look level. They have settled if their mean over
# the latest picks is within this share of their length from their mean before.
SETTLED = 0.2
FIRST_SKIP, SKIP_EPOCHS = 128, 32  # the epoch from which rows may be skipped, and how long a choice of them holds
CONTESTED = 16  # one row in so many is read
FEW_WRONG = 128  # and only once at most one in so many is wrong


class Past(NamedTuple):
    """Sums over all picks so far."""

    n_picks: int
    n_updates: int
    weights: np.ndarray


def _is_level(n_updates: int, n_picks: int, updates_before: int, picks_before: int) -> bool:
    return n_updates >= FEWEST_MISTAKES and n_updates * picks_before >= LEVEL * updates_before * n_picks > 0


def _is_cycling(before: Past, after: Past, learner: PerceptronLearner) -> bool:
    n_picks = after.n_picks - before.n_picks
    if not _is_level(after.n_updates - before.n_updates, n_picks, before.n_updates, before.n_picks):
        return False
    shift = (after.weights - before.weights) / n_picks - before.weights / before.n_picks
    return rescaled_length(shift, learner.scale) <= SETTLED * rescaled_length(learner.weights, learner.scale)


def _block_margins(block: Block, planes: Planes, positive: int) -> np.ndarray:
    margins = block_scores(block, *planes)[:, 0] * (2 * (block.y == positive) - 1)
    return np.where(block.weight > 0, margins, np.inf) if block.weight.size else margins


def _learn_partition(partition: Partition, learner: PerceptronLearner, order: Order, n_shards: int) -> Tally:
    return Shards(picker_for(partition, learner), learner, n_shards).learn(order, 0)


class Epochs:
    """Trains one machine of `state` in place.

    While the rule learns, each pick builds on those before, and k shards would need up to k times the picks. Once it
    cycles, picks only add to the average, and any learner's are as good. So `n_shards="auto"` shares only those.
    """

    def __init__(
        self, prepared: Prepared, state: PerceptronState, machine: int, selection: int, n_shards: int | str
    ) -> None:
        self.prepared, self.rows, self.seed, self.selection = prepared, prepared.rows, state.seed, selection
        self.learner, self.counts = state.learner(machine, self.rows.is_sparse), state.counts[machine]
        self.n_outputs, self.is_auto = len(state.weights) // len(state.counts), n_shards == "auto"
        self.n_shards = planned_shards(prepared, self.n_outputs) if self.is_auto else int(n_shards)
        self.n_picks = self.rows.n_active()  # of an epoch
        self.planes, self.may_skip = partial(state.planes, False, machine), False

    @cached_property
    def _picker(self) -> Picker:
        assert type(self.rows) is Partition
        return picker_for(self.rows, self.learner)

    @cached_property
    def _shards(self) -> Shards:
        return Shards(self._picker, self.learner, self.n_shards)

    def expect_convergence(self) -> None:
        """The rows are separable, however level the mistakes look."""
        if self.is_auto:
            self.n_shards, self.may_skip = 1, self.n_picks >= FEWEST_ROWS

    def run(self, most: int) -> list[int]:
        """Train for 1 to `most` epochs, ending after any without updates. Returns the count of updates in each."""
        rows, counts = self.rows, self.counts
        clock, order = int(counts[CLOCK]), (self.seed, int(counts[EPOCHS]), self.selection)
        if type(rows) is not Partition:
            tallies = rows.each(_learn_partition, self.learner, order, self.n_shards)
            updates = [self._mixed(clock, Tally._make(map(sum, zip(*tallies, strict=True))))]
        elif self.may_skip and counts[EPOCHS] >= FIRST_SKIP:
            updates = [self._skipping_epoch(rows, clock, order)]
        elif self.n_shards == 1:
            most = min(most, FIRST_SKIP - int(counts[EPOCHS])) if self.may_skip else most
            updates = self._in_sequence(rows, clock, order, most)
        elif self.is_auto:
            updates = [self._later_epoch(clock, order) if clock else self._first_epoch(order)]
        else:
            updates = [self._mixed(clock, self._shards.learn(order, 0))]
        counts[CLOCK] += self.n_picks * len(updates)
        counts[EPOCHS] += len(updates)
        counts[MISTAKES] += sum(updates)
        return updates

    def _mixed(self, clock: int, tally: Tally) -> int:
        mix(self.learner, clock, tally)
        return tally.n_updates

    def _in_sequence(self, rows: Partition, clock: int, order: Order, most: int) -> list[int]:
        work = rows.n_entries * self.n_outputs
        if not rows.direct or rows.n_rows > CALL_ROWS or work > CALL_WORK:
            return [learn_span(self._picker, self.learner, clock, order, 0, self.n_picks)]
        block, picks = rows.block(0, rows.n_rows), np.empty(self.n_picks, np.intp)
        updates = np.empty(min(most, CALL_WORK // work), np.intp)
        n_run = learn_epochs(tuple(block), rows.active(), tuple(self.learner), clock, order, picks, updates)
        return updates[:n_run].tolist()

    def _skipping_epoch(self, rows: Partition, clock: int, order: Order) -> int:
        """Late in a separable run only rows near the hyperplane are ever wrong, so the others need not be read."""
        if self.counts[EPOCHS] % SKIP_EPOCHS == 0:
            margins = rows.stack(_block_margins, self.planes(), self.learner.positive)
            rank = self.n_picks // CONTESTED
            is_late = np.count_nonzero(margins <= 0) * FEW_WRONG < self.n_picks
            self._picker.wanted = margins <= np.partition(margins, rank)[rank] if is_late else None
        return learn_span(self._picker, self.learner, clock, order, 0, self.n_picks)

    def _past(self, clock: int, n_updates: int) -> Past:
        return Past(clock, n_updates, self.learner.weights * np.float64(clock) - self.learner.lag)

    def _first_epoch(self, order: Order) -> int:
        """In sequence, by spans that double, until one shows the rule cycling; the rest in shards."""
        # A travel too slow to show in spans this long changes the scores little in the epochs to come.
        start, stop, past = 0, 8 * math.isqrt(self.prepared.n_nonzeros()), self._past(0, 0)
        while start < self.n_picks:
            if self.counts[CYCLING] and self.n_picks - start >= SHARD_PICKS:
                return past.n_updates + self._mixed(start, self._shards.learn(order, start))
            stop = min(stop, self.n_picks)
            n_updates = learn_span(self._picker, self.learner, start, order, start, stop)
            before, past = past, self._past(stop, past.n_updates + n_updates)
            self.counts[CYCLING] = _is_cycling(before, past, self.learner)
            start, stop = stop, 2 * stop
        return past.n_updates

    def _later_epoch(self, clock: int, order: Order) -> int:
        earlier = int(self.counts[MISTAKES])
        if self.counts[CYCLING]:
            n_updates = self._mixed(clock, self._shards.learn(order, 0))
            self.counts[CYCLING] = _is_level(n_updates, self.n_picks, earlier, clock)
        else:
            before = self._past(clock, earlier)
            n_updates = learn_span(self._picker, self.learner, clock, order, 0, self.n_picks)
            after = self._past(clock + self.n_picks, earlier + n_updates)
            self.counts[CYCLING] = _is_cycling(before, after, self.learner)
        return n_updates
