"""On a real cluster of two worker processes on loopback."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastperc
from benchmarks.workloads import linear_problem, network_problem
from fastperc.layers import GRU, Conv1D
from fastperc.runtime.progress import Progress
from tests.estimators import each_of, outputs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, y = linear_problem(24_000, 8, 3, "float64")
UNEVEN = (10_000, 0, 7, 4_993, 9_000), 8
MODELS = [
    fastperc.Perceptron(max_iter=15, random_state=0),
    fastperc.RpropClassifier(8, max_iter=25, random_state=0),
    fastperc.RpropRegressor(8, alpha=1, max_iter=25, random_state=0),
    fastperc.LeastSquaresClassifier(),
    fastperc.GradientDescentClassifier(tol=0),
]


@pytest.fixture(scope="module")
def client():
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        yield client


def test_without_a_cluster_training_says_how_to_start_one():
    with pytest.raises(ValueError, match=r"Client\(\)"):
        fastperc.Perceptron().fit(da.from_array(X), y)


@each_of(MODELS)
@pytest.mark.usefixtures("client")
def test_sorted_uneven_and_empty_partitions_match_one_machine(model):
    order = np.argsort(y, kind="stable")
    local = clone(model).fit(X, y)
    model.fit(da.from_array(X[order], UNEVEN), da.from_array(y[order], 5000))
    assert model.score(X, y) == pytest.approx(local.score(X, y), abs=0.005)
    if not isinstance(model, fastperc.Perceptron):
        assert_allclose(outputs(model, X), outputs(local, X), atol=1e-6)


@each_of(MODELS)
@pytest.mark.usefixtures("client")
def test_predictions_are_lazy(model):
    model.fit(X, y)
    for ask in lambda X: model.predict(X), lambda X: outputs(model, X):
        lazy = ask(da.from_array(X, (UNEVEN[0], 3)))
        assert isinstance(lazy, da.Array)
        assert lazy.shape == ask(X).shape
        assert_allclose(lazy.compute(), ask(X), atol=1e-12)  # a short chunk is summed in another order


@pytest.mark.usefixtures("client")
def test_unknown_chunk_sizes_weights_text_labels_and_integers():
    pixels, labels = (X * 20 + 128).astype(np.uint8), np.array(["cat", "dog", "eel"])[y]
    lazy, kept = da.from_array(pixels, (5000, 8)), pixels[:, 0] > 120
    local = fastperc.LeastSquaresClassifier(class_weight="balanced").fit(pixels[kept], labels[kept], y[kept] + 1)
    mask = lazy[:, 0] > 120
    model = clone(local).fit(lazy[mask], da.from_array(labels, 5000)[mask], y[kept] + 1)
    assert_allclose(model.coef_, local.coef_, atol=1e-10)
    assert_array_equal(model.predict(lazy[mask]).compute(), local.predict(pixels[kept]))


@pytest.mark.usefixtures("client")
def test_validation_rows_stay_on_the_cluster():
    lazy = da.from_array(X, UNEVEN)
    model = fastperc.RpropClassifier(8, max_iter=10, early_stopping=True, random_state=0)
    assert np.isfinite(model.fit(lazy, y).history_["validation_loss"]).all()
    history = model.fit(lazy, y, X_val=lazy[:3000], y_val=y[:3000]).history_.tolist()
    assert_allclose(history, model.fit(X, y, X_val=X[:3000], y_val=y[:3000]).history_.tolist())


@each_of(MODELS)
@pytest.mark.usefixtures("client")
def test_nan_in_one_partition_gives_the_usual_error(model):
    spoiled = X.copy()
    spoiled[-5, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.fit(da.from_array(spoiled, UNEVEN), y)


@pytest.mark.usefixtures("client")
def test_what_cannot_stay_on_the_cluster_is_refused():
    with pytest.raises(TypeError, match="compute"):
        fastperc.MaxMarginClassifier().fit(da.from_array(X), y)
    with pytest.raises(ValueError, match="Inconsistent"):
        fastperc.Perceptron().fit(da.from_array(X), y[1:])


@each_of(MODELS[:2])
def test_killing_a_worker_in_mid_fit_changes_nothing(model, client, monkeypatch):
    lazy = da.from_array(X, (3000, 8))
    client.wait_for_workers(2)
    expected = outputs(clone(model).fit(lazy, y), X)
    pids, epochs = client.run(os.getpid), []

    def kill_in_third_epoch(*_):
        epochs.append(None)
        if len(epochs) == 3:
            held = client.has_what()
            os.kill(pids[max(held, key=lambda worker: len(held[worker]))], signal.SIGKILL)

    monkeypatch.setattr(Progress, "advance", kill_in_third_epoch)
    assert_array_equal(outputs(model.fit(lazy, y), X), expected)
    assert set(client.run(os.getpid).values()) != set(pids.values())


@pytest.mark.usefixtures("client")
def test_a_network_of_many_weights():
    model = fastperc.RpropClassifier((200, 200), max_iter=4, random_state=0)
    losses = [model.fit(rows[:500], y[:500]).history_["loss"] for rows in (X, da.from_array(X, (200, 8)))]
    assert_allclose(*losses, rtol=1e-6)


@pytest.mark.usefixtures("client")
def test_chunks_that_are_not_as_declared_are_refused():
    widened = da.from_array(X, (6000, 8)).map_blocks(lambda chunk: np.tile(chunk, 9), dtype=float)
    with pytest.raises(ValueError, match="Dask declares"):
        fastperc.RpropClassifier(standardize=False).fit(widened, y)


@pytest.mark.usefixtures("client")
def test_batches_on_partitions_that_are_sorted_train_as_well_as_on_one_machine():
    X, y = network_problem((24_000, 8, 3), "float64")
    target = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
    for kind, wanted in (fastperc.MLPClassifier, y), (fastperc.MLPRegressor, target):
        model, order = kind(random_state=0), np.argsort(wanted, kind="stable")
        local = model.fit(X, wanted).score(X, wanted)
        assert model.fit(da.from_array(X[order], UNEVEN), wanted[order]).score(X, wanted) > local - 0.015


@pytest.mark.usefixtures("client")
def test_series_on_a_cluster():
    series = da.from_array(X[:6000].reshape(-1, 4, 2), (2000, 2, 2))
    model = fastperc.NetworkClassifier([Conv1D(8, 2), GRU(16)], max_iter=10, random_state=0).fit(series, y[:6000])
    assert np.mean(model.predict(series).compute() == y[:6000]) > 0.8
