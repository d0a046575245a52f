"""The widest margin, least squares and gradient descent of format 1, whose penalty was in the units of X."""

from functools import partial
from typing import Any

import numpy as np


def _with_penalty(name: str, parameters: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    return attributes | {name: float(parameters[name]), "scale": np.ones(attributes["coef"].shape[-1])}


def _descent(parameters: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    return _with_penalty("alpha", parameters, attributes) | {"loss": parameters["loss"]}


MIGRATIONS = {
    "GradientDescentClassifier": _descent,
    "LeastSquaresClassifier": partial(_with_penalty, "alpha"),
    "MaxMarginClassifier": partial(_with_penalty, "C"),
}
