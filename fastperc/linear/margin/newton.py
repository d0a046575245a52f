"""The linear support vector machine, by the method of multipliers with Newton steps.

The problem is to minimise `|w|**2 / 2 + sum(cap * max(0, 1 - sign * (w @ z + b)))`. Each round minimises a version
whose hinge is rounded off, the more sharply the larger `stiffness` is, and then updates the multipliers, which are
the dual solution. Only the rows on the rounded part enter the Newton matrix, and Newton's method does not care how
the columns are scaled, on which coordinate ascent founders.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from fastperc.data.rows import Partition
from fastperc.kernels.linear.quasi_newton import inner
from fastperc.kernels.losses import SQUARED
from fastperc.linear.design import Design, inverse_root, rows_of_design
from fastperc.linear.gram import gram_of
from fastperc.linear.margin.hinges import Hinges
from fastperc.linear.margin.solution import Solution
from fastperc.linear.normal_equations import MOST_ENTRIES
from fastperc.runtime.progress import Progress

FACTORED = 1000  # beyond this many rows and columns, conjugate gradients find each step sooner
MAX_ROUNDS = 150
STEPS_PER_ROUND = 50
STIFFENING = 3  # from one round to the next
ROUGH_GAP = 1e-4  # down to this, rounding that has gathered in the sum of the forces does no harm


def _by_columns(design: Design[Partition], bends: np.ndarray, n_curved: float, slope: np.ndarray) -> np.ndarray:
    if n_curved * slope.size <= 1 << 14:
        curved = np.flatnonzero(bends > 0)
        Z = rows_of_design(design.rows, curved, design.mean, design.scale)
        hessian = Z.T * bends[curved] @ Z
    else:
        rows = design.rows.with_targets(design.rows.y, bends)
        share = 0.03 + n_curved / bends.size  # of the work on all rows: passing over the others takes time too
        hessian = design.products(gram_of(rows, design.centre, share=share))
    diagonal = np.einsum("ii->i", hessian)
    diagonal[:-1] += 1
    diagonal *= 1 + 1e-14  # which keeps it regular
    scale = diagonal**-0.5
    hessian *= scale
    hessian *= scale[:, None]
    _, step, is_indefinite = lapack.dposv(hessian.T, scale * slope)  # which rounding can make it
    return scale * (np.linalg.solve(hessian, scale * slope) if is_indefinite else step)


def _by_rows(design: Design[Partition], curved: np.ndarray, stiffness: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """By Woodbury's identity. Around the mean of these rows, the intercept is apart from the weights."""
    Z = rows_of_design(design.rows, curved, design.mean, design.scale)
    mean = stiffness @ Z / stiffness.sum()
    Z -= mean
    products, step = Z @ Z.T, slope - slope[-1] * mean
    diagonal = np.einsum("ii->i", products)
    diagonal += 1 / stiffness + 1e-14 * diagonal
    step -= np.linalg.solve(products, Z @ step) @ Z
    step[-1] = slope[-1] / stiffness.sum() - mean[:-1] @ step[:-1]
    return step


def _iteratively(design: Design[Partition], curved: np.ndarray, stiffness: np.ndarray, slope: np.ndarray) -> np.ndarray:
    part, penalty = design.on(design.rows.subset(curved, stiffness)), np.append(np.ones(slope.size - 1), 0)
    scale = inverse_root(penalty + design.squares * (stiffness.sum() / design.total_weight))

    def product(scaled: np.ndarray) -> np.ndarray:
        _, pulled = part.loss_and_gradient((scaled * scale)[:, None], SQUARED, labelled=False)
        return (pulled[:, 0] + penalty * scaled * scale) * scale

    operator = LinearOperator((scale.size,) * 2, product, dtype=float)
    return scale * cg(operator, slope * scale, rtol=1e-3, maxiter=5000)[0]


def _newton_step(design: Design[Partition], hinges: Hinges, n_curved: float, slope: np.ndarray) -> np.ndarray:
    """`n_curved` rows lie on the rounded part of the hinge."""
    if not n_curved:  # the intercept has no curvature at all: step as if one row were about to lend it some
        return -slope / np.append(np.ones(slope.size - 1), hinges.stiffness.max())
    if slope.size <= min(FACTORED, 100 + n_curved):
        return -_by_columns(design, hinges.bends, n_curved, slope)
    curved = np.flatnonzero(hinges.bends > 0)
    are_few = n_curved <= FACTORED and n_curved * slope.size <= MOST_ENTRIES // (16 if design.rows.is_sparse else 1)
    return -(_by_rows if are_few else _iteratively)(design, curved, hinges.bends[curved], slope)


def _end_round(design: Design[Partition], hinges: Hinges, plane: np.ndarray) -> tuple[np.ndarray, float]:
    """The new multipliers, and by what share the objective at `plane` can exceed the optimum, which they bound."""
    scores, penalty = design.scores(plane), inner(plane[:-1], plane[:-1]) / 2
    shortfall = hinges.shortfall(scores)
    primal = penalty + shortfall if not hinges.is_hard else penalty / (1 - shortfall) ** 2 if shortfall < 1 else np.inf
    dual, both, surplus = hinges.next_round(scores, STIFFENING)
    # The bound holds for multipliers that weigh both classes equally.
    positive, negative = (both + surplus) / 2, (both - surplus) / 2
    balanced = min(positive, negative)
    if balanced <= 0:
        return dual, 1.0
    weights = design.pull(hinges.by_class(dual, balanced / positive, -balanced / negative))[:-1]
    return dual, 1 - (2 * balanced - inner(weights, weights) / 2) / primal


def by_newton(
    design: Design[Partition],
    signs: np.ndarray,
    weight: np.ndarray,
    C: float,
    tol: float,
    max_iter: int,
    progress: Progress,
) -> Solution:
    """`signs` is +1 or -1 for each row. A row's cap is `C` times its `weight`, which is about 1."""
    # An easy start: all rows lie on the rounded part, which is mild beside the penalty however large X is.
    stiffness = weight * min(C / 2, 5 / (design.mean_length or 1.0))
    caps = C * weight if np.isfinite(C) else np.where(weight > 0, C, 0)  # infinity times 0 would be NaN
    hinges = Hinges(signs, caps, stiffness, design.rows.n_jobs)
    plane, pulled = np.zeros((2, design.squares.size))  # the latter by the forces
    best, n_steps, n_idle = Solution(plane, np.zeros(signs.size), 0, 1.0), 0, 0
    for _ in range(MAX_ROUNDS):
        if best.gap < ROUGH_GAP or n_idle or hinges.is_hard:
            hinges.forces[:], pulled[:] = 0, 0
        first_step = n_steps
        for _ in range(min(STEPS_PER_ROUND, max_iter - n_steps)):
            total_force, n_curved = hinges.update_forces()
            pulled += design.pull(hinges.changes)
            slope = plane - pulled
            slope[-1] = -pulled[-1]  # the intercept has no penalty
            unsettled = inner(slope[:-1], slope[:-1]) / 2 + abs(slope[-1])  # what the slope adds to the duality gap
            if n_steps > first_step and unsettled <= 0.1 * best.gap * total_force:
                break
            n_steps += 1
            step = _newton_step(design, hinges, n_curved, slope)
            fall = -inner(slope, step)
            if not fall > 0:
                break
            plane = plane + step * hinges.search_line(design.scores(step), fall, inner(step[:-1], step[:-1]))
            if fall <= 1e-13 * total_force:
                break
        multipliers, gap = _end_round(design, hinges, plane)
        progress.advance(n_steps - first_step, gap)
        n_idle += best.gap < 0.5
        if gap <= best.gap or best.gap == 1:
            best, n_idle = Solution(plane, multipliers, 0, min(gap, 1)), 0
        if best.gap <= tol or n_steps == max_iter or n_idle == 10:  # idle rounds mean that precision has run out
            break
    return best._replace(n_steps=n_steps)
