"""The steps of a lookup's tables against their twins."""

import numba
import numpy as np
from numpy.testing import assert_allclose

from fastperc.kernels import Adam
from fastperc.kernels.network import lookup_steps
from fastperc.kernels.network.layers.lookup import KNOTS, VECTOR
from fastperc.kernels.network.optimisers import pace_of
from fastperc.reference.network import lookup_steps as twins

RNG = np.random.default_rng(0)


def test_move_curves():
    move_curves = numba.njit(
        lambda adam, lookups, curves, gradient, count: lookup_steps.move_curves(
            adam, lookups, curves, gradient, 0, pace_of(adam, count), 0.1, 0.9
        )
    )
    beyond = np.vstack([np.ones((2, 24)), -np.sort(-RNG.random((KNOTS - 2, 24)), axis=0)])
    lookups = lookup_steps.Lookups(beyond, np.arange(24.0)[None] % 3, np.empty(0))
    curves, adam = RNG.normal(size=beyond.shape), Adam(*np.zeros((2, beyond.size)), 0.9, 0.95, 1e-8)
    expected, states = curves.T.copy(), np.zeros((24, 2, KNOTS))
    for count in 1, 2, 3:
        gradient = RNG.normal(size=curves.shape)
        for curve, slopes, shares, state, rate in zip(
            expected, gradient.T, beyond.T, states, lookups.rates[0], strict=True
        ):
            twins.move_curve(curve, slopes, shares, (*state, *adam[2:]), (0.1 * rate, count, 0.9 if rate else 1))
        move_curves(adam, lookups, curves.ravel(), gradient.ravel(), count)
        assert_allclose(curves, expected.T, atol=1e-9)
        assert not gradient.any()


def test_move_vector():
    move_vector = numba.njit(lambda *arrays: lookup_steps.move_vector(*arrays, VECTOR, 0.5, 0.3, 0.1, 0.9))
    vectors, gradients = RNG.normal(size=(3, VECTOR)), RNG.normal(size=(2, 3, VECTOR))
    adam = Adam(np.empty(0), RNG.random(vectors.size), 0.9, 0.95, 1e-8)
    expected, slope = vectors.copy(), gradients[:, 1].sum(axis=0) / 2
    twins.move_vector(expected[1], slope, adam.squares[VECTOR : 2 * VECTOR].copy(), 0.95, (0.3, 0.1, 0.9))
    assert_allclose(move_vector(adam, vectors.ravel(), gradients.reshape(2, -1)), np.mean(slope**2))
    assert_allclose(vectors, expected)
    assert gradients.any(axis=(0, 2)).tolist() == [True, False, True]
