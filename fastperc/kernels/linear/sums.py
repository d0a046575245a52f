"""Sums over a block of rows for the linear solvers, in float64 whatever the dtype of the rows."""

from typing import Any

import numpy as np
from numba import types, uintp

from fastperc.kernels.conclusions import by_output_and_by_row
from fastperc.kernels.jit import by_type, inlined, kernel, subroutine
from fastperc.kernels.linear.scores import panel_for, prefetch_weights, score_tile
from fastperc.kernels.losses import BERNOULLI, SOFTMAX, loss_and_delta
from fastperc.kernels.panel import TILE_ROWS, Panel, Span, read_rows
from fastperc.kernels.product import multiply
from fastperc.kernels.rows import Csr, by_storage, centred_entry, entries, row_add, weight_of
from fastperc.kernels.simd.memory import load, load_padded, matrix, per_line, prefetch, store, store_padded
from fastperc.kernels.simd.tile import fma, lane_numbers, tile_like, total, vector_like, where_equal, where_less, width
from fastperc.kernels.simd.transpose import transpose

PULL_STRIP = 64  # columns of a tile that stay in the first-level cache


@kernel
def add_rows(X: Any, centre: np.ndarray, amounts: np.ndarray, sums: np.ndarray) -> None:
    """`sums += amounts @ [X - centre, 1]`. Rows whose amount is zero are not read."""
    for row in range(X.shape[0]):
        if amounts[row] != 0:
            row_add(X, row, centre, amounts[row], sums[:-1])
            sums[-1] += amounts[row]


def _dense_for_one(X: np.ndarray, rows: Span, centre: np.ndarray, tile: Any, panel: None, gradient: np.ndarray) -> None:
    deltas, like, weights = tile[0][0], tile_like(gradient, 1, 4), gradient[:-1]
    for column in range(0, X.shape[1], width(like)):
        sums, middle = load(weights, column, like), load(centre, column, like)
        for row in range(rows.size):
            for ahead in range(0, width(like), per_line(X)):  # the next tile, while this one is in cache
                prefetch(X, (rows.stop + row, column + ahead))
            sums = fma(load(X, (rows.start + row, column), like) - middle, deltas[uintp(row)], sums)
        store(weights, column, sums)
    gradient[-1] += deltas[: rows.size].sum()


def _sparse_for_one(X: Csr, rows: Span, centre: np.ndarray, tile: Any, panel: None, gradient: np.ndarray) -> None:
    deltas = tile[0][0]
    for row in range(rows.size):
        row_add(X, rows.start + row, centre, deltas[uintp(row)], gradient)
    gradient[-1] += deltas[: rows.size].sum()


@inlined
def _add_vectors(source: np.ndarray, row: int, factor: float, target: np.ndarray, place: int) -> None:
    like = vector_like(target)
    for output in range(0, target.shape[1], width(like)):
        added = fma(load_padded(source, (row, output), like), factor, load_padded(target, (place, output), like))
        store_padded(target, (place, output), added)


def _dense_for_many(
    X: np.ndarray, rows: Span, centre: np.ndarray, tile: Any, panel: Panel, gradient: np.ndarray
) -> None:
    deltas, like = tile[0][: len(gradient), : rows.size], vector_like(gradient)
    staged = matrix(panel.strip[0], 0, TILE_ROWS, PULL_STRIP + 8)
    for start in range(0, X.shape[1], PULL_STRIP):
        n_columns = min(PULL_STRIP, X.shape[1] - start)
        for row in range(rows.size):
            for column in range(0, n_columns, width(like)):
                store_padded(staged, (row, column), read_rows(X, (rows.start + row, start + column), panel, like))
        some = matrix(gradient[0], start, len(gradient), gradient.shape[1])
        multiply(deltas, staged, some, (0, n_columns), panel.lengths[:0], True)
    for output in range(len(gradient)):
        sums = like
        for row in range(0, rows.size, width(like)):
            sums += load_padded(tile[0], (output, row), like)
        gradient[output, X.shape[1]] += total(sums)


def _sparse_for_many(X: Csr, rows: Span, centre: np.ndarray, tile: Any, panel: None, gradient: np.ndarray) -> None:
    outputs, deltas = tile
    transpose(outputs, len(outputs), rows.size, deltas)
    for row in range(rows.size):
        for entry in entries(X, rows.start + row):
            prefetch_weights(X, entry, gradient, 0, gradient.shape[1])
            _add_vectors(deltas, row, centred_entry(X, entry, centre), gradient, uintp(X.indices[entry]))
        _add_vectors(deltas, row, 1.0, gradient, X.shape[1])


@by_type
def _pull(X: Any, rows: Any, centre: Any, tile: Any, panel: Any, gradient: Any) -> Any:
    """`gradient += [X[rows] - centre, 1].T @ tile[0].T`"""
    if isinstance(X, types.Array):
        return _dense_for_one if gradient.ndim == 1 else _dense_for_many
    return _sparse_for_one if gradient.ndim == 1 else _sparse_for_many


@subroutine
def label_loss(kind: int, outputs: np.ndarray, labels: np.ndarray, weight: np.ndarray, n_rows: int, work: Any) -> None:
    """`loss_and_delta` for `outputs` (outputs, rows) and class numbers. Without labels, all targets are zero.

    `work` is zeros (outputs + 1, padded rows), which are scratch, and (outputs,), where the losses add up.
    """
    like, n_outputs = vector_like(outputs), len(outputs)
    targets, shares, losses = work[0][:n_outputs], work[0][n_outputs], work[1]
    for row in range(labels.size):
        targets[0, row] = labels[row]
    for row in range(0, n_rows, width(like)):
        share = load(weight, row, like) if weight.size else where_less(lane_numbers(like), n_rows - row, 1, 0)
        store_padded(shares, row, share)
        if labels.size and kind != SOFTMAX and kind != BERNOULLI:
            label = load_padded(targets, (0, row), like)
            for output in range(n_outputs):
                store_padded(targets, (output, row), where_equal(label, output if n_outputs > 1 else 1, 1, -1))
    loss_and_delta(kind, outputs, targets, shares, n_rows, losses)


@kernel
def add_loss(
    X: Any,
    labels: np.ndarray,
    weight: np.ndarray,
    centre: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
    kind: int,
    tile: np.ndarray,
    room: np.ndarray | None,
    work: tuple[np.ndarray, np.ndarray],
    gradient: np.ndarray,
) -> float:
    """The weighted loss of the scores `(X - centre) @ weights + intercept`; its gradient is added to `gradient`.

    That has the intercept after the columns. It is (columns + 1,) for one output, and else (columns + 1, outputs) for
    CSR and (outputs, columns + 1) for dense rows, both padded. These need a float64 `room` for a panel too. `work` is
    that of `label_loss`.
    """
    scores, panel = by_output_and_by_row(tile, intercept.size), panel_for(weights, centre, room)
    for first in range(0, X.shape[0], TILE_ROWS):
        last = min(first + TILE_ROWS, X.shape[0])
        rows = Span(first, last, last - first)
        score_tile(X, rows, centre, weights, intercept, scores, panel)
        label_loss(kind, scores[0][: intercept.size], labels[first:last], weight[first:last], rows.size, work)
        _pull(X, rows, centre, scores, panel, gradient)
    return work[1].sum()


def _dense_gram(X: np.ndarray, centre: np.ndarray, weight: np.ndarray, extra: np.ndarray, tile: Any, gram: Any) -> None:
    like, n_columns = vector_like(tile), X.shape[1]
    size = n_columns + extra.shape[1]
    # A strip of the Gram matrix shares a reading of the tile, but the taller it is, the more lies below the diagonal.
    row, strip = 0, max(8, width(like)) if size < 200 else 32
    while row < X.shape[0]:
        n_rows = 0
        while row < X.shape[0] and n_rows < tile.shape[0]:
            root = np.sqrt(weight_of(weight, row))
            if root > 0:
                for column in range(0, n_columns, width(like)):
                    prefetch(X, (row + 8, column))
                    centred = load(X, (row, column), like) - load(centre, column, like)
                    store_padded(tile, (n_rows, column), centred * root)
                for column in range(extra.shape[1]):
                    tile[n_rows, n_columns + column] = extra[row, column] * root
                n_rows += 1
            row += 1
        for first in range(0, size if n_rows else 0, strip):
            last = min(first + strip, size)
            multiply(tile[:n_rows, first:last].T, tile, gram[first:last], (first, size), centre[:0], True)


def _sparse_gram(X: Csr, centre: np.ndarray, weight: np.ndarray, extra: np.ndarray, tile: Any, gram: Any) -> None:
    n_columns = X.shape[1]
    for row in range(X.shape[0]):
        share = weight_of(weight, row)
        if share == 0:
            continue
        for entry in entries(X, row):
            value, sums = share * centred_entry(X, entry, centre), gram[X.indices[entry]]
            row_add(X, row, centre, value, sums)
            for column in range(extra.shape[1]):
                sums[n_columns + column] += value * extra[row, column]
        for column in range(extra.shape[1]):
            for other in range(column, extra.shape[1]):
                gram[n_columns + column, n_columns + other] += share * extra[row, column] * extra[row, other]


_gram = by_storage(_dense_gram, _sparse_gram)


@kernel
def add_gram(
    X: Any, centre: np.ndarray, weight: np.ndarray, extra: np.ndarray, tile: np.ndarray, gram: np.ndarray
) -> None:
    """`gram += Z.T @ (weight * Z)` for `Z = [X - centre, extra]`, in the upper triangle; the rest is left undefined.

    The rows of `gram` are padded. `tile` is scratch, zeros of some rows as wide as those.
    """
    _gram(X, centre, weight, extra, tile, gram)
