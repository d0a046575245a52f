"""How a linear model follows the units of a stream. `moments` is (3, columns): weight, mean and squares."""

import numpy as np


def add_row(moments: np.ndarray, x: np.ndarray) -> None:
    """Take the non-zero entries of a row into the moments."""
    count, mean, squares = moments
    offset = (x != 0) * (x - mean)
    count += x != 0
    mean += offset / np.maximum(count, 1)
    squares += offset * (x - mean)


def centre_and_scale(moments: np.ndarray, total_weight: float, rounding: float) -> tuple[np.ndarray, np.ndarray]:
    """They standardise a column that is seldom zero, and divide any other by the root mean square of its entries."""
    count, mean, squares = moments
    density, of_entries = count / max(total_weight, 1e-300), squares / np.maximum(count, 1e-300)
    centre = (density >= 0.9) * density * mean
    variance = np.where(density >= 0.9, density * (of_entries + (1 - density) * mean**2), of_entries + mean**2)
    return centre, np.divide(1, np.sqrt(variance), out=np.zeros(count.size), where=variance > (rounding * centre) ** 2)


def kept_share(weights: np.ndarray, limit: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """The factors for `weights` (outputs, columns): down to the `limit`, but by no more than the scales' `ratio`."""
    largest = abs(weights).max(axis=0)
    return np.divide(limit, largest, out=np.ones(ratio.size), where=largest > 0).clip(ratio, 1)
