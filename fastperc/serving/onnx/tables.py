"""The encoders. A column is (rows, 1): strings if its categories are text, and else float64."""

import re
from collections.abc import Sequence
from functools import reduce
from operator import add, or_
from typing import Any

import numpy as np

from fastperc.encoding.cells import Label, numbers_among
from fastperc.encoding.inputs import to_range
from fastperc.encoding.plans import LogPlan, Plan
from fastperc.encoding.records import RecordEncoder
from fastperc.encoding.rules import CategoryRule, NumberRule
from fastperc.encoding.vocabulary import INVISIBLE, MISSING, fold
from fastperc.serving.columns import SPACES, used_columns
from fastperc.serving.onnx import functions
from fastperc.serving.onnx.graph import Value, side_by_side

_SPACE, _UNSEEN = f"[{SPACES}]", f"[\\x00{INVISIBLE[1:]}]"
MOST_SPELLED = 800  # characters of the levels that one set of patterns finds; RE2 runs out of memory on many more


def encode(encoder: RecordEncoder, columns: Sequence[Any]) -> Value:
    """(rows, inputs), from a value for each column that is used."""
    used = used_columns(encoder, "ONNX")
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


def _loosely(text: str) -> str:
    """A pattern for all that `fold` makes this text of, but for Unicode's other forms of a letter."""
    words = ("".join(re.escape(sign) + f"{_UNSEEN}*" for sign in word) for word in text.split())
    return f"{_SPACE}[{_SPACE[1:-1]}{_UNSEEN[1:-1]}]*".join(words)


def _spells(column: Value, labels: Sequence[Label], ignore_case: bool) -> Value:
    """Whether each text is one of the labels, but for spacing and perhaps case, unseen signs and a final full stop."""
    texts, margin = [str(label) for label in labels], f"[{_SPACE[1:-1]}{_UNSEEN[1:-1] * ignore_case}]*"
    if ignore_case:
        unusual = (text.removesuffix(".") for text in texts if not text.isascii())  # whose letters folding may change
        spellings = dict.fromkeys([*map(fold, texts), *unusual])
        pattern = "(?i:" + "|".join(text and rf"{_loosely(text)}\.?" for text in spellings) + ")"
    else:
        pattern = "(?:" + "|".join(map(re.escape, texts)) + ")"
    return column.apply("RegexFullMatch", dtype=bool, pattern=margin + pattern + margin)


def _text_positions(column: Value, rule: CategoryRule) -> Value:
    """Within a run of levels, the distance from its end is found a bit at a time: 63 levels take 6 patterns."""
    n_levels, terms = len(rule.levels), []
    runs = np.cumsum([len(str(level)) for level in rule.levels]) // MOST_SPELLED
    for positions in np.split(np.arange(n_levels), np.flatnonzero(np.diff(runs)) + 1):
        bits, stop = [], positions[-1] + 1
        for bit in (1 << place for place in range(positions.size.bit_length())):
            having = [rule.levels[position] for position in positions if (stop - position) & bit]
            bits.append(_spells(column, having, rule.ignore_case).astype(np.int64) * bit)
        distance = reduce(add, bits)
        terms.append(distance + (distance > 0).astype(np.int64) * (n_levels - stop) if stop < n_levels else distance)
    return n_levels - reduce(add, terms)


def _number_positions(column: Value, rule: CategoryRule) -> Value:
    """An equal level comes before a fraction that is equal in float32."""
    levels = np.array(rule.levels, np.float64)
    fractions = np.where([isinstance(level, float) for level in rule.levels], levels, np.nan)
    exact, rounded = column.equals(np.append(levels, np.nan)), column.astype("f4").equals(np.append(fractions, np.nan))
    likeness = exact.astype("f4") * 4 + rounded.astype("f4") * 2 + np.append(np.zeros(levels.size), 1)
    return likeness.argmax().reshape(-1, 1)
