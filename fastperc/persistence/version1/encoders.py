"""The encoders of format 1."""

from typing import Any

RULES = {"Scaled": "continuous", "OneHot": "onehot", "Ordered": "ordered", "Binned": "binned"}


def _scale(record: dict[str, Any]) -> dict[str, Any]:
    return {name: record[name] for name in ("low", "high", "knee")}


def _rule(record: dict[str, Any]) -> dict[str, Any]:
    rule = {"kind": RULES[record.pop("record")], **record}
    return rule | _scale(rule.pop("scale")) if "scale" in rule else rule


def _table(_: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    plans = attributes.pop("plans")
    columns = [{"rule": p["rule"] and _rule(p["rule"]), "flagged": p["flagged"], "note": p["note"]} for p in plans]
    return attributes | {"columns": columns}


def _thermometer(_: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    columns = [_rule(record) for record in attributes.pop("rules")]
    return attributes | {"columns": columns}


def _log_scaler(_: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    pairs = zip(attributes.pop("scales"), attributes.pop("units"), strict=True)
    return attributes | {"columns": [_scale(record) | {"unit": unit} for record, unit in pairs]}


MIGRATIONS = {"TableEncoder": _table, "ThermometerEncoder": _thermometer, "LogScaler": _log_scaler}
