"""What y means to a network for classes, or for sets of labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import entr, expit, log_expit, log_softmax, logit
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from fastperc.data import scoring
from fastperc.data.inputs import require_fit
from fastperc.data.rows import Partition, Rows
from fastperc.data.targets import (
    as_matrix,
    check_same_classes,
    class_factors,
    class_totals,
    encode_labels,
    n_outputs_for,
    n_target_columns,
    number_labels,
    stream_classes,
    stream_labels,
    weigh_classes,
)
from fastperc.kernels.rows import Block
from fastperc.network.estimators.base import Mixin, Targets
from fastperc.network.estimators.batch import takes_batches
from fastperc.network.losses import Bernoulli, Labels, Softmax
from fastperc.network.model import Model
from fastperc.network.training.checkpoint import Checkpoint
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.saved import Saved

TWO_CLASSES, CLASSES, LABELS = Bernoulli(), Softmax(), Labels()


def _indicators(partition: Partition, n_labels: int) -> Partition:
    y = partition.y
    if y.shape[1:] != (n_labels,) or not any(((y == off) | (y == 1)).all() for off in (0, -1)):
        raise ValueError(f"y must be one column of classes, or a column of 0 and 1 for each of {n_labels} labels.")
    return as_matrix(partition.with_targets(y == 1, partition.weight))


def _log_probabilities(model: Model, block: Block) -> np.ndarray:
    outputs = model.outputs(block)
    if model.loss.link == "logistic":
        return log_expit(outputs)
    return log_softmax(outputs, axis=1) if outputs.shape[1] > 1 else log_expit(outputs * [-1, 1])


@dataclass(eq=False, repr=False, kw_only=True)
class ClassNetwork(ClassifierMixin, Mixin):
    """Cross-entropy, for a column of classes or a matrix of 0 and 1 with a column for each label."""

    class_weight: Any = None

    score, _score = scoring.ClassifierMixin.score, scoring.ClassifierMixin._score

    @property
    def _multilabel(self) -> bool:
        return self._model.loss.link == "logistic"

    def _learn_targets(self, rows: Rows, earlier: Checkpoint | None, streaming: bool) -> Targets:
        n_columns = n_target_columns(rows)
        if earlier and self._multilabel != (n_columns > 1):
            raise ValueError("Training cannot go on with another kind of y: classes one time, labels the other.")
        if n_columns > 1:
            if self.class_weight is not None:
                raise ValueError("class_weight needs one class a row: with several labels, use sample_weight.")
            self._set_classes(np.arange(n_columns), earlier)
            labelled = rows.derive(_indicators, n_columns)
            shares = np.sum(labelled.each(lambda part: part.weights() @ part.y), axis=0) / labelled.total_weight()
            biases = np.zeros(n_columns) if streaming else logit(shares.clip(1e-6, 1 - 1e-6))
            return Targets(labelled, lambda others: others.derive(_indicators, n_columns), LABELS, biases)
        if streaming:
            rows, classes, factors = stream_labels(rows, self.classes_, self.class_weight), self.classes_, None
        else:
            rows, classes = self._numbered(rows)
            self._set_classes(classes, earlier)
            factors = class_factors(rows, classes, self.class_weight)
        rows, loss = weigh_classes(rows, factors), TWO_CLASSES if len(classes) == 2 else CLASSES

        def encode(others: Rows) -> Rows:
            return weigh_classes(number_labels(others, classes), factors)

        if streaming:  # one batch says little about the shares of the classes
            return Targets(rows, encode, loss, np.zeros(n_outputs_for(classes)))
        totals = class_totals(rows, len(classes))
        shares = (totals / totals.sum()).clip(1e-6, 1 - 1e-6)
        biases = logit(shares[1:]) if len(classes) == 2 else np.log(shares * len(classes))
        # Cross-entropy goes on falling long after the last label has changed. What is small depends on the classes:
        # where one is rare, the loss of always guessing the other is small already.
        return Targets(rows, encode, loss, biases, None, 0.25 * min(1.0, float(entr(shares).sum())))

    def _numbered(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        return encode_labels(rows, may_be_one=True)

    def _review(self, targets: Targets) -> None:
        pass

    def _set_classes(self, classes: np.ndarray, earlier: Checkpoint | None) -> None:
        if earlier:
            check_same_classes(classes, self.classes_)
        self.classes_: np.ndarray = classes

    @available_if(takes_batches)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Learn from each of these rows once. The first call needs all the `classes` that will ever come."""
        if "classes_" in self.__dict__ and classes is not None:
            stream_classes(self, classes)
        return self if self._follows(X, y, sample_weight) else self._learn_labels(X, y, sample_weight, classes)

    @all_or_nothing
    def _learn_labels(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        self.classes_ = stream_classes(self, classes)
        return self._learn_batch(X, y, sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, in that order."""
        require_fit(self)
        if self._multilabel:
            return self._predict(X, lambda model, block: expit(model.outputs(block)))
        return self._predict(X, Model.probabilities)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`, which stays finite where that rounds to 0."""
        return self._predict(X, _log_probabilities)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row, or its labels as 0 and 1."""
        require_fit(self)
        if self._multilabel:
            return self._predict(X, lambda model, block: (model.outputs(block) > 0).astype(int))
        return self._predict(X, lambda model, block, classes: classes[model.winners(block)], self.classes_)

    def _to_file(self) -> dict[str, Any]:
        return super()._to_file() | {"classes": self.classes_}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        self.classes_ = saved.classes()
        n_outputs = len(self.classes_) if self._multilabel else n_outputs_for(self.classes_)
        if self._model.layout.n_outputs != n_outputs or not isinstance(self._model.loss, Softmax):
            raise ValueError("classes does not fit the output layer")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
