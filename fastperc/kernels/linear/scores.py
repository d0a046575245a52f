"""Scores of rows under hyperplanes.

`weights` is `coef_.T`: (columns, outputs), or (columns,) for one output. Rows are taken a tile at
a time, and their scores held as (outputs, rows), so that a vector spans rows whatever the count of outputs.
"""

from typing import Any

import numpy as np
from numba import types, uintp

from fastperc.kernels.conclusions import N_SPARE, by_output_and_by_row, conclude
from fastperc.kernels.data.columns import ByColumn
from fastperc.kernels.jit import by_type, inlined, kernel
from fastperc.kernels.panel import TILE_ROWS, Panel, Span, lay_out, project
from fastperc.kernels.product import NARROW_HEIGHT
from fastperc.kernels.rows import Csr, by_storage, centred_entry, entries, row_dot
from fastperc.kernels.simd.functions import sqrt
from fastperc.kernels.simd.memory import (
    load,
    load_column,
    load_padded,
    matrix,
    per_line,
    prefetch,
    store,
    store_padded,
)
from fastperc.kernels.simd.tile import (
    Tile,
    column_sums,
    fma,
    height,
    lane,
    maximum,
    one_row_like,
    power_below,
    row_sums,
    square_like,
    tile_like,
    total,
    vector_like,
    where_less,
    width,
)
from fastperc.kernels.simd.transpose import transpose

ENTRIES_AHEAD = 64  # whose weights are fetched into cache before their turn
CANCELLATION = 24  # how much larger than the spread of a row's scores their terms may be, for float32 to do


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
    for output in range(0, count, per_line(weights)):
        prefetch(weights, (column, first + output))
    prefetch(weights, (column, first + count - 1))


def _sparse_sums(X: Csr, row: int, centre: np.ndarray, weights: np.ndarray, output: int, sums: Tile) -> Tile:
    for entry in entries(X, row):
        prefetch_weights(X, entry, weights, output, width(sums))
        sums = fma(load(weights, (uintp(X.indices[entry]), output), sums), centred_entry(X, entry, centre), sums)
    return sums


_row_sums = by_storage(_dense_sums, _sparse_sums)


@inlined
def _score_row(X: Any, row: int, centre: np.ndarray, weights: np.ndarray, intercept: np.ndarray, scores: Any) -> None:
    """Entry by entry, each a vector of outputs."""
    output, narrow, wide = 0, tile_like(scores, 1, 2), tile_like(scores, 1, 3)
    while intercept.size - output > width(narrow):
        store(scores, output, _row_sums(X, row, centre, weights, output, load(intercept, output, wide)))
        output += width(wide)
    if output < intercept.size:
        store(scores, output, _row_sums(X, row, centre, weights, output, load(intercept, output, narrow)))


def _packed(weights: np.ndarray, centre: np.ndarray, room: np.ndarray) -> Panel:
    """In float32, each column's largest weight moves into the scale, so that a row's length bounds its terms."""
    panel = lay_out(room, weights, (weights.shape[1], weights.shape[1]), centre)
    planes, like = panel.planes, vector_like(room)
    for column in range(0, len(weights) if room.itemsize == 4 else 0, width(like)):
        scale = like + 1e-30
        for output in range(len(planes)):
            weight = load_padded(planes, (output, column), like)
            scale = maximum(scale, maximum(weight, 0 - weight))
        scale = power_below(scale)
        store_padded(panel.scale, column, scale)
        for output in range(len(planes)):
            store_padded(planes, (output, column), load_padded(planes, (output, column), like) / scale)
    return panel


# The panel for `score_tile`, in a `room` of `panel_size`; None for None.
panel_for = by_type(lambda *kinds: (lambda weights, centre, room: None) if kinds[-1] == types.none else _packed)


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
                for ahead in range(0, width(group), per_line(X.columns)):
                    prefetch(X.columns, (column, first + 2 * TILE_ROWS + ahead))
                sums = fma(load(X.columns, (column, first), group), weights[column, output], sums)
            store_padded(outputs, (output, row), sums)


def _by_float64(X: Any, rows: Span, centre: Any, weights: Any, intercept: Any, tile: Any, panel: Panel) -> None:
    project(X, rows, panel.planes, panel, False)
    outputs, like = tile[0], vector_like(tile[0])
    for output in range(intercept.size):
        for row in range(0, rows.size, width(like)):
            store_padded(outputs, (output, row), load_padded(panel.sums, (output, row), like) + intercept[output])


@inlined
def _narrow(exact: np.ndarray, outputs: np.ndarray, row: int) -> None:
    """Write a row's scores in float32, as NaN where that blurs their differences."""
    highest, lowest = -np.inf, np.inf
    for output in range(len(outputs)):
        highest, lowest = max(highest, exact[output]), min(lowest, exact[output])
    for output in range(len(outputs)):
        is_true = abs(np.float32(exact[output]) - exact[output]) <= 1e-6 * (highest - lowest)
        outputs[output, row] = exact[output] if is_true else np.nan


def _by_float32(X: Any, rows: Span, centre: Any, weights: Any, intercept: Any, tile: Any, panel: Panel) -> None:
    """Twice as fast. A row whose terms cancel, as they do under a large offset, is done again in float64."""
    project(X, rows, panel.planes, panel, True)
    outputs, exact = panel.sums[: intercept.size], tile[1][0]
    like, offset = vector_like(outputs), 0.0
    for output in range(intercept.size):
        offset = max(offset, abs(intercept[output]))
    for first in range(0, rows.size, width(like)):
        highest = negated_lowest = like - np.inf
        checksum = like
        for output in range(intercept.size):
            score = load_padded(outputs, (output, first), like) + intercept[output]
            store_padded(outputs, (output, first), score)
            highest, negated_lowest = maximum(highest, score), maximum(negated_lowest, 0 - score)
            checksum += score
        limit = (highest + negated_lowest) * CANCELLATION + (checksum - checksum)
        length = sqrt(load_padded(panel.lengths, first, like) + 1e-30)  # smaller squares may have underflowed
        doubtful = where_less(length + offset, limit, 0, 1)
        for member in range(min(width(like), rows.size - first) if total(doubtful) else 0):
            if lane(doubtful, member):
                _score_row(X, rows.start + first + member, centre, weights, intercept, exact)
                _narrow(exact, outputs, first + member)


@by_type
def score_tile(X: Any, rows: Any, centre: Any, weights: Any, intercept: Any, tile: Any, panel: Any) -> Any:
    """`outputs[:] = ((X[rows] - centre) @ weights + intercept).T`; by a matrix product unless `panel` is None."""
    if getattr(X, "instance_class", None) is ByColumn:
        return _by_columns
    if isinstance(panel, types.NoneType):
        return _one_output if weights.ndim == 1 else _by_entries
    return _by_float32 if panel[0].dtype == types.float32 else _by_float64


@by_type
def _outputs_in(tile: Any, panel: Any) -> Any:
    """Where `score_tile` leaves them, as the first of a tuple: a kernel cannot return a mere array."""
    is_single = panel != types.none and panel[0].dtype == types.float32
    return (lambda tile, panel: (panel.sums,)) if is_single else (lambda tile, panel: tile)


@inlined
def _check_planes(X: Any, weights: np.ndarray, intercept: np.ndarray) -> None:
    if len(weights) < X.shape[1] or weights.size != intercept.size * len(weights):
        raise ValueError("coef_ and intercept_ do not fit each other and X")


@kernel
def score_rows(
    X: Any,
    centre: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
    tile: np.ndarray,
    room: np.ndarray | None,
    form: int,
    result: np.ndarray,
    winners: np.ndarray,
) -> bool:
    """Write a `form` of `(X - centre) @ weights + intercept`, and return whether those scores are finite.

    Given `room` for a panel, dense rows are scored by a matrix product in its dtype, and else in float64. `form` is
    the address for that dtype. Scores or probabilities go to `result` (rows, outputs or classes).
    """
    _check_planes(X, weights, intercept)
    finite, scores, panel = True, by_output_and_by_row(tile, intercept.size), panel_for(weights, centre, room)
    outputs, spare = _outputs_in(scores, panel)[0][: intercept.size], matrix(scores[1][0], 0, 1, N_SPARE)[0]
    for first in range(0, X.shape[0], TILE_ROWS):
        last = min(first + TILE_ROWS, X.shape[0])
        score_tile(X, Span(first, last, last - first), centre, weights, intercept, scores, panel)
        finite &= conclude(form, outputs, spare, result[first:last], winners[first:last])
    return finite


@kernel
def score_short_rows(X: np.ndarray, weights: np.ndarray, intercept: np.ndarray, result: np.ndarray) -> bool:
    """`score_rows` for the `SCORES` of float64 rows. A vector spans outputs, as in `result`, so nothing is turned."""
    _check_planes(X, weights, intercept)
    group = tile_like(result, NARROW_HEIGHT, 2)
    probe = like = one_row_like(group)
    for row in range(0, len(X), height(group)):
        for output in range(0, intercept.size, width(group)):
            sums = group + load(intercept, output, like)
            for column in range(X.shape[1]):
                prefetch(X, (row + TILE_ROWS, column * height(group)))
                sums = fma(load_column(X, (row, column), group), load(weights, (column, output), like), sums)
            store(result, (row, output), sums)
            probe += column_sums(sums * 0)
    return total(probe) == 0
