import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastperc import kernels, reference
from fastperc.kernels.network.stopping import judge
from fastperc.network.training.stopping import Stopping
from fastperc.reference.network.stopping import last_epoch
from tests.kernels.guards import Guards

PYTORCH = json.loads((Path(__file__).parents[1] / "data/optimiser_trajectories.json").read_text())
each_optimiser = pytest.mark.parametrize("name", ["adam", "momentum", "nesterov"])


def trajectory(module, name, start, gradients):
    guards, visited = Guards(), []
    weights, one, other = (guards.around(array) for array in (start, 0 * start, 0 * start))
    for count, gradient in enumerate(gradients, 1):
        if name == "adam":
            module.adam_step(weights, gradient, kernels.Adam(one, other, 0.9, 0.99, 1e-8), 0.01, count)
        else:
            module.sgd_step(weights, gradient, kernels.Momentum(one, 0.9, name == "nesterov"), 0.01)
        visited.append(weights.copy())
    assert guards.intact()
    return visited


@each_optimiser
@pytest.mark.parametrize("module", [kernels, reference])
def test_each_step_is_pytorchs(module, name):
    steps = trajectory(module, name, np.array(PYTORCH["start"]), np.array(PYTORCH["gradients"]))
    assert_allclose(steps, PYTORCH[name], rtol=1e-11)


def test_moments_that_fade_never_become_denormal():
    weights, means, squares, velocity = np.ones((4, 3), np.float32)
    for count in range(1, 3000):
        kernels.adam_step(weights, 0 * weights, kernels.Adam(means, squares, 0.9, 0.9, 1e-8), 0.01, count)
        kernels.sgd_step(weights, 0 * weights, kernels.Momentum(velocity, 0.9, True), 0.01)
        assert not any(0 < array[0] < np.finfo(np.float32).tiny for array in (means, squares, velocity))


def test_arrays_that_do_not_fit_are_refused():
    weights = np.zeros(4)
    for gradient, velocity in (weights[1:], weights), (weights, weights[1:]), (weights, np.zeros(8)[::2]):
        with pytest.raises(ValueError, match="must be"):
            kernels.sgd_step(weights, gradient, kernels.Momentum(velocity, 0.9, True), 0.01)
    with pytest.raises(ValueError, match="count"):
        kernels.adam_step(weights, weights, kernels.Adam(weights, weights, 0.9, 0.99, 1e-8), 0.01, 0)
    with pytest.raises(TypeError, match="int8"):
        kernels.rprop_step(weights, weights, weights, np.zeros(4, np.uint8), kernels.StepRule(1e-6, 50.0, 1.2, 0.5, 0))


@given(st.lists(st.floats(-1, 3), min_size=1, max_size=30), st.integers(1, 5))
def test_stopping_matches_the_reference(losses, patience):
    record = Stopping(len(losses), patience, 0.1, 0.05).start()
    lowest = []
    while not record["over"][0]:
        lowest.append(judge(record, losses[len(lowest)]))
    assert len(lowest) == last_epoch(losses, patience, 0.1, 0.05)
    assert record["best_epoch"][0] == 1 + np.argmin(losses[: len(lowest)]) == 1 + np.flatnonzero(lowest)[-1]
