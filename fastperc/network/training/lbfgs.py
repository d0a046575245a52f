"""SciPy's L-BFGS on the compiled gradient."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

from fastperc.kernels.simd.memory import aligned_copy
from fastperc.network.training.optimisers import LbfgsOptimiser
from fastperc.network.training.task import Outcome, Task, mean_loss, summed_loss
from fastperc.runtime.progress import Progress

STALL = 2.2e-5  # of `tol`: the relative fall that ends a fit, which is SciPy's own under the default


@dataclass(frozen=True)
class Lbfgs:
    """It stops where no derivative of the mean objective is above `tol`, and watches no held-out rows."""

    max_iter: int
    max_fun: int
    tol: float
    optimiser = LbfgsOptimiser()

    def train(self, task: Task, progress: Progress) -> Outcome:
        model, rows = task.model.with_parameters(aligned_copy(task.model.parameters)), task.sides[0]
        (alpha, n_weights), total = task.penalty, rows.total_weight()
        units, history, latest = model.loss_factors, [], np.nan

        def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal latest
            model.parameters[:], weights = parameters, parameters[:n_weights]
            losses, gradient = summed_loss(rows, model, with_gradient=True)
            latest, gradient = losses @ units / total, gradient.astype(np.float64)
            gradient[:n_weights] += alpha * weights
            return (losses.sum() + alpha * np.einsum("i,i", weights, weights) / 2) / total, gradient / total

        def after_step(_: Any) -> None:
            history.append((latest, np.nan))
            progress.advance(1, latest)

        options = {"maxiter": self.max_iter, "maxfun": self.max_fun, "gtol": self.tol, "ftol": self.tol * STALL}
        start = model.parameters.astype(np.float64)
        result = minimize(objective, start, method="L-BFGS-B", jac=True, callback=after_step, options=options)
        model.parameters[:] = result.x
        records = np.array(history or [(latest, np.nan)])
        best_epoch = len(records) * bool(np.isfinite(result.fun))
        reason = "max_iter" if result.status == 1 else "converged"
        best, state = model.parameters, self.optimiser.start(model.layout)
        return Outcome(best, best, state, records, best_epoch, reason, mean_loss(rows, model), alpha)
