"""Dates and times of day in other spellings than ISO's.

dateutil finds a date in almost anything, such as "May" or "12", and swaps day and month wherever that helps. So the
patterns here say what counts as a date, and the order of its fields is checked.
"""

import re
from collections.abc import Collection
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Literal

import numpy as np
from dateutil import parser
from dateutil.relativedelta import relativedelta

from fastperc.encoding.cells import Quantity, from_moment, to_seconds

DateOrder = Literal["DMY", "MDY", "YMD"]
DATE_ORDERS: tuple[DateOrder, ...] = "DMY", "MDY", "YMD"
LAST_YEAR = 2049  # that two digits stand for, unless a column suggests another

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|t?ember|ober)?"
_NAMES_A_MONTH = re.compile(rf"(?<![a-z]){MONTH}(?![a-z])", re.IGNORECASE)
_THREE_FIELDS = re.compile(r"(\d\d?|\d{4})([-/.]) ?(\d\d?)\2 ?(\d\d?|\d{4})\.?")
_YEAR_AND_MONTH = re.compile(r"[12]\d{3}[-/]\d\d?|\d\d?[-/][12]\d{3}")
_QUARTER = re.compile(r"(?P<year>\d{4})[- ]?Q(?P<quarter>[1-4])|Q(?P<first>[1-4])[- /]?(?P<last>\d{4})", re.IGNORECASE)
_CLOCK = re.compile(
    r"(?:^|,? (?:at |- )?|(?<=\d)[-T]|(?<=\d{4}):)"
    r"(\d\d?(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?|(?= ?[ap]\.?m\b))(?: ?[ap]\.?m\.?)?)"
    # Only the offset goes to dateutil, which would turn its sign after "GMT". A zone's name may follow it.
    r"(?: ?(?:(?:UTC|GMT)?([-+]\d\d?:?(?:\d\d)?)(?: \(.*\)| [A-Z]{3,5}$)?|(Z|UTC|GMT)))?(?=$|,? )",
    re.IGNORECASE,
)
_HOURS = re.compile(r"(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_FULL_YEAR = re.compile(r"(?<![\d:+])\d{4}")
_NO_YEAR = datetime(2, 1, 1)


def read_date(text: str, order: DateOrder, last_year: int = LAST_YEAR) -> Quantity | None:
    """The date, with or without a time, or the time of day that `text` spells."""
    if hours := _HOURS.fullmatch(text):
        duration = timedelta(hours=int(hours[1]), minutes=int(hours[2]), seconds=float(hours[3] or 0))
        return to_seconds(duration), "durations"
    # Days and times repeat far more often than their pairs, so they are parsed apart.
    clock = _CLOCK.search(text)
    if clock is None:
        day = _read_day(text, order, last_year)
        return from_moment(day) if day else None
    time = _time_of(clock)
    if time is None:
        return None
    if not (rest := _around(clock)):
        return None if time.tzinfo else (to_seconds(time - _NO_YEAR), "durations")
    day = _read_day(rest, order, last_year)
    return from_moment(datetime.combine(day, time.timetz())) if day else None


def _time_of(clock: re.Match[str]) -> datetime | None:
    return _parse(f"{clock[1]} {clock[2] or clock[3] or ''}".upper().replace("H", ":"))


def offset_in(text: str) -> float:
    """The seconds by which the zone of a date is ahead of UTC."""
    try:
        moment: datetime | None = datetime.fromisoformat(text)
    except ValueError:
        moment = _time_of(clock) if (clock := _CLOCK.search(text)) else None
    return to_seconds((moment and moment.utcoffset()) or timedelta())


def days_in(texts: Collection[str]) -> set[str]:
    """The texts without their times."""
    return {_around(clock) if (clock := _CLOCK.search(text)) else text for text in texts} - {""}


def _around(clock: re.Match[str]) -> str:
    return (clock.string[: clock.start()] + clock.string[clock.end() :]).lstrip(", ")


def possible_orders(days: Collection[str]) -> list[DateOrder]:
    """The orders that fit all `days`, or else the one that fits most. Empty if none of them depends on an order."""
    fields = [found for day in days if (found := _THREE_FIELDS.fullmatch(day)) and len(found[1]) < 4]
    if not fields:
        return []
    n_misfits = {order: sum(not _read_day(found[0], order, LAST_YEAR) for found in fields) for order in DATE_ORDERS}
    orders = [order for order in DATE_ORDERS if not n_misfits[order]] or [min(DATE_ORDERS, key=n_misfits.__getitem__)]
    # Nearly every 25/01/20 could be in 2025 as well. But years would vary less than days.
    if len(orders) > 1 and len({found[1] for found in fields}) >= len({found[4] for found in fields}):
        return [order for order in orders if order != "YMD"]
    return orders


def last_year_of(days: Collection[str], order: DateOrder) -> int:
    """The end of the century that keeps the two-digit years among `days` together."""
    dates = (_read_day(day, order, LAST_YEAR) for day in days if not _FULL_YEAR.search(day))
    years = sorted({date.year for date in dates if date})
    if not years:
        return LAST_YEAR
    gaps = np.diff([*years, years[0] + 100])
    return years[gaps.argmax()] + int(gaps.max()) // 2


@lru_cache(1 << 16)
def _read_day(text: str, order: DateOrder, last_year: int) -> datetime | None:
    if fields := _THREE_FIELDS.fullmatch(text):
        order = "YMD" if len(fields[1]) == 4 else order
        said = dict(zip(order, fields.group(1, 3, 4), strict=True))
        day = _parse("/".join(fields.group(1, 3, 4)), dayfirst=order == "DMY", yearfirst=order == "YMD")
        if not day or len(said["Y"]) == 1 or (day.day, day.month) != (int(said["D"]), int(said["M"])):
            return None
    elif quarter := _QUARTER.fullmatch(text):
        day = _parse(f"{quarter['year'] or quarter['last']}-{3 * int(quarter['quarter'] or quarter['first']) - 2}")
    elif _YEAR_AND_MONTH.fullmatch(text) or _names_one_day(text):
        day = _parse(text, yearfirst=order == "YMD")
    else:
        return None
    if day is None or day.year == _NO_YEAR.year or day.time() != _NO_YEAR.time():
        return None
    if _FULL_YEAR.search(text):
        return day
    # dateutil's century moves with today's date. In "Jan-32" it takes 32 for a year, but in "Jan-20" 20 for a day.
    is_whole = len(re.findall(r"\d+", text)) > 1
    return day + relativedelta(year=last_year - (last_year - day.year) % 100) if is_whole else None


def _names_one_day(text: str) -> bool:
    """A month's name and at most two numbers. A lone dash between those makes a range, as in "May 15-17"."""
    is_range = len(re.findall(r"\d+", text)) > 2 or re.fullmatch(r"[^-]*\d(st|nd|rd|th)? ?- ?\d[^-]*", text)
    return len(text) < 50 and not is_range and bool(_NAMES_A_MONTH.search(text))


@lru_cache(1 << 17)
def _parse(text: str, **order: bool) -> datetime | None:
    try:
        return parser.parse(text, default=_NO_YEAR, tzinfos=_zone, **order)  # type: ignore[arg-type]
    except (ValueError, OverflowError):
        return None


def _zone(name: str | None, offset: int | None) -> timezone | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    if name is not None:
        raise ValueError(f"{name} may stand for several time zones.")
    return None
