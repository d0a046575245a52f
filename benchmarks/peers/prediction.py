"""Our fitted weights in scikit-learn and in ONNX Runtime, in the dtype of the rows."""

import numpy as np
from sklearn.base import is_classifier
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

ONNX_CALLS = "predict", "predict_proba", "decision_function", "transform"


def _model(job):
    return getattr(job.model, "best_estimator_", job.model)


def _dtype(job):
    return job.X.dtypes.iloc[0] if hasattr(job.X, "dtypes") else job.X.dtype


def _with(estimator, **attributes):
    vars(estimator).update(attributes)
    return estimator


def _linear(model, dtype):
    twin = _with(LogisticRegression(), classes_=model.classes_) if is_classifier(model) else Ridge()
    # In F order the product with CSR needs no copy of the weights.
    return _with(twin, coef_=model.coef_.astype(dtype, order="F"), intercept_=model.intercept_.astype(dtype))


def scikit_network(model, job):
    sizes, dtype = [len(bias) for bias in model.intercepts_[:-1]], _dtype(job)
    kind = MLPClassifier if is_classifier(model) else MLPRegressor
    twin = kind(hidden_layer_sizes=sizes, activation=model._model.layout.layers[0].activation if sizes else "relu")
    twin.partial_fit(job.X[:2], job.y[:2], **{"classes": model.classes_} if is_classifier(model) else {})
    twin.coefs_, twin.intercepts_ = (
        [array.astype(dtype) for array in part] for part in (model.coefs_, model.intercepts_)
    )
    twin.hidden_outputs = lambda X: np.maximum(X @ twin.coefs_[0] + twin.intercepts_[0], 0)  # for one relu layer
    return twin


def _rbf(model, dtype):
    scale, centres = model.scale_.astype(dtype), (model.prototypes_ * model.scale_).astype(dtype)
    bumps = FunctionTransformer(lambda X: rbf_kernel(X * scale, centres, 0.5 / model.width_**2))
    return make_pipeline(bumps, _linear(model, dtype))


def _twin(job):
    model, dtype = _model(job), _dtype(job)
    if hasattr(model, "coefs_"):
        return scikit_network(model, job)
    if hasattr(model, "width_"):
        return _rbf(model, dtype)
    if hasattr(model, "prototypes_"):
        centres = model.prototypes_.astype(dtype)
        twin = _with(KMeans(len(centres), init=centres, max_iter=1).fit(centres), cluster_centers_=centres)
        return _with(twin, quantization_error=lambda X: twin.transform(X).min(axis=1).mean())
    return _with(_linear(model, dtype), **{name: value for name, value in vars(model).items() if name.endswith("_in_")})


def scikit_learn(job):
    twin = _twin(job)
    if not hasattr(twin, job.call):
        raise NotImplementedError
    return job.asking(twin)


class Graph:
    """Standard operators, with only what the call needs: that is less work than skl2onnx's graphs do."""

    def __init__(self, dtype):
        self.dtype, self.nodes, self.constants = dtype, [], []

    def _name(self, operand):
        from onnx import numpy_helper

        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(np.asarray(operand, self.dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, operator, *operands, **attributes):
        """Add a node on named values and arrays, and return the name of its output."""
        from onnx import helper

        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, list(map(self._name, operands)), [output], **attributes))
        return output

    def integers(self, *numbers):
        from onnx import numpy_helper

        self.constants.append(numpy_helper.from_array(np.array(numbers, np.int64), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def session(self, inputs, outputs):
        """`inputs` has the shape of each."""
        from onnx import helper

        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        given = [helper.make_tensor_value_info(name, kind, shape) for name, shape in inputs.items()]
        made = list(map(helper.make_empty_tensor_value_info, dict.fromkeys(outputs)))
        graph = helper.make_graph(self.nodes, "peer", given, made, self.constants)
        return open_session(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]))


def open_session(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def _nearness(node, values, centres):
    """Minus the squared distances, but for the rows' own squares."""
    return node("Gemm", values, 2 * centres.T, -np.square(centres).sum(axis=1))


def _quantizer_output(node, model, call):
    nearness = _nearness(node, "X", model.prototypes_)
    if call == "predict":
        return node("ArgMax", nearness, axis=1, keepdims=0)
    return node("Sqrt", node("Abs", node("Sub", node("ReduceSumSquare", "X", axes=[1]), nearness)))


def _last_layer(node, model):
    """Its input, weights and biases."""
    values = "X"
    if hasattr(model, "coefs_"):
        for matrix, bias in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
            values = node(model._model.layout.layers[0].activation.title(), node("Gemm", values, matrix, bias))
        return values, model.coefs_[-1], model.intercepts_[-1]
    if hasattr(model, "width_"):
        scale = model.scale_ / (2**0.5 * model.width_)
        values = node("Mul", values, scale)
        nearness = _nearness(node, values, model.prototypes_ * scale)
        values = node("Exp", node("Sub", nearness, node("ReduceSumSquare", values, axes=[1])))
    return values, model.coef_.T, model.intercept_


def _supervised_output(node, model, call):
    values, matrix, bias = _last_layer(node, model)
    if call == "predict_proba" and len(bias) == 1:
        return node("Sigmoid", node("Gemm", values, matrix * [-1, 1], bias * [-1, 1]))
    scores = node("Gemm", values, matrix, bias)
    if call == "predict_proba":
        return node("Softmax", scores)
    if call == "predict" and is_classifier(model):
        return node("Greater", scores, 0) if len(bias) == 1 else node("ArgMax", scores, axis=1, keepdims=0)
    return scores


def onnx_runtime(job):
    if not isinstance(job.X, np.ndarray) or job.call not in ONNX_CALLS:
        raise NotImplementedError
    graph, model = Graph(job.X.dtype), _model(job)
    output = (_quantizer_output if hasattr(model, "quantization_error") else _supervised_output)(graph, model, job.call)
    run, feed = graph.session({"X": [None, job.X.shape[1]]}, [output]).run, {"X": job.asked}
    return lambda: run([output], feed)[0]
