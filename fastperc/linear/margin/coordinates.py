"""The soft margin by coordinate ascent on the dual, which suits many columns, and costs by the entries of a row."""

import numpy as np

from fastperc.kernels.margin import BALANCE, INTERCEPT, Dual, Geometry, ascend, review, row_lengths
from fastperc.kernels.quasi_newton import inner
from fastperc.kernels.rows import Block
from fastperc.linear.base import block_scores
from fastperc.linear.design import Design
from fastperc.linear.margin.solution import Solution
from fastperc.runtime.progress import Progress
from fastperc.runtime.rows import BLOCK_WORK, Partition

MOST_SWEEPS = 500  # over all rows, or as many visits to fewer; data that needs more is better served by Newton's method
SWEEPS_PER_ROUND = 8
PROGRESS_PER_ROUND = 0.03  # the share of the gap that a round sets out to leave


def _block_lengths(block: Block, centre: np.ndarray, metric: np.ndarray) -> np.ndarray:
    lengths = np.empty(block.X.shape[0])
    row_lengths(block.X, centre, metric, lengths)
    return lengths


def geometry_of(design: Design[Partition]) -> Geometry:
    rows, centre, metric = design.rows, design.centre, design.scale**2
    lengths, overlaps, shift_length = rows.stack(_block_lengths, centre, metric), np.zeros(rows.n_rows), 0.0
    if design.shift.size:
        pressed = metric * design.shift
        overlaps = rows.stack(block_scores, pressed[None], np.zeros(1), centre)[:, 0]
        shift_length = inner(pressed, design.shift)
        lengths = np.maximum(lengths - 2 * overlaps + shift_length, 0)
    return Geometry(centre, metric, lengths, overlaps, shift_length, 0.02 * design.mean_length or 1.0)


def by_coordinates(
    design: Design[Partition],
    geometry: Geometry,
    signs: np.ndarray,
    caps: np.ndarray,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> Solution:
    """Rounds of sweeps over the rows that may still move, until the gap is closed or the sweeps are spent."""
    rows = design.rows
    dual = Dual(signs, caps, np.zeros(rows.n_rows), np.zeros(rows.n_columns), np.zeros(3))
    inverse_scale = np.divide(1, design.scale, out=np.zeros(rows.n_columns), where=design.scale > 0)
    active, scores, plane = np.empty(rows.n_rows, np.intp), np.zeros(rows.n_rows), np.zeros(rows.n_columns + 1)
    n_rows, n_visits = rows.n_active(), 0
    budget = min(SWEEPS_PER_ROUND * n_rows + 20_000, BLOCK_WORK * rows.n_rows // rows.n_entries + 1)
    for n_rounds in range(max_iter + 1):
        loss, gap, n_active = review(dual, scores, active)
        objective = loss + inner(plane[:-1], plane[:-1]) / 2
        gap += abs(dual.sums[BALANCE])
        progress.advance(min(n_rounds, 1), gap / objective)
        if gap <= tol * objective or n_rounds == max_iter or n_visits > MOST_SWEEPS * n_rows:
            break
        goal = max(PROGRESS_PER_ROUND * gap, 0.5 * tol * objective)
        n_visits += n_rows + ascend(rows.X, geometry, dual, active[:n_active], n_rounds, goal, budget)
        plane[:-1], plane[-1] = dual.weights * inverse_scale, dual.sums[INTERCEPT]
        if design.shift.size:
            plane[:-1] -= dual.sums[BALANCE] * design.shift * design.scale
        scores = design.scores(plane)
    return Solution(plane, dual.multipliers, n_rounds, gap / objective)
