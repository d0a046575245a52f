"""A log transform that takes zeros and negative numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from fastperc.data.frames import Columns, piece_rows, pieces
from fastperc.data.inputs import require_fit
from fastperc.data.rows import for_kernels
from fastperc.encoding.base import Encoder
from fastperc.encoding.columns import Numbers
from fastperc.encoding.files import reading_from_file, reading_to_file, scale_from_file, scale_to_file
from fastperc.encoding.inputs import to_range
from fastperc.encoding.min_max import MinMax
from fastperc.encoding.plans import LogPlan
from fastperc.encoding.reading import Table
from fastperc.kernels.encoding.log_scale import log_shares, log_values
from fastperc.kernels.simd.memory import padded
from fastperc.runtime.fitting import all_or_nothing
from fastperc.runtime.saved import Saved


@dataclass(eq=False, repr=False)
class LogScaler(Encoder):
    """Scale each column into `feature_range` by its logarithm, keeping zeros and negative numbers in order.

    The map is linear between zero and a knee, the 5th percentile of the column's non-zero magnitudes, and logarithmic
    beyond, so it does not depend on the unit of measurement. Missing values come out as NaN. The result is
    float32 for a float32 array, and otherwise float64.

    Parameters
    ----------
    feature_range : (float, float), default=(0, 1)
        Where the least and the greatest training value go. Values beyond those land beyond it.

    Attributes
    ----------
    scales_ : list of MinMax
        The bounds and the knee of each column.
    units_ : list of str
        Whether each column held numbers, dates or durations.
    feature_range_ : (float, float)
    record_encoder_ : callable
        From one dict or 1-D row to its 1-D inputs, in microseconds. Immutable, picklable and safe among threads.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only when X is a frame or holds dicts.
    """

    feature_range: tuple[float, float] = (0, 1)

    _parameter_constraints = {"feature_range": [tuple, list]}

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the bounds and the knee of each column of X. `y` is ignored."""
        table = self._open(X)
        self._keep_plans([_plan(table.column(position).fit_numbers()) for position in range(self.n_features_in_)])
        return self

    def _keep_plans(self, plans: list[LogPlan]) -> None:
        self._plans, self.scales_, self.units_ = plans, [plan.scale for plan in plans], [plan.unit for plan in plans]
        self._table = _scale_table(self.scales_)
        self._keep(plans, np.float64)

    def _encode(self, table: Table, X: Any) -> np.ndarray:
        scaled = np.empty((table.n_rows, self.n_features_in_))
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and set(self.units_) == {"numbers"}
        if not (is_plain and _map_rows(log_shares, X, self._table, scaled)):
            # Reading a column also names its infinity.
            plans = enumerate(self._plans)
            columns = [table.column(position).as_numbers(plan.notation).floats(plan.unit) for position, plan in plans]
            _map_rows(log_shares, Columns(columns), self._table, scaled)
        is_single = isinstance(X, np.ndarray) and X.dtype == np.float32
        return to_range(scaled, self.feature_range_).astype(np.float32 if is_single else np.float64, copy=False)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The values that `transform` takes to X, as float64."""
        require_fit(self)
        shares = check_array(X, dtype=np.float64, ensure_all_finite=False)
        if shares.shape[1] != self.n_features_in_:
            raise ValueError(f"X has {shares.shape[1]} features, but LogScaler is expecting {self.n_features_in_}.")
        (low, high), values = self.feature_range_, np.empty(shares.shape)
        shares = shares if (low, high) == (0, 1) else (shares - low) / (high - low)
        if not _map_rows(log_values, shares, self._table, values):
            raise ValueError("Input X contains infinity.")
        return values

    def _to_file(self) -> dict[str, Any]:
        return self._file_entries([scale_to_file(plan.scale) | reading_to_file(plan) for plan in self._plans])

    def _from_file(self, saved: Saved) -> None:
        columns = self._open_file(saved)
        plans = [LogPlan(scale_from_file(entry), *reading_from_file(entry)) for entry in columns]
        if any(plan.scale.knee is None for plan in plans):
            raise ValueError("each scale of a LogScaler should have a knee")
        self._keep_plans(plans)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _plan(column: Numbers) -> LogPlan:
    if not (values := column.present()).size:
        raise ValueError(f"Column {column.name!r} holds only missing values.")
    return LogPlan(MinMax.fit(values, log=True), column.unit, column.notation)


def _map_rows(kernel: Any, X: np.ndarray | Columns, table: np.ndarray, results: np.ndarray) -> bool:
    """Piece by piece, so that rows stay in cache once turned or converted. Returns whether none is infinite."""
    return all(
        kernel(for_kernels(piece_rows(X, piece).ravel().astype(np.float64, copy=False)), table, results[piece].ravel())
        for piece in pieces(X)
    )


def _scale_table(scales: list[MinMax]) -> np.ndarray:
    """As the kernels take it. They bend the bounds too, which then land on exactly 0 and 1."""
    table = np.tile([[scale.knee for scale in scales], [0.0] * len(scales), [1.0] * len(scales)], padded(1, np.float64))
    ends = np.array([[scale.low for scale in scales], [scale.high for scale in scales]])
    log_shares(for_kernels(ends.ravel()), table, ends.ravel())
    start, stop = ends
    table.reshape(3, -1, len(scales))[1:] = [start], [np.where(stop > start, stop - start, 1)]
    return table
