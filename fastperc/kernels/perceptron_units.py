"""Moving a perceptron's weights between units: to a new scaling of the columns, and out to those of X."""

import numpy as np

from fastperc.kernels.jit import kernel


@kernel
def rescale(moments: np.ndarray, centre: np.ndarray, scale: np.ndarray, weights: np.ndarray, lag: np.ndarray) -> None:
    """Set `centre` and `scale` from a table of moments, keeping the weights on rescaled rows as they are.

    Only columns without zeros are centred, and each is divided by the root mean square of its non-zero entries.
    `weights` and `lag` are (outputs, width).
    """
    least_square = 1e-60 if scale.itemsize == 4 else 1e-300
    for column in range(moments.shape[1] - 1):
        count, mean = moments[0, column], moments[1, column]
        square = moments[2, column] / count if count else 0.0
        if count < moments[0, -1]:
            mean, square = 0.0, square + mean * mean
        before = scale[column]
        centre[column] = mean
        scale[column] = 1 / np.sqrt(square) if square > least_square else 0.0
        ratio = scale[column] / np.float64(before) if before else 0.0
        for output in range(weights.shape[0]):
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
