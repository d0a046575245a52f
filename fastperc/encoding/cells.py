"""What a single cell means. For a column these run once for each distinct value, never once a row."""

import math
import re
import sys
from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

Label = str | int | float
# Dates count seconds since 1970. Those with and without a time zone cannot be compared, so they are two units.
Unit = Literal["numbers", "dates", "zoned dates", "durations"]
Quantity = tuple[float, Unit]

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TRUTH = {"false": 0.0, "true": 1.0}
LARGEST = sys.float_info.max
EPOCH = datetime(1970, 1, 1)


def to_label(cell: Any, column: str) -> Label | timedelta | None:
    """The cell as a plain Python value, or None if it is missing. Dates become ISO text."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    if isinstance(cell, str):
        return cell.strip() or None
    if isinstance(cell, Collection | complex):
        raise not_a_scalar(column, f"a {type(cell).__name__}")
    # pandas.NA refuses to be compared, and is known by name because pandas may not be installed.
    if cell is None or type(cell).__name__ == "NAType" or cell != cell:
        return None
    if isinstance(cell, np.timedelta64):
        return cell.astype("timedelta64[us]").item()
    if isinstance(cell, np.datetime64):
        return str(cell.astype("datetime64[us]"))
    if isinstance(cell, time):
        return datetime.combine(EPOCH, cell, tzinfo=None) - EPOCH
    if isinstance(cell, timedelta):
        return cell
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, int | np.integer | np.bool_):
        return int(cell) if abs(int(cell)) < LARGEST else math.inf
    if isinstance(cell, Real | Decimal):
        return int(number) if (number := float(cell)).is_integer() and abs(number) <= 2**53 else number
    if type(cell).__name__ == "Period":
        return cell.start_time.isoformat()
    return str(cell)


def to_level(cell: Any, column: str) -> Label | None:
    """As `to_label`, with a duration in seconds, as its column holds it."""
    label = to_label(cell, column)
    return to_seconds(label) if isinstance(label, timedelta) else label


def not_a_scalar(column: str, found: str) -> TypeError:
    return TypeError(
        f"Column {column!r} holds {found}; each cell of the argument must be a string, a date or a real number."
    )


def has_infinity(column: str) -> ValueError:
    return ValueError(f"Column {column!r} contains infinity. Replace it with a number or a missing value.")


def changed_unit(column: str, now: str, before: str | None) -> ValueError:
    return ValueError(f"Column {column!r} holds {now}, but held {before} at fit time.")


def to_quantity(label: Label) -> Quantity | None:
    """The number or the ISO date that a label is or spells, if any."""
    if not isinstance(label, str) or _NUMBER.fullmatch(label):
        return float(label), "numbers"
    if label.lower() in _TRUTH:
        return _TRUTH[label.lower()], "numbers"
    if not _ISO_DATE.match(label):
        return None
    try:
        return from_moment(datetime.fromisoformat(label))
    except ValueError:
        return None


def are_long_codes(low: int, high: int) -> bool:
    """Whether whole numbers between these differ only in digits that float64 would round away."""
    return 0 < high - low < max(-low, high) >> 48


def numbers_among(labels: Iterable[Label]) -> list[float]:
    """A fraction also as it reads after a trip through float32, either way."""
    numbers = [quantity[0] for label in labels if (quantity := to_quantity(label))]
    singles = [np.float32(number) for number in numbers if number % 1 and abs(number) < 2**24]
    return list(dict.fromkeys([*numbers, *map(float, singles), *(float(str(single)) for single in singles)]))


def from_moment(moment: datetime) -> Quantity:
    if moment.tzinfo is None:
        return to_seconds(moment - EPOCH), "dates"
    return to_seconds(moment - EPOCH.replace(tzinfo=UTC)), "zoned dates"


def to_seconds(duration: timedelta) -> float:
    # Through whole microseconds, as arrays of dates go, so that both give the same bits.
    return float(duration // timedelta(microseconds=1)) / 1e6
