"""Spreads that outliers do not inflate, for models whose hyperplane stays on X as it is given."""

import numpy as np

from fastperc.data.gaps import WIDEST, by_column, mapped
from fastperc.data.moments import Moments
from fastperc.data.rows import Partition, Rows, SomeRows
from fastperc.data.scaler import Scaler
from fastperc.kernels.rows import Block

# In standard deviations. The mean is this near one end if a third of a column lies far beyond the other, and a normal
# column has no cell that far out.
NEAR_END, FAR_END = 0.7, 6


def _may_be_squeezed(rows: Rows, moments: Moments) -> bool:
    """The extremes clear most data: no bulk lies against one end, and no cell holds a quarter of a column's squares."""
    assert moments.extremes is not None
    (mean, scale), density, n_rows = moments.mean_and_scale(np.dtype(float)), moments.density, rows.n_active()
    below, above = (mean - moments.extremes[0]) * scale, (moments.extremes[1] - mean) * scale
    near, far = np.minimum(below, above), np.maximum(below, above)
    is_lopsided = (near < NEAR_END * density) | (far > np.maximum(FAR_END, np.sqrt(density * n_rows) / 2))
    return bool((is_lopsided & (scale > 0)).any())


def shrunk_moments(rows: Rows, moments: Moments) -> tuple[Moments, Scaler | None]:
    """Those of the rows once their wide gaps are shrunk, and the scaler if there are any. `moments` are as measured.

    Fitting a scaler takes about as long as a linear fit, so that is left out where it would change little.
    """
    if _may_be_squeezed(rows, moments) and (scaler := Scaler.fit(rows)).pieces.size:
        assert scaler.moments is not None
        return scaler.moments, scaler
    return moments, None


def _block_excess(block: Block, scaler: Scaler) -> np.ndarray:
    """The length of what shrinking takes off each rescaled row."""
    rows, pieces = Partition(*block), by_column(scaler.pieces)
    cells = rows.matrix()[:, list(pieces)]
    excess = np.zeros(rows.n_rows)
    for column, values in zip(pieces, (cells.toarray() if rows.is_sparse else cells).T.astype(float), strict=True):
        excess = np.hypot(excess, (values - mapped(values, pieces[column])) * scaler.scale[column])
    return excess


def _with_bounded_steps(partition: Partition, scaler: Scaler) -> Partition:
    # Even shrunk, outliers can widen their column by this factor, which weakens the pull of its other rows as much.
    lengths = (1 + WIDEST) * partition.stack(_block_excess, scaler)
    return partition.with_targets(partition.y, partition.weights() / (1 + lengths))


def with_bounded_steps(rows: SomeRows, scaler: Scaler) -> SomeRows:
    """For the perceptron, whose solutions no positive factor on a row changes: outliers pull like ordinary rows."""
    return rows.derive(_with_bounded_steps, scaler)
