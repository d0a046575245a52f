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
        predicted = np.asarray(self.predict(X))
        if predicted.ndim == 2:
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        if sample_weight is None:
            return float(labels_match(y, predicted).mean())
        weight = check_weight(sample_weight, len(predicted))
        if not weight.any():
            raise ValueError("Sample weights must contain at least one non-zero number.")
        return float(np.average(labels_match(y, predicted), weights=weight))


class RegressorMixin(base.MultiOutputMixin, base.RegressorMixin):
    """scikit-learn's, whose checks take longer than predicting thousands of rows, so plain targets skip them."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², as a mean over the outputs."""
        predicted = self.predict(X)
        if sample_weight is None and type(y) is np.ndarray and y.dtype.kind == "f" and y.shape == predicted.shape:
            with np.errstate(all="ignore"):
                variation = np.square(y - y.mean(axis=0, dtype=np.float64)).sum(axis=0)
                unexplained = np.mean(np.square(y - predicted).sum(axis=0) / variation)
            if np.isfinite(unexplained):
                return float(1 - unexplained)
        return r2_score(y, predicted, sample_weight=sample_weight)
