"""Stochastic gradient descent for a stream of rows, whose columns' units are learnt on the way.

The weights stay in the units of X, so new statistics change the steps but not the model. A step is AdaGrad's on
rescaled columns, and touches only the columns where the row is not zero. Those that are hardly ever zero are centred.
"""

from typing import Any

import numpy as np
from numba import intp, uintp

from fastperc.kernels.data.moments import NEARLY_FULL, WILD
from fastperc.kernels.jit import inlined, kernel
from fastperc.kernels.linear.sums import label_loss
from fastperc.kernels.losses import SQUARED
from fastperc.kernels.rows import Csr, by_storage, entries, weight_of
from fastperc.kernels.simd.functions import sqrt
from fastperc.kernels.simd.memory import load, load_padded, matrix, store_padded
from fastperc.kernels.simd.tile import (
    Tile,
    fma,
    largest,
    maximum,
    minimum,
    total,
    vector_like,
    where_equal,
    where_less,
    width,
)

# Of a column's non-zero entries: their count, recent mean and variance, squared gradients, how many differed from the
# one before, and the latest. The table's last row is the intercept's, and has the count of rows, their mean weight, and
# the `SQUARES` of their rescaled entries.
COUNT, MEAN, VARIANCE, GRADIENTS, CHANGES, LATEST, N_STATISTICS = range(7)
SQUARES = VARIANCE
# The cells of a row hold those for its entries, and these.
VALUE, CENTRE, PRECISION, MOVE, KEPT, N_PARTS = range(N_STATISTICS, N_STATISTICS + 6)
FORGETTING = 8  # the statistics follow the latest eighth of the entries, so a wild first row does not last
SOFTMAX_RATE, BERNOULLI_RATE, SQUARED_RATE = 2.5, 1.8, 0.3
PRIOR = 16.0  # squared gradients that every column starts with
FEWEST = 4  # entries that give a first idea of a variance
SETTLED = 32  # entries after which the units are taken as known
FAR = 8.0  # in spreads
WILD_PULL = 2.0  # in spreads: wild cells widen a column without bound only if they are over a quarter of it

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
        count += uintp(x != 0)
    return intp(count)


@inlined
def _units(count: Tile, mean: Tile, variance: Tile, n_rows: float, rounding: float) -> tuple[Tile, Tile]:
    """The columns' centres, and their variances around these; 0 while there is none to speak of."""
    trusted = where_less(count, FEWEST, 0, where_less(mean * mean * rounding**2, variance, variance, 0))
    gap, full = mean * ((n_rows - count) * (1 / n_rows)), NEARLY_FULL * n_rows  # by which the zeros lower the mean
    around_zero, around_mean = fma(mean, mean, variance), fma(mean, gap, trusted)
    return where_less(count, full, 0, mean - gap), where_less(count, full, around_zero, around_mean)


@inlined
def _news(count: Tile) -> Tile:
    """The share of the latest of so many entries in their statistics."""
    return where_less(FEWEST, count, FORGETTING, 1) / where_less(FEWEST, count, count + SETTLED, count)


@inlined
def _rescale(cells: np.ndarray, n_cells: int, n_rows: float, rounding: float) -> tuple[float, float, bool]:
    """Take the entries into their columns' statistics, and fill in `CENTRE`, `PRECISION` and `KEPT`.

    Returns the sum and the largest of the rescaled entries' squares, and whether any weights must shrink.
    """
    squares = greatest = shrinking = like = vector_like(cells)
    for at in range(0, n_cells, width(like)):
        x, count = load(cells[VALUE, :n_cells], at, like), load(cells[COUNT, :n_cells], at, like) + 1
        mean, variance = load(cells[MEAN, :n_cells], at, like), load(cells[VARIANCE, :n_cells], at, like)
        # A repeated entry leaves the variance alone. Else its gaps would make a standardised flag look wild.
        is_new = where_equal(x, load(cells[LATEST, :n_cells], at, like), 0, 1)
        changes = load(cells[CHANGES, :n_cells], at, like) + is_new
        centre, before = _units(count, mean, variance, n_rows, rounding)
        is_wild = where_less(before * WILD**2, (x - centre) * (x - centre), where_less(SETTLED, changes, 1, 0), 0)
        reach = where_less(0, before, sqrt(before) * where_less(0, is_wild, WILD_PULL, FAR), np.inf)
        reach = where_less(FEWEST, changes, reach, np.inf)
        offset = maximum(minimum(x, centre + reach), centre - reach) - mean
        share = where_less(0, is_new, _news(changes), 0)
        mean, variance = fma(_news(count), offset, mean), (1 - share) * fma(share * offset, offset, variance)
        # A centre that this row has moved would lean toward its class, and push the intercept by every column.
        _, after = _units(count, mean, variance, n_rows, rounding)
        precision = where_less(1e-300, after, 1 / after, 0)
        # Where a young column turns out wider than it seemed, the steps so far were too long for it.
        stepped = where_less(SETTLED, changes, 0, load(cells[GRADIENTS, :n_cells], at, like))
        outgrown = where_less(0, stepped, where_less(2 * before, after, 1, 0), 0)
        store_padded(cells, (COUNT, at), count)
        store_padded(cells, (MEAN, at), mean)
        store_padded(cells, (VARIANCE, at), variance)
        store_padded(cells, (CHANGES, at), changes)
        store_padded(cells, (LATEST, at), x)
        store_padded(cells, (CENTRE, at), centre)
        store_padded(cells, (PRECISION, at), precision)
        store_padded(cells, (KEPT, at), where_less(0, outgrown, sqrt(before * precision), 1))
        store_padded(cells, (MOVE, at), like)
        square = (x - centre) * (x - centre) * precision
        squares, greatest, shrinking = squares + square, maximum(greatest, square), shrinking + outgrown
    return total(squares), largest(greatest), total(shrinking) > 0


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
    scores, loss_work = work[:n_outputs], (work[n_outputs:], matrix(work[2 * n_outputs + 1], 0, 1, n_outputs)[0])
    for row in range(X.shape[0]):
        share = weight_of(weight, row)
        if share == 0:
            continue
        whole[COUNT] += 1
        whole[MEAN] += (share - whole[MEAN]) / whole[COUNT]
        n_cells = _gather(X, row, table, columns, cells)
        squares, greatest, has_outgrown = _rescale(cells, n_cells, whole[COUNT], rounding)
        if has_outgrown:
            _step(columns[:n_cells], cells, scores, weights, intercept)
        damping = 1 / greatest if greatest > WILD**2 else FAR**2 / max(greatest, FAR**2)
        whole[SQUARES] += (1 + squares) * damping

        for output in range(n_outputs):
            score = intercept[output]
            for cell in range(uintp(n_cells)):
                score += cells[VALUE, cell] * weights[uintp(columns[cell]), output]
            scores[output, 0] = score
        label_loss(kind, scores, labels[row : row + 1], weight[:0], 1, loss_work)
        size = 0.0
        for output in range(n_outputs):
            scores[output, 0] *= share * damping
            size += scores[output, 0] ** 2

        rate = usual_rate * np.sqrt(whole[COUNT] / whole[SQUARES])
        prior, decay = PRIOR * whole[MEAN] ** 2, (alpha * whole[MEAN], 0.0) if rescaled else (0.0, alpha)
        whole[GRADIENTS] += size
        for output in range(n_outputs):
            intercept[output] -= rate / np.sqrt(whole[GRADIENTS] + prior) * scores[output, 0]
        _plan(cells, n_cells, size, rate, prior, decay)
        _step(columns[:n_cells], cells, scores, weights, intercept)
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
