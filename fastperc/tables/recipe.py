"""How a member of a table network starts and trains. All of it was tuned on many tables at once."""

import math

import numpy as np

from fastperc.kernels.network.batches import AS_CURVES, AS_VECTORS, GROUP
from fastperc.kernels.network.layers.lookup import CURVES, KNOTS, LANES
from fastperc.kernels.network.lookup_steps import Lookups
from fastperc.network.estimators.base import dense_layers
from fastperc.network.layers.base import Layer
from fastperc.network.layers.layout import Layout
from fastperc.network.training.held_out import Checks
from fastperc.network.training.influence import influential_shares
from fastperc.network.training.optimisers import AdamOptimiser
from fastperc.network.training.planned import ROWS, Schedule, steadied
from fastperc.network.training.task import Task
from fastperc.network.training.trainer import Stepping
from fastperc.tables.fields import Fields

N_MEMBERS, SHARE = 4, 1 / 8  # of the rows, that a member holds out
CHECKS = Checks(spacing=1.4, tolerance=0.025, shortest=0.16)  # a little overfitting averages out
# The steps, the batch and the decays for `ROWS` rows, and the power of the rows by which each changes.
STEPS, MORE_STEPS, FEWEST_EPOCHS = 1600, 0.24, 7
BATCH, LARGER_BATCH = 144, 0.28
DECAY, LESS_DECAY, FADING = 0.1, 0.37, 0.3
VECTOR_DECAY, MORE_DECAY = 55, 0.35  # over an epoch: a category with about so few rows keeps a small vector
WORD_DECAY = 0.01  # as a share of that, since a text has the mean of its words' vectors
RATE, BETA_1 = 0.025, 0.85
CURVE_RATE, VECTOR_RATE = 0.25, 0.6  # as factors of that of the other weights
SOFT_LIMIT = 4  # of a number's own value, in deviations


def layers_for(fields: Fields, hidden_layer_sizes: object) -> tuple[Layer, ...]:
    return fields.layer, *dense_layers(hidden_layer_sizes, "silu")


def knot_shares(X: np.ndarray, n_curves: int) -> np.ndarray:
    """(knots, curves): the share of the rows at each knot, from a sample."""
    places = X[:: 1 + len(X) // 2048, :n_curves]
    knots = np.minimum(places, KNOTS - 2).astype(np.intp)
    cells, right = (knots * n_curves + np.arange(n_curves)).ravel(), (places - knots).ravel()
    counts = np.bincount(cells, 1 - right, KNOTS * n_curves) + np.bincount(cells + n_curves, right, KNOTS * n_curves)
    return counts.reshape(KNOTS, n_curves) / len(places)


def starting_curves(fields: Fields, shares: np.ndarray) -> np.ndarray:
    """(knots, curves): the first curve of each number is the number itself, standardised and softly limited."""
    knots = [list(field.entries) for field in fields.all[: shares.shape[1]]]
    values = np.array([each + each[-1:] * (KNOTS - len(each)) for each in knots], float).reshape(-1, KNOTS).T
    values /= abs(values).max(axis=0)
    values -= np.take_along_axis(values, (shares.cumsum(axis=0) >= 0.5).argmax(axis=0)[None], axis=0)
    # The first size is one that far values hardly swell. Each round fits it to the values as they are then limited.
    least = 1e-3 * np.sort(abs(values), axis=0)[KNOTS // 4] + 1e-100
    size = 2 * (np.sqrt(abs(values)) * shares).sum(axis=0) ** 2 + least
    for _ in range(3):
        limited = values / np.hypot(size, values / SOFT_LIMIT)
        size = size * np.maximum(np.sqrt((limited**2 * shares).sum(axis=0)), 0.3)
    return limited - (limited * shares).sum(axis=0)


def _lookups(fields: Fields, layout: Layout, shares: np.ndarray) -> Lookups:
    (stride, _), n_curves = layout.biases[0].strides, shares.shape[1]
    beyond, rates = np.ones((KNOTS, stride), np.float32), np.zeros((1, stride), np.float32)
    beyond[1:, : LANES * n_curves] = shares[::-1].cumsum(axis=0)[-2::-1].repeat(LANES, axis=1)
    n_knots = np.array([len(field.entries) for field in fields.all[:n_curves]])
    rates[0, : LANES * n_curves].reshape(-1, LANES)[:, 1:CURVES] = np.sqrt(KNOTS / n_knots)[:, None]
    return Lookups(beyond, rates, np.zeros(fields.order.size))


def _groups(fields: Fields, layout: Layout, vector_decay: float) -> np.ndarray:
    """The tasks of a step: all curves, and the vectors of each column."""
    (_, curves, _, (stride, _)), vectors, slot = layout.biases[0], layout.weights[0].start, fields.layer.n_curves
    groups = [(curves, curves + KNOTS * stride, AS_CURVES, 0, 0, CURVE_RATE, 1.0)] * (slot > 0)
    for field in fields.all:
        if field.form in ("vectors", "words"):
            decay = vector_decay * (WORD_DECAY if field.form == "words" else 1)
            groups.append((vectors, vectors, AS_VECTORS, slot, field.n_inputs, VECTOR_RATE, decay))
            slot += field.n_inputs
    return np.array(groups, GROUP)


def plan(task: Task, fields: Fields, shares: np.ndarray, most_epochs: float, effort: float = 1) -> tuple[Stepping, int]:
    """How to step on the task's rows, and for how many steps: the share `effort` of a member's."""
    n_rows, layout = task.sides[0].n_active(), task.model.layout
    size = n_rows / ROWS
    epoch_steps = math.ceil(n_rows / (BATCH * size**LARGER_BATCH))
    batch_size = math.ceil(n_rows / epoch_steps)
    wanted = effort * max(STEPS * size**MORE_STEPS, FEWEST_EPOCHS * epoch_steps)
    n_steps = math.ceil(min(wanted, most_epochs * epoch_steps))
    schedule = Schedule(n_steps, RATE, DECAY / size**LESS_DECAY, FADING)
    schedule, beta_2 = steadied(schedule, influential_shares(task), batch_size)
    lookups = _lookups(fields, layout, shares), _groups(fields, layout, VECTOR_DECAY * size**MORE_DECAY / epoch_steps)
    adam = AdamOptimiser(BETA_1, beta_2, 1e-8)
    return Stepping(adam, batch_size, epoch_steps, True, schedule.rates, True, schedule.decays, lookups), n_steps
