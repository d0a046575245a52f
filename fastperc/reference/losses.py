"""Each loss and its derivative, as functions of a model's outputs."""

import numpy as np


def _softmax(outputs: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shifted = outputs - outputs.max(axis=1, keepdims=True)
    powers = np.exp(shifted)
    norms, right = powers.sum(axis=1), (np.arange(len(labels)), labels)
    delta = powers / norms[:, None]
    delta[right] -= 1
    return np.log(norms) - shifted[right], delta


def _pointwise(loss_name: str, score: np.ndarray, target: np.ndarray, setting: float) -> tuple[np.ndarray, np.ndarray]:
    residual = score - target
    match loss_name:
        case "bernoulli":
            return np.logaddexp(0, score) - target * score, (1 + np.tanh(score / 2)) / 2 - target
        case "squared":
            return residual**2 / 2, residual
        case "huber":
            slope = residual.clip(-setting, setting)
            return slope * (residual - slope / 2), slope
        case "poisson":
            return np.exp(score) - target - target * (score - np.log(np.maximum(target, 1e-30))), np.exp(score) - target
        case "gamma":
            ratio = target * np.exp(-score)
            return ratio - 1 - np.log(ratio), 1 - ratio
        case "tweedie":
            above, below = setting - 1, 2 - setting
            rise, fall = np.exp(score * below), target * np.exp(-score * above)
            return rise / below + fall / above - target**below / (above * below), rise - fall
        case "quantile":
            slope = np.where(residual < 0, -setting, 1 - setting).astype(score.dtype)
            return slope * residual, slope
        case "squared_hinge":
            shortfall = np.maximum(1 - target * score, 0)
            return shortfall**2 / 2, -target * shortfall
    raise ValueError(f"There is no loss named {loss_name!r}.")


def loss_and_delta(
    loss_name: str, outputs: np.ndarray, y: np.ndarray, setting: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The loss of each row, and its derivative by `outputs` (rows, outputs).

    y is the class numbers for "softmax", and else a target for each output: +1 or -1 for "squared_hinge". `setting` is
    the quantile, Huber's threshold or Tweedie's power. The outputs of "poisson", "gamma" and "tweedie" are logarithms.
    """
    setting = setting or {"huber": 1, "tweedie": 1.5}.get(loss_name, 0.5)
    if loss_name == "softmax":
        return _softmax(outputs, y)
    losses, delta = _pointwise(loss_name, outputs, y.reshape(outputs.shape).astype(outputs.dtype), setting)
    return losses.sum(axis=1), delta
