"""Radial basis function networks: Gaussian bumps on learned centres, combined by least squares."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from fastperc.data.inputs import predict_rows, require_fit, training_partition
from fastperc.data.moments import measure
from fastperc.data.rows import Partition, for_kernels
from fastperc.data.scaler import Scaler
from fastperc.data.scoring import ClassifierMixin, RegressorMixin
from fastperc.data.targets import as_matrix, as_predicted, encode_labels, n_outputs_for, winning_labels
from fastperc.data.units import warn_of_far_targets
from fastperc.kernels.rows import Block
from fastperc.prototypes.base import in_weight_unit
from fastperc.prototypes.bumps import choose_width, output_fitter, pack_layers
from fastperc.prototypes.competition import train_units
from fastperc.prototypes.packing import Packed, packed
from fastperc.prototypes.seeding import seed_units
from fastperc.runtime.fitting import all_or_nothing, draw_seed
from fastperc.runtime.parameters import COUNT, ITERATIVE, NON_NEGATIVE, POSITIVE, one_of
from fastperc.runtime.progress import Progress
from fastperc.runtime.saved import Saved

AUTO_UNITS = 300
UNITS_PER_CLASS = 1.5  # so that no class that lies apart goes without one
SEEDING_ROWS = 4  # for each unit; bumps need only cover the rows, not find their clusters
AUTO_ALPHAS = np.logspace(1, -7, 17)
MAX_UNITS = 4000  # the solver holds several units x units matrices


def _outputs(
    block: Block, scaler: Scaler, packs: Packed, intercept: Any, finish: Callable[..., Any], *args: Any
) -> Any:
    X = for_kernels(scaler.shrink(block.X)) if scaler.pieces.size else block.X
    return finish(packs[X.dtype].scores(X, intercept), *args)


@dataclass(eq=False, repr=False)
class RBFNetwork(BaseEstimator):
    """See `RBFClassifier` for the parameters."""

    n_units: int | str = "auto"
    _: KW_ONLY
    width: float | str = "auto"
    alpha: float | str = "auto"
    standardize: bool = True
    max_iter: int = 5
    n_jobs: int | None = -1
    random_state: Any = None
    verbose: bool = False

    _parameter_constraints = {
        **ITERATIVE,
        "n_units": [*COUNT, *one_of("auto")],
        "width": [*POSITIVE, *one_of("auto")],
        "alpha": [*NON_NEGATIVE, *one_of("auto")],
        "standardize": ["boolean"],
    }

    def _fit(self, rows: Partition, n_outputs: int, auto_units: int = AUTO_UNITS) -> None:
        n_units = auto_units if isinstance(self.n_units, str) else self.n_units
        if n_units > MAX_UNITS:
            raise ValueError(f"n_units={n_units} is over the limit of {MAX_UNITS}.")
        seed, weight_unit = draw_seed(self.random_state), rows.mean_weight()
        rows = in_weight_unit(rows, weight_unit)
        self.scaler_ = Scaler.fit(rows, standardize=self.standardize).bare()
        rows, self.scale_ = self.scaler_.shrunk(rows), self.scaler_.scale.copy()
        units = seed_units(rows, n_units, self.scale_ if self.standardize else None, seed, SEEDING_ROWS)
        if units.n_units < n_units and self.n_units != "auto":
            raise ValueError(
                f"n_units={n_units} is more than the {units.n_units} distinct rows of X (n_samples={rows.n_rows})."
            )
        with Progress(self.verbose, self.max_iter, "move") as progress:
            train_units(rows, units, self.max_iter, seed, progress)
        self.prototypes_, self.n_iter_ = units.prototypes(), self.max_iter

        alphas = AUTO_ALPHAS if isinstance(self.alpha, str) else np.array([self.alpha / weight_unit])
        if isinstance(self.width, str):
            self.width_, ridge = choose_width(rows, self.prototypes_, self.scale_, n_outputs, alphas, seed)
        else:
            self.width_ = float(self.width)
            ridge = output_fitter(rows, self.prototypes_, self.scale_, n_outputs, alphas, self.width_)(self.width_)
        self.alpha_ = float(ridge.alpha * weight_unit if isinstance(self.alpha, str) else self.alpha)
        self.coef_, self.intercept_ = ridge.coef, ridge.intercept

    def _predict(self, X: Any, *finish: Any) -> np.ndarray:
        packs = packed(self, pack_layers, "prototypes_", "scale_", "width_", "coef_")
        effort = packs.effort * (2 + (32 + len(self.coef_)) / self.n_features_in_)
        return predict_rows(self, X, _outputs, (self.scaler_, packs, self.intercept_, *finish), effort)

    def _to_file(self) -> dict[str, Any]:
        hidden = {"prototypes": self.prototypes_, "scale": self.scale_, "width": self.width_, "n_iter": self.n_iter_}
        output = {"alpha": self.alpha_, "coef": self.coef_, "intercept": self.intercept_}
        return hidden | self.scaler_.to_file("scaler") | output

    def _from_file(self, saved: Saved) -> None:
        self.prototypes_, self.n_iter_ = saved.array("prototypes", (None, self.n_features_in_)), saved.count("n_iter")
        self.scale_ = saved.array("scale", (self.n_features_in_,))
        self.scaler_ = Scaler.from_file(saved, "scaler", self.n_features_in_, np.dtype(float))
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
        At most the number of distinct rows, and at most 4,000. "auto" is 300, or one and a half for each class if that
        is more, or fewer if the rows are.
    width : float or "auto"
        The standard deviation of the bumps, in rescaled columns. "auto" tries multiples of the centres' spacing.
    alpha : float or "auto"
        The penalty on the squared output weights. Both "auto" choose by generalised cross-validation.
    standardize : bool
        Measure distances on rescaled columns.
    max_iter : int
        The epochs of competitive learning.
    n_jobs, random_state, verbose

    Attributes
    ----------
    prototypes_ : array of shape (units, columns)
        The centres, in the units of X.
    scaler_, scale_, width_, alpha_
        Unit u gives `exp(-sum(((scaler_.shrink(x) - prototypes_[u]) * scale_)**2) / (2 * width_**2))`.
    coef_, intercept_
        The output layer; `coef_` is (outputs, units).
    classes_, n_iter_
    """

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Place the centres, then solve for the output weights."""
        rows, self.classes_ = encode_labels(training_partition(self, X, y, sample_weight))
        auto_units = min(max(AUTO_UNITS, int(UNITS_PER_CLASS * len(self.classes_))), MAX_UNITS)
        self._fit(rows, n_outputs_for(self.classes_), auto_units)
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


class RBFRegressor(RegressorMixin, RBFNetwork):
    """`RBFClassifier` for one or several numeric targets, with the same parameters and attributes."""

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Place the centres, then solve for the output weights."""
        rows = training_partition(self, X, y, sample_weight).derive(as_matrix)
        targets = rows.y * (rows.weights() > 0)[:, None]
        largest = abs(targets).max(axis=0)
        unit = np.where((largest > 1e100) | ((largest > 0) & (largest < 1e-100)), largest, 1)  # squares must fit
        rows = rows.with_targets(targets / unit, rows.weight)
        moments = measure(Partition(rows.y, weight=rows.weight))
        # An offset would drown the sums of squares, and the target in the smallest units would make all choices.
        mean, variance = moments.mean_and_variance()
        spread = np.sqrt(variance)
        self._fit(rows.with_targets((rows.y - mean) / np.where(spread > 0, spread, 1), rows.weight), mean.size)
        self.coef_, self.intercept_ = self.coef_ * (spread * unit)[:, None], (self.intercept_ * spread + mean) * unit
        packs = packed(self, pack_layers, "prototypes_", "scale_", "width_", "coef_")
        warn_of_far_targets(rows, lambda block: _outputs(block, self.scaler_, packs, self.intercept_, np.divide, unit))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The predicted targets: a vector for one output, else (rows, outputs)."""
        return self._predict(X, as_predicted)
