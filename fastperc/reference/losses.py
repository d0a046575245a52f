"""Each loss and its derivative, as functions of a model's outputs."""

import numpy as np


def _softmax(outputs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifted = outputs - outputs.max(axis=1, keepdims=True)
    powers = np.exp(shifted)
    norms, right = powers.sum(axis=1), (np.arange(len(labels)), labels)
    delta = powers / norms[:, None]
    delta[right] -= 1
    return np.log(norms) - shifted[right], delta


def _pointwise(loss_name: str, score: np.ndarray, target: np.ndarray, quantile: float) -> tuple[np.ndarray, np.ndarray]:
    residual = score - target
    match loss_name:
        case "bernoulli":
            return np.logaddexp(0, score) - target * score, (1 + np.tanh(score / 2)) / 2 - target
        case "squared":
            return residual**2 / 2, residual
        case "poisson":
            return np.exp(score) - target * score, np.exp(score) - target
        case "quantile":
            slope = np.where(residual < 0, -quantile, 1 - quantile).astype(score.dtype)
            return slope * residual, slope
        case "squared_hinge":
            shortfall = np.maximum(1 - target * score, 0)
            return shortfall**2 / 2, -target * shortfall
    raise ValueError(f"There is no loss named {loss_name!r}.")


def loss_and_delta(
    loss_name: str, outputs: np.ndarray, y: np.ndarray, quantile: float = 0.5
) -> tuple[np.ndarray, np.ndarray]:
    """The loss of each row, and its derivative by `outputs` (rows, outputs).

    y is the class numbers for "softmax", and else a target for each output: +1 or -1 for "squared_hinge".
    """
    if loss_name == "softmax":
        return _softmax(outputs, y)
    losses, delta = _pointwise(loss_name, outputs, y.reshape(outputs.shape).astype(outputs.dtype), quantile)
    return losses.sum(axis=1), delta
