"""Encoding y: class labels as numbers from 0, anything else as a float64 matrix."""

from datetime import date
from functools import reduce
from itertools import count
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from fastperc.data.checks import as_floats, writable
from fastperc.data.rows import Partition, Rows, SomeRows
from fastperc.runtime.pieces import each_piece, sum_pieces


def _distinct(labels: np.ndarray) -> np.ndarray:
    if labels.dtype == object:
        return _distinct_objects(set(labels.tolist()))
    ordered = np.sort(labels)
    distinct = np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
    if distinct.dtype.kind in "fmM" and not np.isfinite(distinct).all():
        raise ValueError("Input y contains NaN, NaT or infinity.")
    if distinct.dtype.kind == "f" and (distinct % 1).any():
        raise ValueError("Unknown label type: continuous. y must hold classes; for numbers, use a regressor.")
    return distinct


def _distinct_objects(found: set) -> np.ndarray:
    numbers = np.array(list(found)) if all(isinstance(label, Real | np.bool_) for label in found) else None
    if numbers is not None and numbers.size and numbers.dtype != object:
        return _distinct(numbers)
    # pandas.NA refuses to be compared, and is known by name because pandas may not be installed.
    if any(label is None or type(label).__name__ == "NAType" or label != label for label in found):
        raise ValueError("Input y contains missing values (NaN or None).")
    try:
        return np.fromiter(sorted(found), object)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in found})
        raise ValueError(f"Unknown label type: y mixes {kinds}, which cannot be put in order.") from None


def _flat(partition: Partition) -> Partition:
    if partition.y.ndim == 1:
        return partition
    return partition.with_targets(column_or_1d(partition.y, warn=True), partition.weight)


def _classes_in(partition: Partition) -> np.ndarray:
    def of(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return _distinct(y[weight > 0] if weight.size else y)

    return _union(each_piece(of, (partition.y, partition.weight), partition.n_jobs))


def _union(found: list[np.ndarray]) -> np.ndarray:
    return found[0] if len(found) == 1 else _distinct(np.concatenate(found))


def check_classes(labels: Any) -> np.ndarray:
    """The sorted classes among `labels`, of which there must be two or more."""
    classes = _distinct(column_or_1d(labels) if type(labels) is not np.ndarray or labels.ndim != 1 else labels)
    if len(classes) < 2:
        raise ValueError(f"Training needs at least two classes, but y has only one class: {classes.tolist()}.")
    return classes


def _numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The position of each label in `classes`, or -1."""
    if (labels.size <= 8 and labels.dtype.kind not in "mM") or labels.dtype == object or classes.dtype == object:
        position = dict(zip(classes.tolist(), count()))
        return np.array([position.get(label, -1) for label in labels.tolist()], np.int32)
    if len(classes) <= 16:
        numbers = np.full(labels.size, -1, np.int8)
        for number, label in enumerate(classes):
            numbers += (labels == label).view(np.int8) * np.int8(number + 1)
        return numbers
    are_numbered = labels.dtype.kind == classes.dtype.kind == "i" and int(classes[-1]) - int(classes[0]) < len(classes)
    nearest = labels - np.int64(classes[0]) if are_numbered else np.searchsorted(classes[:-1], labels)
    nearest = nearest.clip(0, len(classes) - 1)
    return np.where(classes[nearest] == labels, nearest, -1)


def _fill_numbers(labels: np.ndarray, numbers: np.ndarray, classes: np.ndarray) -> int:
    """Returns the least."""
    numbers[:] = _numbers(labels, classes)
    return numbers[numbers.argmin()]


def _numbered(partition: Partition, classes: np.ndarray) -> Partition:
    partition = _flat(partition)
    y, weight = partition.y, partition.weight
    numbers = np.empty(len(y), np.int32)
    if min(each_piece(_fill_numbers, (y, numbers), partition.n_jobs, classes)) < 0:
        unknown = (numbers < 0) & (partition.weights() > 0)
        if unknown.any():
            raise ValueError(f"y has labels {_distinct(y[unknown]).tolist()} outside the classes {classes.tolist()}.")
        numbers[numbers < 0] = 0
    return partition.with_targets(numbers, weight)


def _totals_in(partition: Partition, n_classes: int) -> np.ndarray:
    def of(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.bincount(y, weight if weight.size else None, n_classes)

    return sum_pieces(of, (partition.y, partition.weight), partition.n_jobs)


def class_totals(rows: Rows, n_classes: int) -> np.ndarray:
    """The weight of each class, for numbered labels."""
    return reduce(np.add, rows.each(_totals_in, n_classes))


def _reweighted(partition: Partition, factors: np.ndarray) -> Partition:
    return partition.with_targets(partition.y, partition.weights() * factors[partition.y])


def encode_labels(rows: SomeRows, class_weight: Any = None, may_be_one: bool = False) -> tuple[SomeRows, np.ndarray]:
    """Rows whose y is int32 positions in the classes and whose weights include `class_weight`; and the classes.

    The classes are those of the rows of positive weight. If that `may_be_one`, as in a bootstrap sample of a rare
    class, they are then those of all rows.
    """
    rows = rows.derive(_flat)
    classes = _union(rows.each(_classes_in))
    if may_be_one and classes.size == 1:
        classes = _union(rows.each(lambda partition: _distinct(partition.y)))
    classes = check_classes(classes)
    rows = number_labels(rows, classes)
    return weigh_classes(rows, class_factors(rows, classes, class_weight)), classes


def with_more_classes(rows: SomeRows, known: np.ndarray) -> tuple[SomeRows, np.ndarray]:
    """`encode_labels` for the `known` classes and any others among the rows."""
    found = _union(rows.derive(_flat).each(_classes_in))
    are_alike = found.dtype.kind == known.dtype.kind
    classes = _distinct(np.concatenate([known, found], dtype=None if are_alike else object))
    return number_labels(rows, classes), classes


def number_labels(rows: SomeRows, classes: np.ndarray) -> SomeRows:
    """Rows whose y is int32 positions in `classes`."""
    return rows.derive(_numbered, classes)


def _comparable(label: Any) -> Any:
    """The libraries have four types for a date, which do not all equal or hash like each other."""
    is_naive_date = isinstance(label, np.datetime64 | date) and getattr(label, "tzinfo", None) is None
    return np.datetime64(label, "us").item() if is_naive_date else label


def _listed_factors(classes: np.ndarray, class_weight: dict[Any, float]) -> np.ndarray:
    labels, given = list(map(_comparable, classes)), {_comparable(key): factor for key, factor in class_weight.items()}
    # A fold may lack a class that is listed, and a class that is not listed weighs 1. Both at once suggest a typo.
    if given.keys() - labels and (unlisted := [label not in given for label in labels]).count(True):
        raise ValueError(
            f"The classes, {classes[unlisted].tolist()}, are not in class_weight, whose keys are {list(class_weight)}."
        )
    return np.array([given.get(label, 1) for label in labels], np.float64)


def class_factors(rows: Rows, classes: np.ndarray, class_weight: Any) -> np.ndarray | None:
    """`class_weight` as an array, for rows with numbered labels."""
    if class_weight is None:
        return None
    if class_weight == "balanced":
        totals = class_totals(rows, len(classes))
        factors = totals.sum() / (len(classes) * np.where(totals > 0, totals, totals.sum()))
    else:
        factors = _listed_factors(classes, class_weight)
    if not (np.isfinite(factors).all() and (factors >= 0).all() and np.count_nonzero(factors) >= 2):
        raise ValueError("class_weight must be finite and at least 0, and positive for two classes or more.")
    return factors


def weigh_classes(rows: SomeRows, factors: np.ndarray | None) -> SomeRows:
    if factors is None:
        return rows
    rows = rows.derive(_reweighted, factors)
    if not rows.n_active():
        raise ValueError("class_weight leaves none of these rows a positive weight.")
    return rows


def check_same_classes(classes: np.ndarray, before: np.ndarray) -> None:
    if classes.tolist() != before.tolist():
        raise ValueError(f"Training cannot go on with other classes: {before.tolist()} then, {classes.tolist()} now.")


def stream_classes(estimator: Any, classes: Any) -> np.ndarray:
    """Those of a call to `partial_fit`. The first call must name them, and later ones may name the same."""
    known = vars(estimator).get("classes_")
    if known is None:
        if classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        return check_classes(classes)
    if classes is not None and np.asarray(classes).tolist() != known.tolist():
        check_same_classes(check_classes(classes), known)
    return known


def stream_labels(rows: SomeRows, classes: np.ndarray, class_weight: Any) -> SomeRows:
    """`encode_labels` for a batch of a stream with these classes."""
    if class_weight == "balanced":
        raise ValueError('class_weight="balanced" needs all rows at once: use fit, or give the weights.')
    rows = number_labels(rows, classes)
    return weigh_classes(rows, class_factors(rows, classes, class_weight))


def only_label(y: Any, numbers: dict[Any, int]) -> int:
    """The number of the label in a plain y of one row, or -1 for any other y."""
    try:
        (label,) = y.tolist() if type(y) is np.ndarray and y.size == 1 else y if type(y) is list else []
        return numbers[label]
    except (ValueError, KeyError, TypeError):
        return -1


def labels_match(y: Any, predicted: np.ndarray) -> np.ndarray:
    """For each row, whether its label is the one predicted."""
    y = np.asarray(y)
    y = y if y.ndim == 1 else column_or_1d(y)
    if len(y) != len(predicted):
        raise ValueError(f"Found input variables with inconsistent numbers of samples: {[len(y), len(predicted)]}")
    label = _union(each_piece(_distinct, (y,), 1))[0]
    if any(isinstance(label, kind) != isinstance(predicted[0], kind) for kind in (str, bytes, np.datetime64 | date)):
        raise ValueError(f"Mix of label input types: y has {label!r}, but the classes are like {predicted[0]!r}.")
    if {y.dtype.kind, predicted.dtype.kind} == {"M", "O"}:
        return y.astype("datetime64[us]") == predicted.astype("datetime64[us]")
    return y == predicted


def as_matrix(partition: Partition) -> Partition:
    """Rows whose y is a finite float64 matrix with a column for each output."""
    if partition.y.dtype.kind in "mM":
        raise TypeError("y holds dates or durations. Pass numbers in a unit of your choice, such as days.")
    y = as_floats(partition.y, "y")
    return partition.with_targets(writable(y.reshape(len(y), -1)), partition.weight)


def as_predicted(outputs: np.ndarray) -> np.ndarray:
    """Undo `as_matrix`: a single output is a vector."""
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs


def n_target_columns(rows: Rows) -> int:
    return rows.each(lambda partition: partition.y[0].size if partition.y.ndim > 1 else 1)[0]


def n_outputs_for(classes: np.ndarray) -> int:
    """Two classes share one output, which is positive for the second."""
    return 1 if len(classes) == 2 else len(classes)


def winning_labels(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    return classes[(scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(1)]
