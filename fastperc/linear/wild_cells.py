"""The optimum of a logistic loss in the units of X, where some cells are wild.

A wild cell is a wall that the planes must stay on one side of. It bends the loss long after its row has ceased to
count, so a descent sees nothing to gain along that column, even where the optimum lies far from the wall. A cell that
is merely far out is nearly the same wall, and one from which a precise descent gets away.
"""

import numpy as np

from fastperc.data.moments import measure
from fastperc.data.rows import Partition, for_kernels
from fastperc.linear.descent import Point, minimise
from fastperc.linear.design import Design
from fastperc.runtime.progress import Progress

FAR, PRECISE = 1e5, 1e-13  # in standard deviations, and the `tol` that sees past such a cell
MOST_COPIED = 1 << 26  # entries of dense X; beyond, wild rows are weighted down, which frees all columns or none


def _clipped(partition: Partition, reach: np.ndarray) -> Partition:
    X = partition.X
    if partition.is_sparse:
        X = X._replace(data=for_kernels(X.data.clip(-reach[X.indices], reach[X.indices])))
    else:
        X = np.clip(X, -reach, reach)
    return Partition(X, partition.y, partition.weight, partition.n_jobs)


def past_wild_cells(
    point: Point, design: Design, loss: int, n_outputs: int, alpha: float, tol: float, max_iter: int
) -> Point:
    """The `point` at which `minimise` stopped, or a lower one that wild cells hid from it."""
    hidden_bend = design.squares[:-1] * tol * point.loss  # the most that rows of negligible loss can lend a column
    if hidden_bend.max() < alpha:
        return point
    rows, moments = design.rows, measure(design.rows)
    mean, variance = moments.mean_and_variance()
    usual = variance * design.total_weight
    if not ((design.squares[:-1] > 2 * usual) & (hidden_bend > 0.01 * usual + alpha)).any():
        return point
    if rows.is_sparse or rows.n_rows * rows.n_columns <= MOST_COPIED:
        rows = design.rows.derive(_clipped, abs(mean) + FAR * np.sqrt(variance))
        moments = measure(rows)
    milder = Design.of(rows, moments)
    found, _ = minimise(milder, loss, n_outputs, alpha, PRECISE, max_iter, Progress(False, max_iter, "loss"))
    planes = found.planes
    planes[-1] += (design.mean - milder.mean) @ planes[:-1]
    value, _ = design.objective(planes, loss, alpha)
    return Point(planes, value, found.promise) if value < point.loss else point
