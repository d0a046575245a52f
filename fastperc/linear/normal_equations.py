"""Solving penalised least squares, for the least-squares models and for each Newton step of the widest margin."""

import warnings

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from fastperc.kernels.linear import add_gram
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_zeros, row_stride
from fastperc.linear.design import Design, inverse_root, uncentred
from fastperc.runtime.checks import refuse_values
from fastperc.runtime.moments import measure
from fastperc.runtime.rows import Partition, Rows
from fastperc.runtime.threads import interruptibly

DIRECT_COLUMNS = 1500  # beyond this, the columns x columns matrix is never formed


def targets_of(y: np.ndarray, n_outputs: int) -> np.ndarray:
    """(rows, outputs): numbers as they are, and labels as +1 for an output's class and -1 for the others."""
    if y.ndim == 2:
        return y
    return np.where(y[:, None] == (np.arange(n_outputs) if n_outputs > 1 else 1), 1.0, -1.0)


def squared_loss(scores: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    residual = scores - targets_of(y, scores.shape[1])
    return residual**2 / 2, residual


def block_gram(block: Block, centre: np.ndarray, n_outputs: int) -> np.ndarray:
    """The upper triangle of the weighted Gram matrix of `[X - centre, 1, targets]`."""
    extra = np.ones((block.X.shape[0], 1 + n_outputs))
    if n_outputs:
        extra[:, 1:] = targets_of(block.y, n_outputs)
    size = block.X.shape[1] + 1 + n_outputs
    stride = row_stride(size, np.float64)
    gram = aligned_zeros((size, stride), np.float64)
    add_gram(block.X, centre, block.weight, extra, aligned_zeros((64, stride), np.float64), gram)
    if not np.isfinite(gram.diagonal()).all():
        refuse_values(block.X)
    return gram[:, :size]


def gram_of(rows: Rows, centre: np.ndarray, n_outputs: int = 0) -> np.ndarray:
    size = rows.n_columns + 1 + n_outputs
    return rows.sum(block_gram, centre, n_outputs, effort=1 + size / 20, result_size=size * size)


def _eigenpairs(upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return interruptibly(np.linalg.eigh, upper, "U", n_operations=len(upper) ** 3)


def _solve_symmetric(upper: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve for a semidefinite matrix, given by its upper triangle. Directions lost in rounding get no weight."""
    scale = inverse_root(upper.diagonal())
    values, vectors = _eigenpairs(upper * scale * scale[:, None])
    kept = values > 1e-14 * values[-1]
    basis = vectors[:, kept] * scale[:, None]
    return basis / values[kept] @ (basis.T @ right)


def _scatter(gram: np.ndarray, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The means of the columns and then the targets, and the upper triangle of their products around those means."""
    one, others = n_columns, np.delete(np.arange(len(gram)), n_columns)
    sums = np.concatenate([gram[:one, one], gram[one, one + 1 :]])
    means = sums / gram[one, one]
    scatter = gram[np.ix_(others, others)] - np.outer(means, sums)
    varies = scatter.diagonal() > 1e-13 * gram.diagonal()[others]  # what is left of a constant column is rounding
    return means, np.triu(scatter * varies * varies[:, None])


def solve_gram(gram: np.ndarray, n_columns: int, alpha: float) -> np.ndarray:
    """The ridge planes, with a free intercept, from the sum of `block_gram`."""
    means, scatter = _scatter(gram, n_columns)
    columns, targets = slice(n_columns), slice(n_columns, None)
    coef = _solve_symmetric(scatter[columns, columns] + alpha * np.eye(n_columns), scatter[columns, targets])
    return np.vstack([coef, means[targets] - means[columns] @ coef]).T


def cross_validate(gram: np.ndarray, n_columns: int, n_rows: int, alphas: np.ndarray) -> np.ndarray:
    """For each of `alphas`, an estimate of the error on new rows (generalised cross-validation), without a pass."""
    _, scatter = _scatter(gram, n_columns)
    values, vectors = _eigenpairs(scatter[:n_columns, :n_columns])
    values = np.maximum(values, 0)
    explained = ((vectors.T @ scatter[:n_columns, n_columns:]) ** 2).sum(axis=1)
    damped = values + np.maximum(alphas[:, None], 1e-14 * values[-1] + 1e-300)
    residual = scatter.diagonal()[n_columns:].sum() - (explained / damped * (2 - values / damped)).sum(axis=1)
    # Each degree of freedom counts a little more than one, or a fit through every row would look like a good one.
    spare = n_rows - 1.2 * (values / damped).sum(axis=1)
    return np.where(spare > 0, np.maximum(residual, 0) / np.maximum(spare, 1e-9) ** 2, np.inf)


def solve_iteratively(design: Design, alpha: float, right: np.ndarray, rtol: float) -> tuple[np.ndarray, bool]:
    """Solve `(gram + penalty) @ plane = right` by conjugate gradients, and tell whether `rtol` was reached."""
    decay, scale = design.penalty(alpha), design.step_scale(alpha)

    def product(scaled: np.ndarray) -> np.ndarray:
        _, pulled = design.loss_and_gradient((scaled * scale)[None], lambda scores, _: (scores, scores))
        return (pulled[0] + decay * scaled * scale) * scale

    solution, failed = cg(
        LinearOperator((scale.size,) * 2, product, dtype=float), right * scale, rtol=rtol, maxiter=5000
    )
    return solution * scale, not failed


def _leading_mean(partition: Partition) -> np.ndarray | None:
    """Any point among the rows will do as a centre: `solve_gram` corrects for the rest of the offset."""
    active = partition.active()
    leading = active[:256] if active.size else np.arange(min(256, partition.n_active()))
    if not leading.size:
        return None
    rows = partition.take(leading)
    return rows[0] + (rows - rows[0]).mean(axis=0)


def least_squares(rows: Rows, n_outputs: int, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """`coef_` and `intercept_` that minimise the squared error plus `alpha` times the squared weights."""
    if rows.n_columns > DIRECT_COLUMNS or rows.n_columns >= rows.n_active():
        design = Design.around_mean(rows, measure(rows))
        _, gradients = design.loss_and_gradient(np.zeros((n_outputs, rows.n_columns + 1)), squared_loss)
        planes, solved = zip(
            *(solve_iteratively(design, alpha, -gradient, 1e-12) for gradient in gradients), strict=True
        )
        if not all(solved):
            warnings.warn("Least squares did not reach full precision: raise alpha.", ConvergenceWarning, stacklevel=4)
        return design.uncentred(np.array(planes))
    if rows.is_sparse:
        centre = Design.of(rows, measure(rows)).centre
    else:
        with np.errstate(invalid="ignore"):  # the pass names any NaN or infinity
            centre = np.nan_to_num(
                next(mean for mean in rows.each(_leading_mean) if mean is not None), posinf=0, neginf=0
            )
    return uncentred(solve_gram(gram_of(rows, centre, n_outputs), rows.n_columns, alpha), centre)
