"""From a number to an input, through a chain of simple maps. `xp` is NumPy, or a module like `scalars`."""

from dataclasses import dataclass, field
from math import isfinite
from typing import Any

import numpy as np

from fastperc.data.gaps import mapped
from fastperc.encoding.cells import LARGEST
from fastperc.encoding.cycles import Wave
from fastperc.encoding.min_max import MinMax


@dataclass(frozen=True)
class Pieces:
    """A piecewise linear map: the sum of `(clip(value, low, high) - anchor) * slope`."""

    pieces: list[list[float]]  # each holds low, high, anchor and slope
    _rows: list[Any] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not self.pieces or not all(
            low <= high and isfinite(anchor) and isfinite(slope) for low, high, anchor, slope in self.pieces
        ):
            raise ValueError(f"Each piece needs bounds in order, and a finite anchor and slope: {self.pieces}.")
        object.__setattr__(self, "_rows", [(0, *piece) for piece in self.pieces])

    def apply(self, values: Any, xp: Any = np) -> Any:
        return xp.clip(mapped(values, self._rows, xp), -LARGEST, LARGEST)


Map = MinMax | Pieces | Wave


@dataclass(frozen=True)
class Curve:
    suffix: str  # of the input's name
    maps: list[Map]  # each takes what the one before it gives
    fill: float  # the input for a missing value

    def __post_init__(self) -> None:
        if not 0 <= self.fill <= 1:
            raise ValueError(f"The input for a missing value must lie between 0 and 1: {self}.")
