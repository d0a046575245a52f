"""Fitted rules as the plain values of a model file. The quoted names are part of the format."""

from typing import Any

from fastperc.encoding.min_max import MinMax
from fastperc.encoding.notation import Notation
from fastperc.encoding.plans import ColumnPlan
from fastperc.encoding.rules import Binary, Binned, Continuous, OneHot, Ordered, Rule


def scale_to_file(scale: MinMax) -> dict[str, Any]:
    return {"low": scale.low, "high": scale.high, "knee": scale.knee}


def scale_from_file(entry: dict[str, Any]) -> MinMax:
    return MinMax(entry["low"], entry["high"], entry["knee"])


def reading_to_file(column: Any) -> dict[str, Any]:
    """The unit and the notation of a column of numbers."""
    text = column.notation
    dates = {"date_order": text.date_order, "last_year": text.last_year}
    return {"unit": column.unit, "decimal": text.decimal, "symbol": text.symbol, **dates}


def reading_from_file(entry: dict[str, Any]) -> tuple[Any, Notation]:
    return entry["unit"], Notation(entry["decimal"], entry["date_order"], entry["symbol"], entry["last_year"])


def rule_to_file(rule: Rule) -> dict[str, Any]:
    match rule:
        case Continuous(scale, fill, extremes=extremes, cycles=cycles, flags_far=flags_far):
            shape = {"fill": fill, "extremes": extremes, "cycles": cycles, "flags_far": flags_far}
            return {"kind": "continuous", **scale_to_file(scale), **shape, **reading_to_file(rule)}
        case Binned(edges, medians, fill):
            return {"kind": "binned", "edges": edges, "medians": medians, "fill": fill, **reading_to_file(rule)}
        case Binary(levels, ignore_case=ignore_case):
            return {"kind": "binary", "levels": levels, "ignore_case": ignore_case}
        case OneHot(levels, other, ignore_case=ignore_case):
            return {"kind": "onehot", "levels": levels, "other": other, "ignore_case": ignore_case}
        case Ordered(levels, cuts, fill, ignore_case=ignore_case):
            return {"kind": "ordered", "levels": levels, "cuts": cuts, "fill": fill, "ignore_case": ignore_case}


def rule_from_file(entry: dict[str, Any]) -> Rule:
    match entry:
        case {"kind": "continuous", "fill": fill, "extremes": extremes, "cycles": cycles, "flags_far": flags_far}:
            return Continuous(scale_from_file(entry), fill, *reading_from_file(entry), extremes, cycles, flags_far)
        case {"kind": "binned", "edges": edges, "medians": medians, "fill": fill}:
            return Binned(edges, medians, fill, *reading_from_file(entry))
        case {"kind": "binary", "levels": levels, "ignore_case": ignore_case}:
            return Binary(levels, ignore_case=ignore_case)
        case {"kind": "onehot", "levels": levels, "other": other, "ignore_case": ignore_case}:
            return OneHot(levels, other, ignore_case=ignore_case)
        case {"kind": "ordered", "levels": levels, "cuts": cuts, "fill": fill, "ignore_case": ignore_case}:
            return Ordered(levels, cuts, fill, ignore_case=ignore_case)
    raise ValueError(f"unknown or incomplete rule {str(entry)[:80]}")


def plan_to_file(plan: ColumnPlan) -> dict[str, Any]:
    rule = plan.rule and rule_to_file(plan.rule)
    return {"rule": rule, "flagged": plan.flagged, "note": plan.note, "placeholders": plan.placeholders}


def plan_from_file(entry: dict[str, Any]) -> ColumnPlan:
    rule = entry["rule"] and rule_from_file(entry["rule"])
    return ColumnPlan(rule, entry["flagged"], entry["note"], entry["placeholders"])
