"""Rprop's step, for all four variants, without a branch on any weight."""

from typing import NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, kernel


class StepRule(NamedTuple):
    """How step sizes adapt, and what a weight does when its derivative's sign flips."""

    step_min: float
    step_max: float
    grow: float
    shrink: float
    on_flip: int  # RETREAT, STAY or ADVANCE


RETREAT, STAY, ADVANCE = range(3)


@inlined
def apply_step(weights: np.ndarray, gradient: np.ndarray, steps: np.ndarray, signs: np.ndarray, rule: StepRule) -> None:
    real = weights.dtype.type
    zero, one = real(0), real(1)
    step_min, step_max, grow, shrink = real(rule.step_min), real(rule.step_max), real(rule.grow), real(rule.shrink)
    retreat, advance = real(rule.on_flip == RETREAT), real(rule.on_flip == ADVANCE)
    for index in range(weights.size):
        sign = real(gradient[index] > 0) - real(gradient[index] < 0)
        agreement = sign * real(signs[index])  # of signs, since a product of tiny derivatives would underflow
        flipped = agreement < zero
        before = steps[index]
        step = min(max(before * (shrink if flipped else grow if agreement > zero else one), step_min), step_max)
        # After a flip, moving against the new sign by the old step takes back the last move.
        weights[index] -= sign * (retreat * before + advance * step if flipped else step)
        steps[index] = step
        signs[index] = np.int8(sign * advance if flipped else sign)


@kernel
def rprop_step(weights: np.ndarray, gradient: np.ndarray, steps: np.ndarray, signs: np.ndarray, rule: StepRule) -> None:
    """Move `weights` one step against `gradient`, and adapt `steps` and `signs`. All are vectors of one length.

    `steps` holds each weight's step size, and the int8 `signs`, zeros at first, the sign of its last derivative.
    A gradient with NaN is refused before anything changes.
    """
    if not (weights.shape == gradient.shape == steps.shape == signs.shape and weights.ndim == 1):
        raise ValueError("weights, gradient, steps and signs must be vectors of one length")
    has_nan = False
    for index in range(gradient.size):
        has_nan |= gradient[index] != gradient[index]
    if has_nan:
        raise ValueError("The gradient contains NaN.")
    apply_step(weights, gradient, steps, signs, rule)
