"""From scikit-learn's training parameters, any of which may be "auto", to a solver."""

import math
from typing import Any

import numpy as np

from fastperc.data.rows import Partition
from fastperc.network.estimators.base import Targets
from fastperc.network.layers.plain import Dropout
from fastperc.network.losses import Squared
from fastperc.network.training import scores
from fastperc.network.training.decay import CrossValidated
from fastperc.network.training.full_batch import FullBatch
from fastperc.network.training.lbfgs import Lbfgs
from fastperc.network.training.marquardt import Marquardt
from fastperc.network.training.optimisers import AdamOptimiser, Optimiser, RpropOptimiser, SgdOptimiser
from fastperc.network.training.planned import BATCH, Planned, planned_batch, planned_epochs
from fastperc.network.training.steady import Steady
from fastperc.network.training.stopping import Stopping
from fastperc.network.training.task import Solver, Task

STEADY_RATES = {"adam": 0.003, "sgd": 0.01}
Settings = Any  # an estimator with the parameters of `BatchNetwork`


def given(value: Any, otherwise: Any) -> Any:
    return otherwise if isinstance(value, str) and value == "auto" else value


def _adam(settings: Settings) -> AdamOptimiser:
    return AdamOptimiser(settings.beta_1, given(settings.beta_2, 0.99), settings.epsilon)


def _optimiser(settings: Settings) -> Optimiser:
    return SgdOptimiser(settings.momentum, settings.nesterovs_momentum) if settings.solver == "sgd" else _adam(settings)


def _batch_size(settings: Settings, n_rows: int) -> int:
    return planned_batch(n_rows) if isinstance(settings.batch_size, str) else int(min(settings.batch_size, n_rows))


def _n_rows(task: Task) -> int:
    return max(task.sides[0].each(Partition.n_active))  # partitions take their steps side by side


def steady_solver(settings: Settings, task: Task, stopping: Stopping, **options: Any) -> Steady:
    """With scikit-learn's schedules, of which Adam has only the constant one. Smaller batches get a lower rate."""
    optimiser, size = _optimiser(settings), _batch_size(settings, _n_rows(task))
    n_targets = max(size * (task.model.layout.n_steps or 1), 8)
    rate = given(settings.learning_rate_init, STEADY_RATES[optimiser.name] * math.sqrt(min(1, n_targets / BATCH)))
    schedule = given(settings.learning_rate, "constant") if settings.solver == "sgd" else "constant"
    return Steady(optimiser, size, schedule, rate, settings.power_t, stopping, settings.shuffle, **options)


def _on_batches(settings: Settings, task: Task) -> Solver:
    size = _batch_size(settings, n_rows := _n_rows(task))
    is_endless, wanted = settings.n_iter_no_change in (None, np.inf), planned_epochs(n_rows, size)
    n_epochs = given(settings.max_iter, wanted) if is_endless else min(wanted, given(settings.max_iter, wanted))
    in_instalments, has_validation = settings.warm_start and n_epochs < wanted, len(task.sides) > 1
    # A rate that falls to zero needs to know the end. Whoever watches the loss to find that gets a steady one.
    is_watched = has_validation or settings.tol != "auto" or not (is_endless or settings.n_iter_no_change == "auto")
    has_own_rate = settings.solver == "sgd" or (settings.learning_rate, settings.learning_rate_init) != ("auto", "auto")
    if not (is_watched or has_own_rate or in_instalments):
        is_whole, is_open = not is_endless and n_epochs == wanted, settings.beta_2 == "auto"
        return Planned(_adam(settings), size, n_epochs, settings.shuffle, not is_endless, is_whole, is_open)
    patience = None if is_endless else given(settings.n_iter_no_change, 10) + 1  # scikit-learn stops one epoch after
    stopping = Stopping(given(settings.max_iter, 200), patience, absolute=given(settings.tol, 1e-4))
    name = settings.early_stopping and not task.model.layout.per_step and task.model.loss.score
    score = getattr(scores, name) if name else None
    may_hold_out = not (has_validation or is_endless or in_instalments)
    return steady_solver(settings, task, stopping, score=score, may_hold_out=may_hold_out)


def solver_for(settings: Settings, task: Task, targets: Targets) -> Solver:
    if settings.solver not in ("rprop", "lbfgs", "lm"):
        return _on_batches(settings, task)
    if any(isinstance(placed.layer, Dropout) and placed.layer.rate for placed in task.model.layout.placed):
        raise ValueError(f'Dropout needs solver="adam" or "sgd", not {settings.solver!r}.')
    max_iter = given(settings.max_iter, 1000)
    if settings.solver != "rprop" and len(task.sides) > 1:
        raise ValueError(f'solver="{settings.solver}" watches no X_val: leave it out, or take another solver.')
    if settings.solver == "lm":
        if not isinstance(task.model.loss, Squared) or task.model.layout.ragged or task.model.layout.sparse:
            raise ValueError('solver="lm" fits numbers by squared error, one answer each for dense rows of one size.')
        return Marquardt(given(settings.max_iter, 100), given(settings.tol, 0.01))
    if settings.solver == "lbfgs":
        return CrossValidated(Lbfgs(max_iter, settings.max_fun, given(settings.tol, 1e-4)))
    tolerance = targets.tolerances(0.01) if settings.tol == "auto" else (0.0, float(settings.tol))
    stopping = Stopping(max_iter, given(settings.n_iter_no_change, 20), *tolerance)
    return CrossValidated(FullBatch(RpropOptimiser("irprop+"), stopping))
