"""Coordinate ascent on the dual of the soft margin. Z is the rows, centred and rescaled."""

import numpy as np

FIRM = 0.5


def row_lengths(X: np.ndarray, centre: np.ndarray, metric: np.ndarray) -> np.ndarray:
    return (X - centre) ** 2 @ metric


def _shuffle(order: list[int], state: int) -> int:
    for last in range(len(order) - 1, 0, -1):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        other = (state >> 32) * (last + 1) >> 32
        order[last], order[other] = order[other], order[last]
    return state


def ascend(Z: np.ndarray, stiffness: float, dual: tuple, seed: int, goal: float, budget: int) -> tuple[int, float]:
    """Give each row in turn its best multiplier, in sweeps. Returns the count of visits, and the intercept.

    `dual` is (signs, caps, multipliers), the last zeros at first. Rows that lie firmly at a bound drop out.
    """
    (signs, caps, multipliers), weights, active = dual, np.zeros(Z.shape[1]), list(range(len(Z)))
    n_visits, intercept, balance, firm = 0, 0.0, 0.0, np.inf
    while active and n_visits < budget:
        seed, kept, gap, steepest = _shuffle(active, seed), [], 0.0, 0.0
        for row in active:
            shortfall, before = 1 - signs[row] * (Z[row] @ weights + intercept + stiffness * balance), multipliers[row]
            room = caps[row] - before if shortfall > 0 else before
            kept += [row] if room > 0 or abs(shortfall) < firm else []
            gap, steepest = gap + room * abs(shortfall), max(steepest, abs(shortfall) * (room > 0))
            multipliers[row] = min(max(before + shortfall / (Z[row] @ Z[row] + stiffness), 0), caps[row])
            amount = (multipliers[row] - before) * signs[row]
            weights, balance = weights + amount * Z[row], balance + amount
        intercept += stiffness * balance
        n_visits, active, firm = n_visits + len(active), kept, steepest * FIRM
        if gap + abs(balance) <= goal:
            break
    return n_visits, intercept


def review(dual: tuple, scores: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The summed hinge loss, the rows' part of the duality gap, and the rows that may still move."""
    signs, caps, multipliers = dual
    shortfall = 1 - signs * scores
    loss, is_free = caps @ np.maximum(shortfall, 0), np.where(shortfall > 0, multipliers < caps, multipliers > 0)
    is_loose = abs(shortfall) < FIRM * abs(shortfall[is_free]).max(initial=0)
    return loss, loss - multipliers @ shortfall, np.flatnonzero((caps > 0) & (is_free | is_loose))
