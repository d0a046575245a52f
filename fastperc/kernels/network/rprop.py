"""Rprop's step, for all four variants, without a branch on any weight."""

from typing import NamedTuple

import numpy as np
from numba import int8

from fastperc.kernels.arguments import VECTOR, array_of, changed, expecting
from fastperc.kernels.jit import inlined, kernel


class StepRule(NamedTuple):
    """How step sizes adapt, and what a weight does when its derivative's sign flips."""

    step_min: float
    step_max: float
    grow: float
    shrink: float
    on_flip: int  # RETREAT, STAY or ADVANCE


RETREAT, STAY, ADVANCE = range(3)
RETREAT_IF_WORSE = 3  # irprop+: `flip_for` makes it one of the others in each step


class RpropState(NamedTuple):
    steps: np.ndarray
    signs: np.ndarray
    rule: StepRule
    latest: np.ndarray  # the loss before the latest step, and what that step does on a flip


@kernel
def flip_for(on_flip: int, loss: float, earlier_loss: float) -> int:
    if on_flip == RETREAT_IF_WORSE:
        return RETREAT if loss > earlier_loss else STAY
    return on_flip


@inlined
def choose_flip(state: RpropState, loss: float) -> None:
    state.latest[0], state.latest[1] = loss, flip_for(state.rule.on_flip, loss, state.latest[0])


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


@inlined
def step_span(state: RpropState, weights: np.ndarray, gradient: np.ndarray, start: int, stop: int) -> None:
    step_min, step_max, grow, shrink, _ = state.rule
    rule = StepRule(step_min, step_max, grow, shrink, int(state.latest[1]))
    apply_step(weights[start:stop], gradient[start:stop], state.steps[start:stop], state.signs[start:stop], rule)


_expect_step = expecting(
    weights=changed(VECTOR), gradient=VECTOR, steps=changed(VECTOR), signs=changed(array_of(1, int8))
)


@kernel
def rprop_step(weights: np.ndarray, gradient: np.ndarray, steps: np.ndarray, signs: np.ndarray, rule: StepRule) -> None:
    """Move `weights` one step against `gradient`, and adapt `steps` and `signs`. All are vectors of one length.

    `steps` holds each weight's step size, and the int8 `signs`, zeros at first, the sign of its last derivative.
    A gradient with NaN is refused before anything changes.
    """
    _expect_step(weights, gradient, steps, signs)
    if not weights.shape == gradient.shape == steps.shape == signs.shape:
        raise ValueError("weights, gradient, steps and signs must be vectors of one length")
    if not RETREAT <= rule.on_flip <= ADVANCE:
        raise ValueError("on_flip must be RETREAT, STAY or ADVANCE")
    has_nan = False
    for index in range(gradient.size):
        has_nan |= gradient[index] != gradient[index]
    if has_nan:
        raise ValueError("The gradient contains NaN.")
    apply_step(weights, gradient, steps, signs, rule)
