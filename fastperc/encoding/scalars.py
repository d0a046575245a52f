"""NumPy's functions for one Python float, on which they take a tenth of the time.

The formulas of the rules take their functions from an argument `xp`: NumPy for a column, this module for a record.
They use nothing but these functions and Python's operators, so an exporter can trace them as well.
"""

from math import cos, isnan, log, sin

__all__ = ["clip", "cos", "isnan", "log", "sin", "where"]


def clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


def where(condition: bool, chosen: float, otherwise: float) -> float:
    return chosen if condition else otherwise
