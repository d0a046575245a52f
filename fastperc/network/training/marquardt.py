"""Levenberg-Marquardt for squared error: damped Gauss-Newton steps on all rows, in float64."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.optimize import minimize
from scipy.spatial import KDTree

from fastperc.data.rows import NO_RESULTS, Partition, Rows, joined
from fastperc.kernels.linear.sums import add_gram
from fastperc.kernels.network.answers import weight_slopes
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros, row_stride
from fastperc.network.model import Model
from fastperc.network.training.optimisers import MarquardtOptimiser
from fastperc.network.training.task import Outcome, Task, mean_loss, summed_loss
from fastperc.runtime.progress import Progress

MOST_WEIGHTS = 3000  # an iteration takes their cube, and each thread's memory their square
TILE_ROWS, NEIGHBOURS = 128, 2000
REUSES = 30  # quasi-Newton steps with each factor; they take about as long as finding it
# The penalty starts strong and changes by at most a factor, which finds the smoother fit. It never outweighs a share of
# the rows, since no weights at all would also satisfy the evidence rule.
FIRST_ALPHA, ALPHA_FACTOR, STRONGEST = 1, 2, 0.02
PATIENCE = 10  # iterations over which the objective must fall by `tol`


def _block_gram(block: Block, model: Model, places: np.ndarray) -> np.ndarray:
    """The upper triangle of `J.T @ (weight * J)`, for the outputs' derivatives J by the parameters at `places`."""
    rows, n_outputs, stride = Partition(*block), model.layout.n_outputs, row_stride(places.size, np.float64)
    gram, tile = (aligned_zeros((n_rows, stride), np.float64) for n_rows in (places.size, TILE_ROWS))
    room = model.scratch(), model.layout.zeros()
    active, size = np.flatnonzero(rows.weights()), -(-TILE_ROWS // n_outputs)
    for start in range(0, active.size, size):
        X, _, weight = rows.only(picks := active[start : start + size]).block(0, picks.size)
        slopes = np.empty((picks.size * n_outputs, places.size))
        weight_slopes(X, model.packed, room, places, slopes)
        slopes.setflags(write=False)
        add_gram(slopes, np.empty(0), weight.repeat(n_outputs), NO_RESULTS, tile, gram)
    return gram[:, : places.size]


def _most_noise(rows: Rows) -> float:
    """A bound on its variance: half the squared difference between the targets of nearest neighbours.

    Without it, ripples that the network has not found yet would count as noise, and the penalty would erase them.
    """
    some = joined(rows.each(Partition.thinned, NEIGHBOURS / rows.n_active()))
    X, firsts = np.unique(some.X.astype(np.float64), axis=0, return_index=True)
    if len(X) < 2:
        return np.inf
    X = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0), X.std(axis=0), 1)
    nearest, y = KDTree(X).query(X, k=[2])[1][:, 0], some.y[firsts]
    return float(np.mean((y - y[nearest]) ** 2) / 2)


class _Descent:
    """The weights and biases are one vector without padding. `model` holds those that were last tried."""

    def __init__(self, rows: Rows, model: Model, alpha: float | None) -> None:
        self.rows, self.model = rows, model.with_parameters(aligned_copy(model.parameters))
        weights, biases = ([np.ones(array.shape) for array in part] for part in model.arrays)
        self.places = np.flatnonzero(model.layout.pack((weights, biases)))
        self.weights, self.decays = model.parameters[self.places], self.places < model.layout.n_weights
        self.losses, _ = summed_loss(rows, self.model)
        error = 2 * self.losses.mean() / rows.total_weight()  # about 1 for drawn weights, and tiny on a warm start
        self.damping = rows.total_weight() / 10 * min(1, error + 1e-12)
        self.most_noise = _most_noise(rows) * rows.mean_weight()
        first = min(FIRST_ALPHA * rows.mean_weight(), self._evident(error * rows.mean_weight(), self.places.size))
        self.alpha = first if alpha is None else alpha

    def _evident(self, noise: float, n_used: float) -> float:
        """The variance of the noise over that of the weights, of which the rows determine `n_used`."""
        return max(min(noise, self.most_noise), 1e-30) * max(n_used, 1) / max(self.weights**2 @ self.decays, 1e-3)

    def objective(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient. It leaves each output's loss in `losses`."""
        self.model.parameters[self.places], penalty = weights, self.alpha * self.decays
        self.losses, gradient = summed_loss(self.rows, self.model, with_gradient=True)
        return self.losses.sum() + penalty @ weights**2 / 2, gradient[self.places] + penalty * weights

    def _gram(self) -> np.ndarray:
        size, layout = self.places.size, self.model.layout
        effort = layout.n_outputs * (layout.effort + size**2 / 40 / self.rows.n_columns)
        return self.rows.sum(_block_gram, self.model, self.places, effort=effort, result_size=8 * size**2)

    def step(self) -> tuple[float, np.ndarray | None]:
        """Raise the damping until a step lowers the objective, by Nielsen's rule (1999), and go on from there.

        Returns the share by which it fell, and the Cholesky factor of the damped Gram matrix.
        """
        (before, gradient), gram = self.objective(self.weights), self._gram()
        for _ in range(20):
            damped = gram.copy().T
            damped[np.diag_indices_from(damped)] += self.alpha * self.decays + self.damping
            factor, failed = dpotrf(damped, lower=True, overwrite_a=True)
            step = -cho_solve((factor, True), gradient, check_finite=False)
            if not failed and 0 < (after := self.objective(self.weights + step)[0]) < before:
                gain = 2 * (before - after) / (step @ (self.damping * step - gradient))
                self.damping *= max(1 / 3, 1 - (2 * gain - 1) ** 3)
                self.weights = self._reusing(factor, self.weights + step, after)
                return 1 - self.objective(self.weights)[0] / before, factor
            self.damping *= 4
        self.objective(self.weights)
        return 0.0, None

    def _reusing(self, factor: np.ndarray, start: np.ndarray, size: float) -> np.ndarray:
        """L-BFGS in the coordinates in which the damped Gram matrix is the identity, and the objective starts at 1."""

        def weights_at(point: np.ndarray) -> np.ndarray:
            return start + size**0.5 * dtrsv(factor, point, lower=True, trans=True)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self.objective(weights_at(point))
            return value / size, dtrsv(factor, gradient, lower=True) / size**0.5

        options = {"maxiter": REUSES, "maxcor": 20, "gtol": 0, "ftol": 1e-6}
        return weights_at(minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options=options).x)

    def follow_evidence(self, factor: np.ndarray) -> None:
        inverse, n_targets = dtrtri(factor, lower=True, overwrite_c=True)[0], self.rows.n_active() * self.losses.size
        n_used = self.places.size - (self.alpha * self.decays + self.damping) @ np.einsum("ij,ij->j", inverse, inverse)
        noise = 2 * self.losses.sum() * n_targets / max(n_targets - n_used, 1) ** 2  # by generalised cross-validation
        wanted = np.clip(self._evident(noise, n_used), self.alpha / ALPHA_FACTOR, self.alpha * ALPHA_FACTOR)
        self.alpha = min(float(wanted), STRONGEST * self.rows.total_weight())


@dataclass(frozen=True)
class Marquardt:
    """If the task leaves `alpha` open, the errors and weights so far choose it, by MacKay's evidence rule (1992).

    So it fades on noiseless targets, and holds the weights back on noisy ones.
    """

    max_iter: int
    tol: float
    optimiser = MarquardtOptimiser()

    def train(self, task: Task, progress: Progress) -> Outcome:
        rows, given, history, falls = task.sides[0], task.model, [], list[float]()
        if (size := sum(placed.n_parameters for placed in given.layout.placed)) > MOST_WEIGHTS:
            raise ValueError(f'solver="lm" takes at most {MOST_WEIGHTS:,} weights, but this network has {size:,}.')
        descent, reason = _Descent(rows, given.relaid(dtype=np.dtype(np.float64)), task.alpha), "max_iter"
        while len(falls) < self.max_iter and reason == "max_iter":
            alpha, (fall, factor) = descent.alpha, descent.step()
            if task.alpha is None and factor is not None:
                descent.follow_evidence(factor)
            falls.append(fall)
            history.append((descent.losses @ given.loss_factors / rows.total_weight(), np.nan))
            progress.advance(1, history[-1][0])
            if factor is None or (len(falls) >= PATIENCE and sum(falls[-PATIENCE:]) < self.tol):
                reason = "converged"
        best, state = given.layout.pack(descent.model.arrays), self.optimiser.start(given.layout)
        loss = mean_loss(rows, given.with_parameters(best))
        return Outcome(best, best, state, np.array(history), len(history), reason, loss, alpha)
