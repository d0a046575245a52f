"""What all three encoders keep."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from fastperc import LogScaler, TableEncoder, ThermometerEncoder, load, save
from fastperc.encoding.curves import Curve, Pieces
from fastperc.encoding.cycles import Wave
from fastperc.encoding.min_max import MinMax
from fastperc.encoding.notation import Notation
from fastperc.encoding.rules import Binary, Binned, OneHot, Ordered

ENCODERS = [LogScaler, TableEncoder, ThermometerEncoder]
X = np.array([[1.0, 30, -2], [2, 10, 0], [4, 20, 7], [8, 50, 3]])
each_encoder = pytest.mark.parametrize("make", ENCODERS)


@estimator_checks.parametrize_with_checks([make() for make in ENCODERS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_encoder
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_param_validation,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_further_scikit_learn_checks(make, check):
    check(make.__name__, make())


@each_encoder
@pytest.mark.parametrize(
    "convert", [np.asfortranarray, np.ndarray.tolist, np.int8, pd.DataFrame, pl.DataFrame, lambda X: X.astype(object)]
)
def test_any_container_gives_the_same_c_ordered_inputs(make, convert):
    inputs = make().fit_transform(convert(X))
    assert inputs.flags.c_contiguous
    assert_array_equal(inputs, make().fit_transform(X))


@each_encoder
def test_masked_cells_are_missing(make):
    masked = np.ma.masked_equal(X, 50)
    assert_array_equal(make().fit_transform(masked), make().fit_transform(masked.filled(np.nan)))


@each_encoder
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(make, library):
    encoder = make().set_output(transform=library)
    assert list(encoder.fit_transform(pd.DataFrame(X)).columns) == list(encoder.get_feature_names_out())


@each_encoder
@pytest.mark.parametrize("names", [["a", "b", "c"], [7, 3, 5], ["a", 3, ("b", 1)]])
@pytest.mark.parametrize("rows", [slice(None), slice(1)])
def test_columns_are_taken_by_name_and_absent_ones_are_named(make, names, rows):
    frame = pd.DataFrame(X, columns=names)
    encoder = make().fit(frame)
    expected = encoder.transform(frame)[rows]
    moved = frame.iloc[rows, [1, 0, 2]].assign(extra="anything")
    for form in moved, moved.to_dict("list"), moved.to_dict("records"), dict(moved.items()):
        assert_array_equal(encoder.transform(form), expected)
    for form in moved.iloc[:, 1:], moved.iloc[:, 1:].to_dict("records"):
        with pytest.raises(ValueError, match=f"missing:\n- {names[1]}"):
            encoder.transform(form)


@each_encoder
@pytest.mark.parametrize("library", [pd, pl])
def test_headers_may_change_their_case_and_spacing(make, library):
    encoder = make().fit(library.DataFrame({"net pay": X[:, 0], "a": X[:, 1], "A": X[:, 2]}))
    later = {"A": X[:, 2], "a": X[:, 1], " Net  Pay": X[:, 0]}
    assert_array_equal(encoder.transform(library.DataFrame(later)), make().fit_transform(X))
    del later["a"]
    with pytest.raises(ValueError, match="missing:\n- a"):
        encoder.transform(library.DataFrame(later))


@each_encoder
def test_fits_on_dicts(make):
    columns = {"a": [1, 2, 4], "b": [5.0, None, 7.0]}
    expected = make().fit_transform(pd.DataFrame(columns))
    assert_array_equal(make().fit_transform(columns), expected)
    assert_array_equal(make().fit_transform([{"a": 1, "b": 5}, {"a": 2}, {"b": 7, "a": 4}]), expected)
    with pytest.raises(ValueError, match="one length"):
        make().fit({"a": [1, 2], "b": [1]})
    with pytest.raises(ValueError, match="without column names"):
        make().fit(X[:, :2]).transform({"a": 1, "b": 2})


@each_encoder
def test_numbered_columns_in_a_column_transformer(make):
    def names_out(step):
        both = ColumnTransformer([("step", step, [2, 0])], remainder="passthrough").set_output(transform="pandas")
        return dict.fromkeys(name.split(">=")[0] for name in both.fit_transform(pd.DataFrame(X)))

    assert list(names_out(make())) == list(names_out(StandardScaler()))


@each_encoder
def test_set_params_changes_nothing_until_the_next_fit(make, tmp_path):
    encoder = make(feature_range=(-1, 1))
    expected = encoder.fit_transform(X)
    save(encoder.set_params(feature_range=(0, 9)), tmp_path / "encoder.npz")
    for either in encoder, load(tmp_path / "encoder.npz"):
        assert_array_equal(either.transform(X), expected)


@each_encoder
def test_infinity_is_refused_and_a_failed_fit_leaves_nothing(make):
    encoder, bad = make(), pd.DataFrame({"ratio": [1, 2, np.inf]})
    with pytest.raises(ValueError, match="'ratio' contains infinity"):
        encoder.fit(bad)
    with pytest.raises(NotFittedError):
        encoder.transform(bad)
    with pytest.raises(ValueError, match="'ratio' contains infinity"):
        encoder.fit(bad[:2]).transform(bad)


@each_encoder
@pytest.mark.parametrize("feature_range", [(1, 0), (0, 0), (0, np.inf), (0,), ("a", "b")])
def test_bad_range(make, feature_range):
    with pytest.raises(ValueError, match="feature_range"):
        make(feature_range=feature_range).fit(X)


def is_plain(value):
    if dataclasses.is_dataclass(value):
        return all(map(is_plain, (getattr(value, field.name) for field in dataclasses.fields(value) if field.init)))
    if type(value) is list:
        return all(map(is_plain, value))
    return value is None or type(value) in (bool, int, float, str)


def test_fitted_state_is_plain_values():
    frame = pd.DataFrame({"n": [1, None, 3], "i": [1, 2, 3], "size": pd.Categorical([5, 6, 7], ordered=True)})
    frame["outlier"] = [1, 2, 999]
    table = TableEncoder({"i": "thermometer"}, n_bins=np.int64(2), max_categories=np.int64(3))
    table.fit(frame.assign(text=np.array(["a", "b", "c"]), mixed=[np.str_("a"), np.float32(2), "a"]))
    assert is_plain(table.plans_)
    assert is_plain(ThermometerEncoder().fit(frame).rules_)
    assert is_plain(LogScaler().fit(frame).scales_)
    assert pickle.loads(pickle.dumps(table)).plans_ == table.plans_


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (MinMax, (1, 0)),
        (MinMax, (0, 1, 0)),
        (Curve, ("", [MinMax(0, 1)], 2)),
        (Pieces, ([],)),
        (Pieces, ([[1, 0, 0, 1]],)),
        (Pieces, ([[0, 1, 0, np.nan]],)),
        (Wave, ("moon", "sin")),
        (Wave, ("day", "log")),
        (Notation, (";",)),
        (Binary, (["a", "b", "c"],)),
        (OneHot, (["a", "a"], False)),
        (Ordered, (["a", "b"], [2], 0)),
        (Ordered, (["a", "b"], [1], 2)),
        (Binned, ([1], [0], 0, "numbers")),
        (Binned, ([2, 1], [0, 1, 2], 0, "numbers")),
    ],
)
def test_inconsistent_state_is_refused(kind, fields):
    with pytest.raises(ValueError, match=r"must|needs"):
        kind(*fields)
