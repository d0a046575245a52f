"""Fitted rules as the plain values of a model file. The quoted names are part of the format."""

from typing import Any

from fastperc.encoding.curves import Curve, Map, Pieces
from fastperc.encoding.cycles import Wave
from fastperc.encoding.min_max import MinMax
from fastperc.encoding.notation import Notation
from fastperc.encoding.places import Knots, Numbered, Ranked, Words
from fastperc.encoding.plans import ColumnPlan, Rule
from fastperc.encoding.rules import Binary, Binned, Continuous, OneHot, Ordered


def scale_to_file(scale: MinMax) -> dict[str, Any]:
    return {"low": scale.low, "high": scale.high, "knee": scale.knee}


def scale_from_file(entry: dict[str, Any]) -> MinMax:
    return MinMax(entry["low"], entry["high"], entry["knee"])


def reading_to_file(column: Any) -> dict[str, Any]:
    """The unit and the notation of a column of numbers."""
    text = column.notation
    dates = {"date_order": text.date_order, "last_year": text.last_year}
    clock = {"local_time": True} if text.local_time else {}
    return {"unit": column.unit, "decimal": text.decimal, "symbol": text.symbol, **dates, **clock}


def reading_from_file(entry: dict[str, Any]) -> tuple[Any, Notation]:
    spelling = {name: entry[name] for name in ("decimal", "date_order", "symbol", "last_year")}
    return entry["unit"], Notation(**spelling, local_time=entry.get("local_time", False))


def _curve_to_file(curve: Curve) -> dict[str, Any]:
    return {"suffix": curve.suffix, "maps": list(map(_map_to_file, curve.maps)), "fill": curve.fill}


def _curve_from_file(entry: dict[str, Any]) -> Curve:
    return Curve(entry["suffix"], list(map(_map_from_file, entry["maps"])), entry["fill"])


def _map_to_file(each: Map) -> dict[str, Any]:
    match each:
        case MinMax():
            return {"kind": "scale", **scale_to_file(each)}
        case Pieces(pieces):
            return {"kind": "pieces", "pieces": pieces}
        case Wave(cycle, function):
            return {"kind": "wave", "cycle": cycle, "function": function}


def _map_from_file(entry: dict[str, Any]) -> Map:
    match entry:
        case {"kind": "scale"}:
            return scale_from_file(entry)
        case {"kind": "pieces", "pieces": pieces}:
            return Pieces(pieces)
        case {"kind": "wave", "cycle": cycle, "function": function}:
            return Wave(cycle, function)
    raise ValueError(f"unknown or incomplete map {str(entry)[:80]}")


def rule_to_file(rule: Rule) -> dict[str, Any]:
    match rule:
        case Continuous(curves):
            return {"kind": "continuous", "curves": list(map(_curve_to_file, curves)), **reading_to_file(rule)}
        case Binned(edges, medians, fill):
            return {"kind": "binned", "edges": edges, "medians": medians, "fill": fill, **reading_to_file(rule)}
        case Binary(levels, ignore_case=ignore_case):
            return {"kind": "binary", "levels": levels, "ignore_case": ignore_case}
        case OneHot(levels, other, ignore_case=ignore_case):
            return {"kind": "onehot", "levels": levels, "other": other, "ignore_case": ignore_case}
        case Ordered(levels, cuts, fill, ignore_case=ignore_case):
            return {"kind": "ordered", "levels": levels, "cuts": cuts, "fill": fill, "ignore_case": ignore_case}
        case Ranked(curves, codes):
            knots = [[curve.values, curve.fill, curve.wave and _map_to_file(curve.wave)] for curve in curves]
            return {"kind": "ranked", "curves": knots, "codes": codes, **reading_to_file(rule)}
        case Numbered(levels, form, n_knots, fill, ignore_case=ignore_case):
            curve = {"n_knots": n_knots, "fill": fill}
            return {"kind": "numbered", "levels": levels, "form": form, "ignore_case": ignore_case, **curve}
        case Words(n_buckets, size):
            return {"kind": "words", "n_buckets": n_buckets, "size": size}


def rule_from_file(entry: dict[str, Any]) -> Rule:
    match entry:
        case {"kind": "continuous", "curves": curves}:
            return Continuous(list(map(_curve_from_file, curves)), *reading_from_file(entry))
        case {"kind": "binned", "edges": edges, "medians": medians, "fill": fill}:
            return Binned(edges, medians, fill, *reading_from_file(entry))
        case {"kind": "binary", "levels": levels, "ignore_case": ignore_case}:
            return Binary(levels, ignore_case=ignore_case)
        case {"kind": "onehot", "levels": levels, "other": other, "ignore_case": ignore_case}:
            return OneHot(levels, other, ignore_case=ignore_case)
        case {"kind": "ordered", "levels": levels, "cuts": cuts, "fill": fill, "ignore_case": ignore_case}:
            return Ordered(levels, cuts, fill, ignore_case=ignore_case)
        case {"kind": "ranked", "curves": curves, "codes": codes}:
            knots = [
                Knots(values, fill, wave and Wave(wave["cycle"], wave["function"])) for values, fill, wave in curves
            ]
            return Ranked(knots, codes, *reading_from_file(entry))
        case {"kind": "numbered", "levels": levels, "form": form, "ignore_case": ignore_case}:
            return Numbered(levels, form, entry["n_knots"], entry["fill"], ignore_case=ignore_case)
        case {"kind": "words", "n_buckets": n_buckets, "size": size}:
            return Words(n_buckets, size)
    raise ValueError(f"unknown or incomplete rule {str(entry)[:80]}")


def plan_to_file(plan: ColumnPlan) -> dict[str, Any]:
    rule = plan.rule and rule_to_file(plan.rule)
    return {"rule": rule, "flagged": plan.flagged, "note": plan.note, "placeholders": plan.placeholders}


def plan_from_file(entry: dict[str, Any]) -> ColumnPlan:
    rule = entry["rule"] and rule_from_file(entry["rule"])
    return ColumnPlan(rule, entry["flagged"], entry["note"], entry["placeholders"])
