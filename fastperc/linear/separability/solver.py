"""Is there a hyperplane between two classes?

Take each row with a constant 1, negated for the negative class. If the convex hull of these holds the origin, the
classes overlap; otherwise its point nearest the origin is a separating hyperplane. That point rests on few rows, so
it is found on a small working set, which takes in the rows that the current hyperplane serves worst.
"""

from itertools import islice
from typing import Any

import numpy as np
from scipy.linalg import lstsq, qr
from scipy.optimize import nnls

from fastperc.data.checks import check_features, local_rows
from fastperc.data.moments import Moments, measure
from fastperc.data.rows import Partition
from fastperc.data.targets import encode_labels
from fastperc.kernels.losses import SQUARED_HINGE
from fastperc.linear.base import block_scores
from fastperc.linear.descent import descend
from fastperc.linear.design import Design, inverse_root
from fastperc.linear.separability.proof import Separability, hyperplane_proof, overlap_proof, used_columns
from fastperc.runtime.threads import interruptibly

MAX_ROUNDS = 200
MAX_WORKING_ROWS = 2000
MAX_WORKING_ENTRIES = 1 << 25
WIDE = 200  # from this many columns a round is costly, so a descent gets the first try

Guess = tuple[np.ndarray, np.ndarray]  # the coef (1, columns) and intercept (1,) of a good hyperplane


def check_separability(X: Any, y: Any, *, n_jobs: int | None = -1) -> Separability:
    """Whether a hyperplane has one class of y strictly on each side, with a proof that was verified in float64.

    X is dense or sparse. y has two classes, of which the larger label is the positive one. `n_jobs` threads share
    the passes over the rows.
    """
    rows, classes = encode_labels(local_rows(check_features(X), y, None, n_jobs))
    if len(classes) > 2:
        raise ValueError(
            f"Separability is a question about two classes, but y has {len(classes)}. Ask it for each class against "
            "the rest: {label: check_separability(X, y == label) for label in np.unique(y)}."
        )
    return decide(rows, 1, measure(rows))


def decide_if_cheap(rows: Partition, positive: int, moments: Moments, guess: Guess, work_done: int) -> bool | None:
    """The verdict, unless it would take longer than both a few hundredths of a second and `work_done`."""
    rank = min(rows.n_rows, rows.n_columns)
    if 100 * rank**2 * rows.n_columns > max(work_done, 100 * WIDE**3):
        return None
    return decide(rows, positive, moments, guess).separable


def decide(rows: Partition, positive: int, moments: Moments, guess: Guess | None = None) -> Separability:
    """The verdict on the label `positive` against the others, among the rows of positive weight."""
    rows = rows.with_targets((rows.y == positive).astype(np.int32), rows.weight)
    signs = 2 * rows.y.astype(np.int8) - 1
    if rows.weight.size:
        signs[rows.weight == 0] = 0
    design = Design.of(rows, moments, moments.unit_scale(np.dtype(float)))
    centre = design.centre if design.centre.size else np.zeros(rows.n_columns)
    n_taken = min(2 * rows.n_columns + 32, 500)
    if rows.n_columns < WIDE and guess is not None:
        working = _contested(rows, signs, guess, n_taken + n_taken // 4)
    elif rows.n_columns < WIDE:
        members = (np.flatnonzero(signs == side) for side in (1, -1))
        working = np.concatenate([of_class[:: 1 + of_class.size // n_taken] for of_class in members])
    else:
        proof, working = _try_plane(rows, signs, _rough_plane(design), centre, n_taken)
        if proof is not None:
            return proof
    mean, variance = moments.mean_and_variance()
    return _refine(rows, signs, working, n_taken, centre, np.sqrt(variance + (mean - centre) ** 2))


def _contested(rows: Partition, signs: np.ndarray, guess: Guess, count: int) -> np.ndarray:
    """Up to `count` of the rows that a good hyperplane gets wrong or barely right.

    Their pulls on it nearly cancel, so where the classes overlap the origin lies deep in their hull.
    """
    sample = np.flatnonzero(signs != 0)
    sample = sample[:: 1 + sample.size // (32 * count)]
    sampled = rows if sample.size == rows.n_rows else rows.only(sample)
    margins = sampled.stack(block_scores, *guess)[:, 0] * signs[sample]
    worst = np.sort(sample[margins.argsort()[: max(count, 5 * np.count_nonzero(margins <= 0) // 2)]])
    count = min(count, worst.size)
    return worst[np.arange(count) * worst.size // count]


def _rough_plane(design: Design) -> np.ndarray:
    """A short descent. Once the summed loss is under that of one row on the plane, all are on their side."""
    for point in islice(descend(design, SQUARED_HINGE, 1, alpha=0), 200):
        if point.loss < 0.5 * design.rows.mean_weight() or point.promise < 1e-9:
            break
    return np.append(*design.around_centre(point.planes))


def _try_plane(
    rows: Partition, signs: np.ndarray, plane: np.ndarray, centre: np.ndarray, count: int
) -> tuple[Separability | None, np.ndarray]:
    """The proof, if `plane` separates the centred rows, and the `count` rows that it serves worst."""
    margins = rows.stack(block_scores, plane[None, :-1], plane[-1:], centre)[:, 0]
    margins *= signs
    margins[signs == 0] = np.inf
    worst = np.argpartition(margins, min(count, margins.size - 1))[:count]
    worst = worst[signs[worst] != 0]
    least = margins[worst].min()
    if least <= 0:
        return None, worst
    coef = plane[:-1] / least
    intercept = plane[-1] / least - np.einsum("j,j", coef, centre)
    # Halfway between the classes leaves the most room for rounding.
    intercept -= (margins[signs > 0].min() - margins[signs < 0].min()) / (2 * least)
    return hyperplane_proof(rows, signs, coef, intercept), worst


def _nearest_point(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Weights on `points` for their hull's point nearest the origin, its direction, and about its distance.

    None if the solver runs out of steps.
    """
    lengths = np.linalg.norm(points, axis=1)
    points = points / lengths[:, None]  # a row says the same at any length, and outliers would drown the others
    compact = qr(points.T, mode="r")[0][: len(points)] if points.shape[1] > len(points) else points.T
    system = np.vstack([compact, np.ones(len(points))])
    try:
        weights, distance = nnls(system, np.eye(1, len(system), len(system) - 1)[0], maxiter=30 * len(points))
    except RuntimeError:
        return None
    weights[weights < 1e-13] = 0
    direction = weights @ points
    if 1e-14 < distance < 1e-4:  # so short a sum is mostly rounding; the plane through its rows is not
        direction = lstsq(points[weights > 0], np.ones(np.count_nonzero(weights)), lapack_driver="gelsy")[0]
    return weights / lengths, direction, distance


def _refine(
    rows: Partition, signs: np.ndarray, working: np.ndarray, n_taken: int, centre: np.ndarray, spread: np.ndarray
) -> Separability:
    """Changes `centre` and `spread` in place where it zooms in."""
    closest, n_zooms = np.inf, 0
    for _ in range(MAX_ROUNDS):
        taken = rows.take(working)
        n_used = min(rows.n_columns, taken.size)
        if working.size > MAX_WORKING_ROWS or working.size * n_used > MAX_WORKING_ENTRIES:
            return Separability(None, reason="the problem is over the size limit of the exact solver")
        columns, points = used_columns(taken)
        scale = inverse_root(spread[columns] ** 2)
        lifted = np.column_stack([(points - centre[columns]) * scale, np.ones(len(points))]) * signs[working, None]
        nearest = interruptibly(_nearest_point, lifted, n_operations=3 * lifted.size * min(lifted.shape))
        if nearest is None:
            break
        weights, direction, distance = nearest
        resting = weights > 0
        support = working[resting]
        if distance < 1e-7 and (proof := overlap_proof(rows, signs, support, weights[resting])) is not None:
            return proof

        plane = np.zeros(rows.n_columns + 1)
        plane[columns], plane[-1] = direction[:-1] * scale, direction[-1]
        proof, worst = _try_plane(rows, signs, plane, centre, n_taken)
        if proof is not None:
            return proof
        if distance < closest and distance > 1e-14:
            closest, working = distance, np.union1d(support, worst)
        elif n_zooms < 5:
            # Precision has run out, perhaps because far rows set the scale. Measure from the rows that matter.
            closest, n_zooms = np.inf, n_zooms + 1
            anchor = points[weights.argmax()]
            centre[columns] = np.where(centre[columns] != 0, anchor, 0) if rows.is_sparse else anchor
            local = np.average(abs(points[resting] - centre[columns]), axis=0, weights=weights[resting])
            spread[columns] = np.where(local > 0, local, spread[columns])
        else:
            break
    return Separability(None, reason="the solver ran out of steps or precision, as the classes all but touch")
