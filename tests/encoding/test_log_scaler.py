import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastperc import LogScaler, TableEncoder

SIGNED = np.array([[-1e4], [-3], [0], [0.5], [20], [1e7]])
finite_columns = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=20, unique=True)


def test_positive_values_get_a_true_log():
    assert_allclose(LogScaler().fit_transform([[1], [10], [100], [1000]]).ravel(), [0, 1 / 3, 2 / 3, 1])


@pytest.mark.parametrize("feature_range", [(0, 1), (-1, 1)])
def test_zeros_and_negatives_fill_the_range_in_order_and_come_back(feature_range):
    scaler = LogScaler(feature_range)
    scaled = scaler.fit_transform(SIGNED).ravel()
    assert (scaled[0], scaled[-1]) == feature_range
    assert (np.diff(scaled) > 0).all()
    assert_allclose(scaler.inverse_transform(scaler.transform(SIGNED * 1e3)), SIGNED * 1e3, atol=1e-9)


def test_the_unit_does_not_matter():
    assert_allclose(LogScaler().fit_transform(SIGNED * 1e-12), LogScaler().fit_transform(SIGNED))


def test_missing_values_and_constant_columns():
    X = [[5, 0, 1], [5, 0, np.nan], [5, 0, 3]]
    scaler = LogScaler().fit(X)
    assert_array_equal(scaler.transform(X), [[0, 0, 0], [0, 0, np.nan], [0, 0, 1]])
    assert_allclose(scaler.inverse_transform(scaler.transform(X)), X)


@pytest.mark.parametrize("cells", [["1", "many"], [None, None]])
def test_a_column_without_numbers_is_named(cells):
    with pytest.raises(ValueError, match="'votes'"):
        LogScaler().fit(pd.DataFrame({"votes": cells}))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoder", [LogScaler(), TableEncoder(), TableEncoder({0: "log"})])
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(seen=finite_columns, later=finite_columns)
def test_any_finite_values_stay_finite_and_in_order(encoder, seen, later):
    scaled = encoder.fit(np.c_[seen]).transform(np.c_[sorted(later)]).ravel()
    assert np.isfinite(scaled).all()
    assert (scaled[1:] >= scaled[:-1]).all()


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_whole_rows_are_scaled_as_each_column_is(store):
    X = np.random.default_rng(0).standard_cauchy((7001, 3)).round(1)
    X[5, 1] = np.nan
    scaler = LogScaler().fit(store(X))
    expected = np.column_stack([scale.apply(column) for scale, column in zip(scaler.scales_, X.T, strict=True)])
    assert_allclose(scaler.transform(store(X)), expected, atol=1e-15)
    assert_allclose(scaler.inverse_transform(expected), X, atol=1e-12)
    assert scaler.scales_[0].knee == np.quantile(abs(X[X[:, 0] != 0, 0]), 0.05, method="lower")
