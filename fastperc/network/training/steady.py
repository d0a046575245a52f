"""scikit-learn's way to train on batches: at a steady rate, until the watched loss stalls."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastperc.data.rows import Rows
from fastperc.kernels.network.stopping import judge
from fastperc.kernels.simd.memory import aligned_copy
from fastperc.network.model import Model
from fastperc.network.training.held_out import best_step, epoch_steps
from fastperc.network.training.influence import influential_shares
from fastperc.network.training.optimisers import Optimiser
from fastperc.network.training.stopping import Stopping, stop_reason
from fastperc.network.training.task import Outcome, Task, mean_loss
from fastperc.network.training.trainer import Stepping, Trainer
from fastperc.runtime.progress import Progress

FEWEST_ROWS = 1000  # that the penalty of "auto" is shared among


@dataclass(frozen=True)
class Steady:
    """The watched loss is that of the validation rows if there are any, and else the objective.

    If the task leaves `alpha` open, it is 1 on the loss summed over all rows, and held-out rows may cap the epochs.
    """

    optimiser: Optimiser
    batch_size: int
    schedule: str  # one of scikit-learn's
    rate: float
    power: float
    stopping: Stopping
    shuffle: bool
    score: Callable[[Rows, Model], float] | None = None  # to watch on validation rows in place of their loss
    may_hold_out: bool = False
    n_earlier_rows: int = 0  # of a stream

    @property
    def max_iter(self) -> int:
        return self.stopping.max_iter

    def rate_after(self, n_rows: Any) -> Any:
        return float(self.rate) / (n_rows + 1.0) ** (self.power * (self.schedule == "invscaling"))

    def usual_alpha(self, n_rows: int) -> float:
        """For a batch of rows that each weigh 1."""
        return self.batch_size / max(n_rows, FEWEST_ROWS)

    def _stepping(self, task: Task) -> Stepping:
        rows = task.sides[0]
        per_epoch, n_rows, n_seen = epoch_steps(rows, self.batch_size), rows.n_active(), task.n_rows_seen

        def rates(steps: np.ndarray) -> np.ndarray:
            return self.rate_after(steps // per_epoch * n_rows + n_seen)

        return Stepping(self.optimiser, self.batch_size, per_epoch, self.shuffle, rates)

    def train(self, task: Task, progress: Progress) -> Outcome:
        (rows, *validation), solver, most_epochs = task.sides, self, self.max_iter
        stepping, factors = self._stepping(task), task.model.loss_factors
        if task.alpha is None:
            alpha = self.usual_alpha(self.n_earlier_rows + rows.n_active())
            task = replace(task, alpha=(task.row_weight or rows.mean_weight()) * alpha)
            if folds := task.folds(influential_shares(task)[0]) if self.may_hold_out else []:
                trials = [Trainer(replace(task, n_jobs=1), stepping) for _ in folds]
                n_steps, _ = best_step(trials, folds, self.max_iter * stepping.epoch_steps, task.n_jobs, progress)
                progress.restart(most_epochs := -(-n_steps // stepping.epoch_steps))
        trainer, record, scores = Trainer(task, stepping), self.stopping.start(), []
        model, best, history = trainer.model, trainer.model.parameters, list[tuple[float, float]]()
        while not record["over"][0] and len(history) < most_epochs:
            trainer.advance(rows, (len(history) + 1) * stepping.epoch_steps)
            if not trainer.is_finite():
                return Outcome(best, best, trainer.optimiser, np.array(history), 0, "max_iter", np.inf, 0)
            epoch = len(history)
            loss = trainer.epoch_loss(epoch, factors)
            validation_loss = mean_loss(validation[0], model) if validation else np.nan
            history.append((loss, validation_loss))
            progress.advance(1, validation_loss if validation else loss)
            if validation and self.score:
                scores.append(self.score(validation[0], model))
                watched = -scores[-1]
            elif validation:
                watched = validation_loss / factors.mean()
            else:
                watched = trainer.epoch_loss(epoch, 1) + self._penalty(trainer)
            if judge(record, watched) and validation:
                best = aligned_copy(model.parameters)
            may_slow_down = solver.schedule == "adaptive" and solver.rate > 1e-6
            if may_slow_down and record["over"][0] and len(history) < self.max_iter:
                solver = replace(solver, rate=solver.rate / 5)
                trainer.stepping = solver._stepping(task)
                record["deadline"], record["over"] = len(history) + record["patience"], False

        reason = stop_reason(record, bool(validation)) if record["over"][0] else "early_stopping"
        last = best if reason == "early_stopping" else model.parameters
        best_epoch = int(record["best_epoch"][0]) if validation else len(history)
        loss = mean_loss(rows, model.with_parameters(best))
        return Outcome(
            best, last, trainer.optimiser, np.array(history), best_epoch, reason, loss, task.penalty[0], scores or None
        )

    def _penalty(self, trainer: Trainer) -> float:
        """For each unit of weight in a batch."""
        if self.stopping.patience in (None, np.inf):
            return 0.0
        alpha, n_weights = trainer.penalty
        weights = trainer.model.parameters[:n_weights]
        return alpha * float(np.einsum("i,i", weights, weights)) / (2 * self.batch_size * trainer.mean_weight)
