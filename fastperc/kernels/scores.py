"""Scores of rows under hyperplanes.

`weights` is `coef_.T`: (columns, outputs), or (columns,) for one output. Rows are taken a tile at
a time, and their scores held as (outputs, rows) in float64, so that a vector spans rows whatever the count of outputs.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types, uintp

from fastperc.kernels.columns import ByColumn
from fastperc.kernels.conclusions import conclude
from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.product import multiply
from fastperc.kernels.rows import Csr, by_storage, centred_entry, entries, row_dot
from fastperc.kernels.simd.memory import (
    CACHE_LINE,
    aligned_zeros,
    load,
    load_padded,
    matrix,
    padded,
    prefetch,
    row_stride,
    store,
    store_padded,
)
from fastperc.kernels.simd.tile import (
    GROUP,
    N_REGISTERS,
    Tile,
    fma,
    height,
    lane,
    maximum,
    one_row_like,
    row_sums,
    square_like,
    tile_like,
    total,
    vector_like,
    where_less,
    width,
)
from fastperc.kernels.simd.transpose import transpose, transposed

TILE_ROWS = 64
ROW_GROUP = min(GROUP, N_REGISTERS // 8)  # rows whose sums with five planes fill the registers
ENTRIES_AHEAD = 24  # whose weights are fetched into cache before their turn
CANCELLATION = 32  # how much larger than the spread of a row's scores their terms may be, for float32 to do


class Span(NamedTuple):
    """The rows of a tile."""

    start: int
    stop: int
    size: int


class Panel(NamedTuple):
    """Scratch for scoring dense rows by a matrix product, in the dtype of that product."""

    planes: np.ndarray  # (outputs, columns): the weights, rounded and transposed
    reach: np.ndarray  # (columns,) the largest weight of each; in float32 only
    sums: np.ndarray  # (outputs + 1, rows): the products, and last the sum of their largest terms squared
    columns: Any  # (columns, rows): a strip of the tile, centred and transposed; None to multiply along the rows


def new_panel(n_columns: int, n_outputs: int, dtype: Any, strip: int) -> Panel:
    """For products over `strip` transposed columns at a time, or along uncentred rows if that is 0."""
    stride, size = row_stride(TILE_ROWS, dtype), row_stride(n_columns, dtype)
    return Panel(
        aligned_zeros((padded(n_outputs, dtype), size), dtype),
        np.empty(size if dtype == np.float32 else 0, dtype),
        aligned_zeros((n_outputs + 1, stride), dtype),
        aligned_zeros((padded(min(strip, n_columns), dtype), stride), dtype) if strip else None,
    )


def new_tile(n_rows: int, n_outputs: int) -> np.ndarray:
    """Scratch for the scores of a tile of rows."""
    size = 2 * (n_outputs + 7) * (TILE_ROWS + 8)
    return np.empty(size) if n_rows <= TILE_ROWS else aligned_zeros((size,), np.float64)  # aligning takes time too


@inlined
def by_output_and_by_row(tile: np.ndarray, n_outputs: int) -> tuple[np.ndarray, np.ndarray]:
    """The scratch from `new_tile` as (outputs, rows) and (rows, outputs), both padded."""
    size, stride = n_outputs + -n_outputs % 8, TILE_ROWS + 8
    return matrix(tile, 0, size, stride), matrix(tile, size * stride, TILE_ROWS, size)


@inlined
def _add_column(X: np.ndarray, row: int, centre: np.ndarray, weights: np.ndarray, at: tuple, sums: Tile) -> Tile:
    value = X[uintp(row), at[0]] - centre[at[0]] if centre.size else X[uintp(row), at[0]]
    return fma(load(weights, at, sums), value, sums)


def _dense_sums(X: np.ndarray, row: int, centre: np.ndarray, weights: np.ndarray, output: int, sums: Tile) -> Tile:
    others, half = one_row_like(sums), uintp(X.shape[1] // 2)  # two sums, so that fewer additions wait for each other
    for column in range(half):
        sums = _add_column(X, row, centre, weights, (column + column, output), sums)
        others = _add_column(X, row, centre, weights, (column + column + uintp(1), output), others)
    if X.shape[1] % 2:
        sums = _add_column(X, row, centre, weights, (half + half, output), sums)
    return sums + others


@inlined
def prefetch_weights(X: Csr, entry: int, weights: np.ndarray, first: int, count: int) -> None:
    """Of a later entry than this one: `count` outputs from `first`, in `weights` (columns, outputs)."""
    column = uintp(X.indices[min(entry + uintp(ENTRIES_AHEAD), uintp(X.indptr[-1] - 1))])
    for output in range(0, count, CACHE_LINE // weights.itemsize):
        prefetch(weights, (column, first + output))


def _sparse_sums(X: Csr, row: int, centre: np.ndarray, weights: np.ndarray, output: int, sums: Tile) -> Tile:
    for entry in entries(X, row):
        prefetch_weights(X, entry, weights, output, width(sums))
        sums = fma(load(weights, (uintp(X.indices[entry]), output), sums), centred_entry(X, entry, centre), sums)
    return sums


_row_sums = by_storage(_dense_sums, _sparse_sums)


@inlined
def _score_row(X: Any, row: int, centre: np.ndarray, weights: np.ndarray, intercept: np.ndarray, scores: Any) -> None:
    """Entry by entry, each a vector of outputs."""
    output, narrow, wide = 0, tile_like(scores, 1, 2), tile_like(scores, 1, 4)
    while intercept.size - output > width(narrow):
        store(scores, output, _row_sums(X, row, centre, weights, output, load(intercept, output, wide)))
        output += width(wide)
    if output < intercept.size:
        store(scores, output, _row_sums(X, row, centre, weights, output, load(intercept, output, narrow)))


@inlined
def _pack(weights: np.ndarray, panel: Panel) -> None:
    transpose(weights, len(weights), weights.shape[1], panel.planes)
    like = vector_like(panel.planes)
    for column in range(0, panel.reach.size, width(like)):
        largest = like
        for output in range(weights.shape[1]):
            weight = load_padded(panel.planes, (output, column), like)
            largest = maximum(largest, maximum(weight, 0 - weight))
        store_padded(panel.reach, column, largest)


def _across_rows(X: np.ndarray, rows: Span, centre: np.ndarray, panel: Panel) -> None:
    """No lane idles, whatever the count of outputs, for the price of transposing the tile."""
    planes, reach, sums, columns = panel
    square, like, n_outputs = square_like(columns), vector_like(columns), len(sums) - 1
    for start in range(0, X.shape[1], len(columns)):
        stop = min(start + len(columns), X.shape[1])
        for row in range(rows.start, rows.stop, width(like)):
            for column in range(start, stop, width(like)):
                for member in range(width(like)):
                    prefetch(X, (row + member + width(like), column))
                x = load(X, (row, column), square)
                if centre.size:
                    x = x - load(centre, column, like)
                store_padded(columns, (column - start, row - rows.start), transposed(x))
        multiply(planes[:n_outputs, start:stop], columns, sums[:-1], (0, rows.size), reach[:0], start > 0)
        for row in range(0, rows.size if reach.size else 0, 4 * width(like)):
            group = tile_like(columns, 1, 4)
            squares = load_padded(sums, (n_outputs, row), group) if start else group
            for column in range(uintp(start), uintp(stop)):
                term = load_padded(columns, (column - uintp(start), row), group) * reach[column]
                squares = fma(term, term, squares)
            store_padded(sums, (n_outputs, row), squares)


def _along_rows(X: np.ndarray, rows: Span, centre: np.ndarray, panel: Panel) -> None:
    """For long rows and few outputs: the dot products of a group of rows with five planes at a time."""
    planes, reach, sums, _ = panel
    group, like, n_outputs = tile_like(sums, ROW_GROUP, 1), vector_like(sums), len(sums) - 1
    # Fetching the next rows is spread evenly over the sweeps, so that it overlaps their arithmetic.
    pace = 1 + (height(group) * width(like) - 1) // ((n_outputs + 4) // 5 * 2 + (reach.size > 0))
    for place in range(0, rows.size + -rows.size % 8, height(group)):
        row = min(rows.start + place, rows.stop - 1)
        coming, ahead = row + 2 * height(group), 0
        for first in range(0, n_outputs, 5):
            second, third = min(first + 1, n_outputs - 1), min(first + 2, n_outputs - 1)
            fourth, fifth = min(first + 3, n_outputs - 1), min(first + 4, n_outputs - 1)
            sums_1 = sums_2 = sums_3 = sums_4 = sums_5 = group
            for column in range(0, X.shape[1], width(like)):
                prefetch(X, (coming, ahead))
                prefetch(X, (coming, ahead + pace))
                ahead += 2 * pace
                x = load(X, (row, column), group)
                sums_1 = fma(x, load_padded(planes, (first, column), like), sums_1)
                sums_2 = fma(x, load_padded(planes, (second, column), like), sums_2)
                sums_3 = fma(x, load_padded(planes, (third, column), like), sums_3)
                sums_4 = fma(x, load_padded(planes, (fourth, column), like), sums_4)
                sums_5 = fma(x, load_padded(planes, (fifth, column), like), sums_5)
            store_padded(sums, (first, place), row_sums(sums_1))
            store_padded(sums, (second, place), row_sums(sums_2))
            store_padded(sums, (third, place), row_sums(sums_3))
            store_padded(sums, (fourth, place), row_sums(sums_4))
            store_padded(sums, (fifth, place), row_sums(sums_5))
        squares = group
        for column in range(0, X.shape[1] if reach.size else 0, width(like)):
            prefetch(X, (coming, ahead))
            ahead += pace
            term = load(X, (row, column), group) * load_padded(reach, column, like)
            squares = fma(term, term, squares)
        store_padded(sums, (n_outputs, place), row_sums(squares))


# Fills `panel.sums` for `X[rows] - centre`.
_multiply = by_type(lambda X, rows, centre, panel: _along_rows if panel[3] == types.none else _across_rows)


def _dense_dots(X: np.ndarray, rows: Span, centre: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    group, like = square_like(scores), vector_like(scores)
    for row in range(rows.start, rows.stop, height(group)):
        sums = group
        for column in range(0, X.shape[1], width(like)):
            prefetch(X, (row + 2 * height(group), column * height(group)))
            x = load(X, (row, column), group)
            if centre.size:
                x = x - load(centre, column, like)
            sums = fma(x, load(weights, column, like), sums)
        store_padded(scores, row - rows.start, row_sums(sums))


def _sparse_dots(X: Csr, rows: Span, centre: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    like = vector_like(scores)
    store_padded(scores, (rows.size - 1) // width(like) * width(like), like)
    for row in range(rows.start, rows.stop):
        scores[uintp(row - rows.start)] = row_dot(X, row, centre, weights, X.shape[0])


_dots = by_storage(_dense_dots, _sparse_dots)


def _one_output(X: Any, rows: Span, centre: Any, weights: Any, intercept: Any, tile: Any, panel: None) -> None:
    scores, like = tile[0][0], vector_like(tile[0])
    _dots(X, rows, centre, weights, scores)
    for row in range(0, rows.size, width(like)):
        store_padded(scores, row, load_padded(scores, row, like) + intercept[0])


def _by_entries(X: Any, rows: Span, centre: Any, weights: Any, intercept: Any, tile: Any, panel: None) -> None:
    outputs, by_row = tile
    for row in range(rows.start, rows.stop):
        _score_row(X, row, centre, weights, intercept, by_row[row - rows.start])
    transpose(by_row[: rows.size], rows.size, intercept.size, outputs)


def _by_columns(X: ByColumn, rows: Span, centre: Any, weights: Any, intercept: Any, tile: Any, panel: None) -> None:
    """For uncentred rows and (columns, outputs) weights. A vector spans rows as they lie, so nothing is turned."""
    outputs, group = tile[0], tile_like(tile[0], 1, 8)
    for output in range(intercept.size):
        for row in range(0, rows.size, width(group)):
            first, sums = X.start + rows.start + row, group + intercept[output]
            for column in range(uintp(X.shape[1])):
                for ahead in range(0, width(group), CACHE_LINE // X.columns.itemsize):
                    prefetch(X.columns, (column, first + 2 * TILE_ROWS + ahead))
                sums = fma(load(X.columns, (column, first), group), weights[column, output], sums)
            store_padded(outputs, (output, row), sums)


def _by_float64(X: Any, rows: Span, centre: Any, weights: Any, intercept: Any, tile: Any, panel: Panel) -> None:
    if rows.start == 0:
        _pack(weights, panel)
    _multiply(X, rows, centre, panel)
    outputs, like = tile[0], vector_like(tile[0])
    for output in range(intercept.size):
        for row in range(0, rows.size, width(like)):
            store_padded(outputs, (output, row), load_padded(panel.sums, (output, row), like) + intercept[output])


def _by_float32(X: Any, rows: Span, centre: Any, weights: Any, intercept: Any, tile: Any, panel: Panel) -> None:
    """Twice as fast. A row whose terms cancel, as they do under a large offset, is done again in float64."""
    if rows.start == 0:
        _pack(weights, panel)
    _multiply(X, rows, centre, panel)
    outputs, by_row = tile
    like = vector_like(outputs)
    for first in range(0, rows.size, width(like)):
        highest = negated_lowest = like - np.inf
        checksum = like
        for output in range(intercept.size):
            score = load_padded(panel.sums, (output, first), like) + intercept[output]
            store_padded(outputs, (output, first), score)
            highest, negated_lowest = maximum(highest, score), maximum(negated_lowest, 0 - score)
            checksum += score
        limit = (highest + negated_lowest) * CANCELLATION + (checksum - checksum)
        squares = load_padded(panel.sums, (intercept.size, first), like)
        doubtful = where_less(squares + 1e-30, limit * limit, 0, 1)  # smaller squares may have underflowed
        for member in range(width(like) if total(doubtful) else 0):
            if lane(doubtful, member):
                _score_row(X, min(rows.start + first + member, rows.stop - 1), centre, weights, intercept, by_row[0])
                for output in range(intercept.size):
                    outputs[output, first + member] = by_row[0, output]


@by_type
def score_tile(X: Any, rows: Any, centre: Any, weights: Any, intercept: Any, tile: Any, panel: Any) -> Any:
    """`tile[0] = ((X[rows] - centre) @ weights + intercept).T`; by a matrix product unless `panel` is None."""
    if getattr(X, "instance_class", None) is ByColumn:
        return _by_columns
    if isinstance(panel, types.NoneType):
        return _one_output if weights.ndim == 1 else _by_entries
    return _by_float32 if panel[0].dtype == types.float32 else _by_float64


@kernel
def score_rows(
    X: Any,
    centre: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
    tile: np.ndarray,
    panel: Panel | None,
    form: int,
    result: np.ndarray,
    winners: np.ndarray,
) -> bool:
    """Write what `form` asks of `(X - centre) @ weights + intercept`, and return whether those scores are finite.

    `SCORES` (rows, outputs) and `PROBABILITIES` (rows, classes) go to `result`, and `WINNERS` to `winners` (rows,).
    """
    if len(weights) < X.shape[1] or weights.size != intercept.size * len(weights):
        raise ValueError("coef_ and intercept_ do not fit each other and X")
    finite, scores = True, by_output_and_by_row(tile, intercept.size)
    for first in range(0, X.shape[0], TILE_ROWS):
        last = min(first + TILE_ROWS, X.shape[0])
        score_tile(X, Span(first, last, last - first), centre, weights, intercept, scores, panel)
        finite &= conclude(form, scores[0], intercept.size, last - first, result[first:last], winners[first:last])
    return finite
