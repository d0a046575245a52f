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


def log(value: Value) -> Value:
    return value.apply("Log")


# Not every runtime has these two in float64. Their angles lie within one turn.


def sin(angle: Value) -> Value:
    return angle.astype(np.float32).apply("Sin").astype(angle.dtype)


def cos(angle: Value) -> Value:
    return angle.astype(np.float32).apply("Cos").astype(angle.dtype)
