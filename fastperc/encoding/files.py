"""Fitted rules as the plain values of a model file. The quoted names are part of the format."""

from typing import Any

from fastperc.encoding.rules import Binned, OneHot, Ordered, Rule, Scaled
from fastperc.encoding.scale import Scale
from fastperc.runtime.saved import Saved


def scale_to_file(scale: Scale) -> dict[str, Any]:
    return {"low": scale.low, "high": scale.high, "knee": scale.knee}


def scale_from_file(entry: dict[str, Any]) -> Scale:
    return Scale(entry["low"], entry["high"], entry["knee"])


def rule_to_file(rule: Rule) -> dict[str, Any]:
    match rule:
        case Scaled(scale, fill, unit):
            return {"kind": "continuous", **scale_to_file(scale), "fill": fill, "unit": unit}
        case OneHot(levels, other):
            return {"kind": "onehot", "levels": levels, "other": other}
        case Ordered(levels, cuts, fill):
            return {"kind": "ordered", "levels": levels, "cuts": cuts, "fill": fill}
        case Binned(edges, medians, fill, unit):
            return {"kind": "binned", "edges": edges, "medians": medians, "fill": fill, "unit": unit}


def rule_from_file(entry: dict[str, Any]) -> Rule:
    match entry:
        case {"kind": "continuous", "fill": fill, "unit": unit}:
            return Scaled(scale_from_file(entry), fill, unit)
        case {"kind": "onehot", "levels": levels, "other": other}:
            return OneHot(levels, other)
        case {"kind": "ordered", "levels": levels, "cuts": cuts, "fill": fill}:
            return Ordered(levels, cuts, fill)
        case {"kind": "binned", "edges": edges, "medians": medians, "fill": fill, "unit": unit}:
            return Binned(edges, medians, fill, unit)
    raise ValueError(f"unknown or incomplete rule {str(entry)[:80]}")


def columns_from_file(saved: Saved, n_columns: int) -> list[dict[str, Any]]:
    columns = saved.value("columns", list)
    if len(columns) != n_columns:
        raise ValueError(f"columns should have an entry for each of {n_columns} columns")
    return columns
