"""Prediction, which is the same for every linear classifier."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastperc.data.checks import refuse_values
from fastperc.data.inputs import predict_rows, require_fit
from fastperc.data.rows import NO_RESULTS, NO_ROWS, new_results
from fastperc.data.scoring import ClassifierMixin
from fastperc.data.targets import as_predicted, n_outputs_for
from fastperc.kernels.conclusions import PROBABILITIES, SCORES, WINNERS, form_address, new_tile
from fastperc.kernels.data.columns import ByColumn
from fastperc.kernels.linear.scores import score_rows, score_short_rows
from fastperc.kernels.panel import panel_size
from fastperc.kernels.rows import Block
from fastperc.runtime.saved import Saved

UNCENTRED = np.empty(0)
FEW_ROWS, FEW_PRODUCTS = 16, 1 << 16  # up to either, setting up a matrix product does not pay
FEW_OUTPUTS = 6  # more fill a vector well; up to this many, a frame is scored column by column
SHORT_ROW = 128  # columns whose weights stay in the first-level cache


def kernel_weights(coef: np.ndarray) -> np.ndarray:
    """`coef` as kernels read it. That is a view if it is in Fortran order."""
    return np.ascontiguousarray(coef[0] if len(coef) == 1 else coef.T)


def _score(block: Block, centre: np.ndarray, coef: np.ndarray, intercept: np.ndarray, form: int) -> np.ndarray:
    X, n_outputs = block.X, len(coef)
    n_rows, n_columns = X.shape
    if form == WINNERS:
        result, winners = NO_RESULTS, np.empty(n_rows, np.intp)
    else:
        result, winners = new_results(block, 2 if form == PROBABILITIES and n_outputs == 1 else n_outputs), NO_ROWS
    weights = np.ascontiguousarray(coef.T) if type(X) is ByColumn else kernel_weights(coef)
    is_plain = n_rows > FEW_ROWS and n_outputs > 1 and type(X) is np.ndarray and not centre.size
    if is_plain and form == SCORES and n_outputs > FEW_OUTPUTS and n_columns <= SHORT_ROW and X.dtype == np.float64:
        finite = score_short_rows(X, weights, intercept, result)
    else:
        by_product = is_plain and n_rows * n_columns * max(n_outputs, 16) > FEW_PRODUCTS
        room = np.empty(panel_size(n_columns, n_outputs, n_outputs), X.dtype) if by_product else None
        planes, tile = (X, centre, weights, intercept), new_tile(n_outputs)
        address = form_address(form, X.dtype if by_product else tile.dtype)
        finite = score_rows(*planes, tile, room, address, result, winners)
        if not finite and by_product and X.dtype == np.float32:  # which may be too narrow for these scores
            finite = score_rows(*planes, tile, None, form_address(form, tile.dtype), result, winners)
    if not finite:
        refuse_values(X)
    return winners if form == WINNERS else result


def block_scores(block: Block, coef: np.ndarray, intercept: np.ndarray, centre: np.ndarray = UNCENTRED) -> np.ndarray:
    """(rows, outputs) scores for `coef` (outputs, columns)."""
    return _score(block, centre, coef, intercept, SCORES)


def block_probabilities(block: Block, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """(rows, classes), taking the scores as log-odds."""
    return _score(block, UNCENTRED, coef, intercept, PROBABILITIES)


def block_winners(block: Block, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """The number of each row's predicted class."""
    return _score(block, UNCENTRED, coef, intercept, WINNERS)


def _block_labels(block: Block, coef: np.ndarray, intercept: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[_score(block, UNCENTRED, coef, intercept, WINNERS)]


@lru_cache(64)
def _effort(shape: tuple[int, ...], n_columns: int) -> float:
    """Of scoring by a `coef_` of this shape, which must fit."""
    if shape[1:] != (n_columns,) or not shape[0]:
        raise ValueError(f"coef_ must be (outputs, {n_columns}), but its shape is {shape}.")
    return 0.25 + shape[0] * (1 / 64 + 1 / n_columns)


def _plane_attribute(name: str) -> Any:
    """An array that is kept as kernels read it. Prediction then needs no packed copy, which an edit would outdate."""

    def read(model: "LinearClassifier") -> np.ndarray:
        if (array := model.__dict__.get(name)) is not None:
            return array
        model._derive_planes()
        if name not in model.__dict__:
            raise AttributeError(f"{type(model).__name__!r} object has no attribute {name!r}")
        return model.__dict__[name]

    def write(model: "LinearClassifier", value: Any) -> None:
        model.__dict__[name] = np.asfortranarray(value, np.float64)

    def delete(model: "LinearClassifier") -> None:
        model.__dict__.pop(name, None)

    return property(read, write, delete)


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """`coef_` is (1, columns) for two classes and else (classes, columns), in float64 and the units of X."""

    classes_: np.ndarray
    coef_ = _plane_attribute("coef_")
    intercept_ = _plane_attribute("intercept_")

    def _derive_planes(self) -> None:
        """Called when `coef_` or `intercept_` is read but not there. A model that puts them off sets them here."""

    def _planes_for(self, X: Any) -> Any:
        """While those are put off, as between two batches of a wide stream: any that have just what X needs."""

    def _predict(self, X: Any, task: Callable[..., np.ndarray], *args: Any) -> Any:
        coef, intercept = self.__dict__.get("coef_"), self.__dict__.get("intercept_")
        if coef is None or intercept is None or "n_features_in_" not in self.__dict__:
            require_fit(self)
            if coef is None and (planes := self._planes_for(X)):
                return predict_rows(self, X, task, (*planes, *args))
            coef, intercept = self.coef_, self.intercept_
        effort = _effort(coef.shape, self.n_features_in_)
        return predict_rows(self, X, task, (coef, intercept, *args), effort, len(coef) <= FEW_OUTPUTS)

    def decision_function(self, X: Any) -> np.ndarray:
        """`X @ coef_.T + intercept_`; for two classes a vector, positive for `classes_[1]`."""
        return as_predicted(self._predict(X, block_scores))

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        require_fit(self)
        return self._predict(X, _block_labels, self.classes_)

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
