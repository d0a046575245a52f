"""A column gives the result of its clean form however it is spelled, or an error with the override that settles it."""

import io
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from fastperc import LogScaler, TableEncoder, ThermometerEncoder

pytestmark = pytest.mark.filterwarnings("error")
MOMENTS = [datetime(2019, 1, 5, 13) + timedelta(days=17 * n, minutes=97 * n) for n in range(60)]
DAYS = [moment.replace(hour=0, minute=0) for moment in MOMENTS]
MONTHS = [datetime(1949 + n // 12, 1 + n % 12, 1) for n in range(60)]
BIRTHDAYS = [datetime(1931 + n, 1 + n % 12, 1 + n % 28) for n in range(75)]
WITH_ZONES = ["1990-01-25T08:00:00Z", "1991-03-02T10:00:00+01:00", "1992-07-09 00:00:00-05:00"]
NUMBERS = [12.5, -3.25, 1200.0, 20.0, 1234567.75]


@pytest.fixture(params=[pd, pl], ids=["pandas", "polars"])
def table(request):
    return lambda cells: request.param.DataFrame({"x": list(cells)})


def assert_same(clean, spelled, override=None):
    expected = TableEncoder().fit_transform(clean)
    encoder = TableEncoder({"x": override})
    assert_array_equal(encoder.fit_transform(spelled), expected)
    assert_array_equal(encoder.transform(clean), expected)
    assert_array_equal(encoder.transform(spelled[:1]), expected[:1])


@pytest.mark.parametrize(
    ("moments", "spelling"),
    [
        *((DAYS, s) for s in ("%d %b %Y", "%b %d %Y", "%d-%b-%y", "%A, %B %d, %Y", "%d%b%Y", "%Y/%m/%d", "%Y.%m.%d")),
        *((DAYS, s) for s in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%m/%d/%y")),
        *((MOMENTS, s) for s in ("%Y/%m/%d %H:%M", "%d/%m/%Y %H:%M:%S.%f", "%m/%d/%y %I:%M %p", "%a %b %d %X %Y")),
        *((MOMENTS, s) for s in ("%B %d, %Y at %I:%M%p", "%b %d, %Y - %H:%M", "%H:%M, %d %B %Y", "%d%b%Y:%X")),
        *((MOMENTS, s) for s in ("%d %b %Y %Hh%M", "%d-%b-%y-%H:%M", "%A - %d %B %Y %X", "%d-%b %Y %X")),
        *((MONTHS, s) for s in ("%Y-%m", "%m/%Y", "%b %Y", "%Y-%B")),
        *((BIRTHDAYS, s) for s in ("%d-%b-%y", "%d/%m/%y")),
        *(([m.replace(tzinfo=UTC) for m in MOMENTS], s) for s in ("%a, %d %b %Y %X GMT", "%d/%m/%Y %X %z")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dates_in_any_spelling(table, moments, spelling):
    spelled = [moment.strftime(spelling) for moment in moments]
    assert_same(table([*moments, None]), table([*spelled, None]))
    assert_same(table(moments), table(map(str.lower, spelled)))


def test_quarters_offsets_and_times_of_day(table):
    assert_same(table(MONTHS[::3]), table(f"{month.year}-Q{month.month // 3 + 1}" for month in MONTHS[::3]))
    ahead = (f"{moment + timedelta(hours=2):%d %b %Y %X} GMT+0200" for moment in MOMENTS)
    assert_same(table(moment.replace(tzinfo=UTC) for moment in MOMENTS), table(ahead))
    assert_same(table(["09:00", "12:00", "17:00"]), table(["9 am", "12 PM", "5pm"]))
    for spelling in "%H:%M:%S", "%H:%M", "%I:%M %p":
        assert_same(table(moment.time() for moment in MOMENTS), table(m.strftime(spelling) for m in MOMENTS))


def test_the_order_of_day_and_month_is_fixed_at_fit_time(table):
    encoder = TableEncoder().fit(table(f"{day:%d/%m/%Y}" for day in DAYS))
    assert_array_equal(encoder.transform(table(["01/02/2020"] * 2)), encoder.transform(table(["2020-02-01"] * 2)))
    with pytest.raises(ValueError, match=r"'x'.*order DMY.*'01/25/2020'"):
        encoder.transform(table(["01/02/2020", "01/25/2020"]))
    with pytest.raises(ValueError, match=r"'x'.*date_order"):
        TableEncoder().fit(table(DAYS)).transform(table(["01/02/2020", "25/01/2020"]))


@pytest.mark.parametrize(
    ("cells", "override", "clean"),
    [
        (["01/02/2020", "03/04/2020", "02/09/2020"], {"date_order": "DMY"}, ["2020-02-01", "2020-04-03", "2020-09-02"]),
        (["01/02/2020", "03/04/2020", "02/09/2020"], {"date_order": "MDY"}, ["2020-01-02", "2020-03-04", "2020-02-09"]),
        (["21-01-05", "21-03-17", "21-02-25"], {"date_order": "YMD"}, ["2021-01-05", "2021-03-17", "2021-02-25"]),
        (["$1,200", "$15", "$70"], {"decimal": "."}, [1200, 15, 70]),
        (["€1.200", "€15", "€70"], {"decimal": ","}, [1200, 15, 70]),
        ([*map(str, range(12)), "n/a", "l2"], {"missing": ["l2", "n/a"]}, [*range(12), None, None]),
        ([*map("{} kg".format, range(30)), *"abcde"], {"missing": list("abcde")}, [*range(30), *[None] * 5]),
        ([*map("{},5".format, range(12)), "33.5"], {"missing": ["33.5"]}, [*(n + 0.5 for n in range(12)), None]),
        ([*(f"{day:%d %b %Y}" for day in DAYS), "to be agreed"], {"missing": ["to be agreed"]}, [*DAYS, None]),
        (
            [*(f"{day:%d/%m/%Y}" for day in DAYS), "01/25/2020", "02/26/2020"],
            {"missing": ["01/25/2020", "02/26/2020"]},
            [*DAYS, None, None],
        ),
        (
            [*(f"{day:%m/%d/%Y}" for day in DAYS), *WITH_ZONES],
            {"missing": WITH_ZONES},
            [*DAYS, None, None, None],
        ),
    ],
)
def test_the_error_names_the_override_that_settles_it(table, cells, override, clean):
    with pytest.raises(ValueError, match=re.escape(f"TableEncoder({ {'x': override} })")):
        TableEncoder().fit(table(cells))
    assert_same(table(clean), table(cells), override)


@pytest.mark.parametrize(
    "cells",
    [
        ["25/01/2020", "01/25/2020"],
        [*(f"{day:%d/%m/%Y}" for day in DAYS), "31/02/2020"],
        [*(f"{day:%d/%m/%Y}" for day in DAYS), "01022020"],
        [*map(str, range(10)), "about 12"],
        [*map("{} kg".format, range(30)), "30 lb"],
        [*map("${}".format, range(30)), "€20"],
        [*map("{}.5 kg".format, range(30)), "13"],
        [*map("{}.5 mW".format, range(30)), "2 MW"],
    ],
    ids=lambda cells: cells[-1],
)
def test_a_slip_among_numbers_or_dates_is_refused_and_not_dropped(table, cells):
    with pytest.raises(ValueError, match=r"Column 'x'.*TableEncoder\("):
        TableEncoder().fit(table(cells))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{100 + n}-{n % 97:02}-{6004 + 7 * n}" for n in range(300)],
        [f"{1000 + 13 * n}-{n % 100:02}-{n % 89:02}" for n in range(300)],
        [f"{n % 100:02}/{n % 97:02}/{n % 89:02}" for n in range(300)],
        [f"(555) {100 + n}-{6004 + n}" for n in range(300)],
        [f"{n % 256}.{n % 100}.{n % 7}.{n % 251}" for n in range(300)],
        [f"{n % 7}.{n % 11}.{n % 5}" for n in range(300)],
        [f"{'PC ' * (n % 3 == 0)}{17000 + n}" for n in range(300)],
        [f"{n:02} {side}" for n in range(1, 16) for side in ("NORTH", "EAST")],
        [f"{'C' * (n % 9 == 0)}{536000 + n}" for n in range(900)],
        [f"{n:02} NORTH" for n in range(1, 16)],
        [f"{n} {side}" for n in range(1, 16) for side in ("NORTH", "EAST", "N/E")],
        [f"{n / 10} {engine}" for n in range(10, 25) for engine in ("TDI", "GTI")],
        [*(f"{7 * n:05}" for n in range(30)), "abroad"],
        [f"{moment:%d %b %Y %H:%M} EST" for moment in MOMENTS],
        [f"{day:%d} janv. {day:%Y}" for day in MONTHS[::12]],
        [f"{day:%b-%y}" for day in MONTHS],
        *(
            [spelling.format(day, day + 2) for day in range(1, 27)]
            for spelling in ("May {} - {} 2020", "May {}-{}, 2020", "{}-{} May 2020", "May {}-{}", "{} to {} May 2020")
        ),
    ],
    ids=lambda cells: cells[-1],
)
def test_other_text_is_an_identifier_or_categories(table, cells):
    once = TableEncoder().fit({"x": cells, "y": range(len(cells))}).summary()[0]
    assert once.note == ("identifier" if len(cells) >= 10 else f"{len(cells)} categories")
    assert TableEncoder().fit(table(cells * 20)).summary()[0].note.startswith(f"{len(cells)} categories")


@pytest.mark.parametrize(
    "spelling",
    [
        "%a %b %d %Y %X GMT{sign}{hours:02}00 (CET)",
        "%a %b %d %Y %X GMT{sign}{hours:02}00 (Central European Standard Time)",
        "%a %b %d %X GMT{sign}{hours:02}:00 %Y",
        "%a %b %d %X UTC{sign}{hours} %Y",
        "%a %b %d %X {sign}{hours:02}00 %Y",
        "%d/%b/%Y:%X {sign}{hours:02}00",
        "%Y-%m-%d %X {sign}{hours:02}00 CET",
    ],
)
@pytest.mark.parametrize("offset", [1, -5])
def test_an_offset_counts_east_wherever_it_stands(table, spelling, offset):
    spelling = spelling.format(sign="+" if offset > 0 else "-", hours=abs(offset))
    local = ((moment + timedelta(hours=offset)).strftime(spelling) for moment in MOMENTS)
    assert_same(table(moment.replace(tzinfo=UTC) for moment in MOMENTS), table(local))


@pytest.mark.parametrize(
    ("cells", "clean"),
    [
        (["1039,16", "87,5", "7"], [1039.16, 87.5, 7.0]),
        (["1,200", "0,125", "-3"], [1.2, 0.125, -3.0]),
        (["1.234,5 €", "2.000 €", "7 €"], [1234.5, 2000.0, 7.0]),
        (["1 234,5", "1.500", "7"], [1234.5, 1500.0, 7.0]),
        (["1.200.000", "1.500", "7"], [1200000, 1500, 7]),
    ],
)
def test_a_comma_is_the_decimal_mark_where_no_other_fits(table, cells, clean):
    assert_same(table(clean), table(cells))


@pytest.mark.parametrize(
    "spell",
    [
        *(text.format for text in ("{} kg", "{}kg", "USD {:.2f}", "${}", "{} €", "{}%", "{} °C", "{} km/h", "{} m²")),
        *(text.format for text in ("{:,}", "£{:,.2f}", "KES {:,.2f}")),
        lambda number: f"{number} {'KG' if number > 15 else 'kgs'}",
        lambda number: f"(${-number})" if number < 0 else f"${number}",
        lambda number: f"{-number}-" if number < 0 else f"{number}",
        lambda number: f"{number:,}".replace(",", "\u202f").replace("-", "\u2212"),
        lambda number: "".join(chr(ord(character) + 0xFEE0) for character in str(number)),
    ],
)
def test_amounts_are_numbers(table, spell):
    spelled = table(map(spell, map(abs, NUMBERS))) if "KES" in spell(1) else table(map(spell, NUMBERS))
    clean = table(map(abs, NUMBERS)) if "KES" in spell(1) else table(NUMBERS)
    assert_same(clean, spelled)
    for make in LogScaler, ThermometerEncoder:
        assert_array_equal(make().fit_transform(spelled), make().fit_transform(clean))


def test_a_few_zones_among_thousands_of_dates(table):
    days = pd.date_range("1960-01-01", periods=23_000)
    spelled, override = table([*days.strftime("%m/%d/%Y"), *WITH_ZONES]), {"missing": WITH_ZONES}
    with pytest.raises(ValueError, match=re.escape(f"TableEncoder({ {'x': override} }).") + "$"):
        TableEncoder().fit(spelled)
    assert_same(table([*days.to_pydatetime(), None, None, None]), spelled, override)


def test_a_file_read_with_the_wrong_separator_is_named():
    with pytest.raises(ValueError, match="separator ';'"):
        TableEncoder().fit(pd.read_csv(io.StringIO("a;b;c\n1;2;3,5\n4;5;6,25\n")))


def test_another_unit_later_is_named(table):
    with pytest.raises(ValueError, match=r"'x' holds '3 lb'.*'kg'"):
        TableEncoder().fit(table(["1 kg", "2 kg"])).transform(table(["3 kg", "3 lb"]))


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd"],
        ["2", "4", "5more"],
        ["3G", "4G", "5G", "unknown"],
        ["4G", "5G", "3G"],
        ["1", "2", "3", "n/a"],
        ["true", "false", "unknown"],
        ["$20", "€20", "£20"],
        ["1 day", "1 week", "1 month"],
        ["May", "June", "March"],
        ["5-Sep", "10-Mar", "15-19"],
        ["2018-19", "2019-20", "2020-21"],
        ["SKU 12", "SKU 15", "SKU 99"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABC"],
        ["a", "A", "b", "B"],
        ["AA", "Aa", "aa"],
        ["mW", "MW", "kW"],
    ],
    ids=lambda cells: cells[0],
)
def test_codes_stay_categories(table, cells):
    inputs = TableEncoder().fit_transform(table(cells * 5))
    assert inputs.shape[1] == len(np.unique(inputs, axis=0)) == len(cells)


@pytest.mark.parametrize(
    ("clean", "spelled"),
    [
        (["yes", "no", "yes", "no", "yes"], ["yes", "No", "YES", "no", "Yes"]),
        (["y", "n", "y", "n"], ["y", "n", "Y", "N"]),
        (["ca", "ny", "tx", "ca", "ny"], ["CA", "NY", "TX", "ca", "ny"]),
        (["a", "b", "c"] * 20, ["a", "b", "c"] * 19 + ["a", "B", "c"]),
        (["bath", "zürich", "new york"] * 2, ["Bath.", "Zürich", "New\u00a0 York", "bath", "ZU\u0308RICH", "new york"]),
    ],
)
def test_letter_case_does_not_matter(table, clean, spelled):
    assert_same(table(clean), table(spelled))
    assert_array_equal(
        TableEncoder().fit(table(clean)).transform(table(spelled)), TableEncoder().fit_transform(table(clean))
    )
    order = list(dict.fromkeys(clean))
    assert_array_equal(*(ThermometerEncoder([order]).fit_transform(table(cells)) for cells in (clean, spelled)))


def test_an_override_says_whether_case_matters(table):
    assert TableEncoder({"x": {"case_sensitive": True}}).fit_transform(table(["yes", "Yes", "no"])).shape[1] == 3
    assert TableEncoder({"x": {"case_sensitive": False}}).fit_transform(table("aAbB")).tolist() == [[0], [0], [1], [1]]


def test_a_new_value_is_neither_of_two(table):
    encoder = TableEncoder().fit(table(["yes", "no"]))
    assert encoder.transform(table(["Yes", "YES", "No", "maybe", None])).ravel().tolist() == [1, 1, 0, 0.5, 0.5]


CODES = [2**60 + 1, 2**60 + 2, 2**60 + 3, None]


@pytest.mark.parametrize(
    "frame",
    [
        *(pd.DataFrame({"x": pd.Series(CODES, dtype=t)}) for t in ("Int64", "UInt64", "int64[pyarrow]", object)),
        *(pl.DataFrame({"x": pl.Series(CODES, dtype=t)}) for t in (pl.Int64, pl.Int128)),
        pl.DataFrame({"x": CODES}).cast(pl.String),
        pa.table({"x": CODES}),
    ],
)
def test_long_codes_beside_a_null(frame):
    assert_array_equal(TableEncoder().fit_transform(frame), np.eye(4))
    encoder = TableEncoder().fit(frame[:3])
    assert_array_equal(encoder.transform(frame), np.eye(4, 3))
    assert_array_equal(encoder.transform(frame[2:]), np.eye(4, 3)[2:])


@pytest.mark.parametrize("cells", [[1, 2, 7], [1, None, 7], [1, 2**100, 7]])
def test_integers_of_128_bits(cells):
    wide = pl.DataFrame({"x": pl.Series(cells, dtype=pl.Int128)})
    assert_same(pl.DataFrame({"x": [cell and float(cell) for cell in cells]}), wide)


def test_an_ordered_arrow_dictionary_is_a_thermometer():
    levels = pa.DictionaryArray.from_arrays([2, 0, None, 1], ["S", "M", "L"], ordered=True)
    expected = [[1, 1, 0], [0, 0, 0], [1, 0, 1], [1, 0, 0]]
    for frame in pa.table({"x": levels}), pd.DataFrame({"x": pd.arrays.ArrowExtensionArray(levels)}):
        assert TableEncoder().fit_transform(frame).tolist() == expected


@pytest.mark.parametrize(
    "override",
    [
        {"order": "DMY"},
        {"date_order": "dmy"},
        {"decimal": ";"},
        {"cycles": ["moon"]},
        {"case_sensitive": 1},
        {"cycles": True},
    ],
)
def test_bad_settings_name_the_column(override):
    with pytest.raises(ValueError, match="olumn 'x'"):
        TableEncoder({"x": override}).fit({"x": [1, 2, 3]})


def test_long_codes_match_their_text():
    codes = [2**60, 2**60 + 1, 2**60 + 2]
    forms = {"x": codes}, {"x": list(map(str, codes))}
    for fitted, later in forms, forms[::-1]:
        encoder = TableEncoder().fit(fitted)
        assert_array_equal(encoder.transform(later), np.eye(3))
        assert encoder.record_encoder_({"x": later["x"][1]}).tolist() == [0, 1, 0]


def test_durations_as_levels_and_as_placeholders(table):
    hours = [timedelta(hours=count) for count in range(3)]
    for encoder, expected in [
        (ThermometerEncoder([hours]), [[0, 0], [1, 0], [1, 1]]),
        (TableEncoder({"x": {"missing": hours[:1]}}), [[0, 1], [0, 0], [1, 0]]),
    ]:
        assert encoder.fit_transform(table(hours)).tolist() == expected
        assert [encoder.record_encoder_({"x": cell}).tolist() for cell in hours] == expected
