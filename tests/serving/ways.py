"""Asking a model, its frozen form and its export the same questions."""

import numpy as np
import onnx
import onnxruntime
import pytest

import fastperc

quietly = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def session(proto):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def table_feed(runner, frame):
    def column(given):
        cells = frame[given.name]
        if given.type == "tensor(string)":
            return cells.astype(object).fillna("").to_numpy(object)
        return (
            (cells - np.datetime64(0, "s")).dt.total_seconds().to_numpy()
            if cells.dtype.kind == "M"
            else cells.to_numpy(float)
        )

    return {given.name: column(given)[:, None] for given in runner.get_inputs()}


def finest(model, X):
    methods = "predict_proba", "decision_function", "transform", "predict"
    return getattr(model, next(name for name in methods if hasattr(model, name)))(X).reshape(X.shape[0], -1)


def assert_answers(model, X, predicted, outputs):
    expected, labels = finest(model, X), model.predict(X)
    tolerance = 2e-4 * expected.std() + 2e-7 * abs(expected).max()
    np.testing.assert_allclose(np.asarray(outputs)[:, -expected.shape[1] :], expected, 0, tolerance)
    if labels.dtype.kind == "f":
        np.testing.assert_allclose(np.reshape(predicted, labels.shape), labels, 0, tolerance)
    else:
        np.testing.assert_array_equal(predicted, labels)


def assert_all_agree(model, X):
    """X is an array or a pandas frame."""
    frozen, is_array = fastperc.freeze(model), isinstance(X, np.ndarray)
    rows = X if is_array else X.to_dict("records")
    predicted = np.array([frozen.predict(row) for row in rows])
    assert predicted.shape == model.predict(X).shape
    assert_answers(model, X, predicted, [frozen.outputs(row) for row in rows])
    assert hasattr(frozen, "predict_proba") == hasattr(model, "predict_proba")

    runner = session(fastperc.to_onnx(model, X.dtype if is_array else np.float32))
    answers = runner.run(None, {"X": X} if is_array else table_feed(runner, X))
    assert_answers(model, X, answers[0], answers[-1])
