"""Training on batches of rows. On a cluster, each partition takes steps of its own, and their results are mixed."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastperc.data.rows import BLOCK_WORK, MAX_CHUNKS, Partition, Rows, power_of_two
from fastperc.kernels.network.batches import Learner, run_batches
from fastperc.kernels.network.stopping import judge
from fastperc.kernels.runtime.teamwork import SLICE, new_counters
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros
from fastperc.network.layers.layout import Layout
from fastperc.network.layers.recurrent import Recurrent
from fastperc.network.model import Model
from fastperc.network.training.full_batch import BRIEF_RPROP
from fastperc.network.training.optimisers import AdamOptimiser, Optimiser, OptimiserState
from fastperc.network.training.order import epoch_order
from fastperc.network.training.stopping import Stopping, stop_reason
from fastperc.network.training.task import Outcome, Solver, Task, mean_loss
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import n_threads, run_team

TRIAL_ROWS, TRIAL_BATCH, TRIAL_STEPS = 1100, 64, 70  # on fewer rows, Rprop's trials are as quick and surer
LONG_TRIAL_STEPS, LONG_TRIAL_EPOCHS = 2000, 60
FEWEST_STEPS = 300
WARM_UP = 0.05  # the share of a planned run in which the rate rises
SHARE_WORK = 1 << 16  # the least of a batch that pays for a thread, which is awake already
LOCAL_STEPS, MOST_ROUNDS = 100, 16  # on a cluster: between two mixings, and the mixings of an epoch


class Schedule(NamedTuple):
    """The rate over time. "linear" rises to `rate` and falls to 0 at `n_epochs`; the rest are scikit-learn's."""

    kind: str
    rate: float
    n_epochs: int = 0
    power: float = 0.5
    most_epochs: int = 0  # if not 0, `n_epochs` may be cut, or raised to this
    completes: bool = False  # whether `n_epochs` are all that the fit needs

    def rates(self, epoch: int, n_steps: int, n_rows_seen: int) -> np.ndarray:
        """For each step of an epoch."""
        if self.kind != "linear":
            return np.full(n_steps, self.rate / (n_rows_seen + 1) ** (self.power * (self.kind == "invscaling")))
        elapsed = (np.arange(n_steps) + (epoch * n_steps + 0.5)) / (n_steps * self.n_epochs)
        return np.minimum(elapsed / WARM_UP, (1 - elapsed) / (1 - WARM_UP)) * self.rate


def _n_chunks(layout: Layout, batch_size: int) -> int:
    """The parts of a batch that threads can share: a power of two that depends on the shapes alone."""
    work = 0 if layout.sparse else batch_size * layout.effort * layout.placed[0].below.units
    most = min(MAX_CHUNKS, batch_size // layout.tile_rows, int(work / max(SHARE_WORK, 8 * layout.n_parameters)))
    return power_of_two(most)


@dataclass
class Run:
    """A model and its optimiser's state, which `learn` changes in place."""

    solver: "MiniBatch"
    model: Model
    state: OptimiserState
    decay: tuple[float, int]
    seed: int
    mean_weight: float
    n_rows_seen: int
    n_jobs: int | None
    learner: Learner | None = None

    def _learner(self) -> Learner:
        layout, n_chunks = self.model.layout, _n_chunks(self.model.layout, self.solver.batch_size)
        return Learner(
            parameters=self.model.parameters,
            optimiser=self.solver.optimiser.for_kernels(self.state),
            decay=self.decay,
            batch_size=self.solver.batch_size,
            mean_weight=self.mean_weight,
            losses=np.zeros((n_chunks, layout.n_outputs)),
            gradients=aligned_zeros((n_chunks, layout.n_parameters), layout.dtype),
            last_steps=np.full(layout.input_shape[0] * layout.sparse, self.state.n_steps),
            squares=np.zeros(
                -(-layout.n_parameters // SLICE) * any(isinstance(layer, Recurrent) for layer in layout.layers)
            ),
        )

    def learn(self, partition: Partition, epoch: int, part: int = 0, n_parts: int = 1) -> tuple[np.ndarray, int]:
        """From one of `n_parts` of an epoch. Returns each output's loss along the way, and the count of rows."""
        solver, layout, size = self.solver, self.model.layout, self.solver.batch_size
        learner = self.learner = self.learner or self._learner()
        order = epoch_order(partition, self.seed, self.n_rows_seen, solver.shuffle)
        rates = solver.schedule.rates(epoch, -(-order.size // size), self.n_rows_seen)
        start, stop = rates.size * part // n_parts, rates.size * (part + 1) // n_parts
        n_members = min(len(learner.gradients), n_threads(self.n_jobs)) if len(learner.gradients) > 1 else 1
        step_work = size * layout.effort * partition.n_entries / partition.n_rows + 4 * layout.n_parameters * (
            not layout.sparse
        )
        most = max(
            1, int(2 * BLOCK_WORK * n_members / step_work) if partition.direct else partition.block_rows() // size
        )

        def call(first: int, last: int) -> None:
            block, picks = partition.select(order[first * size : last * size])
            plan = rates[first:last], self.state.n_steps, self.seed

            def join(team: tuple[np.ndarray, float]) -> None:
                run_batches(block, picks, self.model.network, learner, plan, layout.thread_scratch(), team)

            run_team(join, new_counters(last - first, *learner.gradients.shape), n_members, self.n_jobs)
            self.state.n_steps += last - first

        learner.losses[:] = 0
        for first in range(start, stop, most):
            call(first, min(first + most, stop))
        return learner.losses.sum(axis=0), order[start * size : stop * size].size

    def learn_epoch(self, rows: Rows, epoch: int) -> np.ndarray:
        if isinstance(rows, Partition):
            losses, n_rows = self.learn(rows, epoch)
        else:
            n_rows = sum(sizes := rows.each(Partition.n_active))
            n_rounds = min(MOST_ROUNDS, 1 + max(sizes) // (self.solver.batch_size * LOCAL_STEPS))
            losses = np.sum(
                [self._mix(rows.each(_learn_apart, self, epoch, part, n_rounds)) for part in range(n_rounds)], axis=0
            )
        self.n_rows_seen += n_rows
        return losses

    def _mix(self, results: list[tuple["Run", np.ndarray, int]]) -> np.ndarray:
        """Become the mean of runs that started from this one, weighted by their rows. Returns their losses."""
        runs, losses, counts = zip(*results, strict=True)
        if sum(counts):
            for own, *theirs in zip(
                *([run.model.parameters, *run.state.arrays.values()] for run in (self, *runs)), strict=True
            ):
                own[:] = sum(array * (count / sum(counts)) for array, count in zip(theirs, counts, strict=True))
        self.state.n_steps = max(run.state.n_steps for run in runs)
        return np.sum(losses, axis=0)


def _learn_apart(partition: Partition, run: Run, *when: int) -> tuple[Run, np.ndarray, int]:
    run = replace(run, n_jobs=partition.n_jobs)
    losses, n_rows = run.learn(partition, *when)
    return replace(run, learner=None), losses, n_rows


@dataclass(frozen=True)
class MiniBatch:
    """An epoch shows each row once. The watched loss is the held-out one if there is one, and else the objective."""

    optimiser: Optimiser
    batch_size: int
    schedule: Schedule
    stopping: Stopping
    shuffle: bool = True
    score: Callable[[Rows, Model], float] | None = None  # to watch on held-out rows in place of their loss
    trial_rate: float = 0.01
    exact_loss: bool = True  # which takes a pass; else it is that along the last epoch

    @property
    def max_iter(self) -> int:
        return self.stopping.max_iter

    def batch_share(self, rows: Rows) -> float:
        return min(1.0, self.batch_size / rows.n_active())

    def for_data(self, cleanness: float, n_rows: int) -> "MiniBatch":
        """Noisy data is learned in few epochs, and more would only learn the noise. A hard pattern gets more."""
        n_epochs = self.schedule.most_epochs
        if cleanness < np.inf:
            n_epochs = math.ceil(max(2 * 2.5**cleanness, FEWEST_STEPS * self.batch_size / n_rows))
        if not self.schedule.most_epochs or (n_epochs >= self.max_iter and cleanness < np.inf):
            return self
        schedule = self.schedule._replace(n_epochs=n_epochs, completes=self.schedule.completes or cleanness < np.inf)
        return replace(self, schedule=schedule, stopping=Stopping(n_epochs))

    def for_trials(self, n_rows: int) -> Solver:
        if n_rows < TRIAL_ROWS:
            return BRIEF_RPROP
        size = TRIAL_BATCH * (1 + (n_rows > TRIAL_BATCH * TRIAL_STEPS))  # which two threads can share
        return self._trial(size, max(2, math.ceil(TRIAL_STEPS * size / n_rows)))

    def for_long_trial(self, n_rows: int) -> Solver:
        size = min(TRIAL_BATCH // (1 + (n_rows < TRIAL_ROWS)), n_rows)
        return self._trial(size, min(LONG_TRIAL_EPOCHS, math.ceil(LONG_TRIAL_STEPS * size / n_rows)))

    def _trial(self, size: int, n_epochs: int) -> Solver:
        schedule = Schedule("linear", self.trial_rate, n_epochs)
        return MiniBatch(AdamOptimiser(0.9, 0.99, 1e-8), size, schedule, Stopping(n_epochs), exact_loss=False)

    def train(self, task: Task, progress: Progress) -> Outcome:
        model, (rows, *held_out) = task.model.with_parameters(aligned_copy(task.model.parameters)), task.sides
        rows = rows.mixed(max(2, model.layout.n_outputs))
        total, units = rows.total_weight(), model.rescaling.loss_units(model.loss)
        state = self.optimiser.state_for(model.layout, task.optimiser)
        mean_weight = float(task.row_weight or rows.mean_weight())
        run = Run(self, model, state, task.decay, task.seed, mean_weight, task.n_rows_seen, task.n_jobs)
        record, best, scores = self.stopping.start(), model.parameters, []
        history: list[tuple[float, float]] = []
        while not record["over"][0]:
            losses = run.learn_epoch(rows, len(history))
            history.append((losses @ units / total, mean_loss(held_out[0], model) if held_out else np.nan))
            progress.advance(1, history[-1][len(held_out)])
            if not np.isfinite(history[-1][0]):
                return Outcome(best, best, state, np.array(history), 0, "max_iter", np.inf)
            if held_out and self.score:
                scores.append(self.score(held_out[0], model))
                watched = -scores[-1]
            else:
                watched = history[-1][1] / units.mean() if held_out else losses.sum() / total + self._penalty(run)
            if judge(record, watched) and held_out:
                best = aligned_copy(model.parameters)
            if len(history) < self.max_iter and record["over"][0] and self._slow_down(run):
                record["deadline"], record["over"] = len(history) + record["patience"], False

        reason = "converged" if self.schedule.completes else stop_reason(record, bool(held_out))
        last = best if reason == "early_stopping" else model.parameters
        best_epoch = int(record["best_epoch"][0]) if held_out else len(history)
        loss = mean_loss(rows, model.with_parameters(best)) if self.exact_loss else history[-1][0]
        return Outcome(best, last, state, np.array(history), best_epoch, reason, loss, scores or None)

    def _penalty(self, run: Run) -> float:
        """For each unit of weight in a batch."""
        if self.stopping.patience in (None, np.inf):
            return 0.0
        alpha, n_weights = run.decay
        weights = run.model.parameters[:n_weights]
        return alpha * float(np.einsum("i,i", weights, weights)) / (2 * self.batch_size * run.mean_weight)

    def _slow_down(self, run: Run) -> bool:
        """After a stall, an adaptive schedule goes on at a fifth of the rate, while that is worth it."""
        schedule = run.solver.schedule
        if schedule.kind != "adaptive" or schedule.rate <= 1e-6:
            return False
        run.solver = replace(self, schedule=schedule._replace(rate=schedule.rate / 5))
        return True
