"""`predict_row` against its twin, at sizes that fill no vector."""

from functools import partial

import numba
import numpy as np
import pytest

from fastperc.data.scaler import Scaler
from fastperc.kernels import predict_row
from fastperc.kernels.serving.packed import LINKS
from fastperc.layers import Dense, Layout
from fastperc.network.losses import Squared
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling
from fastperc.prototypes.layers import Bumps, Distances
from fastperc.reference.serving import row as reference
from fastperc.serving.description import Description
from fastperc.serving.frozen import Frozen
from tests.kernels.guards import Guards

STACKS = {
    "linear": ([], 1),
    "dense": ([Dense(67, "tanh"), Dense(3, "logistic")], 5),
    "sparse": ([Dense(35)], 19),
    "bumps": ([Bumps(37)], 3),
    "distances": ([Distances(33)], 0),
}


def problem(stack, link, n_columns):
    """A frozen model, a row, and the twin's answer."""
    rng, (layers, n_outputs), functions = np.random.default_rng(n_columns), STACKS[stack], []
    layout = Layout(layers, (n_columns,), n_outputs, np.float64, sparse=stack == "sparse", purpose="one row")
    parameters = layout.zeros()
    for placed, weights, biases in zip(layout.weighted, *layout.views(parameters), strict=True):
        weights[:], biases[:] = rng.normal(size=weights.shape) / len(weights) ** 0.5, rng.normal(size=biases.size)
        if isinstance(placed.layer, Dense):
            functions.append(
                partial(reference.dense, weights=weights, biases=biases, activation=placed.layer.activation)
            )
        else:
            functions.append(partial(getattr(reference, stack), prototypes=weights))
    rescaling = *rng.normal(size=(2, n_columns)) / 3, *rng.normal(size=(2, biases.size))
    row = np.where(np.arange(n_columns) % 3 == 1, rescaling[0], rng.normal(size=n_columns))
    model = Model(layout, Rescaling(Scaler(*rescaling[:2]), *rescaling[2:]), Squared(), parameters[None])
    return Frozen(Description(model, link)), row, reference.predict_row(row, rescaling, functions, link)


@pytest.mark.parametrize("stack", STACKS)
@pytest.mark.parametrize("n_columns", [1, 2, 17, 70])
def test_against_the_reference(stack, n_columns):
    for link in LINKS:
        frozen, row, (winner, expected) = problem(stack, link, n_columns)
        guards = Guards()
        scratch, out = (guards.around(np.full(size, np.nan)) for size in (frozen.n_scratch, frozen.n_outputs))
        for _ in range(2):
            assert predict_row(frozen.packed, guards.around(row), scratch, out) == winner
            np.testing.assert_allclose(out, expected, 1e-9, 1e-12)
        assert guards.intact()


def test_what_does_not_fit_is_refused():
    frozen, row, (winner, _) = problem("dense", "softmax", 9)
    arguments = [frozen.packed, row, np.zeros(frozen.n_scratch), np.zeros(frozen.n_outputs)]
    for position, name in enumerate(["packed", "row", "scratch", "out"]):
        with pytest.raises(ValueError, match=name):
            predict_row(
                *(
                    each[: 9 if name == "scratch" else -1] if at == position else each
                    for at, each in enumerate(arguments)
                )
            )
    with pytest.raises(TypeError, match="scratch must be"):
        predict_row(frozen.packed, row, np.zeros(frozen.n_scratch, np.float32), arguments[3])
    assert predict_row(frozen.packed, row * np.nan, *arguments[2:]) == -1
    assert np.isnan(arguments[3]).all()
    assert predict_row(*arguments) == winner


def test_one_compiled_loop_and_one_scratch_serve_all_models():
    @numba.njit(nogil=True)
    def call(packed, row, scratch, out):
        return predict_row(packed, row, scratch, out)

    scratch = np.zeros(2000)
    for stack in STACKS:
        frozen, row, (winner, expected) = problem(stack, "scores", 9)
        out = np.zeros(frozen.n_outputs)
        assert call(frozen.packed, row, scratch, out) == winner
        np.testing.assert_allclose(out, expected)
    assert len(call.signatures) == 1
