"""The map of `LogScaler` and its inverse. `table` holds the knee, the start and the span of each column."""

import numpy as np


def log_shares(values: np.ndarray, table: np.ndarray) -> np.ndarray:
    knee, start, span = table
    x = values / knee
    return (x.clip(-1, 1) * (1 + np.log(np.maximum(abs(x), 1))) - start) / span


def log_values(shares: np.ndarray, table: np.ndarray) -> np.ndarray:
    knee, start, span = table
    bent = shares * span + start
    return knee * bent.clip(-1, 1) * np.exp(np.maximum(abs(bent) - 1, 0))
