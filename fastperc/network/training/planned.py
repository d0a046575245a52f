"""The default way to train: Adam for a planned number of steps, unless held-out rows show that fewer are better."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastperc.data.rows import power_of_two
from fastperc.network.training.held_out import SPACING, best_step, epoch_steps
from fastperc.network.training.optimisers import Optimiser
from fastperc.network.training.task import Outcome, Task, mean_loss
from fastperc.network.training.trainer import Stepping, Trainer
from fastperc.runtime.progress import Progress

# The steps, the batch and the decay for so many rows, and the power of the rows by which each changes.
ROWS = 12_000
STEPS, MORE_STEPS = 3600, 0.27
BATCH, LARGER_BATCH = 128, 0.3
DECAY, LESS_DECAY = 0.08, 0.35
PEAK_RATE, WARM_UP = 0.015, 0.025  # the rate rises for this share of the steps, and falls in a line to zero
FADING = 0.2  # of the decay by the end of the plan, which only clean data reaches
TRIAL = 0.4  # the share of the plan that held-out rows watch
GROWING_ROWS = 50_000  # from these on, four times the rows get twice the batch, which more threads can share


def planned_batch(n_rows: int) -> int:
    """The rows of an epoch are shared evenly among its batches."""
    size = BATCH * min(1, (6 * n_rows / ROWS) ** LARGER_BATCH) * power_of_two(math.isqrt(n_rows // GROWING_ROWS))
    return math.ceil(n_rows / math.ceil(n_rows / size))


def planned_epochs(n_rows: int, batch_size: int) -> int:
    n_steps = STEPS * (n_rows / ROWS) ** MORE_STEPS * min(1, BATCH / batch_size)
    return max(2, round(n_steps * batch_size / n_rows))


@dataclass(frozen=True)
class Planned:
    """If the task leaves `alpha` open, the weights decay apart from the loss, and their running average is returned."""

    optimiser: Optimiser
    batch_size: int
    max_iter: int
    shuffle: bool
    may_stop: bool  # before `max_iter` epochs
    is_whole: bool  # whether those are all that the plan wants

    def _stepping(self, task: Task) -> Stepping:
        rows = task.sides[0]
        n_steps = self.max_iter * (per_epoch := epoch_steps(rows, self.batch_size))
        decay = DECAY * (ROWS / rows.n_active()) ** LESS_DECAY

        def rates(steps: np.ndarray) -> np.ndarray:
            elapsed = (steps + 0.5) / n_steps
            return PEAK_RATE * np.minimum(elapsed / WARM_UP, 1 - elapsed)

        def decays(steps: np.ndarray) -> np.ndarray:
            return decay * FADING ** (steps / n_steps)

        restraint = decays if task.alpha is None else None
        return Stepping(self.optimiser, self.batch_size, per_epoch, self.shuffle, rates, True, restraint)

    def train(self, task: Task, progress: Progress) -> Outcome:
        stepping, rows = self._stepping(task), task.sides[0]
        trainer, n_steps = Trainer(task, stepping), self.max_iter * stepping.epoch_steps
        is_cut_short = not self.is_whole
        if folds := task.folds() if task.alpha is None and self.may_stop else []:
            # Whatever has not overfitted halfway will not under the falling rate, so that trial goes on with all rows.
            halfway, trial = math.ceil(TRIAL * n_steps), replace(task, n_jobs=task.n_jobs if len(folds) == 1 else 1)
            trials = [Trainer(trial, stepping) for _ in folds]
            best = best_step(trials, folds, halfway, task.n_jobs, progress)
            if best == halfway:
                trainer, trainer.n_jobs = trials[0], task.n_jobs
            else:
                n_steps, is_cut_short = round(best * SPACING), False  # more rows bear more steps
                progress.restart(-(-n_steps // stepping.epoch_steps))
        trainer.advance(rows, n_steps, progress)

        model, factors = trainer.result(), task.model.loss_factors
        history = np.array([(trainer.epoch_loss(epoch, factors), np.nan) for epoch in range(trainer.n_epochs)])
        reason = "max_iter" if is_cut_short else "converged"
        alpha = stepping.decays(np.zeros(1))[0] if stepping.decays else task.penalty[0]
        loss = mean_loss(rows, model) if trainer.is_finite() else np.inf
        return Outcome(
            model.parameters, model.parameters, trainer.optimiser, history, len(history), reason, loss, alpha
        )
