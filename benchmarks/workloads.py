"""The generated problems that every benchmark shares."""

import numpy as np
from scipy import sparse
from scipy.signal import lfilter
from scipy.special import ndtr
from sklearn.preprocessing import normalize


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


def word_problem(n_rows, n_columns, n_classes, dtype="float32"):
    """CSR rows of unit length from 60 words each, which follow Zipf's law. A fifth are words of the row's class."""
    rng, n_words = np.random.default_rng(0), 60
    y = rng.integers(n_classes, size=n_rows)
    ranks = (n_columns ** rng.random((n_rows, n_words))).astype(np.int32) - 1
    ranks += (rng.random(ranks.shape) < 0.2) * (1 + y[:, None]).astype(np.int32) * 101
    columns = rng.permutation(n_columns).astype(np.int32)[ranks.ravel() % n_columns]
    indptr = np.arange(n_rows + 1, dtype=np.int32) * n_words
    X = sparse.csr_array((np.ones(columns.size, dtype), columns, indptr), (n_rows, n_columns))
    X.sum_duplicates()
    return normalize(X), y


def network_problem(shape, dtype="float32"):
    """Gaussian rows labelled by a random tanh network, for `shape`: the rows, then each layer's units."""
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


def wavy_problem(n_rows, n_columns, dtype="float32"):
    """Gaussian rows, and a smooth target of unit variance with a little noise."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), dtype=dtype)
    y = np.sin(X @ rng.standard_normal((n_columns, 4)) / n_columns**0.5).sum(axis=1) + rng.normal(0, 0.1, n_rows)
    return X, (y / y.std()).astype(dtype)


def pattern_problem(n_rows, shape, dtype="float32", numbers=False):
    """Images or series that are one of ten random patterns under noise. The target is which, perhaps as a number."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 10
    X = rng.standard_normal((10, *shape), dtype)[y] + rng.standard_normal((n_rows, *shape), dtype)
    return X, y.astype(float) if numbers else y


def signal_problem(n_series, n_steps, n_channels):
    """Noise, with a target at each step that depends on the latest twenty or so. It has a spread of 1."""
    X = np.random.default_rng(0).standard_normal((n_series, n_steps, n_channels), np.float32)
    slow, fast = (
        lfilter([(1 - kept**2) ** 0.5], [1, -kept], X[..., channel]) for channel, kept in enumerate((0.85, 0.4))
    )
    y = slow + np.tanh(2 * fast) * X[..., 2]
    return X, (y - y.mean()) / y.std()


def _call_price(X):
    spot, years, volatility, rate = ([0.7, 0.2, 0.1, 0] + X * [0.6, 1.8, 0.3, 0.06]).T
    spread = volatility * np.sqrt(years)
    upper = (np.log(spot) + rate * years) / spread + spread / 2
    return spot * ndtr(upper) - np.exp(-rate * years) * ndtr(upper - spread)


def _friedman(X):
    return 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]


def _wave(X):
    return np.sin(3 * X[:, 0] + 2 * X[:, 1]) * np.exp(-(X[:, 2] ** 2)) + X[:, 3] * X[:, 4] / (1 + X[:, 5])


def _borehole(X):
    """The flow of water between two aquifers (Harper and Gupta, 1983)."""
    low, span = [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855], [0.1, 49900, 52530, 120, 52.9, 120, 560, 2190]
    radius, reach, upper, upper_head, lower, lower_head, length, conductivity = (low + X * span).T
    resistance = np.log(reach / radius) * (1 + upper / lower) + 2 * length * upper / (radius**2 * conductivity)
    return 2 * np.pi * upper * (upper_head - lower_head) / resistance


# Smooth functions on the unit cube, each with its count of inputs.
FORMULAS = {
    "Black-Scholes": (_call_price, 4),
    "Friedman's": (_friedman, 5),
    "a damped wave": (_wave, 6),
    "borehole": (_borehole, 8),
}
