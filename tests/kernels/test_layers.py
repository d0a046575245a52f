"""Stacks of layers, forward and backward, in tiles and for one row."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.kernel_cases.layers import as_pieces, twins
from fastperc import kernels, reference
from fastperc.data.rows import NO_ROWS, NO_WEIGHT, for_kernels
from fastperc.data.scaler import Scaler
from fastperc.kernels.network.gradient import add_loss
from fastperc.kernels.rows import Block
from fastperc.layers import (
    GRU,
    LSTM,
    RNN,
    Conv1D,
    Conv2D,
    Dense,
    Dropout,
    GlobalAveragePool,
    LayerNorm,
    Layout,
    MaxPool,
    Residual,
)
from fastperc.network.jacobian import block_jacobian
from fastperc.network.losses import Softmax, Squared
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling
from fastperc.reference.network.answers import network_answers, network_jacobian
from fastperc.serving.description import Description
from fastperc.serving.frozen import Frozen
from tests.kernels.guards import Guards

PYTORCH = [Path(__file__).parents[1] / f"data/layer_{part}.npz" for part in ("outputs", "gradients")]
STACKS = {
    "images": ((9, 11, 2), [Conv2D(5, 3), MaxPool(2), Conv2D(7, 2, "tanh", "same"), Dense(6)]),
    "strides": ((10, 7, 3), [Conv2D(3, 3, "logistic", "same", 2), Conv2D(18, 2, stride=2), GlobalAveragePool()]),
    "series": (
        (23, 3),
        [Conv1D(6, 4, padding="same"), MaxPool(3), Conv1D(5, 3, "identity", stride=2), GlobalAveragePool()],
    ),
    "rnn": ((6, 3), [RNN(5)]),
    "gru": ((7, 2), [GRU(19), Dense(4)]),
    "lstm": ((10, 17), [LSTM(9)]),
    "stacked": ((17, 2), [Conv1D(4, 3, "tanh"), GRU(5), Dropout(0.5), LSTM(3), Conv1D(2, 2, padding="same"), RNN(4)]),
    "rows of an image": ((6, 5, 1), [Conv2D(2, 2), GRU(3), GlobalAveragePool()]),
    "smooth": ((7,), [Dense(19, "silu"), Dense(5, "gelu"), Dense(33, "softplus")]),
    "blocks": (
        (6,),
        [Residual([LayerNorm(), Dense(21, "gelu"), Residual([Dense(21, "silu")]), Dense(6, "identity")]), LayerNorm()],
    ),
    "narrow block": (
        (290,),
        [Dense(3, "silu"), Residual([Dense(3, "tanh")]), Dense(280), Residual([Dense(2), Dense(280)])],
    ),
    "residual series": (
        (12, 3),
        [
            Conv1D(5, 3, "silu"),
            Residual([Conv1D(5, 3, "gelu", "same"), LayerNorm()]),
            Residual([GRU(5)]),
            LayerNorm(),
            GlobalAveragePool(),
        ],
    ),
    "residual images": ((5, 6, 2), [Residual([Conv2D(2, 3, "softplus", "same")]), MaxPool(2), LayerNorm()]),
}
SERIES = ["series", "rnn", "gru", "lstm", "stacked", "residual series"]


class Problem:
    def __init__(self, shape, layers, n_rows, dtype=np.float64, lengths=None):
        rng, self.guards = np.random.default_rng(n_rows), Guards()
        self.layout = Layout(layers, shape, 3, dtype, ragged=lengths is not None)
        self.X, self.y = rng.normal(size=(n_rows, *shape)).astype(dtype), rng.integers(3, size=n_rows, dtype=np.int32)
        if lengths is not None:
            self.X = [series[:length] for series, length in zip(self.X, lengths, strict=True)]
        rows = self.X.reshape(n_rows, -1) if lengths is None else as_pieces(self.X, self.layout)[:]
        self.rows = for_kernels(self.guards.around(rows))
        self.parameters = self.guards.around(self.layout.random_parameters(0))
        for biases in self.layout.views(self.parameters)[1]:
            biases += rng.normal(0, 0.2, biases.shape)
        self.scratch = self.guards.around(self.layout.scratch())

    def loss_and_gradient(self):
        sums = np.zeros(3), self.guards.around(self.layout.zeros())
        network = self.layout.network("softmax", centre=0.5, scale=0.8)
        add_loss(Block(self.rows, self.y, NO_WEIGHT), NO_ROWS, network, self.parameters, self.scratch, sums)
        return sums[0].sum(), sums[1]

    def check(self):
        groups = zip(self.X, self.y, strict=True) if self.layout.ragged else [(self.X, self.y)]
        expected_loss, expected = 0, 0
        for X, y in groups:
            X, y = (X[None], y[None]) if self.layout.ragged else (X, y)
            loss, *gradients = reference.network_gradient(
                (X.astype(float) - 0.5) * 0.8, y, twins(self.layout, self.parameters), "softmax"
            )
            expected_loss, expected = expected_loss + loss, expected + self.layout.pack(gradients)
        tolerance = 1e-10 if self.layout.dtype == float else 2e-3
        for _ in range(2):  # the second time, the scratch has been used
            loss, gradient = self.loss_and_gradient()
            assert_allclose([loss, *gradient], [expected_loss, *expected], rtol=tolerance, atol=tolerance)
        assert not gradient[self.layout.pack([[1 + 0 * array for array in part] for part in gradients]) == 0].any()
        assert self.guards.intact()


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gradients_of_stacks_match_the_reference(name, dtype):
    for n_rows in 1, 37:
        Problem(*STACKS[name], n_rows, dtype).check()


@given(
    sides=st.lists(st.integers(5, 14), min_size=1, max_size=2),
    counts=st.tuples(st.integers(1, 6), st.integers(1, 19), st.integers(1, 9)),
    size=st.integers(1, 5),
    padding=st.sampled_from(["valid", "same"]),
    stride=st.integers(1, 3),
)
def test_any_convolution_matches_the_reference(sides, counts, size, padding, stride):
    kind = Conv1D if len(sides) == 1 else Conv2D
    Problem(
        (*sides, counts[0]), [kind(counts[1], 1, "tanh"), kind(counts[2], size, "relu", padding, stride)], 11
    ).check()


@pytest.mark.parametrize("name", SERIES)
def test_series_of_different_lengths_read_as_each_would_alone(name):
    shape, layers = STACKS[name]
    shortest = {"series": 9, "stacked": 3, "residual series": 3}.get(name, 1)
    lengths = np.random.default_rng(0).integers(shortest, shape[0] + 1, 41)
    Problem(shape, layers, 41, lengths=np.minimum(lengths, shortest + np.arange(41, 0, -1))).check()


@pytest.mark.parametrize("name", STACKS)
def test_gradients_match_finite_differences(name):
    problem = Problem(*STACKS[name], 5)
    _, gradient = problem.loss_and_gradient()
    for index in np.random.default_rng(0).choice(np.flatnonzero(problem.parameters), 60):
        losses = []
        for nudge in 1e-6, -2e-6, 1e-6:
            problem.parameters[index] += nudge
            losses.append(problem.loss_and_gradient()[0])
        assert gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-6)


@pytest.mark.parametrize("name", STACKS)
def test_outputs_and_gradients_are_pytorchs(name):
    """The file holds inputs, weights and what `torch.nn`'s layers made of them, in float64. The gradients are those of
    the cross-entropy, for labels that count from 0 to 2 and again."""
    (shape, layers), n_channels = STACKS[name], STACKS[name][0][-1]
    layout = Layout(layers, shape, 3, np.float64)
    with np.load(next(path for path in PYTORCH if f"{name}.X" in np.load(path))) as stored:
        arrays = [
            [stored[f"{name}.{part}.{number}"] for number in range(len(layout.weighted))]
            for part in ("weights", "biases")
        ]
        X, expected = stored[f"{name}.X"].astype(float), stored[f"{name}.outputs"]
        gradients = [stored[key] for key in stored if key.startswith(f"{name}.gradients.")]
    units = Rescaling(Scaler(np.zeros(n_channels), np.ones(n_channels)), np.zeros(3), np.ones(3))
    model = Model.of(layout, units, Softmax(), [arrays])
    assert_allclose(model.outputs(Block(for_kernels(X.reshape(len(X), -1)), NO_ROWS, NO_WEIGHT)), expected, atol=1e-12)
    sums, labels = (np.zeros(3), layout.zeros()), np.arange(len(X)) % 3
    kernels.network_gradient(
        X.reshape(len(X), -1),
        labels,
        np.arange(len(X)),
        layout.network("softmax"),
        model.parameters,
        layout.scratch(),
        sums,
    )
    for ours, theirs in zip(
        [view for part in layout.views(sums[1]) for view in part], gradients, strict=bool(gradients)
    ):
        assert_allclose(ours, theirs, atol=1e-11)


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize(("n_rows", "n_members"), [(1, 3), (70, 1), (9, 3)])
def test_a_models_outputs_and_jacobian_match_the_reference(name, n_rows, n_members):
    (shape, layers), rng = STACKS[name], np.random.default_rng(0)
    layout, X = Layout(layers, shape, 3, np.float64), rng.normal(size=(n_rows, *shape))
    scaler, (mean, spread) = Scaler(*rng.uniform(0.5, 2, (2, shape[-1]))), rng.uniform(0.5, 2, (2, 3))
    members = [layout.random_parameters(seed) for seed in range(n_members)]
    model = Model.of(layout, Rescaling(scaler, mean, spread), Squared(), map(layout.views, members))
    block, chains = (
        Block(for_kernels(X.reshape(n_rows, -1)), NO_ROWS, NO_WEIGHT),
        [twins(layout, flat) for flat in members],
    )
    expected = network_answers(scaler.transform(X), chains, mean, spread)
    assert_allclose(model.outputs(block), expected, atol=1e-11)
    assert_allclose(Frozen(Description(model.for_one_row, "identity")).outputs(X[-1]), expected[-1], atol=1e-11)
    slopes = network_jacobian(scaler.transform(X), chains, spread) * scaler.scale
    assert_allclose(block_jacobian(model, block), slopes.reshape(3, n_rows, -1).transpose(1, 0, 2), atol=1e-11)
