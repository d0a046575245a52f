"""Branches, derivatives, and layers and losses from outside the package."""

from dataclasses import dataclass
from typing import ClassVar

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastperc
from fastperc import MLPClassifier, MLPRegressor, NetworkClassifier, NetworkRegressor, RpropRegressor
from fastperc.layers import GRU, Conv1D, Dense, GlobalAveragePool, Kernels, Layer, LayerNorm, MaxPool, Residual
from tests.estimators import each_of
from tests.serving.ways import assert_all_agree

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = np.random.default_rng(0).normal(size=(600, 5)) * [1, 10, 0.1, 1, 1] + [0, 50, 0, 0, 0]
y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 10
SERIES = np.random.default_rng(1).normal(size=(600, 12, 2))
BLOCK = Residual([LayerNorm(), Dense(24, "gelu"), Dense(16, "identity")])


def assert_served_alike(model, rows, path):
    expected = model.predict(rows)
    fastperc.save(model, path / "model.npz")
    assert_array_equal(fastperc.load(path / "model.npz").predict(rows), expected)
    assert_all_agree(model, rows)


@pytest.mark.parametrize(
    "layers",
    [
        *([Dense(16, name)] for name in ("silu", "gelu", "softplus")),
        [Dense(16), LayerNorm()],
        [Dense(16), BLOCK, BLOCK],
    ],
)
def test_each_learns_saves_freezes_and_exports(layers, tmp_path):
    model = NetworkRegressor(layers, random_state=0).fit(X[:500], y[:500])
    assert model.score(X[500:], y[500:]) > 0.9
    assert_served_alike(model, X[500:], tmp_path)


def test_a_residual_convolution(tmp_path):
    layers, target = [Conv1D(8, 3), Residual([Conv1D(8, 3, padding="same")]), GlobalAveragePool()], abs(SERIES[..., 0])
    model = NetworkRegressor(layers, random_state=0).fit(SERIES[:500], target[:500, 1:-1].mean(axis=1))
    assert model.score(SERIES[500:], target[500:, 1:-1].mean(axis=1)) > 0.9
    assert_served_alike(model, SERIES[500:], tmp_path)


def test_a_branch_must_keep_the_shape():
    with pytest.raises(ValueError, match=r"gets the shape \(8,\), but adds \(4,\)"):
        NetworkRegressor([Dense(8), Residual([Dense(4)])]).fit(X, y)


def differences(function, rows, step=1e-6):
    nudges = np.eye(rows[0].size).reshape(-1, *rows.shape[1:]) * step
    slopes = [(function(rows + nudge) - function(rows - nudge)).reshape(len(rows), -1) for nudge in nudges]
    return np.stack(slopes, axis=-1).reshape(len(rows), -1, *rows.shape[1:]) / (2 * step)


@pytest.mark.parametrize(
    ("model", "rows", "targets"),
    [
        (MLPRegressor(activation="silu"), X, np.c_[y, 1000 * X[:, 3]]),
        (MLPRegressor("poisson", activation="tanh"), np.where(X > 75, 1e6, X), y**2),
        (RpropRegressor(8, "softplus"), X, y),
        (MLPClassifier(activation="gelu"), X, y > 0),
        (MLPClassifier(activation="tanh"), X, np.digitize(y, [-0.5, 0.5])),
        (MLPClassifier(activation="tanh"), X, (X[:, [0, 3]] > 0) * 1),
        (NetworkRegressor([Dense(16, "tanh"), BLOCK]), X, y),
        (NetworkClassifier([Conv1D(4, 3, activation="tanh"), MaxPool(2), GRU(5)]), SERIES, y > 0),
    ],
)
def test_the_jacobian_is_that_of_the_predictions(model, rows, targets):
    model.set_params(max_iter=10, random_state=0).fit(rows, targets)
    expected = differences(getattr(model, "predict_proba", model.predict), rows[:70])
    assert_allclose(model.jacobian(rows[:70]), expected, rtol=1e-4, atol=1e-5)


def test_the_jacobian_of_a_sparse_model():
    rows = sparse.random_array((400, 300), density=0.01, format="csr", rng=0)
    model = MLPRegressor(activation="tanh", max_iter=5, random_state=0).fit(rows, rows.sum(axis=1))
    assert_allclose(model.jacobian(rows[:3]), differences(model.predict, rows[:3].toarray()), atol=1e-6)


@numba.njit
def shortage_costs_more(outputs, targets, derivatives):
    surplus = outputs[0] - targets[0]
    derivatives[0] = 1.0 if surplus > 0 else -9.0
    return derivatives[0] * surplus


@each_of([MLPRegressor(shortage_costs_more, random_state=0), RpropRegressor(loss=shortage_costs_more, random_state=0)])
def test_a_users_loss_is_minimised_in_the_units_of_y(model, tmp_path):
    demand = 5000 + 1000 * (y + np.random.default_rng(2).normal(size=600) / 3)
    surplus = model.fit(X, demand).predict(X) - demand
    assert np.mean(surplus > 0) == pytest.approx(0.9, abs=0.04)
    assert model.loss_ == pytest.approx(np.mean(np.maximum(surplus, -9 * surplus)))
    assert model.loss_ < 800  # the true quantile has 585, and a constant 1,400

    fastperc.save(model, tmp_path / "model.npz")
    loaded = fastperc.load(tmp_path / "model.npz").set_params(warm_start=True)
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"set_params\(loss=shortage_costs_more\)"):
        loaded.fit(X, demand)
    assert loaded.set_params(loss=shortage_costs_more).fit(X, demand).loss_ < 800


def test_a_loss_must_be_compiled():
    with pytest.raises(TypeError, match="njit"):
        MLPRegressor(shortage_costs_more.py_func).fit(X, y)


@numba.njit
def square_forward(layer, parameters, scratch, n_rows, key):
    for index in range(n_rows * layer.own.stride):
        scratch[layer.own.values + index] = scratch[layer.below.values + index] ** 2


@numba.njit
def square_backward(layer, parameters, scratch, n_rows, gradient, first):
    for index in range(n_rows * layer.own.stride if layer.below.deltas >= 0 else 0):
        slope = 2 * scratch[layer.below.values + index]
        scratch[layer.below.deltas + index] = slope * scratch[layer.own.deltas + index]


@dataclass(frozen=True)
class Unfinished(Layer):
    kernels: ClassVar[Kernels] = Kernels(square_forward, square_backward)


@dataclass(frozen=True)
class Square(Layer, kind="square"):
    kernels: ClassVar[Kernels] = Kernels(square_forward, square_backward, one_row=square_forward)

    def to_onnx(self, given):
        return given.inputs * given.inputs


def test_a_layer_from_outside(tmp_path):
    product = X[:, 0] * X[:, 3]
    model = NetworkRegressor([Dense(4, "identity"), Square()], random_state=0).fit(X[:500], product[:500])
    assert model.score(X[500:], product[500:]) > 0.999
    assert_served_alike(model, X[500:], tmp_path)


def test_a_form_that_a_layer_lacks_is_named(tmp_path):
    model = NetworkRegressor([Dense(4), Unfinished()], max_iter=1).fit(X, y)
    for use, form in (
        (fastperc.freeze, "one_row kernel"),
        (fastperc.to_onnx, "ONNX form"),
        (lambda model: fastperc.save(model, tmp_path / "model.npz"), "Unfinished"),
    ):
        with pytest.raises(TypeError, match=form):
            use(model)
