"""Series with an output at each step, long recordings, streams, and series as users have them."""

import copy
import gc
import pickle
import tracemalloc
from contextlib import contextmanager

import numba
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, TimeSeriesSplit

from benchmarks.kernel_cases.layers import twins
from fastperc import MLPRegressor, NetworkClassifier, NetworkRegressor, freeze, kernels, load, save, to_onnx
from fastperc.layers import GRU, LSTM, RNN, Conv1D, Dense, GlobalAveragePool, LayerNorm, MaxPool, Residual
from fastperc.network.training.task import summed_loss
from fastperc.reference import network_forward
from tests.estimators import needs_two_cores

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
BRIEF = {"max_iter": 2, "alpha": 0.01, "random_state": 0}
TCN = [Conv1D(8, 2, padding="causal"), *(Residual([Conv1D(8, 3, "silu", "causal", dilation=gap)]) for gap in (2, 4))]
MIXED = [Conv1D(5, 3, "tanh", "causal", dilation=2), LSTM(6), LayerNorm(), Conv1D(4, 3, "tanh", "same"), RNN(3)]


def noise(lengths, n_channels=2, seed=0, dtype=float):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, n_channels)).astype(dtype) for length in lengths]


def rose(series, lag=2):
    """At each step, whether the first channel is above what it was before."""
    return np.where(series[:, 0] > np.append(np.zeros(lag), series[:, 0])[: len(series)], "up", "down")


@contextmanager
def peak_under(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("layers", [[GRU(24)], TCN], ids=["recurrent", "convolution"])
def test_a_class_at_each_step_of_series_of_different_lengths(layers, tmp_path):
    series, others = noise(10 + np.arange(120) % 30, dtype="f"), noise([3, 50, 700], seed=1, dtype="f")
    model = NetworkClassifier(layers, per_step=True, random_state=0).fit(series, list(map(rose, series)))
    assert [each.shape for each in model.predict(others)] == [(3,), (50,), (700,)]
    assert model.score(others, list(map(rose, others))) > 0.93
    chances = np.concatenate(model.predict_proba(series))
    assert model.loss_ == pytest.approx(log_loss(np.concatenate(list(map(rose, series))), chances), abs=1e-5)
    assert model.predict_proba(others[1][None]).shape == (1, 50, 2)
    assert_array_equal(freeze(model).predict(others[2]), model.predict(others)[2])
    save(model, tmp_path / "model.npz")
    assert (
        load(tmp_path / "model.npz").partial_fit(others, list(map(rose, others))).score(series, list(map(rose, series)))
        > 0.9
    )


def test_steps_of_weight_zero_may_hold_anything():
    X = np.array(noise([20] * 60))
    y, known = np.stack([X[..., 0].cumsum(axis=1), X[..., 1]], axis=-1), np.arange(1200).reshape(60, 20) % 3 > 0
    model = NetworkRegressor([GRU(8)], per_step=True, max_iter=150, n_iter_no_change=None, random_state=0)
    first, second = (clone(model).fit(X, np.where(known[..., None], y, junk), known) for junk in (np.nan, 1e9))
    assert_array_equal(first.predict(X), second.predict(X))
    assert first.score(X, y, ~known) > 0.9
    labels = np.where(known, X[..., 1] > 0, -1)
    assert NetworkClassifier([], per_step=True, **BRIEF).fit(X, labels, known).classes_.tolist() == [0, 1]


def test_one_recording_teaches_a_memory_that_is_longer_than_a_piece():
    def latch(seed):
        rng = np.random.default_rng(seed)
        events = rng.choice([-1, 0, 1], 40_000, p=[0.006, 0.988, 0.006])
        last = np.maximum.accumulate(np.where(events, np.arange(events.size), 0))
        return (
            [np.float32(events + rng.normal(0, 0.05, events.size))],
            [events[last] > 0],
            np.arange(events.size) - last,
        )

    (X, y, _), (later, truth, age) = latch(0), latch(1)
    model = NetworkClassifier([GRU(8)], per_step=True, max_iter=60, random_state=0).fit(X, y)
    assert model.score(later, truth, [age > 150]) > 0.97
    assert model.loss_ == pytest.approx(log_loss(y[0], model.predict_proba(X)[0]), abs=1e-5)


@pytest.mark.parametrize(
    "layers",
    [
        [LSTM(7)],
        [*MIXED, GlobalAveragePool()],
        [Conv1D(5, 3, "tanh", stride=2), MaxPool(3), Conv1D(4, 4, "tanh", "same"), GRU(4)],
        [Conv1D(5, 2, "tanh", "causal"), MaxPool(4), GlobalAveragePool()],
    ],
)
def test_pieces_give_what_the_whole_series_gives(layers):
    series = noise([1501, 777, 778, 779, *[30] * 40])
    model = NetworkRegressor(layers, **BRIEF).fit(series, y := np.arange(44.0))
    plain = twins(model._model.layout, model._model.layout.pack((model.coefs_, model.intercepts_)))
    whole = [network_forward(model.scaler_.transform(each)[None], plain)[0, 0] for each in series]
    assert_allclose(model.predict(series), whole, 1e-9)
    assert_allclose([freeze(model).predict(each) for each in series[:5]], whole[:5], 1e-9)
    assert model.loss_ == pytest.approx(np.mean((whole - y) ** 2) / 2)


@pytest.mark.parametrize("layers", [MIXED, TCN])
def test_the_gradient_of_pieces_with_an_output_at_each_step(layers):
    """Exact where no state is carried, and else that of the loss with the states held."""
    series = noise([900, 33, 140])
    y, weights = [each[:, 0] for each in series], [abs(each[:, 1]) for each in series]
    model = NetworkRegressor(layers, per_step=True, **BRIEF).fit(series, y, weights)
    assert_allclose(model.predict(series)[0], freeze(model).predict(series[0]), 1e-9)
    form, (steps,) = model._read(series, reset=False)
    fitted = model._model.for_rows(form.shape, True)
    rows = model._learn_targets(form.rows(model, steps, y, weights, False), None, False).rows.derive(fitted.prepared)
    rows = fitted.remembering(rows).only(np.arange(rows.n_rows))
    direction = fitted.layout.random_parameters(1)
    ends = [
        summed_loss(rows, fitted.with_parameters(fitted.parameters + side * direction))[0] for side in (-1e-6, 1e-6)
    ]
    assert summed_loss(rows, fitted, True)[1] @ direction == pytest.approx((ends[1] - ends[0])[0] / 2e-6, 1e-4)


@pytest.mark.parametrize(
    "settings", [{"cv": TimeSeriesSplit(2)}, {"early_stopping": True}, {"solver": "lbfgs", "alpha": 0.1}]
)
def test_the_ways_to_stop_on_one_recording(settings):
    (X,), (later,) = noise([3000]), noise([3000], seed=1)
    model = NetworkClassifier([Conv1D(4, 2, padding="causal", dilation=2), GRU(4)], per_step=True, random_state=0)
    assert model.set_params(max_iter=600, **settings).fit([X], [rose(X)]).score([later], [rose(later)]) > 0.9


def test_groups_splits_and_validation_go_by_series():
    series, others = noise([700] * 6), noise([20, 1500], seed=1)
    y, model = list(map(rose, series)), NetworkClassifier(TCN, per_step=True, max_iter=100, random_state=0)
    for cv, more in (
        (KFold(2), {}),
        (None, {"groups": [0, 0, 1, 1, 2, 2]}),
        (None, {"X_val": others, "y_val": list(map(rose, others))}),
    ):
        assert model.set_params(cv=cv).fit(series, y, **more).score(others, list(map(rose, others))) > 0.8


@needs_two_cores
def test_the_same_bits_on_any_number_of_threads():
    X = noise([20_000, 9000], dtype="f")
    model = NetworkRegressor([GRU(32)], per_step=True, batch_size=64, **BRIEF)
    one, many = (model.set_params(n_jobs=n_jobs).fit(X, X).predict(X)[0] for n_jobs in (1, -1))
    assert_array_equal(one, many)


def test_streams_are_apart_and_can_be_copied_and_reset():
    (X,) = noise([60])
    model = NetworkRegressor([*TCN, LSTM(5)], per_step=True, **BRIEF).fit([pd.DataFrame(X, columns=["a", "b"])], [X])
    frozen, (expected,) = freeze(model), model.predict([X])
    stream, other = frozen.stream(), frozen.stream()
    for a, b in X[:30]:
        stream.step({"b": b, "a": a})
        other.step([9, 9])
    with pytest.raises(ValueError, match="NaN"):
        stream.step([np.nan, 0])

    @numba.njit
    def run(packed, samples, state, outputs):
        for step in range(len(samples)):
            kernels.predict_step(packed, samples[step], state, outputs[step])
        return outputs

    assert_allclose(run(stream.packed, X[30:], np.append(0, stream.state)[1:], np.empty((30, 2))), expected[30:])
    for each in stream.copy(), copy.deepcopy(stream), pickle.loads(pickle.dumps(stream)), stream:
        assert_allclose([each.step(sample) for sample in X[30:]], expected[30:])
    other.reset()
    assert_allclose([other.step(sample) for sample in X], expected)
    with pytest.raises(ValueError, match="packed of a stream"):
        kernels.predict_step(frozen.packed, X[0], stream.state, np.empty(2))


@pytest.mark.parametrize(
    ("layers", "name"),
    [
        ([Conv1D(2, 3), GRU(2)], "Conv1D.*valid"),
        ([Residual([Conv1D(2, 3, padding="same")]), GRU(2)], "Conv1D.*same"),
        ([MaxPool(2), GRU(2)], "MaxPool"),
        ([GRU(2), GlobalAveragePool()], "GlobalAveragePool"),
        ([Conv1D(2, 3, padding="causal"), Dense(3)], "Dense"),
    ],
)
def test_a_layer_that_cannot_stream_is_named(layers, name):
    X = np.array(noise([9] * 8))
    model = NetworkRegressor(layers, **BRIEF).fit(X, X[:, 0])
    for call in freeze(model).stream, lambda: to_onnx(model, stream=True):
        with pytest.raises(ValueError, match=name):
            call()
    if "same" not in name and name != "Dense":
        with pytest.raises(ValueError, match=f"per_step.*{name}"):
            model.set_params(per_step=True).fit(X, X)


def test_memory_goes_by_the_steps_that_exist():
    many, uneven = noise(96 + np.arange(10_000) % 5, 12, dtype="f"), noise([20] * 1000 + [5001], 12, dtype="f")
    model = NetworkClassifier([LSTM(64)], **BRIEF | {"max_iter": 1}).fit(uneven, np.arange(1001) % 2)  # compiles
    with peak_under(30):
        model.fit(uneven, np.arange(1001) % 2).predict(uneven)
    with peak_under(2 * 47 + 50):
        NetworkClassifier([RNN(4)], **BRIEF | {"max_iter": 1}).fit(many, np.arange(10_000) % 2)


def test_prediction_needs_no_memory_by_the_length_and_leaves_none():
    model = NetworkRegressor([LSTM(64)], **BRIEF).fit(np.array(noise([50] * 9, 1, dtype="f")), np.arange(9))
    X = noise([1_000_000], 1, dtype="f")[0]
    tail = model.predict(X[None, -2000:]), freeze(model).predict(X[-2000:]), model.predict(X[:3000].reshape(2, -1, 1))
    with peak_under(40):
        for length in range(2000, 2040):
            model.predict(X[: 2 * length].reshape(2, length, 1))
        assert [model.predict(X[None])[0], freeze(model).predict(X)] == pytest.approx([tail[0][0], tail[1]], 1e-4)
        del model
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 2**20


def test_overlapping_windows_are_not_copied():
    (signal,) = noise([60_000], 3, dtype="f")
    windows = sliding_window_view(signal, 200, axis=0).transpose(0, 2, 1)  # 137 MB as a copy
    for model, X in (
        (NetworkRegressor([Conv1D(2, 3), GlobalAveragePool()]), windows),
        (NetworkRegressor([Dense(2)]), windows),
        (MLPRegressor(hidden_layer_sizes=2), sliding_window_view(signal[:, 0], 600)),
    ):
        y = X.reshape(len(X), -1)[:, 0] if X.ndim == 2 else X[:, 0, 0]
        model.set_params(**BRIEF | {"max_iter": 1})
        assert_array_equal(*(model.fit(some, y[:3000]).predict(some) for some in (X[:3000], X[:3000].copy())))
        with peak_under(45):
            model.fit(X, y).predict(X)


def test_padding_with_nan_and_columns_of_lists_are_the_list_of_series():
    series, y = noise(5 + np.arange(30) % 7), np.arange(30) % 2
    padded = np.array([np.pad(each, [(0, 13 - len(each)), (0, 0)], constant_values=np.nan) for each in series])
    channels = {name: [each[:, place].tolist() for each in series] for place, name in enumerate("ab")}
    nested = [each.tolist() for each in series]
    model = NetworkClassifier([GRU(4)], **BRIEF)
    expected = model.fit(series, y).predict_proba(series)
    for X in padded, pd.DataFrame(channels), pl.DataFrame(channels), pd.Series(nested), pl.DataFrame({"x": nested}):
        assert_array_equal(model.fit(X, y).predict_proba(X), expected)
    assert_allclose(freeze(model).outputs(padded[0]), expected[0])
    each_step = NetworkRegressor([GRU(4)], per_step=True, **BRIEF)
    assert_array_equal(*(np.concatenate(each_step.fit(X, X).predict(X)) for X in (padded, series)))
    padded[17, 2, 1] = np.nan
    with pytest.raises(ValueError, match=r"Series 17 .* step 2, in channel 1"):
        model.fit(padded, y)


def test_likely_mistakes_are_named():
    X, y = np.array(noise([60] * 40)), np.arange(40) % 2
    with pytest.warns(UserWarning, match="padding"):
        NetworkClassifier([GRU(2)], **BRIEF).fit(X * (np.arange(60) < 15 + y[:, None])[..., None], y)
    with pytest.warns(UserWarning, match="per_step=True"):
        NetworkClassifier([GRU(2)], **BRIEF).fit(X, X[..., 0] > 0)
    with pytest.raises(ValueError, match="transpose"):
        NetworkClassifier([Conv1D(2, 5)], **BRIEF).fit(X.transpose(0, 2, 1), y)
    with pytest.raises(ValueError, match=r"one recording as \[X\]"):
        NetworkRegressor([GRU(2)], per_step=True).fit(X[0], X[0, :, 0])


def test_a_recording_without_its_list_and_masked_steps_are_refused():
    (X,) = noise([60])
    model = NetworkRegressor([GRU(2)], per_step=True, **BRIEF)
    with pytest.raises(ValueError, match="one recording as"):
        model.fit(X, X)
    with pytest.raises(ValueError, match="one recording as"):
        model.fit([X[:, :1]], [X]).predict(X[:, :1])
    with pytest.raises(ValueError, match="y has masked values"):
        model.fit([X], [np.ma.masked_less(X, 0)])


def test_rare_spikes_are_no_padding(recwarn):
    X = np.array(noise([200] * 40, 1)) > 2.2
    NetworkClassifier([GRU(2)], **BRIEF).fit(X, np.arange(40) % 2)
    assert not [each for each in recwarn if "padding" in str(each.message)]


def test_the_values_of_any_hidden_layer():
    X = np.array(noise([9] * 20))
    model = NetworkRegressor([Conv1D(3, 1, "tanh"), GRU(4), Dense(5, "tanh")], **BRIEF).fit(X, X[:, 0])
    first = np.tanh(model.scaler_.transform(X) @ model.coefs_[0][0] + model.intercepts_[0])
    assert_allclose(model.hidden_outputs(X, layer=0), first.reshape(20, -1))
    assert_allclose(
        model.hidden_outputs(X), np.tanh(model.hidden_outputs(X, 1) @ model.coefs_[2] + model.intercepts_[2])
    )
    mlp = MLPRegressor(hidden_layer_sizes=(4, 2, 6), dropout=0.1, **BRIEF).fit(X[:, 0], X[:, 0])
    assert [mlp.hidden_outputs(X[:, 0], layer).shape[1] for layer in (0, 1, -1)] == [4, 2, 6]
    with pytest.raises(ValueError, match="3 hidden layers"):
        mlp.hidden_outputs(X[:, 0], 3)
