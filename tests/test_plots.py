import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastperc
from fastperc import plots
from fastperc.layers import Conv2D

pytestmark = pytest.mark.filterwarnings("error")
IRIS, SPECIES = load_iris(return_X_y=True)
X, y = IRIS[:100, :2], SPECIES[:100]


@pytest.fixture
def ax():
    figure, ax = pyplot.subplots()
    yield ax
    figure.canvas.draw()
    pyplot.close(figure)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("scales", [(1, 1), (1, 2), (1000, 1)])
def test_the_weight_vector_is_at_right_angles_on_the_screen(ax, scales):
    model = fastperc.MaxMarginClassifier(C=np.inf).fit(X * scales, y)
    assert plots.decision_boundary(model, X * scales, y, ax) is ax
    ax.figure.canvas.draw()
    for line, level in zip(ax.lines, (0, 1, -1), strict=True):
        assert_allclose(model.decision_function(line.get_xydata()), level, atol=1e-9)
    arrow = np.array([ax.texts[0].xyann, ax.texts[0].xy])
    assert model.predict(arrow[1:]) == 1
    along, across = (np.diff(ax.transData.transform(ends), axis=0)[0] for ends in (ax.lines[0].get_xydata(), arrow))
    assert along @ across / np.linalg.norm(along) / np.linalg.norm(across) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("step", [fastperc.TableEncoder(), StandardScaler(), PCA()])
def test_a_pipeline_gets_the_line_and_the_arrow_of_its_linear_model(ax, step):
    table = pd.DataFrame(X * (1, 2), columns=["a", "b"])
    model = make_pipeline(step, fastperc.MaxMarginClassifier(C=np.inf)).fit(table, y)
    plots.decision_boundary(model, table, y, ax)
    assert legend_of(ax)[2] == "hyperplane"
    for line, level in zip(ax.lines, (0, 1, -1), strict=True):
        middle = pd.DataFrame([line.get_xydata().mean(axis=0)], columns=["a", "b"])
        assert_allclose(model.decision_function(middle), level, atol=1e-4)
    arrow = np.array([ax.texts[0].xyann, ax.texts[0].xy])
    assert model.predict(pd.DataFrame(arrow[1:], columns=["a", "b"])) == 1
    assert (arrow[1] - arrow[0]) @ np.diff(ax.lines[0].get_xydata(), axis=0)[0] == pytest.approx(0, abs=1e-9)


def test_a_pipeline_that_bends_the_line_gets_only_its_regions(ax):
    model = make_pipeline(fastperc.LogScaler(), fastperc.LeastSquaresClassifier()).fit(X, y)
    assert not plots.decision_boundary(model, X, y, ax).lines


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_users_text_stays_text(ax, frame):
    names, labels = ["$ in^ $", "b"], np.array(["$\\bad{$", "_hidden", "z"])[SPECIES]
    table = frame(dict(zip(names, IRIS[:, 2:].T, strict=True)))
    plots.decision_boundary(
        make_pipeline(fastperc.TableEncoder(), fastperc.RpropClassifier()).fit(table, labels), table, labels, ax
    )
    assert legend_of(ax) == ["$\\bad{$", "_hidden", "z"]
    assert ax.get_xlabel() == names[0]


@pytest.mark.parametrize(
    ("X", "y", "shown"),
    [
        (X, y, "separating line"),
        (IRIS[50:, 2:], SPECIES[50:], "common point"),
        ([[0, 0], [1, 1], [2, 2], [3, 3]], [0, 1, 0, 0], "common point"),
    ],
)
def test_hulls(ax, X, y, shown):
    assert shown in legend_of(plots.hulls(X, y, ax))
    assert len(ax.patches) == 2


def test_the_animation_ends_with_no_row_wrong(ax, tmp_path):
    assert plots.animate_learning(IRIS[:100, 2:], y, ax) is ax
    ax.animation.save(tmp_path / "learning.gif", writer="pillow", dpi=30)
    assert ax.get_title().endswith(": 0 of 100 rows wrong")
    with Image.open(tmp_path / "learning.gif") as gif:
        assert ax.get_title().startswith(f"update {gif.n_frames}:")


def test_curves(ax):
    network = fastperc.RpropClassifier(early_stopping=True, random_state=0).fit(IRIS, SPECIES)
    assert legend_of(plots.learning_curves(network, ax)) == ["training", "validation", "returned weights"]
    assert_array_equal(ax.lines[1].get_ydata(), network.history_["validation_loss"])
    ax.clear()
    assert legend_of(plots.learning_curves(fastperc.Perceptron().fit(X, y), ax)) == ["training"]
    ax.clear()
    search = fastperc.TopologySearch(fastperc.RpropClassifier(), max_units=4, random_state=0).fit(X, y)
    assert "picked: ()" in legend_of(plots.topology_scores(make_pipeline(make_pipeline(search)), ax))


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_maps(ax, topology):
    som = fastperc.KohonenMap((3, 5), topology=topology, random_state=0).fit(IRIS)
    assert_array_equal(plots.distance_map(som, ax).collections[0].get_array(), som.distance_map().ravel())
    labels = np.array(["$\\bad{$", "b", "c"])[SPECIES]
    assert {text.get_text() for text in plots.label_map(som, IRIS, labels, ax).texts} == set(labels)


def test_only_a_kohonen_map_is_drawn_as_one():
    model = fastperc.CompetitiveLearning(3, random_state=0).fit(X)
    for draw in plots.distance_map, lambda model: plots.label_map(model, X, y):
        with pytest.raises(TypeError, match="needs a KohonenMap"):
            draw(model)


def test_more_than_two_columns_are_refused():
    with pytest.raises(ValueError, match="two columns"):
        plots.hulls(IRIS[:100], y)


def test_filters_show_each_weight_of_a_convolution():
    X = np.random.default_rng(0).normal(size=(40, 6, 6, 2))
    model = fastperc.NetworkClassifier([Conv2D(5, 3), Conv2D(3, 2)], max_iter=1, n_iter_no_change=None).fit(
        X, np.arange(40) % 2
    )
    for layer in 0, 1:
        shown = plots.filters(model, layer).images[0].get_array().compressed()
        assert sorted(shown) == sorted(model.coefs_[layer].ravel())
    with pytest.raises(ValueError, match="has 2 convolutions"):
        plots.filters(model, 2)
