"""Gradient descent that sets its own step from the latest gradients: the adaptive Barzilai-Borwein method."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fastperc.linear.design import Design, Loss


class Point(NamedTuple):
    planes: np.ndarray
    loss: float  # the mean over the rows, with the penalty
    slope: np.ndarray  # on rescaled columns

    @property
    def steepness(self) -> float:
        return np.abs(self.slope).max()


def descend(design: Design, loss: Loss, n_outputs: int, alpha: float) -> Iterator[Point]:
    """From zeros, step by step toward the planes that minimise the summed `loss` plus `alpha / 2 * |weights|**2`.

    It goes on for as long as the caller wants, or until rounding leaves no way down.
    """
    total = design.squares[-1]
    decay, scale = design.penalty(alpha), design.step_scale(alpha) * np.sqrt(total)

    def at(planes: np.ndarray) -> Point:
        value, gradient = design.loss_and_gradient(planes, loss)
        return Point(
            planes, (value + np.sum(decay * planes**2) / 2) / total, (gradient + decay * planes) * scale / total
        )

    here, step = at(np.zeros((n_outputs, scale.size))), 1.0
    recent_losses, short_steps = deque([here.loss], maxlen=100), deque[float](maxlen=9)
    yield here
    while step > 1e-15:
        there = at(here.planes - step * here.slope * scale)
        # Long steps pay even where they climb for a while, but never above all recent losses.
        if not there.loss <= max(recent_losses) * (1 + 1e-13):
            step /= 4
            continue
        change = here.slope - there.slope
        bend = np.sum(here.slope * change)
        if bend > 0:
            # Two estimates of the inverse curvature. Where they disagree, steep directions need damping first.
            long, short = step * np.sum(here.slope**2) / bend, step * bend / np.sum(change**2)
            short_steps.append(short)
            step = min(short_steps) if short < 0.8 * long else long
        else:
            step = min(2 * step, 1e12)
        here = there
        recent_losses.append(here.loss)
        yield here
