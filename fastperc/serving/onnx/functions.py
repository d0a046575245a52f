"""The functions of `encoding.scalars` on a graph's float64 values, so that the rules' own formulas write the graph."""

from typing import Any

import numpy as np

from fastperc.serving.onnx.graph import Value


def isnan(value: Value) -> Value:
    return value.apply("IsNaN", dtype=bool)


def where(condition: Value, chosen: Any, otherwise: Value) -> Value:
    return condition.apply("Where", otherwise.like(chosen), otherwise, dtype=otherwise.dtype)


def clip(value: Value, low: float, high: float) -> Value:
    return value.apply("Clip", value.like(low), value.like(high))


def floor(value: Value) -> Value:
    return value.apply("Floor")


def rank(value: Value, knots: list[float]) -> Value:
    """A binary search, unrolled."""
    halves, half_value = value.graph.constant(np.array(knots) / 2), value / 2
    low, count = isnan(value).astype(np.int64) * 0, len(knots) - 1
    while count > 1:
        low = low + (half_value >= halves.take(low + count // 2, axis=0)).astype(np.int64) * (count // 2)
        count -= count // 2
    left, right = halves.take(low, axis=0), halves.take(low + 1, axis=0)
    return where(isnan(value), 0, low.astype(value.dtype) + clip((half_value - left) / (right - left), 0, 1))


def log(value: Value) -> Value:
    return value.apply("Log")


# Not every runtime has these two in float64. Their angles lie within one turn.


def sin(angle: Value) -> Value:
    return angle.astype(np.float32).apply("Sin").astype(angle.dtype)


def cos(angle: Value) -> Value:
    return angle.astype(np.float32).apply("Cos").astype(angle.dtype)
