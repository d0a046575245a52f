"""Moving a perceptron's weights between units. Weights and lag are (outputs, columns + 1), with the threshold last."""

from typing import Any, NamedTuple

import numpy as np

from fastperc.reference.linear.running import centre_and_scale, kept_share


class Units(NamedTuple):
    moments: np.ndarray  # a table, as in `moments.py`
    rounding: float
    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    lag: np.ndarray
    row_weight: float = 1.0


def rescale(units: Units) -> None:
    """Set the centre and scale. The weights keep their part in the scores up to a limit, the lag its rescaled size."""
    moments, weights, lag = units.moments[:, :-1], units.weights[:, :-1], units.lag[:, :-1]
    centre, scale = centre_and_scale(moments, units.moments[0, -1], units.rounding)
    ratio = np.divide(scale, units.scale, out=np.ones(scale.size), where=units.scale > 0)
    weights *= kept_share(weights, 2 * np.sqrt(moments[0] * units.row_weight) * scale, ratio)
    units.weights[:, -1] += weights @ (centre - units.centre)
    units.lag[:, -1] += lag * ratio.clip(max=1) @ (centre - units.centre)
    lag *= ratio
    units.centre[:], units.scale[:] = centre, scale


def export(weights: np.ndarray, lag: np.ndarray, centre: np.ndarray, clock: Any) -> tuple[np.ndarray, np.ndarray]:
    """`coef` and `intercept` for uncentred rows, averaged over `clock` picks unless that is 0."""
    planes = weights - lag / clock if clock else weights
    return planes[:, :-1], planes[:, -1] - planes[:, :-1] @ centre
