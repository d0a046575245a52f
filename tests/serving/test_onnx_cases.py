"""Exports that once disagreed with their model, without an error."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from onnx.reference import ReferenceEvaluator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.pipeline import make_pipeline

import fastperc
from fastperc.layers import GRU, LSTM, Dense
from tests.serving.ways import assert_answers, quietly, session

pytestmark = quietly
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)).astype(np.float32)
Y = np.digitize(X[:, 0] - 2 * X[:, 3] + RNG.normal(size=300), [-1, 1])
DESCENT, BRIEF = fastperc.GradientDescentClassifier(), {"max_iter": 20, "random_state": 0}


@pytest.fixture
def convert():
    skl2onnx = pytest.importorskip("skl2onnx", exc_type=ImportError)
    fastperc.register_onnx_converters()
    return skl2onnx.to_onnx


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (CalibratedClassifierCV(DESCENT), Y),
        (CalibratedClassifierCV(DESCENT), np.where(Y > 0, "yes", "no")),
        (CalibratedClassifierCV(fastperc.Perceptron()), Y),
        (CalibratedClassifierCV(fastperc.MLPClassifier(**BRIEF)), Y),
        (StackingClassifier([("ours", DESCENT)], stack_method="decision_function"), Y),
        (StackingClassifier([("ours", DESCENT)]), Y > 0),
    ],
)
def test_inside_calibration_and_stacking(model, y, convert):
    proto = convert(model.fit(X, y), X[:1], options={id(model): {"zipmap": False}})
    assert_answers(model, X, *session(proto).run(None, {"X": X}))


@pytest.mark.parametrize("model", [DESCENT, make_pipeline(fastperc.TableEncoder(), DESCENT)])
def test_the_columns_of_a_sample_go_by_name(model, convert):
    frame = pd.DataFrame(X, columns=["a", "b b", "c", "d"])
    runner = session(convert(model.fit(frame, Y), frame.iloc[:1, ::-1]))
    feed = {given.name: frame[[given.name.replace("_", " ")]].to_numpy() for given in runner.get_inputs()}
    assert_answers(model, frame, *runner.run(None, feed))


def test_unseen_signs_and_unusual_spaces_in_a_category():
    spellings = [
        "Oslo",
        "Os\u200blo",
        "Os\u00adlo",
        "\ufeffOslo",
        "Oslo\x85",
        "New York",
        "New\x85York",
        "New \u200b York",
    ]
    frame = pd.DataFrame({"": RNG.choice([*spellings, "Rome"], 300)})
    model = make_pipeline(fastperc.TableEncoder(), DESCENT).fit(frame, frame[""].str.len() % 4 + Y // 2)
    proto, feed = fastperc.to_onnx(model), {"(unnamed)": frame.to_numpy(object)}
    for runner in session(proto), ReferenceEvaluator(proto):
        assert_answers(model, frame, *runner.run(None, feed))


def test_many_categories_are_found_quietly(capfd):
    names = ["".join(RNG.choice(list("abcdefghijklmnopqrstuvwxyz "), 14)).title() for _ in range(1500)]
    frame = pd.DataFrame({"name": RNG.choice(names, 9000)})
    model = fastperc.TableRegressor(n_members=1, max_iter=2).fit(frame, frame["name"].str[0].map(ord) % 7)
    (found,) = session(fastperc.to_onnx(model)).run(None, {"name": frame.to_numpy(object)[:1500]})
    assert_allclose(found[:, 0], model.predict(frame[:1500]), atol=1e-4)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("cell", [GRU, LSTM])
def test_a_recurrent_network_on_no_rows(cell):
    model = fastperc.NetworkClassifier([cell(3)], **BRIEF).fit(X[..., None], Y)
    answers = session(fastperc.to_onnx(model)).run(None, {"X": X[:0, :, None]})
    assert [each.shape for each in answers] == [(0,), (0, 3)]


@pytest.mark.parametrize(
    "model", [fastperc.MLPClassifier(**BRIEF), DESCENT, make_pipeline(fastperc.TableEncoder(), DESCENT)]
)
def test_epoch_seconds_get_an_input_that_holds_them(model):
    rows = X * [300.0, 1, 1, 1] + [1.7e9, 0, 0, 0]
    assert_answers(model, rows, *session(fastperc.to_onnx(model.fit(rows, Y))).run(None, {"X": rows}))


def test_a_dense_network_takes_the_shape_that_it_was_fitted_on():
    rows = RNG.normal(size=(300, 13, 3)).astype(np.float32)
    model = fastperc.NetworkClassifier([Dense(5)], **BRIEF).fit(rows, Y)
    assert_answers(model, rows, *session(fastperc.to_onnx(model)).run(None, {"X": rows}))
