"""Rprop's step."""

import numpy as np

RETREAT, STAY, ADVANCE, RETREAT_IF_WORSE = range(4)


def flip_for(on_flip: int, loss: float, earlier_loss: float) -> int:
    return on_flip if on_flip != RETREAT_IF_WORSE else RETREAT if loss > earlier_loss else STAY


def rprop_step(weights: np.ndarray, gradient: np.ndarray, steps: np.ndarray, signs: np.ndarray, rule: tuple) -> None:
    """One step, in place. `rule` is (step_min, step_max, grow, shrink, on_flip)."""
    step_min, step_max, grow, shrink, on_flip = rule
    sign = np.sign(gradient)
    kept, flipped = sign * signs > 0, sign * signs < 0
    last_move = -signs * steps
    steps[:] = np.clip(np.where(kept, steps * grow, np.where(flipped, steps * shrink, steps)), step_min, step_max)
    if on_flip != ADVANCE:
        sign = np.where(flipped, 0, sign)
    weights -= sign * steps
    if on_flip == RETREAT:
        weights -= flipped * last_move
    signs[:] = sign
