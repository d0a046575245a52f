"""The Boltzmann machine."""

import numpy as np

from benchmarks.kernel_cases.case import case, filling

SIZES = [(23, 1, 1, 1), (23, 7, 3, 2), (23, 37, 21, 5), (23, 301, 70, 19), (23, 20, 530, 33)]
_FORMS = {"forms": ["float32", "csr-float64"], "single": 2e-4, "double": 1e-9}


def _problem(draw, n_rows, n_visible, n_hidden):
    """Rows that stray past their range, the visible units that they stand for, and a machine with its twin."""
    from fastperc.boltzmann.machine import with_padding
    from fastperc.kernels.boltzmann.units import Machine
    from fastperc.reference.boltzmann import units

    X, dense = draw.rows(draw.rng.integers(0, 11, (n_rows, n_visible)))
    low, span = draw.rng.integers(0, 2, n_visible), draw.rng.choice([4, 8], n_visible)
    plain = units.Machine(*(draw.rng.normal(0, 0.2, size) for size in ((n_visible, n_hidden), n_visible, n_hidden)))
    machine = Machine(*map(draw.array, (with_padding(plain.weights, draw.dtype), *plain[1:], low, span)))
    return X, ((dense - low) / span).clip(0, 1), machine, plain


def _scratch(draw, *arguments):
    from fastperc.boltzmann.machine import new_scratch
    from fastperc.kernels.boltzmann.units import Scratch

    return Scratch(*map(draw.array, new_scratch(*arguments)))


@case(
    "boltzmann.answers.answer",
    sizes=[(*size, question) for size in SIZES for question in ("TRANSFORM", "GIBBS", "SCORE")],
    timed=[(256, 784, 100, 64, question) for question in ("TRANSFORM", "GIBBS", "SCORE")],
    **_FORMS,
)
def boltzmann_answer(draw, kernel, twin, n_rows, n_visible, n_hidden, tile, question):
    from fastperc.kernels.boltzmann import answers

    (X, visible, machine, plain), number = _problem(draw, n_rows, n_visible, n_hidden), getattr(answers, question)
    out = draw.unset((n_rows, {"TRANSFORM": n_hidden, "GIBBS": n_visible, "SCORE": 1}[question]))
    low, span = (machine.low, machine.span) if question == "GIBBS" else (0, 1)
    ours = filling(out, kernel, X, machine, number, 5, _scratch(draw, machine, tile, tile, tile), out)
    return ours, lambda: low + span * twin(visible, plain, number, 5, tile)


@case(
    "boltzmann.learning.run_steps",
    sizes=[(*size, skips_zeros) for size in SIZES for skips_zeros in (False, True)],
    timed=[(200, 784, 100, 10, False)],
    **_FORMS,
)
def boltzmann_steps(draw, kernel, twin, n_rows, n_visible, n_hidden, n_chains, skips_zeros, batch_size=10):
    from fastperc.boltzmann.machine import with_padding
    from fastperc.kernels.boltzmann.learning import Learner
    from fastperc.kernels.runtime.teamwork import new_counters

    X, visible, machine, plain = _problem(draw, n_rows, n_visible, n_hidden)
    chains = 1.0 * draw.rng.integers(2, size=(n_chains, n_hidden))
    centres = visible.mean(axis=0), draw.rng.random(n_hidden)
    edges, n_states = np.array([0, *[16] * (n_visible > 16), n_visible]), 1 + n_chains + batch_size
    state = map(draw.array, (with_padding(chains, draw.dtype), centres[1], centres[1]))
    learner = Learner(
        *state, batch_size, skips_zeros, edges, draw.zeros((edges.size - 1, n_states)), draw.zeros(n_states)
    )
    scratch = _scratch(draw, machine, n_states, n_states, n_chains, edges.size - 1)
    scratch.visible[0, :n_visible], scratch.turned_hidden[:, :n_chains] = centres[0], chains.T
    picks, rates = draw.rng.permutation(n_rows), np.linspace(0.05, 0.02, -(-n_rows // batch_size))

    def ours():
        kernel(X, picks, machine, learner, (rates, 4, 9), scratch, (new_counters(rates.size, edges.size - 1), 0.5))
        return *machine[:3], learner.chains, learner.hidden_centre

    def theirs():
        twin(visible[picks], plain, chains, centres, batch_size, (rates, 4, 9))
        return with_padding(plain.weights, draw.dtype), *plain[1:], with_padding(chains, draw.dtype), centres[1]

    return ours, theirs
