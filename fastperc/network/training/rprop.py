"""Rprop for any array of weights."""

import numpy as np
from numpy.typing import ArrayLike

from fastperc.kernels.network.rprop import ADVANCE, RETREAT, RETREAT_IF_WORSE, STAY, StepRule, flip_for, rprop_step

VARIANTS = {"rprop+": RETREAT, "rprop-": ADVANCE, "irprop+": RETREAT_IF_WORSE, "irprop-": STAY}


def step_rule(
    variant: str, step_min: float = 1e-6, step_max: float = 50, grow: float = 1.2, shrink: float = 0.5
) -> StepRule:
    if variant not in VARIANTS:
        raise ValueError(f"variant must be one of {list(VARIANTS)}, not {variant!r}.")
    if not 0 < shrink < 1 < grow < np.inf:
        raise ValueError(f"Rprop needs 0 < shrink < 1 < grow, but shrink={shrink} and grow={grow}.")
    return StepRule(float(step_min), float(step_max), float(grow), float(shrink), VARIANTS[variant])


class Rprop:
    """Resilient backpropagation: each weight moves against the sign of its derivative, by a step of its own.

    While a derivative keeps its sign, the step grows. When it flips, the step shrinks, and by `variant` the weight:

    - `"rprop+"`: takes back its last move;
    - `"irprop+"`: takes it back only if the loss rose, so `step` needs the loss;
    - `"irprop-"`: stays;
    - `"rprop-"`: moves on.

    All but the last then forget the derivative, so that the next step neither grows nor shrinks.
    `weights` is a writable float32 or float64 array of any shape, which `step` changes in place. Steps start at
    `step_init`, change by the factors `grow` and `shrink`, and stay between `step_min` and `step_max`.
    """

    def __init__(
        self,
        weights: np.ndarray,
        variant: str = "rprop+",
        step_init: float = 0.1,
        step_min: float = 1e-6,
        step_max: float = 50,
        grow: float = 1.2,
        shrink: float = 0.5,
    ) -> None:
        if not isinstance(weights, np.ndarray) or weights.dtype not in (np.float32, np.float64):
            raise TypeError("weights must be a NumPy array of float32 or float64, to be changed in place.")
        if not weights.flags.writeable:
            raise ValueError("weights is read-only, but Rprop changes it in place.")
        if not (0 <= step_min <= step_init <= step_max < np.inf and step_init > 0):
            raise ValueError("Rprop needs 0 <= step_min <= step_init <= step_max, all finite and step_init above 0.")
        self.weights, self.variant = weights, variant
        self._rule = step_rule(variant, step_min, step_max, grow, shrink)
        self.steps = np.full(weights.shape, step_init, weights.dtype)
        self._signs = np.zeros(weights.size, np.int8)
        self._loss = np.inf

    def step(self, gradient: ArrayLike, loss: float | None = None) -> None:
        """Take one step, given the gradient and the loss at the current weights."""
        gradient = np.asarray(gradient)
        if gradient.shape != self.weights.shape:
            raise ValueError(f"The gradient has shape {gradient.shape}, but the weights have {self.weights.shape}.")
        if gradient.dtype != self.weights.dtype:
            gradient = gradient.astype(np.float64, casting="same_kind")  # float32 could round a sign away
        rule = self._rule
        if self.variant == "irprop+":
            if loss is None or np.isnan(loss):
                raise ValueError(f"irprop+ needs the loss at every step, but got {loss}.")
            rule = rule._replace(on_flip=flip_for(rule.on_flip, float(loss), self._loss))

        flat = np.asarray(self.weights).ravel()  # a copy only where the weights are not in C order
        rprop_step(flat, gradient.ravel(), self.steps.ravel(), self._signs, rule)
        if not self.weights.flags.c_contiguous:
            self.weights[...] = flat.reshape(self.weights.shape)
        if loss is not None:
            self._loss = float(loss)
