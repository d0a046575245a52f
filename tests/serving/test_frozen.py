"""What a frozen model takes, refuses and survives."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import fastperc
from tests.estimators import blobs
from tests.processes import ROOT, run_python
from tests.serving.ways import quietly

pytestmark = quietly
X, y = blobs()
FRAME = pd.DataFrame(X, columns=list("abcde"))


def network(X=X):
    return fastperc.MLPClassifier(9, solver="adam", alpha=0.1, max_iter=5, random_state=0).fit(X, y)


def test_rows_in_any_form():
    frozen, row = fastperc.freeze(network(FRAME)), X[0]
    record = dict(zip("edcba", row[::-1], strict=True)) | {"other": "text"}
    for form in list(row), row.astype(np.uint8), row.astype(">f8"), np.asfortranarray(X)[0], record, FRAME.iloc[0]:
        np.testing.assert_array_equal(frozen.predict_proba(form), frozen.predict_proba(row))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (X[0, :4], "4 features"),
        ([np.nan] * 5, "NaN"),
        ([None] * 5, "NaN"),
        ([0, 0, np.inf, 0, 0], "infinity"),
        (["text"] * 5, "string"),
    ],
)
def test_bad_rows_get_the_estimators_message(row, cause):
    model = network()
    frozen = fastperc.freeze(model)
    with pytest.raises(ValueError, match=cause) as theirs:
        model.predict([row])
    with pytest.raises(ValueError, match=cause) as ours:
        frozen.predict(row)
    assert str(ours.value)[:34] == str(theirs.value)[:34]
    assert frozen.predict(X[0]) == model.predict(X)[0]


def test_other_refusals():
    with pytest.raises(ValueError, match=r"one row, of the shape \(5,\)"):
        fastperc.freeze(network()).predict(X)
    with pytest.raises(ValueError, match="without column names"):
        fastperc.freeze(network()).predict({"a": 1})
    for model in network(FRAME), make_pipeline(fastperc.TableEncoder(), fastperc.Perceptron()).fit(FRAME, y):
        with pytest.raises(ValueError, match="now missing:\n- e"):
            fastperc.freeze(model).predict(dict.fromkeys("abcd", 1.0))
    with pytest.raises(TypeError, match="not a frame"):
        fastperc.freeze(network(FRAME)).predict(FRAME[:1])
    with pytest.raises(NotFittedError):
        fastperc.freeze(fastperc.Perceptron())
    with pytest.raises(TypeError, match="Ridge"):
        fastperc.freeze(Ridge().fit(X, y))
    with pytest.raises(TypeError, match="PCA"):
        fastperc.freeze(make_pipeline(PCA(2), fastperc.Perceptron()).fit(X, y))


def test_nothing_changes_it():
    for model in network(), fastperc.Perceptron().fit(X, y), fastperc.CompetitiveLearning(3).fit(X):
        frozen = fastperc.freeze(model)
        before = frozen.outputs(X[0])
        model.partial_fit(X + 9, y[::-1])
        for each in frozen, pickle.loads(pickle.dumps(frozen)):
            np.testing.assert_array_equal(each.outputs(X[0]), before)
    with pytest.raises(AttributeError, match="cannot be changed"):
        frozen.packed = None
    assert not frozen.packed.flags.writeable


def test_threads_share_it():
    frozen, rows = fastperc.freeze(network()), np.tile(X, (20, 1))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: [frozen.predict_proba(row) for row in rows], range(4)))
    np.testing.assert_array_equal(answers, [[frozen.predict_proba(row) for row in rows]] * 4)


def test_another_process_unpickles_it_but_refuses_its_bare_buffer(tmp_path):
    frozen = fastperc.freeze(network())
    (tmp_path / "model").write_bytes(pickle.dumps((frozen, frozen.packed.copy(), X[0])))
    script = """if True:
        import pickle, numpy as np, fastperc
        frozen, packed, row = pickle.load(open("model", "rb"))
        print(frozen.predict_proba(row).tolist())
        try:
            fastperc.kernels.predict_row(packed, row, np.zeros(frozen.n_scratch), np.zeros(3))
        except ValueError as error:
            print(error)
    """
    answer, refusal = run_python("-c", script, cwd=tmp_path, PYTHONPATH=ROOT).splitlines()
    assert answer == str(frozen.predict_proba(X[0]).tolist())
    assert "in this process" in refusal


def test_the_example(tmp_path):
    assert "1000 of 1000" in run_python(ROOT / "examples/simulation.py", cwd=tmp_path, PYTHONPATH=ROOT)


def test_a_missing_cell_is_refused_as_nan_is():
    frozen = fastperc.freeze(fastperc.Perceptron().fit(pd.DataFrame({"a": [0.0, 1]}), [0, 1]))
    for cell in None, pd.NA:
        with pytest.raises(ValueError, match="NaN"):
            frozen.predict({"a": cell})
