"""The choices that TableEncoder makes."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.datasets import data_path
from benchmarks.encoding import census_table, column_transformer
from fastperc import TableEncoder
from tests.datasets import needs_data

N = 300


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "height": np.where(np.arange(N) % 10, rng.normal(0, 10, N), np.nan),
            "income": rng.lognormal(10, 2, N),
            "colour": rng.choice(["red", "green", "blue", "grey"], N),
            "smoker": rng.choice(["no", "yes"], N),
            "size": pd.Categorical(rng.choice(["S", "M", "XL"], N), ["XS", "S", "M", "L", "XL"], ordered=True),
            "ticked": rng.choice(["x", ""], N),
            "planet": "Earth",
            "blank": None,
            "email": [f"user{i}@example.org" for i in range(N)],
            "CustomerID": rng.permutation(N) * 7,
        }
    )


def encodings(encoder):
    return {row.column: (row.encoding, row.inputs) for row in encoder.summary()}


def test_default_choices(frame):
    encoder = TableEncoder().fit(frame)
    assert encodings(encoder) == {
        "height": ("linear", 2),
        "income": ("log", 1),
        "colour": ("onehot", 4),
        "smoker": ("binary", 1),
        "size": ("thermometer", 2),
        "ticked": ("flag", 1),
        **dict.fromkeys(["planet", "blank", "email", "CustomerID"], ("drop", 0)),
    }
    assert str(encoder.summary()).splitlines()[-1].split() == ["total", "11"]
    assert list(pd.DataFrame(encoder.summary())) == ["column", "encoding", "inputs", "note"]


def test_inputs_mean_what_their_names_say(frame):
    inputs = TableEncoder().set_output(transform="pandas").fit_transform(frame)
    assert_array_equal(inputs["colour=red"], frame.colour == "red")
    assert_array_equal(inputs["smoker=yes"], frame.smoker == "yes")
    assert_array_equal(inputs["size>=M"], frame["size"] >= "M")
    assert_array_equal(inputs["height=missing"], frame.height.isna())
    filled = frame.height.fillna(frame.height.quantile(0.5, interpolation="lower"))
    assert_allclose(inputs["height"], (filled - filled.min()) / np.ptp(filled), atol=1e-6)


@pytest.mark.parametrize("feature_range", [(0, 1), (-1, 1)])
def test_every_input_spans_the_range(frame, feature_range):
    inputs = TableEncoder(feature_range=feature_range).fit_transform(frame)
    assert set(zip(inputs.min(axis=0), inputs.max(axis=0), strict=True)) == {feature_range}


def test_overrides(frame):
    overrides = {
        "height": "thermometer",
        1: "linear",
        "colour": ["red", "green", "blue", "grey"],
        "smoker": "drop",
        "size": "onehot",
        "email": "onehot",
        "CustomerID": "log",
    }
    found = encodings(TableEncoder(overrides, n_bins=4).fit(frame))
    assert [found[name] for name in ("height", "income", "colour", "smoker", "size", "email", "CustomerID")] == [
        ("thermometer", 4),
        ("linear", 1),
        ("thermometer", 3),
        ("drop", 0),
        ("onehot", 3),
        ("onehot", N),
        ("log", 1),
    ]


@pytest.mark.parametrize("overrides", [{"color": "drop"}, *({"colour": c} for c in ("hot", "log", "thermometer", 3))])
def test_bad_overrides_name_the_column(frame, overrides):
    with pytest.raises((ValueError, TypeError), match=repr(next(iter(overrides)))):
        TableEncoder(overrides).fit(frame)


def test_a_dropped_column_may_hold_anything():
    frame = pd.DataFrame({"tags": [["a"], ["b"]], "x": [1, 2]})
    assert_array_equal(TableEncoder({"tags": "drop"}).fit_transform(frame), [[0], [1]])


def test_rare_and_new_categories_share_an_input():
    encoder = TableEncoder().fit(np.c_[["a"] * 500 + ["b"] * 500 + ["c", "d"]])
    assert encoder.get_feature_names_out().tolist() == ["x0=a", "x0=b", "x0=other"]
    assert_array_equal(encoder.transform([["c"], ["new"], [None]]), [[0, 0, 1], [0, 0, 1], [0, 0, 0]])


def test_many_categories_are_capped():
    assert TableEncoder().fit_transform(np.c_[[f"c{i % 100}" for i in range(2000)]]).shape[1] == 64


def test_new_and_missing_values_at_transform_time(frame):
    encoder = TableEncoder().fit(frame)
    later = frame[:2].assign(colour=["pink", None], smoker=["maybe", None], income=None, size=["L", "huge"])
    inputs = encoder.set_output(transform="pandas").transform(later)
    assert inputs.shape == (2, 11)
    assert inputs.notna().all(axis=None)
    assert not inputs.filter(like="colour").any(axis=None)
    assert inputs.filter(like="size").iloc[0].tolist() == [1, 0]


@pytest.mark.parametrize("choice", ["linear", "log"])
def test_far_values_stay_strictly_in_order(choice):
    encoder = TableEncoder({0: choice}).fit([[1], [2], [3]])
    inputs = encoder.transform(np.c_[[-1e200, -1e6, 0, 1, 3, 4, 1e6, 1e200]]).ravel()
    assert (np.diff(inputs) > 0).all()
    assert np.isfinite(inputs**2).all()


@pytest.mark.parametrize("name", ["id", "user_id", "PassengerId", "Unnamed: 0", "", "index"])
def test_whole_numbers_named_like_identifiers_are_dropped(name):
    assert encodings(TableEncoder().fit(pd.DataFrame({name: range(50), "x": range(50)})))[name] == ("drop", 0)


@pytest.mark.parametrize("name", ["year", "paid", "price_index", "rank"])
def test_unique_sorted_features_stay(name):
    assert encodings(TableEncoder().fit(pd.DataFrame({name: range(50)})))[name] == ("linear", 1)


def test_colliding_names_are_told_apart():
    frame = pd.DataFrame({"a": ["missing", "x", "y", None], "a=x": [1, 2, 3, 4]})
    names = TableEncoder().fit(frame).get_feature_names_out()
    assert names.tolist() == ["a=missing", "a=x", "a=y", "a=missing#2", "a=x#2"]


@pytest.mark.parametrize("max_inputs", [14, 15, 20, 25, 40, 80])
def test_the_budget_is_used_and_every_column_stays(max_inputs):
    frame = census_table(2000)
    encoder = TableEncoder({"age": "thermometer"}, max_inputs=max_inputs)
    assert encoder.fit_transform(frame).shape[1] == max_inputs
    assert all(row.inputs for row in encoder.summary())


def test_an_impossible_budget_and_a_useless_table_are_refused(frame):
    with pytest.raises(ValueError, match="too few for 6 useful columns"):
        TableEncoder(max_inputs=5).fit(frame)
    with pytest.raises(ValueError, match=r"email +drop +0 +identifier"):
        TableEncoder().fit(frame[["planet", "email"]])


def test_the_benchmark_peer_makes_as_many_inputs():
    frame = census_table(5000)
    assert column_transformer(frame).fit_transform(frame).shape == TableEncoder().fit_transform(frame).shape


@needs_data
@pytest.mark.parametrize("name", ["adult", "mushroom", "car", "german_credit", "fandango"])
def test_pandas_and_polars_agree_on_public_tables(name):
    path = data_path(f"{name}.csv.gz")
    from_pandas = TableEncoder().fit_transform(pd.read_csv(path))
    assert_array_equal(from_pandas, TableEncoder().fit_transform(pl.read_csv(path, infer_schema_length=None)))


def test_fractions_as_categories_match_in_either_precision():
    levels = np.array([[0.1], [0.2], [0.3]])
    for fitted, given in (np.float32, np.float64), (np.float64, np.float32):
        encoder = TableEncoder({0: "onehot"}).fit(levels.astype(fitted))
        assert_array_equal(encoder.transform(levels.astype(given)), np.eye(3))


def test_codes_too_long_for_a_float_stay_apart():
    codes = 2**60 + np.arange(300)[:, None] % 3
    encoder = TableEncoder().fit(codes)
    assert_array_equal(np.vstack([encoder.transform(codes[[row]]) for row in range(3)]), np.eye(3))


def test_a_lazy_frame_is_told_to_collect():
    with pytest.raises(TypeError, match="collect"):
        TableEncoder().fit(pl.LazyFrame({"a": [1, 2]}))
