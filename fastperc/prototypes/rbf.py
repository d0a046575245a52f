"""Radial basis function networks: Gaussian bumps on learned centres, combined by least squares."""

from collections.abc import Callable
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin

from fastperc.kernels.rows import Block
from fastperc.linear.base import UNCENTRED, block_scores
from fastperc.linear.design import split
from fastperc.linear.normal_equations import block_gram, cross_validate, solve_gram
from fastperc.prototypes.competition import seed_units, train_units
from fastperc.prototypes.units import Units
from fastperc.runtime.classifier import ClassifierMixin
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.inputs import predict_rows, require_fit, training_partition
from fastperc.runtime.moments import measure
from fastperc.runtime.parameters import COUNT, ITERATIVE, NON_NEGATIVE, POSITIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import NO_ROWS, NO_WEIGHT, Partition, for_kernels
from fastperc.runtime.saved import Saved
from fastperc.runtime.targets import as_matrix, as_predicted, encode_labels, n_outputs_for, winning_labels
from fastperc.runtime.threads import add

AUTO_UNITS = 300
AUTO_WIDTHS = np.array([0.5, 1, 2, 4])  # times the spacing of the centres
AUTO_ALPHAS = np.logspace(1, -7, 17)
MAX_UNITS = 4000  # the solver holds several units x units matrices


def _bumps(block: Block, units: Units, width: float) -> Block:
    """The hidden layer's values, as the rows of a linear problem."""
    exponents = units.squares(block)
    exponents *= -0.5 / width**2
    return block._replace(X=for_kernels(np.exp(np.maximum(exponents, -100, out=exponents), out=exponents)))


def _gram(block: Block, units: Units, width: float, n_outputs: int) -> np.ndarray:
    return reduce(add, (block_gram(_bumps(piece, units, width), UNCENTRED, n_outputs) for piece in units.pieces(block)))


def _spacing(units: Units, prototypes: np.ndarray) -> float:
    """The median distance from a centre to its second nearest fellow."""
    squares = units.squares(Block(for_kernels(prototypes), NO_ROWS, NO_WEIGHT))
    return float(np.sqrt(np.median(np.sort(squares, axis=1)[:, min(2, units.n_units - 1)]))) or 1.0


class RBFNetwork(BaseEstimator):
    """See `RBFClassifier` for the parameters."""

    _parameter_constraints = {
        **ITERATIVE,
        "n_units": [*COUNT, *one_of("auto")],
        "width": [*POSITIVE, *one_of("auto")],
        "alpha": [*NON_NEGATIVE, *one_of("auto")],
        "standardize": ["boolean"],
    }

    def __init__(
        self,
        n_units: int | str = "auto",
        *,
        width: float | str = "auto",
        alpha: float | str = "auto",
        standardize: bool = True,
        max_iter: int = 5,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_units = n_units
        self.width = width
        self.alpha = alpha
        self.standardize = standardize
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit(self, rows: Partition, n_outputs: int) -> None:
        n_units = AUTO_UNITS if isinstance(self.n_units, str) else self.n_units
        if n_units > MAX_UNITS:
            raise ValueError(f"n_units={n_units} is over the limit of {MAX_UNITS}.")
        moments, seed = measure(rows), draw_seed(self.random_state)
        self.scale_ = moments.unit_scale(rows.dtype) if self.standardize else np.ones(rows.n_columns)
        units = seed_units(rows, n_units, self.n_units != "auto", self.scale_, seed)
        with Progress(self.verbose, self.max_iter, "move") as progress:
            train_units(rows, units, self.max_iter, seed, progress)
        self.prototypes_, self.n_iter_ = units.prototypes(), self.max_iter
        self._fit_outputs(rows, n_outputs)

    def _fit_outputs(self, rows: Partition, n_outputs: int) -> None:
        """One pass for each width that is tried; all alphas are judged from its Gram matrix."""
        units = Units(self.prototypes_, np.float64, self.scale_)
        widths = AUTO_WIDTHS * _spacing(units, self.prototypes_) if isinstance(self.width, str) else [self.width]
        alphas = AUTO_ALPHAS * rows.mean_weight() if isinstance(self.alpha, str) else np.array([self.alpha])
        effort = units.effort + units.n_units**2 / (20 * rows.n_columns)

        def trial(width: float) -> tuple[float, float, float, np.ndarray]:
            gram = rows.sum(_gram, units, width, n_outputs, effort=effort, result_size=units.n_units**2)
            errors = cross_validate(gram, units.n_units, rows.n_active(), alphas)
            return errors.min(), float(width), float(alphas[errors.argmin()]), gram

        _, self.width_, self.alpha_, gram = min(map(trial, widths), key=lambda outcome: outcome[0])
        self.coef_, self.intercept_ = split(solve_gram(gram, units.n_units, self.alpha_))

    def _predict(self, X: Any, finish: Callable[..., np.ndarray], *args: Any) -> np.ndarray:
        require_fit(self)
        units, width, planes = (
            Units(self.prototypes_, np.float64, self.scale_),
            self.width_,
            (self.coef_, self.intercept_),
        )

        def task(block: Block) -> np.ndarray:
            scores = [block_scores(_bumps(piece, units, width), *planes) for piece in units.pieces(block)]
            return finish(np.vstack(scores), *args)

        return predict_rows(self, X, task, effort=units.effort + 10 * units.n_units / units.n_columns)

    def _to_file(self) -> dict[str, Any]:
        hidden = {"prototypes": self.prototypes_, "scale": self.scale_, "width": self.width_, "n_iter": self.n_iter_}
        return hidden | {"alpha": self.alpha_, "coef": self.coef_, "intercept": self.intercept_}

    def _from_file(self, saved: Saved) -> None:
        self.prototypes_, self.n_iter_ = saved.array("prototypes", (None, self.n_features_in_)), saved.count("n_iter")
        self.scale_ = saved.array("scale", (self.n_features_in_,))
        self.width_, self.alpha_ = saved.value("width", float), saved.value("alpha", float)
        self.coef_ = saved.array("coef", (None, len(self.prototypes_)))
        self.intercept_ = saved.array("intercept", self.coef_.shape[:1])
        if not (0 < self.width_ < np.inf and self.coef_.size):
            raise ValueError("width should be positive, and coef not empty")


class RBFClassifier(ClassifierMixin, RBFNetwork):
    """A layer of Gaussian bumps on centres from competitive learning, and least squares on targets of +1 and -1.

    Parameters
    ----------
    n_units : int or "auto"
        At most the number of distinct rows, and at most 4,000. "auto" is 300, or fewer if the rows are.
    width : float or "auto"
        The standard deviation of the bumps, in rescaled columns. "auto" tries four multiples of the centres' spacing.
    alpha : float or "auto"
        The penalty on the squared output weights. Both "auto" choose by generalised cross-validation.
    standardize : bool
        Measure distances on rescaled columns.
    max_iter : int
        The epochs of competitive learning. Sample weights do not enter it, except that it ignores rows of weight zero.
    n_jobs, random_state, verbose

    Attributes
    ----------
    prototypes_ : array of shape (units, columns)
        The centres, in the units of X.
    scale_, width_, alpha_
        Unit u gives `exp(-sum(((x - prototypes_[u]) * scale_)**2) / (2 * width_**2))`.
    coef_, intercept_
        The output layer; `coef_` is (outputs, units).
    classes_, n_iter_
    """

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Place the centres, then solve for the output weights."""
        rows, self.classes_ = encode_labels(training_partition(self, X, y, sample_weight))
        self._fit(rows, n_outputs_for(self.classes_))
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Each class's output; for two classes a vector, positive for `classes_[1]`."""
        return self._predict(X, as_predicted)

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        require_fit(self)
        return self._predict(X, winning_labels, self.classes_)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"classes": self.classes_}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.classes_ = saved.classes()
        if len(self.coef_) != n_outputs_for(self.classes_):
            raise ValueError("coef does not fit classes")


class RBFRegressor(MultiOutputMixin, RegressorMixin, RBFNetwork):
    """`RBFClassifier` for one or several numeric targets, with the same parameters and attributes."""

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Place the centres, then solve for the output weights."""
        rows = training_partition(self, X, y, sample_weight).derive(as_matrix)
        mean = np.average(rows.y, axis=0, weights=rows.weights())  # an offset would drown the sums of squares
        self._fit(rows.with_targets(rows.y - mean, rows.weight), mean.size)
        self.intercept_ += mean
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets: a vector for one output, else (rows, outputs)."""
        return self._predict(X, as_predicted)
