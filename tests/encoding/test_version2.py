"""Encoders saved in format 2 keep the rules of their day, for new values too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from fastperc import LeastSquaresClassifier, load, save
from tests.encoding.version2 import BOTH, ROWS, SETTINGS, TRAINING
from tests.processes import ROOT
from tests.serving.ways import assert_all_agree

FOLDER = ROOT / "tests/data/version2_encoders"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SETTINGS)
def test_they_encode_as_they_did(name, tmp_path):
    encoder, pinned = load(FOLDER / f"{name}.npz"), np.load(FOLDER / "inputs.npz")
    save(encoder, tmp_path / "again.npz")
    for either in encoder, load(tmp_path / "again.npz"):
        assert either.get_feature_names_out().tolist() == pinned[f"{name}_names"].tolist()
        for inputs in either.transform(BOTH), list(map(either.record_encoder_, BOTH.to_dict("records"))):
            assert_allclose(inputs, pinned[name], rtol=2e-7, atol=1e-15)  # a logarithm's last bit depends on the CPU


@pytest.mark.parametrize("name", SETTINGS)
def test_they_are_served_as_they_predict(name):
    encoder = load(FOLDER / f"{name}.npz")
    last = LeastSquaresClassifier().fit(encoder.transform(TRAINING), ROWS % 3)
    assert_all_agree(make_pipeline(encoder, last), BOTH)
