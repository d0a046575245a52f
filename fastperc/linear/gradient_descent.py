"""The hyperplane at the bottom of a smooth loss."""

import warnings
from itertools import islice
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from fastperc.linear.base import LinearClassifier, block_probabilities
from fastperc.linear.descent import descend
from fastperc.linear.design import Design
from fastperc.linear.normal_equations import squared_loss, targets_of
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.inputs import training_rows
from fastperc.runtime.moments import measure
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, N_JOBS, NON_NEGATIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved
from fastperc.runtime.targets import encode_labels, n_outputs_for


def _logistic_loss(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if scores.shape[1] == 1:
        signs = targets_of(labels, 1)
        return np.logaddexp(0, -signs * scores), -signs * expit(-signs * scores)
    right = np.arange(len(labels)), labels
    scores -= scores.max(axis=1, keepdims=True)
    powers = np.exp(scores)
    norms = powers.sum(axis=1, keepdims=True)
    slopes = powers / norms
    slopes[right] -= 1
    return np.log(norms) - scores[right][:, None], slopes


LOSSES = {"logistic": _logistic_loss, "squared": squared_loss}


class GradientDescentClassifier(LinearClassifier):
    """Descends the gradient of a loss over all rows. The step follows the curvature that the latest gradients show.

    Parameters
    ----------
    loss : {"logistic", "squared"}
        "logistic" reaches the optimum of `LogisticRegression(C=1 / alpha)`, with a softmax for many classes.
        "squared" is the delta rule's loss, and reaches that of `LeastSquaresClassifier(alpha)`.
    alpha : float
        `alpha / 2` times the squared weights, in the units of X, is added to the summed loss.
    max_iter : int
    tol : float
        Stop when no derivative of the mean loss, on rescaled columns, is larger.
    class_weight : dict, "balanced" or None
    n_jobs, verbose

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_
    """

    _parameter_constraints = {
        "loss": one_of(*LOSSES),
        "alpha": NON_NEGATIVE,
        "max_iter": COUNT,
        "tol": NON_NEGATIVE,
        "class_weight": CLASS_WEIGHT,
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        loss: str = "logistic",
        *,
        alpha: float = 1.0,
        max_iter: int = 20_000,
        tol: float = 1e-9,
        class_weight: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend from zero weights."""
        rows, self.classes_ = encode_labels(training_rows(self, X, y, sample_weight), self.class_weight)
        design = Design.around_mean(rows, measure(rows))
        points = descend(design, LOSSES[self.loss], n_outputs_for(self.classes_), self.alpha)
        with Progress(self.verbose, self.max_iter, "loss") as progress:
            best, self.n_iter_ = next(points), 0
            for point in islice(points, self.max_iter):
                progress.advance(1, point.loss)
                self.n_iter_ += 1
                if point.loss <= best.loss or point.steepness <= self.tol:
                    best = point
                if best.steepness <= self.tol:
                    break
        self.coef_, self.intercept_ = design.uncentred(best.planes)
        if best.steepness > self.tol:
            message = f"The descent did not converge in max_iter={self.max_iter} steps: raise max_iter or alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, in that order."""
        return self._predict(X, block_probabilities)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"n_iter": self.n_iter_}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.n_iter_ = saved.count("n_iter")
