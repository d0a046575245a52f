"""Scores of rows under hyperplanes, and what follows from them."""

import numpy as np

SCORES, PROBABILITIES, WINNERS = range(3)


def score_rows(X: np.ndarray, centre: np.ndarray, weights: np.ndarray, intercept: np.ndarray, form: int) -> np.ndarray:
    """What `form` asks, for `weights` (columns, outputs). A single output is the log-odds of the second class."""
    scores = (X - centre) @ weights + intercept
    if form == SCORES:
        return scores
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    if form == WINNERS:
        return scores.argmax(axis=1)
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)
