"""Numbers as people write them: with a unit or a currency, in groups of digits, negative in brackets."""

import re
from typing import Literal, NamedTuple

from fastperc.encoding.dates import MONTH

DecimalMark = Literal[".", ","]

_CURRENCY = (
    r"[A-Z]{0,2}[$¢£¥₠-₿]|Rs\.?|kr\.?|"
    r"(?i:USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR)|"
    r"[A-Z]{3}(?= \d[\d.,]*[.,]\d\d$)"  # without cents, other capitals are more likely those of "SKU 1234"
)
_UNIT = rf"(?!(?i:{MONTH}|[ap]m)\b)(?:[$¢£¥₠-₿%‰°]|[^\W\d_])(?:[$°/²³]|[^\W\d_]){{0,11}}(?:(?<=m)[23])?\.?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?(?P<inner_sign>[-+]?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)"
    rf"(?P<last_sign>-?)(?!(?:st|nd|rd|th)$)(?P<space> ?)(?P<after>{_UNIT})?"
)
_DIGITS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(r"(\d*|[1-9]\d?\d?([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d+)?"),
    ",": re.compile(r"(\d*|[1-9]\d?\d?([.' ]\d{3})+)(,\d+)?"),
}
_AS_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
# Full-width forms, typographic minus signs and apostrophes, and narrow or unbreakable spaces.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2212\u2013\u2019\u00a0\u2009\u202f", "--'   "
)


class Amount(NamedTuple):
    symbol: str  # of the unit or the currency, or ""
    values: dict[DecimalMark, float]  # for each decimal mark under which the digits are a number
    is_spaced: bool  # a space parts it from the unit
    is_whole: bool  # just digits


def read_amount(text: str) -> Amount | None:
    text = text if text.isascii() else text.translate(_TO_ASCII)
    in_brackets = text.startswith("(") and text.endswith(")")
    found = _AMOUNT.fullmatch(text[1:-1] if in_brackets else text)
    if found is None:
        return None
    digits, signs = found["digits"], "-" * in_brackets + found["sign"] + found["inner_sign"] + found["last_sign"]
    values = {
        mark: float(signs[:1] + digits.translate(_AS_PYTHON[mark]))
        for mark, pattern in _DIGITS.items()
        if pattern.fullmatch(digits)
    }
    if len(signs) > 1 or not values:
        return None
    symbol = (found["before"] or "") + (found["after"] or "")
    return Amount(_unified(symbol), values, bool(found["space"] or found["before"]), digits.isdigit())


def _unified(symbol: str) -> str:
    """Whatever its case, and in the singular. Only a first m keeps its case, which tells milli from mega."""
    symbol = symbol.removesuffix(".")
    symbol = ("M" if symbol[:1] == "M" and len(symbol) < 4 else symbol[:1].lower()) + symbol[1:].lower()
    return symbol.removesuffix("s") if len(symbol) > 2 and symbol.isalpha() else symbol
