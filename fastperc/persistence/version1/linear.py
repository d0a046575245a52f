"""The widest margin, least squares and gradient descent of format 1."""

from typing import Any


def _as_they_are(_: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    return attributes


MIGRATIONS = dict.fromkeys(["GradientDescentClassifier", "LeastSquaresClassifier", "MaxMarginClassifier"], _as_they_are)
