"""The generated problems that every benchmark shares."""

import numpy as np
from scipy import sparse

# rows, columns
DENSE_SHAPES = [(10_000, 16), (100_000, 32), (100_000, 100), (500_000, 128), (60_000, 784)]
MANY_CLASSES = (60_000, 784, 10)
TEXT_SHAPE = (100_000, 262_144, 50)  # rows, columns, entries in a row

# rows, then the units of each layer from the inputs to the classes
NETWORKS = [(4_600, 57, 64, 2), (20_000, 16, 64, 26), (100_000, 30, 48, 3), (10_000, 784, 128, 10)]
MORE_NETWORKS = [(20_000, 32, 64, 64, 5), (20_000, 32, 64, 48, 32, 5), (10_000, 64, 512, 10), (200, 8, 16, 2)]


def _labels(scores, noise, rng):
    """The class of the highest score, with the share `noise` changed to another."""
    n_rows, n_classes = scores.shape
    wrong = rng.random(n_rows) < noise
    return (scores.argmax(axis=1) + wrong * rng.integers(1, n_classes, n_rows)) % n_classes


def linear_problem(n_rows, n_columns, n_classes=2, dtype="float32", noise=0.1):
    """Gaussian rows labelled by random hyperplanes."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), dtype=dtype)
    return X, _labels(X @ rng.standard_normal((n_columns, n_classes), dtype=dtype), noise, rng)


def text_problem(n_rows, n_columns, n_entries, dtype="float32", noise=0.1):
    """Like `linear_problem`, as CSR with positive entries in uniformly random columns."""
    rng = np.random.default_rng(0)
    indices = rng.integers(n_columns, size=n_rows * n_entries, dtype=np.int32)
    indptr = np.arange(n_rows + 1, dtype=np.int32) * n_entries
    X = sparse.csr_array((rng.random(indices.size, dtype=dtype), indices, indptr), (n_rows, n_columns))
    X.sum_duplicates()
    return X, _labels(X @ rng.standard_normal((n_columns, 2)), noise, rng)


def network_problem(shape, dtype="float32"):
    """Gaussian rows labelled by a random tanh network, for one of `NETWORKS`."""
    n_rows, n_columns, *_, n_classes = shape
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), dtype=dtype)
    hidden = np.tanh(X @ rng.standard_normal((n_columns, 32)) * 2 / n_columns**0.5)
    return X, _labels(hidden @ rng.standard_normal((32, n_classes)), 0.1, rng)


def clustered_problem(n_rows, n_columns, dtype="float64"):
    """Rows around twenty random centres."""
    rng = np.random.default_rng(0)
    centres = 2 * rng.standard_normal((20, n_columns))
    return (centres[rng.integers(20, size=n_rows)] + rng.standard_normal((n_rows, n_columns))).astype(dtype)
