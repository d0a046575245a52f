"""Placeholders and wild values leave the others their room, and dates bring their cycles."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from fastperc import RpropRegressor, TableEncoder

N = 2000
RNG = np.random.default_rng(0)
LATITUDES = RNG.normal(51.5, 0.1, N)
DAYS = np.datetime64("2021-01-01", "ms") + RNG.integers(365, size=N).astype("m8[D]")


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def table(request):
    return lambda cells: request.param.DataFrame({"x": cells})


def spoiled(values, wild, count):
    values = values.copy()
    values[:count] = wild
    return values


@pytest.mark.parametrize(
    ("values", "placeholder", "count"),
    [
        (LATITUDES, -999, 3),
        (LATITUDES, 1e9, N // 20),
        (LATITUDES, -999, N * 9 // 10),
        (LATITUDES, [-999, 9999, -999, 9999], 4),
        (RNG.integers(100, size=N) + 0.0, 999, 5),
        (RNG.integers(2, size=N) + 0.0, -99, 50),
        (DAYS, np.datetime64("9999-12-31"), 3),
    ],
)
def test_placeholders_are_missing_values(table, values, placeholder, count):
    gaps = spoiled(values, np.datetime64("NaT", "ms") if values.dtype.kind == "M" else np.nan, count)
    encoder, given = TableEncoder(), table(spoiled(values, placeholder, count))
    assert_array_equal(encoder.fit_transform(given), TableEncoder().fit_transform(table(gaps)))
    assert encoder.transform(given[:1])[0, -1] == 1
    assert "99" in encoder.summary()[0].note or "1000000000" in encoder.summary()[0].note


@pytest.mark.parametrize("wild", [[-999], [-5e3, 7e8], 1e9 * RNG.uniform(1, 2, N // 20)], ids=len)
def test_wild_values_keep_their_order_and_cost_no_accuracy(table, wild):
    values, y = spoiled(LATITUDES, wild, len(wild)), LATITUDES > 51.5
    inputs = TableEncoder().fit_transform(table(values))[:, 0]
    assert_allclose([inputs.min(), inputs.max()], [0, 1], atol=1e-7)
    assert np.ptp(inputs[len(wild) :]) > 0.8
    assert (np.diff(inputs[values.argsort()]) >= 0).all()
    model = make_pipeline(TableEncoder(), LogisticRegression()).fit(table(values), y)
    assert model.score(table(LATITUDES), y) > 0.98


@pytest.mark.parametrize(
    "values",
    [
        RNG.lognormal(0, 2, N),
        RNG.uniform(1000, 1100, N) * (RNG.random(N) < 0.1),
        RNG.choice([1.0, 10, 100, 1000], N),
        RNG.choice([0, 0.001, 1], N),
        RNG.choice([-100.0, -1, 0, 1, 100], N),
        (RNG.random(N) < 0.01) + 0.0,
        np.where(RNG.random(N) < 0.5, LATITUDES, LATITUDES + 100),
    ],
)
def test_tails_zeros_and_clusters_are_not_wild(values):
    assert TableEncoder().fit({"x": values}).summary()[0].note == "numbers"


def test_an_encoding_that_is_asked_for_takes_values_as_they_are():
    values = spoiled(LATITUDES, -999, 3)
    inputs = TableEncoder({"x": "linear"}).fit_transform({"x": values})
    assert_allclose(inputs.ravel(), (values + 999) / np.ptp(values), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_varies_by_rounding_alone_is_constant(table, dtype):
    shares = RNG.dirichlet(np.ones(5), N).astype(dtype).sum(axis=1)
    assert np.ptp(shares) > 0
    with pytest.raises(ValueError, match="constant"):
        TableEncoder().fit(table(shares))
    with pytest.raises(ValueError, match="constant"):
        TableEncoder().fit(table([0.3, 0.1 + 0.2] * 20))


def moments(step, count, **options):
    return pd.date_range("2020-01-01", periods=count, freq=step, **options)


@pytest.mark.parametrize(
    ("cells", "cycles"),
    [
        (moments("h", 24 * 400), ["year", "week", "day"]),
        (moments("h", 24 * 30), ["week", "day"]),
        (moments("h", 48), ["day"]),
        (moments("min", 300), []),
        (moments("D", 365), ["year", "week"]),
        (moments("D", 800, tz="Europe/London"), ["year", "week"]),
        (moments("D", 90), ["week"]),
        (moments("W", 200), ["year"]),
        (moments("MS", 12), ["year"]),
        (moments("YS", 50), []),
        (moments("37min", 100).time, ["day"]),
        (moments("37min", 100) - moments("D", 1)[0], []),
    ],
)
def test_only_cycles_that_the_data_spans_and_resolves(cells, cycles):
    names = TableEncoder().fit(pd.DataFrame({"x": cells})).get_feature_names_out()
    assert names.tolist() == ["x", *(f"x:{wave}({cycle})" for cycle in cycles for wave in ("sin", "cos"))]


@pytest.mark.parametrize(
    ("step", "signal", "model"),
    [
        ("D", lambda times: np.cos(times.day_of_year / 58.1 + 1), Ridge()),
        ("D", lambda times: abs(times.month - 7), RpropRegressor(random_state=0)),
        ("D", lambda times: times.day_of_week >= 5, RpropRegressor(random_state=0)),
        ("h", lambda times: (times.hour >= 9) & (times.hour < 17), RpropRegressor(random_state=0)),
    ],
)
def test_a_planted_cycle_is_learnt_and_carries_into_the_future(table, step, signal, model):
    times = moments(step, N)
    X, y = table(times.to_numpy()), np.asarray(signal(times), float)
    assert make_pipeline(TableEncoder(), model).fit(X[:1600], y[:1600]).score(X[1600:], y[1600:]) > 0.9


@pytest.mark.parametrize(
    ("settings", "n_inputs"),
    [
        ({"overrides": {"x": {"cycles": False}}}, 1),
        ({"overrides": {"x": "linear"}}, 1),
        ({"overrides": {"x": {"cycles": ["day"]}}}, 3),
        ({"overrides": {"x": {"cycles": True}}}, 7),
        ({"max_inputs": 4}, 3),
        ({"max_inputs": 1}, 1),
    ],
)
def test_overrides_and_the_budget_rule_the_cycles(settings, n_inputs):
    assert TableEncoder(**settings).fit_transform({"x": DAYS}).shape[1] == n_inputs
