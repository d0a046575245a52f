"""A table with all that version 0.2.0 did to far values: placeholders, damped extremes, their flag, and a logarithm
beyond the fitted range.

Run with that version, this wrote tests/data/version2_encoders: `python version2.py FOLDER`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fastperc

ROWS = np.arange(200)
DAYS = np.datetime64("2020-01-01", "s") + ROWS * np.timedelta64(199, "h")
LAST_DAY = np.datetime64("9999-12-31", "s")
TRAINING = pd.DataFrame(
    {
        "plain": ROWS % 17 - 3.5,
        "tail": 1.1**ROWS,
        "placeholder": np.where(ROWS % 20, 51 + ROWS / 64, -999),
        "price": np.array([9, 19, 29, 49, 499])[ROWS % 5],
        "damped": np.r_[-5e3, 7e8, np.nan, ROWS[3:] / 7],
        "flagged": np.where(ROWS % 10, ROWS / 7, (1e7 + ROWS) * np.where(ROWS % 20, 1, -1)),
        "flagged_tail": np.where(ROWS % 16, 1 / (1 + ROWS), 1e90 * (1 + ROWS)),
        "open_ended": np.where(ROWS % 25, DAYS, LAST_DAY),
        "flagged_day": np.where(ROWS % 16, DAYS, DAYS + np.timedelta64(10**6, "D")),
    }
)
_MAGNITUDES = np.r_[1.25 ** np.arange(-10, 50), 1e7, 7e8, 1e30, 1e92, 1e300, 1.7e308]
_NUMBERS = np.r_[_MAGNITUDES, -_MAGNITUDES, 0, -999, 499, 498, np.nan]
_MOMENTS = np.r_[DAYS[0] + np.arange(-67, 68) ** 3 * np.timedelta64(2, "D"), LAST_DAY, np.datetime64("NaT", "s")]
LATER = pd.DataFrame({name: _MOMENTS if cells.dtype.kind == "M" else _NUMBERS for name, cells in TRAINING.items()})
BOTH = pd.concat([TRAINING, LATER], ignore_index=True)
SETTINGS = {
    "default": {},
    "overridden": {"overrides": {"plain": "log", "damped": "linear"}, "feature_range": (-1, 1), "max_inputs": 20},
}

if __name__ == "__main__":
    folder, pinned = Path(sys.argv[1]), {}
    for name, settings in SETTINGS.items():
        encoder = fastperc.TableEncoder(**settings).fit(TRAINING)
        fastperc.save(encoder, folder / f"{name}.npz")
        pinned |= {name: encoder.transform(BOTH), f"{name}_names": encoder.get_feature_names_out().astype(str)}
    np.savez_compressed(folder / "inputs.npz", **pinned)
