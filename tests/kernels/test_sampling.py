import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.stats import chisquare

from fastperc import kernels, reference
from fastperc.kernels.data.sampling import SWEEP, keep_wanted
from fastperc.kernels.linear.importance import pick_by_mass
from fastperc.reference.data import sampling
from fastperc.reference.linear import importance

SELECTIONS = [kernels.RANDOM, kernels.SHUFFLE, kernels.CYCLIC, SWEEP]


def epoch_of(module, n_rows, selection, seed=0, epoch=0, first=0):
    picks = np.empty(n_rows - first, np.int64)
    module.pick_rows(seed, epoch, first, n_rows, selection, picks)
    return picks


@given(st.integers(0, 2**63 - 1), st.integers(0, 2**62), st.integers(1, 2**40))
def test_random_row_matches_the_reference(seed, counter, n_rows):
    assert 0 <= kernels.random_row(seed, counter, n_rows) == reference.random_row(seed, counter, n_rows) < n_rows


@given(st.integers(0, 2**32), st.integers(0, 999), st.integers(1, 300), st.sampled_from(SELECTIONS))
def test_picks_match_the_reference_and_resume_anywhere(seed, epoch, n_rows, selection):
    picks = epoch_of(kernels, n_rows, selection, seed, epoch)
    assert_array_equal(picks, epoch_of(reference, n_rows, selection, seed, epoch))
    assert_array_equal(picks[n_rows // 3 :], epoch_of(kernels, n_rows, selection, seed, epoch, first=n_rows // 3))
    if selection in (kernels.SHUFFLE, kernels.CYCLIC):
        assert_array_equal(np.sort(picks), np.arange(n_rows))


@pytest.mark.parametrize("selection", [kernels.RANDOM, kernels.SHUFFLE, SWEEP])
def test_any_row_is_as_likely_at_a_position(selection):
    picks = np.array([epoch_of(kernels, 101, selection, epoch=epoch) for epoch in range(3000)])
    assert chisquare(np.bincount(picks[:, 7])).pvalue > 1e-3


def test_a_sweep_covers_the_rows_evenly_from_few_pages_at_a_time():
    picks = epoch_of(kernels, 2_000_000, SWEEP)
    assert_array_equal(picks, epoch_of(reference, 2_000_000, SWEEP))
    assert np.unique(picks).size / picks.size == pytest.approx(1 - 1 / np.e, abs=0.005)
    assert np.unique(picks[:50_000] // 64).size < 10_000
    assert chisquare(np.bincount(picks[:5000] // 20_000)).pvalue > 1e-3


def test_picks_outside_the_epoch_are_refused():
    with pytest.raises(ValueError, match="outside"):
        kernels.pick_rows(0, 0, 3, 5, kernels.SHUFFLE, np.empty(3, np.int64))
    with pytest.raises(ValueError, match="at least 1"):
        kernels.random_row(0, 0, 0)


def test_picks_of_the_wrong_kind_are_refused():
    for picks, selection in (np.zeros((2, 2), np.int64), 0), (np.zeros(4, np.int8), 0), (np.zeros(4, np.int64), 9):
        with pytest.raises((TypeError, ValueError), match="must be"):
            kernels.pick_rows(0, 0, 0, 500, selection, picks)
        assert not picks.any()
    assert epoch_of(kernels, 0, kernels.SHUFFLE).size == 0


@given(st.integers(0, 200), st.floats(0, 1))
def test_keep_wanted_matches_the_reference(n_picks, share):
    rng = np.random.default_rng(n_picks)
    wanted, picks = rng.random(50) < share, np.tile(rng.integers(50, size=n_picks), (2, 1))
    count = keep_wanted(picks[0], wanted)
    assert_array_equal(picks[0, :count], picks[1, : sampling.keep_wanted(picks[1], wanted)])


@given(st.integers(1, 300), st.integers(1, 5), st.integers(1, 90))
def test_pick_by_mass_matches_the_reference(n_rows, n_samples, size):
    rng = np.random.default_rng(n_rows)
    bends, lengths = rng.random((n_rows, n_samples)) ** 8, 1 + rng.random(n_rows)
    marks, picks, counts = np.zeros((2, n_samples)), np.zeros((n_samples, size + 1), int), np.zeros(n_samples, int)
    pick_by_mass(bends, lengths, marks, picks, counts)
    for sample in range(n_samples):
        assert_array_equal(picks[sample, : counts[sample]], importance.pick_by_mass(bends[:, sample] * lengths, size))
