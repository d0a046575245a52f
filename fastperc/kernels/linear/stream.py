"""Stochastic gradient descent for a stream of rows, whose columns' units are learnt on the way.

A step is AdaGrad's on columns that are rescaled as `running.py` describes. It touches those where the row is not zero.
"""

from typing import Any

import numpy as np
from numba import intp, uintp

from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.linear.running import centre_and_variance, kept_share, with_entry
from fastperc.kernels.linear.sums import label_loss
from fastperc.kernels.losses import SQUARED
from fastperc.kernels.rows import Csr, by_storage, entries, weight_of
from fastperc.kernels.simd.functions import sqrt
from fastperc.kernels.simd.memory import load, load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import fma, maximum, minimum, total, vector_like, where_less, width

# A column's running moments, and its squared gradients. The table's last row is the intercept's, and has the count of
# rows, their mean weight, and the squares of their rescaled entries.
COUNT, MEAN, SQUARES, GRADIENTS, N_STATISTICS = range(5)
# The cells of a row hold those for its entries, and these.
VALUE, LARGEST, CENTRE, PRECISION, MOVE, KEPT, N_PARTS = range(N_STATISTICS, N_STATISTICS + 7)
SOFTMAX_RATE, BERNOULLI_RATE, SQUARED_RATE = 2.5, 1.8, 0.3
PRIOR = 16.0  # squared gradients that every column starts with

_places = by_storage(lambda X, row: range(uintp(X.shape[1])), lambda X, row: entries(X, row))


def _dense_entry(X: np.ndarray, row: int, place: int) -> tuple[int, float]:
    return place, X[uintp(row), place]


def _sparse_entry(X: Csr, row: int, place: int) -> tuple[int, float]:
    return uintp(X.indices[place]), X.data[place]


_entry = by_storage(_dense_entry, _sparse_entry)


@inlined
def _gather(X: Any, row: int, table: np.ndarray, columns: np.ndarray, cells: np.ndarray) -> int:
    """Note the row's non-zero entries, each with its column's line of the table, and count them."""
    count = uintp(0)
    for place in _places(X, row):
        column, x = _entry(X, row, place)
        columns[count], cells[VALUE, count] = column, x
        for part in range(N_STATISTICS):
            cells[part, count] = table[column, part]
        cells[LARGEST, count] = 0
        count += uintp(x != 0)
    return intp(count)


@inlined
def _derivatives(
    kind: int, label: np.ndarray, columns: np.ndarray, cells: np.ndarray, planes: tuple, work: np.ndarray
) -> float:
    """Put those of the row's loss by its scores into `work[:outputs, 0]`, and sum their squares. Fills `LARGEST`."""
    (weights, intercept), n_outputs, size = planes, planes[1].size, 0.0
    for output in range(n_outputs):
        score = intercept[output]
        for cell in range(uintp(columns.size)):
            weight = weights[uintp(columns[cell]), output]
            score += cells[VALUE, cell] * weight
            cells[LARGEST, cell] = max(cells[LARGEST, cell], abs(weight))
        work[output, 0] = score
    losses = matrix(work[2 * n_outputs + 1], 0, 1, n_outputs)[0]
    label_loss(kind, work[:n_outputs], label, losses[:0], 1, (work[n_outputs:], losses))
    for output in range(n_outputs):
        size += work[output, 0] ** 2
    return size


@inlined
def _rescale(
    cells: np.ndarray, n_cells: int, n_rows: float, rounding: float, rate: float, error: float
) -> tuple[float, bool]:
    """Take the entries into their columns' moments, and fill in `CENTRE`, `PRECISION` and `KEPT`.

    `n_rows` came before this one. Returns the sum of the rescaled entries' squares, and whether any weights
    must shrink.
    """
    length = shrinkage = like = vector_like(cells)
    for at in range(0, n_cells, width(like)):
        x, count = load(cells[VALUE, :n_cells], at, like), load(cells[COUNT, :n_cells], at, like)
        mean, squares = load(cells[MEAN, :n_cells], at, like), load(cells[SQUARES, :n_cells], at, like)
        # A centre that this row has moved would lean toward its class, and push the intercept by every column.
        centre, before = centre_and_variance(count, mean, squares, n_rows, rounding)
        count, mean, squares = with_entry(count, mean, squares, x, 1.0)
        _, after = centre_and_variance(count, mean, squares, n_rows + 1, rounding)
        precision = where_less(0, after, 1 / after, 0)
        ratio = where_less(0, before, sqrt(before * precision), 1)
        largest, limit = load(cells[LARGEST, :n_cells], at, like), count * rate * sqrt(precision)
        # A column that widens in rows which the model gets wrong has moved, so each may cost up to half its weights.
        kept = kept_share(largest, minimum(limit, maximum(limit * (1 - error), largest / 2)), ratio)
        store_padded(cells, (COUNT, at), count)
        store_padded(cells, (MEAN, at), mean)
        store_padded(cells, (SQUARES, at), squares)
        store_padded(cells, (CENTRE, at), centre)
        store_padded(cells, (PRECISION, at), precision)
        store_padded(cells, (KEPT, at), kept)
        store_padded(cells, (MOVE, at), like)
        length, shrinkage = fma((x - centre) * precision, x - centre, length), shrinkage + (1 - kept)
    return total(length), total(shrinkage) > 0


@inlined
def _plan(cells: np.ndarray, n_cells: int, size: float, rate: float, prior: float, decay: tuple[float, float]) -> None:
    """Add a gradient of squared `size` to the columns' sums, and fill in `MOVE` and `KEPT` for the step.

    `decay` is the penalty on the weights of rescaled columns, and that in the units of X.
    """
    like = vector_like(cells)
    for at in range(0, n_cells, width(like)):
        offset = load(cells[VALUE, :n_cells], at, like) - load_padded(cells, (CENTRE, at), like)
        count, precision = load_padded(cells, (COUNT, at), like), load_padded(cells, (PRECISION, at), like)
        gradients = fma(offset * offset * precision, size, load(cells[GRADIENTS, :n_cells], at, like))
        step = where_less(0, precision, rate / sqrt(gradients + prior), 0)
        store_padded(cells, (GRADIENTS, at), gradients)
        store_padded(cells, (MOVE, at), step * precision * offset)
        # A column's entries share its penalty, which is taken at the end of the step and so never overshoots.
        store_padded(cells, (KEPT, at), count / fma(step, fma(precision, decay[1], decay[0]), count))


@inlined
def _step(
    columns: np.ndarray, cells: np.ndarray, deltas: np.ndarray, weights: np.ndarray, intercept: np.ndarray
) -> None:
    """Move and shrink the weights. The intercept makes up for what that does at the columns' centres."""
    for output in range(intercept.size):
        delta, lift = deltas[output, 0], 0.0
        for cell in range(uintp(columns.size)):
            before = weights[uintp(columns[cell]), output]
            after = weights[uintp(columns[cell]), output] = (before - cells[MOVE, cell] * delta) * cells[KEPT, cell]
            lift += (after - before) * cells[CENTRE, cell]
        intercept[output] -= lift


@kernel
def learn_rows(
    X: Any,
    labels: np.ndarray,
    weight: np.ndarray,
    kind: int,
    alpha: float,
    rescaled: bool,
    rounding: float,
    table: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
    work: np.ndarray,
    columns: np.ndarray,
    cells: np.ndarray,
) -> bool:
    """Take a step for each row in turn; or change nothing and return False, if X is not finite.

    `weights` is (columns, outputs) and `table` (columns + 1, `N_STATISTICS`). If `rescaled`, `alpha` weighs the weights
    of rescaled columns, in rows of mean weight. `work` is zeros (3 * outputs + 1, 8), and `columns` (n,) and `cells`
    (`N_PARTS`, n) are scratch, for n at least 8 more than the entries of any row.
    """
    if len(weights) != X.shape[1] or weights.shape[1] != intercept.size or len(work) != 3 * intercept.size + 1:
        raise ValueError("coef_ and intercept_ do not fit each other and X")
    for row in range(X.shape[0]):
        for place in _places(X, row):
            if not abs(_entry(X, row, place)[1]) < 1e150:
                return False
    n_outputs, whole = intercept.size, table[-1]
    usual_rate = SQUARED_RATE if kind == SQUARED else BERNOULLI_RATE if n_outputs == 1 else SOFTMAX_RATE
    deltas, planes = work[:n_outputs], (weights, intercept)
    for row in range(X.shape[0]):
        share, label = weight_of(weight, row), labels[row : row + 1]
        if share == 0:
            continue
        n_cells = _gather(X, row, table, columns, cells)
        size = _derivatives(kind, label, columns[:n_cells], cells, planes, work)
        rate = usual_rate * np.sqrt(whole[COUNT] / max(whole[SQUARES], 1.0))
        length, must_shrink = _rescale(cells, n_cells, whole[COUNT], rounding, rate, np.sqrt(size))
        if must_shrink:
            _step(columns[:n_cells], cells, deltas, weights, intercept)
            size = _derivatives(kind, label, columns[:n_cells], cells, planes, work)
        whole[COUNT] += 1
        whole[MEAN] += (share - whole[MEAN]) / whole[COUNT]
        whole[SQUARES] += 1 + length

        rate, size = usual_rate * np.sqrt(whole[COUNT] / whole[SQUARES]), share * share * size
        prior, decay = PRIOR * whole[MEAN] ** 2, (alpha * whole[MEAN], 0.0) if rescaled else (0.0, alpha)
        whole[GRADIENTS] += size
        for output in range(n_outputs):
            deltas[output, 0] *= share
            intercept[output] -= rate / np.sqrt(whole[GRADIENTS] + prior) * deltas[output, 0]
        _plan(cells, n_cells, size, rate, prior, decay)
        _step(columns[:n_cells], cells, deltas, weights, intercept)
        for cell in range(uintp(n_cells)):
            for part in range(N_STATISTICS):
                table[uintp(columns[cell]), part] = cells[part, cell]
    return True


@kernel
def learn_sparse_row(data: Any, indices: Any, indptr: Any, weights: Any, intercept: Any, held: tuple) -> bool:
    """`learn_rows` for the unchecked arrays of one CSR row; also False unless its columns ascend and are in range.

    `held` is the other arguments, in their order.
    """
    labels, weight, kind, alpha, rescaled, rounding, table, work, columns, cells = held
    if indptr.size != 2 or indptr[0] != 0 or not 0 <= indptr[1] <= min(data.size, indices.size, columns.size - 8):
        return False
    for entry in range(indptr[1]):
        if not (indices[entry - 1] if entry else -1) < indices[entry] < len(weights):
            return False
    X = Csr(data, indices, indptr, (1, len(weights)))
    return learn_rows(
        X, labels, weight, kind, alpha, rescaled, rounding, table, weights, intercept, work, columns, cells
    )
