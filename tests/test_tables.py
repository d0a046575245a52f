"""From the public tables, as they come, to a score on a held-out quarter."""

import numpy as np
import pytest
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from benchmarks.datasets import CAR_ORDERS, read_films, read_table
from fastperc import RpropClassifier, TableEncoder
from tests.datasets import needs_data


@needs_data
@pytest.mark.parametrize(("name", "least"), [("adult", 0.85), ("mushroom", 0.999), ("car", 0.97), ("fandango", 0.85)])
def test_defaults_on_a_raw_table(name, least):
    frame, y = read_films() if name == "fandango" else read_table(name)
    encoder = TableEncoder(dict(enumerate(CAR_ORDERS)) if name == "car" else None)
    scores = []
    for seed in range(3):
        train, test, y_train, y_test = train_test_split(frame, y, random_state=seed)
        scores.append(
            make_pipeline(encoder, RpropClassifier(random_state=seed)).fit(train, y_train).score(test, y_test)
        )
    assert np.mean(scores) >= least
