"""From scikit-learn's training parameters, any of which may be "auto", to a solver that suits the data."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from fastperc.data.rows import Partition, power_of_two
from fastperc.network.estimators.base import NetworkEstimator, Targets
from fastperc.network.layers.base import Dropout
from fastperc.network.layers.layout import Layout
from fastperc.network.training.full_batch import FullBatch
from fastperc.network.training.lbfgs import Lbfgs
from fastperc.network.training.mini_batch import MiniBatch, Schedule
from fastperc.network.training.optimisers import AdamOptimiser, Optimiser, RpropOptimiser, SgdOptimiser
from fastperc.network.training.scores import accuracy, r2
from fastperc.network.training.stopping import Stopping
from fastperc.network.training.task import Solver, Task
from fastperc.runtime.parameters import COUNT, NON_NEGATIVE, POSITIVE, one_of
from fastperc.runtime.scikit import Interval

AUTO = one_of("auto")
BELOW_ONE = [Interval(Real, 0, 1, closed="left")]
FULL_BATCH_ROWS = 1500  # up to here, an epoch of batches would be few steps anyway
BATCH_ROWS, SMALL_BATCH_ROWS = 128, 32
GROWING_ROWS = 50_000  # from these on, four times the rows get twice the batch
STEADY_RATES = {"adam": 0.003, "sgd": 0.01}
PEAK_RATE = 0.02
HARDEST = 5  # times the planned epochs, for a pattern that is slow to learn
PLANNED_STEPS, PLANNED_ROWS, MOST_EPOCHS = 2500, 20_000, 100  # more rows than these get more steps


def _given(value: Any, otherwise: Any) -> Any:
    return otherwise if isinstance(value, str) and value == "auto" else value


def _peak_rate(layout: Layout) -> float:
    """Adam moves each weight by about the rate, so a unit with more inputs needs a lower one."""
    n_inputs = [math.prod(placed.weight_shape[:-1]) for placed in layout.weighted]
    return PEAK_RATE * (64 / max([64, *n_inputs[layout.sparse :]])) ** 0.85


@dataclass(eq=False, repr=False, kw_only=True)
class Recipe(NetworkEstimator):
    solver: str = "auto"
    batch_size: int | str = "auto"
    learning_rate: str = "auto"
    learning_rate_init: float | str = "auto"
    power_t: float = 0.5
    max_iter: int | str = "auto"
    shuffle: bool = True
    tol: float | str = "auto"
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    beta_1: float = 0.9
    beta_2: float = 0.99
    epsilon: float = 1e-8
    n_iter_no_change: float | str | None = "auto"
    max_fun: int = 15_000

    _parameter_constraints = {
        **NetworkEstimator._parameter_constraints,
        "solver": one_of("auto", "rprop", "adam", "sgd", "lbfgs"),
        "batch_size": [*COUNT, *AUTO],
        "learning_rate": one_of("auto", "constant", "invscaling", "adaptive"),
        "learning_rate_init": [*POSITIVE, *AUTO],
        "power_t": NON_NEGATIVE,
        "max_iter": [*COUNT, *AUTO],
        "shuffle": ["boolean"],
        "tol": [*NON_NEGATIVE, *AUTO],
        "momentum": [Interval(Real, 0, 1, closed="both")],
        "nesterovs_momentum": ["boolean"],
        "validation_fraction": BELOW_ONE,
        "beta_1": BELOW_ONE,
        "beta_2": BELOW_ONE,
        "epsilon": POSITIVE,
        "n_iter_no_change": [*COUNT, Interval(Real, 2**60, np.inf, closed="right"), *AUTO, None],
        "max_fun": COUNT,
    }

    def _solver(self, task: Task, targets: Targets) -> Solver:
        has_dropout = any(isinstance(layer, Dropout) and layer.rate for layer in task.model.layout.layers)
        name = _given(self.solver, "rprop" if not has_dropout and self._suits_rprop(task) else "adam")
        if name in STEADY_RATES:
            return self._mini_batch(name, task, targets)
        if has_dropout:
            raise ValueError(f'Dropout needs solver="adam" or "sgd", not {name!r}.')
        if name == "lbfgs":
            if len(task.sides) > 1:
                raise ValueError('solver="lbfgs" watches no X_val: leave it out, or take another solver.')
            return Lbfgs(_given(self.max_iter, 1000), self.max_fun, _given(self.tol, 1e-4))
        tolerance = (0.01, 0.01 * targets.floor) if self.tol == "auto" else (0.0, float(self.tol))
        return FullBatch(
            RpropOptimiser("irprop+"),
            Stopping(_given(self.max_iter, 1000), _given(self.n_iter_no_change, 20), *tolerance),
        )

    def _suits_rprop(self, task: Task) -> bool:
        """Whoever sets a batch size, a rate or early stopping, or trains in short instalments, has batches in mind."""
        if task.optimiser:
            return task.optimiser.name == "rprop"
        settings = self.batch_size, self.learning_rate, self.learning_rate_init, self.tol
        in_instalments = isinstance(self.max_iter, Integral) and self.max_iter < 100
        if set(settings) != {"auto"} or self.early_stopping or in_instalments:
            return False
        layout = task.model.layout
        return not (layout.sparse or layout.is_spatial) and task.sides[0].n_active() <= FULL_BATCH_ROWS

    def _optimiser(self, name: str) -> Optimiser:
        if name == "sgd":
            return SgdOptimiser(self.momentum, self.nesterovs_momentum)
        return AdamOptimiser(self.beta_1, self.beta_2, self.epsilon)

    def _batch_size(self, n_rows: int) -> int:
        if not isinstance(self.batch_size, str):
            return int(min(self.batch_size, n_rows))
        # Many rows leave enough steps in larger batches, which more threads can share.
        size = BATCH_ROWS * power_of_two(math.isqrt(n_rows // GROWING_ROWS))
        return math.ceil(n_rows / math.ceil(n_rows / (size if n_rows > FULL_BATCH_ROWS else SMALL_BATCH_ROWS)))

    def _steady(self, name: str, batch_size: int) -> Schedule:
        """scikit-learn's schedules, of which Adam has only the constant one. Smaller batches get a lower rate."""
        rate = _given(self.learning_rate_init, STEADY_RATES[name] * math.sqrt(min(1, max(batch_size, 8) / BATCH_ROWS)))
        return Schedule(
            _given(self.learning_rate, "constant") if name == "sgd" else "constant", rate, power=self.power_t
        )

    def _mini_batch(self, name: str, task: Task, targets: Targets) -> MiniBatch:
        n_rows = max(task.sides[0].each(Partition.n_active))  # partitions take their steps side by side
        size, optimiser = self._batch_size(n_rows), self._optimiser(name)
        endless = self.n_iter_no_change in (None, np.inf)
        n_steps = PLANNED_STEPS * math.sqrt(max(1, n_rows / PLANNED_ROWS))
        step_rows = size if n_rows <= FULL_BATCH_ROWS else max(_given(self.batch_size, 0), BATCH_ROWS)
        wanted = max(3, min(MOST_EPOCHS, math.ceil(n_steps * step_rows / n_rows)))
        peak, trial_rate = _peak_rate(task.model.layout), min(0.01, _peak_rate(task.model.layout))
        n_epochs = _given(self.max_iter, wanted) if endless else min(wanted, _given(self.max_iter, wanted))

        # A rate that falls to zero needs to know the end. Whoever watches the loss to find that gets a steady one.
        watching = len(task.sides) > 1 or self.tol != "auto" or not (endless or self.n_iter_no_change == "auto")
        own_rate = self.learning_rate != "auto" or self.learning_rate_init != "auto"
        if name == "adam" and not (watching or own_rate or (self.warm_start and n_epochs < wanted)):
            rate, completes = peak * math.sqrt(min(1, size / BATCH_ROWS)), not endless and n_epochs == wanted
            most_epochs = 0 if endless else min(HARDEST * wanted, _given(self.max_iter, np.inf))
            schedule = Schedule("linear", rate, n_epochs, most_epochs=most_epochs, completes=completes)
            return MiniBatch(optimiser, size, schedule, Stopping(n_epochs), self.shuffle, None, trial_rate)
        patience = None if endless else _given(self.n_iter_no_change, 10) + 1  # scikit-learn stops one epoch after
        stopping = Stopping(_given(self.max_iter, 200), patience, absolute=_given(self.tol, 1e-4))
        score = {"softmax": accuracy, "bernoulli": accuracy, "quantile": None}.get(targets.loss.name, r2)
        return MiniBatch(
            optimiser,
            size,
            self._steady(name, size),
            stopping,
            self.shuffle,
            score if self.early_stopping else None,
            trial_rate,
        )
