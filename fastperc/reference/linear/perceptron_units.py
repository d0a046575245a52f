"""Moving a perceptron's weights between units. Weights and lag are (outputs, columns + 1), with the threshold last."""

from typing import Any, NamedTuple

import numpy as np


class Units(NamedTuple):
    moments: np.ndarray  # a table, as in `moments.py`
    rounding: float
    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    lag: np.ndarray


def rescale(units: Units, settled: np.ndarray) -> None:
    """Set the centre and scale. Settled columns keep their part in the scores, others their rescaled weights."""
    count, mean, squares = units.moments[:, :-1]
    density = count / units.moments[0, -1]
    mean_square = squares / np.maximum(count, 1e-300)
    nearly_full = density >= 0.9
    centre = nearly_full * density * mean
    square = np.where(nearly_full, density * (mean_square + (1 - density) * mean**2), mean_square + mean**2)
    scale = np.divide(1, np.sqrt(square), out=np.zeros(count.size), where=square > (units.rounding * centre) ** 2)
    ratio = np.divide(scale, units.scale, out=np.ones(count.size), where=units.scale > 0)
    settled = settled & ~((ratio > 0) & (ratio < 1 / 4))
    for planes in units.weights, units.lag:
        planes[:, -1] += planes[:, :-1] @ (settled * (centre - units.centre))
        planes[:, :-1] *= np.where(settled, 1, ratio)
    units.centre[:], units.scale[:] = centre, scale


def export(weights: np.ndarray, lag: np.ndarray, centre: np.ndarray, clock: Any) -> tuple[np.ndarray, np.ndarray]:
    """`coef` and `intercept` for uncentred rows, averaged over `clock` picks unless that is 0."""
    planes = weights - lag / clock if clock else weights
    return planes[:, :-1], planes[:, -1] - planes[:, :-1] @ centre
