"""The two proofs, and their checks. These use NumPy on the data as given, and know nothing of the solver."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from fastperc.data.rows import Partition

EPSILON = np.finfo(np.float64).eps
TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Separability:
    """Whether a hyperplane separates two classes, with the evidence. It prints as a sentence.

    Attributes
    ----------
    separable : True, False, or None for undecided
    coef, intercept
        If separable: `X @ coef + intercept` is positive on every row of the larger label, and negative on the others.
    row_weights, common_point
        If not: weights of at least 0 that sum to 1 within each class, and average each class to the same point.
    reason
        If undecided: why.
    """

    separable: bool | None
    coef: np.ndarray | None = None
    intercept: float | None = None
    row_weights: np.ndarray | None = None
    common_point: np.ndarray | None = None
    reason: str | None = None

    def __bool__(self) -> bool:
        if self.separable is None:
            raise ValueError(f"Separability is undecided, so neither true nor false: {self.reason}.")
        return self.separable

    def __repr__(self) -> str:
        if self.separable is None:
            return f"Undecided: {self.reason}."
        if self.row_weights is None:
            return "The classes are linearly separable: X @ coef + intercept has every row strictly on its side."
        rows = np.flatnonzero(self.row_weights).tolist()
        named = ", ".join(map(str, rows[:20])) + (f" and {len(rows) - 20} more" if len(rows) > 20 else "")
        return (
            f"The classes are not linearly separable: rows {named} conflict, since a weighted average of those in one "
            "class equals one of those in the other. Try a non-linear model, such as RpropClassifier or RBFClassifier."
        )


def hyperplane_proof(rows: Partition, signs: np.ndarray, coef: np.ndarray, intercept: float) -> Separability | None:
    """The proof, if each row of sign +1 or -1 is on its side by more than any order of summation could round away."""
    for start, stop in rows.spans(0, rows.n_rows):
        X, sides = rows.take(slice(start, stop)), signs[start:stop]
        margins = sides * (X @ coef + intercept)
        rounding = (np.count_nonzero(coef) + 2) * EPSILON * (abs(X) @ abs(coef) + abs(intercept))
        if not ((margins > rounding) | (sides == 0)).all():
            return None
    return Separability(True, coef=coef, intercept=float(intercept))


def overlap_proof(rows: Partition, signs: np.ndarray, support: np.ndarray, weights: np.ndarray) -> Separability | None:
    """The proof, if the weighted averages of the rows `support` of each sign meet.

    In each column they may differ by `TOLERANCE` times the mean distance of those rows from the point, plus what
    storing the rows in float64 has rounded.
    """
    positive = signs[support] > 0
    if positive.all() or not positive.any() or not (weights > 0).all():
        return None
    weights = weights / np.where(positive, weights[positive].sum(), weights[~positive].sum())
    columns, points = used_columns(rows.take(support))
    origin = points[weights.argmax()]
    offsets = points - origin  # exact where an offset is large, so it costs no precision
    one, other = weights[positive] @ offsets[positive], weights[~positive] @ offsets[~positive]
    allowed = TOLERANCE * (weights @ abs(offsets - one)) + EPSILON / 2 * (weights @ abs(points))
    if not (abs(one - other) <= allowed).all():
        return None
    row_weights, common_point = np.zeros(rows.n_rows), np.zeros(rows.n_columns)
    row_weights[support], common_point[columns] = weights, origin + (one + other) / 2
    return Separability(False, row_weights=row_weights, common_point=common_point)


def used_columns(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """The columns of some rows that may hold anything but zeros, and the rows in these as a dense array."""
    if not sparse.issparse(X):
        return np.arange(X.shape[1]), X
    columns = np.unique(X.indices)
    return columns, X[:, columns].toarray()
