"""The linear support vector machine, by the method of multipliers with Newton steps.

The problem is to minimise `|w|**2 / 2 + sum(cap * max(0, 1 - sign * (w @ x + b)))`. Each round minimises a version
whose hinge is rounded off, the more sharply the larger `stiffness` is, and then updates the multipliers, which are
the dual solution. Only the rows on the rounded part enter the Newton matrix, and Newton's method does not care how
the columns are scaled, on which coordinate descent founders.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from fastperc.linear.design import Design
from fastperc.linear.normal_equations import gram_of, solve_iteratively
from fastperc.runtime.moments import measure
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import Partition

FACTORED_COLUMNS = 1000  # beyond this, conjugate gradients find each step sooner
MAX_ROUNDS = 100
STEPS_PER_ROUND = 50


class Solution(NamedTuple):
    plane: np.ndarray  # for centred rows
    multipliers: np.ndarray
    n_steps: int
    converged: bool


def _newton_step(
    design: Design[Partition], curved: np.ndarray, stiffness: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    """`curved` are the rows on the rounded part of the hinge, where `stiffness` is the curvature."""
    if not curved.size:  # the intercept has no curvature at all: step as if one row were about to lend it some
        return -gradient / np.append(np.ones(gradient.size - 1), stiffness.max())
    stiffness = stiffness[curved]
    rows = design.rows.subset(curved, stiffness)
    if rows.n_columns <= FACTORED_COLUMNS:
        upper = np.triu(gram_of(rows, design.centre)) + np.diag(design.penalty(1))
        scale = upper.diagonal() ** -0.5
        upper *= scale * scale[:, None]
        hessian = upper + upper.T - (1 - 1e-14) * np.eye(scale.size)  # the rest of the diagonal keeps it regular
        return -scale * np.linalg.solve(hessian, scale * gradient)
    mean, variance = measure(rows).mean_and_variance()
    squares = stiffness.sum() * np.append(variance + (mean - design.centre) ** 2, 1)
    # A column that is zero on these rows still has its penalty to shed.
    return solve_iteratively(Design(rows, design.centre, squares + 1e-300), 1, -gradient, rtol=1e-3)[0]


def _step_length(
    base: float, curvature: float, raw: np.ndarray, rate: np.ndarray, move: np.ndarray, cap: np.ndarray
) -> float:
    """Where the slope `base + curvature * t - move @ clip(raw - t * rate, 0, cap)`, which rises with t, is zero."""

    def slope(length: float) -> float:
        return base + curvature * length - np.einsum("i,i", move, np.clip(raw - length * rate, 0, cap))

    high = 1.0
    while slope(high) < 0 and high < 1e12:
        high *= 4
    # Most rows stay on one straight part of their hinge all the way, and add a constant.
    start = np.clip(raw, 0, cap)
    changing = start != np.clip(raw - high * rate, 0, cap)
    base -= np.einsum("i,i", move, np.where(changing, 0, start))
    raw, rate, move, cap = raw[changing], rate[changing], move[changing], cap[changing]
    if slope(0) >= 0:
        return 0.0
    return brentq(slope, 0, high, xtol=1e-100, rtol=1e-4, disp=False) if slope(high) > 0 else high


def _gap(
    design: Design[Partition],
    signs: np.ndarray,
    cap: np.ndarray,
    plane: np.ndarray,
    margins: np.ndarray,
    dual: np.ndarray,
) -> float:
    """By what share the objective at `plane` can exceed the optimum, from the bound that `dual` gives."""
    penalty = plane[:-1] @ plane[:-1] / 2
    if np.isinf(cap).any():
        least = margins[cap > 0].min()
        primal = penalty / least**2 if least > 0 else np.inf
    else:
        primal = penalty + np.einsum("i,i", cap, np.maximum(1 - margins, 0))
    # The bound holds for multipliers that weigh both classes equally.
    positive, negative = dual[signs > 0].sum(), dual[signs < 0].sum()
    if not (positive and negative):
        return 1.0
    balanced = min(positive, negative)
    weights = design.pull(dual * np.where(signs > 0, balanced / positive, -balanced / negative))[:-1]
    return 1 - (2 * balanced - weights @ weights / 2) / primal


def widest_margin(
    design: Design[Partition], signs: np.ndarray, C: float, tol: float, max_iter: int, progress: Progress
) -> Solution:
    """`signs` is +1 or -1 for each row. A row's cap is `C` times its weight."""
    weight = design.rows.weights()
    cap = np.where(weight > 0, C, 0) * weight
    # An easy start: all rows lie on the rounded part, which is mild beside the penalty however large X is.
    stiffness = weight * min(C / 2, np.count_nonzero(weight) / (design.squares[:-1].sum() or 1.0))
    plane, margins, multipliers = np.zeros(design.squares.size), np.zeros(signs.size), np.zeros(signs.size)
    best, best_gap, n_steps, n_idle = Solution(plane, multipliers, 0, False), np.inf, 0, 0
    for _ in range(MAX_ROUNDS):
        first_step = n_steps
        for _ in range(min(STEPS_PER_ROUND, max_iter - n_steps)):
            n_steps += 1
            raw = multipliers + stiffness * (1 - margins)
            dual = np.clip(raw, 0, cap)
            weights = np.append(plane[:-1], 0)
            gradient = weights - design.pull(dual * signs)
            curved = np.flatnonzero((raw > 0) & (raw < cap))
            step = _newton_step(design, curved, stiffness, gradient)
            move = signs * design.scores(step)
            length = _step_length(weights @ step, step[:-1] @ step[:-1], raw, stiffness * move, move, cap)
            plane = plane + length * step
            margins += length * move
            if length == 0 or -gradient @ step <= 1e-4 * tol * dual.sum():
                break
        multipliers = np.clip(multipliers + stiffness * (1 - margins), 0, cap)
        gap = _gap(design, signs, cap, plane, margins, multipliers)
        progress.advance(n_steps - first_step, gap)
        n_idle += best_gap < 0.5
        if gap <= best_gap:
            best, best_gap, n_idle = Solution(plane, multipliers, 0, gap <= tol), gap, 0
        if best.converged or n_steps == max_iter or n_idle == 8:  # idle rounds mean that precision has run out
            break
        stiffness = stiffness * 5
    return best._replace(n_steps=n_steps)
