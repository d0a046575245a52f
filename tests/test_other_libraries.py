"""Living among Numba, joblib, scikit-learn, Dask and type checkers."""

import ast
import os
import pickle
import signal
import zipfile
from datetime import date, datetime
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

import fastperc
from fastperc import LeastSquaresClassifier, RpropClassifier, RpropRegressor, TopologySearch, kernels
from fastperc.kernels import dot
from fastperc.runtime.threads import interruptibly, n_threads
from tests.estimators import blobs, each_of
from tests.processes import ROOT, run_python

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X, y = blobs()
WEIGHT = 1.0 + np.arange(len(y)) % 4
DAYS = [date(2020, 1, day) for day in (1, 2, 3)]


def test_kernels_travel_to_other_processes():
    assert pickle.loads(pickle.dumps(kernels.dot)) is kernels.dot

    def uses_it_by_name(*args):
        return dot(*args)

    calls = (joblib.delayed(call)(np.ones((1, 3)), 0, np.ones(4)) for call in (kernels.dot, uses_it_by_name))
    assert joblib.Parallel(2)(calls) == [4, 4]


def test_a_replaced_zip_file_runs_the_new_code(tmp_path):
    def run_from_zip(edit):
        with zipfile.ZipFile(tmp_path / "code.zip", "w") as archive:
            for path in (ROOT / "fastperc").rglob("*.py"):
                archive.writestr(str(path.relative_to(ROOT)), edit(path.read_text()))
        script = """
        import numpy as np
        from fastperc.kernels import dot
        print(dot(np.ones((1, 3)), 0, np.ones(4)), bool(dot.stats.cache_hits))
        """
        return run_python("-c", script, cwd=tmp_path, PYTHONPATH=tmp_path / "code.zip", NUMBA_CACHE_DIR=tmp_path)

    assert [run_from_zip(str), run_from_zip(str)] == ["4.0 False\n", "4.0 True\n"]
    doubled = "left.times_plus(right, term)", "left.times_plus(right * 2, term)"
    assert run_from_zip(lambda source: source.replace(*doubled)) == "7.0 False\n"


def test_disabling_the_jit_is_named():
    script = """
    import fastperc
    inputs = fastperc.TableEncoder().fit_transform([["a"], ["b"]])
    try:
        fastperc.Perceptron().fit(inputs, [0, 1])
    except RuntimeError as error:
        print(error)
    """
    assert "NUMBA_DISABLE_JIT" in run_python("-c", script, NUMBA_DISABLE_JIT=1)


def test_a_long_solver_leaves_this_process_whatever_joblib_was_told():
    def solver_process():
        return interruptibly(os.getpid, n_operations=1e12)

    with joblib.parallel_config(backend="threading", require="sharedmem"):
        in_threads = joblib.Parallel(2)(joblib.delayed(solver_process)() for _ in range(2))
        assert os.getpid() not in [solver_process(), *in_threads]


def test_ctrl_c_ends_a_long_solver_under_the_threading_backend():
    script = """
    import hashlib, os, signal, threading, time, joblib
    from fastperc.runtime.threads import interruptibly

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        with joblib.parallel_config(backend="threading"):
            start = time.monotonic()
            interruptibly(hashlib.pbkdf2_hmac, "sha256", b"", b"", 10**9, n_operations=1e12)  # minutes, deaf to signals
    except KeyboardInterrupt:
        print(time.monotonic() - start)
    """
    assert float(run_python("-c", script)) < 30


def test_a_killed_solver_is_no_verdict_on_the_data(monkeypatch):
    def killed(*_, n_operations):
        return interruptibly(signal.raise_signal, signal.SIGTERM, n_operations=1e12)

    monkeypatch.setattr("fastperc.linear.separability.solver.interruptibly", killed)
    with pytest.raises(ChildProcessError, match="killed"):
        fastperc.check_separability(X, y == 0)


@pytest.mark.skipif(n_threads(-1) < 2, reason="needs two cores")
def test_n_jobs_none_follows_joblibs_configuration():
    assert n_threads(None) == 1
    with joblib.parallel_config(n_jobs=2):
        assert (n_threads(None), n_threads(1)) == (2, 1)


def test_a_scalar_weight_on_a_persisted_dask_array():
    import dask.array as da
    from distributed import Client

    with Client(processes=False, n_workers=1, dashboard_address=None):
        model = LeastSquaresClassifier(alpha=1e4).fit(da.from_array(X, (50, -1)).persist(), y, sample_weight=3)
    assert_allclose(model.coef_, clone(model).fit(X, y, sample_weight=3).coef_)


def test_nan_is_named_under_assume_finite():
    gap = np.where(y, 1, np.nan)
    with config_context(assume_finite=True):
        for name, arguments in {"X": (X * gap[:, None], y), "y": (X, gap), "sample_weight": (X, y, gap)}.items():
            with pytest.raises(ValueError, match=f"{name} contains NaN"):
                RpropRegressor().fit(*arguments)


@pytest.mark.parametrize(
    ("classes", "key"),
    [
        (np.array(["0", "1", "2"]), "1"),
        (np.array(["a", "b", "c"], np.dtypes.StringDType()), "b"),
        (np.array([b"a", b"b", b"c"]), b"b"),
        (np.array([0.0, 1.0, 2.0]), 1),
        (np.array(DAYS), DAYS[1]),
        (np.array(DAYS), np.datetime64("2020-01-02")),
        *((np.array(DAYS, "M8[ns]"), key) for key in (DAYS[1], datetime(2020, 1, 2), pd.Timestamp(DAYS[1]))),
        (pd.to_datetime(DAYS, utc=True).to_numpy(), pd.Timestamp(DAYS[1], tz="UTC")),
    ],
)
def test_class_weight_takes_the_labels_as_keys(classes, key):
    expected = LeastSquaresClassifier().fit(X, y, sample_weight=np.where(y == 1, 5, 1)).coef_
    assert_allclose(LeastSquaresClassifier(class_weight={key: 5}).fit(X, classes[y]).coef_, expected)


def test_a_class_weight_for_no_class_is_named():
    with pytest.raises(ValueError, match=r"\[1, 2\], are not in class_weight.*'1'"):
        LeastSquaresClassifier(class_weight={0: 1, "1": 5}).fit(X, y)


@each_of([LeastSquaresClassifier(), fastperc.RBFClassifier(random_state=0)])
def test_score_on_any_labels(model):
    predicted = model.fit(X, y).predict(X)
    text = np.array(["a", "b", "c"], np.dtypes.StringDType())
    for classes in np.array(DAYS), np.array(DAYS, "M8[ns]"), text, np.arange(3).astype(object):
        model.fit(X, classes[y])
        for weight in None, WEIGHT:
            assert model.score(X, classes[y], weight) == pytest.approx(
                accuracy_score(y, predicted, sample_weight=weight)
            )


def test_score_compares_like_with_like():
    model = LeastSquaresClassifier().fit(X, np.array(DAYS, "M8[ns]")[y])
    assert model.score(X, np.array(DAYS)[y]) == model.fit(X, y).score(X, y[:, None]) > 0.5
    for labels, cause in [
        (y.astype(str), "Mix"),
        (y[1:], "inconsistent"),
        (y + 0.5, "continuous"),
        (y * np.nan, "NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.score(X, labels)


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
def test_a_search_routes_metadata_as_grid_search_does():
    network = RpropClassifier(alpha=1, max_iter=5, random_state=0)
    search = TopologySearch(network, max_layers=0, cv=GroupKFold(2))
    metadata = {"sample_weight": WEIGHT, "groups": np.arange(len(y)) % 5}
    with pytest.raises(UnsetMetadataPassedError):
        search.fit(X, y, **metadata)
    assert make_pipeline(search).fit(X, y, groups=metadata["groups"]).score(X, y) == search.best_estimator_.score(X, y)
    for in_scores in True, False:
        network.set_fit_request(sample_weight=True).set_score_request(sample_weight=in_scores)
        grid = GridSearchCV(network, {"hidden_layer_sizes": [()]}, cv=search.cv).fit(X, y, **metadata)
        make_pipeline(search).fit(X, y, **metadata)
        assert search.best_score_ == pytest.approx(grid.best_score_)
        assert_array_equal(search.predict_proba(X), grid.predict_proba(X))
    network.set_score_request(sample_weight=True)
    search.fit(X, y, **metadata)
    assert make_pipeline(search).score(X, y, sample_weight=WEIGHT) == search.best_estimator_.score(X, y, WEIGHT)


@pytest.mark.usefixtures("routing")
def test_requests_survive_a_file(tmp_path):
    network = RpropClassifier(alpha=1, max_iter=5, random_state=0)
    network.set_fit_request(sample_weight="importance").set_score_request(sample_weight=False)
    model = make_pipeline(fastperc.TableEncoder(), TopologySearch(network, max_layers=0, random_state=0))
    fastperc.save(model.fit(X, y, importance=WEIGHT), tmp_path / "model.npz")
    refitted = fastperc.load(tmp_path / "model.npz").fit(X, y, importance=WEIGHT)
    assert_array_equal(refitted.predict_proba(X), model.predict_proba(X))


def test_type_checkers_see_the_names_that_are_imported_lazily():
    tree = ast.parse(Path(fastperc.__file__).read_text())
    (block,) = (node for node in tree.body if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
    for_checkers = {}
    exec(ast.unparse(block.body), {}, for_checkers)
    assert for_checkers == {name: getattr(fastperc, name) for name in dir(fastperc)}
    assert set(fastperc.__all__) == {name for name, value in for_checkers.items() if callable(value)}
