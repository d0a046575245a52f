"""How a column spells its numbers or dates as text. It is settled at fit time, so no cell depends on its neighbours."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fastperc.encoding.amounts import Amount, DecimalMark, read_amount
from fastperc.encoding.cells import Label, Quantity, to_quantity
from fastperc.encoding.dates import (
    DATE_ORDERS,
    LAST_YEAR,
    DateOrder,
    days_in,
    last_year_of,
    offset_in,
    possible_orders,
    read_date,
)


@dataclass(frozen=True)
class Notation:
    """What is None was not settled by the training data. A later cell that depends on it is refused."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    symbol: str = ""  # the unit or the currency, which a cell may leave out
    last_year: int = LAST_YEAR  # the latest that two digits stand for
    local_time: bool = False  # whether a time with a zone counts as its clock shows, rather than in UTC

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",") or self.date_order not in (None, *DATE_ORDERS):
            raise ValueError(f"decimal must be '.' or ',', and date_order one of {DATE_ORDERS}: {self}.")

    def settled_by(self, labels: Sequence[Label], column: str) -> "Notation":
        """With all that the distinct values of a column settle."""
        texts = [label for label in labels if isinstance(label, str)]
        others = [text for text in texts if to_quantity(text) is None]
        if not others:
            return self
        if is_date(others[0]):
            return self._settled_by_dates(others, column)
        amounts = {text: amount for text in texts if (amount := read_amount(text))}
        symbols = {
            amount.symbol: text for text, amount in amounts.items() if amount.symbol or amount.values.get(".") != 0
        }
        if len(symbols) > 1:
            raise ValueError(
                f"Column {column!r} holds numbers as text in several units, as in {list(symbols.values())[:4]}. "
                "Convert them to one."
            )
        marks = Counter(mark for amount in amounts.values() if len(amount.values) == 1 for mark in amount.values)
        decimal = self.decimal or max(marks, key=marks.__getitem__, default=None)
        return replace(self, decimal=decimal, symbol=next(iter(symbols), ""))

    def _settled_by_dates(self, texts: list[str], column: str) -> "Notation":
        days = days_in(texts)
        orders = [self.date_order] if self.date_order else possible_orders(days)
        if len(orders) > 1 and "YMD" in orders:
            raise _unknown_order(column, texts[0], orders)
        last_year = last_year_of(days, orders[0] if orders else "DMY")
        return replace(self, date_order=orders[0] if len(orders) == 1 else None, last_year=last_year)

    def read(self, label: Label, column: str) -> Quantity:
        """What a cell is or spells."""
        if (quantity := self.find(label, column)) is None:
            raise unreadable(column, [label], self.expected)
        return quantity

    @property
    def expected(self) -> str:
        if self.date_order:
            return f"dates in the order {self.date_order}"
        return f"numbers with the decimal mark {self.decimal!r}" if self.decimal else "numbers or dates"

    def find(self, label: Label, column: str) -> Quantity | None:
        """As `read`, or None if it spells nothing."""
        quantity = self._find(label, column)
        if quantity and self.local_time and quantity[1] == "zoned dates":
            return quantity[0] + offset_in(str(label)), quantity[1]
        return quantity

    def _find(self, label: Label, column: str) -> Quantity | None:
        quantity = to_quantity(label)
        groups_by_points = self.decimal == "," and isinstance(label, str) and "." in label
        if quantity and not (groups_by_points and quantity[1] == "numbers"):
            return quantity
        text = str(label)
        if amount := read_amount(text):
            return self._read_amount(amount, text, column)
        return self._read_date(text, column)

    def _read_date(self, text: str, column: str) -> Quantity | None:
        if self.date_order:
            return read_date(text, self.date_order, self.last_year)
        day_first, month_first = read_date(text, "DMY", self.last_year), read_date(text, "MDY", self.last_year)
        if day_first and month_first and day_first != month_first:
            raise _unknown_order(column, text, ["DMY", "MDY"])
        return day_first or month_first

    def _read_amount(self, amount: Amount, text: str, column: str) -> Quantity | None:
        if amount.symbol not in ("", self.symbol):
            before = f"its unit was {self.symbol!r}" if self.symbol else "it had no unit"
            raise ValueError(f"Column {column!r} holds {text!r}, but at fit time {before}.")
        if self.decimal is None and len(set(amount.values.values())) > 1:
            choices = " or ".join(override_for(column, {"decimal": mark}) for mark in amount.values)
            raise ValueError(
                f"Column {column!r} holds numbers as text, and {text!r} needs a guess. Give its mark: {choices}."
            )
        value = amount.values.get(self.decimal or next(iter(amount.values)))
        return None if value is None else (value, "numbers")


PLAIN = Notation()


def is_date(text: str) -> bool:
    return len(text) < 100 and any(map(str.isdigit, text)) and any(read_date(text, order) for order in DATE_ORDERS)


def override_for(column: str, override: Any) -> str:
    return f"TableEncoder({{{column!r}: {override!r}}})"


def unreadable(column: str, strays: list[Label], expected: str) -> ValueError:
    """It offers an override only if that is short enough to list them all."""
    listed = f", or have them count as missing: {override_for(column, {'missing': strays})}" * (len(strays) <= 100)
    more = f" and {len(strays) - 3} more" * (len(strays) > 3)
    return ValueError(
        f"Column {column!r} should hold {expected}, but as text it holds {strays[:3]}{more}. Correct them{listed}."
    )


def _unknown_order(column: str, text: str, orders: list[DateOrder]) -> ValueError:
    choices = " or ".join(override_for(column, {"date_order": order}) for order in orders)
    return ValueError(
        f"Column {column!r} holds dates as text, and nothing at fit time settled the order of day and month in "
        f"{text!r}. Give it: {choices}."
    )
