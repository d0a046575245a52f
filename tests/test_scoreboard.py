"""The scoreboard is complete and runs. Nothing is timed here."""

import inspect
import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import fastperc
from benchmarks.report import standings
from benchmarks.scoreboard import checks
from benchmarks.scoreboard.inputs import planes
from benchmarks.scoreboard.row import Job, Model, Row
from benchmarks.scoreboard.rows import ROWS, THREADED

PUBLIC = {name: getattr(fastperc, name) for name in fastperc.__all__}
ESTIMATORS = [name for name, kind in PUBLIC.items() if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
# One row for each call, in the dtype that most other tests compile for.
_GENERATED = [row for row in ROWS if not row.data.public and hasattr(PUBLIC.get(row.model.name), row.call)]
_BEST_FIRST = sorted(_GENERATED, key=lambda row: "float64" not in row.data.name)
SMALL_ROWS = {(row.model.name, row.call): row for row in reversed(_BEST_FIRST) if row.check}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_call_that_takes_rows_is_on_the_scoreboard(name):
    methods = inspect.getmembers(PUBLIC[name], inspect.isfunction)
    calls = {call for call, method in methods if call[0] != "_" and "X" in inspect.signature(method).parameters}
    if name != "TopologySearch":
        calls = {call for call in calls if hasattr(PUBLIC[name](*[[]] * name.startswith("Network")), call)}
    listed = {row.call for row in ROWS if row.model.name == name}
    assert "fit" in calls
    # These two are a `fit` and another call.
    assert calls - {"fit_predict", "fit_transform"} <= listed | ({"fit"} if "fit_transform" in listed else set())


def test_rows_have_names_of_their_own_and_peers():
    assert all(len({row.name for row in rows}) == len(rows) for rows in (ROWS, THREADED))
    assert all(row.peers for row in ROWS)


@pytest.mark.parametrize("row", SMALL_ROWS.values(), ids=lambda row: row.name)
def test_a_small_row_runs(row):
    job = Job(row, most_rows=200)
    with warnings.catch_warnings(action="ignore"):
        answers = [row.model.prepare(job)()]
        if row.peers[0].name == "scikit-learn" and job.predicts:
            answers.append(row.peers[0].prepare(job)())
            assert row.check.holds(*row.check.marks(answers, job))
        assert np.isfinite(row.check.marks(answers, job)).all()


def test_what_this_version_lacks_is_skipped():
    for model, call in (
        (Model("Transformer"), "fit"),
        (Model("Perceptron", heads=8), "fit"),
        (Model("Perceptron"), "chat"),
    ):
        with pytest.raises(NotImplementedError):
            Row(model, call, planes(50, 2)).prepare()


def test_the_rival_is_the_fastest_peer_that_did_the_job(tmp_path):
    def result(check, **figures):
        return standings.Result(Row(Model("Perceptron"), "fit", planes(50, 2), check=check), figures)

    ahead = result(checks.HINGE, fastperc=[1, 10, 0.1], sloppy=[0.5, 12, 0.2], exact=[3, 10, 0], slow=[9, 10, 0])
    behind = result(checks.SCORE, fastperc=[2, 90, 0.5], other=[1, 92, 1.0])
    level = result(checks.SAME, fastperc=[1.1, 100, 0.85], other=[1, 100, 0.93])
    assert (ahead.rival, ahead.gain, ahead.as_good, ahead.level) == ("exact", 3, True, False)
    assert (behind.as_good, behind.level, level.as_good, level.level) == (False, False, True, True)
    assert [cells[3] for cells in standings.scoreboard([ahead, behind, level]).rows] == [
        "**0.50x**",
        "0.91x, level",
        "3.0x",
    ]
    assert standings.by_estimator([ahead, behind]).rows == [("`Perceptron`", 2, "1.2x", "**0.50x**", "3.0x")]
    standings.chart([ahead, behind, level], tmp_path / "chart.png")
    assert (tmp_path / "chart.png").stat().st_size
