"""Letting held-out rows say for how many steps to train."""

import math
from typing import NamedTuple

import numpy as np

from fastperc.data.rows import Partition, Rows
from fastperc.kernels.simd.memory import aligned_copy
from fastperc.network.model import Model
from fastperc.network.training.task import Fold, block_loss
from fastperc.network.training.trainer import Trainer
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import run_tasks

PATIENCE = 2  # times the best step, at which a trial ends


class Checks(NamedTuple):
    """How the held-out loss is watched."""

    spacing: float = 1.2  # from one check to the next, as a ratio of the steps so far
    # A later step is as good as the best if it gives up under this share of the fall in the loss.
    tolerance: float = 0.01
    shortest: float = 0.25  # the share of its steps that a trial takes in any case

    def steps(self, most: int, epoch: int) -> list[int]:
        """Nothing is learned by heart at the very start of an `epoch` of many steps."""
        n_earlier = int(math.log(max(most / max(epoch / 8, 8), 1), self.spacing))
        return sorted({math.ceil(most / self.spacing**number) for number in range(n_earlier + 1)})


CHECKS = Checks()


def _partition_loss(partition: Partition, model: Model) -> np.ndarray:
    """Only the active rows are read, which are few."""
    partition = model.remembering(partition)
    active, size = np.flatnonzero(partition.weights()), min(2048, partition.block_rows(model.layout.effort))

    def piece_loss(number: int) -> np.ndarray:
        block, picks = partition.select_active(active[number * size : (number + 1) * size])
        return block_loss(block, model, False, picks)[0]

    return sum(run_tasks(piece_loss, -(-active.size // size), partition.n_jobs), np.zeros(model.layout.n_outputs))


def held_out_loss(folds: list[Fold], models: list[Model]) -> np.ndarray:
    """The mean loss of each output, in the units of training, of each fold's model on its held-out rows."""
    losses = [
        each for (_, rows), model in zip(folds, models, strict=True) for each in rows.each(_partition_loss, model)
    ]
    return np.sum(losses, axis=0) / sum(rows.total_weight() for _, rows in folds)


def overall(losses: np.ndarray) -> np.ndarray:
    """From losses (trials, outputs) to one for each trial. An output counts by the share of its first loss."""
    first = np.where(losses[0] > 0, losses[0], np.inf)
    return np.nan_to_num((losses / first).sum(axis=1), nan=np.inf)


def best_step(
    trainers: list[Trainer],
    folds: list[Fold],
    most: int,
    n_jobs: int | None,
    progress: Progress,
    checks: Checks = CHECKS,
) -> tuple[int, list[Model]]:
    """Train each on its fold, side by side and for at most `most` steps, until their held-out loss is past its best.

    Returns that step, and their models at it.
    """
    steps, losses = [0], [held_out_loss(folds, [trainer.result() for trainer in trainers])]
    weights = np.array([held_out.total_weight() for _, held_out in folds])

    def advance(fold: int) -> np.ndarray:
        trainers[fold].advance(folds[fold][0], steps[-1], progress if fold == 0 else None)
        return held_out_loss([folds[fold]], [trainers[fold].result()])

    for step in checks.steps(most, trainers[0].stepping.epoch_steps):
        steps.append(step)
        losses.append(np.average(run_tasks(advance, len(folds), n_jobs), axis=0, weights=weights))
        curve = overall(np.array(losses))
        lowest = curve[1:].min()
        if len(steps) == 2 or curve[-1] <= lowest + checks.tolerance * max(curve[0] - lowest, 0):
            models = (trainer.result() for trainer in trainers)
            best = step, [model.with_parameters(aligned_copy(model.parameters)) for model in models]
        if step >= max(PATIENCE * best[0], checks.shortest * most):
            break
    return best


def epoch_steps(rows: Rows, batch_size: int) -> int:
    """Partitions take their steps side by side."""
    return -(-max(rows.each(Partition.n_active)) // batch_size)
