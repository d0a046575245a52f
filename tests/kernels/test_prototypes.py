import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastperc import kernels, reference
from fastperc.kernels.prototypes import compete, organize
from fastperc.prototypes.units import Units
from fastperc.runtime.rows import for_kernels
from tests.kernels.guards import Guards


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(n_columns=st.integers(1, 20), n_units=st.integers(1, 150), radius=st.sampled_from([0.2, 0.9, 4.1]))
def test_single_steps_match_the_reference(dtype, n_columns, n_units, radius):
    rng, guards = np.random.default_rng(n_units), Guards()
    # Whole numbers make ties, which the lowest unit wins.
    point, expected = (rng.integers(3, size=shape).astype(dtype) for shape in (n_columns, (n_columns, n_units)))
    prototypes, distances = guards.around(expected), guards.around(np.zeros(n_units, dtype))
    grid, expected_distances = guards.around(np.array(np.divmod(np.arange(n_units), 7), dtype)), np.zeros(n_units)
    winner = kernels.nearest_unit(point, prototypes, distances)
    assert winner == reference.nearest_unit(point, expected, expected_distances)
    assert_array_equal(distances, expected_distances)
    kernels.pull_neighbours(point, prototypes, grid, winner, radius, 0.3)
    reference.pull_neighbours(point, expected, grid, winner, radius, 0.3)
    assert_allclose(prototypes, expected, atol=20 * np.finfo(dtype).eps)
    assert guards.intact()


@pytest.mark.parametrize("n_units", [3, 37, 70])
def test_training_loops_match_the_reference(n_units):
    rng = np.random.default_rng(0)
    X, picks = for_kernels(rng.normal(size=(90, 11))), rng.integers(90, size=300)
    units, expected = Units(X[:n_units], np.float64), X[:n_units].T.copy()
    compete(X, picks, units.codebook(), np.zeros(n_units, np.int64))
    reference.compete(X, picks, expected, np.zeros(n_units, np.int64))
    assert_allclose(units.prototypes(), expected.T, atol=1e-12)

    grid, radii, rates = (
        np.array(np.divmod(np.arange(n_units), 6), float),
        np.linspace(2.1, 0.2, 300),
        np.full(300, 0.2),
    )
    organize(X, picks, units.codebook(), grid, radii, rates)
    for point, radius, rate in zip(X[picks], radii, rates, strict=True):
        winner = reference.nearest_unit(point, expected, np.empty(n_units))
        reference.pull_neighbours(point, expected, grid, winner, radius, rate)
    assert_allclose(units.prototypes(), expected.T, atol=1e-12)


def test_shapes_that_do_not_fit_are_refused():
    point, prototypes, grid = np.zeros(3), np.zeros((3, 5)), np.zeros((2, 5))
    for call in [
        lambda: kernels.nearest_unit(point, prototypes, np.zeros(4)),
        lambda: kernels.nearest_unit(point[:2], prototypes, np.zeros(5)),
        lambda: kernels.nearest_unit(point, prototypes[:, ::-1], np.zeros(5)),
        lambda: kernels.pull_neighbours(point, prototypes, grid, 5, 1.0, 0.1),
        lambda: kernels.pull_neighbours(point, prototypes, grid[:1], 0, 1.0, 0.1),
    ]:
        with pytest.raises(ValueError, match="must be"):
            call()
