"""What an export takes for each column of a table."""

from collections.abc import Sequence

import numpy as np

from fastperc.encoding.notation import PLAIN
from fastperc.encoding.places import Words
from fastperc.encoding.plans import LogPlan, Plan
from fastperc.encoding.records import RecordEncoder
from fastperc.encoding.rules import CategoryRule, NumberRule

BLURRED = 2**15  # spreads from zero, at which float32 is off by a thousandth of one
SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # all that the encoders split a text at


def used_columns(encoder: RecordEncoder, language: str) -> dict[str, np.dtype]:
    """The columns that give inputs, each with its dtype: objects for text, and else float64."""
    named = zip(encoder.names, encoder.plans, strict=True)
    return {name: _column_dtype(name, plan, language) for name, plan in named if plan.suffixes()}


def _column_dtype(name: str, plan: Plan, language: str) -> np.dtype:
    """Refuses a column that would have to be parsed."""
    rule = plan if isinstance(plan, LogPlan) else plan.rule
    if isinstance(rule, NumberRule | LogPlan) and rule.notation != PLAIN:
        raise ValueError(
            f"Column {name!r} holds {rule.unit} as text, which {language} cannot parse. "
            "Convert the column before fitting, or serve the model with fastperc.freeze."
        )
    if isinstance(rule, Words):
        raise ValueError(
            f"Column {name!r} holds free text, whose words {language} cannot hash. "
            "Drop it, or serve with fastperc.freeze."
        )
    is_text = isinstance(rule, CategoryRule) and any(isinstance(level, str) for level in rule.levels)
    levels = rule.levels if isinstance(rule, CategoryRule) and not is_text else []
    if any(isinstance(level, int) and float(level) != level for level in levels):
        raise ValueError(
            f"Column {name!r} holds codes that are too long for float64. Turn them into text before fitting."
        )
    return np.dtype(object if is_text else np.float64)


def _is_blurred(plan: Plan) -> bool:
    rule = plan.scale if isinstance(plan, LogPlan) else plan.rule
    if getattr(plan if isinstance(plan, LogPlan) else rule, "unit", "").endswith("dates"):  # off by up to a minute
        return True
    codes = [*getattr(rule, "levels", []), *getattr(rule, "codes", []), *getattr(rule, "edges", [])]
    if any(not isinstance(code, str) and code % 1 == 0 and float(np.float32(code)) != code for code in codes):
        return True
    for curve in getattr(rule, "curves", [rule])[:1]:
        first = getattr(curve, "maps", [curve])[0]
        ends = getattr(first, "values", None) or [getattr(first, end, 0) for end in ("low", "high")]
        return bool(0 < (ends[-1] - ends[0]) * BLURRED < 4 * max(abs(ends[0]), abs(ends[-1])))
    return False


def blurred_column(encoders: Sequence[RecordEncoder]) -> str:
    """Names any column of dates, of codes that float32 cannot hold, or of a tiny range for its distance from zero."""
    named = (pair for encoder in encoders[:1] for pair in zip(encoder.names, encoder.plans, strict=True))
    return next((f"Column {name!r}" for name, plan in named if _is_blurred(plan)), "")
