"""Telling from its name and its values what a column is."""

import re

import numpy as np

from fastperc.encoding.cells import to_quantity
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.scale import Scale

# Up to this many distinct values are believable as categories, whatever they look like.
FEW_LEVELS = 10
_IDENTIFIER_SHARE = 0.9
# A normal distribution has 3, a Laplace distribution 6, an exponential one 9.
_HEAVY_KURTOSIS = 8

_IDENTIFIER_NAME = re.compile(r"(.* )?(id|uuid|guid)|id .*|index|key|row( ?(nr|num|number))?|unnamed 0|")
_PADDED_CODE = re.compile(r"0\d+")
_FORMATTED_NUMBER = re.compile(r"[-+(]?[$€£¥]?\s?[-+.,]?\d[\d.,'\s]*[%$€£¥)]?")
_FORMATTED_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?")
_PLACEHOLDER = re.compile(r"#?n/?a|<na>|nan|nat|null|none|missing|unknown|-?inf|[-?.]+", re.IGNORECASE)


def interpret(column: Column) -> Column:
    """Text that spells numbers or dates becomes those; text that nearly does is refused; the rest stays as it is."""
    if isinstance(column, Numbers):
        return column.as_numbers()
    if column.categorical or _is_padded_code(column):
        return column
    unreadable = [str(level) for level in column.levels if to_quantity(level) is None]
    if not unreadable:
        return column.as_numbers()

    words = [text for text in unreadable if not (_FORMATTED_NUMBER.fullmatch(text) or _FORMATTED_DATE.fullmatch(text))]
    n_numeric = len(column.levels) - len(words)
    if n_numeric > max(FEW_LEVELS, len(words)) or (n_numeric and all(map(_PLACEHOLDER.fullmatch, words))):
        raise ValueError(
            f"Column {column.name!r} seems to hold numbers or dates as text, but {unreadable[:3]} cannot be read as "
            "such. Convert or drop the column, or give it a categorical dtype if these are categories."
        )
    return column


def is_identifier(column: Column) -> bool:
    """Nearly every row has its own value.

    Whole numbers also need the name of an identifier: by its values alone a year or a price looks just the same.
    """
    if isinstance(column, Labels):
        n_distinct = len(column.levels)
    elif column.unit == "numbers" and _IDENTIFIER_NAME.fullmatch(_words(column.name)):
        values = column.present()
        n_distinct = 0 if (values % 1).any() else len(np.unique(values))
    else:
        return False
    return n_distinct >= max(FEW_LEVELS, _IDENTIFIER_SHARE * np.count_nonzero(~column.missing()))


def has_heavy_tail(values: np.ndarray) -> bool:
    """A few far values squeeze the rest together, and a log relieves that. The values are not all equal."""
    kurtosis = _kurtosis(values, log=False)
    # The margin keeps rounding from deciding for two-valued columns, which a log leaves as they are.
    return kurtosis > _HEAVY_KURTOSIS and _kurtosis(values, log=True) < 0.99 * kurtosis


def _kurtosis(values: np.ndarray, *, log: bool) -> float:
    shares = Scale.fit(values, log=log).apply(values)
    squares = np.square(shares - shares.mean())
    return float(np.square(squares).mean() / squares.mean() ** 2) if squares.any() else np.inf


def _is_padded_code(labels: Labels) -> bool:
    """Digits alone, some with a leading zero, as in postcodes."""
    return all(isinstance(level, str) and level.isdigit() for level in labels.levels) and any(
        _PADDED_CODE.fullmatch(str(level)) for level in labels.levels
    )


def _words(name: str) -> str:
    """`PassengerId` and `passenger_id` both give "passenger id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
