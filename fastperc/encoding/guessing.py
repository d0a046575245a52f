"""Telling from its name and its values what a column is."""

import re

import numpy as np

from fastperc.encoding.amounts import Amount, read_amount
from fastperc.encoding.cells import Label, are_long_codes, to_quantity
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.dates import MONTH
from fastperc.encoding.notation import is_date, override_for

# Up to this many distinct values are believable as categories, whatever they look like.
FEW_LEVELS = 10
_IDENTIFIER_SHARE = 0.9

_IDENTIFIER_NAME = re.compile(r"(.* )?(id|uuid|guid)|id .*|index|key|row( ?(nr|num|number))?|unnamed 0|")
_PADDED_CODE = re.compile(r"0\d+")
_FORMATTED_NUMBER = re.compile(r"[-+(]?[$€£¥]?\s?[-+.,]?\d[\d.,'\s]*[%$€£¥)]?")
_FORMATTED_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?")
# Dates that cannot be read: without a year, in another language, by the week, or in a zone such as "EST".
_VAGUE_DATE = re.compile(
    rf"\d\d?[-. ]+{MONTH}|{MONTH}[-.' ]+\d\d?|(\d\d?[-. ]+)?[^\W\d]{{3,9}}[-. ]+(19|20)\d\d|\d{{4}}-?W\d\d|"
    rf".{{0,14}}{MONTH}.{{0,15}}\d:\d\d.{{0,20}}",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"#?n/?a|<na>|nan|nat|null|none|missing|unknown|-?inf(inity)?|[-?.]+|#[\w/]+[!?]", re.IGNORECASE
)


def interpret(column: Column) -> Column:
    """Text that spells numbers or dates becomes those; text that nearly does is refused; the rest stays as it is."""
    if isinstance(column, Numbers):
        return column.as_numbers()
    levels = column.levels
    if column.categorical or _is_padded_code(column) or _is_long_code(column):
        return column
    # A sample spares a column of names or free text the search through all of them.
    if len(levels) > 1000 and len(_words_among(sample := levels[:: len(levels) // 200])) > 0.75 * len(sample):
        return column
    words = _words_among(levels)
    if not words:
        try:
            return column.fit_numbers()
        except ValueError as error:
            raise ValueError(f"{error} For categories: {override_for(column.name, 'onehot')}.") from None
    n_numeric = len(levels) - len(words)
    is_mostly_numeric = n_numeric > len(words) and (n_numeric > FEW_LEVELS or is_identifier(column))
    if is_mostly_numeric or (n_numeric and all(map(_PLACEHOLDER.fullmatch, words))):
        raise ValueError(
            f"Column {column.name!r} seems to hold numbers or dates as text, but {words[:3]} cannot be read as such. "
            f"Correct them, or say that they are missing values, {override_for(column.name, {'missing': words[:3]})}, "
            f"or that these are categories, {override_for(column.name, 'onehot')}."
        )
    return column


def _words_among(levels: list[Label]) -> list[str]:
    """The levels that do not look like numbers or dates."""
    texts = [str(level) for level in levels if to_quantity(level) is None]
    amounts = {text: amount for text in texts if (amount := read_amount(text))}
    if _are_measures(list(amounts.values()), n_plain=len(levels) - len(texts)):
        texts = [text for text in texts if text not in amounts]
    words = [
        text
        for text in texts
        if not (_FORMATTED_NUMBER.fullmatch(text) or _FORMATTED_DATE.fullmatch(text) or is_date(text))
    ]
    vague = set(filter(_VAGUE_DATE.fullmatch, words))
    return [word for word in words if word not in vague] if len(vague) > FEW_LEVELS else words


def _are_measures(amounts: list[Amount], n_plain: int) -> bool:
    """Unlike codes that start with a number: 4WD, the seat 12A, or a choice among "1 day" and "1 week"."""
    if any(not amount.is_whole or not amount.symbol.isalpha() for amount in amounts):
        return True
    symbols, is_many = {amount.symbol for amount in amounts}, len(amounts) > FEW_LEVELS
    if len(symbols) == 1 and not n_plain:
        return is_many or amounts[0].is_spaced
    return is_many and len(symbols) <= FEW_LEVELS and any(amount.is_spaced or amount.symbol[1:] for amount in amounts)


def check_separator(names: list[str]) -> None:
    """A file that was read with the wrong separator is one column, named by its whole header."""
    if len(names) == 1 and (separator := re.search(r"([;\t|]).*\1", names[0])):
        raise ValueError(f"X has just the column {names[0]!r}. Read its file with the separator {separator[1]!r}.")


def is_identifier(column: Column) -> bool:
    """Nearly every row has its own value.

    Whole numbers also need the name of an identifier: by its values alone a year or a price looks just the same.
    """
    if isinstance(column, Labels):
        n_distinct = len(column.levels)
    elif column.unit == "numbers" and _IDENTIFIER_NAME.fullmatch(_name_parts(column.name)):
        values = column.present()
        n_distinct = 0 if (values % 1).any() else len(np.unique(values))
    else:
        return False
    return n_distinct >= max(FEW_LEVELS, _IDENTIFIER_SHARE * np.count_nonzero(~column.missing()))


def _is_padded_code(labels: Labels) -> bool:
    """Digits alone, some with a leading zero, as in postcodes."""
    return all(isinstance(level, str) and level.isdigit() for level in labels.levels) and any(
        _PADDED_CODE.fullmatch(str(level)) for level in labels.levels
    )


def _is_long_code(labels: Labels) -> bool:
    if not all(isinstance(level, int) or (isinstance(level, str) and level.isdecimal()) for level in labels.levels):
        return False
    return are_long_codes(min(map(int, labels.levels)), max(map(int, labels.levels)))


def _name_parts(name: str) -> str:
    """`PassengerId` and `passenger_id` both give "passenger id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
