"""Coordinate ascent on the dual of the soft margin: one row's multiplier at a time.

The rows are `z = (x - centre - shift) * scale`, and the weights the sum of the rows times their signs and multipliers.
Only `x - centre` is ever added up: `shift` enters each score through two running sums, so a CSR row costs by its
entries. The intercept is free, which asks that the signed multipliers sum to zero. That constraint gets an augmented
Lagrangian, whose multiplier is the intercept.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64, uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.rows import Csr, by_storage, centred_entry, entries, row_dot
from fastperc.kernels.simd.memory import load, store
from fastperc.kernels.simd.tile import fma, total, vector_like, width

BALANCE, OVERLAP, INTERCEPT = range(3)  # of `Dual.sums`
FIRM = 0.5  # a row at a bound drops out if it is pressed there by this share of the steepest slope among the others


class Geometry(NamedTuple):
    """What all classes share."""

    centre: np.ndarray
    metric: np.ndarray  # (columns,) the square of the scale
    lengths: np.ndarray  # (rows,) z @ z
    overlaps: np.ndarray  # (rows,) (x - centre) @ (metric * shift)
    shift_length: float  # shift @ (metric * shift)
    stiffness: float  # of the constraint


class Dual(NamedTuple):
    signs: np.ndarray
    caps: np.ndarray
    multipliers: np.ndarray
    weights: np.ndarray  # (columns,) metric * the sum of the signed multipliers times x - centre
    sums: np.ndarray  # of the signed multipliers; of those times the overlaps; and the intercept


def _dense_length(X: np.ndarray, row: int, centre: np.ndarray, metric: np.ndarray) -> float:
    sums = like = vector_like(metric)
    for column in range(0, X.shape[1], width(like)):
        x = load(X, (row, column), like) - load(centre, column, like)
        sums = fma(x * load(metric, column, like), x, sums)
    return total(sums)


def _sparse_length(X: Csr, row: int, centre: np.ndarray, metric: np.ndarray) -> float:
    length = 0.0
    for entry in entries(X, row):
        x = np.float64(centred_entry(X, entry, centre))
        length += x * metric[uintp(X.indices[entry])] * x
    return length


_length = by_storage(_dense_length, _sparse_length)


@kernel
def row_lengths(X: Any, centre: np.ndarray, metric: np.ndarray, lengths: np.ndarray) -> None:
    """`lengths[:] = (X - centre)**2 @ metric`."""
    for row in range(X.shape[0]):
        lengths[row] = _length(X, row, centre, metric)


def _dense_add(X: np.ndarray, row: int, centre: np.ndarray, metric: np.ndarray, amount: float, weights: Any) -> None:
    like = vector_like(weights)
    for column in range(0, X.shape[1], width(like)):
        x = (load(X, (row, column), like) - load(centre, column, like)) * load(metric, column, like)
        store(weights, column, fma(x, amount, load(weights, column, like)))


def _sparse_add(X: Csr, row: int, centre: np.ndarray, metric: np.ndarray, amount: float, weights: Any) -> None:
    for entry in entries(X, row):
        column = uintp(X.indices[entry])
        weights[column] += amount * (centred_entry(X, entry, centre) * metric[column])


_add = by_storage(_dense_add, _sparse_add)


@inlined
def _shuffle(order: np.ndarray, state: int) -> int:
    for last in range(order.size - 1, 0, -1):
        state = state * uint64(6364136223846793005) + uint64(1442695040888963407)
        other = (state >> uint64(32)) * uint64(last + 1) >> uint64(32)
        order[uintp(last)], order[other] = order[other], order[uintp(last)]
    return state


@kernel
def ascend(X: Any, geometry: Geometry, dual: Dual, active: np.ndarray, seed: int, goal: float, budget: int) -> int:
    """Sweep the rows `active` in random order, until they add at most `goal` to the duality gap or `budget` visits
    are spent, and return the count of visits. Rows that lie firmly at a bound drop out, which spoils `active`."""
    centre, metric, lengths, overlaps, shift_length, stiffness = geometry
    signs, caps, multipliers, weights, sums = dual
    balance, overlap, intercept = sums[BALANCE], sums[OVERLAP], sums[INTERCEPT]
    state, n_active, n_visits, firm = uint64(seed), active.size, 0, np.inf
    while n_active and n_visits < budget:
        state = _shuffle(active[:n_active], state)
        n_kept, gap, steepest = 0, 0.0, 0.0
        for place in range(n_active):
            row, coming = uintp(active[place]), active[uintp(min(place + 4, n_active - 1))]
            score = row_dot(X, row, centre, weights, coming)
            score += intercept - overlap + balance * (stiffness + shift_length - overlaps[row])
            shortfall, before = 1 - signs[row] * score, multipliers[row]
            room = caps[row] - before if shortfall > 0 else before
            active[uintp(n_kept)] = row
            n_kept += (room > 0) | (abs(shortfall) < firm)
            if room > 0:
                gap += room * abs(shortfall)
                steepest = max(steepest, abs(shortfall))
                after = min(max(before + shortfall / (lengths[row] + stiffness), 0.0), caps[row])
                amount, multipliers[row] = (after - before) * signs[row], after
                _add(X, row, centre, metric, amount, weights)
                balance += amount
                overlap += amount * overlaps[row]
        intercept += stiffness * balance
        n_visits, n_active, firm = n_visits + n_active, n_kept, steepest * FIRM
        if gap + abs(balance) <= goal:
            break
    sums[BALANCE], sums[OVERLAP], sums[INTERCEPT] = balance, overlap, intercept
    return n_visits


@kernel
def review(dual: Dual, scores: np.ndarray, active: np.ndarray) -> tuple[float, float, int]:
    """The summed hinge loss at `scores`, the rows' part of the duality gap, and the count of rows that may still
    move, which are written to `active`."""
    loss, gap, steepest = 0.0, 0.0, 0.0
    for row in range(scores.size):
        shortfall, cap = 1 - dual.signs[row] * scores[row], dual.caps[row]
        room = cap - dual.multipliers[row] if shortfall > 0 else dual.multipliers[row]
        loss += cap * max(shortfall, 0.0)
        gap += room * abs(shortfall)
        steepest = max(steepest, abs(shortfall) * (room > 0))
    n_active = 0
    for row in range(scores.size):
        shortfall, cap = 1 - dual.signs[row] * scores[row], dual.caps[row]
        room = cap - dual.multipliers[row] if shortfall > 0 else dual.multipliers[row]
        active[uintp(n_active)] = row
        n_active += (cap > 0) & ((room > 0) | (abs(shortfall) < steepest * FIRM))
    return loss, gap, n_active
