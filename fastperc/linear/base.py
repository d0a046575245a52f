"""Prediction, which is the same for every linear classifier."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastperc.kernels.linear import score_rows
from fastperc.kernels.rows import Block
from fastperc.runtime.checks import refuse_values
from fastperc.runtime.classifier import ClassifierMixin
from fastperc.runtime.inputs import predict_rows, require_fit
from fastperc.runtime.saved import Saved
from fastperc.runtime.targets import n_outputs_for

UNCENTRED = np.empty(0)


def _score(X: Any, centre: np.ndarray, coef: np.ndarray, intercept: np.ndarray, scores: np.ndarray) -> np.ndarray:
    winners = np.empty(X.shape[0], np.intp)
    if not score_rows(X, centre, coef[0] if len(coef) == 1 else coef, intercept, scores, winners):
        refuse_values(X)
    return winners


def block_scores(block: Block, coef: np.ndarray, intercept: np.ndarray, centre: np.ndarray = UNCENTRED) -> np.ndarray:
    """(rows, outputs) scores for `coef` (outputs, columns)."""
    scores = np.empty((block.X.shape[0], len(coef)))
    _score(block.X, centre, coef, intercept, scores)
    return scores


def block_winners(block: Block, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """The number of each row's predicted class."""
    return _score(block.X, UNCENTRED, coef, intercept, np.empty((1, len(coef))))


def _block_labels(block: Block, coef: np.ndarray, intercept: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[block_winners(block, coef, intercept)]


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """`coef_` is (1, columns) for two classes and else (classes, columns), in float64 and the units of X."""

    classes_: np.ndarray
    coef_: np.ndarray
    intercept_: np.ndarray

    def _planes(self) -> tuple[np.ndarray, np.ndarray]:
        require_fit(self)
        return np.ascontiguousarray(self.coef_, np.float64), np.ascontiguousarray(self.intercept_, np.float64)

    def decision_function(self, X: Any) -> np.ndarray:
        """`X @ coef_.T + intercept_`; for two classes a vector, positive for `classes_[1]`."""
        coef, intercept = self._planes()
        scores = predict_rows(self, X, block_scores, coef, intercept, effort=len(coef))
        return scores[:, 0] if len(coef) == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        coef, intercept = self._planes()
        return predict_rows(self, X, _block_labels, coef, intercept, self.classes_, effort=len(coef))

    def _to_file(self) -> dict[str, Any]:
        return {"classes": self.classes_, "coef": self.coef_, "intercept": self.intercept_}

    def _from_file(self, saved: Saved) -> None:
        self.classes_ = saved.classes()
        self.coef_ = saved.array("coef", (n_outputs_for(self.classes_), self.n_features_in_))
        self.intercept_ = saved.array("intercept", self.coef_.shape[:1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
