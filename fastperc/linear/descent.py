"""A quasi-Newton descent: L-BFGS on top of a metric that is measured anew whenever that has become worth its cost."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastperc.data.moments import measure
from fastperc.data.rows import Partition, joined
from fastperc.kernels.linear.quasi_newton import inner, remove_known, restore_known
from fastperc.kernels.losses import BERNOULLI, SOFTMAX, SQUARED
from fastperc.linear.curvature import NARROW, Metric, diagonal_metric, metric_at, passes_per_metric, sampled_metric
from fastperc.linear.design import Design
from fastperc.runtime.progress import Progress

NEGLIGIBLE = 1e-9  # of the first loss: without a penalty, that of separable classes falls for ever
ROWS_PER_WEIGHT, SAMPLE_ENTRIES = 100, 1 << 22  # of a sample that gives a head start
FLATTENING = 0.3  # the rows' bend falls faster than the loss, as most come to lie where it is flat


class Point(NamedTuple):
    planes: np.ndarray
    loss: float  # summed over the rows, with the penalty
    promise: float  # the share of that loss which the next step is expected to remove


class _Memory:
    """The latest moves, and how each changed the slope."""

    def __init__(self, size: int) -> None:
        n_pairs = 10 if size < 5000 else 5 if size < 500_000 else 2  # beyond the caches, pairs cost more than they tell
        self.moves, self.changes = np.empty((2, n_pairs, size))
        self.bends, self.order = np.empty(n_pairs), np.empty(0, np.intp)

    def add(self, move: np.ndarray, change: np.ndarray) -> None:
        bend = inner(move.ravel(), change.ravel())
        if bend > 0:
            pair = (self.order[0] + 1) % len(self.bends) if self.order.size else 0
            self.moves[pair], self.changes[pair], self.bends[pair] = move.ravel(), change.ravel(), bend
            self.order = np.append(pair, self.order[: len(self.bends) - 1])

    def step(self, slope: np.ndarray, metric: Metric) -> np.ndarray:
        """The inverse Hessian, as far as it is known, times `slope`."""
        if not self.order.size:
            return metric(slope[None])[0]
        pairs, shares, newest = (self.moves, self.changes, self.bends, self.order), self.bends.copy(), self.order[0]
        slopes = np.array([slope, self.changes[newest].reshape(slope.shape)])
        remove_known(*pairs, slopes[0].ravel(), shares)
        step, probe = metric(slopes)
        if (expected := inner(self.changes[newest], probe.ravel())) > 0:  # it underflows once the loss has vanished
            step *= self.bends[newest] / expected
        restore_known(*pairs, step.ravel(), shares)
        return step


def _head_start(design: Design, loss: int, n_outputs: int, alpha: float) -> tuple[Point, np.ndarray, Metric] | None:
    """For very many rows: the optimum of a sample, with its slope on all rows, and the sample's metric there.

    None unless the sample proves to be like the whole, which one of rare columns or classes is not.
    """
    rows, n_sampled = design.rows, ROWS_PER_WEIGHT * design.squares.size * n_outputs
    if rows.n_columns > NARROW or 8 * n_sampled > rows.n_active() or n_sampled * rows.n_columns > SAMPLE_ENTRIES:
        return None
    sample = design.on(joined(rows.each(Partition.thinned, n_sampled / rows.n_active())))
    squares = measure(sample.rows).mean_and_variance()[1] * design.scale**2 * design.total_weight
    if (abs(squares - design.squares[:-1]) > design.squares[:-1] / 2).any():
        return None
    for point in islice(descend(sample, loss, n_outputs, alpha), 100):
        if point.promise < 1e-4:
            break
    value, slope = design.objective(point.planes, loss, alpha)
    if not abs(value - point.loss) < 0.1 * value:
        return None
    return point._replace(loss=value), slope, metric_at(sample, point.planes, alpha, loss, whole=n_outputs == 1)


def descend(design: Design, loss: int, n_outputs: int, alpha: float) -> Iterator[Point]:
    """Step by step toward the planes that minimise the summed `loss` plus `alpha / 2 * |weights|**2`.

    It goes on for as long as the caller wants, or until rounding leaves no way down.
    """
    at = partial(design.objective, loss=loss, alpha=alpha)
    bend = {SOFTMAX: 1 / n_outputs, BERNOULLI: 1 / 4}.get(loss, 1)  # of every row's loss, at zero
    is_narrow = design.rows.n_columns <= NARROW
    if start := _head_start(design, loss, n_outputs, alpha):
        (planes, value, _), slope, metric = start
    else:
        planes = np.zeros((design.squares.size, n_outputs))
        (value, slope), metric = at(planes), (sampled_metric if is_narrow else diagonal_metric)(design, alpha, bend)
    first, memory = value, _Memory(planes.size)
    patience = passes_per_metric(design, 1 if loss == SQUARED else n_outputs)
    n_passes, promise, flatten_below = 0, 1.0, 0.0 if is_narrow else first  # only a diagonal metric is flattened
    while True:
        if n_passes >= patience + (4 if promise < 1e-4 else 0):  # near the end, a few more steps may do
            metric, n_passes, flatten_below = metric_at(design, planes, alpha, loss), 0, 0.0
            if is_narrow and n_outputs == 1:  # Newton's step needs no help from older ones
                memory = _Memory(planes.size)
            patience = np.inf if loss == SQUARED else 1.2 * patience
        elif value < flatten_below:
            metric, flatten_below = diagonal_metric(design, alpha, bend * FLATTENING * value / first), 0.6 * value
        step = memory.step(slope, metric)
        fall = inner(step.ravel(), slope.ravel())
        promise = abs(fall) / 2 / (value + NEGLIGIBLE * first)
        yield Point(planes, value, promise)
        while True:
            if not fall > 1e-15 * value:
                return
            n_passes += 1
            moved = planes - step
            new_value, new_slope = at(moved)
            if new_value <= value - 1e-4 * fall:
                break
            shrink = max(0.1, fall / (2 * (new_value - value + fall)))  # to the bottom of a parabola
            step, fall = step * shrink, fall * shrink
        memory.add(step, slope - new_slope)
        planes, value, slope = moved, new_value, new_slope


def minimise(
    design: Design, loss: int, n_outputs: int, alpha: float, tol: float, max_iter: int, progress: Progress
) -> tuple[Point, int]:
    """Descend to a point that promises less than `tol`. Returns it and the count of steps."""
    # The curvature of an outlier's row fades slowly, and until then it hides what its column has to gain.
    losses, tol = [], tol / design.inflation
    for n_steps, point in enumerate(descend(design, loss, n_outputs, alpha)):
        progress.advance(min(n_steps, 1), point.loss / design.total_weight)
        losses.append(point.loss)
        # A long descent has met directions that the metric misjudges, so its last steps must bear the promise out.
        gain = losses[n_steps - n_steps // 10] - point.loss
        is_borne_out = n_steps > 0 and gain <= 20 * tol * (point.loss + NEGLIGIBLE * losses[0])
        if n_steps == max_iter or (point.promise <= tol and is_borne_out):
            break
    return point, n_steps
