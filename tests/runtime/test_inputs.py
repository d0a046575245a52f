"""Frames and CSR matrices reach the kernels by short ways, which give the results and the errors of the long one."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastperc import LeastSquaresClassifier, Perceptron, check_separability
from fastperc.data import checks
from fastperc.kernels.data import csr
from fastperc.reference.data import csr as plain
from tests.estimators import blobs

NAMES = list("abcde")
FRAMES = {
    "pandas matrix": lambda X: pd.DataFrame(X, columns=NAMES),
    "pandas rows": lambda X: pd.DataFrame(X, columns=NAMES, copy=False),
    "pandas mixed": lambda X: pd.DataFrame(X, columns=NAMES).astype({"a": int, "b": "Int8", "c": "double[pyarrow]"}),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES, orient="row"),
    "polars mixed": lambda X: pl.DataFrame(X, schema=NAMES, orient="row").cast({"a": pl.UInt8, "b": pl.Float32}),
}
each_frame = pytest.mark.parametrize("as_frame", FRAMES.values(), ids=FRAMES)


def peak_bytes(call, *args):
    call(*args)
    tracemalloc.start()
    call(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@each_frame
@pytest.mark.parametrize("n_rows", [1, 30, 30_001])
def test_a_frame_gives_the_result_of_its_array_without_scikit_learns_checks(as_frame, n_rows, monkeypatch):
    X, y = blobs(30_001)
    expected = LeastSquaresClassifier().fit(X, y).decision_function(X[:n_rows])
    model = LeastSquaresClassifier().fit(as_frame(X), y)
    monkeypatch.delattr(checks, "validate_data")
    assert_allclose(model.decision_function(as_frame(X[:n_rows])), expected, atol=1e-12)


@each_frame
def test_predicting_on_a_frame_does_not_copy_it(as_frame):
    X, y = blobs(400_000)
    frame = as_frame(X)
    model = LeastSquaresClassifier(n_jobs=1).fit(frame[:90], y[:90].astype(np.int8))
    assert peak_bytes(model.predict, frame) < X.nbytes / 4


@pytest.mark.parametrize("n_rows", [3, 6000])
@pytest.mark.parametrize("dtype", ["Int64", "boolean", "int64[pyarrow]", "category", pl.Int64, pl.Boolean])
def test_a_null_is_named_as_nan(dtype, n_rows):
    columns = {"a": [0.5, 1.0, 2.0] * n_rows, "b": [0, 1, None] * n_rows}
    frame = (
        pd.DataFrame(columns).astype({"b": dtype}) if type(dtype) is str else pl.DataFrame(columns).cast({"b": dtype})
    )
    with pytest.raises(ValueError, match="NaN"):
        LeastSquaresClassifier().fit(frame, [0, 1, 1] * n_rows)


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("n_rows", [1, 9000])
def test_a_raw_table_is_sent_to_the_encoder(library, n_rows):
    days = np.array(["2020-01-01", "2020-01-02"] * n_rows, "M8[ms]")
    frame = library.DataFrame({"n": [1, 2] * n_rows, "town": ["Bath", "York"] * n_rows, "day": days})
    y = [0, 1] * n_rows
    fitted = LeastSquaresClassifier().fit(np.eye(3), [0, 1, 1])
    for call in Perceptron().fit, check_separability, fitted.score:
        with pytest.raises(ValueError, match=r"\['town', 'day'\].*TableEncoder"):
            call(frame, y)


def test_names_that_come_or_go_still_warn():
    X, y = blobs()
    frame = FRAMES["polars"](X)
    model = LeastSquaresClassifier()
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.fit(frame, y).predict(X)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.fit(X, y).predict(frame)


@pytest.mark.parametrize("columns", [[3, 70, 900], [900, 3, 70], [70, 3, 70]])
def test_a_sparse_row_is_checked_at_the_cost_of_its_entries(columns):
    row = sparse.csr_array(([1.0, 2.0, 4.0], columns, [0, 3]), (1, 2**20))
    assert peak_bytes(checks.check_features, row) < 20_000
    checked = checks.check_features(row)
    assert len(checked.indices) == len(set(columns))
    assert_array_equal(sparse.csr_array(checked[:3], row.shape).toarray(), row.toarray())


@given(st.lists(st.lists(st.sampled_from([0, 1, 2, 5, 64, 2**20]), max_size=5), min_size=1, max_size=4), st.booleans())
def test_the_checks_of_csr_match_their_reference(rows, sort):
    rows = [sorted(set(row)) for row in rows] if sort else rows
    indices = np.array([column for row in rows for column in row], np.int32)
    indptr = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    ascend = csr.columns_ascend(indices, indptr, len(rows), 2**21, len(indices))
    assert ascend == plain.columns_ascend(indices, indptr)
    assert csr.repeats_a_column(indices, indptr, np.zeros(8, np.intp)) == plain.repeats_a_column(indices, indptr)


def test_a_parameter_that_equals_a_good_one_is_still_checked():
    X, y = blobs()
    LeastSquaresClassifier(n_jobs=1).fit(X, y)
    with pytest.raises(ValueError, match="n_jobs"):
        LeastSquaresClassifier(n_jobs=1.0).fit(X, y)
