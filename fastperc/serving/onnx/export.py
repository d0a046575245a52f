"""A whole model as a graph."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastperc.data.scaler import Scaler
from fastperc.kernels.network.layers.pieces import STATES
from fastperc.network.layers.base import Exported
from fastperc.network.layers.layout import Layout
from fastperc.network.layers.plain import Sum
from fastperc.network.layers.recurrent import Recurrent
from fastperc.serving.columns import BLURRED, blurred_column, used_columns
from fastperc.serving.description import Description, describe
from fastperc.serving.onnx.graph import Graph, Value, element_type, side_by_side
from fastperc.serving.onnx.tables import columns_of, encode

OPSET, TEXT_OPSET = 15, 20  # the second has RegexFullMatch
UNNAMED = "(unnamed)"  # the input for a column whose name is empty, which ONNX takes for no input


def to_onnx(model: Any, dtype: DTypeLike | None = None, stream: bool = False) -> Any:
    """The `onnx.ModelProto` of a fitted model, or of a pipeline of encoders and a model. See docs/serving.md.

    `dtype` is that of the input `X` and of the outputs: float32, unless that would blur a column, and then float64. A
    table that was fitted with names has an input for each column instead: strings for text, and else float64.

    With `stream`, X is one step of each series. The graph also takes a `state`, which starts as zeros, and gives the
    `next_state`.
    """
    from onnx import helper, numpy_helper

    description, graph = describe(model).for_stream() if stream else describe(model), Graph()
    is_blurred = description.offset > BLURRED or (
        blurred_column(description.encoders) and not description.encoders[0].by_name
    )
    dtype = np.dtype(dtype or (np.float64 if is_blurred else np.float32))
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {dtype}.")
    (inputs, X), states = _read(graph, description, dtype), [Value(graph, "state", dtype)] * stream
    outputs = answers(X, description, dtype, states)
    if stream:
        given, *kept = states
        shape = (description.model.layout.reach.n_notes - STATES,)
        inputs["state"], outputs["next_state"] = (given, shape), (side_by_side(kept or [given]).astype(dtype), shape)
    for name, (value, _) in outputs.items():
        if name in inputs:
            raise ValueError(f"Column {name!r} has the name of one of the graph's outputs: rename it before fitting.")
        graph.output(value, name)

    def declared(tensors: dict[str, Any]) -> list[Any]:
        return [
            helper.make_tensor_value_info(name, element_type(value.dtype), [None, *shape])
            for name, (value, shape) in tensors.items()
        ]

    nodes = [helper.make_node(kind, given, made, **attributes) for kind, given, made, attributes in graph.nodes]
    constants = [numpy_helper.from_array(array, name) for name, array in graph.constants.items()]
    has_text = any(node.op_type == "RegexFullMatch" for node in nodes)
    return helper.make_model_gen_version(
        helper.make_graph(nodes, type(model).__name__, declared(inputs), declared(outputs), constants),
        opset_imports=[helper.make_opsetid("", TEXT_OPSET if has_text else OPSET)],
        producer_name="fastperc",
    )


def _read(graph: Graph, description: Description, dtype: np.dtype) -> tuple[dict[str, Any], Value]:
    """Each input with the shape of a row of it, and what the encoders make of them."""
    encoders, X = list(description.encoders), Value(graph, "X", dtype)
    shape: tuple[int | None, ...] = description.flattens or description.row_shape
    if description.takes_any_size:
        # A recurrent layer takes the rows of an image as its steps, so these keep their width.
        placed = description.model.layout.placed
        by_rows = any(isinstance(each.layer, Recurrent) and len(each.below.shape) > 2 for each in placed)
        n_free = 1 if by_rows else len(shape) - 1
        shape = (*[None] * n_free, *shape[n_free:])
    inputs = {"X": (X, (len(encoders[0].names),) if encoders else shape)}
    if encoders:
        used = used_columns(encoders[0], "ONNX")
        columns = {name: Value(graph, name or UNNAMED, kind) for name, kind in used.items()}
        if encoders[0].by_name or any(column.dtype.kind == "O" for column in columns.values()):
            inputs, first = {column.name: (column, (1,)) for column in columns.values()}, encoders.pop(0)
            X = encode(first, [columns.get(name) for name in first.names])
    for encoder in encoders:
        X = encode(encoder, columns_of(X, encoder))
    return inputs, X


def _is_identity(scaler: Scaler) -> bool:
    return not (scaler.pieces.size or scaler.centre.any() or (scaler.scale != 1).any())


def _scaled(values: Value, scaler: Scaler) -> Value:
    """`Scaler.transform`, along the last axis."""
    pieces, n_columns = scaler.pieces, scaler.scale.size
    if pieces.size:
        places = np.zeros((pieces.size, n_columns))
        places[np.arange(pieces.size), pieces["column"]] = pieces["slope"]
        clipped = values.take(pieces["column"], axis=-1).apply("Max", pieces["low"]).apply("Min", pieces["high"])
        values = values * ~places.any(axis=0) + (clipped - pieces["anchor"]) @ places
    return values if _is_identity(scaler) else (values - scaler.centre) * scaler.scale


def _through(inputs: Value, layout: Layout, parameters: np.ndarray, states: list[Value]) -> Value:
    """In a stream, `states` starts with that of all layers, and gets the next one of each."""
    values, arrays = [inputs], zip(*layout.views(parameters), strict=True)
    for placed in layout.placed:
        weights, biases = next(arrays) if placed.weight_shape else (np.empty(0), np.empty(0))
        beside = values[placed.beside + 1] if isinstance(placed.layer, Sum) and placed.beside is not None else None
        given, start = Exported(values[-1], placed.below.shape, weights, biases, beside), placed.reach.n_notes - STATES
        if states and (size := placed.layer.n_state(given.shape)):
            before = states[0].columns(start, start + size).astype(inputs.dtype)
            own, state = placed.layer.to_onnx(given._replace(state=before))
            states.append(state)
        else:
            own = placed.layer.to_onnx(given)
        values.append(own)
    return values[-1].astype(np.float64)


def _never_empty(layers: Callable[[Value], Value], values: Value, n_axes: int) -> Value:
    """ONNX Runtime ends the process if a recurrent layer gets no rows, so it then gets one that is dropped again."""
    n_rows = values.apply("Shape", dtype=np.int64, end=1)
    added = (1 - n_rows).apply("Max", np.zeros(1, np.int64)) * (np.arange(2 * n_axes) == n_axes)
    return layers(values.apply("Pad", added)).apply("Slice", np.zeros(1, np.int64), n_rows)


def _outputs(X: Value, description: Description, states: list[Value]) -> Value:
    """(rows, outputs) in float64. Only a network's layers work in float32, once the offsets are gone."""
    model, shape = description.model, description.row_shape
    rescaling, scaler = model.rescaling, model.rescaling.scaler
    X = X.apply("Flatten") if description.flattens else X
    if rescaling.columns is not None:
        X, scaler = X.take(rescaling.columns, axis=1), scaler.only(rescaling.columns)
    values = X if _is_identity(scaler) else X.astype(np.float64)
    if description.is_spatial and scaler.scale.size > shape[-1]:  # a StandardScaler has made columns of the steps
        values = _scaled(values.reshape(0, -1), scaler).reshape(0, *shape)
    else:  # another step may have left out the axis of channels
        values = _scaled(values.reshape(*[0] * len(shape), shape[-1]) if description.is_spatial else values, scaler)
    values = values.astype(np.float64 if description.is_exact else np.float32)

    def layers(values: Value) -> Value:
        return reduce(add, (_through(values, model.layout, parameters, states) for parameters in model.members))

    is_recurrent = any(isinstance(placed.layer, Recurrent) for placed in model.layout.placed)
    values = _never_empty(layers, values, 1 + len(shape)) if is_recurrent else layers(values)
    spread = rescaling.spread / len(model.members)
    return values * spread + rescaling.mean if rescaling.mean.any() or (spread != 1).any() else values


def _labels(classes: np.ndarray) -> np.ndarray:
    """As int64 or float64 if they are numbers, and else as strings."""
    plain = np.array(classes.tolist()) if classes.dtype.kind == "O" else classes
    if plain.dtype.kind not in "biuf":
        return classes.astype(str).astype(object)
    with np.errstate(invalid="ignore"):
        return plain.astype(np.int64 if (plain == plain.astype(np.int64)).all() else np.float64)


def answers(
    X: Value, description: Description, dtype: DTypeLike, states: list[Value]
) -> dict[str, tuple[Value, tuple]]:
    """Each output with the shape of a row of it, under the name that skl2onnx gives it."""
    outputs, link, classes = _outputs(X, description, states), description.link, description.classes
    steps = (None,) * description.model.layout.per_step
    shape = (*steps, description.n_answers if classes is None else classes.size)
    if link == "distances":
        return {"label": ((outputs * -1).argmax(), ()), "scores": (outputs.astype(dtype), shape)}
    if classes is None:
        return {"variable": ((outputs.apply("Exp") if link == "exp" else outputs).astype(dtype), shape)}
    if link == "logistic":
        labels = (outputs > 0).astype(np.int64), shape
        return {"label": labels, "probabilities": (outputs.apply("Sigmoid").astype(dtype), shape)}
    if description.model.rescaling.mean.size == 1:
        outputs = side_by_side([outputs * (0 if link == "softmax" else -1), outputs])
    label = X.graph.constant(_labels(classes)).take(outputs.argmax(), axis=0), steps
    scores = outputs.apply("Softmax", axis=-1) if link == "softmax" else outputs
    return {"label": label, "probabilities": (scores.astype(dtype), shape)}
