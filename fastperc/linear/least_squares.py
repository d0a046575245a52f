"""The least-squares hyperplane."""

from typing import Any, Self

from fastperc.linear.base import LinearClassifier
from fastperc.linear.normal_equations import least_squares
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.inputs import training_rows
from fastperc.runtime.parameters import CLASS_WEIGHT, N_JOBS, NON_NEGATIVE
from fastperc.runtime.targets import encode_labels, n_outputs_for


class LeastSquaresClassifier(LinearClassifier):
    """Regression on targets of +1 and -1, one class against the rest: the solution of `RidgeClassifier`.

    Parameters
    ----------
    alpha : float
        The penalty on the squared weights, in the units of X. The intercept is free.
    class_weight : dict, "balanced" or None
    n_jobs : int or None

    Attributes
    ----------
    coef_, intercept_, classes_
    """

    _parameter_constraints = {"alpha": NON_NEGATIVE, "class_weight": CLASS_WEIGHT, "n_jobs": N_JOBS}

    def __init__(self, alpha: float = 1.0, *, class_weight: Any = None, n_jobs: int | None = -1) -> None:
        self.alpha = alpha
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sum the moments of X in one pass, and solve."""
        rows, self.classes_ = encode_labels(training_rows(self, X, y, sample_weight), self.class_weight)
        self.coef_, self.intercept_ = least_squares(rows, n_outputs_for(self.classes_), self.alpha)
        return self
