"""Levenberg-Marquardt for squared error: damped Gauss-Newton steps on all rows, in float64."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dpotrf, dtrtri

from fastperc.data.rows import NO_RESULTS, Partition, Rows
from fastperc.kernels.linear.sums import add_gram
from fastperc.kernels.network.answers import weight_slopes
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros, row_stride
from fastperc.network.model import Model
from fastperc.network.training.optimisers import MarquardtOptimiser
from fastperc.network.training.task import Outcome, Task, mean_loss, summed_loss
from fastperc.runtime.progress import Progress

MOST_WEIGHTS = 3000  # an iteration takes their cube, and each thread's memory their square
TILE_ROWS = 128
PATIENCE = 10  # iterations over which the objective must fall by `tol`


def _block_gram(block: Block, model: Model, places: np.ndarray) -> np.ndarray:
    """The upper triangle of `J.T @ (weight * J)`, for the outputs' derivatives J by the parameters at `places`."""
    rows, n_outputs, stride = Partition(*block), model.layout.n_outputs, row_stride(places.size, np.float64)
    gram, tile = (aligned_zeros((n_rows, stride), np.float64) for n_rows in (places.size, TILE_ROWS))
    room, active, size = (
        (model.scratch(), model.layout.zeros()),
        np.flatnonzero(rows.weights()),
        -(-TILE_ROWS // n_outputs),
    )
    for start in range(0, active.size, size):
        X, _, weight = rows.only(picks := active[start : start + size]).block(0, picks.size)
        slopes = np.empty((picks.size * n_outputs, places.size))
        weight_slopes(X, model.packed, room, places, slopes)
        slopes.setflags(write=False)
        add_gram(slopes, np.empty(0), weight.repeat(n_outputs), NO_RESULTS, tile, gram)
    return gram[:, : places.size]


class _Problem:
    """The weights and biases as one vector without padding. `model` holds those that were last asked about."""

    def __init__(self, rows: Rows, model: Model) -> None:
        self.rows, self.model, layout = rows, model.with_parameters(aligned_copy(model.parameters)), model.layout
        ones = tuple([np.ones(array.shape) for array in part] for part in model.arrays)
        self.places = np.flatnonzero(layout.pack(ones))  # type: ignore[arg-type]
        self.decays = self.places < layout.n_weights

    def losses(self, weights: np.ndarray, with_gradient: bool) -> tuple[np.ndarray, np.ndarray]:
        self.model.parameters[self.places] = weights
        losses, gradient = summed_loss(self.rows, self.model, with_gradient)
        return losses, gradient[self.places] if with_gradient else gradient

    def gram(self, weights: np.ndarray) -> np.ndarray:
        self.model.parameters[self.places], size, layout = weights, self.places.size, self.model.layout
        effort = layout.n_outputs * (layout.effort + size**2 / 40 / self.rows.n_columns)
        return self.rows.sum(_block_gram, self.model, self.places, effort=effort, result_size=8 * size**2)


@dataclass(frozen=True)
class Marquardt:
    """If the task leaves `alpha` open, the errors and weights so far choose it, by MacKay's evidence rule (1992).

    So it fades on noiseless targets, and holds the weights back on noisy ones.
    """

    max_iter: int
    tol: float
    optimiser = MarquardtOptimiser()

    def train(self, task: Task, progress: Progress) -> Outcome:
        rows, given = task.sides[0], task.model
        if (size := sum(placed.n_parameters for placed in given.layout.placed)) > MOST_WEIGHTS:
            raise ValueError(f'solver="lm" takes at most {MOST_WEIGHTS:,} weights, but this network has {size:,}.')
        problem, total = _Problem(rows, given.relaid(dtype=np.dtype(np.float64))), rows.total_weight()
        weights, history = problem.model.parameters[problem.places], list[tuple[float, float]]()
        alpha, damping, n_targets = task.alpha or 0.0, total / 10, rows.n_active() * given.layout.n_outputs
        falls, reason = [], "max_iter"
        while len(history) < self.max_iter and reason == "max_iter":
            gram = problem.gram(weights)
            weights, losses, fall, damping, factor = _descend(problem, weights, gram, alpha, damping)
            if task.alpha is None and factor is not None:
                inverse = dtrtri(factor, lower=True, overwrite_c=True)[0]
                n_used = size - (alpha * problem.decays + damping) @ np.einsum("ij,ij->j", inverse, inverse)
                noise = 2 * losses.sum() / max(n_targets - n_used, 1)
                alpha = noise * max(n_used, 1) / max(np.square(weights) @ problem.decays, 1e-3)
            falls.append(fall)
            history.append((losses @ given.loss_factors / total, np.nan))
            progress.advance(1, history[-1][0])
            if not fall or (len(falls) >= PATIENCE and sum(falls[-PATIENCE:]) < self.tol):
                reason = "converged"
        problem.model.parameters[problem.places] = weights
        best = given.layout.pack(problem.model.arrays)
        loss = mean_loss(rows, given.with_parameters(best))
        return Outcome(
            best, best, self.optimiser.start(given.layout), np.array(history), len(history), reason, loss, alpha
        )


def _descend(problem: _Problem, weights: np.ndarray, gram: np.ndarray, alpha: float, damping: float) -> Any:
    """Raise the damping until a step lowers the objective. Returns the new weights and their losses, the share by
    which the objective fell, the next damping, and the Cholesky factor."""
    penalty = alpha * problem.decays
    losses, gradient = problem.losses(weights, True)
    objective, gradient = losses.sum() + penalty @ weights**2 / 2, gradient + penalty * weights
    for _ in range(20):
        damped = gram.copy().T
        damped[np.diag_indices_from(damped)] += penalty + damping
        factor, failed = dpotrf(damped, lower=True, overwrite_a=True)
        if not failed:
            step = -cho_solve((factor, True), gradient, check_finite=False)
            moved, _ = problem.losses(weights + step, False)
            fall = objective - moved.sum() - penalty @ (weights + step) ** 2 / 2
            if fall > 0:
                gain = 2 * fall / (step @ (damping * step - gradient))
                return weights + step, moved, fall / objective, damping * max(1 / 3, 1 - (2 * gain - 1) ** 3), factor
        damping *= 4
    return weights, losses, 0.0, damping, None
