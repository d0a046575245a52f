"""The encoders. A column is (rows, 1): strings if its categories are text, and else float64."""

import re
from collections.abc import Sequence
from functools import reduce
from operator import add, or_
from typing import Any

import numpy as np

from fastperc.encoding.cells import Label, numbers_among
from fastperc.encoding.inputs import to_range
from fastperc.encoding.notation import PLAIN
from fastperc.encoding.places import Words
from fastperc.encoding.plans import LogPlan, Plan
from fastperc.encoding.records import RecordEncoder
from fastperc.encoding.rules import CategoryRule, NumberRule
from fastperc.encoding.vocabulary import MISSING, fold
from fastperc.serving.onnx import functions
from fastperc.serving.onnx.graph import Value, side_by_side

_SPACE = r"[\s\p{Z}]"


def used_columns(encoder: RecordEncoder) -> dict[str, np.dtype]:
    """The columns that give inputs, with the dtype that the graph takes for each."""
    named = zip(encoder.names, encoder.plans, strict=True)
    return {name: _column_dtype(name, plan) for name, plan in named if plan.suffixes()}


def _column_dtype(name: str, plan: Plan) -> np.dtype:
    """Refuses a column that would have to be parsed."""
    rule = plan if isinstance(plan, LogPlan) else plan.rule
    if isinstance(rule, NumberRule | LogPlan) and rule.notation != PLAIN:
        raise ValueError(
            f"Column {name!r} holds {rule.unit} as text, which ONNX cannot parse. "
            "Convert the column before fitting, or serve the model with fastperc.freeze."
        )
    if isinstance(rule, Words):
        raise ValueError(
            f"Column {name!r} holds free text, whose words ONNX cannot hash. Drop it, or serve with fastperc.freeze."
        )
    is_text = isinstance(rule, CategoryRule) and any(isinstance(level, str) for level in rule.levels)
    levels = rule.levels if isinstance(rule, CategoryRule) and not is_text else []
    if any(isinstance(level, int) and float(level) != level for level in levels):
        raise ValueError(
            f"Column {name!r} holds codes that are too long for float64. Turn them into text before fitting."
        )
    return np.dtype(object if is_text else np.float64)


def encode(encoder: RecordEncoder, columns: Sequence[Any]) -> Value:
    """(rows, inputs), from a value for each column that is used."""
    used = used_columns(encoder)
    for name, column in zip(encoder.names, columns, strict=True):
        if name in used and (used[name].kind == "O") != (column.dtype.kind == "O"):
            kind = "strings" if used[name].kind == "O" else "numbers"
            raise ValueError(f"Column {name!r} needs an input of {kind}.")
    blocks = (_inputs(plan, column) for plan, column in zip(encoder.plans, columns, strict=True) if plan.suffixes())
    inputs: Any = side_by_side([each.astype(encoder.dtype) for block in blocks for each in block])
    return inputs.take(encoder.order, axis=1) if encoder.order else to_range(inputs, encoder.feature_range)  # type: ignore[return-value]


def columns_of(matrix: Value, encoder: RecordEncoder) -> list[Value]:
    return [matrix.take([position], axis=1) for position in range(len(encoder.names))]


def _inputs(plan: Plan, column: Value) -> list[Value]:
    if column.dtype.kind != "O":
        column = column.astype(np.float64)
    if isinstance(plan, LogPlan):
        return [functions.where(functions.isnan(column), np.nan, plan.scale.apply(column, functions))]
    missing, rule, inputs = _is_missing(column, plan.placeholders), plan.rule, []
    if isinstance(rule, NumberRule):
        inputs = rule.inputs(functions.where(missing, np.nan, column), functions)
    elif isinstance(rule, CategoryRule):
        found = (_text_positions if column.dtype.kind == "O" else _number_positions)(column, rule)
        table = column.graph.constant(rule.inputs(np.append(np.arange(len(rule.levels) + 1), MISSING)).astype("f4"))
        inputs = [table.take(functions.where(missing, MISSING, found).reshape(-1), axis=0)]
    return inputs + [missing] * plan.flagged


def _is_missing(column: Value, placeholders: list[Label]) -> Value:
    if column.dtype.kind == "O":
        return _spells(column, ["", *placeholders], ignore_case=True)
    return reduce(or_, map(column.equals, numbers_among(placeholders)), functions.isnan(column))


def _spells(column: Value, labels: Sequence[Label], ignore_case: bool) -> Value:
    """Whether each text is one of the labels, but for spacing and perhaps case and a final full stop."""
    texts = [str(label) for label in labels]
    if ignore_case:
        spellings = dict.fromkeys(
            spelling for text in texts for spelling in (text.removesuffix(".") or text, fold(text))
        )
        words = (f"{_SPACE}+".join(map(re.escape, spelling.split())) for spelling in spellings)
        pattern = "(?i:" + "|".join(word and rf"{word}\.?" for word in words) + ")"
    else:
        pattern = "(?:" + "|".join(map(re.escape, texts)) + ")"
    return column.apply("RegexFullMatch", dtype=bool, pattern=f"{_SPACE}*{pattern}{_SPACE}*")


def _text_positions(column: Value, rule: CategoryRule) -> Value:
    """A level's distance from the end is found a bit at a time: 64 levels take 7 patterns."""
    n_levels, terms = len(rule.levels), []
    for bit in (1 << place for place in range(n_levels.bit_length())):
        having = [level for position, level in enumerate(rule.levels) if (n_levels - position) & bit]
        terms.append(_spells(column, having, rule.ignore_case).astype(np.int64) * bit)
    return n_levels - reduce(add, terms)


def _number_positions(column: Value, rule: CategoryRule) -> Value:
    """An equal level comes before a fraction that is equal in float32."""
    levels = np.array(rule.levels, np.float64)
    fractions = np.where([isinstance(level, float) for level in rule.levels], levels, np.nan)
    exact, rounded = column.equals(np.append(levels, np.nan)), column.astype("f4").equals(np.append(fractions, np.nan))
    likeness = exact.astype("f4") * 4 + rounded.astype("f4") * 2 + np.append(np.zeros(levels.size), 1)
    return likeness.argmax().reshape(-1, 1)
