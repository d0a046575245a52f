"""Tables on which today's rules differ from those of version 0.1.0.

Run with that version, this wrote tests/data/version1_encoders: `python version1.py FOLDER`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import fastperc

ROWS = np.arange(60)
TRAINING = pd.DataFrame(
    {
        "latitude": np.where(ROWS % 20, 51 + ROWS / 64, -999),
        "income": 1.5**ROWS,
        "day": pd.date_range("2020-01-01", periods=60, freq="199h"),
        "size": pd.Categorical(list("SML") * 20, list("SML"), ordered=True),
        "answer": ["yes", "no"] * 30,
        "colour": ["red", "Red", "blue", None] * 14 + ["a", "b", "c", "d"],
        "month": ["1949-01", "1949-02", "1949-03"] * 20,
        "weight": ["1.5 kg", "2 kg", "7 kg"] * 20,
    }
)
LATER = pd.DataFrame(
    {
        "latitude": [-999, 51.5, 1e9, None],
        "income": [-5, 0, 7, 1e30],
        "day": ["9999-12-31", "2020-03-01 13:00", None, "1900-01-01"],
        "size": ["s", "L", "XL", None],
        "answer": ["Yes", "maybe", None, "yes"],
        "colour": ["RED", "Red", "pink", "blue."],
        "month": ["1949-02", "1949-04", "Feb 1949", None],
        "weight": ["2 kg", "2 KG", "3 kg", "2"],
    }
)
N_COLUMNS = {"Pipeline": 8, "ThermometerEncoder": 4, "LogScaler": 3}


def inputs_of(model, frame):
    encoder = model[0] if hasattr(model, "steps") else model
    return encoder.transform(frame.iloc[:, : encoder.n_features_in_])


if __name__ == "__main__":
    folder, inputs = Path(sys.argv[1]), {}
    for model in (
        make_pipeline(fastperc.TableEncoder(feature_range=(-1, 1), min_frequency=2), fastperc.LeastSquaresClassifier()),
        fastperc.ThermometerEncoder(n_bins=3),
        fastperc.LogScaler((2, 5)),
    ):
        name = type(model).__name__
        fastperc.save(model.fit(TRAINING.iloc[:, : N_COLUMNS[name]], ROWS % 2), folder / f"{name}.npz")
        inputs[name] = np.vstack([inputs_of(model, TRAINING), inputs_of(model, LATER)])
    np.savez_compressed(folder / "inputs.npz", **inputs)
