"""Our estimators as steps of pipelines that skl2onnx exports."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from fastperc.encoding.base import Encoder
from fastperc.serving.description import SERVED, describe
from fastperc.serving.onnx.export import answers
from fastperc.serving.onnx.graph import Graph, Value, element_type, side_by_side
from fastperc.serving.onnx.tables import columns_of, encode


def register_onnx_converters() -> None:
    """Let `skl2onnx.to_onnx` export pipelines that hold fastperc's models and encoders."""
    from skl2onnx import update_registered_converter

    package = import_module("fastperc")
    for name in package.__all__:
        kind = getattr(package, name)
        if name == "TopologySearch" or (isinstance(kind, type) and issubclass(kind, (*SERVED, Encoder))):
            options = {"zipmap": [False, True], "nocl": [False, True], "output_class_labels": [False]}
            options |= {"raw_scores": [False, True]} if hasattr(kind, "decision_function") else {}
            update_registered_converter(
                kind, _alias(kind), lambda operator: None, _convert, parser=_declare, options=options
            )


def _alias(kind: type) -> str:
    return f"Fastperc{kind.__name__}"


def _in_order(variables: list[Any], model: Any) -> list[Any]:
    """Inputs that are named after the columns of training go by their names."""
    names, by_name = list(getattr(model, "feature_names_in_", ())), {each.raw_name: each for each in variables}
    return [by_name[name] for name in names] if names and by_name.keys() >= set(names) else variables


def _write(graph: Graph, model: Any, variables: list[Any], raw_scores: bool = False) -> dict[str, tuple[Value, tuple]]:
    """The model's nodes on these inputs, and its outputs as `answers` gives them."""
    from onnx.helper import tensor_dtype_to_np_dtype

    inputs = [
        Value(graph, each.full_name, tensor_dtype_to_np_dtype(each.type.to_onnx_type().tensor_type.elem_type))
        for each in _in_order(variables, model)
    ]
    dtype = np.float64 if inputs[0].dtype == np.float64 else np.float32
    if not isinstance(model, Encoder):
        X = side_by_side([each.astype(np.float64) for each in inputs])
        description = describe(model)
        return answers(X, replace(description, link="scores") if raw_scores else description, dtype, [])
    encoder = model.record_encoder_
    if len(inputs) == 1:
        inputs = columns_of(inputs[0], encoder)
    encoded = encode(encoder, inputs).astype(dtype if encoder.dtype is np.float64 else np.float32)
    return {"variable": (encoded, (len(model.get_feature_names_out()),))}


def _declare(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    from skl2onnx.common import data_types

    kinds = {"int64": "Int64", "float32": "Float", "float64": "Double", "object": "String"}
    operator = scope.declare_local_operator(_alias(type(model)), model)
    operator.inputs = inputs
    for name, (value, shape) in _write(Graph(), model, inputs).items():
        kind = getattr(data_types, f"{kinds[value.dtype.name]}TensorType")
        operator.outputs.append(scope.declare_local_variable(name, kind([None, *shape])))
    return operator.outputs


def _convert(scope: Any, operator: Any, container: Any) -> None:
    graph = Graph(f"{scope.get_unique_operator_name('fastperc')}/")
    model = operator.raw_operator
    has_scores = hasattr(type(model), "decision_function")
    raw_scores = has_scores and container.get_options(model, {"raw_scores": False})["raw_scores"]
    outputs = _write(graph, model, list(operator.inputs), raw_scores)
    for (value, _), variable in zip(outputs.values(), operator.outputs, strict=True):
        graph.output(value, variable.full_name)
    for name, array in graph.constants.items():
        container.add_initializer(name, element_type(array.dtype), array.shape, array.ravel().tolist())
    for kind, inputs, names, attributes in graph.nodes:
        container.add_node(kind, inputs, names, op_version=None, name=names[0], **attributes)
