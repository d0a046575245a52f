import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastperc import kernels, reference
from fastperc.data.rows import for_kernels
from fastperc.kernels.prototypes.distances import assign, respond, weigh_bumps
from fastperc.kernels.prototypes.screening import assign_screened, screen_size
from fastperc.prototypes.bumps import Layers
from fastperc.prototypes.units import Units
from fastperc.reference.prototypes import distances as plain_distances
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


def nearest_by_both_kernels(X, units):
    for kernel, size in (assign, units.scratch().size), (assign_screened, screen_size(units.book)):
        guards = Guards()
        scratch, least = guards.around(np.full(size, np.nan, X.dtype)), guards.around(np.zeros(len(X)))
        winners = np.zeros(len(X), np.intp)
        finite = kernel(for_kernels(X), units.packed, scratch, winners, least)
        assert guards.intact()
        yield finite, winners, least * units.step**2


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(n_rows=st.integers(1, 150), n_columns=st.sampled_from([1, 3, 16, 21, 65, 140]), n_units=st.integers(1, 210))
def test_nearest_units_match_the_reference(dtype, n_rows, n_columns, n_units):
    rng = np.random.default_rng(n_units)
    X, points = (rng.integers(9, size=(count, n_columns)).astype(dtype) for count in (n_rows, n_units))  # with ties
    units, expected = Units(points, dtype), plain_distances.assign(X, points.T)
    for finite, *found in nearest_by_both_kernels(X, units):
        assert finite
        assert_array_equal(found, expected)
    X[rng.integers(n_rows), rng.integers(n_columns)] = rng.choice([np.nan, np.inf, -np.inf])
    assert not any(finite for finite, *_ in nearest_by_both_kernels(X, units))


@pytest.mark.parametrize(("dtype", "gap"), [(np.float32, 1e3), (np.float32, 1e5), (np.float64, 1e8)])
def test_a_far_cluster_does_not_blur_the_units_within_it(dtype, gap):
    rng = np.random.default_rng(0)
    X, points = ((rng.normal(size=(n, 5)) + gap * rng.integers(2, size=(n, 1))).astype(dtype) for n in (3000, 40))
    expected = plain_distances.assign(X.astype(float), points.T)
    for _, winners, least in nearest_by_both_kernels(X, Units(points, dtype)):
        assert_array_equal(winners, expected[0])
        assert_allclose(least, expected[1], rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(n_rows=st.integers(1, 20), n_units=st.integers(1, 150), n_outputs=st.sampled_from([1, 2, 10, 70]))
def test_distances_and_bumps_match_the_reference(dtype, n_rows, n_units, n_outputs):
    rng, guards, tolerance = np.random.default_rng(n_units), Guards(), 1000 * np.finfo(dtype).eps
    X, points = for_kernels(rng.random((n_rows, 11), dtype)), rng.random((n_units, 11))
    coef = rng.normal(size=(n_outputs, n_units))
    layers = Layers(dtype, points, np.ones(11), coef)
    scratch = guards.around(np.full(layers.scratch_size, np.nan, dtype))
    for step in 0.0, 2.0:
        responses = guards.around(np.zeros((n_rows, n_units), dtype))
        assert respond(X, layers.packed, scratch, step, responses)
        assert_allclose(responses, plain_distances.respond(X, points.T, step), rtol=tolerance)
    scores = guards.around(np.zeros((n_rows, n_outputs)))
    assert weigh_bumps(X, layers.packed, scratch, layers.planes, coef[:, 0].copy(), scores)
    assert_allclose(scores, plain_distances.weigh_bumps(X, points.T, coef, coef[:, 0]), atol=tolerance)
    assert guards.intact()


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


def test_types_that_do_not_fit_are_named():
    point, prototypes, distances, grid = np.zeros(3), np.zeros((3, 5)), np.zeros(5), np.zeros((2, 5))
    for name, call in [
        ("point", lambda: kernels.nearest_unit(point[None], prototypes, distances)),
        ("prototypes", lambda: kernels.nearest_unit(point, prototypes[None], distances)),
        ("prototypes", lambda: kernels.nearest_unit(point, prototypes.astype(int), distances)),
        ("prototypes", lambda: kernels.nearest_unit(point, prototypes, distances.astype("f4"))),
        ("distances", lambda: kernels.nearest_unit(point, prototypes, for_kernels(distances))),
        ("prototypes", lambda: kernels.pull_neighbours(point, for_kernels(prototypes), grid, 0, 1.0, 0.1)),
        ("grid", lambda: kernels.pull_neighbours(point, prototypes, grid.astype(int), 0, 1.0, 0.1)),
        ("winner", lambda: kernels.pull_neighbours(point, prototypes, grid, 2.5, 1.0, 0.1)),
    ]:
        with pytest.raises(TypeError, match=f"^{name} must be"):
            call()
