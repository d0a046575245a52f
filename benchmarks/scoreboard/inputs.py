"""The data of a row. Nothing is made or read until it is asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler, scale

from benchmarks import datasets, workloads
from benchmarks.encoding import census_table

HELD_OUT = 5000


@dataclass(frozen=True)
class Data:
    name: str
    make: Callable = field(compare=False)  # seed -> X, X_test, y, y_test
    n_seeds: int = 1  # figures are means over so many splits and starts
    batch: int | None = None  # the rows in one call, if not all
    public: bool = False

    def load(self, seed):
        if self.public and not datasets.have_data():
            raise NotImplementedError("FASTPERC_DATA is not set")
        return _remembered(self.make, seed)

    def by(self, batch):
        """The same rows, given to each call so many at a time."""
        return replace(self, name=f"{'one row' if batch == 1 else f'{batch:,} rows'} of {self.name}", batch=batch)

    def frame(self):
        def make(seed):
            X, X_test, *targets = self.load(seed)
            return pd.DataFrame(X).add_prefix("x"), pd.DataFrame(X_test).add_prefix("x"), *targets

        return replace(self, name=f"{self.name}, pandas", make=make)


@lru_cache(32)
def _remembered(make, seed):
    return make(seed)


def _generated(name, problem, n_rows, *arguments, n_seeds=1):
    """`problem(rows, *arguments)` also makes the rows that are held out."""

    def make(_):
        X, y = problem(n_rows + HELD_OUT, *arguments)
        return X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]

    return Data(name, make, n_seeds)


def _classes(n_classes):
    return f", {n_classes} classes" if n_classes > 2 else ""


def planes(n_rows, n_columns, n_classes=2, dtype="float32", noise=0.1):
    name = f"{n_rows:,} x {n_columns} {dtype}{_classes(n_classes)}{'' if noise else ', separable'}"
    return _generated(name, workloads.linear_problem, n_rows, n_columns, n_classes, dtype, noise)


def patterns(n_rows, shape, dtype="float32", numbers=False):
    name = f"{n_rows:,} x {' x '.join(map(str, shape))} {dtype}{', numbers' if numbers else ''}"
    return _generated(name, workloads.pattern_problem, n_rows, shape, dtype, numbers)


def signals(n_series, n_steps, n_channels):
    def make(_):
        X, y = workloads.signal_problem(n_series + (n_series + 1) // 2, n_steps, n_channels)
        return X[:n_series], X[n_series:], y[:n_series], y[n_series:]

    return Data(f"{n_series:,} x {n_steps:,} x {n_channels} float32", make)


def uniform_csr(n_rows, n_columns):
    return _generated(f"{n_rows:,} x {n_columns:,} uniform CSR", workloads.text_problem, n_rows, n_columns, 50)


def words(n_rows, n_columns, n_classes=2, dtype="float32"):
    name = f"{n_rows:,} x {n_columns:,} Zipf CSR {dtype}{_classes(n_classes)}"
    return _generated(name, workloads.word_problem, n_rows, n_columns, n_classes, dtype)


def layered(shape, dtype="float32"):
    name = f"{shape[0]:,} x {'-'.join(map(str, shape[1:]))} {dtype}"
    return _generated(name, lambda n_rows: workloads.network_problem((n_rows, *shape[1:]), dtype), shape[0])


def wavy(n_rows, n_columns, dtype="float32"):
    return _generated(f"{n_rows:,} x {n_columns} {dtype}", workloads.wavy_problem, n_rows, n_columns, dtype)


def clusters(n_rows, n_columns, dtype="float32", n_seeds=1):
    def problem(n_rows):
        X = workloads.clustered_problem(n_rows, n_columns, dtype)
        return X, X[:, 0] + X[:, 1]

    return _generated(f"{n_rows:,} x {n_columns} {dtype}", problem, n_rows, n_seeds=n_seeds)


def census(n_rows, numbers_only=False):
    def problem(n_rows):
        frame = census_table(n_rows)
        y = ((frame["age"] > 40) & (frame["gain"] == 0) | (frame["job"] == "job-1")).to_numpy(int)
        return frame.select_dtypes("number").to_numpy(float) if numbers_only else frame, y

    return _generated(f"{n_rows:,} x {'6 float64' if numbers_only else '14 mixed, pandas'}", problem, n_rows)


def _numbered(name, y):
    return scale(y) if name in datasets.REGRESSION else np.unique(y, return_inverse=True)[1]


def table(name, dtype="float64", scaled=True, n_seeds=1):
    """A public set as numbers, with a quarter held out. sms_spam is TF-IDF."""

    def make(seed):
        X, y = datasets.read_numbers(name)
        X, X_test, *targets = train_test_split(X.astype(dtype), _numbered(name, y), random_state=seed)
        if scaled and name != "sms_spam":
            X, X_test = map(StandardScaler().fit(X).transform, (X, X_test))
        return X, X_test, *targets

    return Data(f"{name} {dtype}{'' if scaled else ', unscaled'}", make, n_seeds, public=True)


def hashed_sms(n_bits):
    def make(seed):
        frame, y = datasets.read_table("sms_spam")
        X = HashingVectorizer(n_features=2**n_bits).transform(frame.iloc[:, 0].fillna(""))
        return train_test_split(X, _numbered("sms_spam", y), random_state=seed)

    return Data(f"sms_spam hashed to 2^{n_bits}", make, public=True)


def raw_table(name, n_seeds=1):
    def make(seed):
        frame, y = datasets.read_films() if name == "fandango" else datasets.read_table(name)
        return train_test_split(frame, _numbered(name, y), random_state=seed)

    return Data(f"{name}, pandas", make, n_seeds, public=True)


def gradients(n_weights):
    def make(seed):
        return [np.random.default_rng(seed).standard_normal((4, n_weights), np.float32)] * 4

    return Data(f"four times {n_weights:,} float32 weights", make)
