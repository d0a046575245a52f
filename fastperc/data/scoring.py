"""What all classifiers share, and all regressors."""

from typing import Any

import numpy as np
from sklearn import base
from sklearn.metrics import accuracy_score, r2_score

from fastperc.data.checks import check_weight
from fastperc.data.targets import labels_match


class ClassifierMixin(base.ClassifierMixin):
    """scikit-learn's, with a `score` that takes every kind of label that `fit` takes."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows, or of their weight, whose class is predicted; with several labels, all of them."""
        return self._score(y, np.asarray(self.predict(X)), sample_weight)

    def _score(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
        if predicted.ndim == 2:
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        if sample_weight is None:
            return float(labels_match(y, predicted).mean())
        weight = check_weight(sample_weight, len(predicted))
        if not weight.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        return float(np.average(labels_match(y, predicted), weights=weight))


def r2(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray | None = None) -> float:
    """scikit-learn's, for plain floats of one shape."""
    with np.errstate(all="ignore"):
        mean = np.average(y, 0, weight) if weight is not None else y.mean(axis=0, dtype=np.float64)
        unexplained, variation = (np.average(np.square(y - each), 0, weight) for each in (predicted, mean))
        share = np.mean(unexplained / variation)
    return float(1 - share if np.isfinite(share) else r2_score(y, predicted, sample_weight=weight))


class RegressorMixin(base.MultiOutputMixin, base.RegressorMixin):
    """scikit-learn's, whose checks take longer than predicting thousands of rows, so plain targets skip them."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as a mean over the outputs."""
        return self._score(y, self.predict(X), sample_weight)

    def _score(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
        if sample_weight is None and type(y) is np.ndarray and y.dtype.kind == "f" and y.shape == predicted.shape:
            return r2(y, predicted)
        return r2_score(y, predicted, sample_weight=sample_weight)
