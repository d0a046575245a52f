import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import log_softmax
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import RidgeClassifier
from sklearn.neural_network import BernoulliRBM
from sklearn.preprocessing import scale

from fastperc import BoltzmannMachine, load, save
from fastperc.boltzmann import training
from fastperc.reference import boltzmann as reference
from tests.estimators import blobs, csr_forms

DIGITS, LABELS = load_digits(return_X_y=True)
BITS = 1.0 * (DIGITS > 7)
PIXELS = (DIGITS * 255 / 16).round().astype(np.uint8)
STATES = np.array(list(itertools.product([0.0, 1.0], repeat=5)))


def machine(n_components=20, **parameters):
    return BoltzmannMachine(n_components, **{"max_iter": 3, "random_state": 0} | parameters)


def twin(model):
    return reference.Machine(model.components_.T, model.intercept_visible_, model.intercept_hidden_)


def mean_score(model, X):
    """By one formula for any library's machine."""
    return np.mean([reference.pseudo_likelihood(twin(model), row, 0) for row in X])


def log_probabilities(model):
    """Of STATES, from the energy of every joint state."""
    hidden = np.array(list(itertools.product([0, 1], repeat=model.n_components)))
    joint = STATES @ model.components_.T @ hidden.T + hidden @ model.intercept_hidden_
    return log_softmax(np.logaddexp.reduce(joint, axis=1) + STATES @ model.intercept_visible_)


def frequencies(X):
    return np.bincount((X @ [16, 8, 4, 2, 1]).astype(int), minlength=32) / len(X)


@pytest.fixture(scope="module")
def tiny():
    rng = np.random.default_rng(0)
    patterns = np.array([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [1, 0, 1, 0, 1]])
    X = 1.0 * (patterns[rng.integers(0, 3, 4000)] ^ (rng.random((4000, 5)) < 0.1))
    return machine(6, max_iter="auto").fit(X), X


def test_a_tiny_machine_learns_the_distribution(tiny):
    model, X = tiny
    seen = frequencies(X)
    assert seen @ (np.log(seen + 1e-300) - log_probabilities(model)) < 0.03


@pytest.mark.parametrize(("n_chains", "n_steps"), [(4000, 40), (1, 20_000)])
def test_samples_follow_the_exact_distribution(tiny, n_chains, n_steps):
    model, chain = tiny[0], [np.zeros((n_chains, 5))]
    for _ in range(n_steps):
        chain.append(model.gibbs(chain[-1]))
    assert_allclose(frequencies(np.vstack(chain[n_steps // 2 :])), np.exp(log_probabilities(model)), atol=0.025)


def test_the_pseudo_likelihood_of_a_tiny_machine_is_exact(tiny):
    logs = log_probabilities(tiny[0])
    expected = sum(logs - np.logaddexp(logs, logs[np.arange(32) ^ 1 << bit]) for bit in range(5))
    assert_allclose(tiny[0].score_samples(STATES), expected, rtol=1e-9)


@pytest.mark.parametrize("batch_size", [10, 64])
@pytest.mark.parametrize("X", [BITS, 1 - BITS], ids=["dark", "light"])
def test_learns_at_least_as_well_as_scikit_learn(X, batch_size):
    ours = machine(64, batch_size=batch_size, max_iter=5).fit(X[300:])
    theirs = BernoulliRBM(64, batch_size=batch_size, n_iter=5, random_state=0).fit(X[300:])
    assert mean_score(ours, X[:300]) > mean_score(theirs, X[:300])


def test_default_features_beat_the_pixels():
    features = BoltzmannMachine(random_state=0).fit(PIXELS[:1200]).transform(PIXELS)
    learned, raw = (
        RidgeClassifier().fit(X[:1200], LABELS[:1200]).score(X[1200:], LABELS[1200:])
        for X in (scale(features.astype(float)), scale(DIGITS))
    )
    assert learned > raw + 0.03


def test_features_of_a_table_do_not_fade():
    X, y = load_wine(return_X_y=True)
    features = BoltzmannMachine(random_state=0).fit_transform(X)
    assert features.std(axis=0).mean() > 0.025
    assert RidgeClassifier().fit(features[::2], y[::2]).score(features[1::2], y[1::2]) > 0.93


def test_pixels_are_divided_by_255():
    shares = PIXELS / np.float32(255)
    of_pixels, of_shares = machine(max_iter=1).fit(PIXELS[:300]), machine(max_iter=1).fit(shares[:300])
    assert_allclose(of_pixels.transform(PIXELS), of_shares.transform(shares), atol=1e-3)
    assert set(of_pixels.gibbs(PIXELS).flat) == {0, 255}
    for model, X, cause in (of_pixels, shares, "pixels of 0 to 255"), (of_shares, PIXELS, "up to 255"):
        for call in model.transform, model.gibbs, model.score_samples, model.partial_fit:
            with pytest.raises(ValueError, match=cause):
                call(X)


def test_other_columns_are_mapped_from_their_ranges_and_later_clipped():
    X = blobs()[0]
    unit = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    given = unit * [1, 255, 1e-3, 1e6, 5] + [0, 0, -7, 1.7e9, -2]
    model = machine().fit(given)
    assert_allclose(model.transform(given), machine().fit(unit).transform(unit), atol=1e-6)
    assert_allclose(model.transform(np.full((1, 5), 1e12)), model.transform([given.max(axis=0)]))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_outliers_do_not_squeeze_a_column(form, tmp_path):
    X = blobs(600)[0]
    spoiled = X.copy()
    spoiled[[5, 400], [0, 1]] = 1e9, -9999
    stream = machine()
    for start in range(100, 600, 10):
        stream.partial_fit(form(spoiled[start : start + 10]))
    for model, seen in (machine().fit(form(spoiled)), X), (stream, X[100:]):
        # A gap shrinks to three times its distance from the median, which is less than the range.
        assert (model.scale_ < 4 * np.ptp(seen, axis=0)).all()
        assert_allclose(model.scale_[2:], np.ptp(seen, axis=0)[2:])
    save(stream, tmp_path / "model")
    loaded = load(tmp_path / "model").partial_fit(form(spoiled))
    assert_array_equal(loaded.transform(X), stream.partial_fit(form(spoiled)).transform(X))


@pytest.mark.parametrize(("density", "lowest"), [(0.02, 0), (0.5, 0), (0.02, -3)])
def test_dense_and_csr_give_the_same_model(density, lowest):
    rng = np.random.default_rng(0)
    X = 2.0 * rng.integers(lowest, 4, (90, 150)) * (rng.random((90, 150)) < density)
    X[:, 0] = 1000 + 2 * rng.integers(0, 9, 90)

    def answers(X):
        model = machine(260).fit(X).partial_fit(X)
        return np.column_stack([model.transform(X), model.score_samples(X)])

    expected = answers(X)
    for form in csr_forms(X):
        assert_allclose(answers(form), expected, atol=1e-8)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_csr_that_is_not_finite_is_refused(value):
    model, X = machine().fit(BITS[:50]), sparse.csr_array(BITS[:50])
    X.data[-1] = value
    for call in model.transform, model.gibbs, model.score_samples, model.partial_fit, model.fit:
        with pytest.raises(ValueError, match=r"NaN|infinity"):
            call(X)


def test_threads_and_the_length_of_calls_change_no_bit(monkeypatch):
    X = np.tile(BITS[:500], 7).astype(np.float32)
    monkeypatch.setattr(training, "SLICE_WORK", 1)
    expected = machine(n_jobs=1).fit(X).components_
    assert_array_equal(machine(n_jobs=-1).fit(X).components_, expected)
    monkeypatch.setattr(training, "CALL_WORK", 1)
    assert_array_equal(machine(n_jobs=-1).fit(X).components_, expected)


@pytest.mark.parametrize("size", [1, 50])
def test_a_stream_comes_close_to_fit(size):
    X, model = PIXELS[np.random.default_rng(0).permutation(len(PIXELS))], machine()
    for start in range(0, 1500, size):
        model.partial_fit(X[start : start + size])
    assert (model.scale_ == 255).all()
    assert model.score(X[1500:]) > 1.05 * machine(max_iter=1).fit(X[:1500]).score(X[1500:])


def test_a_copy_goes_on_as_the_original(tmp_path):
    model = machine().fit(BITS[:200])
    assert (model.gibbs(BITS) != model.gibbs(BITS)).any()
    save(model, tmp_path / "model")
    copies = load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    expected = model.partial_fit(BITS).gibbs(BITS)
    for copy in copies:
        assert_array_equal(copy.partial_fit(BITS).gibbs(BITS), expected)
        assert_array_equal(copy.components_, model.components_)


def test_set_params_changes_no_answer_and_an_edit_does():
    model = machine(2).fit(BITS[:50])
    before = model.transform(BITS), model.score(BITS)
    model.set_params(n_components=9, random_state=3, batch_size=2)
    assert_array_equal(model.transform(BITS), before[0])
    assert model.score(BITS) == before[1]
    assert list(model.get_feature_names_out()) == ["boltzmannmachine0", "boltzmannmachine1"]
    model.components_[:], model.intercept_hidden_[:] = 0, 0
    assert (model.transform(BITS) == 0.5).all()


def test_a_memory_map_of_bytes_is_not_copied(tmp_path):
    np.save(tmp_path / "X.npy", np.tile(PIXELS, (30, 12)))
    X, model = np.load(tmp_path / "X.npy", mmap_mode="r"), machine(2, max_iter=1, n_jobs=1)
    model.fit(X[:2000]).transform(X[:9])  # compiling takes memory too
    tracemalloc.start()
    model.fit(X).transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_what_cannot_be_computed_is_named():
    with pytest.raises(ValueError, match="n_components"):
        machine(10**9).fit(BITS)
    with pytest.raises(ValueError, match="batch_size"):
        machine(20_000, batch_size=10**9).fit(np.zeros((100_000, 64), np.uint8))
    with pytest.raises(ValueError, match="learning_rate"):
        machine(learning_rate=1e300).fit(PIXELS)


def test_a_row_of_few_values_says_nothing_of_its_scale():
    pixels = np.diag([1.0, *[255] * 29])
    machine = BoltzmannMachine(8).fit(pixels)
    assert_allclose(machine.transform(pixels[:1]), machine.transform(pixels)[:1])
