"""Every kind of layer, frozen and exported."""

import pickle

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastperc
from fastperc.layers import GRU, LSTM, RNN, Conv1D, Conv2D, Dense, Dropout, GlobalAveragePool, MaxPool
from tests.serving.ways import assert_all_agree, assert_answers, quietly, session

pytestmark = quietly
Y = np.arange(24) % 3


def network(*layers):
    return fastperc.NetworkClassifier(layers, solver="adam", alpha=1e-3, max_iter=3, random_state=0)


def grids(*shape):
    return np.random.default_rng(0).normal(1e4, 3, (len(Y), *shape)).astype(np.float32)


@pytest.mark.parametrize(
    ("layers", "shape", "other"),
    [
        ([Conv2D(5, 3), MaxPool(2), Dropout(0.1), Conv2D(3, 2, "tanh", "same"), Dense(7)], (11, 9, 2), None),
        ([Conv2D(4, 4, "logistic", "same", 2), GlobalAveragePool()], (7, 8, 1), (10, 5, 1)),
        ([Conv1D(6, 3, stride=2), MaxPool(3), GlobalAveragePool()], (21, 3), (50, 3)),
        ([Conv1D(4, 2, padding="same"), GRU(5), LSTM(18), RNN(3)], (9, 2), (4, 2)),
        ([Conv2D(19, 3), Conv2D(35, 1), MaxPool(3), GlobalAveragePool()], (9, 12, 17), (5, 5, 17)),
        ([GRU(6)], (5, 4, 2), (7, 4, 2)),
    ],
)
def test_layers(layers, shape, other):
    model, X = network(*layers).fit(grids(*shape), Y), grids(*shape)
    X[0, 0] = 1e9  # is clipped
    assert_all_agree(model, X)
    if other:
        assert_all_agree(model, grids(*other))
    else:
        with pytest.raises(ValueError, match="was fitted on the shape"):
            fastperc.freeze(model).predict(grids(20, 20, 2)[0])


@pytest.mark.parametrize(
    "layers", [[Conv1D(4, 3, padding="same"), MaxPool(2), GlobalAveragePool()], [Conv1D(3, 2), LSTM(4)]]
)
def test_series_of_different_lengths(layers):
    lengths = 3 + np.arange(len(Y)) * 17 % 40
    series = [each[:length] for each, length in zip(grids(50, 2), lengths, strict=True)]
    model = network(*layers).fit([each[:12] for each in series], Y)
    frozen, runner = pickle.loads(pickle.dumps(fastperc.freeze(model))), session(fastperc.to_onnx(model))
    scratch, out = np.empty(frozen.n_scratch), np.empty(3)
    for each, expected in zip(series, model.predict_proba(series), strict=True):
        np.testing.assert_allclose(frozen.predict_proba(each), expected, atol=1e-5)
        np.testing.assert_allclose(runner.run(None, {"X": each[None]})[1][0], expected, atol=1e-5)
        fastperc.kernels.predict_row(frozen.packed, each[:12].ravel(), scratch, out)
        np.testing.assert_allclose(out, model.predict_proba([each[:12]])[0], atol=1e-5)
    for size in 2, 7, 101:
        with pytest.raises(ValueError, match="a series that fits"):
            fastperc.kernels.predict_row(frozen.packed, np.zeros(size), scratch, out)
    with pytest.raises(ValueError, match="needs a shape of at least"):
        frozen.predict(series[0][:1])
    with pytest.raises(ValueError, match="channels"):
        frozen.predict(np.zeros((9, 3)))


def test_rows_without_an_axis_of_channels():
    images, series = grids(6, 5).astype(np.uint8), grids(9) - 1e4
    for model, X in (
        (network(Conv2D(2, 3)), images),
        (network(Dense(4)), images),
        (make_pipeline(StandardScaler(), network(GRU(3))), series),
    ):
        frozen = fastperc.freeze(model.fit(X, Y))
        assert_answers(model, X, [frozen.predict(row) for row in X], [frozen.outputs(row) for row in X])
    assert_answers(model, series, *session(fastperc.to_onnx(model)).run(None, {"X": series[..., None]}))
