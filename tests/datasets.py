"""The public data sets, read from the folder that `FASTPERC_DATA` names."""

import os
from pathlib import Path

import pandas as pd
import pytest


def data_path(name):
    if "FASTPERC_DATA" not in os.environ:
        pytest.skip("set FASTPERC_DATA to the folder of public data sets")
    return Path(os.environ["FASTPERC_DATA"]) / name


def read_table(name):
    """The features as a pandas frame, and the target."""
    table = pd.read_csv(data_path(f"{name}.csv.gz"))
    return table.iloc[:, :-1], table.iloc[:, -1]
