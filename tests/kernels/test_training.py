"""The kernels that train, against their twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from benchmarks.workloads import network_problem
from fastperc import reference
from fastperc.data.rows import Partition, as_csr
from fastperc.data.scaler import Scaler
from fastperc.layers import Dense, Layout
from fastperc.network.losses import Softmax
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling
from fastperc.network.training.full_batch import FullBatch
from fastperc.network.training.optimisers import AdamOptimiser, RpropOptimiser
from fastperc.network.training.order import epoch_orders
from fastperc.network.training.stopping import Stopping
from fastperc.network.training.task import Task
from fastperc.network.training.trainer import BIAS_RATE, USUAL_INPUTS, Stepping, Trainer
from fastperc.reference.network.batches import run_batches
from fastperc.runtime.progress import Progress

X, y = network_problem((600, 83, 3), "float64")
y = y.astype(np.int32)


def task_on(rows, alpha, is_sparse=False):
    layout = Layout([Dense(70, "tanh"), Dense(66, "tanh")], (83,), 3, np.float64, is_sparse)
    units = Rescaling(Scaler(np.zeros(83), np.ones(83)), np.zeros(3), np.ones(3))
    return Task(
        Model(layout, units, Softmax(), layout.random_parameters(0)[None]),
        [rows],
        alpha,
        3,
        -1,
        n_rows_seen=1,
        is_drawn=False,
    )


def start_of(task):
    return [[array.copy() for array in part] for part in task.model.arrays]


@pytest.mark.parametrize("n_chunks", [1, 4])
@pytest.mark.parametrize("is_restrained", [False, True])
def test_run_batches_matches_the_reference(n_chunks, is_restrained, monkeypatch):
    monkeypatch.setattr("fastperc.network.training.trainer.n_chunks_for", lambda *_: n_chunks)
    task, numbers = task_on(Partition(X, y), 0.5), np.arange(8)
    rates, decays = (lambda steps: 0.01 / (1 + steps)), (lambda steps: 2.0 + steps) if is_restrained else None
    trainer = Trainer(task, Stepping(AdamOptimiser(0.9, 0.99, 1e-8), 250, 3, True, rates, True, decays))
    for stop in 2, 8:
        trainer.advance(task.sides[0], stop)

    weights, biases = start_of(task)
    states = [(0 * array, 0 * array, 0.9, 0.99, 1e-8) for array in weights + biases]

    def move(number, gradient, count):
        change = np.zeros(gradient.shape)
        reference.adam_step(change, gradient, states[number], 1, count)
        return change

    batches = [
        batch for order in epoch_orders(task.sides[0], 3, (1, 600), 3, True) for batch in np.split(order, [250, 500])
    ]
    steps = list(zip(batches, rates(numbers), decays(numbers) if decays else 0 * numbers, strict=False))
    array_rates = [min(1, USUAL_INPUTS / len(matrix)) ** 0.5 for matrix in weights] + [BIAS_RATE] * 3
    losses, average = run_batches(
        X, y, (weights, biases, "tanh", "softmax"), steps, move, 0.5, array_rates, is_restrained
    )
    assert trainer.epoch_loss(1, 1) == pytest.approx(sum(losses[3:6]) / 600)
    expected = (average[:3], average[3:]) if is_restrained else (weights, biases)
    assert_allclose(trainer.result().parameters, task.model.layout.pack(expected), atol=1e-9)


def test_run_batches_averages_sparse_weights_as_if_all_moved_in_every_step():
    rows = sparse.csr_array(X * (X > 2.3))
    rows = Partition(as_csr(sparse.csr_array((rows.data, rows.indices.astype(int), rows.indptr.astype(int)))), y)
    stepping = Stepping(AdamOptimiser(0.9, 0.99, 1e-8), 20, 30, True, lambda steps: 0.01 + 0 * steps, True, np.sqrt)
    trainer, average = Trainer(task_on(rows, None, is_sparse=True), stepping), 0
    for count in range(1, 41):
        trainer.advance(rows, count)
        average += (trainer.model.parameters - average) * (1 - ((count - 1) / count) ** 6)
    assert (trainer.last_steps < 38).any()
    assert_allclose(trainer.result().parameters, average, atol=1e-12)


@pytest.mark.parametrize("kernel", ["run_passes", "conclude_pass"])
def test_passes_match_the_reference(kernel):
    task = task_on(Partition(X if kernel == "run_passes" else np.asfortranarray(X), y), 0.0)
    outcome = FullBatch(RpropOptimiser(), Stopping(7)).train(task, Progress(False, 0, ""))
    weights, biases = start_of(task)
    losses = reference.train_network(X, y, weights, biases, "tanh", "softmax", 7)
    assert_allclose(outcome.history[:-1, 0], losses[1:])
    assert_allclose(outcome.last, task.model.layout.pack((weights, biases)), atol=1e-12)
