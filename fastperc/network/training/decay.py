"""Choosing the penalty for solvers that run to a minimum: cross-validation along a path from strong ones to weak."""

from dataclasses import dataclass, replace

import numpy as np

from fastperc.kernels.simd.memory import aligned_copy
from fastperc.network.layers.layout import Layout
from fastperc.network.training.full_batch import FullBatch
from fastperc.network.training.held_out import held_out_loss, overall
from fastperc.network.training.influence import influential_shares
from fastperc.network.training.optimisers import RpropOptimiser
from fastperc.network.training.stopping import Stopping
from fastperc.network.training.task import Fold, Outcome, Solver, Task
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import run_tasks

RATIO, N_STAGES, STAGE_EPOCHS = 3, 11, 20  # by which the penalty falls at each stage of the path
FRESH = 0.3  # of the starting weights, added after each stage so that units which the penalty has silenced can return
WORSE = 1.05  # than the best stage ends the path


def _softness(layout: Layout) -> float:
    """Logistic units need larger weights for one effect."""
    return min(placed.layer.nonlinearity.slope for placed in layout.placed)


def _best_alpha(task: Task, folds: list[Fold]) -> float:
    rows, layout = folds[0][0], task.model.layout
    start = task.model.with_parameters(layout.random_parameters(task.seed))  # trained weights know the held-out rows
    start.arrays[1][-1] += task.biases
    # The strongest is the size of a derivative that is all noise, so that only plain signals move a weight.
    alphas = rows.mean_weight() * np.sqrt(rows.n_active()) * _softness(layout) / float(RATIO) ** np.arange(N_STAGES)
    brief, models = FullBatch(RpropOptimiser(), Stopping(STAGE_EPOCHS)), [start] * len(folds)
    fresh = FRESH ** (1 / max(1, len(layout.weighted) - 1)) * start.parameters[: layout.n_weights]
    losses = [held_out_loss(folds, models)]

    def advance(fold: int) -> None:
        parameters = aligned_copy(models[fold].parameters)
        parameters[: layout.n_weights] += fresh * (len(losses) > 1)
        n_jobs = task.n_jobs if len(folds) == 1 else 1
        stage = Task(start.with_parameters(parameters), folds[fold][:1], alphas[len(losses) - 1], task.seed, n_jobs)
        models[fold] = start.with_parameters(brief.train(stage, Progress(False, 0, "")).best)

    for _ in alphas:
        run_tasks(advance, len(folds), task.n_jobs)
        losses.append(held_out_loss(folds, models))
        curve = overall(np.array(losses))[1:]
        if curve[-1] > WORSE * curve.min():
            break
    return float(alphas[curve.argmin()])


@dataclass(frozen=True)
class CrossValidated:
    """A solver on all rows at once, for tasks that may leave `alpha` open."""

    solver: Solver

    @property
    def max_iter(self) -> int:
        return self.solver.max_iter

    def train(self, task: Task, progress: Progress) -> Outcome:
        if task.alpha is None:
            folds, layout = task.folds(influential_shares(task)[0]), task.model.layout
            slight = task.sides[0].total_weight() / 100 * _softness(layout) ** 3 / 10 ** (len(layout.weighted) - 2)
            task = replace(task, alpha=_best_alpha(task, folds) if folds else slight)
        return self.solver.train(task, progress)
