"""Rprop on all rows at once: many passes in one compiled call where the rows allow, else one at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fastperc.data.rows import BLOCK_WORK, Partition, Rows
from fastperc.kernels.network.passes import FITTED, Chunks, Descent, conclude_pass, run_passes
from fastperc.kernels.runtime.teamwork import N_STEPS, SLICE, new_counters
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros
from fastperc.network.model import Model
from fastperc.network.training.optimisers import RpropOptimiser
from fastperc.network.training.stopping import Stopping, stop_reason
from fastperc.network.training.task import Outcome, Task, gradient_cost, summed_loss
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import n_threads, run_team

CALL_WORK = 2 * BLOCK_WORK  # in one compiled call: some tens of milliseconds
MOST_PASSES = 1 << 14


def _single_passes(sides: list[Rows], model: Model, descent: Descent) -> Iterator[np.ndarray]:
    spans = np.array([(side, 0, 0) for side in range(len(sides))])
    while not descent.stopping["over"]:
        sums = [summed_loss(rows, model, side == FITTED) for side, rows in enumerate(sides)]
        losses, gradients = zip(*sums, strict=True)
        records = np.empty((1, 2))
        conclude_pass(descent, Chunks(spans, np.array(losses), gradients[FITTED][None]), records[0])
        yield records


def _chunks(sides: list[Rows], model: Model) -> Chunks | None:
    """For rows that kernels can read in place, each of whose chunks is a single block."""
    layout, spans = model.layout, []
    for side, rows in enumerate(sides):
        if not (isinstance(rows, Partition) and rows.direct and rows.dtype == sides[FITTED].dtype):
            return None
        edges = list(pairwise(rows.chunk_edges(layout.effort, gradient_cost(model))))
        too_long = max(stop - start for start, stop in edges) > rows.block_rows(layout.effort)
        if too_long or rows.n_entries * layout.effort > 4 * CALL_WORK:
            return None
        spans += [(side, *span) for span in edges]
    gradients = aligned_zeros((sum(side == FITTED for side, *_ in spans), layout.n_parameters), layout.dtype)
    return Chunks(np.array(spans), np.zeros((len(spans), layout.n_outputs)), gradients)


def _shared_passes(task: Task, model: Model, descent: Descent, chunks: Chunks) -> Iterator[np.ndarray]:
    sides, layout = [rows for rows in task.sides if isinstance(rows, Partition)], model.layout
    blocks = tuple(rows.block(0, rows.n_rows) for rows in (sides[FITTED], sides[-1]))
    work = sides[FITTED].n_entries * layout.effort + gradient_cost(model)
    n_members = min(len(chunks.gradients), n_threads(task.n_jobs)) if len(chunks.gradients) > 1 else 1

    def call() -> np.ndarray:
        records = np.empty((min(MOST_PASSES, 1 + int(CALL_WORK * n_members / work)), 2))
        counters = new_counters(len(records), len(chunks.spans), -(-layout.n_parameters // SLICE))

        def join(team: tuple[np.ndarray, float]) -> None:
            run_passes(blocks, chunks, model.trainable, descent, model.scratch(), team, records)

        run_team(join, counters, n_members, task.n_jobs)
        return records[: counters[N_STEPS]]

    while not descent.stopping["over"]:
        yield call()


@dataclass(frozen=True)
class FullBatch:
    """An epoch is a pass and a step. The watched loss is the held-out one if there is one, and else the objective."""

    optimiser: RpropOptimiser
    stopping: Stopping

    @property
    def max_iter(self) -> int:
        return self.stopping.max_iter

    def train(self, task: Task, progress: Progress) -> Outcome:
        model, layout = task.model.with_parameters(aligned_copy(task.model.parameters)), task.model.layout
        state = self.optimiser.state_for(layout, task.optimiser)
        totals = [float(rows.total_weight()) for rows in task.sides]
        descent = Descent(
            parameters=model.parameters,
            best_parameters=layout.zeros(),
            rprop=self.optimiser.for_kernels(state),
            stopping=self.stopping.start(),
            flags=np.zeros(2, bool),
            decay=task.penalty,
            total_weights=(totals[0], sum(totals[1:], 0.0)),
            units=model.loss_factors,
        )
        chunks = _chunks(task.sides, model)
        records: list[np.ndarray] = []
        calls = _shared_passes(task, model, descent, chunks) if chunks else _single_passes(task.sides, model, descent)
        for latest in calls:
            progress.advance(len(latest) - (not records), latest[-1, len(totals) - 1])
            records.append(latest)

        history = np.concatenate(records)[1:]  # the first is the start
        best_epoch = int(descent.stopping["best_epoch"][0])
        state.n_steps, state.objective = state.n_steps + len(history), float(descent.rprop.latest[0])
        reason, best = stop_reason(descent.stopping, len(totals) > 1), descent.best_parameters
        # Training goes on exactly where it ended, unless held-out rows showed those epochs to be overfitting.
        last = best if reason == "early_stopping" else model.parameters
        loss = float(history[best_epoch - 1, FITTED])
        return Outcome(best, last, state, history, best_epoch, reason, loss, task.penalty[0])
