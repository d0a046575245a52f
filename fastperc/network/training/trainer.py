"""Taking steps on batches of rows. On a cluster, each partition takes steps of its own, and their results are mixed."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fastperc.data.rows import BLOCK_WORK, MAX_CHUNKS, NO_RESULTS, Partition, Rows, power_of_two
from fastperc.kernels.network.batches import (
    AVERAGING,
    GROUP,
    WHERE_USED,
    WHOLE,
    WITH_FACTORS,
    Steps,
    TrainingState,
    run_batches,
)
from fastperc.kernels.network.lookup_steps import Lookups
from fastperc.kernels.runtime.teamwork import SLICE, new_counters
from fastperc.kernels.simd.memory import aligned_copy, aligned_zeros, padded
from fastperc.network.layers.arranging import Placed
from fastperc.network.layers.dense import Dense, Output
from fastperc.network.layers.layout import Layout
from fastperc.network.layers.lookup import Lookup
from fastperc.network.layers.recurrent import Recurrent
from fastperc.network.model import Model
from fastperc.network.training.optimisers import Optimiser
from fastperc.network.training.order import epoch_orders
from fastperc.network.training.task import Task
from fastperc.runtime.progress import Progress
from fastperc.runtime.threads import n_threads, run_team, stop_if_abandoned

SHARE_WORK = 1 << 16  # the least of a batch that pays for a thread, which is awake already
LOCAL_STEPS, MOST_ROUNDS = 100, 16  # on a cluster: between two mixings, and the mixings of an epoch
ORDERED_ROWS = 1 << 16  # that are shuffled at once, where epochs are short
USUAL_INPUTS = 64  # of a unit whose weights move at the full rate
BIAS_RATE = 2
QUIET_FIRST, QUIET_LAST = 0.5, 0.25  # of the usual size of random weights


@dataclass(frozen=True)
class Stepping:
    """How each step is taken."""

    optimiser: Optimiser
    batch_size: int
    epoch_steps: int  # fewer rows than the task's get smaller batches, so that an epoch is as many steps for all
    shuffle: bool
    rates: Callable[[np.ndarray], np.ndarray]  # for the steps of these numbers, from 0
    by_layer: bool = False  # whether wide layers get a lower rate
    decays: Callable[[np.ndarray], np.ndarray] | None = None  # these come with averaged weights and inputs' factors
    lookups: tuple[Lookups, np.ndarray] | None = None  # for a first layer that is a `Lookup`, with its groups


def _n_stepped(layout: Layout) -> int:
    """The parameters that every step moves."""
    return layout.n_parameters - layout.weighted[0].weight_size * bool(layout.n_lazy_rows)


def n_chunks_for(layout: Layout, batch_size: int) -> int:
    """The parts of a batch that threads can share: a power of two that depends on the shapes alone."""
    work = 0 if layout.sparse else batch_size * layout.effort * layout.placed[0].below.units
    least = max(SHARE_WORK, 8 * _n_stepped(layout))
    return power_of_two(min(MAX_CHUNKS, batch_size // layout.n_slots, int(work / least)))


def _factored(layout: Layout) -> Placed | None:
    """The layer whose inputs may get factors: a dense hidden one that reads the rows, or their lookups."""
    first = layout.placed[isinstance(layout.placed[0].layer, Lookup)]
    return first if isinstance(first.layer, Dense) and not (isinstance(first.layer, Output) or layout.sparse) else None


@lru_cache(32)
def parameter_groups(layout: Layout, by_layer: bool, with_factors: bool) -> np.ndarray:
    """The tasks of a step: slices of each layer's weights with its rate, and then of all that does not decay.

    Adam moves each weight by about the rate, so a unit with more inputs needs a lower one. Lookups are left out.
    """
    groups = []
    for placed, (_, start, shape, _) in zip(layout.weighted, layout.weights, strict=True):
        stop, is_sparse = start + padded(placed.weight_size, layout.dtype), layout.sparse and placed is layout.placed[0]
        n_inputs = shape[0] if isinstance(placed.layer, Recurrent) else math.prod(shape[:-1])
        rate = math.sqrt(USUAL_INPUTS / max(layout.row_entries if is_sparse else n_inputs, USUAL_INPUTS)) ** by_layer
        if is_sparse:
            groups.append((start, stop, WHERE_USED, 0, placed.own.stride, rate, 1))
        elif placed.layer.decays:
            has_factors = with_factors and placed is _factored(layout)
            moves, row = (WITH_FACTORS, placed.own.stride) if has_factors else (WHOLE, 1)
            for first in range(start, stop, size := row * max(1, SLICE // row)):
                groups.append((first, min(first + size, stop), moves, (first - start) // row, row, rate, 1))
    rest = layout.biases[1].start if isinstance(layout.placed[0].layer, Lookup) else layout.n_weights
    for first in range(rest, layout.n_parameters, SLICE):
        groups.append((first, min(first + SLICE, layout.n_parameters), WHOLE, 0, 1, BIAS_RATE**by_layer, 0))
    return np.array(groups, GROUP)


class Trainer:
    """A model in training. It changes a copy of the task's parameters and optimiser in place."""

    def __init__(self, task: Task, stepping: Stepping) -> None:
        layout, is_restrained = task.model.layout, stepping.decays is not None
        self.stepping, self.seed, self.n_jobs, self.penalty = stepping, task.seed, task.n_jobs, task.penalty
        self.model = task.model.with_parameters(aligned_copy(task.model.parameters))
        if task.is_drawn:  # a run that stops early would keep what random weights predict
            weights, _ = self.model.arrays
            weights[0] *= QUIET_FIRST if layout.starts_dense else 1
            weights[-1] *= QUIET_LAST
        self.optimiser = stepping.optimiser.state_for(layout, task.optimiser)
        self.average = aligned_copy(self.model.parameters) if is_restrained else self.model.parameters[:0]
        factored = _factored(layout) if is_restrained else None
        self.factors = np.tile([1.0, 0, 0], (factored.below.units if factored else 0, 1))
        self.last_steps = np.zeros(layout.n_lazy_rows, np.intp)
        self.mean_weight = float(task.row_weight or task.sides[0].mean_weight())
        self.first_epoch, self.epoch_rows = task.n_rows_seen, task.sides[0].n_active()  # which number the shuffles
        self.n_steps, self.n_earlier = 0, self.optimiser.n_steps
        self.losses: dict[int, np.ndarray] = {}  # by epoch: each output's sum along the way, and the rows' weight
        self._state: TrainingState | None = None
        self._remembering: tuple[Any, int, Any] = None, 0, None
        self._orders: tuple[Any, int, np.ndarray] = None, 0, np.empty((0, 0))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_state": None, "_orders": (None, 0, np.empty((0, 0))), "losses": {}}

    @property
    def n_epochs(self) -> int:
        """That have begun."""
        return -(-self.n_steps // self.stepping.epoch_steps)

    def epoch_loss(self, epoch: int, factors: Any) -> float:
        """The mean along the way, with these factors for the outputs."""
        return float(np.sum(self.losses[epoch][:-1] * factors) / self.losses[epoch][-1])

    def result(self) -> Model:
        """With the averaged weights, if any. It shares their array."""
        if not self.average.size:
            return self.model
        if self.last_steps.size and self.n_steps:  # the weights of inputs that have been absent are due
            shares, average = 1 - (self.last_steps / self.n_steps) ** AVERAGING, aligned_copy(self.average)
            mean, weights = map(self.model.layout.weights[0].within, (average, self.model.parameters))
            mean += (weights - mean) * shares[:, None].astype(mean.dtype)
            return self.model.with_parameters(average)
        return self.model.with_parameters(self.average)

    def advance(self, rows: Rows, stop: int, progress: Progress | None = None) -> None:
        """Take steps until there have been `stop`, or until the loss is not finite."""
        epoch_steps = self.stepping.epoch_steps
        while self.n_steps < stop and self.is_finite():
            n_before = self.n_steps // epoch_steps
            if isinstance(rows, Partition):
                self._learn(rows, stop)
            else:
                end = min(stop, self.n_steps + max(LOCAL_STEPS, epoch_steps // MOST_ROUNDS))
                self._mix(rows.each(_learn_apart, self, end))
            stop_if_abandoned()
            if progress:
                error = self.epoch_loss(self.n_epochs - 1, self.model.loss_factors)
                progress.advance(self.n_steps // epoch_steps - n_before, error)

    def is_finite(self) -> bool:
        return not self.losses or bool(np.isfinite(self.losses[self.n_epochs - 1]).all())

    def _new_state(self) -> TrainingState:
        layout, stepping = self.model.layout, self.stepping
        groups = parameter_groups(layout, stepping.by_layer, stepping.decays is not None)
        is_clipped = any(isinstance(placed.layer, Recurrent) for placed in layout.placed)
        lookups = None
        if stepping.lookups:
            lookups, more = stepping.lookups
            lookups, groups = lookups._replace(usual=lookups.usual.copy()), np.concatenate([more, groups])
        return TrainingState(
            parameters=self.model.parameters,
            average=self.average,
            optimiser=stepping.optimiser.for_kernels(self.optimiser),
            groups=groups,
            factors=self.factors,
            last_steps=self.last_steps,
            gradients=aligned_zeros((n_chunks_for(layout, stepping.batch_size), layout.n_parameters), layout.dtype),
            squares=np.zeros(groups.size * is_clipped),
            penalty=self.penalty,
            mean_weight=self.mean_weight,
            lookups=lookups,
        )

    def _orders_from(self, partition: Partition, epoch: int, n_wanted: int) -> np.ndarray:
        """(epochs, rows): the order of this epoch, and of any that follow it and are ready."""
        owner, first, orders = self._orders
        if owner is not partition or not first <= epoch < first + len(orders):
            count = min(n_wanted, 1 + ORDERED_ROWS // partition.n_rows)
            number = self.first_epoch + epoch * self.epoch_rows
            self._orders = _, _, orders = None, 0, NO_RESULTS  # frees the old ones first
            orders = epoch_orders(partition, self.seed, (number, self.epoch_rows), count, self.stepping.shuffle)
            self._orders = _, first, _ = partition, epoch, orders
        return orders[epoch - first :]

    def _with_states(self, partition: Partition, epoch: int) -> Partition:
        """The states between the pieces of a series are found anew for each epoch."""
        if self._remembering[:2] != (partition, epoch):
            model = self.model.with_parameters(self.model.parameters)  # without copies of earlier weights
            self._remembering = partition, epoch, model.remembering(partition)
        return self._remembering[2]

    def _learn(self, partition: Partition, stop: int) -> None:
        """The next steps, as many as one compiled call should take."""
        stepping, layout, state = self.stepping, self.model.layout, self._state or self._new_state()
        self._state, epoch_steps, epoch = state, stepping.epoch_steps, self.n_steps // stepping.epoch_steps
        orders = self._orders_from(partition, epoch, -(-stop // epoch_steps) - epoch)
        n_rows, n_chunks = orders.shape[1], len(state.gradients)
        size = stepping.batch_size if -(-n_rows // stepping.batch_size) == epoch_steps else -(-n_rows // epoch_steps)
        n_members = min(n_chunks, n_threads(self.n_jobs)) if n_chunks > 1 else 1
        work = size * layout.effort * partition.n_entries / partition.n_rows + 4 * _n_stepped(layout)
        most = int(2 * BLOCK_WORK * n_members / work) if partition.direct else partition.block_rows() // max(size, 1)
        current = self._with_states(partition, epoch) if layout.ragged else partition
        n_ready = len(orders) if current is partition else 1
        stop = min(stop, self.n_steps + max(most, 1), (epoch + n_ready) * epoch_steps)

        numbers = np.arange(self.n_steps, stop + 1)
        epochs, places = np.divmod(numbers - epoch * epoch_steps, epoch_steps)
        edges = epochs * n_rows + np.minimum(places * size, n_rows)
        block, picks = current.select_active(orders.ravel()[edges[0] : edges[-1]])
        losses, rates = np.zeros((n_chunks, epochs[-2] + 1, layout.n_outputs)), stepping.rates(numbers[:-1])
        decays = stepping.decays(numbers[:-1]) if stepping.decays else np.zeros(rates.size)
        counts = self.n_steps, self.n_earlier, self.seed
        steps = Steps(picks, edges - edges[0], rates, decays, epochs, losses, *counts, bool(work > 2 * BLOCK_WORK))

        def join(team: tuple[np.ndarray, float]) -> None:
            while not run_batches(block, self.model.trainable, state, steps, self.model.scratch(), team):
                stop_if_abandoned()

        run_team(join, new_counters(rates.size, n_chunks, state.groups.size), n_members, self.n_jobs)
        weights = np.bincount(epochs[:-1], edges[1:] - edges[:-1]) * (partition.total_weight() / max(n_rows, 1))
        self._record(stop, dict(enumerate(np.column_stack([losses.sum(axis=0), weights]), epoch)))

    def _record(self, n_steps: int, losses: dict[int, np.ndarray]) -> None:
        self.n_steps, self.optimiser.n_steps = n_steps, self.n_earlier + n_steps
        self.losses |= {epoch: sums + self.losses.get(epoch, 0) for epoch, sums in losses.items()}

    def _arrays(self) -> list[np.ndarray]:
        return [self.model.parameters, self.average, self.factors, *self.optimiser.arrays.values()]

    def _mix(self, results: list[tuple["Trainer", dict[int, np.ndarray]]]) -> None:
        """Become the mean of trainers that started from this one, by the weight of their rows."""
        shares = np.array([sum(sums[-1] for sums in losses.values()) for _, losses in results])
        others = (trainer._arrays() for trainer, _ in results)
        for own, *theirs in zip(self._arrays(), *others, strict=True) if shares.any() else ():
            own[:] = sum(array * float(share) for array, share in zip(theirs, shares / shares.sum(), strict=True))
        for trainer, losses in results:
            self._record(trainer.n_steps, losses)
            np.maximum(self.last_steps, trainer.last_steps, out=self.last_steps)


def _learn_apart(partition: Partition, trainer: Trainer, stop: int) -> tuple[Trainer, dict[int, np.ndarray]]:
    trainer = copy.copy(trainer)
    trainer.n_jobs = partition.n_jobs
    while trainer.n_steps < stop:
        trainer._learn(partition, stop)
    return trainer, trainer.losses
