"""The default way to train: Adam for a planned number of steps, unless held-out rows show that fewer are better."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastperc.data.rows import power_of_two
from fastperc.network.training.held_out import CHECKS, best_step, epoch_steps
from fastperc.network.training.influence import influential_shares
from fastperc.network.training.optimisers import AdamOptimiser
from fastperc.network.training.task import Outcome, Task, mean_loss
from fastperc.network.training.trainer import Stepping, Trainer
from fastperc.runtime.progress import Progress

# The steps, the batch and the decay for so many rows, and the power of the rows by which each changes.
ROWS = 12_000
STEPS, MORE_STEPS = 2900, 0.2
BATCH, LARGER_BATCH = 128, 0.33
DECAY, LESS_DECAY = 0.17, 0.28
PEAK_RATE, WARM_UP = 0.017, 0.025  # the rate rises for this share of the steps, and falls in a line to zero
FADING = 0.06  # of the decay by the end of the plan, which only clean data reaches
TRIAL = 0.4  # the share of the plan that held-out rows watch
GROWING_ROWS = 50_000  # from these on, four times the rows get twice the batch, which more threads can share
INFLUENTIAL = 4  # rows in a batch that bear the full rate
MEMORY = 20  # of Adam's squares: so many steps, and at least so many influential rows of each output


def planned_batch(n_rows: int) -> int:
    """The rows of an epoch are shared evenly among its batches."""
    size = BATCH * min(1, (6 * n_rows / ROWS) ** LARGER_BATCH) * power_of_two(math.isqrt(n_rows // GROWING_ROWS))
    return math.ceil(n_rows / math.ceil(n_rows / size))


def planned_epochs(n_rows: int, batch_size: int) -> int:
    n_steps = STEPS * (n_rows / ROWS) ** MORE_STEPS * min(1, BATCH / batch_size)
    return max(2, round(n_steps * batch_size / n_rows))


@dataclass(frozen=True)
class Schedule:
    """The rate and the decay for the steps of these numbers."""

    n_steps: int
    rate: float
    decay: float
    fading: float = 1.0

    def rates(self, steps: np.ndarray) -> np.ndarray:
        elapsed = (steps + 0.5) / self.n_steps
        return self.rate * np.minimum(elapsed / WARM_UP, 1 - elapsed)

    def decays(self, steps: np.ndarray) -> np.ndarray:
        return self.decay * self.fading ** (steps / self.n_steps)


def steadied(schedule: Schedule, shares: tuple[float, float], batch_size: int) -> tuple[Schedule, float]:
    """The schedule for batches that may have few influential rows, and Adam's `beta_2`.

    Adam makes every batch count alike, so a full step would jump to fit a single such row. And between two of them,
    neither its squares nor the decaying weights must forget.
    """
    overall, fewest = shares
    calm, forgetting = min(1, overall * max(batch_size / INFLUENTIAL, 1)), min(1, fewest * batch_size)
    slower = replace(schedule, rate=schedule.rate * math.sqrt(calm), decay=schedule.decay * forgetting)
    return slower, 1 - forgetting / MEMORY


@dataclass(frozen=True)
class Planned:
    """If the task leaves `alpha` open, the weights decay apart from the loss, and their running average is returned."""

    optimiser: AdamOptimiser
    batch_size: int
    max_iter: int
    shuffle: bool
    may_stop: bool  # before `max_iter` epochs
    is_whole: bool  # whether those are all that the plan wants
    chooses_beta_2: bool

    def _stepping(self, task: Task, shares: tuple[float, float]) -> Stepping:
        rows = task.sides[0]
        per_epoch, decay = epoch_steps(rows, self.batch_size), DECAY * (ROWS / rows.n_active()) ** LESS_DECAY
        usual = Schedule(self.max_iter * per_epoch, PEAK_RATE, decay, FADING)
        schedule, beta_2 = steadied(usual, shares, self.batch_size)
        optimiser = replace(self.optimiser, beta_2=beta_2) if self.chooses_beta_2 else self.optimiser
        decays = schedule.decays if task.alpha is None else None
        return Stepping(optimiser, self.batch_size, per_epoch, self.shuffle, schedule.rates, True, decays)

    def train(self, task: Task, progress: Progress) -> Outcome:
        rows, shares = task.sides[0], influential_shares(task)
        stepping = self._stepping(task, shares)
        trainer, n_steps = Trainer(task, stepping), self.max_iter * stepping.epoch_steps
        is_cut_short = not self.is_whole
        # Whatever has not overfitted by then will not under the falling rate, so that trial goes on with all rows.
        watched = math.ceil(TRIAL * n_steps)
        if task.alpha is None and self.may_stop and (folds := task.folds(shares[0])):
            trial = replace(task, n_jobs=task.n_jobs if len(folds) == 1 else 1)
            trials = [Trainer(trial, stepping) for _ in folds]
            best, _ = best_step(trials, folds, watched, task.n_jobs, progress)
            if best == watched:
                trainer, trainer.n_jobs = trials[0], task.n_jobs
            else:
                n_steps, is_cut_short = round(best * CHECKS.spacing), False  # more rows bear more steps
                progress.restart(-(-n_steps // stepping.epoch_steps))
        trainer.advance(rows, n_steps, progress)

        model, factors = trainer.result(), task.model.loss_factors
        history = np.array([(trainer.epoch_loss(epoch, factors), np.nan) for epoch in range(trainer.n_epochs)])
        reason = "max_iter" if is_cut_short else "converged"
        alpha = stepping.decays(np.zeros(1))[0] if stepping.decays else task.penalty[0]
        loss = mean_loss(rows, model) if trainer.is_finite() else np.inf
        parameters = model.parameters
        return Outcome(parameters, parameters, trainer.optimiser, history, len(history), reason, loss, alpha)
