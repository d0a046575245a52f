"""The hyperplane with the widest margin."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastperc.linear.base import LinearClassifier
from fastperc.linear.design import Design
from fastperc.linear.margin.newton import Solution, widest_margin
from fastperc.linear.separability.solver import decide
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.inputs import training_partition
from fastperc.runtime.moments import Moments, measure
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, N_JOBS, POSITIVE
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import Partition
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import Interval
from fastperc.runtime.targets import encode_labels


class MaxMarginClassifier(LinearClassifier):
    """The linear support vector machine, with the objective of `SVC(kernel="linear")`; one class against the rest.

    Parameters
    ----------
    C : float
        The cost of a row inside the margin. `np.inf` is the hard margin: the hyperplane halfway along the shortest
        distance between the classes, or an error where they overlap.
    tol : float
        Stop when the objective is proven to be within this share of the optimum.
    max_iter : int
        The most Newton steps for each hyperplane.
    class_weight : dict, "balanced" or None
    n_jobs, verbose

    Attributes
    ----------
    coef_, intercept_, classes_
    margin_ : float, or an array by class for more than two
        The distance from the hyperplane to the edge of the margin, `1 / |coef_|`.
    support_ : array of int
        The rows that the hyperplanes rest on.
    n_iter_ : int
    """

    _parameter_constraints = {
        "C": [Interval(Real, 0, np.inf, closed="right")],
        "tol": POSITIVE,
        "max_iter": COUNT,
        "class_weight": CLASS_WEIGHT,
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        C: float = 1.0,
        *,
        tol: float = 1e-8,
        max_iter: int = 2000,
        class_weight: Any = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find each hyperplane. Weights scale `C` row by row."""
        rows, self.classes_ = encode_labels(training_partition(self, X, y, sample_weight), self.class_weight)
        moments = measure(rows)
        design = Design.of(rows, moments)
        positives = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        with Progress(self.verbose, self.max_iter * len(positives), "gap") as progress:
            solutions = [self._solve(rows, moments, design, positive, progress) for positive in positives]

        self.coef_, self.intercept_ = design.uncentred(np.array([solution.plane for solution in solutions]))
        with np.errstate(divide="ignore"):
            margins = 1 / np.linalg.norm(self.coef_, axis=1)
        self.margin_ = float(margins[0]) if len(margins) == 1 else margins
        self.support_ = np.flatnonzero(sum(solution.multipliers for solution in solutions))
        self.n_iter_ = max(solution.n_steps for solution in solutions)
        if not all(solution.converged for solution in solutions):
            message = (
                f"The margin is not proven within tol={self.tol} of the best: raise max_iter, lower C or rescale X."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _solve(
        self, rows: Partition, moments: Moments, design: Design[Partition], positive: int, progress: Progress
    ) -> Solution:
        signs = np.where(rows.y == positive, 1.0, -1.0)
        if np.isfinite(self.C):
            return widest_margin(design, signs, self.C, self.tol, self.max_iter, progress)
        label, verdict = self.classes_.tolist()[positive], decide(rows, positive, moments)
        if verdict.separable is False:
            raise ValueError(f"Class {label!r} has no hard margin: use a finite C. {verdict}")
        solution = widest_margin(design, signs, self.C, self.tol, self.max_iter, progress)
        least = (signs * design.scores(solution.plane))[rows.weights() > 0].min()
        if least <= 0:
            raise ValueError(f"No hard margin was found for class {label!r}: use a finite C, or rescale X. {verdict}")
        return solution._replace(plane=solution.plane / least)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"margin": self.margin_, "support": self.support_, "n_iter": self.n_iter_}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.margin_, self.support_ = saved.value("margin", float | np.ndarray), saved.value("support", np.ndarray)
        self.n_iter_ = saved.count("n_iter")
