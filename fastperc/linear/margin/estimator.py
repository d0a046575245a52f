"""The hyperplane with the widest margin."""

import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastperc.data.inputs import training_partition
from fastperc.data.rows import Partition
from fastperc.data.targets import encode_labels
from fastperc.linear.design import Design
from fastperc.linear.margin.coordinates import by_coordinates, geometry_of
from fastperc.linear.margin.newton import by_newton
from fastperc.linear.margin.solution import Solution
from fastperc.linear.penalty import PenalisedClassifier, Problem
from fastperc.linear.separability.solver import decide
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.parameters import CLASS_WEIGHT, COUNT, N_JOBS, POSITIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved
from fastperc.runtime.scikit import Interval
from fastperc.runtime.threads import run_tasks

WIDE, TINY = 200, 2000  # beyond this many columns, or up to this many entries, coordinate ascent gets the first try
SMALL = 10_000  # entries of X, up to which precision costs next to nothing


@dataclass(eq=False, repr=False)
class MaxMarginClassifier(PenalisedClassifier):
    """The linear support vector machine, with the objective of `SVC(kernel="linear")`; one class against the rest.

    Parameters
    ----------
    C : float or "auto"
        The cost of a row inside the margin. `np.inf` is the hard margin: the hyperplane halfway along the shortest
        distance between the classes, or an error where they overlap. "auto" is a cost that depends on the units of
        neither the columns nor the sample weights.
    tol : float or "auto"
        Stop when the duality gap is this share of the objective. "auto" is 1e-4, or 1e-8 for small data and for the
        hard margin.
    max_iter : int
        The most Newton steps, or rounds of coordinate ascent, for each hyperplane.
    class_weight : dict, "balanced" or None
    n_jobs, verbose

    Attributes
    ----------
    coef_, intercept_, classes_
    C_, scale_
        The cost was `C_`, beside the weights of the columns `X * scale_`.
    margin_ : float, or an array by class for more than two
        The distance from the hyperplane to the edge of the margin, `1 / |coef_|`.
    support_ : array of int
        The rows that the hyperplanes rest on.
    n_iter_ : int
    """

    C: float | str = "auto"
    _: KW_ONLY
    tol: float | str = "auto"
    max_iter: int = 2000
    class_weight: Any = None
    n_jobs: int | None = -1
    verbose: bool = False

    _parameter_constraints = {
        "C": [Interval(Real, 0, np.inf, closed="right"), *one_of("auto")],
        "tol": [*POSITIVE, *one_of("auto")],
        "max_iter": COUNT,
        "class_weight": CLASS_WEIGHT,
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }
    _penalty_name = "C"

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find each hyperplane. Weights scale `C` row by row."""
        rows, self.classes_ = encode_labels(training_partition(self, X, y, sample_weight), self.class_weight)
        problem = Problem.of(rows, self.C == "auto")
        self.C_ = 1 / problem.penalty(self.C, "hinge") if isinstance(self.C, str) else float(self.C)
        is_cheap = rows.n_active() * problem.design.scale.size <= SMALL
        tol = self.tol if not isinstance(self.tol, str) else 1e-8 if is_cheap or np.inf == self.C_ else 1e-4
        solutions = self._solve(problem, tol)

        self._keep(problem, np.column_stack([solution.plane for solution in solutions]))
        with np.errstate(divide="ignore"):
            margins = 1 / np.linalg.norm(self.coef_[:, problem.kept], axis=1)
        self.margin_ = float(margins[0]) if len(margins) == 1 else margins
        self.support_ = np.flatnonzero(sum(solution.multipliers for solution in solutions) > 0)
        self.n_iter_ = max(solution.n_steps for solution in solutions)
        if not all(solution.gap <= tol for solution in solutions):
            message = f"The margin is not proven within tol={tol} of the best: raise max_iter, lower C or rescale X."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _solve(self, problem: Problem[Partition], tol: float) -> list[Solution]:
        design, rows, is_hard = problem.design, problem.design.rows, np.inf == self.C_
        positives = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        if is_hard:
            for positive in positives:
                self._require_separable(problem, positive)
        weight, C = rows.weights() / problem.unit_weight, self.C_ * problem.unit_weight
        suits_ascent = min(rows.n_columns, 2 * rows.n_active()) > WIDE or rows.n_active() * rows.n_columns <= TINY
        geometry = geometry_of(design) if suits_ascent and rows.direct and not is_hard else None

        def solve(number: int) -> Solution:
            signs, limits = (rows.y == positives[number]) * 2.0 - 1, (tol, self.max_iter, progress)
            tried = [] if geometry is None else [by_coordinates(design, geometry, signs, C * weight, *limits)]
            if not tried or tried[0].gap > tol:
                tried.append(by_newton(design, signs, weight, C, *limits))
            solution = min(tried, key=lambda either: either.gap)
            return self._hardened(design, signs, solution, positives[number]) if is_hard else solution

        with Progress(self.verbose, self.max_iter * len(positives), "gap") as progress:
            return run_tasks(solve, len(positives), self.n_jobs)

    def _require_separable(self, problem: Problem[Partition], positive: int) -> None:
        verdict = decide(problem.design.rows, positive, problem.moments)
        if verdict.separable is False:
            label = self.classes_.tolist()[positive]
            raise ValueError(f"Class {label!r} has no hard margin: use a finite C. {verdict}")

    def _hardened(self, design: Design[Partition], signs: np.ndarray, solution: Solution, positive: int) -> Solution:
        """With the nearest row exactly on the edge of the margin."""
        least = (signs * design.scores(solution.plane))[design.rows.weights() > 0].min()
        if least <= 0:
            label = self.classes_.tolist()[positive]
            raise ValueError(f"No hard margin was found for class {label!r}: use a finite C, or rescale X.")
        return solution._replace(plane=solution.plane / least)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"margin": self.margin_, "support": self.support_, "n_iter": self.n_iter_}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.margin_, self.support_ = saved.value("margin", float | np.ndarray), saved.value("support", np.ndarray)
        self.n_iter_ = saved.count("n_iter")
