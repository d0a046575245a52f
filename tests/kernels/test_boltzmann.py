import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastperc.boltzmann.machine import new_scratch, with_padding
from fastperc.data.rows import as_csr, for_kernels
from fastperc.kernels.boltzmann.answers import GIBBS, SCORE, TRANSFORM, answer
from fastperc.kernels.boltzmann.learning import Learner, run_steps
from fastperc.kernels.boltzmann.units import Machine, Scratch
from fastperc.kernels.runtime.teamwork import new_counters
from fastperc.reference import boltzmann as reference
from tests.kernels.guards import Guards

SIZES = [(1, 1, 1), (7, 3, 2), (37, 21, 5), (301, 70, 19), (20, 530, 33)]  # visible, hidden, chains or a tile's rows
TOLERANCES = {np.float32: 2e-4, np.float64: 1e-9}
FORMS = pytest.mark.parametrize(("dtype", "is_sparse"), [(np.float32, False), (np.float64, True)])


def problem(n_visible, n_hidden, dtype, is_sparse, guards):
    """Rows that stray past their range, the visible units that they stand for, and a machine with its twin."""
    rng = np.random.default_rng(n_visible)
    X = (rng.integers(0, 11, (23, n_visible)) * (rng.random((23, n_visible)) < 0.4)).astype(dtype)
    low, span = rng.integers(0, 2, n_visible), rng.choice([4, 8], n_visible)
    twin = reference.Machine(*(rng.normal(0, 0.2, size) for size in ((n_visible, n_hidden), n_visible, n_hidden)))
    arrays = with_padding(twin.weights, dtype), *twin[1:], low, span
    given = as_csr(sparse.csr_array(X)) if is_sparse else for_kernels(guards.around(X))
    machine = Machine(*(guards.around(array.astype(dtype)) for array in arrays))
    return given, ((X.astype(float) - low) / span).clip(0, 1), machine, twin


def guarded(scratch, guards):
    return Scratch(*map(guards.around, scratch))


@FORMS
@pytest.mark.parametrize("skips_zeros", [False, True])
@pytest.mark.parametrize(("n_visible", "n_hidden", "n_chains"), SIZES)
def test_steps(n_visible, n_hidden, n_chains, skips_zeros, dtype, is_sparse):
    guards, rng = Guards(), np.random.default_rng(0)
    X, visible, machine, twin = problem(n_visible, n_hidden, dtype, is_sparse, guards)
    chains, centres = rng.integers(0, 2, (n_chains, n_hidden)) * 1.0, (visible.mean(axis=0), rng.random(n_hidden))
    edges, n_rows = np.array([0, *[16] * (n_visible > 16), n_visible]), 1 + n_chains + 10
    state = with_padding(chains, dtype), centres[1], centres[1], np.zeros((edges.size - 1, n_rows)), np.zeros(n_rows)
    state = [guards.around(array.astype(dtype)) for array in state]
    learner = Learner(*state[:3], 10, skips_zeros, edges, *state[3:])
    scratch = guarded(new_scratch(machine, n_rows, n_rows, n_chains, edges.size - 1), guards)
    scratch.visible[0, :n_visible], scratch.turned_hidden[:, :n_chains] = centres[0], chains.T
    picks, rates = rng.permutation(23), np.array([0.05, 0.03, 0.02])
    run_steps(X, picks, machine, learner, (rates, 4, 9), scratch, (new_counters(3, len(scratch.hidden)), 0.5))
    for step, rate in enumerate(rates):
        reference.step(twin, visible[picks[10 * step :][:10]], chains, centres, 10, (rate, 4 + step, 9))
    assert_array_equal(learner.chains, with_padding(chains, dtype))
    expected = with_padding(twin.weights, dtype), *twin[1:], centres[1]
    for ours, theirs in zip((*machine[:3], learner.hidden_centre), expected, strict=True):
        assert_allclose(ours, theirs, atol=TOLERANCES[dtype])
    assert not machine.weights[:, n_hidden:].any()
    assert guards.intact()


@FORMS
@pytest.mark.parametrize(("n_visible", "n_hidden", "tile"), SIZES)
def test_answers(n_visible, n_hidden, tile, dtype, is_sparse):
    guards, tolerance = Guards(), TOLERANCES[dtype]
    X, visible, machine, twin = problem(n_visible, n_hidden, dtype, is_sparse, guards)

    def ask(question, n_outputs):
        out = guards.around(np.zeros((23, n_outputs), dtype))
        assert answer(X, machine, question, 5, guarded(new_scratch(machine, tile, tile, tile), guards), out)
        return out

    assert_allclose(ask(TRANSFORM, n_hidden), reference.transform(twin, visible), atol=tolerance)
    assert_allclose(ask(SCORE, 1)[:, 0], [reference.pseudo_likelihood(twin, row, 5) for row in visible], tolerance)
    states = np.vstack([reference.gibbs(twin, visible[first : first + tile], 5, first) for first in range(0, 23, tile)])
    assert_array_equal(ask(GIBBS, n_visible), machine.low + machine.span * states)
    assert guards.intact()
