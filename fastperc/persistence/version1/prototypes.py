"""The prototype models of format 1. The attributes of the RBF networks are the entries of format 2."""

from typing import Any

import numpy as np


def _competitive(_: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    return attributes | {"wins": np.asarray(attributes["wins"], np.float64), "weight_unit": 1.0}


def _kohonen(_: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """The positions tell the grid that was fitted; the parameters may have been set since."""
    entries = dict(attributes)
    down, across = np.asarray(entries.pop("positions")).T
    n_rows = np.unique(down).size
    return entries | {"grid_rows": n_rows, "topology": "hexagonal" if (across % 1).any() else "rectangular"}


MIGRATIONS = {
    "CompetitiveLearning": _competitive,
    "KohonenMap": _kohonen,
    **dict.fromkeys(["RBFClassifier", "RBFRegressor"], lambda _, attributes: attributes),
}
