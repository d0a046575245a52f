"""NumPy's functions for one Python float, on which they take a tenth of the time.

The formulas of the rules take their functions from an argument `xp`: `arrays` for a column, this module for a record.
They use nothing but these functions and Python's operators, so an exporter can trace them as well.
"""

from bisect import bisect
from math import cos, floor, isnan, log, sin

__all__ = ["clip", "cos", "floor", "isnan", "log", "rank", "sin", "where"]


def clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def rank(value: float, knots: list[float]) -> float:
    """Its place among rising knots: from 0, on a line between two, and level beyond the ends. NaN gives 0."""
    if not knots[0] < value < knots[-1]:
        return len(knots) - 1 if value >= knots[-1] else 0
    low = bisect(knots, value) - 1
    return low + (value / 2 - knots[low] / 2) / (knots[low + 1] / 2 - knots[low] / 2)


def where(condition: bool, chosen: float, otherwise: float) -> float:
    return chosen if condition else otherwise
