"""The rows of the table networks."""

from dataclasses import replace

import pandas as pd

from benchmarks.peers import tables as peers
from benchmarks.scoreboard.checks import SCORE
from benchmarks.scoreboard.inputs import census, raw_table
from benchmarks.scoreboard.row import Entrant, Model, Row, Topic, cross, peer
from benchmarks.scoreboard.serving import Frozen

PREDICTIONS = Topic(
    "A table network's predictions",
    "Each side has its own default model, and gets a frame with category columns. A frozen model gets a dict, and "
    "LightGBM's booster a row that is numbered already.",
)


def _categorised(data):
    def make(seed):
        X, X_test, *targets = data.load(seed)
        both = peers.with_categories(pd.concat([X, X_test]))
        return both[: len(X)], both[len(X) :], *targets

    return replace(data, name=f"{data.name} with categories", make=make)


SMALL, CENSUS = _categorised(census(2_000)), _categorised(census(50_000))
HOUSES, CONCRETE = _categorised(raw_table("california_housing")), _categorised(raw_table("concrete"))
CLASSIFIER, REGRESSOR = Model("TableClassifier"), Model("TableRegressor")
THREADED = [
    Row(CLASSIFIER, "fit", CENSUS),
    Row(REGRESSOR, "fit", HOUSES),
    Row(CLASSIFIER, "fit", _categorised(census(500_000))),
]


def rows():
    own, row = [Entrant("LightGBM", peers.lightgbm_answers)], [Entrant("LightGBM", peers.lightgbm_row)]
    trees = [[peer(lambda _, kind=kind: peers.lightgbm(kind), "LightGBM")] for kind in (True, False)]
    frozen = [Frozen(model.name, "frozen, a dict") for model in (CLASSIFIER, REGRESSOR)]
    return [
        *cross(CLASSIFIER, "fit", [SMALL], trees[0], SCORE, slow=[_categorised(raw_table("adult"))]),
        *cross(REGRESSOR, "fit", [CONCRETE], trees[1], SCORE, slow=[HOUSES]),
        *cross(CLASSIFIER, "predict_proba", [SMALL.by(1), SMALL, CENSUS], own, None, topic=PREDICTIONS),
        *cross(REGRESSOR, "predict", [HOUSES.by(100), HOUSES], own, None, topic=PREDICTIONS),
        *cross(CLASSIFIER, "predict predict_log_proba score explain", [SMALL], own, None),
        *cross(REGRESSOR, "score explain predict_interval", [CONCRETE, HOUSES], own, None),
        *cross(frozen[0], "predict_proba", [SMALL.by(1)], row, None, topic=PREDICTIONS),
        *cross(frozen[1], "predict", [HOUSES.by(1)], row, None, topic=PREDICTIONS),
    ]
