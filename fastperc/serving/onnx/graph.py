"""Writing an ONNX graph as Python arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


def element_type(dtype: DTypeLike) -> int:
    from onnx.helper import np_dtype_to_tensor_dtype

    return np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass
class Graph:
    """Nodes and constants so far. Their names start with `prefix`."""

    prefix: str = "fastperc/"
    nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = field(default_factory=list)
    constants: dict[str, np.ndarray] = field(default_factory=dict)

    def constant(self, array: Any) -> "Value":
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants[name] = np.array(array, order="C")
        return Value(self, name, self.constants[name].dtype)

    def output(self, value: "Value", name: str) -> None:
        self.nodes.append(("Identity", [value.name], [name], {}))


def _operator(name: str, result: DTypeLike | None = None, reflected: bool = False) -> Callable[..., "Value"]:
    def apply(value: "Value", other: Any) -> "Value":
        if reflected:
            value, other = value.like(other), value
        return value.apply(name, value.like(other), dtype=result)

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in a graph. Operators add nodes, and take numbers and arrays in its dtype."""

    graph: Graph
    name: str
    dtype: np.dtype

    def apply(self, operator: str, *others: Any, dtype: DTypeLike | None = None, **attributes: Any) -> "Value":
        """The first output of a node on this and the `others`, of which arrays become constants as they are."""
        graph = self.graph
        inputs = [(each if isinstance(each, Value) else graph.constant(each)).name for each in (self, *others)]
        name = f"{graph.prefix}{operator}{len(graph.nodes)}"
        graph.nodes.append((operator, inputs, [name], attributes))
        return Value(graph, name, self.dtype if dtype is None else np.dtype(dtype))

    def like(self, other: Any) -> "Value":
        return other if isinstance(other, Value) else self.graph.constant(np.asarray(other, self.dtype))

    def astype(self, dtype: DTypeLike) -> "Value":
        return self if self.dtype == dtype else self.apply("Cast", dtype=dtype, to=element_type(dtype))

    def reshape(self, *shape: int) -> "Value":
        """0 keeps the length of an axis."""
        return self.apply("Reshape", np.array(shape, np.int64))

    def transpose(self, *axes: int) -> "Value":
        return self.apply("Transpose", perm=list(axes))

    def take(self, indices: Any, axis: int) -> "Value":
        return self.apply("Gather", indices if isinstance(indices, Value) else np.asarray(indices, np.int64), axis=axis)

    def columns(self, start: int, stop: int) -> "Value":
        return self.apply("Slice", *np.array([[start], [stop], [1]], np.int64))

    def argmax(self) -> "Value":
        """Along the last axis. Of no rows, ONNX Runtime gives the right shape only if that is kept."""
        return self.apply("ArgMax", dtype=np.int64, axis=-1, keepdims=1).apply("Squeeze", np.array([-1], np.int64))

    def __abs__(self) -> "Value":
        return self.apply("Abs")

    def __mod__(self, period: float) -> "Value":
        return self - (self / period).apply("Floor") * period

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __truediv__, __matmul__ = _operator("Div"), _operator("MatMul")
    __lt__, __gt__, __ge__ = _operator("Less", bool), _operator("Greater", bool), _operator("GreaterOrEqual", bool)
    __or__, equals = _operator("Or"), _operator("Equal", bool)


def side_by_side(values: list[Value]) -> Value:
    return values[0].apply("Concat", *values[1:], axis=-1)
