"""Data as users have it gives the result of clean data, or a message that names the column."""

import io
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastperc import TableEncoder

NUMBERS = [1, 2, None, 5]
WORDS = ["b", "a", None, "c"]
TRUTHS = [True, False, None, True]
DATES = [datetime(2020, 1, 1), datetime(2020, 7, 2), None, datetime(2021, 3, 5)]
ZONED = [moment and moment.replace(tzinfo=UTC) for moment in DATES]
DURATIONS = [timedelta(hours=1), timedelta(hours=2), None, timedelta(hours=5)]


def from_pandas(cells, dtype=None):
    return pd.DataFrame({"x": pd.Series(cells, dtype=dtype)})


def from_polars(cells, dtype=None):
    return pl.DataFrame({"x": pl.Series(cells, dtype=dtype)})


def forms(clean, *others):
    return [pytest.param(clean, other, id=f"{type(clean[0]).__name__}-{i}") for i, other in enumerate(others)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("clean", "other"),
    [
        *forms(
            NUMBERS,
            *(from_pandas(NUMBERS, t) for t in ("Int8", "Float32", "float16", "int64[pyarrow]", object, "Sparse")),
            *(from_polars(NUMBERS, t) for t in (pl.UInt8, pl.Float32, pl.Decimal(5, 1))),
            from_pandas([Decimal(1), np.float32(2), pd.NA, "5"]),
            from_pandas([Decimal(1), Decimal(2), Decimal("NaN"), Decimal(5)]),
            from_polars([1.0, 2.0, np.nan, 5.0]),
            from_polars(["1", " 2.0", "", "5e0"]),
        ),
        *forms(
            WORDS,
            *(from_pandas(WORDS, t) for t in (object, "category", "string[python]", pd.ArrowDtype(pa.string()))),
            from_pandas(WORDS, pd.CategoricalDtype(["unused", "c", "b", "a"])),
            from_pandas(WORDS, pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
            *(from_pandas(["b", " a ", gap, "c"], object) for gap in ("", " ", np.nan, pd.NA, pd.NaT)),
            *(from_polars(WORDS, t) for t in (pl.String, pl.Categorical, pl.Object)),
            pa.table({"x": WORDS}),
        ),
        *forms(
            TRUTHS,
            *(from_pandas(TRUTHS, t) for t in ("boolean", "bool[pyarrow]", float)),
            from_polars(TRUTHS),
            from_polars(["true", "False", None, "TRUE"]),
        ),
        *forms(
            DATES,
            *(from_pandas(DATES, t) for t in ("M8[s]", "M8[ns]", object, "timestamp[ms][pyarrow]", "period[D]")),
            *(from_polars(DATES, t) for t in (pl.Datetime("ms"), pl.Datetime("ns"), pl.Date)),
            *(from_pandas([d and d.date() for d in DATES], t) for t in (object, "date32[pyarrow]")),
            from_polars(["2020-01-01", "2020-07-02 00:00", None, "2021-03-05"]),
        ),
        *forms(
            ZONED,
            from_pandas(ZONED, "datetime64[ns, Europe/Paris]"),
            from_pandas(ZONED, pd.ArrowDtype(pa.timestamp("s", "Asia/Tokyo"))),
            from_pandas(ZONED, object),
            from_polars(ZONED, pl.Datetime("ms", "America/Lima")),
        ),
        *forms(
            DURATIONS,
            *(from_pandas(DURATIONS, t) for t in ("m8[s]", "m8[ns]", object, "duration[ms][pyarrow]")),
            from_polars(DURATIONS, pl.Duration("ms")),
            from_polars([time(1), time(2), None, time(5)]),
        ),
    ],
)
def test_every_form_of_a_column_gives_the_same_inputs(clean, other):
    encoder = TableEncoder()
    expected = encoder.fit_transform(from_pandas(clean))
    assert expected[:, -1].tolist() == [0, 0, 1, 0]
    assert_array_equal(encoder.transform(other), expected)
    assert_array_equal(TableEncoder().fit_transform(other), expected)
    assert_array_equal(np.vstack([encoder.transform(other[row : row + 1]) for row in range(4)]), expected)


@pytest.mark.parametrize("cells", [NUMBERS, WORDS, TRUTHS, DATES, ZONED, DURATIONS])
def test_one_missing_row_may_have_any_dtype(cells):
    encoder = TableEncoder()
    expected = encoder.fit_transform(from_pandas(cells))[2:3]
    for row in from_pandas([None]), from_pandas([np.nan]), from_pandas([pd.NaT]), from_polars([None]):
        assert_array_equal(encoder.transform(row), expected)
    assert_array_equal(encoder.transform(from_polars([None], pl.String)), expected)


def test_an_enum_is_an_ordered_categorical():
    order = ["c", "unused", "a", "b"]
    ordered = from_pandas(WORDS, pd.CategoricalDtype(order, ordered=True))
    expected = TableEncoder({"x": order}).fit_transform(from_pandas(WORDS))
    assert_array_equal(TableEncoder().fit_transform(ordered), expected)
    assert_array_equal(TableEncoder().fit_transform(from_polars(WORDS, pl.Enum(order))), expected)


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        (from_pandas(["2", "4", "more"]), from_pandas([2, 4])),
        (from_pandas(["01", "02", "03"]), from_pandas([1.0, 2.0])),
        (from_pandas([2, 4, "more"]), from_polars(["2", "4"])),
        (from_pandas([2, 4, 6], "category"), from_pandas([2.0, 4.0])),
        (
            from_pandas([date(2020, 1, day) for day in (1, 2, 3)], "category"),
            from_polars([DATES[0], datetime(2020, 1, 2)]),
        ),
    ],
)
def test_categories_are_found_when_the_dtype_changes(fitted, later):
    assert_array_equal(TableEncoder().fit(fitted).transform(later), np.eye(3)[:2])


def test_both_csv_readers_agree_on_empty_cells():
    text = 'n,word,flag,day\n1,a,true,2020-01-01\n,"",false,\n3,,,2020-03-01\n4,b,true,2021-01-01\n'
    expected = TableEncoder().fit_transform(pd.read_csv(io.StringIO(text)))
    assert_array_equal(TableEncoder().fit_transform(pl.read_csv(io.StringIO(text))), expected)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([*range(12), "?"], "as text"),
        ([*map(str, range(200)), "see note"], "as text.*see note"),
        (["$1,200", "$15"], "as text"),
        (["01/02/2020", "03/04/2020"], "as text"),
        ([DATES[0], ZONED[1]], "one of dates and zoned dates"),
        ([*pd.date_range("2020", periods=12), 3], r"or dates.*\[3\]"),
        ([DURATIONS[0], 3], "mixes durations"),
        ([[1], [2]], "list"),
        ([1j, 2j], "complex"),
    ],
)
def test_ambiguous_columns_are_named(cells, cause):
    with pytest.raises((ValueError, TypeError), match=f"'x'.*{cause}"):
        TableEncoder().fit(from_pandas(cells))


@pytest.mark.parametrize(
    ("fitted", "later"), [(NUMBERS, WORDS), (NUMBERS, DATES), (DATES, ZONED), (DURATIONS, NUMBERS)]
)
def test_a_column_that_changed_its_meaning_is_named(fitted, later):
    with pytest.raises(ValueError, match=r"Column 'x' .*holds"):
        TableEncoder().fit(from_pandas(fitted)).transform(from_pandas(later))


def test_pandas_needs_neither_pyarrow_nor_polars():
    script = """
import sys
sys.modules.update(pyarrow=None, polars=None)
import pandas as pd
from fastperc import TableEncoder
frame = pd.DataFrame({"a": ["x", "y", None], "b": pd.date_range("2020", periods=3, tz="UTC"), "c": [1, None, 2]})
frame = frame.assign(d=pd.cut([1, 2, 3], 3), e=frame.c.astype("Int8"), f=frame.a.astype("category"))
print(TableEncoder().fit_transform(frame).shape)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "(3, 11)"
