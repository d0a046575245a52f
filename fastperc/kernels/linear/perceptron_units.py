"""Moving a perceptron's weights between units: to a new scaling of the columns, and out to those of X."""

from typing import Any, NamedTuple

import numpy as np
from numba import uintp

from fastperc.kernels.data.moments import NEARLY_FULL
from fastperc.kernels.jit import kernel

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


@kernel
def rescale(units: Any, columns: np.ndarray, counts: np.ndarray, row_weight: float) -> None:
    """Set the centre and scale of `columns` from their moments, and adapt their weights and lag.

    A column that is seldom zero is standardised. Any other is divided by the root mean square of its non-zero
    entries. Where `counts` show it settled, its part in every score stays as it is, so that new rows do not undo what
    was learned; elsewhere its weight on rescaled rows does. `units` is the fields of `Units`, as a plain tuple.
    """
    moments, rounding, centre, scale, weights, lag = units
    least_square = 1e-60 if scale.itemsize == 4 else 1e-300
    for position in range(columns.size):
        column = uintp(columns[position])
        count, mean = moments[0, column], moments[1, column]
        square, density = moments[2, column] / count if count else 0.0, count / moments[0, -1]
        if density >= NEARLY_FULL:
            mean, square = density * mean, density * (square + (1 - density) * mean * mean)
        else:
            mean, square = 0.0, square + mean * mean
        old_centre, old_scale = np.float64(centre[column]), np.float64(scale[column])
        centre[column] = mean
        scale[column] = 1 / np.sqrt(square) if square > least_square + rounding * mean * rounding * mean else 0.0
        shift, ratio = centre[column] - old_centre, scale[column] / old_scale if old_scale else 1.0
        if counts[column] >= SETTLED * row_weight and not 0 < ratio * LEAP < 1:
            for output in range(weights.shape[0] if shift else 0):
                weights[output, -1] += weights[output, column] * shift
                lag[output, -1] += lag[output, column] * shift
        elif ratio != 1:
            for output in range(weights.shape[0]):
                weights[output, column] *= ratio
                lag[output, column] *= ratio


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
        clock = clocks[output % clocks.size]
        shares[output] = 1 / clock if clock else 0.0
    probe = 0.0
    for position in range(wanted.size):
        column = wanted[position]
        for output in range(shares.size if 0 <= column < coef.shape[0] else 0):
            value = coef[column, output] = weights[output, column] - shares[output] * lag[output, column]
            probe += value * 0
    for output in range(shares.size):
        threshold = weights[output, -1] - shares[output] * lag[output, -1]
        for position in range(centred.size):
            column = centred[position]
            threshold -= (weights[output, column] - shares[output] * lag[output, column]) * centre[column]
        intercept[output] = threshold
        probe += threshold * 0
    return probe == 0
