"""A generated table like the adult census, and the `ColumnTransformer` that does the job of `TableEncoder`."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder


def column_transformer(frame):
    """The hand-built peer for a pandas frame: numbers filled, flagged and scaled, all else one-hot; dense output."""
    numeric = frame.select_dtypes("number").columns
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), MinMaxScaler())
    categories = OneHotEncoder(
        drop="if_binary",
        handle_unknown="infrequent_if_exist",
        min_frequency=10,
        max_categories=64,
        sparse_output=False,
        dtype=np.float32,
    )
    # By position, because ColumnTransformer takes whole numbers for positions even where they are names.
    is_numeric = frame.columns.isin(numeric)
    return ColumnTransformer(
        [("numbers", numbers, np.flatnonzero(is_numeric)), ("categories", categories, np.flatnonzero(~is_numeric))]
    )


def census_table(n_rows):
    """Six columns of numbers, three with heavy tails, and eight of text, three with missing cells."""
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(17, 91, n_rows),
        "weight": rng.lognormal(12, 0.6, n_rows).round(),
        "school_years": rng.integers(1, 17, n_rows),
        "gain": rng.lognormal(9, 1, n_rows).round() * (rng.random(n_rows) < 0.08),
        "loss": rng.lognormal(7.5, 0.3, n_rows).round() * (rng.random(n_rows) < 0.05),
        "hours": rng.integers(1, 100, n_rows),
    }
    n_levels = {"work": 8, "school": 16, "marital": 7, "job": 14, "family": 6, "group": 5, "sex": 2, "country": 41}
    for name, count in n_levels.items():
        levels = np.array([f"{name}-{level}" for level in range(count)], dtype=object)
        weights = 1 / np.arange(1, count + 1)
        columns[name] = rng.choice(levels, n_rows, p=weights / weights.sum())
        if name in ("work", "job", "country"):
            columns[name][rng.random(n_rows) < 0.05] = np.nan
    return pd.DataFrame(columns)
