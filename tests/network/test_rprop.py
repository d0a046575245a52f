import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastperc import Rprop, kernels, reference

RECORDED = json.loads((Path(__file__).parent.parent / "data/rprop_trajectories.json").read_text())


def path(variant, gradients, losses=None, dtype=np.float64):
    """The positions of a single weight that starts at 0."""
    optimiser, positions = Rprop(np.zeros(1, dtype), variant), []
    for step, gradient in enumerate(gradients):
        optimiser.step([gradient], losses and losses[step])
        positions.append(optimiser.weights[0])
    return positions


@pytest.mark.parametrize("variant", ["rprop+", "rprop-", "irprop-"])
def test_follows_r_neuralnet_and_pytorch(variant):
    weights = np.array(RECORDED["start"])
    optimiser = Rprop(weights, variant, **RECORDED["settings"])
    for gradient, expected in zip(RECORDED["gradients"], RECORDED["weights"][variant], strict=True):
        optimiser.step(gradient)
        assert_allclose(weights, expected, atol=1e-9)


def test_steps_by_hand():
    gradients = [1, 1, 1, -1, 1]
    assert_allclose(-np.diff(path("irprop-", gradients), prepend=0), [0.1, 0.12, 0.144, 0, 0.072])
    assert_allclose(path("irprop+", gradients, [5, 4, 3, 3.5, 3]), [-0.1, -0.22, -0.364, -0.22, -0.292])
    assert_allclose(path("irprop+", gradients, [5, 4, 3, 2.5, 3]), [-0.1, -0.22, -0.364, -0.364, -0.436])


@pytest.mark.parametrize("tiny", [np.float32(1e-30), 1e-300])
def test_tiny_gradients_keep_their_sign(tiny):
    assert_allclose(path("rprop+", [tiny, tiny], dtype=np.float32), [-0.1, -0.22], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(size=st.integers(1, 300), on_flip=st.sampled_from([kernels.RETREAT, kernels.STAY, kernels.ADVANCE]))
def test_kernel_matches_the_reference(dtype, size, on_flip):
    rng, rule = np.random.default_rng(size), kernels.StepRule(0.02, 0.15, 1.2, 0.5, on_flip)
    ours, theirs = ([np.ones(size, dtype), np.full(size, 0.1, dtype), np.zeros(size, np.int8)] for _ in range(2))
    for gradient in rng.choice([-1, 0, 1, 2, np.inf], (15, size)).astype(dtype):
        kernels.rprop_step(ours[0], gradient, *ours[1:], rule)
        reference.rprop_step(theirs[0], gradient, *theirs[1:], rule)
    for array, expected in zip(ours, theirs, strict=True):
        assert_array_equal(array, expected)
    with pytest.raises(ValueError, match="one length"):
        kernels.rprop_step(ours[0], gradient[1:], *ours[1:], rule)


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.T, lambda a: a[::2, 1:], lambda a: a[0, 0, ...]])
def test_changes_any_array_in_place(view):
    weights = view(np.zeros((4, 5)))
    target, optimiser = np.arange(weights.size).reshape(weights.shape) + 1, Rprop(weights)
    for _ in range(100):
        optimiser.step(weights - target)
    assert_allclose(weights, target, atol=1e-3)


def test_a_bad_gradient_changes_nothing():
    optimiser = Rprop(np.zeros(40), "irprop+")
    for gradient, loss, cause in [
        (np.r_[np.ones(39), np.nan], 1, "NaN"),
        (np.ones(4), 1, "shape"),
        (np.ones(40), None, "loss"),
    ]:
        with pytest.raises(ValueError, match=cause):
            optimiser.step(gradient, loss)
    optimiser.step(np.ones(40), 1)
    assert (optimiser.weights == -0.1).all()


@pytest.mark.parametrize("bad", [{"variant": "sgd"}, {"grow": 1}, {"shrink": 1}, {"step_init": 99}, {"weights": [1.0]}])
def test_bad_settings_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        Rprop(**{"weights": np.zeros(1), **bad})
