"""Training all classes against the rest in step, on one reading of the rows. Each still stops by itself."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from fastperc.data.picks import CALL_WORK, Picker
from fastperc.data.rows import CHUNK_WORK, Partition, Rows
from fastperc.kernels.linear.perceptron_each import learn_each
from fastperc.kernels.linear.perceptron_stream import CLOCK, EPOCHS, MISTAKES
from fastperc.linear.base import block_scores
from fastperc.linear.perceptron.run import MachineFit, Outcome
from fastperc.linear.perceptron.state import Planes
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import n_threads, run_tasks

FEWEST_ENTRIES = 1 << 14  # below these, an epoch takes less time than going back to Python after it


def can_go_together(rows: Rows, n_shards: int | str) -> bool:
    return type(rows) is Partition and rows.n_entries >= FEWEST_ENTRIES and n_shards in (1, "auto")


class _Weights:
    """Those of all machines between two epochs. One search for wrong rows serves all, and goes as far as is asked."""

    def __init__(self, rows: Partition, planes: Planes) -> None:
        self.rows, self.planes, self.n_searched = rows, planes, 0
        self.are_wrong = np.zeros(len(planes[1]), bool)

    def separate(self, machine: int) -> bool:
        rows, classes = self.rows, np.arange(self.are_wrong.size)
        while (start := self.n_searched) < rows.n_rows and not self.are_wrong[machine]:
            self.n_searched = min(rows.n_rows, start + min(64 + start, rows.block_rows(classes.size)))
            block = rows.block(start, self.n_searched)
            wrong = (block_scores(block, *self.planes) > 0) != (block.y[:, None] == classes)
            self.are_wrong |= (wrong[block.weight > 0] if block.weight.size else wrong).any(axis=0)
        return not self.are_wrong[machine]


@dataclass
class _InStep(MachineFit):
    shared: Callable[[bool], _Weights]  # the last weights, or the averaged ones

    def planes(self, averaged: bool) -> Planes:
        coef, intercept = self.shared(averaged).planes
        return coef[self.machine, None].copy(), intercept[[self.machine]]

    def separates(self, averaged: bool) -> bool:
        return self.shared(averaged).separate(self.machine)


def _epoch(fit: MachineFit, picker: Picker, machines: np.ndarray) -> np.ndarray:
    """For machines that have had as many picks. Returns the updates by machine."""
    state, rows = fit.state, picker.partition
    clock, epoch = state.counts[machines[0], [CLOCK, EPOCHS]].tolist()
    # Classes do not touch each other, so threads may share them out. On CSR rows they would share cache lines.
    most = 1 if rows.is_sparse else 1 + rows.n_entries * machines.size // (8 * CHUNK_WORK)
    n_shares = min(n_threads(rows.n_jobs), machines.size, most)

    def learn(share: int) -> np.ndarray:
        learner, work, now = state.all_classes(rows.is_sparse), np.zeros((3, len(state.counts)), np.int64), clock
        own = machines[machines.size * share // n_shares : machines.size * (share + 1) // n_shares]
        for block, picks in picker.blocks((state.seed, epoch, fit.settings.selection), 0, picker.n_picks):
            learn_each(block, picks, learner, now, own, work)
            now += picks.size
        return work[0]

    updates = sum(run_tasks(learn, n_shares, rows.n_jobs), np.zeros(1, np.int64))
    state.counts[machines, CLOCK] += picker.n_picks
    state.counts[machines, EPOCHS] += 1
    state.counts[:, MISTAKES] += updates
    return updates


def train_together(fits: list[MachineFit], progress: Progress, pockets: list[Any]) -> list[Outcome]:
    rows, prepared, state, settings = fits[0].rows, fits[0].prepared, fits[0].state, fits[0].settings
    assert type(rows) is Partition
    assert type(prepared.rows) is Partition
    picker = Picker(prepared.rows, effort=len(fits))
    shared = cache(lambda averaged: _Weights(rows, state.planes(averaged)))
    members = (_InStep(rows, prepared, state, machine, settings, shared) for machine in range(len(fits)))
    courses = [each.course(progress, pocket, lambda: None) for each, pocket in zip(members, pockets, strict=True)]
    latest = [next(course) for course in courses]
    while live := {machine: most for machine, most in enumerate(latest) if not isinstance(most, Outcome)}:
        so_far = state.counts[:, [CLOCK, EPOCHS]].tolist().__getitem__  # which differs after a warm start
        groups, epochs = [np.array(list(group)) for _, group in groupby(sorted(live, key=so_far), so_far)], []
        for _ in range(min(*live.values(), 1 + CALL_WORK // rows.n_entries)):
            epochs.append(np.take(sum(_epoch(fits[0], picker, group) for group in groups), list(live)))
            if not epochs[-1].all():
                break
        shared.cache_clear()
        for machine, updates in zip(live, np.transpose(epochs).tolist(), strict=True):
            latest[machine] = courses[machine].send(updates)
    return [outcome for outcome in latest if isinstance(outcome, Outcome)]
