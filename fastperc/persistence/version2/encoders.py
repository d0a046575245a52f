"""The encoders of format 2.

A number's rule there held a scale, and by rule took the logarithm of what lay beyond it, damped the extremes that it
left out, and could flag them. Each of those becomes maps in a curve.
"""

import sys
from math import copysign, inf, log, ulp
from typing import Any

OUTLIER_ROOM = 0.1  # what the extremes on one side got, for each 1 that the other values got
FLAGGED_FROM = 1.9  # from the middle of the scale, after the logarithm
FARTHEST = 1e300  # from the middle of the scale, before the logarithm
READING = "unit", "decimal", "symbol", "date_order", "last_year"


def _scale(low: float, high: float, knee: float | None = None) -> dict[str, Any]:
    return {"kind": "scale", "low": low, "high": high, "knee": knee}


def _pieces(*pieces: list[float]) -> dict[str, Any]:
    return {"kind": "pieces", "pieces": list(pieces)}


def _step(start: float, direction: int) -> list[float]:
    """A piece that rises from 0 to 1 between `start` and the next float."""
    width = direction * ulp(start)
    return [*sorted([start, start + width]), start, 1 / width]


def _signed_log(value: float) -> float:
    return value if abs(value) <= 1 else copysign(1 + log(min(abs(value), sys.float_info.max)), value)


def _share(rule: dict[str, Any], value: float) -> float:
    """Where a value fell, with the scale from 0 to 1 and the logarithm beyond."""
    knee = rule["knee"]
    low, high, value = (
        each if knee is None else _signed_log(each / knee) for each in (rule["low"], rule["high"], value)
    )
    share = (value / 2 - low / 2) / ((high / 2 - low / 2) or 0.5)
    return share if 0 <= share <= 1 else _signed_log(2 * min(max(share - 0.5, -FARTHEST), FARTHEST)) / 2 + 0.5


def _continuous(rule: dict[str, Any]) -> dict[str, Any]:
    centred = _pieces([-FARTHEST, FARTHEST, 0.5, 1.0])
    shares = [_scale(rule["low"], rule["high"], rule["knee"]), centred, _scale(-0.5, 0.5, knee=0.5)]
    maps, fill = shares, _share(rule, rule["fill"])
    if rule["extremes"]:
        least, greatest = (_share(rule, value) for value in rule["extremes"])
        damping = OUTLIER_ROOM / max(-least, greatest - 1, OUTLIER_ROOM)
        low, high = least * damping, 1 + (greatest - 1) * damping
        damped = _pieces([0.0, 1.0, 0.0, 1.0], [1.0, inf, 1.0, damping], [-inf, 0.0, 0.0, damping])
        maps, fill = [*shares, damped, _scale(low, high)], (fill - low) / (high - low)
    curves = [{"suffix": "", "maps": maps, "fill": fill}]
    for cycle in rule["cycles"]:
        for function in "sin", "cos":
            wave = {"kind": "wave", "cycle": cycle, "function": function}
            curves.append({"suffix": f":{function}({cycle})", "maps": [wave], "fill": 0.5})
    if rule["flags_far"]:
        flag = _pieces(_step(0.5 + FLAGGED_FROM, 1), _step(0.5 - FLAGGED_FROM, -1))
        curves.append({"suffix": "=far", "maps": [*shares, flag], "fill": 0.0})
    return {"kind": "continuous", "curves": curves} | {name: rule[name] for name in READING}


def _table(parameters: dict[str, Any], entries: dict[str, Any]) -> dict[str, Any]:
    for plan in entries["columns"]:
        if plan["rule"] and plan["rule"]["kind"] == "continuous":
            plan["rule"] = _continuous(plan["rule"])
    return entries


MIGRATIONS = {"TableEncoder": _table}
