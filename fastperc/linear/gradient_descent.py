"""The hyperplane at the bottom of a smooth loss."""

import warnings
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from fastperc.data.inputs import training_partition, training_rows
from fastperc.data.rows import Partition
from fastperc.data.targets import encode_labels, n_outputs_for, stream_classes, stream_labels
from fastperc.kernels.losses import BERNOULLI, SOFTMAX, SQUARED
from fastperc.linear.base import block_probabilities
from fastperc.linear.descent import minimise
from fastperc.linear.penalty import PENALTY, PenalisedClassifier, Problem
from fastperc.linear.stream import OneRow, Stream
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, N_JOBS, NON_NEGATIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import check_parameters

LOSSES = "logistic", "squared"


@dataclass(eq=False, repr=False)
class GradientDescentClassifier(PenalisedClassifier):
    """Descends the gradient of a loss: by quasi-Newton steps over all rows in `fit`, row by row in `partial_fit`.

    Parameters
    ----------
    loss : {"logistic", "squared"}
        "logistic" reaches the optimum of `LogisticRegression(C=1 / alpha)`, with a softmax for many classes.
        "squared" is the delta rule's loss, and reaches that of `LeastSquaresClassifier(alpha)`.
    alpha : float or "auto"
        `alpha / 2` times the squared weights, in the units of X, is added to the summed loss. "auto" is a penalty
        that depends on the units of neither the columns nor the sample weights.
    max_iter : int
    tol : float
        Stop when the next step promises to remove less than this share of the objective.
    class_weight : dict, "balanced" or None
    n_jobs, verbose

    Attributes
    ----------
    coef_, intercept_, classes_, n_iter_
    alpha_, scale_
        After `fit`: the penalty was `alpha_` on the weights of the columns `X * scale_`.
    """

    loss: str = "logistic"
    _: KW_ONLY
    alpha: float | str = "auto"
    max_iter: int = 20_000
    tol: float = 1e-6
    class_weight: Any = None
    n_jobs: int | None = -1
    verbose: bool = False

    _parameter_constraints = {
        "loss": one_of(*LOSSES),
        "alpha": PENALTY,
        "max_iter": COUNT,
        "tol": NON_NEGATIVE,
        "class_weight": CLASS_WEIGHT,
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }
    _loss: str = field(init=False)  # the one that was fitted

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend to the optimum."""
        rows, self.classes_ = encode_labels(training_rows(self, X, y, sample_weight), self.class_weight)
        self._loss = self.loss
        problem = Problem.of(rows, self.alpha == "auto")
        self.alpha_ = problem.penalty(self.alpha, self.loss)
        arguments = problem.design, self._kind(), n_outputs_for(self.classes_), self.alpha_
        with Progress(self.verbose, self.max_iter, "loss") as progress:
            point, self.n_iter_ = minimise(*arguments, self.tol, self.max_iter, progress)
        self._keep(problem, point.planes)
        self._stream = Stream.after(problem, rows.n_active())
        if self.n_iter_ == self.max_iter and point.promise > self.tol:
            message = f"The descent did not converge in max_iter={self.max_iter} steps: raise max_iter or alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Take a step for each of these rows in turn, changing `coef_` in place. It goes on from an earlier `fit`;
        without one, the first call needs all the `classes` that will ever come."""
        if not hasattr(self, "_stream"):
            return self._first_batch(X, y, classes, sample_weight)
        if not (self.alpha == "auto" or (type(self.alpha) is float and 0 <= self.alpha < np.inf)) or self.class_weight:
            check_parameters(self)  # which takes longer than learning a row, so it is skipped where all looks well
        if self.loss != self._loss:
            raise ValueError(f"Training cannot go on with another loss than {self._loss!r}: fit a new model.")
        if classes is not None:
            stream_classes(self, classes)
        stream = self._stream
        is_plain = sample_weight is None and self.class_weight is None and "feature_names_in_" not in self.__dict__
        short = stream.one_row if is_plain else None
        if short and short.alpha == self.alpha and short.learn(X, y, self.coef_, self.intercept_):
            return self
        rows = training_partition(self, X, y, sample_weight, reset=False)
        self._learn(rows)
        if is_plain and rows.n_rows == 1:
            stream.one_row = OneRow(stream.table, rows, self.classes_, len(self.coef_), self._kind(), self.alpha)
        return self

    @all_or_nothing
    def _first_batch(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        self.classes_ = stream_classes(self, classes)
        rows = training_partition(self, X, y, sample_weight)
        self._loss, self._stream = self.loss, Stream.empty(rows.n_columns)
        n_outputs = n_outputs_for(self.classes_)
        self.coef_, self.intercept_ = np.zeros((n_outputs, rows.n_columns), order="F"), np.zeros(n_outputs)
        return self._learn(rows)

    def _learn(self, rows: Partition) -> Self:
        rows = stream_labels(rows, self.classes_, self.class_weight)
        if not (self.coef_.flags.writeable and self.intercept_.flags.writeable):  # loaded as memory maps
            self.coef_, self.intercept_ = self.coef_.copy(), self.intercept_.copy()
        self._stream.learn(rows, self._kind(), self.alpha, self.coef_, self.intercept_)
        self.n_iter_ = 1
        return self

    def _kind(self) -> int:
        return SQUARED if self._loss == "squared" else BERNOULLI if len(self.classes_) == 2 else SOFTMAX

    @available_if(lambda self: getattr(self, "_loss", self.loss) == "logistic")
    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, in that order."""
        return self._predict(X, block_probabilities)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"loss": self._loss, "n_iter": self.n_iter_} | self._stream.to_file()

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self._loss, self.n_iter_ = saved.choice("loss", LOSSES), saved.count("n_iter")
        self._stream = Stream.from_file(saved, self.n_features_in_)
