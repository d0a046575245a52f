from functools import partial

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from fastperc import kernels, reference
from fastperc.data.rows import NO_ROWS, as_csr, for_kernels
from fastperc.kernels.conclusions import SCORES, form_address
from fastperc.kernels.network.answers import network_answers
from fastperc.kernels.network.gradient import accumulate, add_loss
from fastperc.kernels.rows import Block
from fastperc.layers import Dense, Dropout, Layout
from fastperc.network.layers.activations import ACTIVATIONS
from fastperc.reference.network.gradient import stack
from fastperc.reference.network.layers.dropout import dropout, uniform
from tests.kernels.guards import Guards

SETTINGS = {"quantile": 0.3, "huber": 0.4, "tweedie": 1.3}
LOSSES = ["softmax", "bernoulli", "squared", "poisson", "gamma", *SETTINGS]


class Problem:
    """A random network and rows, with guards around every buffer."""

    def __init__(self, n_rows, sizes, activation, loss, dtype, is_sparse=False):
        rng, self.guards = np.random.default_rng(n_rows), Guards()
        self.activation, self.loss = activation, loss
        self.layout = Layout(
            [Dense(units, activation) for units in sizes[1:-1]], sizes[:1], sizes[-1], dtype, is_sparse
        )
        self.X = for_kernels(self.guards.around(rng.normal(size=(n_rows, sizes[0])).astype(dtype)))
        self.rescaled = (self.X.astype(float) - 1) / 2
        if is_sparse:
            self.rescaled = self.X * (self.X > 0.5)
            csr = sparse.csr_array(self.rescaled)
            self.X = as_csr(kernels.Csr(csr.data, csr.indices.astype(np.intp), csr.indptr.astype(np.intp), csr.shape))
        labels = rng.integers(sizes[-1], size=n_rows, dtype=np.int32)
        self.y = labels if loss == "softmax" else rng.integers(2, size=(n_rows, sizes[-1])).astype(float)
        self.y = self.y + 0.5 if loss == "gamma" else self.y
        self.weight = rng.integers(3, size=n_rows).astype(float)
        self.parameters = self.guards.around(self.layout.zeros())
        self.weights, self.biases = self.layout.views(self.parameters)
        for array in self.weights + self.biases:
            array[...] = rng.normal(size=array.shape) / (2 + len(array)) ** 0.5
        self.network = self.layout.network(loss, SETTINGS.get(loss), centre=1, scale=0.5)

    def loss_and_gradient(self):
        sums = np.zeros(self.layout.n_outputs), self.guards.around(self.layout.zeros())
        scratch = self.guards.around(self.layout.scratch())
        add_loss(Block(self.X, self.y, self.weight), NO_ROWS, self.network, self.parameters, scratch, sums)
        return sums[0].sum(), sums[1]

    def check(self):
        tolerance = {"rtol": 1e-10, "atol": 1e-10} if self.layout.dtype == float else {"rtol": 1e-3, "atol": 1e-3}
        layers = stack(self.weights, self.biases, self.activation)
        expected, *gradients = reference.network_gradient(
            self.rescaled, self.y, layers, self.loss, self.weight, SETTINGS.get(self.loss)
        )
        loss, gradient = self.loss_and_gradient()
        assert_allclose(loss, expected, **tolerance)
        assert_allclose(gradient, self.layout.pack(gradients), **tolerance)
        padding = self.layout.pack([[np.ones_like(array) for array in part] for part in gradients]) == 0
        assert not gradient[padding].any()

        n_rows, n_outputs = len(self.y), self.layout.n_outputs
        outputs, scratch = self.guards.around(np.zeros((n_rows, n_outputs))), self.guards.around(self.layout.scratch())
        packed = tuple(self.network), self.parameters[None], np.full(n_outputs, 3.0), np.full(n_outputs, 2.0)
        assert network_answers(
            self.X,
            packed,
            (scratch, np.zeros((self.layout.n_outputs, 64), scratch.dtype), np.zeros(128)),
            (form_address(SCORES, scratch.dtype), True),
            outputs,
            NO_ROWS,
        )
        expected = reference.forward(self.rescaled, self.weights, self.biases, self.activation)[-1]
        assert_allclose(outputs, 2 * expected + 3, **tolerance)
        assert self.guards.intact()


any_shape = given(
    n_rows=st.integers(1, 200),
    sizes=st.lists(st.integers(1, 70), min_size=2, max_size=5).map(tuple),
    activation=st.sampled_from(list(ACTIVATIONS)),
)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("loss", LOSSES)
@any_shape
def test_any_shape_matches_the_reference(dtype, loss, n_rows, sizes, activation):
    Problem(n_rows, sizes, activation, loss, dtype).check()


@any_shape
def test_sparse_rows_match_the_reference(n_rows, sizes, activation):
    Problem(n_rows, sizes, activation, "softmax", np.float64, is_sparse=True).check()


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


def test_dropout_matches_the_reference_in_training_and_is_off_outside_it():
    train = numba.njit(lambda *arguments: accumulate(*arguments))
    rng, layout = np.random.default_rng(0), Layout([Dense(21, "tanh"), Dropout(0.3)], (5,), 3, np.float64)
    X, y = for_kernels(rng.normal(size=(37, 5))), rng.integers(3, size=37, dtype=np.int32)
    parameters, record = layout.random_parameters(0), layout.table[1]
    hidden, output = stack(*layout.views(parameters), "tanh")
    counters = np.arange(37)[:, None] * record["own"]["stride"] + np.arange(21)
    draws = uniform(int(reference.random_row(7, 0, 1 << 53) + record["work"]), counters)
    assert (draws < 0.3).mean() == pytest.approx(0.3, abs=0.05)
    for seed, layers in (7, [hidden, partial(dropout, rate=0.3, draws=draws), output]), (0, [hidden, output]):
        sums = np.zeros(3), layout.zeros()
        train(
            Block(X, y, np.empty(0)),
            NO_ROWS,
            (0, 37),
            layout.network("softmax"),
            parameters,
            layout.scratch(),
            sums,
            seed,
        )
        loss, *gradients = reference.network_gradient(X, y, layers, "softmax")
        assert_allclose([sums[0].sum(), *sums[1]], [loss, *layout.pack(gradients)], atol=1e-12)


def test_the_public_gradient_takes_picks_and_refuses_what_would_leave_its_arrays():
    problem, picks = Problem(40, (5, 9, 3), "relu", "softmax", np.float64), np.array([7, 7, 39, 0])
    layout, sums = problem.layout, (np.zeros(3), problem.layout.zeros())
    good = {"X": problem.X, "y": problem.y, "picks": picks, "network": problem.network}
    good |= {"parameters": problem.parameters, "scratch": layout.scratch(), "sums": sums}
    kernels.network_gradient(**good)
    layers = stack(problem.weights, problem.biases, "relu")
    loss, *gradients = reference.network_gradient(problem.rescaled[picks], problem.y[picks], layers, "softmax")
    assert_allclose([sums[0].sum(), *sums[1]], [loss, *layout.pack(gradients)], atol=1e-12)
    for bad, cause in [
        ({"X": for_kernels(problem.X[:, :4])}, "a column for each"),
        ({"y": problem.y[1:]}, "each row"),
        ({"picks": picks + 1}, "out of range"),
        ({"picks": picks - 1}, "out of range"),
        ({"scratch": layout.scratch()[1:]}, "layout"),
        ({"sums": (sums[0], sums[1][1:])}, "layout"),
    ]:
        with pytest.raises(ValueError, match=cause):
            kernels.network_gradient(**good | bad)
