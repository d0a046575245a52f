"""Training the members of a table network, each on other rows, and what they say about the rows that they held out."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastperc.data.rows import Partition
from fastperc.kernels.network.layers.lookup import LANES
from fastperc.network.model import Model
from fastperc.network.training.held_out import best_step
from fastperc.network.training.splitting import FEWEST_ROWS, MOST_HELD_OUT, Grouping, folds_for, split
from fastperc.network.training.task import Fold, Task
from fastperc.network.training.trainer import Trainer
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import n_threads, run_tasks
from fastperc.tables import recipe
from fastperc.tables.fields import Fields


def member_folds(rows: Partition, cv: Any, grouping: Grouping, n_members: int | None) -> list[Fold]:
    """One for each member, or none if the rows are too few. By default, each split of `cv` gets a member."""
    if cv is not None:
        folds = folds_for(rows, cv, grouping)
        return [folds[-1 - number % len(folds)] for number in range(n_members or len(folds))]
    share, wanted, folds = min(recipe.SHARE, MOST_HELD_OUT / rows.n_active()), n_members or recipe.N_MEMBERS, []
    while len(folds) < wanted and rows.n_active() >= FEWEST_ROWS:
        deal = grouping._replace(seed=grouping.seed + len(folds))
        if not (more := split(rows, share, min(wanted - len(folds), round(1 / share)), deal)):
            break
        folds += more
    return folds


class Trained(NamedTuple):
    """A member at its best step."""

    model: Model
    n_steps: int
    n_epochs: int
    picks: np.ndarray  # the rows that it held out, among those of their side of the fold
    outputs: np.ndarray  # its own for them


@dataclass(frozen=True)
class Training:
    """What the members share."""

    task: Task  # on all rows
    fields: Fields
    shares: np.ndarray  # see `recipe.knot_shares`
    most_epochs: float

    def random_start(self, number: int, first_curves: np.ndarray) -> np.ndarray:
        layout = self.task.model.layout
        parameters = layout.random_parameters(self.task.seed + number)
        _, biases = layout.views(parameters)
        biases[0][:, ::LANES][:, : first_curves.shape[1]] = first_curves
        biases[-1] += self.task.biases
        return parameters

    def _member(self, starts: list[np.ndarray], number: int) -> Task:
        """The members are the tasks of the threads, and any threads that are left share their batches."""
        task, n_jobs = self.task, -(-n_threads(self.task.n_jobs) // len(starts))
        return replace(task, model=task.model.with_parameters(starts[number]), seed=task.seed + number, n_jobs=n_jobs)

    def run(self, starts: list[np.ndarray], folds: list[Fold], verbose: bool | int, effort: float = 1) -> list[Trained]:
        """Train a member on each fold, and keep it as it was at its best step."""
        task = self.task
        stepping, n_steps = recipe.plan(task, self.fields, self.shares, self.most_epochs, effort)

        def train(number: int) -> Trained:
            own = self._member(starts, number)
            fold: Any = [Partition(rows.X, rows.y, rows.weight, own.n_jobs) for rows in folds[number]]  # type: ignore[attr-defined]
            trainer = Trainer(replace(own, sides=fold), stepping)
            step, (model,) = best_step([trainer], [fold], n_steps, 1, progress, recipe.CHECKS)
            picks = np.flatnonzero(fold[1].weights())
            outputs = fold[1].only(picks).stack(model.outputs)
            return Trained(model, step, -(-step // stepping.epoch_steps), picks, outputs)

        with Progress(verbose, len(folds) * -(-n_steps // stepping.epoch_steps), "loss") as progress:
            return run_tasks(train, len(folds), task.n_jobs)

    def on_all_rows(self, starts: list[np.ndarray], trials: list[Trained]) -> list[Trained]:
        """The members anew, for as many steps as their `trials` have borne on average."""
        task, n_steps = self.task, sum(trial.n_steps for trial in trials) // len(trials)
        stepping, _ = recipe.plan(task, self.fields, self.shares, self.most_epochs)

        def train(number: int) -> Trained:
            trainer = Trainer(self._member(starts, number), stepping)
            trainer.advance(task.sides[0], n_steps)
            return trials[number]._replace(model=trainer.result(), n_epochs=-(-n_steps // stepping.epoch_steps))

        return run_tasks(train, len(starts), task.n_jobs)
