"""Ridge regression for many penalties at the cost of one, and the choice among them."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastperc.linear.gram import centred_gram

OVERFITTED = 1.2  # times the least error so far: still weaker penalties will not do better
JUDGES = 64  # the most targets by which a penalty is chosen


class Ridge(NamedTuple):
    error: float  # an estimate of that on new rows, up to a factor
    alpha: float
    coef: np.ndarray  # (outputs, columns)
    intercept: np.ndarray


def best_ridge(gram: np.ndarray, n_columns: int, n_rows: int, alphas: np.ndarray, lonely: np.ndarray) -> Ridge:
    """The best of falling `alphas` by generalised cross-validation, from the upper Gram matrix of `[X, 1, targets]`.

    That takes all rows to pull alike on the fit, so it would miss wild swings around rows that have a column to
    themselves. Those, the `lonely` rows of that matrix times the roots of their weights, are left out one by one.

    The scatter matrix is made tridiagonal, which takes a third of the time of its eigenvectors. Each penalty then
    costs a solve in linear time.
    """
    one, targets = n_columns, slice(n_columns + 1, None)
    sums, means, scatter = centred_gram(gram, one)
    judges = slice(None, None, 1 + (len(gram) - one - 2) // JUDGES)
    variation = (gram.diagonal() - means * sums)[targets][judges].sum()

    # A last row and column of zeros changes nothing, and lets LAPACK take a single column too.
    lower = np.zeros((one + 1, one + 1), order="F")
    lower[:one, :one] = scatter[:, :one].T
    work = len(lower) * (8 if len(lower) < 500 else 32)  # which sets LAPACK's block size
    reflectors, diagonal, beside, factors, _ = lapack.dsytrd(lower, lower=True, lwork=work, overwrite_a=True)
    reflectors = np.asfortranarray(reflectors[1:, :-1])

    def rotated(matrix: np.ndarray, way: str) -> np.ndarray:
        n_targets = matrix.shape[1]  # blocks pay only for many
        work = n_targets if n_targets < 10 else 8 * n_targets + 4160
        rest = lapack.dormqr("L", way, reflectors, factors, matrix[1:], work)[0]
        return np.asfortranarray(np.vstack([matrix[:1], rest]))

    right = rotated(np.pad(scatter[:, targets], ((0, 1), (0, 0))), "T")
    centred = lonely - lonely[:, one, None] * means
    own, own_targets = rotated(np.pad(centred[:, :one].T, ((0, 1), (0, 0))), "T"), centred[:, targets][:, judges]
    rounding = 1e-14 * gram.diagonal()[:one].sum() + 1e-300  # less of a penalty would not make the matrix definite

    def solved(alpha: float, right: np.ndarray) -> np.ndarray:
        return lapack.dptsv(diagonal + alpha, beside, right)[2]

    def freedom(alpha: float) -> float:
        """The trace of the hat matrix. Eliminating from both ends gives the diagonal of a tridiagonal's inverse."""
        damped = diagonal + alpha
        down, up = lapack.dpttrf(damped, beside)[0], lapack.dpttrf(damped[::-1], beside[::-1])[0][::-1]
        return damped.size - (alpha / (down + up - damped)).sum()

    def estimate(alpha: float) -> tuple[float, float, float]:
        """The error of generalised cross-validation, the penalty, and the rows that its fit has to spare."""
        solution = solved(alpha, right[:, judges])
        residual = variation - (solution * (right[:, judges] + alpha * solution)).sum()
        # Each degree of freedom counts a little more than one, or a fit through every row would look like a good one.
        spare = n_rows - 1.2 * freedom(alpha)
        return max(residual, 0) / spare**2 if spare > 0 else np.inf, alpha, spare

    def missed(alpha: float, spare: float) -> float:
        """What that error lacks of those of the lonely rows."""
        squares = np.square(own_targets - own.T @ solved(alpha, right[:, judges])).sum(axis=1)
        pulls = np.einsum("ij,ij->j", own, solved(alpha, own)) + lonely[:, one] ** 2 / gram[one, one]
        return np.maximum(squares / np.maximum(n_rows * (1 - pulls), 1e-6) ** 2 - squares / spare**2, 0).sum()

    estimates = []
    for alpha in np.maximum(alphas, rounding).tolist():
        estimates.append(estimate(alpha))
        if estimates[-1][0] > OVERFITTED * min(estimates)[0]:
            break
    error, alpha = np.inf, estimates[0][1]
    for least, other, spare in sorted(estimates):
        if least < error:
            error, alpha = min((error, alpha), (least + missed(other, spare), other))
    coef = np.ascontiguousarray(rotated(solved(alpha, right), "N")[:one].T)
    return Ridge(error, alpha, coef, means[targets] - coef @ means[:one])
