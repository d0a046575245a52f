"""The least-squares hyperplane."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastperc.data.inputs import training_rows
from fastperc.data.targets import encode_labels, n_outputs_for
from fastperc.kernels.losses import SQUARED
from fastperc.linear.descent import minimise
from fastperc.linear.design import Design
from fastperc.linear.normal_equations import solve_directly
from fastperc.linear.penalty import PENALTY, PenalisedClassifier, Problem
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.parameters import CLASS_WEIGHT, N_JOBS, NON_NEGATIVE
from fastperc.runtime.progress import Progress

MAX_STEPS = 20_000


@dataclass(eq=False, repr=False)
class LeastSquaresClassifier(PenalisedClassifier):
    """Regression on targets of +1 and -1, one class against the rest: the solution of `RidgeClassifier`.

    Parameters
    ----------
    alpha : float or "auto"
        The penalty on the squared weights, in the units of X. The intercept is free. "auto" is a penalty that depends
        on the units of neither the columns nor the sample weights.
    tol : float
        Where a closed form would be slow, or outliers would round it off:
        the share of the objective that may be left to gain.
    class_weight : dict, "balanced" or None
    n_jobs : int or None

    Attributes
    ----------
    coef_, intercept_, classes_
    alpha_, scale_
        The penalty was `alpha_` on the weights of the columns `X * scale_`.
    """

    alpha: float | str = "auto"
    _: KW_ONLY
    tol: float = 1e-6
    class_weight: Any = None
    n_jobs: int | None = -1

    _parameter_constraints = {"alpha": PENALTY, "tol": NON_NEGATIVE, "class_weight": CLASS_WEIGHT, "n_jobs": N_JOBS}

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Sum the products of the columns, or of the rows if those are fewer, and solve."""
        rows, self.classes_ = encode_labels(training_rows(self, X, y, sample_weight), self.class_weight)
        problem, n_outputs = Problem.of(rows, self.alpha == "auto"), n_outputs_for(self.classes_)
        self.alpha_ = problem.penalty(self.alpha, "squared")
        planes = solve_directly(problem.design, n_outputs, self.alpha_)
        self._keep(problem, self._descend(problem.design, n_outputs) if planes is None else planes)
        return self

    def _descend(self, design: Design, n_outputs: int) -> np.ndarray:
        silent = Progress(False, MAX_STEPS, "loss")
        point, n_steps = minimise(design, SQUARED, n_outputs, self.alpha_, self.tol, MAX_STEPS, silent)
        if n_steps == MAX_STEPS:
            warnings.warn("Least squares did not converge: raise alpha or tol.", ConvergenceWarning, stacklevel=4)
        return point.planes
