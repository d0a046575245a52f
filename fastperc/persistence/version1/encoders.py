"""The encoders of format 1."""

from typing import Any

RULES = {"Scaled": "continuous", "OneHot": "onehot", "Ordered": "ordered", "Binned": "binned"}
# What its rules did without saying so: they read text as it stood, and knew neither cycles nor outliers.
NOTATION = {"decimal": None, "date_order": None, "symbol": "", "last_year": 2049}
IMPLIED: dict[str, dict[str, Any]] = {
    "continuous": NOTATION | {"extremes": None, "cycles": [], "flags_far": False},
    "binned": NOTATION,
    "onehot": {"ignore_case": False},
    "ordered": {"ignore_case": False},
}


def _scale(record: dict[str, Any]) -> dict[str, Any]:
    return {name: record[name] for name in ("low", "high", "knee")}


def _rule(record: dict[str, Any]) -> dict[str, Any]:
    kind = RULES[record.pop("record")]
    rule = {"kind": kind, **record, **IMPLIED[kind]}
    return rule | _scale(rule.pop("scale")) if "scale" in rule else rule


def _plan(record: dict[str, Any]) -> dict[str, Any]:
    rule = record["rule"] and _rule(record["rule"])
    return {"rule": rule, "flagged": record["flagged"], "note": record["note"], "placeholders": []}


def _entries(parameters: dict[str, Any], attributes: dict[str, Any], columns: list[Any]) -> dict[str, Any]:
    return attributes | {"columns": columns, "feature_range": tuple(parameters["feature_range"])}


def _table(parameters: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    return _entries(parameters, attributes, [_plan(record) for record in attributes.pop("plans")])


def _thermometer(parameters: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    return _entries(parameters, attributes, [_rule(record) for record in attributes.pop("rules")])


def _log_scaler(parameters: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    pairs = zip(attributes.pop("scales"), attributes.pop("units"), strict=True)
    return _entries(parameters, attributes, [_scale(record) | NOTATION | {"unit": unit} for record, unit in pairs])


MIGRATIONS = {"TableEncoder": _table, "ThermometerEncoder": _thermometer, "LogScaler": _log_scaler}
