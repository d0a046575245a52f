"""`predict_row` against its twin, at sizes that fill no vector."""

from functools import partial

import numba
import numpy as np
import pytest

from fastperc.kernels import predict_row
from fastperc.kernels.serving.row import LINKS
from fastperc.network.layers.base import Dense, Output, SparseDense
from fastperc.network.rescaling import Rescaling
from fastperc.reference.serving import row as reference
from fastperc.serving.description import Bumps, Description, Distances, Step
from fastperc.serving.frozen import Frozen
from tests.kernels.guards import Guards

STACKS = {
    "linear": [(Output(1), 1)],
    "dense": [(Dense(67, "tanh"), 67), (Dense(3, "logistic"), 3), (Output(5), 5)],
    "sparse": [(SparseDense(35), 35), (Output(19), 19)],
    "bumps": [(Bumps(), 37), (Output(3), 3)],
    "distances": [(Distances(), 33)],
}


def problem(stack, link, n_columns):
    """A frozen model, a row, and the twin's answer."""
    rng, steps, functions, n_inputs = np.random.default_rng(n_columns), [], [], n_columns
    for layer, units in STACKS[stack]:
        weights, biases = rng.normal(size=(n_inputs, units)) / n_inputs**0.5, rng.normal(size=units)
        steps.append(Step(layer, (n_inputs,), weights, biases))
        if isinstance(layer, Dense):
            functions.append(partial(reference.dense, weights=weights, biases=biases, activation=layer.activation))
        else:
            functions.append(partial(getattr(reference, stack), prototypes=weights))
        n_inputs = units
    rescaling = *rng.normal(size=(2, n_columns)) / 3, *rng.normal(size=(2, n_inputs))
    row = np.where(np.arange(n_columns) % 3 == 1, rescaling[0], rng.normal(size=n_columns))
    frozen = Frozen(Description(Rescaling(*rescaling), tuple(steps), link, row_shape=(n_columns,)))
    return frozen, row, reference.predict_row(row, rescaling, functions, link)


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
            predict_row(*(each[:-1] if at == position else each for at, each in enumerate(arguments)))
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
