import dataclasses
import datetime
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import fastperc
from fastperc import load, save
from fastperc.encoding.records import RecordEncoder
from fastperc.layers import Layout
from fastperc.network.model import Model
from fastperc.network.training.checkpoint import Checkpoint
from fastperc.persistence import FORMAT_VERSION
from fastperc.persistence.codec import SPLITTERS
from fastperc.persistence.estimators import ESTIMATORS
from fastperc.persistence.version1 import MIGRATIONS
from fastperc.tables.fields import Fields
from tests.estimators import ALL, TABLES, blobs, each_of, outputs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
VERSION_1, VERSION_2, VERSION_3 = (Path(__file__).parent / f"data/version{number}" for number in (1, 2, 3))
X, y = blobs(60)
FRAME = pd.DataFrame(X, columns=list("abcde"))
TABLE = FRAME.assign(
    a=np.array(["red", "green", None], object)[y],
    b=pd.Categorical.from_codes(y, ["low", "mid", "high"], ordered=True),
    c=pd.to_datetime(X[:, 2], unit="D"),
    d=np.exp(X[:, 3] / 5),
)
LABELS = np.array(["cat", "dog", "émeu"], object)[y]
OTHERS = [
    StandardScaler(),
    fastperc.LogScaler(),
    fastperc.ThermometerEncoder(n_bins=3),
    fastperc.TableEncoder({4: "thermometer"}),
    fastperc.TopologySearch(fastperc.RpropClassifier(), max_units=2, cv=KFold(2), random_state=0),
    make_pipeline(fastperc.TableEncoder().set_output(transform="pandas"), "passthrough", fastperc.RpropClassifier(4)),
]
GO_ON = {"warm_start": True, "max_iter": 3, "n_iter_no_change": None}
RESUMED = {
    "RpropClassifier": GO_ON | {"alpha": 0.6},
    "RpropRegressor": GO_ON | {"alpha": 0.6},
    "CompetitiveLearning": {},
}


def data_for(model):
    name = type(model).__name__
    return TABLE if name.startswith(("Pipeline", "Table")) else FRAME, y if "Regressor" in name else LABELS


def contents(value):
    """Nested plain containers, which `assert_equal` can compare."""
    if isinstance(value, Checkpoint) and value.optimiser:  # the padding of its arrays means nothing
        arrays = {name: value.model.layout.views(array) for name, array in value.optimiser.arrays.items()}
        return contents(vars(value) | {"optimiser": vars(value.optimiser) | {"arrays": arrays}})
    if isinstance(value, Fields):
        return contents(value.plans)
    if isinstance(value, Model | Layout | RecordEncoder):
        return contents(value.__reduce__()[1])
    if isinstance(value, BaseEstimator | KFold) or dataclasses.is_dataclass(value):
        return type(value), contents(value.__getstate__())
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [contents(item) for item in value]
    return (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else (type(value), value)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


def rewrite(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    change(header, arrays)
    np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


@each_of(ALL + TABLES + OTHERS)
def test_a_model_comes_back_whole(model, path):
    save(model, path)
    assert_equal(contents(load(path)), contents(model))
    data, labels = data_for(model)
    save(model.fit(data, labels), path)
    assert_equal(contents(load(path)), contents(model))
    assert_array_equal(outputs(load(path), data), outputs(model, data))


@each_of(
    [
        fastperc.Perceptron(warm_start=True, max_iter=3, class_weight={np.int64(0): 2.0}),
        fastperc.RpropClassifier(warm_start=True, max_iter=5, random_state=np.random.RandomState(0)),
        fastperc.CompetitiveLearning(),
    ]
)
def test_a_loaded_model_goes_on_training_the_same_way(model, path):
    save(model.fit(X.astype(np.float32), y), path)
    original, loaded = (getattr(either, "partial_fit", either.fit)(X[:30], y[:30]) for either in (model, load(path)))
    assert_array_equal(outputs(loaded, X), outputs(original, X))


@pytest.mark.parametrize("name", MIGRATIONS)
def test_files_of_version_1_open(name):
    model = load(VERSION_1 / f"{name}.npz")
    data, _ = data_for(model)
    with np.load(VERSION_1 / "outputs.npz") as expected:
        assert_allclose(outputs(model, data[:5]), expected[name], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("name", RESUMED)
def test_files_of_version_1_go_on_training_as_in_their_own_version(name):
    """The pinned weights are those that commit 64d3191 reaches."""
    model = load(VERSION_1 / f"{name}.npz").set_params(**RESUMED[name])
    (model.fit if "warm_start" in RESUMED[name] else model.partial_fit)(*data_for(model))
    weights = getattr(model, next(key for key in ("coef_", "coefs_", "prototypes_") if hasattr(model, key)))
    with np.load(VERSION_1.with_name("version1_resumed.npz")) as pinned:
        assert_allclose(np.concatenate(weights, axis=None), pinned[name], rtol=1e-6, atol=1e-9)


def rows_for(name, model):
    """Those that a file of version 2 or 3 was fitted on, by the end of its name."""
    special = {
        "images": (X.astype(np.float32)[:, :, None] - X[:, None, :].astype(np.float32), y),
        "series": ([row[: 3 + number % 3] for number, row in enumerate(X)], X[:, 0]),
        "sparse": (sparse.eye_array(60, 300, format="csr"), y),
        "text": (TEXTS, y),
        "steps": (X[:, :, None], X > 50),
        "far": (np.where(np.eye(60, 5), -9999, X), X[:, :2]),
        "words": (TABLE.assign(e=TEXTS), X[:, 0]),
    }
    return special.get(name.split("_")[-1], data_for(model))


@pytest.mark.parametrize("name", sorted({file.stem for file in VERSION_2.iterdir()} - {"outputs"}))
def test_files_of_version_2_open_and_go_on(name):
    model = load(VERSION_2 / f"{name}.npz")
    data, targets = rows_for(name, model)
    with np.load(VERSION_2 / "outputs.npz") as expected:
        assert_allclose(outputs(model, data[:5]), expected[name], rtol=1e-5, atol=1e-6)
        if hasattr(model, "partial_fit"):
            went_on = outputs(model.partial_fit(data[:9], targets[:9]), data[:5])
            if name in ("Perceptron", "GradientDescentClassifier"):  # whose streams take steps of other sizes now
                assert_array_equal(went_on.argmax(axis=1), expected[f"{name} went on"].argmax(axis=1))
            else:
                assert_allclose(went_on, expected[f"{name} went on"], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["NetworkClassifier_images", "NetworkRegressor_series"])
def test_files_of_version_2_still_clip_far_values(name, path):
    """The pinned outputs are those of commit 57bd4fd."""
    model = load(VERSION_2 / f"{name}.npz")
    far = [row * 1000 for row in rows_for(name, model)[0][:5]]
    save(model, path)
    with np.load(VERSION_2.with_name("version2_far.npz")) as pinned:
        assert_allclose(outputs(load(path), far), pinned[name], rtol=1e-4, atol=1e-5)
        assert_allclose([fastperc.freeze(model).outputs(row) for row in far], pinned[name].reshape(5, -1), 1e-4, 1e-5)


@pytest.mark.parametrize("name", sorted({file.stem for file in VERSION_3.iterdir()} - {"outputs"}))
def test_files_of_version_3_open_and_go_on(name):
    model = load(VERSION_3 / f"{name}.npz")
    data, targets = rows_for(name, model)
    with np.load(VERSION_3 / "outputs.npz") as expected:
        assert_allclose(outputs(model, data[:5]), expected[name], rtol=1e-4, atol=1e-5)
        if f"{name} went on" in expected:
            went_on = outputs(model.partial_fit(data[:9], targets[:9]), data[:5])
            assert_allclose(went_on, expected[f"{name} went on"], rtol=1e-3, atol=1e-4)


def test_each_of_our_estimators_has_a_file_of_the_present_version():
    folder = VERSION_3.with_name(f"version{FORMAT_VERSION}")
    saved = {type(load(file)).__name__ for file in folder.iterdir() if file.stem != "outputs"}
    assert saved >= set(ESTIMATORS) & set(fastperc.__all__)


def test_a_file_holds_a_lone_row_as_the_manual_says(path):
    rows = np.random.default_rng(0).random(X.shape)
    save(fastperc.Perceptron().partial_fit(rows[:1], y[:1], classes=[0, 1, 2]), path)
    assert all(value.tobytes() in path.read_bytes() for value in rows[0])
    save(fastperc.Perceptron().fit(rows, y), path)
    assert not any(value.tobytes() in path.read_bytes() for value in rows.ravel())


TEXTS = [f"The {animal} sees émus, {number} times" for number in range(20) for animal in ("cat", "dog", "Yak")]


@pytest.mark.parametrize(
    "steps",
    [
        [CountVectorizer(stop_words=["the"], dtype=np.int32), TfidfTransformer(), StandardScaler(with_mean=False)],
        [TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, dtype=np.float32)],
        [TfidfVectorizer(analyzer="char_wb", use_idf=False, vocabulary=["c", "d", "y"])],
        [HashingVectorizer()],
    ],
)
@pytest.mark.parametrize("kind", [fastperc.Perceptron, fastperc.MLPClassifier])
def test_a_text_model_is_one_small_file(steps, kind, path):
    model = make_pipeline(*map(clone, steps), kind(random_state=0)).fit(TEXTS, y)
    save(model, path)
    loaded, texts = load(path), [*TEXTS, "A new dog"]
    assert_array_equal(outputs(loaded, texts), outputs(model, texts))
    assert loaded[0].get_params() == model[0].get_params()
    assert path.stat().st_size < 500_000


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_compressed_or_unused_member_is_refused_unread(compression, path, monkeypatch):
    save(fastperc.LeastSquaresClassifier().fit(X, y), path)
    with zipfile.ZipFile(path, "a", compression) as archive:
        archive.writestr("extra.npy", bytes(1 << 20))
    opened, plain_open = [], zipfile.ZipFile.open
    monkeypatch.setattr(
        zipfile.ZipFile, "open", lambda self, name, *more: opened.append(name) or plain_open(self, name, *more)
    )
    with pytest.raises(ValueError, match=r"compressed|unused"):
        load(path)
    assert set(opened) <= {"header.npy"}


def test_every_estimator_can_be_saved():
    assert set(ESTIMATORS) >= {name for name in fastperc.__all__ if hasattr(getattr(fastperc, name), "get_params")}


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    model = fastperc.Perceptron().fit(X, y)
    save(model, path)
    path.chmod(0o640)
    save(model, path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"MinMaxScaler cannot be saved.*pickle or skops"):
        save(make_pipeline(MinMaxScaler(), model), path)

    def disk_full(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        save(clone(model), path)
    assert (path.read_bytes(), path.stat().st_mode & 0o777, os.listdir(path.parent)) == (before, 0o640, [path.name])


def test_truncated_damaged_and_foreign_files(path):
    save(fastperc.RpropClassifier().fit(X, y), path)
    whole = path.read_bytes()
    np.savez(path, weights=X)
    foreign = path.read_bytes()
    np.savez(path, header=np.array([{}], object))
    damaged = whole[:1000] + bytes(50) + whole[1050:]
    for content in b"", b"text", whole[: len(whole) // 2], whole[:-9], damaged, foreign, path.read_bytes():
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a fastperc model file, or is truncated"):
            load(path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda header, _: header.update(version=4), "newer"),
        (lambda header, arrays: (header.update(model=[1]), arrays.clear()), "no estimator"),
        (lambda header, _: header["model"]["estimator"].__setitem__(0, "os.system"), "unknown"),
        (lambda header, _: header["model"]["estimator"][1]["parameters"].update(max_iter=-1), "max_iter"),
        (lambda header, _: header["model"]["estimator"][1]["fitted"].update(predict=1), "no entries"),
        (lambda header, _: header["model"]["estimator"][1]["fitted"].pop("seed"), "seed is missing"),
        (lambda header, _: header["model"]["estimator"][1]["fitted"].update(n_features_in=9), "coef"),
        (lambda _, arrays: arrays.popitem(), "missing members"),
    ],
)
def test_newer_and_inconsistent_files(path, change, cause):
    save(fastperc.Perceptron().fit(X, y), path)
    rewrite(path, change)
    with pytest.raises(ValueError, match=cause):
        load(path)


@each_of(ALL + TABLES)
def test_any_array_that_kernels_read_is_checked(model, path):
    save(model.fit(X, y), path)
    whole = path.read_bytes()
    reports = [
        np.array(getattr(model, name, ())) for name in ("history_", "support_", "margin_", "labels_", "loss_curve_")
    ]
    with np.load(path) as archive:
        arrays = {key: archive[key] for key in archive if key != "header"}
    for key, array in arrays.items():
        if array.size and not any(
            isinstance(report, np.ndarray) and report.tobytes() == array.tobytes() for report in reports
        ):
            path.write_bytes(whole)
            rewrite(path, lambda _, arrays, key=key: arrays.update({key: arrays[key][..., :-1]}))
            with pytest.raises(ValueError, match="inconsistent"):
                load(path)


@pytest.mark.parametrize("kind", SPLITTERS.values())
def test_a_search_keeps_its_splitter(kind, path):
    save(fastperc.TopologySearch(fastperc.RpropClassifier(), cv=kind()), path)
    assert vars(load(path).cv) == vars(kind())


def test_dates_as_labels_and_orders(path):
    days = [datetime.date(2020, 1, day) for day in (1, 2, 3)]
    pipeline = make_pipeline(fastperc.TableEncoder({0: days}), fastperc.Perceptron())
    labels = np.array(days)[y]
    save(pipeline.fit(labels[:, None], labels), path)
    assert_array_equal(load(path).predict(labels[:, None]), labels)
