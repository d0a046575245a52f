"""The Rprop network for classes and for sets of labels."""

from typing import Any

import numpy as np
from scipy.special import entr, expit
from sklearn.base import ClassifierMixin

from fastperc.kernels.losses import BERNOULLI, SOFTMAX
from fastperc.network.base import RpropNetwork, Targets
from fastperc.runtime.inputs import require_fit
from fastperc.runtime.parameters import CLASS_WEIGHT
from fastperc.runtime.rows import Partition, Rows
from fastperc.runtime.saved import Saved
from fastperc.runtime.targets import (
    as_matrix,
    check_same_classes,
    class_factors,
    class_totals,
    encode_labels,
    n_outputs_for,
    n_target_columns,
    number_labels,
    probabilities,
    weigh_classes,
    winning_labels,
)


def _indicators(partition: Partition, n_labels: int) -> Partition:
    y = partition.y
    if y.shape[1:] != (n_labels,) or not ((y == 0) | (y == 1)).all():
        raise ValueError(f"y must be one column of classes, or a column of 0 and 1 for each of {n_labels} labels.")
    return as_matrix(partition)


class RpropClassifier(ClassifierMixin, RpropNetwork):
    """A multilayer perceptron with cross-entropy loss, trained on all rows at once with Rprop.

    y is a column of classes, or a matrix of 0 and 1 with a column for each label.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
        The units of each hidden layer; `()` is none.
    activation : {"relu", "tanh", "logistic"}
    alpha : float or "auto"
        Weight decay: `alpha / 2` times the squared weights is added to the loss summed over the rows.
        "auto" is 1, or less for under 100 rows or sample weights that average under 1.
    variant : {"rprop+", "rprop-", "irprop+", "irprop-"}
        See `Rprop`.
    step_init : float
        Each weight's first step.
    max_iter : int
        The most epochs. An epoch is one pass over the rows and one step.
    early_stopping : bool
        Hold out `validation_fraction` of the rows, watch their loss, and return the weights where it was lowest.
    validation_fraction : float
    n_iter_no_change : int or None
        Stop after this many epochs in which the watched loss has not fallen by the share `tol`. None never does.
    tol : float
    standardize : bool
        Rescale the inputs inside the model. `coefs_` apply to X as given either way.
    class_weight : dict, "balanced" or None
    warm_start : bool
        Let `fit` go on from the previous one, with its scaling and step sizes.
    n_jobs, random_state, verbose
        As in scikit-learn. `n_jobs` never changes the result.

    Attributes
    ----------
    coefs_, intercepts_ : lists of float64 arrays
        By layer, as in scikit-learn. Two classes have one logistic output.
    classes_
    loss_ : float
        The mean loss of the returned weights on the training rows, without the decay.
    n_iter_, best_iter_ : int
        The epochs run, and the one whose weights were returned.
    stop_reason_ : {"converged", "early_stopping", "max_iter"}
    history_ : structured array of shape (n_iter_,)
        `loss` and `validation_loss` after each epoch; the latter is NaN without validation rows.
    """

    _parameter_constraints = {**RpropNetwork._parameter_constraints, "class_weight": CLASS_WEIGHT}
    classes_: np.ndarray
    _multilabel: bool

    def __init__(
        self,
        hidden_layer_sizes: Any = (64,),
        activation: str = "relu",
        *,
        alpha: float | str = "auto",
        variant: str = "rprop+",
        step_init: float = 0.01,
        max_iter: int = 1000,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = 20,
        tol: float = 0.01,
        standardize: bool = True,
        class_weight: Any = None,
        warm_start: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            hidden_layer_sizes,
            activation,
            alpha=alpha,
            variant=variant,
            step_init=step_init,
            max_iter=max_iter,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            n_iter_no_change=n_iter_no_change,
            tol=tol,
            standardize=standardize,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight

    def _learn_targets(self, rows: Rows, resume: bool) -> Targets:
        n_columns = n_target_columns(rows)
        multilabel = n_columns > 1
        if multilabel:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one class a row: with several labels, use sample_weight.")
            rows, classes, factors = rows.derive(_indicators, n_columns), np.arange(n_columns), None
        else:
            rows, classes = encode_labels(rows)
            factors = class_factors(rows, classes, self.class_weight)
        if resume:
            check_same_classes(classes, self.classes_)
            if multilabel != self._multilabel:
                raise ValueError("Training cannot go on with another kind of y: classes one time, labels the other.")
        self.classes_, self._multilabel = classes, multilabel

        def encode(others: Rows) -> Rows:
            if multilabel:
                return others.derive(_indicators, n_columns)
            return weigh_classes(number_labels(others, classes), factors)

        n_outputs = n_columns if multilabel else n_outputs_for(classes)
        return Targets(weigh_classes(rows, factors), encode, np.zeros(n_outputs), np.ones(n_outputs))

    def _loss(self) -> int:
        return BERNOULLI if self._multilabel or len(self.classes_) == 2 else SOFTMAX

    def _floor(self, rows: Rows) -> float:
        # Cross-entropy goes on falling long after the last label has changed. What is small depends on the classes:
        # where one is rare, the loss of always guessing the other is small already.
        if self._multilabel:
            return super()._floor(rows)
        totals = class_totals(rows, len(self.classes_))
        return 0.25 * min(1.0, float(entr(totals / totals.sum()).sum()))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, in that order."""
        require_fit(self)
        return self._predict(X, expit if self._multilabel else probabilities)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row, or its labels as 0 and 1."""
        require_fit(self)
        if self._multilabel:
            return self._predict(X, lambda outputs: (outputs > 0).astype(int))
        return self._predict(X, winning_labels, self.classes_)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"classes": self.classes_, "multilabel": self._multilabel}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.classes_, self._multilabel = saved.classes(), saved.value("multilabel", bool)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
