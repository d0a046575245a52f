"""One record at a time gives what whole columns give, errors included."""

import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastperc import LogScaler, TableEncoder, ThermometerEncoder, load, save

N = 120
ROWS = np.arange(N)
MOMENTS = pd.date_range("2020-01-01", periods=N, freq="199h")
QUANTITIES = {
    "plain": ROWS % 17,
    "tail": np.exp(ROWS / 5) * (ROWS % 2),
    "gaps": np.where(ROWS % 5, ROWS / 7, np.nan),
    "placeholder": np.where(ROWS % 9, ROWS / 7, -999),
    "outliers": np.where(ROWS % 8, ROWS / 7, 1e7 + ROWS),
    "truth": ROWS % 2 == 0,
    "weight": [f"{row}.5 kg" for row in ROWS],
    "moment": MOMENTS,
    "day": MOMENTS.strftime("%d/%m/%Y"),
    "zoned": MOMENTS.tz_localize("Asia/Tokyo"),
    "clock": MOMENTS.strftime("%H:%M"),
    "wait": MOMENTS - MOMENTS[0],
}
CATEGORIES = {
    "answer": ["yes", "no"] * 60,
    "colour": ["red", "Green", "blue", "2", None] * 23 + ["a", "b", "c", "d", "e"],
    "code": list("aAbB") * 30,
    "size": pd.Categorical(list("SML") * 40, list("SML"), ordered=True),
    "long": 2**60 + ROWS % 3,
    "ticked": ["x", None] * 60,
    "name": [f"name {row}" for row in ROWS],
    "comma": [f"{row},5" for row in ROWS],
    "bins": ROWS,
    "listed": ROWS % 3 / 10,
}
FRAME = pd.DataFrame(QUANTITIES | CATEGORIES)
OVERRIDES = {"comma": {"decimal": ",", "missing": ["n/a", 2]}, "bins": "thermometer", "listed": "onehot"}
OVERRIDES |= {"colour": {"missing": ["n/a"]}}
ENCODERS = [
    TableEncoder(OVERRIDES, min_frequency=2).fit(FRAME),
    TableEncoder(OVERRIDES, feature_range=(-1, 1), max_inputs=24).fit(FRAME),
    ThermometerEncoder(n_bins=3).fit(FRAME[[*QUANTITIES, "size"]]),
    LogScaler((2, 5)).fit(FRAME[list(QUANTITIES)]),
]
each_encoder = pytest.mark.parametrize("encoder", ENCODERS, ids=lambda encoder: type(encoder).__name__)
RECORDS = FRAME.to_dict("records")
CELLS = st.one_of(
    st.floats(allow_infinity=False),
    st.integers(-1000, 5),
    st.datetimes(timezones=st.sampled_from([None, UTC])),
    st.sampled_from([None, np.nan, pd.NA, pd.NaT, "", " ", "n/a", -999, "-999", True, 2, "2", 2**60 + 1, [1], 1j]),
    st.sampled_from(["YES", "maybe", "green", "A", "l", "3 kg", "3 lb", "1,5", "1.500", "01/02/2020", "9 am", b"red"]),
    st.sampled_from([np.float32(0.1), np.int8(3), Decimal("2.5"), date(2020, 5, 1), time(7), timedelta(3)]),
)


def outcome(call, given):
    try:
        return call(given)
    except (TypeError, ValueError) as error:
        return f"{type(error).__name__}: {error}"


@each_encoder
@settings(max_examples=120)
@given(data=st.data())
def test_a_record_gives_the_inputs_or_the_error_of_a_column(encoder, data):
    changes = st.dictionaries(st.sampled_from(list(encoder.feature_names_in_)), CELLS, min_size=1, max_size=2)
    record = data.draw(st.sampled_from(RECORDS)) | data.draw(changes)
    found, expected = outcome(encoder.record_encoder_, record), outcome(encoder.transform, [record, record])
    if isinstance(expected, str):
        assert found == expected
    else:
        assert found.dtype == expected.dtype
        assert_allclose(found, expected[0], rtol=1e-6, atol=1e-7)


@each_encoder
def test_every_form_of_one_row(encoder):
    frame = FRAME[encoder.feature_names_in_]
    expected, in_polars = encoder.transform(frame), pl.from_pandas(FRAME)
    for row in range(0, N, 9):
        for table in RECORDS[row], frame[row : row + 1], FRAME[row : row + 1], in_polars[row : row + 1]:
            assert_allclose(encoder.transform(table), expected[row : row + 1], rtol=1e-6)
        for record in FRAME.iloc[row], frame.iloc[row].to_numpy(), tuple(frame.iloc[row]):
            assert_allclose(encoder.record_encoder_(record), expected[row], rtol=1e-6)


@each_encoder
def test_bad_records_get_the_errors_of_bad_tables(encoder):
    for bad in RECORDS[0] | {"plain": np.inf}, {name: cell for name, cell in RECORDS[0].items() if name != "gaps"}:
        message = outcome(encoder.record_encoder_, bad)
        assert message.startswith("ValueError")
        assert message == outcome(encoder.transform, pd.DataFrame([bad, bad]))
    with pytest.raises(TypeError, match="a dict or a 1-D row"):
        encoder.record_encoder_("text")


@pytest.mark.parametrize("make", [TableEncoder, ThermometerEncoder, LogScaler])
def test_an_encoder_without_names_takes_rows(make):
    X = np.array([[1.0, 30], [2, 10], [4, 20]])
    encoder = make().fit(X)
    assert_allclose(encoder.record_encoder_(X[2]), encoder.transform(X)[2])
    for bad, as_table in ([1.0], [[1.0]]), ({"x0": 1, "x1": 2}, [{"x0": 1, "x1": 2}]):
        assert outcome(encoder.record_encoder_, bad) == outcome(encoder.transform, as_table)


@each_encoder
def test_it_is_immutable_and_survives_pickles_files_refits_and_threads(encoder, tmp_path):
    save(encoder, tmp_path / "encoder.npz")
    loaded = load(tmp_path / "encoder.npz")
    frozen, expected = loaded.record_encoder_, list(map(encoder.record_encoder_, RECORDS))
    assert frozen == encoder.record_encoder_
    with pytest.raises(dataclasses.FrozenInstanceError):
        frozen.names = ()
    loaded.fit(FRAME[loaded.feature_names_in_][:20])
    frozen(RECORDS[0])[:] = 7
    with ThreadPoolExecutor(4) as threads:
        for copy in frozen, pickle.loads(pickle.dumps(frozen)):
            assert_array_equal(list(threads.map(copy, RECORDS)), expected)


def test_dropped_columns_may_be_absent():
    frame = pd.DataFrame({"id": [f"user {n}" for n in range(200)], "age": np.arange(200) % 70.0, "note": "a"})
    encoder = TableEncoder().fit(frame)
    expected, ages = encoder.transform(frame), frame[["age"]]
    for table in ages, ages[:1], ages.to_dict("list"), ages.to_dict("records"), {"age": 0}:
        inputs = encoder.transform(table)
        assert_array_equal(inputs, expected[: len(inputs)])
    with pytest.raises(ValueError, match="now missing:\n- age"):
        encoder.transform(frame[["id"]])


def test_digits_beyond_any_number_or_duration():
    encoder = TableEncoder().fit({"n": [1, 2, 3]})
    for table in {"n": 10**400}, {"n": [1, 10**400]}:
        with pytest.raises(ValueError, match="'n' contains infinity"):
            encoder.transform(table)
    assert TableEncoder().fit_transform({"key": ["1700000000123:45", "1700000000124:46", "a"] * 20}).shape == (60, 3)


def test_missing_values_may_be_an_array_of_durations(tmp_path):
    waits = {"wait": [timedelta(days) for days in range(9)]}
    save(TableEncoder({"wait": {"missing": np.array(waits["wait"][:1])}}).fit(waits), tmp_path / "encoder.npz")
    assert load(tmp_path / "encoder.npz").fit_transform(waits)[:, 1].tolist() == [1] + [0] * 8
