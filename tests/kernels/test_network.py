import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastperc import reference
from fastperc.kernels import losses
from fastperc.kernels.activations import ACTIVATIONS
from fastperc.kernels.network import add_loss, network_outputs
from fastperc.kernels.rows import Block
from fastperc.network.layout import Layout
from fastperc.runtime.rows import for_kernels
from tests.kernels.guards import Guards

LOSSES = {"softmax": losses.SOFTMAX, "logistic": losses.BERNOULLI, "squared": losses.SQUARED}


class Problem:
    """A random network and rows, with guards around every buffer."""

    def __init__(self, n_rows, sizes, activation, loss, dtype):
        rng, self.guards = np.random.default_rng(n_rows), Guards()
        self.activation, self.loss, self.layout = activation, loss, Layout(sizes, np.dtype(dtype))
        self.X = for_kernels(self.guards.around(rng.normal(size=(n_rows, sizes[0])).astype(dtype)))
        labels = rng.integers(sizes[-1], size=n_rows, dtype=np.int32)
        self.y = labels if loss == "softmax" else rng.integers(2, size=(n_rows, sizes[-1])).astype(float)
        self.weight = rng.integers(3, size=n_rows).astype(float)
        self.parameters = self.guards.around(np.zeros(self.layout.n_parameters, dtype))
        self.weights, self.biases = self.layout.views(self.parameters)
        for array in self.weights + self.biases:
            array[...] = rng.normal(size=array.shape) / len(array) ** 0.5
        self.network = self.layout.network(
            ACTIVATIONS[activation], LOSSES[loss], np.ones(sizes[0]), np.full(sizes[0], 0.5)
        )
        self.rescaled = (self.X.astype(float) - 1) / 2

    def loss_and_gradient(self):
        loss, gradient = np.zeros(self.layout.sizes[-1]), self.guards.around(np.zeros_like(self.parameters))
        scratch = self.guards.around(self.layout.scratch())
        add_loss(Block(self.X, self.y, self.weight), self.network, self.parameters, scratch, loss, gradient)
        return loss.sum(), gradient

    def check(self):
        tolerance = {"rtol": 1e-10, "atol": 1e-10} if self.X.dtype == float else {"rtol": 1e-3, "atol": 1e-3}
        layers = self.weights, self.biases, self.activation
        expected, *gradients = reference.loss_and_gradient(self.rescaled, self.y, *layers, self.loss, self.weight)
        loss, gradient = self.loss_and_gradient()
        assert_allclose(loss, expected, **tolerance)
        packed = self.layout.pack(gradients)
        assert_allclose(gradient, packed, **tolerance)
        padding = self.layout.pack([[np.ones_like(array) for array in part] for part in gradients]) == 0
        assert not gradient[padding].any()

        outputs = self.guards.around(np.zeros((len(self.X), self.layout.sizes[-1])))
        assert network_outputs(
            self.X, self.network, self.parameters, self.guards.around(self.layout.scratch()), outputs
        )
        assert_allclose(outputs, reference.forward(self.rescaled, *layers)[-1], **tolerance)
        assert self.guards.intact()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("loss", LOSSES)
@given(
    n_rows=st.integers(1, 200),
    sizes=st.lists(st.integers(1, 70), min_size=2, max_size=5).map(tuple),
    activation=st.sampled_from(list(ACTIVATIONS)),
)
def test_any_shape_matches_the_reference(dtype, loss, n_rows, sizes, activation):
    Problem(n_rows, sizes, activation, loss, dtype).check()


@pytest.mark.parametrize("sizes", [(300, 128, 10), (7, 257, 129, 31), (130, 81, 2), (64, 64, 64, 64), (129, 3)])
@pytest.mark.parametrize("n_rows", [63, 64, 65, 129])
def test_tile_edges(sizes, n_rows):
    for dtype in np.float32, np.float64:
        Problem(n_rows, sizes, "tanh", "softmax", dtype).check()


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", LOSSES)
def test_gradient_matches_finite_differences(activation, loss):
    problem = Problem(21, (3, 5, 4, 3), activation, loss, np.float64)
    _, gradient = problem.loss_and_gradient()
    for index in np.flatnonzero(problem.parameters):
        problem.parameters[index] += 1e-6
        above, _ = problem.loss_and_gradient()
        problem.parameters[index] -= 2e-6
        below, _ = problem.loss_and_gradient()
        problem.parameters[index] += 1e-6
        assert gradient[index] == pytest.approx((above - below) / 2e-6, abs=1e-6)
