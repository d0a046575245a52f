"""Telling from its name and its values what a column is."""

import re
from collections import Counter

import numpy as np

from fastperc.encoding.amounts import read_amount
from fastperc.encoding.cells import Label, are_long_codes, to_quantity
from fastperc.encoding.columns import Column, Labels, Numbers
from fastperc.encoding.notation import is_date, override_for, unreadable

# Up to this many distinct values are believable as categories, whatever they look like.
FEW_LEVELS = 10
_IDENTIFIER_SHARE = 0.9
_IDENTIFIER_NAME = re.compile(r"(.* )?(id|uuid|guid)|id .*|index|key|row( ?(nr|num|number))?|unnamed 0|")


def interpret(column: Column) -> Column:
    """Text becomes numbers in one unit, or dates, if all of it spells them. With a few slips among many it is refused.

    Any other text stays as it is.
    """
    if isinstance(column, Numbers):
        return column.as_numbers()
    levels = column.levels
    # A sample spares a column of names or free text the search through all of them.
    sample = levels[:: 1 + len(levels) // 200]
    if column.categorical or len(strays := _strays(sample)) > len(sample) / 2 or _are_codes(levels):
        return column
    strays = strays if len(sample) == len(levels) else _strays(levels)
    if not strays:
        return column.fit_numbers()
    # Slips are few: 3 among 10 values, or 100 among 10,000. Codes of which some have letters are not.
    if len(levels) - len(strays) < max(FEW_LEVELS, len(strays) ** 2):
        return column
    raise ValueError(
        f"{unreadable(column.name, strays, 'numbers in one unit, or dates')} "
        f"If the column holds categories: {override_for(column.name, 'onehot')}."
    )


def _strays(levels: list[Label]) -> list[Label]:
    """The levels that are not of the commonest kind of number or date. Zero is the same in any unit."""
    kinds = list(map(_kind, levels))
    counts = Counter(kind for kind in kinds if kind is not None)
    usual = max(counts, key=counts.__getitem__, default="")
    return [
        level
        for level, kind in zip(levels, kinds, strict=True)
        if kind != usual and to_quantity(level) != (0, "numbers")
    ]


def _kind(level: Label) -> str | None:
    """The symbol of a number's unit, which may be empty, or "dates" for a date or a time."""
    if quantity := to_quantity(level):
        return "" if quantity[1] == "numbers" else "dates"
    if amount := read_amount(str(level)):
        return amount.symbol
    return "dates" if is_date(str(level)) else None


def _are_codes(levels: list[Label]) -> bool:
    """Whole numbers that count nothing: padded like postcodes, a few like 4G and 5G, or too long for a float."""
    amounts = []
    for level in levels:
        if amount := read_amount(str(level)):
            if not amount.is_whole:
                return False
            amounts.append((str(level), amount))
    if len(amounts) > len(levels) / 2 and any(re.match(r"0\d", text) for text, _ in amounts):
        return True
    if len(amounts) < len(levels):
        return False
    if all(text.removeprefix("-").isdecimal() for text, _ in amounts):
        return are_long_codes(min(map(int, levels)), max(map(int, levels)))
    return len(levels) <= FEW_LEVELS and all(amount.symbol.isalpha() and not amount.is_spaced for _, amount in amounts)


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


def _name_parts(name: str) -> str:
    """`PassengerId` and `passenger_id` both give "passenger id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
