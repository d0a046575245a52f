"""Moving a perceptron's weights between units: to a new scaling of the columns, and out to those of X."""

import numpy as np

from fastperc.kernels.jit import kernel
from fastperc.kernels.moments import NEARLY_FULL

SETTLED = 100  # the weight of non-zero entries after which a column's scale is more than a first guess


@kernel
def rescale(
    moments: np.ndarray,
    earlier: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    weights: np.ndarray,
    lag: np.ndarray,
) -> None:
    """Set `centre` and `scale` from a table of moments, and adapt `weights` and `lag` (outputs, width) to them.

    Columns that are seldom zero are standardised. The others are divided by the root mean square of their non-zero
    entries. Where the `earlier` moments had settled a column, its part in every score stays as it is, so that an
    outlier cannot undo what was learned; elsewhere its weight on rescaled rows does.
    """
    least_square = 1e-60 if scale.itemsize == 4 else 1e-300
    for column in range(moments.shape[1] - 1):
        count, mean = moments[0, column], moments[1, column]
        square, density = moments[2, column] / count if count else 0.0, count / moments[0, -1]
        if density >= NEARLY_FULL:
            mean, square = density * mean, density * (square + (1 - density) * mean * mean)
        else:
            mean, square = 0.0, square + mean * mean
        old_centre, old_scale = np.float64(centre[column]), np.float64(scale[column])
        centre[column] = mean
        scale[column] = 1 / np.sqrt(square) if square > least_square else 0.0
        settled = earlier[0, column] >= SETTLED
        shift, ratio = centre[column] - old_centre, scale[column] / old_scale if old_scale else 0.0
        for output in range(weights.shape[0]):
            if settled:
                weights[output, -1] += weights[output, column] * shift
                lag[output, -1] += lag[output, column] * shift
            else:
                weights[output, column] *= ratio
                lag[output, column] *= ratio


@kernel
def export(
    weights: np.ndarray, lag: np.ndarray, centre: np.ndarray, clock: int, coef: np.ndarray, intercept: np.ndarray
) -> bool:
    """Write `weights` (outputs, width) for uncentred rows, averaged over `clock` picks unless that is 0.

    Returns whether they are finite.
    """
    share = 1 / clock if clock else 0.0
    finite = True
    for output in range(coef.shape[0]):
        threshold = weights[output, -1] - share * lag[output, -1]
        for column in range(coef.shape[1]):
            coef[output, column] = weights[output, column] - share * lag[output, column]
            threshold -= coef[output, column] * centre[column]
        intercept[output] = threshold
        finite &= threshold - threshold == 0
    return finite
