"""What table networks make of each kind of column."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks import tables
from benchmarks.datasets import read_table
from fastperc import TableClassifier, TableRegressor
from tests.datasets import needs_data


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def held_out_score(kind, frame, y, **parameters):
    n_rows = len(y) * 3 // 4
    return kind(random_state=0, **parameters).fit(frame[:n_rows], y[:n_rows]).score(frame[n_rows:], y[n_rows:])


@pytest.mark.parametrize("spelled", ["p{}".format, lambda code: str(10_000 + code), int], ids=["text", "digits", "int"])
def test_a_price_from_a_thousand_products_and_two_hundred_stores(spelled, rng):
    product, store = rng.integers(1000, size=20_000), rng.integers(200, size=20_000)
    price = rng.normal(size=1000)[product] + rng.normal(size=200)[store] / 2 + rng.normal(size=20_000) / 2
    frame = pd.DataFrame({"product": map(spelled, product), "store": map(spelled, store)})
    assert held_out_score(TableRegressor, frame, price) > 0.8  # the noise allows 0.83


def test_a_spike_gets_a_vector_and_a_smooth_column_does_not(rng):
    frame = pd.DataFrame({"amount": rng.integers(300, size=8000) / 10, "age": rng.integers(300, size=8000)})
    y = np.isin(frame.amount, [9.9, 15.0, 19.9, 25.3]) * 3 + frame.age / 100 + rng.normal(size=8000) / 10
    model = TableRegressor(random_state=0).fit(frame[:6000], y[:6000])
    assert model.score(frame[6000:], y[6000:]) > 0.95
    assert ["vectors" in row.note for row in model.summary()] == [True, False]
    assert_allclose(model.predict(frame.astype("f4")), model.predict(frame), atol=1e-4)


def test_a_threshold_among_far_values_and_a_missing_cell_of_its_own(rng):
    level = rng.lognormal(0, 2, 4000)
    level[::50], level[1::10] = -9999, np.nan
    y = np.select([np.isnan(level), level < 0, level > 6], ["unknown", "broken", "high"], "low")
    assert held_out_score(TableClassifier, pd.DataFrame({"level": level, "noise": rng.normal(size=4000)}), y) > 0.99


def test_office_hours_follow_the_local_clock(rng):
    local = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365 * 1440, size=6000), "min")
    offsets = rng.choice(["-08:00", "-05:00", "+01:00", "+05:30", "+09:00"], 6000)
    frame = pd.DataFrame({"at": local.strftime("%Y-%m-%dT%H:%M:%S") + offsets})
    y = (local.hour >= 9) & (local.hour < 17)
    model = TableClassifier(random_state=0).fit(frame[:4500], y[:4500])
    assert model.score(frame[4500:], y[4500:]) > 0.99
    assert (
        model.predict(pd.DataFrame({"at": local[4500:].tz_localize("Asia/Tokyo")})).tolist()
        == model.predict(pd.DataFrame({"at": local[4500:].strftime("%Y-%m-%d %H:%M+09:00")})).tolist()
    )


def test_word_pairs_count(rng):
    filler = ["the", "film", "was", "really", "quite", "we", "thought", "overall", "plot", "cast"]
    phrases, y = np.array(["not good, just bad", "not bad, just good"]), rng.integers(2, size=2000)
    texts = [" ".join([*rng.choice(filler, 6), phrase, *rng.choice(filler, 3)]) for phrase in phrases[y]]
    assert held_out_score(TableClassifier, pd.DataFrame({"review": texts}), y) > 0.99


def test_ordered_levels_and_overrides(rng):
    sizes, codes = ["S", "M", "L", "XL"], rng.integers(4, size=400)
    frame = pd.DataFrame(
        {
            "size": pd.Categorical.from_codes(codes, sizes, ordered=True),
            "zone": rng.integers(20, size=400),
            "tag": rng.choice(["red wool", "blue wool"], 400),
            "id": np.arange(400),
            "depth": np.where(codes, codes, -1),
        }
    )
    model = TableRegressor({"zone": "onehot", "tag": "words", "depth": {"missing": [-1]}}, random_state=0)
    assert model.fit(frame, codes).score(frame, codes) > 0.99
    assert [row.encoding for row in model.summary()] == ["curves", "vectors", "words", "drop", "curves"]
    assert "missing values flagged" in model.summary()[-1].note


def test_what_was_never_seen_gives_an_ordinary_prediction(rng):
    frame = pd.DataFrame({"few": rng.choice(list("abc"), 900), "many": rng.choice(list("klmnopqrstuv"), 900)})
    frame["x"] = rng.normal(size=900)
    y = frame.x + (frame.few == "a") + (frame.many == "k")
    new = pd.DataFrame({"few": ["z", None, "a", "a"], "many": ["z", None, "k", "k"], "x": [0, None, 1e300, -1e300]})
    predicted = TableRegressor(random_state=0).fit(frame, y).predict(new)
    assert_allclose(predicted[:2], y.mean(), atol=0.5)
    assert y.min() < predicted[3] < y.mean() + 1 < predicted[2] < y.max() + 2


def test_every_container_and_any_units_give_the_same_model(rng):
    frame = pd.DataFrame({"x": rng.normal(size=300), "kind": rng.choice(list("abc"), 300)})
    y, model = frame.x * (frame.kind == "a"), TableRegressor(n_members=1, random_state=0)
    expected = model.fit(frame, y).predict(frame)
    columns = frame.to_dict("list")
    for other in (
        pl.DataFrame(columns),
        columns,
        frame.to_dict("records"),
        frame.to_numpy(),
        frame.assign(x=frame.x * 2.0**70),
    ):
        assert_array_equal(model.fit(other, y).predict(other), expected)
    assert_allclose(model.fit(frame, y * 2.0**-40).predict(frame) * 2.0**40, expected)


@needs_data
def test_text_messages():
    frame, y = read_table("sms_spam")
    assert held_out_score(TableClassifier, frame.assign(length=frame.iloc[:, 0].str.len()), y) > 0.98


@needs_data
@pytest.mark.parametrize(("name", "most"), [("adult", 1.01), ("concrete", 1), ("credit", 1), ("vowel", 0.9)])
def test_public_tables_beside_lightgbm(name, most):
    entry = tables.read_index().loc[name]
    assert tables.measure("Table", entry, repeats=1)[0] < most * entry["lightgbm_error"]
