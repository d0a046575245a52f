"""Training all classes against the rest in step, on one reading of the rows. Each still stops by itself."""

from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from fastperc.data.picks import Picker
from fastperc.data.rows import CHUNK_WORK, Partition, Rows
from fastperc.kernels.linear.perceptron_each import learn_each
from fastperc.kernels.linear.perceptron_stream import CLOCK, EPOCHS, MISTAKES
from fastperc.linear.base import block_scores
from fastperc.linear.perceptron.run import MachineFit, Outcome
from fastperc.linear.perceptron.state import PerceptronState, Planes
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import n_threads, run_tasks

FEWEST_ENTRIES = 1 << 14  # below these, an epoch takes less time than going back to Python after it


def can_go_together(rows: Rows, n_shards: int | str) -> bool:
    return type(rows) is Partition and rows.n_entries >= FEWEST_ENTRIES and n_shards in (1, "auto")


def _are_wrong(rows: Partition, planes: Planes) -> np.ndarray:
    """Whether each class has a wrong row, which usually turns up among the first few."""
    classes, found, start = np.arange(len(planes[1])), np.zeros(len(planes[1]), bool), 0
    while start < rows.n_rows and not found.all():
        stop = min(rows.n_rows, start + min(64 + 3 * start, rows.block_rows(classes.size)))
        block = rows.block(start, stop)
        wrong = (block_scores(block, *planes) > 0) != (block.y[:, None] == classes)
        found, start = found | (wrong[block.weight > 0] if block.weight.size else wrong).any(axis=0), stop
    return found


class _Shared:
    """What the machines ask about their weights between two epochs, found for all of them at once."""

    def __init__(self, rows: Partition, state: PerceptronState) -> None:
        self.planes = planes = cache(state.planes)
        self.are_wrong = cache(lambda averaged: _are_wrong(rows, planes(averaged)))

    def forget(self) -> None:
        self.planes.cache_clear()
        self.are_wrong.cache_clear()


@dataclass
class _InStep(MachineFit):
    shared: _Shared

    def planes(self, averaged: bool) -> Planes:
        coef, intercept = self.shared.planes(averaged)
        return coef[[self.machine]], intercept[[self.machine]]

    def separates(self, averaged: bool, planes: Planes | None = None) -> bool:
        return not self.shared.are_wrong(averaged)[self.machine]


def _epoch(fit: MachineFit, picker: Picker, machines: np.ndarray) -> np.ndarray:
    """For machines that have had as many picks. Returns the updates by machine."""
    state, rows = fit.state, picker.partition
    clock, epoch = state.counts[machines[0], [CLOCK, EPOCHS]].tolist()
    # Classes do not touch each other, so threads may share them out. On CSR rows they would share cache lines.
    most = 1 if rows.is_sparse else 1 + rows.n_entries * machines.size // (8 * CHUNK_WORK)
    n_shares = min(n_threads(rows.n_jobs), machines.size, most)

    def learn(share: int) -> np.ndarray:
        learner, updates, now = state.all_classes(rows.is_sparse), np.zeros(len(state.counts), np.int64), clock
        own = machines[machines.size * share // n_shares : machines.size * (share + 1) // n_shares]
        for block, picks in picker.blocks((state.seed, epoch, fit.settings.selection), 0, picker.n_picks):
            learn_each(block, picks, learner, now, own, updates)
            now += picks.size
        return updates

    updates = sum(run_tasks(learn, n_shares, rows.n_jobs), np.zeros(1, np.int64))
    state.counts[machines, CLOCK] += picker.n_picks
    state.counts[machines, EPOCHS] += 1
    state.counts[:, MISTAKES] += updates
    return updates


def train_together(fits: list[MachineFit], progress: Progress, pockets: list[Any]) -> list[Outcome]:
    rows, prepared, state, settings = fits[0].rows, fits[0].prepared, fits[0].state, fits[0].settings
    assert type(rows) is Partition
    assert type(prepared.rows) is Partition
    picker, shared = Picker(prepared.rows, effort=len(fits)), _Shared(rows, state)
    members = (_InStep(rows, prepared, state, machine, settings, shared) for machine in range(len(fits)))
    courses = [each.course(progress, pocket, lambda: None) for each, pocket in zip(members, pockets, strict=True)]
    latest = [next(course) for course in courses]
    while live := [machine for machine, asked in enumerate(latest) if not isinstance(asked, Outcome)]:
        so_far = state.counts[:, [CLOCK, EPOCHS]].tolist().__getitem__  # which differs after a warm start
        updates = sum(
            _epoch(fits[0], picker, np.array(list(group))) for _, group in groupby(sorted(live, key=so_far), so_far)
        )
        shared.forget()
        for machine, count in zip(live, np.take(updates, live).tolist(), strict=True):
            latest[machine] = courses[machine].send([count])
    return [outcome for outcome in latest if isinstance(outcome, Outcome)]
