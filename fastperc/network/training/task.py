"""What every solver is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from fastperc.data.rows import NO_ROWS, Rows
from fastperc.kernels.network.gradient import add_loss
from fastperc.kernels.rows import Block
from fastperc.network.model import Model
from fastperc.network.training.optimisers import OptimiserState
from fastperc.runtime.progress import Progress

Fold = list[Rows]  # the rows to fit, and those that are held out


def block_loss(
    block: Block, model: Model, with_gradient: bool, picks: np.ndarray = NO_ROWS
) -> tuple[np.ndarray, np.ndarray]:
    layout = model.layout
    sums = np.zeros(layout.n_outputs), layout.zeros() if with_gradient else model.parameters[:0]
    add_loss(block, picks, model.trainable, model.parameters, model.scratch(), sums)
    return sums


def gradient_cost(model: Model) -> int:
    """A chunk's gradient is written back from its core, added to the others and cleared."""
    return 8 * model.layout.n_parameters


def summed_loss(rows: Rows, model: Model, with_gradient: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The loss of each output, and the gradient or an empty array."""
    rows = model.remembering(rows)
    return rows.sum(block_loss, model, with_gradient, effort=model.layout.effort, result_size=gradient_cost(model))


def mean_loss(rows: Rows, model: Model) -> float:
    """In the units of y."""
    return float(summed_loss(rows, model)[0] @ model.loss_factors / rows.total_weight())


@dataclass(frozen=True)
class Task:
    """From `model` on, minimise the loss summed over a batch plus `alpha / 2` times the squared weights."""

    model: Model
    sides: list[Rows]  # those to fit, and then any validation rows; as `Model.prepared` gives them
    alpha: float | None  # None leaves it to the solver how to keep from overfitting
    seed: int
    n_jobs: int | None
    biases: Any = 0.0  # the outputs of a model that has not seen X
    optimiser: OptimiserState | None = None  # of the training so far, as is the next
    n_rows_seen: int = 0
    is_drawn: bool = True  # whether the weights are still random
    row_weight: float | None = None  # the usual one, where these rows are too few to show it
    folds: Callable[[float], list[Fold]] = lambda share: []  # of the rows to fit, if that share is influential

    @property
    def penalty(self) -> tuple[float, int]:
        return float(self.alpha or 0), self.model.layout.n_weights


class Outcome(NamedTuple):
    best: np.ndarray  # the parameters to return
    last: np.ndarray  # those to go on from
    optimiser: OptimiserState
    history: np.ndarray  # (epochs, 2): the mean loss of each side, in the units of y
    best_epoch: int  # from 1; 0 if no loss was finite
    stop_reason: str
    loss: float  # of `best` on the fitted rows
    alpha: float
    scores: list[float] | None = None  # on the validation rows, where these were watched


class Solver(Protocol):
    @property
    def max_iter(self) -> int: ...

    def train(self, task: Task, progress: Progress) -> Outcome:
        """Changes nothing of the task."""
