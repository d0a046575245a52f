"""What table networks offer besides a prediction."""

import pickle

import numba
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logit, softmax
from sklearn.base import clone
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import TimeSeriesSplit

import fastperc
from fastperc import TableClassifier, TableRegressor, plots
from tests.serving.ways import assert_all_agree


def shop(n_rows, seed=0):
    """A table of every kind of column but text, and a signal in it."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n_rows),
            "noise": rng.uniform(size=n_rows),
            "$colour_": rng.choice(np.array(["red", "green", "$blue$", None]), n_rows),
            "town": rng.choice(list("abcdefghijklmno"), n_rows),
            "code": rng.integers(60, size=n_rows) * 1000,
            "day": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(800, size=n_rows), "D"),
            "same": 1,
        }
    )
    signal = 2 * frame.x + (frame["$colour_"] == "red") + frame.town.isin(list("abc")) + (frame.code % 7000 == 0) * 3
    frame.loc[::20, "noise"] = np.nan
    return frame, signal.to_numpy(float), rng


FRAME, SIGNAL, RNG = shop(3000)
FRESH, FRESH_SIGNAL, FRESH_RNG = shop(10_000, 1)
AMOUNTS = SIGNAL + RNG.normal(size=3000) / 2
TARGETS = {
    "two classes": (TableClassifier(), AMOUNTS > 1),
    "three classes": (TableClassifier(), np.array(["low", "mid", "top"])[np.digitize(AMOUNTS, [0, 2])]),
    "labels": (TableClassifier(), np.c_[AMOUNTS > 1, FRAME.x > 0] * 1),
    "numbers": (TableRegressor(), 1000 * AMOUNTS),
    "two targets": (TableRegressor(), np.c_[AMOUNTS, 1e6 * FRAME.x]),
    "counts": (TableRegressor(loss="poisson"), RNG.poisson(np.exp(SIGNAL / 4))),
}


@pytest.fixture(scope="module", params=TARGETS)
def fitted(request):
    model, y = TARGETS[request.param]
    return model.set_params(random_state=0).fit(FRAME, y)


def test_every_way_of_serving_agrees(fitted, tmp_path):
    rows = FRESH[:200].assign(town=np.where(np.arange(200) % 9, FRESH.town[:200], "new"), code=FRESH.code[:200] * 2)
    assert_all_agree(fitted, rows)
    fastperc.save(fitted, tmp_path / "model.npz")
    for copy in fastperc.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted)):
        assert_array_equal(copy.predict(rows), fitted.predict(rows))
        assert_array_equal(copy.explain(rows), fitted.explain(rows))
    assert_allclose(
        fitted.explain(rows.iloc[3].to_dict())[0],
        fitted.explain(rows)[3],
        rtol=1e-3,
        atol=1e-3 * abs(fitted.explain(rows)).max(),
    )


def test_the_parts_add_up_and_go_to_the_right_columns(fitted):
    parts = fitted.explain(FRESH[:700])
    outputs = parts.sum(axis=1) + fitted.baseline_
    if not hasattr(fitted, "classes_"):
        expected = fitted.predict(FRESH[:700])
        expected = np.log(expected) if fitted.loss == "poisson" else expected
        assert_allclose(outputs / expected.std(axis=0), expected / expected.std(axis=0), atol=1e-4)
    else:
        chances = softmax(outputs, axis=1) if len(fitted.classes_) == 3 else expit(outputs).reshape(700, -1)
        assert_allclose(chances, fitted.predict_proba(FRESH[:700])[:, -chances.shape[1] :], atol=1e-4)
    shares = pd.Series(fitted.feature_importances_, FRAME.columns)
    assert shares.sum() == pytest.approx(1)
    assert shares.idxmax() == "x"
    assert shares["same"] == 0 < shares["noise"] < shares["code"]


def test_the_parts_of_a_sum_are_its_terms():
    parts = TableRegressor(random_state=0).fit(FRAME, AMOUNTS).explain(FRESH)
    assert np.std(parts[:, 0] - 2 * FRESH.x) < 0.2
    assert np.std(parts[:, 4] - 3 * (FRESH.code % 7000 == 0)) < 0.25


def test_plots_show_users_text_as_it_is(fitted):
    row = FRAME[FRAME["$colour_"] == "$blue$"][:1]
    for ax, label in [
        (plots.importances(fitted), "$colour_"),
        (plots.explanation(fitted, row), "$colour_ = $blue$"),
        (plots.effect(fitted, FRAME[:300], "$colour_"), "$blue$"),
    ]:
        ax.figure.canvas.draw()
        (text,) = (each for each in ax.get_yticklabels() + ax.get_xticklabels() if each.get_text() == label)
        assert not text.get_parse_math()
    points = plots.effect(fitted, FRAME[:300], "x").collections[0].get_offsets()
    assert_allclose(points, np.c_[FRAME.x[:300], fitted.explain(FRAME[:300]).reshape(300, 7, -1)[:, 0, -1]])
    pyplot.close("all")


def test_the_held_out_score_is_that_of_new_rows_and_probabilities_are_true():
    y, fresh = (
        signal - 1 + rng.logistic(size=signal.size) > 0 for signal, rng in (shop(3000)[1:], shop(10_000, 1)[1:])
    )
    model = TableClassifier(random_state=0).fit(FRAME, y)
    assert model.held_out_score_ == pytest.approx(model.score(FRESH, fresh), abs=0.025)
    chances = model.predict_proba(FRESH)[:, 1]
    assert log_loss(fresh, chances) < log_loss(fresh, expit(FRESH_SIGNAL - 1)) + 0.05
    assert log_loss(fresh, chances) < min(log_loss(fresh, expit(logit(chances) * factor)) for factor in (0.7, 1.4))


@pytest.mark.parametrize("n_members", [1, "auto"])
def test_intervals_follow_noise_that_grows_with_a_column(n_members):
    (frame, signal, rng), noise = shop(6000), FRESH.noise.fillna(0.5)
    y, fresh = (
        signal + rng.normal(size=6000) * 3 * frame.noise.fillna(0.5),
        FRESH_SIGNAL + rng.normal(size=10_000) * 3 * noise,
    )
    model = TableRegressor(n_members=n_members, random_state=0).fit(frame, y)
    low, high = model.predict_interval(FRESH).T
    is_covered = (low <= fresh) & (fresh <= high)
    assert 0.87 < is_covered.mean() < 0.93
    assert is_covered.groupby(noise // 0.2).mean().min() > 0.8
    narrow = model.predict_interval(FRESH, 0.5)
    assert ((low < narrow[:, 0]) & (narrow[:, 0] < narrow[:, 1]) & (narrow[:, 1] < high)).all()
    assert model.held_out_score_ == pytest.approx(model.score(FRESH, fresh), abs=0.06)
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(FRESH, 90)


def test_too_few_rows_are_learned_but_promise_nothing():
    square, xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = TableRegressor(random_state=0).fit(square, xor)
    assert_allclose(model.predict(square), xor, atol=0.1)
    assert np.isnan(model.held_out_score_)
    with pytest.raises(ValueError, match="too few rows"):
        model.predict_interval(square)


def test_groups_splits_and_validation_rows():
    customers, signal, rng = shop(600)
    y, groups = signal - 1 + rng.logistic(size=600) * 2 > 0, np.arange(600).repeat(12)
    frame = customers.iloc[groups].assign(x=lambda rows: rows.x + rng.normal(size=7200) / 50)
    fresh = FRESH_SIGNAL - 1 + rng.logistic(size=10_000) * 2 > 0
    for parameters, arguments in [
        ({}, {"groups": groups}),
        ({"cv": TimeSeriesSplit(3)}, {}),
        ({}, {"X_val": FRESH[:500], "y_val": fresh[:500]}),
    ]:
        model = TableClassifier(random_state=0, **parameters).fit(frame, y[groups], **arguments)
        assert log_loss(fresh, model.predict_proba(FRESH)) < 0.65
        assert model.held_out_score_ == pytest.approx(model.score(FRESH, fresh), abs=0.07)
        assert model.n_members_ == (3 if parameters else 4)


@pytest.mark.parametrize("n_groups", [2, 3, 5])
def test_few_groups_are_held_out_one_by_one(n_groups):
    model = TableRegressor(random_state=0).fit(FRAME, AMOUNTS, groups=np.arange(3000) % n_groups)
    assert 0.9 < model.held_out_score_ < model.score(FRAME, AMOUNTS)


def test_weights_of_rows_and_classes():
    spoiled, is_rare = np.where(np.arange(3000) % 2, AMOUNTS, -AMOUNTS), AMOUNTS + RNG.normal(size=3000) * 2 > 6
    assert TableRegressor(random_state=0).fit(FRAME, spoiled, np.arange(3000) % 2).score(FRESH, FRESH_SIGNAL) > 0.95
    plain, balanced = (TableClassifier(class_weight=w, random_state=0).fit(FRAME, is_rare) for w in (None, "balanced"))
    assert recall_score(is_rare, balanced.predict(FRAME)) > recall_score(is_rare, plain.predict(FRAME)) + 0.25


@numba.njit
def half_square(outputs, targets, derivatives):
    derivatives[0] = outputs[0] - targets[0]
    return derivatives[0] ** 2 / 2


@pytest.mark.parametrize("loss", ["huber", "absolute_error", "quantile", "tweedie", "gamma", half_square])
def test_all_the_losses(loss):
    model = TableRegressor(loss=loss, n_members=1, random_state=0).fit(FRAME, AMOUNTS + 20)
    assert model.score(FRESH, FRESH_SIGNAL + 20) > 0.9


def test_a_warm_start_takes_new_categories_and_classes_by_name(tmp_path):
    def week(towns, n_rows, seed):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame({"town": rng.choice(list(towns), n_rows), "x": rng.normal(size=n_rows)})
        frame["coast"] = frame.town.map(lambda town: "north" if town == "a" else "east" if town < "h" else "west")
        return frame, np.where(
            frame.town == "a", "cod", np.where(frame.town.isin(list("bdfhj")) ^ (frame.x > 0), "eel", "ray")
        )

    model = TableClassifier(warm_start=True, random_state=0).fit(*week("bcdefghijklm", 3000, 0))
    fastperc.save(model, tmp_path / "model.npz")
    frame, y = week("abcdefghijklm", 300, 1)
    frame.loc[0, "x"] = None
    everything = week("abcdefghijklm", 2000, 2)
    assert model.fit(frame, y).classes_.tolist() == ["cod", "eel", "ray"]
    assert model.score(*everything) > 0.95
    assert_array_equal(
        fastperc.load(tmp_path / "model.npz").fit(frame, y).predict_proba(frame), model.predict_proba(frame)
    )
    assert model.set_params(max_iter=1).fit(*week("bc", 40, 3)).score(*everything) > 0.95  # the rest is kept
    with pytest.raises(ValueError, match="other layer sizes"):
        model.set_params(hidden_layer_sizes=8).fit(frame, y)


def test_free_text_freezes_but_onnx_refuses_it_by_name():
    frame = pd.DataFrame(
        {"note": [f"order {number} is {state} now" for number in range(50) for state in ("late", "ok")]}
    )
    model, record = TableClassifier(random_state=0).fit(frame, [1, 0] * 50), {"note": "It is LATE " + "x y " * 500}
    assert_allclose(
        fastperc.freeze(model).predict_proba(record), model.predict_proba(pd.DataFrame([record] * 2))[0], atol=1e-5
    )
    assert model.predict([{"note": "this is late now"}, {"note": "this is ok now"}, {"note": None}])[:2].tolist() == [
        1,
        0,
    ]
    with pytest.raises(ValueError, match="'note' holds free text"):
        fastperc.to_onnx(model)


@pytest.mark.parametrize("sizes", [(), 4, (16, 16, 16)])
def test_other_sizes(sizes):
    model = TableRegressor(hidden_layer_sizes=sizes, n_members=7, random_state=0).fit(FRAME, AMOUNTS)
    assert model.score(FRESH, FRESH_SIGNAL) > 0.9
    assert_allclose(model.explain(FRESH[:50]).sum(axis=1) + model.baseline_, model.predict(FRESH[:50]), atol=1e-3)


def daily_trend():
    y = 0.05 * np.arange(1500) + np.random.default_rng(0).normal(size=1500)
    return pd.DataFrame({"day": pd.date_range("2020", periods=1500)}), y


def test_splits_in_time_order_leave_no_row_untrained():
    X, y = daily_trend()
    X["product"] = np.where(np.arange(1500) % 2 & (np.arange(1500) > 1300), "new", "old")
    y += 10 * (X["product"] == "new").to_numpy()
    model = TableRegressor(cv=TimeSeriesSplit(), random_state=0).fit(X, y)
    assert abs(model.predict(X[1400:]) - y[1400:]).mean() < 1  # the noise alone gives 0.8


def test_a_warm_start_learns_beyond_the_first_range_and_starts_from_the_same_curves(monkeypatch):
    X, y = daily_trend()
    model = TableRegressor(warm_start=True, random_state=0).fit(X[:1000], y[:1000])
    assert abs(model.fit(X, y).predict(X[1400:]) - y[1400:]).mean() < 1
    before, later = model.predict(X), X[-300:] + pd.Timedelta(days=300)
    monkeypatch.setattr("fastperc.tables.recipe.RATE", 0)
    model.fit(pd.concat([X, later]), np.append(y, y[-300:]))
    assert_allclose(model.predict(X), before, atol=0.05 * y.std())


@pytest.mark.parametrize("coverage", [0.99, 0.9995])
def test_intervals_reach_beyond_the_errors_of_few_rows(coverage):
    rng, covered = np.random.default_rng(0), []
    for _ in range(6):
        X = rng.normal(size=(5200, 3))
        y = X[:, 0] + rng.normal(size=5200)
        low, high = TableRegressor(random_state=0).fit(X[:200], y[:200]).predict_interval(X[200:], coverage).T
        covered.append((low <= y[200:]) & (y[200:] <= high))
    assert 1 - np.mean(covered) < 2 * (1 - coverage)


def test_durations_as_targets_are_refused():
    X, y = daily_trend()
    with pytest.raises(TypeError, match="dates or durations"):
        TableRegressor().fit(X, pd.to_timedelta(y, "D"))


_KEYS = np.random.default_rng(0).integers(300, size=2000)
_EFFECTS = np.random.default_rng(1).normal(size=300)
_NAMES = np.array([f"shop {chr(97 + key % 26)}{chr(97 + key // 26)}" for key in range(300)])
_WORDS = [" ".join(_NAMES[[key % 7, 7 + key % 11, 18 + key % 13]]) for key in _KEYS]
_DAYS = pd.Timestamp("2020-01-06") + pd.to_timedelta(np.arange(300), "D")


@pytest.mark.parametrize(
    ("first", "later", "effect"),
    [
        (["one"] * 2000, _NAMES[_KEYS % 30], _EFFECTS[_KEYS % 30]),
        ([""] * 2000, _WORDS, _EFFECTS[_KEYS % 7]),
        (["fine", "bad"] * 1000, _WORDS, _EFFECTS[_KEYS % 7]),
        (["a", "b"] * 1000, _NAMES[_KEYS], _EFFECTS[_KEYS]),
        (-1 - _KEYS % 9, _KEYS % 100, _EFFECTS[_KEYS % 100]),
        (_DAYS[_KEYS % 5], _DAYS[_KEYS], 2.0 * (_KEYS % 7 > 4)),
        (_KEYS % 2 * 300, _KEYS, np.sin(_KEYS * np.pi / 30)),
    ],
    ids=["constant", "empty", "phrases", "few categories", "few codes", "one week", "two values"],
)
def test_a_warm_start_learns_a_column_that_has_grown_as_a_fresh_fit_does(first, later, effect):
    x, noise = np.random.default_rng(2).normal(size=(2, 4000))
    X, truth = pd.DataFrame({"x": x, "grown": [*first, *later]}), x + np.append(0 * effect, effect)
    y, model = truth + 0.3 * noise, TableRegressor(n_members=2, warm_start=True, random_state=0)
    fresh, warm = clone(model).fit(X, y), model.fit(X[:2000], y[:2000]).fit(X, y)
    assert np.std(warm.predict(X) - truth) < min(1.5 * np.std(fresh.predict(X) - truth), 0.3 * effect.std())


@pytest.mark.parametrize(("factor", "offset"), [(0, 0), (0, 5), (1e4, 0), (1e-4, 0), (1, 1000)])
def test_a_warm_start_follows_the_units_of_the_targets(factor, offset):
    X = np.random.default_rng(0).normal(size=(1000, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    model = TableRegressor(n_members=1, warm_start=True, random_state=0).fit(X, y * factor + offset)
    assert model.fit(X, y).score(X, y) > 0.995


def test_warm_starts_keep_the_knots_and_categories_that_rows_still_use():
    rng, model = np.random.default_rng(0), TableRegressor(n_members=1, warm_start=True, max_iter=1)

    def table(x):
        return pd.DataFrame({"x": x, "store": [f"Acme store {row % 60}" for row in range(x.size)]}), x

    model.fit(*table(rng.random(4000)))
    for start in range(1, 7):
        model.fit(*table(np.append(rng.random(90), start + rng.random(210))))
    assert np.mean(np.array(model.plans_[0].rule.curves[0].values) < 1) == pytest.approx(0.3, abs=0.12)
    assert len(model.plans_[1].rule.levels) == 60


def test_a_target_that_is_zero_in_the_new_rows_keeps_its_units():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y, later = np.column_stack([np.maximum(X[:, 0] - 0.5, 0), np.exp(X[:, 1] / 2)]), X[:, 0] < 0
    model = TableRegressor(loss="poisson", n_members=1, warm_start=True, random_state=0).fit(X, y)
    assert model.fit(X[later], y[later]).predict(X)[:, 0].max() < y[:, 0].max()


@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_the_unit_of_the_weights_does_not_matter(unit):
    X, weight = np.random.default_rng(0).normal(size=(300, 2)), 2.0 ** (np.arange(300) % 3)
    plain, scaled = (TableRegressor(random_state=0).fit(X, X[:, 0], each) for each in (weight, unit * weight))
    assert_allclose(scaled.predict(X), plain.predict(X))
