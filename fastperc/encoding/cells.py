"""What a single cell means. These run once for each distinct value of a column, never once a row."""

import re
from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np

Label = str | int | float
# Dates count seconds since 1970. Those with and without a time zone cannot be compared, so they are two units.
Unit = Literal["numbers", "dates", "zoned dates", "durations"]

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TRUTH = {"false": 0.0, "true": 1.0}
_EPOCH = datetime(1970, 1, 1)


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
        return datetime.combine(_EPOCH, cell, tzinfo=None) - _EPOCH
    if isinstance(cell, timedelta):
        return cell
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, int | np.integer | np.bool_):
        return int(cell)
    if isinstance(cell, Real | Decimal):
        return int(number) if (number := float(cell)).is_integer() and abs(number) <= 2**53 else number
    if type(cell).__name__ == "Period":
        return cell.start_time.isoformat()
    return str(cell)


def not_a_scalar(column: str, found: str) -> TypeError:
    return TypeError(
        f"Column {column!r} holds {found}; each cell of the argument must be a string, a date or a real number."
    )


def to_quantity(label: Label) -> tuple[float, Unit] | None:
    """The number or the ISO date that a label is or spells, if any."""
    if not isinstance(label, str) or _NUMBER.fullmatch(label):
        return float(label), "numbers"
    if label.lower() in _TRUTH:
        return _TRUTH[label.lower()], "numbers"
    if not _ISO_DATE.match(label):
        return None
    try:
        moment = datetime.fromisoformat(label)
    except ValueError:
        return None
    if moment.tzinfo is None:
        return to_seconds(moment - _EPOCH), "dates"
    return to_seconds(moment - _EPOCH.replace(tzinfo=UTC)), "zoned dates"


def to_seconds(duration: timedelta) -> float:
    # Through whole microseconds, as arrays of dates go, so that both give the same bits.
    return float(duration // timedelta(microseconds=1)) / 1e6
