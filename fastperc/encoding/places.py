"""The rules for table networks. Their inputs are places in tables that the network learns."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Literal
from zlib import crc32

import numpy as np

from fastperc.encoding.cells import Label, Unit
from fastperc.encoding.columns import Column
from fastperc.encoding.cycles import Wave
from fastperc.encoding.notation import PLAIN, Notation
from fastperc.encoding.rules import CategoryRule, NumberRule, by_level, increases

NOWHERE = -(2.0**25)  # still negative once the start of its table is added
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts without spaces, in which each character is a word
_WORD = re.compile(rf"[^\W{UNSPACED}]+|\S")


@dataclass(frozen=True)
class Knots:
    """The rank of a number, or of a wave of it, among rising `values`. It is level beyond them."""

    values: list[float]
    fill: float  # the rank of a missing one
    wave: Wave | None = None

    def __post_init__(self) -> None:
        if len(self.values) < 2 or not increases(self.values):
            raise ValueError(f"There must be two or more knots, which rise: {self}.")

    @property
    def suffix(self) -> str:
        return f":{self.wave.function}({self.wave.cycle})" if self.wave else ""


@dataclass(frozen=True)
class Ranked(NumberRule):
    """A rank for each of `curves`. If there are `codes`, then also which of them the value is, from 1, or else 0."""

    curves: list[Knots]
    codes: list[float]
    unit: Unit
    notation: Notation = PLAIN
    _edges: list[float] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # After a first edge, two enclose each code. A fraction must stay between them if it is rounded to float32.
        codes = np.array(self.codes, float)
        room = np.minimum(np.diff(codes, prepend=-np.inf), np.diff(codes, append=np.inf)) / 4
        margins = np.minimum(abs(codes) * 2.0**-23 * (codes % 1 > 0), room)
        edges = np.column_stack([codes - margins, np.nextafter(codes + margins + 1e-300, np.inf)])
        object.__setattr__(self, "_edges", [*(codes[:1] - 1 - abs(codes[:1]) / 2).tolist(), *edges.ravel().tolist()])

    def suffixes(self) -> list[str]:
        return [curve.suffix for curve in self.curves] + [":code"] * bool(self.codes)

    def inputs(self, values: Any, xp: Any) -> list[Any]:
        missing = xp.isnan(values)
        inputs = [
            xp.where(missing, curve.fill, xp.rank(curve.wave.apply(values, xp) if curve.wave else values, curve.values))
            for curve in self.curves
        ]
        if self.codes:
            half = xp.rank(values, self._edges) / 2
            number = xp.floor(half + 0.5)
            inputs.append(xp.where(half >= number, 0.0, number))
        return inputs


@dataclass(frozen=True)
class Numbered(CategoryRule):
    """The number of a category, for a lamp of its own, for a vector, or for a curve along ordered levels.

    Vectors count from 1, since all other categories share the first. A curve has `n_knots`, and the rest get `fill`.
    """

    form: Literal["lamps", "vectors", "curve"]
    n_knots: int = 0
    fill: float = 0.0

    def suffixes(self) -> list[str]:
        return [""]

    def inputs(self, positions: np.ndarray) -> np.ndarray:
        is_known = (positions >= 0) & (positions < len(self.levels))
        if self.form == "curve":
            places = np.where(is_known, positions * ((self.n_knots - 1) / (len(self.levels) - 1)), self.fill)
        elif self.form == "vectors":
            places = np.where(is_known, positions + 1, 0)
        else:
            places = np.where(is_known, positions, NOWHERE)
        return places.astype(np.float32)[:, None]


def hashed_words(label: Label | None) -> list[int]:
    """Of the words and signs of a text, and of each pair of neighbours."""
    text = "" if label is None else unicodedata.normalize("NFKC", str(label)).casefold()
    words = [word.encode(errors="replace") for word in _WORD.findall(text)]
    singles = list(map(crc32, words))
    return list({*singles, *map(crc32, words[1:], [~single for single in singles])})


@dataclass(frozen=True)
class Words:
    """The buckets of a text's words and pairs, padded to `size`. Of more, the least hashes are a fair sample."""

    n_buckets: int
    size: int

    def suffixes(self) -> list[str]:
        return [f":word {number}" for number in range(self.size)]

    def of_labels(self, labels: list[Label | None]) -> np.ndarray:
        """(labels, size)"""
        inputs = np.full((len(labels), self.size), NOWHERE, np.float32)
        for row, label in zip(inputs, labels, strict=True):
            hashes = sorted(hashed_words(label))[: self.size]
            row[: len(hashes)] = [each % self.n_buckets for each in hashes]
        return inputs

    def encode(self, column: Column) -> np.ndarray:
        return by_level(self.of_labels, column)
