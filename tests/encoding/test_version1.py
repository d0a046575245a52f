"""Encoders saved in format 1 keep the rules of their day, for new values too."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastperc import load, save
from tests.encoding.version1 import LATER, N_COLUMNS, TRAINING, inputs_of
from tests.processes import ROOT

FOLDER = ROOT / "tests/data/version1_encoders"


@pytest.mark.parametrize("name", N_COLUMNS)
def test_they_encode_as_they_did(name, tmp_path):
    model, expected = load(FOLDER / f"{name}.npz"), np.load(FOLDER / "inputs.npz")[name]
    save(model, tmp_path / "again.npz")
    for either in model, load(tmp_path / "again.npz"):
        for later in [LATER], [LATER[row : row + 1] for row in range(len(LATER))]:
            inputs = np.vstack([inputs_of(either, frame) for frame in (TRAINING, *later)])
            assert_allclose(inputs, expected, rtol=1e-15)  # the last bit of a logarithm depends on the CPU
