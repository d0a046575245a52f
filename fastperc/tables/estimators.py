"""The networks for raw tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastperc.data.inputs import require_fit
from fastperc.data.rows import Rows
from fastperc.data.scoring import r2
from fastperc.data.targets import encode_labels, winning_labels, with_more_classes
from fastperc.network.estimators.classifier import ClassNetwork
from fastperc.network.estimators.regressor import LOSS_PARAMETERS, NumberNetwork
from fastperc.network.files import named_arrays, read_arrays
from fastperc.network.losses import Poisson
from fastperc.network.model import Model
from fastperc.runtime.parameters import CLASS_WEIGHT
from fastperc.runtime.saved import Saved
from fastperc.tables.base import HeldOut, TableNetwork
from fastperc.tables.calibration import N_QUANTILES, Intervals, sharpening
from fastperc.tables.members import Training


@dataclass(eq=False, repr=False)
class TableClassifier(ClassNetwork, TableNetwork):
    """A few small networks that classify the rows of a raw table, with numbers, categories, dates, text and gaps.

    X is whatever `TableEncoder` takes. y is a column of classes, or a matrix of 0 and 1 with a column for each label.

    Parameters
    ----------
    overrides : dict or None
        As for `TableEncoder`. "onehot" reads a column as categories, "linear" as plain numbers, and "words" as text.
    n_members : int or "auto"
        The networks whose outputs are averaged. "auto" is 4, or one for each split of `cv`.
    hidden_layer_sizes : int or sequence of int
    max_iter : int or "auto"
        The most epochs of a member. "auto" plans the steps by the number of rows.
    cv : int, splitter, list of splits or None
        The splits that choose the number of steps, as in scikit-learn; the members then train on all rows. With None,
        each holds out another eighth for good.
    class_weight : dict, "balanced" or None
    warm_start : bool
        Let `fit` go on from the previous one. New categories and classes are added by name.
    n_jobs, random_state, verbose
        As in scikit-learn. `n_jobs` never changes the result.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
    held_out_score_ : float
        The accuracy of the members on the rows that they held out; together they do a little better. It is NaN under
        30 rows, of which none is held out.
    feature_importances_ : array of shape (columns,)
        The mean size of each column's part in `explain`, as a share of all.
    baseline_ : float or array
        The mean output on the training rows, from which `explain` starts.
    n_members_, n_iter_ : int
        The second is the most epochs that a member kept.
    """

    _parameter_constraints = TableNetwork._parameter_constraints | {"class_weight": CLASS_WEIGHT}

    def _numbered(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        return with_more_classes(rows, self.classes_) if "classes_" in vars(self) else encode_labels(rows)

    def _calibrate(self, held_out: HeldOut | None, training: Training) -> None:
        self.held_out_score_ = np.nan
        if held_out:
            y, weight, outputs = held_out.rows.y, held_out.rows.weights(), held_out.outputs
            if y.ndim == 2:
                is_right = ((outputs > 0) == y).all(axis=1)
            else:
                is_right = winning_labels(outputs, np.arange(len(self.classes_))) == y
            self.held_out_score_, factor = float(np.average(is_right, weights=weight)), sharpening(outputs, y, weight)
            for parameters in self._model.members:
                for arrays in self._model.layout.views(parameters):
                    arrays[-1] *= factor


@dataclass(eq=False, repr=False)
class TableRegressor(NumberNetwork, TableNetwork):
    """A few small networks that predict one or several numbers from the rows of a raw table.

    Parameters and attributes are those of `TableClassifier`, less the classes, with the losses of `MLPRegressor`.
    `held_out_score_` is R².
    """

    _parameter_constraints = TableNetwork._parameter_constraints | LOSS_PARAMETERS

    def _calibrate(self, held_out: HeldOut | None, training: Training) -> None:
        self.held_out_score_ = np.nan
        self._intervals: Intervals | None = None
        if held_out:
            rows, member = held_out.rows, self._model.with_parameters(self._model.parameters)
            self.held_out_score_ = r2(rows.y, held_out.outputs, rows.weights())
            errors = rows.with_targets(rows.y - held_out.outputs, rows.weight)
            self._intervals = Intervals.fit(training, member, errors, held_out.grouping)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """(rows, 2), or (rows, targets, 2): the ends between which that share of targets lie. Widths follow the row."""
        require_fit(self)
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must lie between 0 and 1, not {coverage!r}.")
        if self._intervals is None:
            raise ValueError("Intervals come from held-out rows, and this model had too few rows to hold any out.")
        ends = self._predict(X, self._intervals.around, coverage)
        return ends[:, 0] if ends.shape[1] == 1 else ends

    def _to_file(self) -> dict[str, Any]:
        if self._intervals is None:
            return super()._to_file()
        widths = self._intervals.widths
        units = {"widths.mean": widths.rescaling.mean, "widths.spread": widths.rescaling.spread}
        arrays = named_arrays(widths.layout, widths.parameters, "widths.")
        return super()._to_file() | units | arrays | {"quantiles": self._intervals.quantiles}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self._intervals, layout = None, self._model.layout
        if "quantiles" in saved:
            mean, spread = (saved.array(f"widths.{name}", (layout.n_outputs,)) for name in ("mean", "spread"))
            rescaling = replace(self._model.rescaling, mean=mean, spread=spread)
            widths = Model(layout, rescaling, Poisson(), read_arrays(saved, layout, "widths.")[None])
            self._intervals = Intervals(widths, saved.array("quantiles", (N_QUANTILES, layout.n_outputs)))
