"""Moving a perceptron's weights between units: to a new scaling of the columns, and out to those of X."""

from typing import Any, NamedTuple

import numpy as np
from numba import uintp

from fastperc.kernels.jit import kernel
from fastperc.kernels.linear.running import centre_and_variance, kept_share


class Units(NamedTuple):
    """The scaling of the columns, the moments that it comes from, and the weights that depend on it."""

    moments: np.ndarray  # (3, columns + 1)
    rounding: float  # see `Moments`
    centre: np.ndarray  # (width,)
    scale: np.ndarray  # (width,)
    weights: np.ndarray  # (outputs, width)
    lag: np.ndarray  # (outputs, width)
    row_weight: float  # of a usual row, and so of its update


@kernel
def rescale(units: Any, columns: np.ndarray) -> None:
    """Set the centre and scale of `columns` from their moments. `units` is the fields of `Units`, as a plain tuple.

    The weights follow as `running.py` describes. The lag keeps its rescaled size: else the average would be ruled by
    the first weights of a column that goes on widening, such as a clock.
    """
    moments, rounding, centre, scale, weights, lag, row_weight = units
    least_variance = 1e-60 if scale.itemsize == 4 else 0.0
    for position in range(columns.size):
        column = uintp(columns[position])
        count, old_centre, old_scale = moments[0, column], np.float64(centre[column]), np.float64(scale[column])
        mean, variance = centre_and_variance(count, moments[1, column], moments[2, column], moments[0, -1], rounding)
        centre[column], scale[column] = mean, 1 / np.sqrt(variance) if variance > least_variance else 0.0
        shift, ratio = centre[column] - old_centre, scale[column] / old_scale if old_scale else 1.0
        if shift == 0 and ratio == 1:
            continue
        largest = 0.0
        for output in range(weights.shape[0]):
            largest = max(largest, abs(weights[output, column]))
        # Twice as far as an update of random sign for each entry would go.
        kept = kept_share(largest, 2 * np.sqrt(count) * np.sqrt(row_weight) * scale[column], ratio)
        for output in range(weights.shape[0]):
            weights[output, column] *= kept
            weights[output, -1] += weights[output, column] * shift
            lag[output, -1] += lag[output, column] * min(ratio, 1.0) * shift  # so that a change back undoes it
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
    finite = True
    for position in range(wanted.size):
        column = uintp(wanted[position])
        for output in range(uintp(shares.size if column < uintp(len(coef)) else 0)):
            value = coef[column, output] = weights[output, column] - shares[output] * lag[output, column]
            finite &= abs(value) < np.inf
    for output in range(shares.size):
        threshold = weights[output, -1] - shares[output] * lag[output, -1]
        for position in range(centred.size):
            column = centred[position]
            threshold -= (weights[output, column] - shares[output] * lag[output, column]) * centre[column]
        intercept[output] = threshold
        finite &= abs(threshold) < np.inf
    return finite
