"""What every estimator that trains keeps. The encoders have their own suite."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_wine
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks
from sklearn.utils.validation import has_fit_parameter

import fastperc
from fastperc.data.checks import check_features
from fastperc.data.rows import Partition
from tests.estimators import (
    ALL,
    LINEAR,
    NETWORKS,
    SUPERVISED,
    TABLES,
    blobs,
    csr_forms,
    each_of,
    needs_two_cores,
    outputs,
)

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
CLASSIFIERS = [model for model in SUPERVISED if is_classifier(model)]
X, y = blobs()


def predictions(model, X):
    return model.predict(X) if hasattr(model, "predict") else model.transform(X)


def depends_on_row_order(model):
    if (
        isinstance(
            model,
            fastperc.Perceptron
            | fastperc.RBFClassifier
            | fastperc.RBFRegressor
            | fastperc.CompetitiveLearning
            | fastperc.KohonenMap
            | fastperc.TopologySearch,
        )
        or hasattr(model, "n_members")
        or getattr(model, "early_stopping", False)
        or getattr(model, "solver", None) in ("adam", "auto")
    ):
        reason = "repeating and shuffling rows changes the random picks, or the rows that are held out"
        return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    return {}


SEARCH = fastperc.TopologySearch(fastperc.RpropClassifier(), max_layers=1, max_units=2, cv=2)


@parametrize_with_checks([*ALL, *TABLES, SEARCH], expected_failed_checks=depends_on_row_order)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_of(ALL)
def test_column_names_are_checked(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match=r"Out of place: \['c', 'b'\]"):
        predictions(model.fit(frame, y), frame[list("acbde")])


@each_of(ALL + TABLES)
def test_works_in_a_searched_pipeline_and_through_pickle(model):
    pipeline = make_pipeline(StandardScaler(), model)
    search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__n_jobs": [1, 2]}, cv=2, error_score="raise").fit(X, y)
    assert_array_equal(predictions(pickle.loads(pickle.dumps(search)), X), predictions(search, X))


def read_only(array):
    array = array.copy()
    array.setflags(write=False)
    return array


def unaligned(array):
    copy = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, np.uint8), 1)
    copy[:] = array
    return copy


AS_FLOAT64 = [
    np.asfortranarray,
    read_only,
    unaligned,
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    lambda X: X.astype(">f8"),
    lambda X: X.astype(np.int64),
    lambda X: X.astype(np.longdouble),
    lambda X: X.astype(object),
    np.ndarray.tolist,
    pd.DataFrame,
    lambda X: pd.DataFrame(X).astype("Int64"),
    pl.DataFrame,
]


@each_of(ALL)
def test_every_container_and_dtype_gives_the_same_model(model):
    expected = outputs(model.fit(X, y), X)
    for convert in AS_FLOAT64:
        assert_array_equal(outputs(model.fit(convert(X), y), convert(X)), expected)
    expected = outputs(model.fit(X.astype(np.float32), y), X.astype(np.float32))
    for dtype in np.uint8, np.int16, np.float16:
        assert_array_equal(outputs(model.fit(X.astype(dtype), y), X.astype(dtype)), expected)


@each_of(ALL)
@pytest.mark.usefixtures("small_blocks")
def test_memory_maps_converted_by_block_give_the_same_model(model, tmp_path):
    np.save(tmp_path / "X.npy", np.asfortranarray(X, np.uint8))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert check_features(mapped) is mapped
    assert_array_equal(outputs(model.fit(mapped, y), mapped), outputs(model.fit(X.astype("f"), y), X.astype("f")))


@each_of(CLASSIFIERS + TABLES[:1])
def test_any_labels(model):
    expected = model.fit(X, y).predict(X)
    for classes in ["a", "b", "c"], [-5, 0, 2**40], [1.0, 2.0, 4.0], np.arange(3).astype("datetime64[D]"):
        labels = np.array(classes)[y]
        for container in np.asarray, list, pd.Series, lambda labels: pd.Series(labels, dtype="category"), pl.Series:
            assert_array_equal(model.fit(X, container(labels)).predict(X), np.array(classes)[expected])
    for labels in pd.Series(pd.to_datetime(y, unit="D", utc=True)), pd.cut(pd.Series(y), 3), y.astype(object):
        assert_array_equal(model.fit(X, labels).predict(X), np.unique(labels)[expected])
    assert model.fit(X, y == 1).predict(X).dtype == bool


@each_of(ALL)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_plain_floats_are_neither_copied_nor_changed(model, dtype):
    given = X.astype(dtype)
    assert np.shares_memory(Partition(check_features(given)).block(0, len(X)).X, given)
    predictions(model.fit(given, y), given)
    assert_array_equal(given, X)
    assert given.flags.writeable


@each_of(CLASSIFIERS + TABLES[:1])
def test_defaults_are_right_on_unscaled_data(model):
    X, y = load_wine(return_X_y=True)
    assert model.fit(X, y).score(X, y) > 0.98
    assert model.fit(X + 1.7e9, y).score(X + 1.7e9, y) > 0.98


@each_of(SUPERVISED)
def test_defaults_are_right_in_any_units_and_with_a_few_wild_values(model):
    X, y = blobs(900)
    (X, y), (X_test, y_test) = (X[:600], y[:600]), (X[600:], y[600:])
    least, units = model.fit(X, y).score(X_test, y_test) - 0.03, np.logspace(-8, 8, 5)
    target_unit = 1 if is_classifier(model) else 1e-9
    assert model.fit(X * units, y * target_unit).score(X_test * units, y_test * target_unit) > least
    for weight in 1e-6, 1e6:
        assert model.fit(X, y, np.full(600, weight)).score(X_test, y_test) > least
    wild = np.c_[X, np.where(y, 0.3, 0.1 + 0.2)]  # the new column is constant but for rounding
    if not isinstance(model, fastperc.MaxMarginClassifier | fastperc.LeastSquaresClassifier):
        wild[5], wild[9, 1] = -9999, 1e9  # these would move the optimum of those two objectives
    assert model.fit(wild, y).score(np.c_[X_test, np.full(300, 0.299)], y_test) > least
    assert model.score(np.c_[X_test, np.full(300, 0.3)].astype(np.float32), y_test) > least


@each_of(ALL + TABLES)
def test_set_params_changes_no_prediction(model):
    expected = outputs(model.fit(X, y), X)
    model.set_params(**{name: "nonsense" for name in model.get_params() if name != "n_jobs"})
    assert_array_equal(outputs(model, X), expected)


@needs_two_cores
@each_of(ALL + TABLES)
@pytest.mark.parametrize("blocks", ["small", "real"])
def test_one_seed_gives_the_same_bits_on_any_number_of_threads(model, blocks, request):
    if blocks == "small":
        request.getfixturevalue("small_blocks")
    X, y = blobs(400) if blocks == "small" else blobs(20_000, 60)
    model.set_params(**{name: 6 for name in ("max_iter", "n_units") if name in model.get_params()})
    one, many = (outputs(model.set_params(n_jobs=n_jobs).fit(X, y), X) for n_jobs in (1, -1))
    assert_array_equal(one, many)


@each_of(LINEAR + NETWORKS)
def test_dense_and_csr_give_the_same_model(model):
    dense = X * (X % 3 > 0)
    dense[:, 0] = X[:, 0] + 1e6
    expected = outputs(model.fit(dense, y), dense)
    for form in csr_forms(dense):
        before = form.data.copy()
        assert_allclose(outputs(model.fit(form, y), form), expected, rtol=1e-4, atol=1e-4)
        assert_array_equal(form.data, before)


@each_of(LINEAR + NETWORKS)
@pytest.mark.parametrize(("part", "value"), [("indices", 5), ("indices", -1), ("indptr", 10**6), ("indptr", -3)])
def test_csr_with_an_index_out_of_range_is_refused(model, part, value):
    broken = sparse.csr_array(X)
    getattr(broken, part)[7] = value
    with pytest.raises(ValueError, match="out of range"):
        model.fit(broken, y)
    with pytest.raises(ValueError, match="out of range"):
        model.fit(X, y).predict(broken)
    with pytest.raises(ValueError, match=r"ind(ices|ptr|ex)"):
        model.fit(broken.T, np.arange(5) % 2)


@each_of(ALL)
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.usefixtures("small_blocks")
def test_values_that_are_not_finite_are_named(model, value, cause):
    fitted = clone(model).fit(X, y)
    for place in (0, 0), (-1, -1):
        spoiled = X.copy()
        spoiled[place] = value
        with pytest.raises(ValueError, match=cause):
            model.fit(spoiled, y)
        with pytest.raises(ValueError, match=cause):
            predictions(fitted, spoiled)


@each_of(ALL)
def test_bad_input_is_named(model):
    for bad, cause in [
        (X[:0], "0 sample"),
        (X[:, 0], "2D"),
        (X * 1e200, "too large"),
        (np.ma.masked_less(X, 9), "mask"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(bad, y[: len(bad)])
    with pytest.raises(ValueError, match="4 features"):
        predictions(model.fit(X, y), X[:, :4])
    for name in model.get_params():
        with pytest.raises((ValueError, TypeError), match=name):
            clone(model).set_params(**{name: "nonsense"}).fit(X, y)


@each_of(CLASSIFIERS + TABLES[:1])
def test_bad_labels_and_weights_are_named(model):
    for labels, cause in [
        (0 * y, "one class"),
        (y[1:], "Inconsistent"),
        (np.where(y, y, np.nan), "NaN"),
        (np.array(["a", "b", None])[y], "missing"),
        (y + 0.5, "continuous"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(X, labels)
    if "class_weight" in model.get_params():
        with pytest.raises(ValueError, match="two classes"):
            clone(model).set_params(class_weight={0: 0, 1: 0}).fit(X, y)
    for weight, cause in [(y - 1.0, "negative"), (y[1:], "shape"), (0 * y, "non-zero"), (y * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=cause):
            model.fit(X, y, sample_weight=weight)


@each_of(SUPERVISED)
def test_rows_of_weight_zero_are_as_if_dropped(model):
    kept = np.arange(len(y)) % 7 > 1
    junk, labels = np.where(kept[:, None], X, 1e12), np.where(kept, y, 9)
    expected = outputs(model.fit(X[kept], y[kept]), X)
    assert_allclose(outputs(model.fit(junk, labels, sample_weight=kept), X), expected, rtol=1e-5, atol=1e-5)


@each_of([model for model in ALL if has_fit_parameter(model, "sample_weight")])
def test_nan_is_refused_even_in_a_row_of_weight_zero(model):
    kept = np.arange(len(y)) != 7
    with pytest.raises(ValueError, match="X contains NaN"):
        model.fit(np.where(kept[:, None], X, np.nan), y, sample_weight=kept)


def fitted_outputs(model):
    return outputs(clone(model).fit(X, y), X)


@each_of(ALL + TABLES)
@pytest.mark.usefixtures("small_blocks")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_fits_from_several_threads_and_after_fork(model):
    expected = fitted_outputs(model)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(fitted_outputs, [model] * 4))
    with multiprocessing.get_context("fork").Pool(1) as child:
        results.append(child.apply_async(fitted_outputs, [model]).get(timeout=120))
    for result in results:
        assert_array_equal(result, expected)


@each_of(ALL + TABLES)
def test_an_interrupted_fit_leaves_the_model_as_it_was(model, monkeypatch):
    fitted = clone(model).fit(X, y)
    if "warm_start" in fitted.get_params():
        fitted.set_params(warm_start=True)
    before = pickle.dumps(fitted)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("fastperc.runtime.progress.Progress.advance", interrupt)
    monkeypatch.setattr("fastperc.linear.normal_equations._solve_symmetric", interrupt)
    for either in model, fitted:
        with pytest.raises(KeyboardInterrupt):
            either.fit(X + 1, y)
    assert pickle.dumps(fitted) == before
    with pytest.raises(NotFittedError):
        predictions(model, X)


@each_of([model for model in ALL + TABLES if "verbose" in model.get_params()])
def test_verbose_shows_a_bar_with_the_error_and_changes_nothing(model, capsys):
    quiet = fitted_outputs(model)
    assert capsys.readouterr() == ("", "")
    assert_array_equal(fitted_outputs(model.set_params(verbose=True)), quiet)
    last_line = capsys.readouterr().err.split("\r")[-1]
    assert "%|" in last_line
    assert "=" in last_line
