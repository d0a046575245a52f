"""What all linear classifiers share."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from fastperc import LeastSquaresClassifier
from tests.estimators import blobs

X, y = blobs()


@pytest.mark.parametrize("n_rows", [1, 150])
def test_edited_and_assigned_weights_take_effect(n_rows):
    model, rows = pickle.loads(pickle.dumps(LeastSquaresClassifier().fit(X, y))), X[:n_rows]
    model.predict(rows)
    model.coef_[1, 2] = 5
    model.intercept_ += 1
    assert model.coef_[1, 2] == 5
    assert_allclose(model.decision_function(rows), rows @ model.coef_.T + model.intercept_)
    model.coef_, model.intercept_ = np.eye(3, 5, dtype=int).tolist(), [0, 0, 0]
    assert_allclose(model.decision_function(rows), rows[:, :3])


@pytest.mark.parametrize("coef", [np.ones(5), np.ones((3, 4)), np.ones((3, 6)), np.ones((2, 5)), np.ones((0, 5))])
def test_weights_of_the_wrong_shape_are_refused(coef):
    model = LeastSquaresClassifier().fit(X, y)
    model.coef_ = coef
    with pytest.raises(ValueError, match="coef_"):
        model.predict(X)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "store", [np.asfortranarray, lambda X: pl.DataFrame(X, orient="row").cast({"column_0": pl.Int16})]
)
def test_many_rows_that_lie_by_column(store, n_classes):
    rows = np.random.default_rng(0).integers(-9, 9, (210_003, 5)).astype(np.float32)
    model = LeastSquaresClassifier().fit(store(rows[: len(y)]), y % n_classes)
    assert_allclose(
        model.decision_function(store(rows)), (rows @ model.coef_.T + model.intercept_).squeeze(), atol=1e-12
    )
    rows[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(store(rows))
