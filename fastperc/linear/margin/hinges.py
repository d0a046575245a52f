"""What the method of multipliers holds for each row. `kernels/linear/rounded_hinge.py` explains the terms."""

import numpy as np

from fastperc.kernels.linear.quasi_newton import inner
from fastperc.kernels.linear.rounded_hinge import follow_line, probe_line, update_forces
from fastperc.runtime.pieces import each_piece, sum_pieces


class Hinges:
    """The hinges of all rows. They start rounded off around multipliers of 0, for a plane that scores each row 0."""

    def __init__(self, signs: np.ndarray, caps: np.ndarray, stiffness: np.ndarray, n_jobs: int | None) -> None:
        self.signs, self.caps, self.stiffness, self.n_jobs = signs, caps, stiffness, n_jobs
        self.is_hard = caps.max() == np.inf
        self.raw, self.forces = stiffness.copy(), np.zeros(signs.size)
        self.changes, self.bends = np.empty((2, signs.size))

    def update_forces(self) -> tuple[float, float]:
        """Returns their sum, and the count of curved rows."""
        vectors = self.signs, self.caps, self.stiffness, self.raw, self.forces, self.changes, self.bends
        return sum_pieces(update_forces, vectors, self.n_jobs)

    def search_line(self, scores: np.ndarray, fall: float, bend: float) -> float:
        """Take the best step along one that adds `scores`, and return its length.

        `fall` is how steeply the objective falls at the start, and `bend` the curvature of the penalty.
        """
        low, high, length = 0.0, np.inf, 1.0
        vectors = self.signs, self.caps, self.stiffness, self.raw, scores
        for _ in range(200):
            slope, curvature = sum_pieces(probe_line, vectors, self.n_jobs, length)
            slope, curvature = slope - fall + bend * length, curvature + bend
            if abs(slope) <= 0.01 * fall or high - low <= 1e-9 * low:
                break
            low, high = (length, high) if slope < 0 else (low, length)
            length -= slope / curvature if curvature else np.inf
            if not low < length < high:
                length = 4 * low if high == np.inf else (low + high) / 2 if low else high / 4
        each_piece(follow_line, (self.signs, self.stiffness, self.raw, scores), self.n_jobs, length)
        return length

    def shortfall(self, scores: np.ndarray) -> float:
        """The sum of the true hinges; for a hard margin, the most by which a row falls short of it."""

        def of(signs: np.ndarray, caps: np.ndarray, scores: np.ndarray) -> float:
            gaps = 1 - signs * scores
            return gaps.max(where=caps > 0, initial=-np.inf) if self.is_hard else inner(caps, gaps.clip(0, out=gaps))

        return (max if self.is_hard else sum)(each_piece(of, (self.signs, self.caps, scores), self.n_jobs))

    def next_round(self, scores: np.ndarray, stiffening: float) -> tuple[np.ndarray, float, float]:
        """Round off anew, around the forces. Returns these new multipliers, their sum, and that times the signs."""
        multipliers = np.empty(scores.size)

        def renew(
            signs: np.ndarray,
            caps: np.ndarray,
            stiffness: np.ndarray,
            raw: np.ndarray,
            scores: np.ndarray,
            dual: np.ndarray,
        ) -> tuple[float, float]:
            np.minimum(np.maximum(raw, 0, out=dual), caps, out=dual)
            stiffness *= stiffening
            np.add(dual, stiffness * (1 - signs * scores), out=raw)
            return dual.sum(), inner(dual, signs)

        vectors = self.signs, self.caps, self.stiffness, self.raw, scores, multipliers
        return multipliers, *sum_pieces(renew, vectors, self.n_jobs)

    def by_class(self, amounts: np.ndarray, positive: float, negative: float) -> np.ndarray:
        """`amounts` times the factor of each row's class, in `changes`."""

        def weigh(signs: np.ndarray, amounts: np.ndarray, weighed: np.ndarray) -> None:
            np.multiply(signs * ((positive - negative) / 2) + (positive + negative) / 2, amounts, out=weighed)

        each_piece(weigh, (self.signs, amounts, self.changes), self.n_jobs)
        return self.changes
