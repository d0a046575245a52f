"""The soft margin by coordinate ascent on the dual, which suits many columns, and costs by the entries of a row."""

import numpy as np

from fastperc.data.rows import BLOCK_WORK, Partition
from fastperc.kernels.linear.margin import BALANCE, INTERCEPT, Dual, Geometry, ascend, review
from fastperc.kernels.linear.quasi_newton import inner
from fastperc.linear.design import Design
from fastperc.linear.margin.solution import Solution
from fastperc.runtime.progress import Progress

MOST_SWEEPS = 500  # over all rows, or as many visits to fewer; data that needs more is better served by Newton's method
SWEEPS_PER_ROUND = 8
PROGRESS_PER_ROUND = 0.03  # the share of the gap that a round sets out to leave


def geometry_of(design: Design[Partition]) -> Geometry:
    return Geometry(design.centre, design.scale**2, *design.lengths(), 0.02 * design.mean_length or 1.0)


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
    n_rows, n_visits, unweighted = rows.n_active(), 0, np.where(caps > 0, 0, np.inf)
    budget = min(SWEEPS_PER_ROUND * n_rows + 20_000, BLOCK_WORK * rows.n_rows // rows.n_entries + 1)
    n_sweeps = MOST_SWEEPS if rows.is_sparse else min(MOST_SWEEPS, 50 + rows.n_columns // 3)  # Newton's cost, about
    most_visits = max(n_sweeps * n_rows, 40_000)
    for n_rounds in range(max_iter + 1):
        loss, gap, n_active = review(dual, scores, active)
        penalty, gap = inner(plane[:-1], plane[:-1]) / 2, gap + abs(dual.sums[BALANCE])
        # Where the classes are all but apart, stretching the plane costs less than the last shortfalls do.
        least = (signs * scores + unweighted).min()
        saving = max(loss + penalty - penalty / least**2, 0) if least > 0 else 0
        objective = loss + penalty - saving
        solution = Solution(plane / least if saving else plane, dual.multipliers, n_rounds, (gap - saving) / objective)
        progress.advance(min(n_rounds, 1), solution.gap)
        if solution.gap <= tol or n_rounds == max_iter or n_visits > most_visits:
            break
        goal = max(PROGRESS_PER_ROUND * gap, 0.5 * tol * objective)
        n_visits += n_rows + ascend(rows.X, geometry, dual, active[:n_active], n_rounds, goal, budget)
        plane[:-1], plane[-1] = dual.weights * inverse_scale, dual.sums[INTERCEPT]
        if design.shift.size:
            plane[:-1] -= dual.sums[BALANCE] * design.shift * design.scale
        scores = design.scores(plane)
    return solution
