"""Which values are the same category."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastperc.encoding.cells import Label, to_quantity

MISSING = -1
INVISIBLE = "\0\u00ad\u200b\u2060\ufeff"
_INVISIBLE = re.compile(f"[{INVISIBLE}]")
_ANSWERS = {"y", "n"}, {"t", "f"}, {"m", "f"}
_SLIP_SHARE = 0.1  # a spelling that is rarer than this, among those of a category, is a slip


@dataclass
class Vocabulary:
    """Finds a value among the levels of a column.

    The number 2 and the text "2" match, because a CSV reader gives either, depending on the other rows. So do a
    fraction and its rounding to float32, and with `ignore_case` two texts that `fold` alike.
    """

    levels: Sequence[Label]
    ignore_case: bool

    def __post_init__(self) -> None:
        self.unknown = len(self.levels)
        self._exact: dict[Label, int] = {level: position for position, level in enumerate(self.levels)}
        texts = {level: position for level, position in self._exact.items() if isinstance(level, str)}
        self._folded = {fold(text): position for text, position in texts.items()} if self.ignore_case else None
        self._spelled = {number: at for text, at in texts.items() if (number := _number_in(text)) is not None}
        self._rounded = {_as_float32(level): at for level, at in self._exact.items() if isinstance(level, float)}

    def position(self, label: Label | None) -> int:
        """That of the level, or `unknown`, or `MISSING`."""
        if label is None:
            return MISSING
        if label in self._exact:
            return self._exact[label]
        if not isinstance(label, str):
            nearest = self._rounded.get(_as_float32(label), self.unknown) if isinstance(label, float) else self.unknown
            return self._spelled.get(label, nearest)
        if self._folded is not None and (folded := fold(label)) in self._folded:
            return self._folded[folded]
        number = _number_in(label)
        return self.unknown if number is None else self._exact.get(number, self.unknown)

    def positions(self, labels: Sequence[Label | None]) -> np.ndarray:
        return np.array([self.position(label) for label in labels], np.intp)


def fold(text: str) -> str:
    """Without what typing and copying change: case, width, the coding of accents, spacing and a final full stop."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).casefold()
    return " ".join(plain.split()).removesuffix(".") or text


def fold_label(label: Label) -> Label:
    return fold(label) if isinstance(label, str) else label


def case_has_meaning(levels: Sequence[Label], counts: np.ndarray, groups: dict[Label, list[int]]) -> bool:
    """Whether codes that differ in case alone are both in regular use, such as a and A, mW and MW, or Aa and AA."""
    if any(answers <= groups.keys() and len(groups) <= 3 for answers in _ANSWERS):
        return False
    for folded, positions in groups.items():
        if isinstance(folded, str) and len(folded) <= 2 and len(positions) > 1:
            usual = [str(levels[at]) for at in positions if counts[at] >= _SLIP_SHARE * counts[positions].sum()]
            is_code = len(folded) == 1 or len(groups) == 1 or any(re.fullmatch("[a-z][A-Z]", text) for text in usual)
            if is_code and len({text.removesuffix(".") for text in usual}) > 1:
                return True
    return False


def _number_in(text: str) -> float | None:
    """The number or the date that a text spells. A long code keeps the digits that a float would lose."""
    if (quantity := to_quantity(text)) is None:
        return None
    return int(text) if 2**53 <= abs(quantity[0]) < np.inf and text.lstrip("+-").isdecimal() else quantity[0]


def _as_float32(number: float) -> float:
    return float(np.float32(number)) if abs(number) < 1e38 else number
