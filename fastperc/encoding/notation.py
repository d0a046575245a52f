"""How a column spells its numbers or dates as text. It is settled at fit time, so no cell depends on its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fastperc.encoding.amounts import Amount, DecimalMark, read_amount
from fastperc.encoding.cells import Label, Quantity, to_quantity
from fastperc.encoding.dates import DATE_ORDERS, LAST_YEAR, DateOrder, days_in, last_year_of, possible_orders, read_date


@dataclass(frozen=True)
class Notation:
    """What is None was not settled by the training data. A later cell that depends on it is refused."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    symbol: str = ""  # the unit or the currency, which a cell may leave out
    last_year: int = LAST_YEAR  # the latest that two digits stand for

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
        # A comma is never taken for the decimal mark unasked: "1,5" may as well be a list.
        shows_a_point = any(list(amount.values) == ["."] for amount in amounts.values())
        return replace(self, decimal=self.decimal or ("." if shows_a_point else None), symbol=next(iter(symbols), ""))

    def _settled_by_dates(self, texts: list[str], column: str) -> "Notation":
        days = days_in(texts)
        orders = [self.date_order] if self.date_order else possible_orders(days)
        if len(orders) > 1 and "YMD" in orders:
            raise _unknown_order(column, texts[0], orders)
        last_year = last_year_of(days, orders[0] if orders else "DMY")
        return replace(self, date_order=orders[0] if len(orders) == 1 else None, last_year=last_year)

    def read(self, label: Label, column: str) -> Quantity:
        """What a cell is or spells."""
        quantity = to_quantity(label)
        groups_by_points = self.decimal == "," and isinstance(label, str) and "." in label
        if quantity and not (groups_by_points and quantity[1] == "numbers"):
            return quantity
        text = str(label)
        if amount := read_amount(text):
            return self._read_amount(amount, text, column), "numbers"
        if quantity := self._read_date(text, column):
            return quantity
        in_order = f" in the order {self.date_order}" if self.date_order else ""
        raise ValueError(
            f"Column {column!r} must hold numbers or dates{in_order}, but as text it holds {text!r}. Correct that, or "
            f"if it stands for a missing value say so: {override_for(column, {'missing': [text]})}."
        )

    def _read_date(self, text: str, column: str) -> Quantity | None:
        if self.date_order:
            return read_date(text, self.date_order, self.last_year)
        day_first, month_first = read_date(text, "DMY", self.last_year), read_date(text, "MDY", self.last_year)
        if day_first and month_first and day_first != month_first:
            raise _unknown_order(column, text, ["DMY", "MDY"])
        return day_first or month_first

    def _read_amount(self, amount: Amount, text: str, column: str) -> float:
        if amount.symbol not in ("", self.symbol):
            before = f"its unit was {self.symbol!r}" if self.symbol else "it had no unit"
            raise ValueError(f"Column {column!r} holds {text!r}, but at fit time {before}.")
        value = amount.values.get(self.decimal or ".")
        if value is None or (self.decimal is None and amount.values.get(",", value) != value):
            choices = " or ".join(override_for(column, {"decimal": mark}) for mark in amount.values)
            now = f"has another decimal mark than {self.decimal!r}" if self.decimal else "needs a guess"
            raise ValueError(
                f"Column {column!r} holds numbers as text, and {text!r} {now}. Give the column's mark: {choices}."
            )
        return value


PLAIN = Notation()


def is_date(text: str) -> bool:
    return len(text) < 70 and any(map(str.isdigit, text)) and any(read_date(text, order) for order in DATE_ORDERS)


def override_for(column: str, override: Any) -> str:
    return f"TableEncoder({{{column!r}: {override!r}}})"


def _unknown_order(column: str, text: str, orders: list[DateOrder]) -> ValueError:
    choices = " or ".join(override_for(column, {"date_order": order}) for order in orders)
    return ValueError(
        f"Column {column!r} holds dates as text, and nothing at fit time settled the order of day and month in "
        f"{text!r}. Give it: {choices}."
    )
