"""Moving a perceptron's weights between units: to a new scaling of the columns, and out to those of X."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.moments import NEARLY_FULL

SETTLED = 100  # non-zero entries after which a column's scale is more than a first guess
LEAP = 4  # a spread that grows this many times at once is a new column, in which updates could not move the old weight


class Units(NamedTuple):
    """The scaling of the columns, the moments that it comes from, and the weights that depend on it."""

    moments: np.ndarray  # (3, columns + 1)
    rounding: float  # see `Moments`
    centre: np.ndarray  # (width,)
    scale: np.ndarray  # (width,)
    weights: np.ndarray  # (outputs, width)
    lag: np.ndarray  # (outputs, width)


@inlined
def rescale_column(units: Units, column: int, settled: bool) -> None:
    """Set a column's centre and scale from its moments, and adapt its weights and lag.

    A column that is seldom zero is standardised. Any other is divided by the root mean square of its non-zero
    entries. If it is `settled`, its part in every score stays as it is, so that new rows do not undo what was
    learned; if not, its weight on rescaled rows does.
    """
    moments, rounding, centre, scale, weights, lag = units
    count, mean = moments[0, column], moments[1, column]
    if not count:
        return
    square, density = moments[2, column] / count, count / moments[0, -1]
    if density >= NEARLY_FULL:
        mean, square = density * mean, density * (square + (1 - density) * mean * mean)
    else:
        mean, square = 0.0, square + mean * mean
    least_square = max(1e-60 if scale.itemsize == 4 else 1e-300, rounding * mean * rounding * mean)
    old_centre, old_scale = np.float64(centre[column]), np.float64(scale[column])
    centre[column] = mean
    scale[column] = 1 / np.sqrt(square) if square > least_square else 0.0
    settled &= not 0 < scale[column] * LEAP < old_scale
    if settled and centre[column] != old_centre:
        for output in range(len(weights)):
            weights[output, -1] += weights[output, column] * (centre[column] - old_centre)
            lag[output, -1] += lag[output, column] * (centre[column] - old_centre)
    elif not settled and old_scale and scale[column] != old_scale:
        ratio = scale[column] / old_scale
        for output in range(len(weights)):
            weights[output, column] *= ratio
            lag[output, column] *= ratio


@kernel
def rescale(units: Any, settled: np.ndarray) -> None:
    """`rescale_column` for all columns. `units` comes as a plain tuple, and `settled` is boolean (columns,)."""
    for column in range(settled.size):
        rescale_column(Units(*units), column, settled[column])


@kernel
def export(
    weights: np.ndarray, lag: np.ndarray, centre: np.ndarray, clocks: Any, columns: Any, coef: Any, intercept: Any
) -> bool:
    """Write `weights` (outputs, width) for uncentred rows, averaged over the picks in `clocks` unless those are 0.

    `clocks` has one entry, or one for each output. Of `coef` (columns, outputs), only `columns[0]` are written, and
    any out of range skipped. `columns[1]` lists the centred columns. Returns whether all that was written is finite.
    """
    (wanted, centred), shares = columns, intercept  # until the thresholds take their place
    for output in range(shares.size):
        clock = clocks[min(output, clocks.size - 1)]
        shares[output] = 1 / clock if clock else 0.0
    finite = True
    for column in wanted:
        for output in range(shares.size if 0 <= column < len(coef) else 0):
            value = coef[column, output] = weights[output, column] - shares[output] * lag[output, column]
            finite &= value - value == 0
    for output in range(shares.size):
        threshold = weights[output, -1] - shares[output] * lag[output, -1]
        for column in centred:
            threshold -= (weights[output, column] - shares[output] * lag[output, column]) * centre[column]
        intercept[output] = threshold
        finite &= threshold - threshold == 0
    return finite
