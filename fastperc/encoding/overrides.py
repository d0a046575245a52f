"""What the user says about a column."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fastperc.encoding.cells import Label, to_level
from fastperc.encoding.cycles import PERIODS
from fastperc.encoding.dates import DATE_ORDERS
from fastperc.encoding.notation import PLAIN, Notation
from fastperc.encoding.sources import read_order

_ENCODINGS = "drop", "linear", "log", "onehot", "thermometer"
_OPTIONS = {"case_sensitive": (True, False), "date_order": DATE_ORDERS, "decimal": (".", ",")}
_SETTINGS = "encoding", "cycles", "missing", *_OPTIONS


@dataclass(frozen=True)
class Override:
    """What is None is left to the encoder."""

    encoding: str | list[Label] | None = None
    notation: Notation = PLAIN
    cycles: list[str] | None = None
    case_sensitive: bool | None = None
    missing: list[Label] = field(default_factory=list)


def read_override(column: str, given: Any, *also: str) -> Override:
    """From an encoding, an order of levels, or a dict of settings. `also` are further encodings."""
    settings = given if isinstance(given, Mapping) else {"encoding": given}

    def check(what: str, value: Any, options: tuple) -> None:
        if not any(isinstance(value, type(option)) and value == option for option in options):
            raise ValueError(f"In the override of column {column!r}, {what} must be one of {options}, not {value!r}.")

    for name, value in settings.items():
        check("a setting", name, _SETTINGS)
        if name in _OPTIONS:
            check(name, value, _OPTIONS[name])
    encoding, cycles = settings.get("encoding"), settings.get("cycles")
    if isinstance(encoding, str):
        check("an encoding that is no list of levels", encoding, (*_ENCODINGS, *also))
    elif encoding is not None:
        encoding = read_order(column, encoding)
    if cycles is not None:
        asked = list(PERIODS) * cycles if isinstance(cycles, bool) else _as_list(cycles)
        for cycle in asked:
            check("a cycle", cycle, tuple(PERIODS))
        cycles = list(dict.fromkeys(asked))
        if cycles and encoding not in (None, "linear"):
            raise ValueError(f"In the override of column {column!r}, cycles go only with the encoding 'linear'.")
    levels = (to_level(value, column) for value in _as_list(settings.get("missing", [])))
    missing = [level for level in levels if level is not None]
    notation = Notation(settings.get("decimal"), settings.get("date_order"))
    return Override(encoding, notation, cycles, settings.get("case_sensitive"), missing)


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | set | np.ndarray) else [values]
