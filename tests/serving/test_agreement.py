"""Frozen, exported and ordinary predictions are the same."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastperc
from tests.estimators import ALL, blobs, each_of
from tests.serving.ways import assert_all_agree, assert_answers, quietly, session, table_feed

pytestmark = quietly
BRIEF = {"solver": "adam", "alpha": 1e-3, "max_iter": 5, "random_state": 0}


@pytest.fixture
def skl2onnx():
    """It lags behind scikit-learn, and does not import with 1.10."""
    return pytest.importorskip("skl2onnx", exc_type=ImportError)


@each_of([model for model in ALL if hasattr(model, "predict")])
@pytest.mark.parametrize("seed", range(3))
def test_every_estimator_at_any_size_in_any_units(model, seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(90, rng.integers(1, 40), [2, 3, 18][seed], seed)
    X = (X + rng.random(X.shape) + [0, 1e6, 1e4][seed]) * [1, 1, 1e-9][seed]
    X = X.astype([np.float64, np.float32, np.float64][seed])
    y = np.array([f"class {n}" for n in y]) if is_classifier(model) else 1e4 + y
    if model.get_params().get("alpha") == "auto":
        model.set_params(alpha=1e-3)
    assert_all_agree(model.fit(X, y), X)


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
@pytest.mark.parametrize("sizes", [(), (1,), (65, 17, 130)])
def test_dense_layers(activation, sizes):
    X, y = blobs()
    assert_all_agree(fastperc.MLPClassifier(sizes, activation=activation, dropout=0.1, **BRIEF).fit(X, y), X)


def test_labels_counts_and_several_targets():
    X, y = blobs()
    several = np.column_stack([y, X[:, 0] * 1e3, X[:, 1]])
    for model, targets in (
        (fastperc.MLPClassifier(9, **BRIEF), (X[:, :3] > 40).astype(int)),
        (fastperc.MLPClassifier(9, **BRIEF), y > 0),
        (fastperc.MLPRegressor(hidden_layer_sizes=9, loss="poisson", **BRIEF), y),
        (fastperc.MLPRegressor(hidden_layer_sizes=9, **BRIEF), several),
        (fastperc.RBFRegressor(10), several),
    ):
        assert_all_agree(model.fit(X, targets), X)


@pytest.mark.parametrize("sizes", [(), (20,)])
def test_a_network_of_sparse_rows(sizes):
    X = sparse.random_array((120, 900), density=0.01, format="csr", rng=0)
    model = fastperc.MLPClassifier(sizes, **BRIEF).fit(X[:60], np.arange(60) % 3)
    assert model._fitted_model().rescaling.columns.size < 900
    assert_all_agree(model, X.toarray())
    np.testing.assert_allclose(fastperc.freeze(model).predict_proba(X[[70]]), model.predict_proba(X[[70]])[0])
    assert_all_agree(make_pipeline(StandardScaler(with_mean=False), model).fit(X[:60], np.arange(60) % 3), X.toarray())


def test_a_search():
    X, y = blobs()
    assert_all_agree(fastperc.TopologySearch(fastperc.RpropClassifier(alpha=1, max_iter=9), max_units=2).fit(X, y), X)


def table(n_rows, seed):
    rng = np.random.default_rng(seed)

    def among(*values):
        return rng.choice(np.array(values, object), n_rows)

    frame = pd.DataFrame(
        {
            "age": rng.normal(40, 9, n_rows),
            "income": np.exp(rng.normal(9, 2.5, n_rows)),
            "stamp": 1.7e12 + rng.uniform(0, 1e3, n_rows),
            "wild": np.append(1e9, rng.normal(size=n_rows - 1)),
            "gaps": np.where(rng.random(n_rows) < 0.2, among(-999, np.nan), rng.uniform(size=n_rows)).astype(float),
            "town": among("Oslo", "New York", "St. Louis (MO)", "Århus", "Rome", "?", None),
            "member": among("yes", "no"),
            "flag": rng.random(n_rows) < 0.5,
            "size": pd.Categorical(among("S", "M", "L"), ["S", "M", "L"], ordered=True),
            "code": among(0.1, 2, 16777216, 16777217).astype(float),
            "binned": rng.normal(size=n_rows),
            "when": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 9e7, n_rows), "s"),
            "constant": 1,
        }
    )
    return frame, (frame["age"] > 40).to_numpy(int)


@pytest.mark.parametrize("feature_range", [(0, 1), (-1, 3)])
def test_a_table_with_what_training_never_saw(feature_range):
    encoder = fastperc.TableEncoder({"code": "onehot", "binned": "thermometer"}, feature_range=feature_range)
    model = make_pipeline(encoder, fastperc.MLPClassifier(9, **BRIEF)).fit(*table(300, 0))
    frame, _ = table(60, 1)
    frame.loc[:7, "town"] = [" OSLO ", "new  york.", "århus", "Lima", "", "Osl", "st. louis (mo)", "Stx Louis (MO)"]
    frame.loc[:2, "age"], frame.loc[:2, "code"] = [np.nan, 1e12, -500], [float(np.float32(0.1)), 7, np.nan]
    frame.loc[3, ["member", "size", "when", "binned"]] = "maybe", np.nan, pd.NaT, np.nan
    assert_all_agree(model, frame)


def test_chains_of_encoders_and_scalers():
    X, y = blobs()
    for steps in (
        [fastperc.LogScaler((-1, 1))],
        [fastperc.ThermometerEncoder()],
        [fastperc.LogScaler(), fastperc.TableEncoder(), "passthrough", StandardScaler()],
        [StandardScaler(with_std=False), StandardScaler()],
    ):
        assert_all_agree(make_pipeline(*steps, fastperc.GradientDescentClassifier()).fit(X, y), X)


@pytest.mark.parametrize("cells", [[f"{day}/03/2021" for day in range(1, 31)], [f"${n},000.50" for n in range(1, 31)]])
def test_text_that_must_be_parsed_is_refused_by_name(cells):
    frame = pd.DataFrame({"x": np.sqrt(np.arange(90)), "written": cells * 3})
    model = make_pipeline(fastperc.TableEncoder(), fastperc.Perceptron()).fit(frame, np.arange(90) % 2)
    with pytest.raises(ValueError, match=r"Column 'written' holds .* as text"):
        fastperc.to_onnx(model)
    assert fastperc.freeze(model).predict(frame.iloc[0]) == model.predict(frame)[0]


@pytest.mark.parametrize(
    ("last", "names"),
    [
        (fastperc.MLPClassifier(9, **BRIEF), ["label", "probabilities"]),
        (fastperc.Perceptron(), ["label", "probabilities"]),
        (fastperc.RBFRegressor(9), ["variable"]),
        (fastperc.CompetitiveLearning(4), ["label", "scores"]),
    ],
)
def test_inside_a_pipeline_that_skl2onnx_exports(last, names, skl2onnx):
    fastperc.register_onnx_converters()
    X, y = blobs()
    model = make_pipeline(fastperc.LogScaler(), PCA(3), last).fit(X, y)
    for proto in fastperc.to_onnx(last), skl2onnx.to_onnx(model, X[:1]):
        assert [output.name for output in proto.graph.output] == names
    answers = session(proto).run(None, {"X": X})
    assert_answers(model, X, answers[0], answers[-1])


def test_an_encoder_inside_a_column_transformer(skl2onnx):
    fastperc.register_onnx_converters()
    frame, y = table(200, 0)
    frame = frame[["age", "town", "member", "income"]].dropna()
    columns = make_column_transformer(
        (fastperc.TableEncoder(), ["age", "income"]), (fastperc.TableEncoder(), ["town", "member"])
    )
    model = make_pipeline(columns, fastperc.GradientDescentClassifier()).fit(frame, y[frame.index])
    runner = session(skl2onnx.to_onnx(model, frame[:1].astype({"town": object, "member": object})))
    assert_answers(model, frame, *runner.run(None, table_feed(runner, frame)))


def test_placeholders_and_the_edges_of_bins_survive_float32():
    tenths = np.random.default_rng(0).normal(size=(200, 3)).round(1)
    for steps, X in [
        ([fastperc.TableEncoder()], np.where(tenths > 1, -999.9, tenths)),
        ([fastperc.ThermometerEncoder()], tenths),
        ([fastperc.LogScaler(), fastperc.ThermometerEncoder()], tenths),
    ]:
        for fitted, asked in permutations([X, X.astype(np.float32)]):
            model = make_pipeline(*steps, fastperc.MLPRegressor(**BRIEF)).fit(fitted, tenths.sum(axis=1))
            np.testing.assert_allclose(model.predict(asked), model.predict(fitted), atol=1e-4)
            assert_all_agree(model, asked)


def test_codes_that_float64_cannot_tell_apart_are_not_exported():
    frame = pd.DataFrame({"code": 2**60 + np.arange(90) % 3})
    model = make_pipeline(fastperc.TableEncoder(), fastperc.LeastSquaresClassifier()).fit(frame, np.arange(90) % 3)
    with pytest.raises(ValueError, match="'code' holds codes that are too long"):
        fastperc.to_onnx(model)
