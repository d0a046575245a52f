"""What the models with a penalty on their weights share: the meaning of "auto", and the problem that they solve."""

from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from fastperc.data.moments import Moments, measure
from fastperc.data.rows import Partition, Rows, SomeRows
from fastperc.linear.base import LinearClassifier
from fastperc.linear.design import Design
from fastperc.linear.outliers import shrunk_moments
from fastperc.runtime.parameters import NON_NEGATIVE, one_of
from fastperc.runtime.saved import Saved

PENALTY = [*NON_NEGATIVE, *one_of("auto")]
# "auto", as a share of a rescaled row's mean squared length. Squared error also punishes scores that are too right.
STRENGTHS = {"squared": 1.0, "logistic": 1 / 30, "hinge": 1 / 20}
MOST_REPEATS = 4


def _least_weight(partition: Partition) -> float:
    return partition.weight.min(initial=np.inf, where=partition.weight > 0) if partition.weight.size else 1.0


def unit_weight(rows: Rows) -> float:
    """The weight that counts as one row: the least, so that small whole numbers mean repeats, unless that is far
    below the mean."""
    return float(max(min(rows.each(_least_weight)), rows.mean_weight() / MOST_REPEATS))


def without_empty_columns(rows: SomeRows) -> tuple[SomeRows, Any]:
    """The rows, and an index for the columns that they keep. Hashed text leaves most columns empty."""
    if not (isinstance(rows, Partition) and rows.is_sparse):
        return rows, slice(None)
    X = rows.X
    indices, used = X.indices[: X.indptr[-1]], np.zeros(rows.n_columns, bool)
    used[indices] = True
    columns = np.flatnonzero(used)
    if not 0 < columns.size < 0.8 * rows.n_columns:
        return rows, slice(None)
    position = np.empty(rows.n_columns, indices.dtype)
    position[columns] = np.arange(columns.size)
    indices = position.take(indices)
    indices.setflags(write=False)
    X = X._replace(indices=indices, shape=(rows.n_rows, columns.size))
    narrow: Any = Partition(X, rows.y, rows.weight, rows.n_jobs)
    return narrow, columns


@dataclass(frozen=True)
class Problem(Generic[SomeRows]):
    """The design of the columns `kept`."""

    design: Design[SomeRows]
    moments: Moments
    shrunk: Moments  # once wide gaps are shrunk, so that an outlier does not set its column's penalty
    kept: Any
    unit_weight: float  # for "auto"

    @classmethod
    def of(cls, rows: SomeRows, automatic: bool) -> "Problem[SomeRows]":
        """If `automatic`, columns are rescaled."""
        narrow, kept = without_empty_columns(rows)
        moments = measure(narrow)
        shrunk, _ = shrunk_moments(narrow, moments)
        design = Design.of(narrow, moments, shrunk.unit_scale(np.dtype(float)) if automatic else 1.0, shrunk)
        return cls(design, moments, shrunk, kept, unit_weight(rows))

    def penalty(self, alpha: Any, loss: str) -> float:
        """`alpha` itself, unless it is "auto"."""
        if not isinstance(alpha, str):
            return float(alpha)
        return float(self.unit_weight * STRENGTHS[loss] * (self.design.mean_length or 1))


def _widened(values: np.ndarray, kept: Any, n_columns: int) -> np.ndarray:
    """`values` (..., kept columns) among zeros for the other columns."""
    if isinstance(kept, slice):
        return values
    wide = np.zeros((*values.shape[:-1], n_columns), order="F")
    wide[..., kept] = values
    return wide


class PenalisedClassifier(LinearClassifier):
    """The penalty is on `coef_ / scale_`, the weights of the columns `X * scale_`."""

    _penalty_name = "alpha"
    _scale: tuple[np.ndarray, Any]  # of the columns that were kept, and an index for those

    def _keep(self, problem: Problem, planes: np.ndarray) -> None:
        coef, self.intercept_ = problem.design.hyperplanes(planes)
        self.coef_ = _widened(coef, problem.kept, self.n_features_in_)
        self._scale = (problem.design.scale, problem.kept)

    @property
    def scale_(self) -> np.ndarray:
        """The factor of each column; 0 for a constant one."""
        return _widened(*self._scale, self.n_features_in_)

    def _to_file(self) -> dict[str, Any]:
        if not hasattr(self, "_scale"):  # a stream has no one penalty
            return super()._to_file()
        return super()._to_file() | {"scale": self.scale_, self._penalty_name: getattr(self, self._penalty_name + "_")}

    def _from_file(self, saved: Saved) -> None:
        super()._from_file(saved)
        if "scale" in saved:
            self._scale = saved.array("scale", (self.n_features_in_,)), slice(None)
            setattr(self, self._penalty_name + "_", saved.value(self._penalty_name, float))
