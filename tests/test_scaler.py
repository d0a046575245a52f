"""The scaler, and what the models that use it make of far values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

import fastperc
from fastperc import MLPClassifier, MLPRegressor, NetworkClassifier, NetworkRegressor, RBFRegressor, RpropRegressor
from fastperc.data.rows import Partition
from fastperc.data.scaler import Scaler
from fastperc.layers import Conv1D, Conv2D, GlobalAveragePool
from tests.estimators import each_of

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
each_regressor = each_of([kind(random_state=0) for kind in (MLPRegressor, RpropRegressor, RBFRegressor)])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fitted(X):
    return Scaler.fit(Partition(np.ascontiguousarray(X, float)))


def test_ordinary_columns_are_only_standardised(rng):
    X = np.column_stack([rng.normal(5, 2, 4000), rng.lognormal(size=4000), rng.integers(1, 6, 4000)])
    assert_array_equal(fitted(X).shrink(X), X)
    assert_allclose(fitted(X).transform(X)[:, [0, 2]], ((X - X.mean(axis=0)) / X.std(axis=0))[:, [0, 2]])


@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=6, unique=True))
def test_values_keep_their_order_and_the_usual_ones_their_spread(far):
    column = np.concatenate([np.linspace(-1, 1, 200), far])[:, None]
    scaler, ordered = fitted(column), np.unique(column)[:, None]
    assert (np.diff(scaler.shrink(ordered)[:, 0]) >= 0).all()
    assert_array_equal(scaler.shrink(column[:200]), column[:200])
    assert_allclose(scaler.shrink(sparse.csr_array(column)).toarray(), scaler.shrink(column))
    assert abs(scaler.transform(column)).max() < 15.001


def test_one_more_far_value_or_another_digit_changes_little(rng):
    usual = rng.normal(size=2000)
    scales = [fitted(np.append(usual, far)[:, None]).scale[0] for far in ([9999] * 3, [9999] * 4, [9998] * 4)]
    assert_allclose(scales, scales[0], rtol=0.05)
    assert min(scales) > 0.8


def test_a_stream_finds_a_gap_that_opens_late(rng):
    X = rng.normal(size=(3000, 2))
    X[2500, 0], scaler = 1e9, Scaler.fit(Partition(X[:10]), streaming=True)
    for batch in np.split(X[10:], 299):
        scaler = scaler.following(Partition(batch))
    assert_allclose(scaler.transform(X), fitted(X).transform(X), rtol=0.05, atol=0.05)


@each_regressor
@pytest.mark.parametrize(("share", "value", "least"), [(0.05, -9999, 0.9), (0.0005, 1e9, 0.95)])
def test_rows_with_a_placeholder_are_learned_too(model, share, value, least, rng):
    X = rng.normal(size=(8000, 4))
    y = X[:, 0] + X[:, 1]
    X[:: int(1 / share), 0] = value
    assert model.fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > least


def test_a_line_through_lognormal_columns(rng):
    X = rng.lognormal(0, 1.5, (8000, 4))
    assert MLPRegressor(random_state=0).fit(X[:4000], X[:4000].sum(axis=1)).score(X[4000:], X[4000:].sum(axis=1)) > 0.95


def test_large_amounts_may_follow_another_rule(rng):
    X, is_large = rng.normal(size=(8000, 4)), rng.random(8000) < 0.05
    X[:, 0] = np.where(is_large, rng.uniform(5e3, 1e4, 8000), rng.uniform(1, 100, 8000))
    y, is_tested = (X[:, 1] > 0) ^ is_large, is_large & (np.arange(8000) >= 4000)
    assert MLPClassifier(random_state=0).fit(X[:4000], y[:4000]).score(X[is_tested], y[is_tested]) > 0.95


def test_anyone_can_run_the_weights_by_hand(rng):
    X = rng.normal(size=(500, 3))
    X[::20, 1] = -9999
    model = MLPRegressor(hidden_layer_sizes=8, random_state=0).fit(X, X[:, 0])
    (first, last), (bias, offset) = model.coefs_, model.intercepts_
    assert_allclose((np.maximum(model.scaler_.shrink(X) @ first + bias, 0) @ last + offset)[:, 0], model.predict(X))


def test_a_stream_may_widen_a_column(rng):
    X, wide = rng.normal(size=(2, 4000, 4))
    wide[:, 0] *= 20
    model = MLPRegressor(random_state=0).fit(X, X.sum(axis=1)).partial_fit(wide, wide.sum(axis=1))
    assert model.score(X, X.sum(axis=1)) > 0.9


def test_a_convolution_reads_the_height_of_a_spike(rng):
    X, y = rng.normal(size=(1500, 64)), rng.uniform(50, 500, 1500)
    X[np.arange(1500), rng.integers(4, 60, 1500)] = y
    model = NetworkRegressor([Conv1D(8, 5), GlobalAveragePool()], random_state=0)
    assert model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.9


def test_a_convolution_warm_starts_on_larger_signals(rng):
    y = np.arange(600) % 2
    X = rng.normal(size=(600, 40)) + y[:, None] * np.sin(np.arange(40) + rng.uniform(0, 6, (600, 1)))
    model = NetworkClassifier([Conv1D(8, 7), GlobalAveragePool()], random_state=0)
    cold = model.fit(X[:400] * 100, y[:400]).score(X[400:] * 100, y[400:])
    model.fit(X[:400], y[:400]).set_params(warm_start=True).fit(X[:400] * 100, y[:400])
    assert model.score(X[400:] * 100, y[400:]) > cold - 0.03 > 0.8


def test_pixels_are_left_alone_on_request_and_another_scale_is_pointed_out(rng):
    X, y = rng.integers(256, size=(100, 6, 6)).astype(float), np.arange(100) % 2
    model = NetworkClassifier([Conv2D(2, 3)], standardize=False, max_iter=2, random_state=0).fit(X, y)
    assert_array_equal(model.scaler_.transform(X[..., None]), X[..., None])
    with pytest.warns(UserWarning, match="0.00[34].* times the spread"):
        model.predict(X / 255)


@each_of([MLPClassifier(warm_start=True, random_state=0), fastperc.Perceptron(warm_start=True, random_state=0)])
def test_a_warm_start_refuses_an_encoder_that_has_learned_other_categories(model, tmp_path):
    before, after = (pd.DataFrame({"city": list(letters) * 30}) for letters in ("bcd", "abc"))
    pipeline = make_pipeline(fastperc.TableEncoder(), model).fit(before, before.city == "b")
    fastperc.save(pipeline.fit(before[::-1], before.city[::-1] == "b"), tmp_path / "model.npz")
    for either in fastperc.load(tmp_path / "model.npz"), pipeline:
        with pytest.raises(ValueError, match="other categories"):
            either.fit(after, after.city == "b")
    kept = make_pipeline(FrozenEstimator(fastperc.TableEncoder().fit(before)), model)
    assert kept.fit(after, after.city == "b").score(after, after.city == "b") == 1
