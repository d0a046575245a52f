"""Every number counts, outliers leave the others their room, and dates bring their cycles."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from fastperc import LeastSquaresClassifier, RpropRegressor, TableEncoder
from fastperc.data.gaps import Gaps, mapped
from tests.serving.ways import assert_all_agree

N = 2000
RNG = np.random.default_rng(0)
LATITUDES = RNG.normal(51.5, 0.1, N)
DAYS = np.datetime64("2021-01-01", "ms") + RNG.integers(365, size=N).astype("m8[D]")


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def table(request):
    return lambda cells: request.param.DataFrame({"x": cells})


def spoiled(values, outliers, count):
    values = values.copy()
    values[:count] = outliers
    return values


each_with_outliers = pytest.mark.parametrize(
    ("values", "outliers", "count"),
    [
        (LATITUDES, -999, 3),
        (LATITUDES, -1e300, 1),
        (LATITUDES, 1e9, N // 20),
        (LATITUDES, 1e9 * RNG.uniform(1, 2, N // 20), N // 20),
        (LATITUDES, -999, N * 9 // 10),
        (LATITUDES, [-999, 9999, -999, 9999], 4),
        (LATITUDES - 51.5, -9999, 1),
        (RNG.lognormal(0, 2, N), 1e200, 4),
        (RNG.integers(100, size=N) + 0.0, 999, 5),
        (RNG.integers(2, size=N) + 0.0, -99, 50),
        (DAYS, np.datetime64("9999-12-31"), 3),
    ],
)


@each_with_outliers
def test_outliers_keep_their_order_and_change_no_choice(table, values, outliers, count):
    given, encoder = spoiled(values, outliers, count), TableEncoder()
    inputs, clean = encoder.fit_transform(table(given))[:, 0], TableEncoder().fit(table(values))
    assert encoder.summary()[0][:3] == clean.summary()[0][:3]
    assert "wide gaps shrunk" in encoder.summary()[0].note
    assert_allclose([inputs.min(), inputs.max()], [0, 1], atol=1e-7)
    assert np.ptp(inputs[count:]) > 0.05
    assert (np.diff(inputs[given.argsort()]) >= 0).all()
    assert not set(inputs[:count]) & set(inputs[count:])
    assert_array_equal(encoder.transform(table(given[:9]))[:, 0], inputs[:9])
    assert_allclose([encoder.record_encoder_({"x": cell})[0] for cell in given[:9]], inputs[:9], atol=1e-7)


@each_with_outliers
def test_a_listed_value_is_missing(table, values, outliers, count):
    given = spoiled(values, outliers, count)
    blanked = spoiled(values, np.datetime64("NaT", "ms") if values.dtype.kind == "M" else np.nan, count)
    encoder = TableEncoder({"x": {"missing": np.unique(given[:count])}})
    assert_array_equal(encoder.fit_transform(table(given)), TableEncoder().fit_transform(table(blanked)))


@pytest.mark.parametrize("outliers", [[-999], [-5e3, 7e8], [-9999] * 100], ids=len)
def test_outliers_cost_the_other_rows_no_accuracy(outliers):
    values = spoiled(LATITUDES, outliers, len(outliers))
    model = make_pipeline(TableEncoder(), LogisticRegression(C=1e4)).fit({"x": values}, values > 51.5)
    assert model.score({"x": LATITUDES}, LATITUDES > 51.5) > 0.98


@pytest.mark.parametrize("tiers", [[9, 19, 29, 49, 499], [5, 9, 15, 19, 99, 999], [1, 2, 3, 4, 9999], [-99, 0, 1, 2]])
@pytest.mark.parametrize("top_share", [0.01, 0.2, 0.5])
def test_price_tiers_are_prices(tiers, top_share):
    shares = [(1 - top_share) / (len(tiers) - 1)] * (len(tiers) - 1) + [top_share]
    encoder = TableEncoder().fit({"x": [*np.random.default_rng(0).choice(tiers, N, p=shares), np.nan]})
    inputs = encoder.transform({"x": [*tiers, np.nan]})
    assert (np.diff(inputs[:-1, 0]) > 0.005).all()
    assert inputs[:, 1].tolist() == [0] * len(tiers) + [1]
    near = encoder.transform({"x": np.multiply(tiers, 0.998)})
    assert_allclose(near, inputs[:-1], atol=0.01)


def test_gaps_shrink_as_they_do_for_networks():
    rng, n_gapped = np.random.default_rng(0), 0
    for _ in range(500):
        values = rng.choice(rng.standard_cauchy(rng.integers(3, 12)).round(1), 40)
        encoder = TableEncoder().fit({"x": values, "other": np.arange(40)})
        if encoder.summary()[0].encoding == "linear":
            pieces = Gaps.among(np.arange(1), values[None], np.ones(40)).pieces.tolist()
            shrunk, n_gapped = mapped(values, pieces) if pieces else values, n_gapped + bool(pieces)
            inputs = encoder.transform({"x": values, "other": values})[:, 0]
            assert_allclose(inputs, (shrunk - shrunk.min()) / np.ptp(shrunk), atol=1e-6)
    assert n_gapped > 50


@pytest.mark.parametrize(
    "values",
    [
        LATITUDES,
        RNG.lognormal(0, 2, N),
        RNG.poisson(0.3, N),
        (RNG.random(N) < 0.01) + 0.0,
    ],
)
def test_ordinary_columns_have_no_wide_gap(values):
    assert TableEncoder().fit({"x": values}).summary()[0].note == "numbers"


@pytest.mark.parametrize("future", [slice(1461, None), slice(None, 365)], ids=["after", "before"])
@pytest.mark.parametrize("as_dates", [True, False])
def test_a_line_goes_on_beyond_the_fitted_range(future, as_dates):
    steps = np.arange(1826)
    cells, fitted = DAYS.min() + steps.astype("m8[D]") if as_dates else steps, np.delete(steps, future)
    model = make_pipeline(TableEncoder(), LinearRegression()).fit({"x": cells[fitted]}, 0.1 * fitted)
    assert_allclose(model.predict({"x": cells[future]}), 0.1 * steps[future], atol=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "values", [[0, 1e-300], [1, 2, 3, 1e308], [-1.7e308, -1.6e308, -1.5e308, 1.7e308], [0, 5e-324, 1e-323, 1e308]]
)
def test_huge_values_give_finite_inputs(values):
    encoder, later = TableEncoder(feature_range=(-100, 100)).fit({"x": values}), [-1.79e308, -1e40, 0, 1e40, 1.79e308]
    inputs = encoder.transform({"x": later})
    assert np.isfinite(inputs).all()
    assert_allclose([encoder.record_encoder_({"x": cell}) for cell in later], inputs, rtol=1e-6)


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


@each_with_outliers
def test_shrunk_gaps_are_served_as_they_predict(values, outliers, count):
    frame = pd.DataFrame({"x": spoiled(values, outliers, count)})
    model = make_pipeline(TableEncoder(), LeastSquaresClassifier()).fit(frame, np.arange(N) % 2)
    assert_all_agree(model, frame.iloc[np.r_[:9, -9:0]])
