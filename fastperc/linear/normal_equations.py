"""Penalised least squares in closed form."""

import numpy as np
from scipy.linalg import lapack

from fastperc.data.rows import Partition
from fastperc.kernels.losses import SQUARED
from fastperc.linear.design import Design, inverse_root, rows_of_design
from fastperc.linear.gram import centred_gram, gram_of, targets_of
from fastperc.runtime.threads import interruptibly

MOST_DENSE = 1500  # the largest matrix of products that is formed
MOST_SPARSE = 300  # of CSR rows, which become dense for it
MOST_ENTRIES = 1 << 24  # of the rows that are copied for it
MOST_INFLATION = 100


def _solve_symmetric(upper: np.ndarray, right: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Solve for a semidefinite matrix, given by its upper triangle.

    Directions that are lost in rounding, once rows and columns are multiplied by `scale`, get no weight.
    """
    upper, right = upper * scale, right * scale[:, None]
    upper *= scale[:, None]
    # To LAPACK, the transpose is in its own order.
    factor, failed = lapack.dpotrf(upper.T, lower=True) if len(upper) <= MOST_DENSE else (upper, True)
    if not failed and factor.diagonal().min() ** 2 > 1e-9 * upper.diagonal().max():
        return lapack.dpotrs(factor, right, lower=True)[0] * scale[:, None]
    values, vectors = interruptibly(np.linalg.eigh, upper, "U", n_operations=len(upper) ** 3)
    kept = values > 1e-14 * values[-1]
    return vectors[:, kept] / values[kept] @ (vectors[:, kept].T @ right) * scale[:, None]


def _by_columns(design: Design, n_outputs: int, alpha: float) -> np.ndarray:
    """The ridge planes, with a free intercept, from the products of the columns."""
    gram, one = gram_of(design.rows, design.centre, n_outputs), design.scale.size
    _, means, scatter = centred_gram(gram, one)
    scale = design.scale * (scatter.diagonal() > 1e-13 * gram.diagonal()[:one])  # a constant leaves only rounding
    scatter *= scale[:, None]
    upper = scatter[:, :one]
    upper *= scale
    np.einsum("ii->i", upper)[:] += alpha
    coef = _solve_symmetric(upper, scatter[:, one + 1 :], inverse_root(upper.diagonal()))
    planes = np.vstack([coef, means[one + 1 :] - means[:one] * scale @ coef])
    if design.shift.size:
        planes[-1] += design.shift * design.scale @ planes[:-1]
    return planes


@np.errstate(all="ignore")
def _by_refinement(design: Design, n_outputs: int, alpha: float) -> np.ndarray | None:
    """Newton's steps by float64 slopes and a float32 Gram matrix, in half the time. None if that is too rough."""
    hessian = design.products(gram_of(design.rows, design.centre, dtype=np.float32).astype(np.float64))
    diagonal = np.einsum("ii->i", hessian)
    diagonal[:-1] += np.where(design.scale > 0, alpha, 1)
    factor, failed = lapack.dpotrf(hessian, lower=True, overwrite_a=True)
    planes = np.zeros((len(hessian), n_outputs))
    for _ in range(4 if not failed and np.isfinite(factor.diagonal()).all() else 0):
        value, slope = design.objective(planes, SQUARED, alpha)
        step = lapack.dpotrs(factor, slope, lower=True)[0]
        planes -= step
        if 0 < np.vdot(step, slope) < 1e-10 * value:
            return planes
    return None


def _by_rows(design: Design[Partition], n_outputs: int, alpha: float) -> np.ndarray:
    """The weights are a combination of the rows, whose amounts are solved for."""
    rows = design.rows
    active = np.flatnonzero(rows.weights())
    weight, targets = rows.weights()[active], targets_of(rows.y[active], n_outputs)
    root, mean_target = np.sqrt(weight / weight.max())[:, None], np.average(targets, axis=0, weights=weight)
    Z = rows_of_design(rows, active, design.mean, design.scale)
    Z[:, -1] = 0
    Z -= (mean_row := weight @ Z / weight.sum())  # the design may be centred on the bulk
    Z *= root
    products = Z @ Z.T
    # Centred rows sum to zero. Lending that direction some curvature changes no weight, and keeps the matrix regular.
    products += root * root.T * (products.diagonal().mean() / np.sum(root**2))
    products += alpha / weight.max() * np.eye(active.size)
    planes = Z.T @ _solve_symmetric(products, (targets - mean_target) * root, np.ones(active.size))
    planes[-1] = mean_target - mean_row @ planes
    return planes


def solve_directly(design: Design, n_outputs: int, alpha: float) -> np.ndarray | None:
    """The planes of least squared error plus `alpha` times the squared weights, if a closed form is quick."""
    if design.inflation > MOST_INFLATION:  # the products of outliers would round all others away
        return None
    rows = design.rows
    n_rows, most = rows.n_active(), MOST_SPARSE if rows.is_sparse else MOST_DENSE
    if isinstance(rows, Partition) and n_rows <= min(rows.n_columns, most) and n_rows * rows.n_columns <= MOST_ENTRIES:
        return _by_rows(design, n_outputs, alpha)
    if rows.n_columns > min(n_rows, MOST_DENSE):
        return None
    is_wide = rows.n_columns >= 200 + 20 * n_outputs  # so that the Gram matrix costs much more than a slope
    may_refine = is_wide and rows.dtype == np.float32 and alpha and not rows.is_sparse
    planes = _by_refinement(design, n_outputs, alpha) if may_refine else None
    return _by_columns(design, n_outputs, alpha) if planes is None else planes
