import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastperc import ThermometerEncoder

ORDER = ["low", "med", "high"]
CELLS = ["high", "low", "med"]


@pytest.mark.parametrize(
    ("X", "categories"),
    [
        (np.c_[CELLS], [ORDER]),
        (np.c_[CELLS], {0: ORDER}),
        (pd.DataFrame({"risk": CELLS}), {"risk": ORDER}),
        (pd.DataFrame({"risk": pd.Categorical(CELLS, ORDER, ordered=True)}), None),
        (pl.DataFrame({"risk": pl.Series(CELLS, dtype=pl.Enum(ORDER))}), None),
    ],
)
def test_three_levels_take_two_inputs_and_come_back(X, categories):
    encoder = ThermometerEncoder(categories)
    assert_array_equal(encoder.fit_transform(X), [[1, 1], [0, 0], [1, 0]])
    assert encoder.inverse_transform(encoder.transform(X)).ravel().tolist() == CELLS
    assert [name.split(">=")[1] for name in encoder.get_feature_names_out()] == ["med", "high"]


@pytest.mark.parametrize("dtype", [object, "category"])
def test_order_is_never_guessed(dtype):
    with pytest.raises(ValueError, match=r"'risk'.*give their order"):
        ThermometerEncoder().fit(pd.DataFrame({"risk": CELLS}, dtype=dtype))


@pytest.mark.parametrize(
    ("categories", "message"),
    [
        ([["low", "med"]], r"\['high'\], which its order"),
        ([[*ORDER, "low"]], "each level once"),
        ([ORDER, ORDER], "2 orders for 1 columns"),
        ([set(ORDER)], "must be a list"),
        ({"rusk": ORDER}, "'rusk'"),
    ],
)
def test_bad_orders(categories, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ThermometerEncoder(categories).fit(pd.DataFrame({"risk": CELLS}))


def test_missing_and_new_values_count_as_the_median():
    encoder = ThermometerEncoder([ORDER, None]).fit([["low", 1], ["med", 2], ["high", 3]])
    assert_array_equal(encoder.transform([["new", None], [None, np.nan]]), encoder.transform([["med", 2]] * 2))


def test_numbers_fall_into_even_bins():
    X = np.c_[np.arange(100.0) ** 2]
    encoder = ThermometerEncoder(n_bins=4, feature_range=(-1, 1)).fit(X)
    assert_array_equal((encoder.transform(X) == 1).sum(axis=0), [75, 50, 25])
    assert_array_equal(encoder.inverse_transform([[-1, -1, -1], [0.7, 0.2, -0.4]]), [[12**2], [62**2]])
    with pytest.raises(ValueError, match="has 2 inputs"):
        encoder.inverse_transform([[1, 1]])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-8, 8), min_size=1, max_size=40), st.integers(2, 6))
def test_every_bin_is_used_and_decodes_into_itself(values, n_bins):
    encoder = ThermometerEncoder(n_bins=n_bins)
    codes = encoder.fit_transform(np.c_[values])
    assert len(set(codes.sum(axis=1))) == codes.shape[1] + 1 == min(n_bins, len(set(values)))
    assert_array_equal(encoder.transform(encoder.inverse_transform(codes)), codes)
