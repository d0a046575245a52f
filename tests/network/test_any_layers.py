"""Convolutional and recurrent networks, as users call them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

from benchmarks.datasets import read_series
from fastperc import MLPClassifier, NetworkClassifier, NetworkRegressor, freeze, load, save
from fastperc.layers import GRU, LSTM, RNN, Conv1D, Conv2D, Dense, Dropout, GlobalAveragePool, MaxPool
from tests.datasets import needs_data
from tests.estimators import needs_two_cores

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
IMAGES, DIGITS = load_digits().images.astype(np.uint8), load_digits().target
SMALL_CONVOLUTION = [Conv2D(8, 3, padding="same"), MaxPool(2), Dropout(0.1), Dense(32)]
BRIEF = {"max_iter": 3, "alpha": 0.01, "random_state": 0}


def waves(n_series=240, lengths=(12, 40), seed=0):
    """Noisy sines of two speeds, in a channel far from zero, beside one that is noise and one that is constant."""
    rng = np.random.default_rng(seed)
    labels, series = np.arange(n_series) % 2, []
    for label in labels:
        steps = np.arange(rng.integers(*lengths))
        wave = np.sin(steps * (0.4 + label) + rng.uniform(0, 6)) + rng.normal(0, 0.1, steps.size)
        series.append(np.c_[1000 + wave, rng.normal(size=steps.size), 0 * steps + 3].astype(np.float32))
    return series, labels


@pytest.mark.parametrize("layers", [SMALL_CONVOLUTION, [GRU(32)]], ids=["convolution", "rows as steps"])
def test_digits(layers):
    model = NetworkClassifier(layers, random_state=0).fit(IMAGES[::2], DIGITS[::2])
    assert model.score(IMAGES[1::2], DIGITS[1::2]) > 0.95
    assert model.loss_ == pytest.approx(log_loss(DIGITS[::2], model.predict_proba(IMAGES[::2])), abs=1e-5)


@pytest.mark.parametrize(
    "layers",
    [[RNN(16)], [GRU(16)], [LSTM(16)], [Conv1D(8, 5), MaxPool(2), GRU(8), GRU(8)], [Conv1D(8, 5), GlobalAveragePool()]],
)
def test_series_of_different_lengths_in_any_company(layers):
    (series, labels), (longer, later_labels) = waves(), waves(lengths=(30, 60), seed=1)
    series[3][5, 1] = 1e9
    model = NetworkClassifier(layers, random_state=0).fit(series, labels)
    assert model.score(longer, later_labels) > 0.95
    alone = [model.predict_proba([each])[0] for each in longer[:5]]
    assert_allclose(model.predict_proba(np.array(longer, object))[:5], alone, atol=1e-5)


@pytest.mark.parametrize("layers", [[Dense(9)], [GRU(8)], SMALL_CONVOLUTION], ids=["dense", "recurrent", "convolution"])
def test_refused_rows_leave_no_trace(layers):
    X, y = IMAGES[:21].astype(np.float32), DIGITS[:21] % 2
    X = X.reshape(21, -1) if len(layers) == 1 and isinstance(layers[0], Dense) else X
    model = NetworkClassifier(layers, **BRIEF).fit(X, y)
    expected = model.predict_proba(X[:3])
    with pytest.raises(ValueError, match="NaN"):
        model.predict(np.repeat(X, 3, axis=0) * np.nan)
    assert_array_equal(model.predict_proba(X[:3]), expected)
    assert_array_equal(clone(model).fit(X, y).predict_proba(X[:3]), expected)


@pytest.mark.parametrize("layers", [[GRU(16)], [Conv1D(8, 3)]], ids=["recurrent", "convolution"])
def test_few_noisy_series_are_not_learned_by_heart(layers):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1280, 12)).astype(np.float32)
    y = 0.5 * X[:, -1] + rng.normal(size=1280)
    assert NetworkRegressor(layers, random_state=0).fit(X[:280], y[:280]).score(X[280:], y[280:]) > 0.1


def test_noise_is_not_learned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12, 2)).astype(np.float32)
    y = 0.5 * X[:, -1, 0] + rng.normal(size=3000)
    assert NetworkRegressor([GRU(32)], random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.13


def test_a_missing_channel_axis_any_dtype_and_a_memory_map_give_one_model(tmp_path, small_blocks):
    np.save(tmp_path / "images.npy", IMAGES[:300])
    forms = (
        IMAGES[:300],
        IMAGES[:300, ..., None].astype(np.float32),
        np.load(tmp_path / "images.npy", "r"),
        list(IMAGES[:300]),
    )
    first, *others = (
        NetworkClassifier(SMALL_CONVOLUTION, **BRIEF).fit(X, DIGITS[:300]).predict_proba(X) for X in forms
    )
    for other in others:
        assert_array_equal(other, first)
    rows = IMAGES[:300].reshape(300, 64).astype(np.float32)
    model = NetworkClassifier([Conv1D(4, 3)], **BRIEF)
    assert_array_equal(*(model.fit(X, DIGITS[:300]).predict_proba(X) for X in (pd.DataFrame(rows), rows[..., None])))


def test_dense_layers_alone_are_the_multilayer_perceptron():
    model, rows = NetworkClassifier([Dense(20, "tanh")], **BRIEF).fit(IMAGES, DIGITS), IMAGES.reshape(-1, 64)
    assert_array_equal(
        model.predict_proba(IMAGES), MLPClassifier(20, "tanh", **BRIEF).fit(rows, DIGITS).predict_proba(rows)
    )


@pytest.mark.parametrize("solver", ["rprop", "sgd", "lbfgs"])
def test_the_other_solvers(solver):
    series, labels = waves(100)
    model = NetworkClassifier([Conv1D(4, 3), GRU(8)], solver=solver, max_iter=150, random_state=0)
    assert model.fit(series, labels).score(series, labels) > 0.95


def test_validation_series_streams_and_cross_validation():
    (series, labels), (longer, later_labels) = waves(), waves(lengths=(45, 60), seed=1)
    model = NetworkClassifier([GRU(16)], max_iter=30, random_state=0).fit(
        series, labels, X_val=longer, y_val=later_labels
    )
    assert model.history_["validation_loss"].min() == pytest.approx(
        log_loss(later_labels, model.predict_proba(longer)), abs=1e-5
    )
    stream = clone(model)
    for start in np.arange(0, 4800, 8) % 240:
        stream.partial_fit(series[start : start + 8], labels[start : start + 8], classes=[0, 1])
    assert stream.score(longer, later_labels) > 0.95
    assert cross_val_score(clone(model), series, labels, cv=2).min() > 0.9


def test_a_gradient_that_explodes_is_clipped():
    X = np.random.default_rng(0).normal(size=(64, 300, 1)).astype(np.float32)
    settings = {"solver": "sgd", "learning_rate_init": 0.1, "momentum": 0, "batch_size": 64, "alpha": 0, "max_iter": 1}
    model = NetworkRegressor([RNN(16)], warm_start=True, random_state=0, **settings).fit(X, X[:, 0, 0])
    model.coefs_[0] = before = 2.5 * model.coefs_[0]
    assert 0.05 < np.linalg.norm(model.fit(X, X[:, 0, 0]).coefs_[0] - before) < 0.1001


@needs_two_cores
@pytest.mark.parametrize("layers", [[Conv2D(32, 3), Conv2D(32, 3), Dropout(0.2)], [LSTM(64)]])
def test_the_same_bits_on_any_number_of_threads(layers):
    model = NetworkClassifier(layers, batch_size=256, **BRIEF)
    assert_array_equal(
        *(model.set_params(n_jobs=n_jobs).fit(IMAGES, DIGITS).predict_proba(IMAGES) for n_jobs in (1, -1))
    )


@pytest.mark.parametrize(
    ("layers", "X"), [(SMALL_CONVOLUTION, IMAGES[:240]), ([Conv1D(4, 3, stride=2), GRU(5), LSTM(3)], waves()[0])]
)
def test_it_comes_back_whole_and_goes_on_training(layers, X, tmp_path):
    y = np.arange(240) % 3
    model = NetworkClassifier(layers, **BRIEF).fit(X, y)
    save(model, tmp_path / "model")
    copies = load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    expected = model.predict_proba(X), model.partial_fit(X[:50], y[:50]).predict_proba(X)
    for copy in copies:
        assert copy.layers == layers
        assert_array_equal([copy.predict_proba(X), copy.partial_fit(X[:50], y[:50]).predict_proba(X)], expected)


def test_summary():
    model = NetworkClassifier(SMALL_CONVOLUTION, **BRIEF).fit(IMAGES, DIGITS)
    shapes = [(8, 8, 1), (8, 8, 8), (4, 4, 8), (4, 4, 8), (32,), (10,)]
    assert [row[1:] for row in model.summary()] == list(zip(shapes, [0, 80, 0, 0, 4128, 330], strict=True))
    assert repr(model.summary()).splitlines()[-1].split() == ["total", "4,538"]
    series = NetworkClassifier([GRU(5), RNN(2)], **BRIEF).fit(*waves())
    assert [row.shape for row in series.summary()] == [(None, 3), (None, 5), (2,), (1,)]


def test_what_does_not_fit_is_named():
    series, labels = waves()
    for layers, X, cause in [
        ([Conv2D(4, 5), Conv2D(4, 5)], IMAGES, r"Conv2D\(filters=4.*at least \(5, 5, 4\), but gets \(4, 4, 4\)"),
        ([Conv2D(4, 3)], IMAGES.reshape(-1, 64), r"Conv2D.*\(height, width, channels\), but gets the shape \(64, 1\)"),
        ([Dense(4), GRU(3)], IMAGES, r"GRU\(units=3\) takes \(steps, channels\), but gets the shape \(4,\)"),
        ([Conv1D(4, 3)], series, "different lengths"),
        ([Conv1D(4, 20), GRU(3)], series, r"at least \(20, 3\), but gets \(12, 3\)"),
        ([GRU(3)], [*series[1:], series[0][:, :2]], "Row 239"),
        ([GRU(3)], [*series[1:], series[0] * np.nan], "NaN"),
        ([GRU(3)], [*series[1:], series[0][:0]], "empty"),
        (["relu"], IMAGES, "fastperc.layers"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            NetworkClassifier(layers, **BRIEF).fit(X, labels if isinstance(X, list) else DIGITS)
    model = NetworkClassifier(SMALL_CONVOLUTION, **BRIEF).fit(IMAGES, DIGITS)
    for X, cause in [
        (IMAGES[:, :6], r"Dense.*\(4, 4, 8\), but gets \(3, 4, 8\)"),
        (np.stack([IMAGES] * 3, axis=-1), r"Conv2D.*\(10, 10, 1\), but gets \(10, 10, 3\)"),
        (IMAGES * np.float32(np.nan), "NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(X)
    assert model.predict(IMAGES[:1]).shape == (1,)  # a refusal leaves nothing behind
    for make in (
        lambda: Conv2D(0, 3),
        lambda: Conv1D(4, 3, padding="full"),
        lambda: Dense(3, "swish"),
        lambda: Dropout(1),
    ):
        with pytest.raises(ValueError, match="must be"):
            make()


@needs_data
@pytest.mark.parametrize("name", ["japanese_vowels", "gun_point", "italy_power", "basic_motions"])
def test_public_series(name):
    convolution, pool = Conv1D(32, 7, padding="same"), MaxPool(2)
    layers = (
        [GRU(64)]
        if name == "japanese_vowels"
        else [convolution, pool, convolution, pool, convolution, GlobalAveragePool()]
    )
    assert (
        NetworkClassifier(layers, random_state=0).fit(*read_series(name, "train")).score(*read_series(name, "test"))
        >= 0.95
    )


def test_a_frame_of_steps_in_another_order_is_refused(tmp_path):
    frame = pd.DataFrame(IMAGES.reshape(-1, 64)).add_prefix("step ")
    model = NetworkClassifier([Conv1D(2, 3), GlobalAveragePool()], **BRIEF).fit(frame, DIGITS)
    save(model, tmp_path / "model.npz")
    for call in model.predict, load(tmp_path / "model.npz").predict, lambda X: model.partial_fit(X, DIGITS):
        with pytest.raises(ValueError, match=r"Out of place.*step 63"):
            call(frame.iloc[:, ::-1])
    assert_array_equal(model.predict(frame.iloc[:, 9:]), model.predict(frame.to_numpy()[:, 9:]))


def test_a_narrow_layer_on_wide_rows_works_in_every_form(tmp_path):
    X = hidden = np.tile(IMAGES.reshape(-1, 64), 3).astype(np.float32)
    model = MLPClassifier((3, 9), "logistic", dropout=0.1, **BRIEF).fit(X, DIGITS)
    save(model, tmp_path / "model.npz")
    for weights, biases in zip(model.coefs_[:2], model.intercepts_[:2], strict=True):
        hidden = expit(hidden @ weights + biases)
    assert_allclose(model.hidden_outputs(X), hidden, atol=1e-5)
    assert_allclose(freeze(model).predict_proba(X[5]), model.predict_proba(X)[5], atol=1e-6)
    assert_array_equal(load(tmp_path / "model.npz").predict_proba(X), model.predict_proba(X))


def test_frames_of_channels_in_another_order_are_refused():
    frames = [pd.DataFrame(np.ones((3 + n % 4, 2)) * n, columns=["pressure", "heat"]) for n in range(20)]
    swapped, y = [frame.iloc[:, ::-1] for frame in frames], np.arange(20) % 2
    model = NetworkClassifier([Conv1D(2, 3), GlobalAveragePool()], **BRIEF).fit(frames, y)
    for call in lambda: model.predict(swapped), lambda: model.fit(frames[:10] + swapped[10:], y):
        with pytest.raises(ValueError, match=r"Out of place.*heat"):
            call()


@pytest.mark.parametrize(("convolution", "shape"), [(Conv1D(3, 2), (9, 2)), (Conv2D(3, 2, "tanh"), (6, 7, 2))])
def test_a_convolution_that_pools_still_shows_its_own_values(convolution, shape):
    X = np.random.default_rng(0).normal(size=(20, *shape))
    model = NetworkRegressor([convolution, MaxPool(2)], max_iter=1, random_state=0).fit(X, np.arange(20))
    before = model.predict(X)
    for layer in 0, 1:
        one_by_one = [model.hidden_outputs(row[None], layer)[0] for row in X]
        assert_allclose(model.hidden_outputs(X, layer), one_by_one, atol=1e-12)
    assert_allclose(model.predict(X), before)
