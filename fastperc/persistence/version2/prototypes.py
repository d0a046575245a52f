"""The RBF networks of format 2, whose scaler only multiplied."""

from typing import Any

from fastperc.persistence.version2.network import scaler_entries


def _rbf(_: Any, entries: dict[str, Any]) -> dict[str, Any]:
    return entries | scaler_entries("scaler", 0 * entries["scale"], entries["scale"])


MIGRATIONS = {"RBFClassifier": _rbf, "RBFRegressor": _rbf}
