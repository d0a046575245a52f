"""The products of a tile of dense rows with many planes, as (planes, rows), so that a vector spans rows."""

from typing import NamedTuple

import numpy as np

from fastperc.kernels.jit import inlined, subroutine
from fastperc.kernels.product import multiply
from fastperc.kernels.simd.memory import (
    CACHE_LINE,
    first_line,
    load,
    load_padded,
    matrix,
    per_line,
    prefetch,
    store_padded,
)
from fastperc.kernels.simd.tile import (
    GROUP,
    N_REGISTERS,
    Tile,
    column_sums,
    fma,
    height,
    one_row_like,
    row_sums,
    square_like,
    tile_like,
    vector_like,
    width,
)
from fastperc.kernels.simd.transpose import transpose, transposed

TILE_ROWS, TILE_STRIDE = 64, 80
STRIP = 96  # columns of a turned tile that stay in the first-level cache
LONG_STRIP = 17  # cache lines of a row whose share of the planes does
ROW_GROUP = min(GROUP, N_REGISTERS // 8)  # rows whose sums with five planes fill the registers
FEW_PLANES, LONG_ROW = 20, 8  # and columns for each, from which summing across the lanes costs less than turning


class Span(NamedTuple):
    """The rows of a tile."""

    start: int
    stop: int
    size: int


class Panel(NamedTuple):
    """Planes for rows that are read as `(x - centre) * scale`, and scratch. All is padded; planes to whole fives."""

    planes: np.ndarray  # (planes, columns)
    centre: np.ndarray
    scale: np.ndarray
    sums: np.ndarray  # (planes, TILE_STRIDE): the products
    lengths: np.ndarray  # (TILE_STRIDE,) the squared lengths of the rows
    strip: np.ndarray  # (STRIP, TILE_STRIDE) for a part of the tile


def panel_size(n_columns: int, n_planes: int, n_summed: int) -> int:
    """The room that `lay_out` needs, in either dtype."""
    n_rows = 2 + n_planes + 4 + 16  # the centre, the scale, and the planes in whole fives and then whole vectors
    return CACHE_LINE + (STRIP + 1 + n_summed + 4) * TILE_STRIDE + n_rows * (n_columns + 32)


@inlined
def lay_out(room: np.ndarray, weights: np.ndarray, counts: tuple[int, int], centre: np.ndarray) -> Panel:
    """With a scale of 1. `counts` is of the planes, the first columns of `weights`, and the most in a `project`."""
    (n_planes, n_summed), line, like = counts, per_line(room), vector_like(room)
    tile = matrix(room, first_line(room), STRIP + 1 + n_summed + 4, TILE_STRIDE)
    stride = (-(-len(weights) // line) | 1) * line  # an odd count of cache lines, or planes would evict each other
    rows = matrix(tile[0], tile.size, 2 + -(-(n_planes + 4) // line) * line, stride)
    for column in range(0, len(weights), width(like)):
        store_padded(rows, (0, column), load(centre, column, like))
        store_padded(rows, (1, column), like + 1)
    transpose(weights, len(weights), n_planes + 4, rows[2:])
    return Panel(rows[2 : 2 + n_planes], rows[0], rows[1], tile[STRIP + 1 :], tile[STRIP], tile[:STRIP])


@inlined
def read_rows(X: np.ndarray, index: tuple[int, int], panel: Panel, like: Tile) -> Tile:
    one_row = one_row_like(like)
    x = load(X, index, like) - load_padded(panel.centre, index[1], one_row)
    return x * load_padded(panel.scale, index[1], one_row)


@inlined
def _coming(X: np.ndarray, rows: Span, place: int, start: int, stop: int) -> tuple[int, int]:
    """Where the strip from `start` to `stop` begins at this place; or, past the tile, the next strip that is read."""
    if place < rows.size:
        return rows.start + place, start
    return (rows.start + place - rows.size, stop) if stop < X.shape[1] else (rows.start + place, 0)


@inlined
def _across_rows(X: np.ndarray, rows: Span, planes: np.ndarray, panel: Panel, measures: bool) -> None:
    """No lane idles, whatever the count of planes, for the price of turning the tile."""
    sums, lengths, strip = panel.sums, panel.lengths, panel.strip
    square, like = square_like(sums), vector_like(sums)
    for start in range(0, X.shape[1], STRIP):
        stop = min(start + STRIP, X.shape[1])
        for place in range(0, rows.size, height(square)):
            coming, ahead = _coming(X, rows, place + height(square), start, stop)
            squares = load_padded(lengths, place, like) if start else like
            for column in range(0, stop - start, width(like)):
                for member in range(height(square)):
                    prefetch(X, (coming + member, ahead + column))
                x = transposed(read_rows(X, (rows.start + place, start + column), panel, square))
                store_padded(matrix(strip[column], 0, height(square), TILE_STRIDE), (0, place), x)
                if measures:
                    squares += column_sums(x * x)
            store_padded(lengths, place, squares)
        multiply(planes[:, start:stop], strip, sums[: len(planes)], (0, rows.size), lengths[:0], start > 0)


@inlined
def _add_row_sums(sums: np.ndarray, place: int, terms: Tile, add: bool) -> None:
    some = row_sums(terms)
    store_padded(sums, place, some + load_padded(sums, place, some) if add else some)


@inlined
def _five_planes(X: np.ndarray, at: tuple, planes: np.ndarray, first: int, panel: Panel, reads: bool) -> None:
    """The products of a group of rows with the planes from `first` on, over one strip.

    If it `reads` the rows, it also measures and stages them for the later planes.
    """
    (row, place, start, stop, coming, ahead), sums = at, panel.sums
    group, like = tile_like(sums, ROW_GROUP, 1), vector_like(sums)
    staged = matrix(panel.strip[0], 0, ROW_GROUP, LONG_STRIP * per_line(sums))
    five = matrix(planes[first], start, 5, planes.shape[1])
    squares = sums_0 = sums_1 = sums_2 = sums_3 = sums_4 = group
    for column in range(0, stop - start, width(like)):
        # Fetching the next rows is spread over the sweeps, so that it overlaps their arithmetic.
        prefetch(X, (coming, ahead + column))
        prefetch(X, (coming + 1, ahead + column))
        if reads:
            if len(planes) <= 5:
                prefetch(X, (coming + 2, ahead + column))
                prefetch(X, (coming + 3, ahead + column))
            x = read_rows(X, (row, start + column), panel, group)
            store_padded(staged, (0, column), x)
            squares = fma(x, x, squares)
        else:
            x = load_padded(staged, (0, column), group)
        sums_0 = fma(x, load_padded(five, (0, column), like), sums_0)
        sums_1 = fma(x, load_padded(five, (1, column), like), sums_1)
        sums_2 = fma(x, load_padded(five, (2, column), like), sums_2)
        sums_3 = fma(x, load_padded(five, (3, column), like), sums_3)
        sums_4 = fma(x, load_padded(five, (4, column), like), sums_4)
    if reads:
        _add_row_sums(panel.lengths, place, squares, start > 0)
    _add_row_sums(sums[first], place, sums_0, start > 0)
    _add_row_sums(sums[first + 1], place, sums_1, start > 0)
    _add_row_sums(sums[first + 2], place, sums_2, start > 0)
    _add_row_sums(sums[first + 3], place, sums_3, start > 0)
    _add_row_sums(sums[first + 4], place, sums_4, start > 0)


@inlined
def _along_rows(X: np.ndarray, rows: Span, planes: np.ndarray, panel: Panel) -> None:
    """For long rows and few planes: the dot products of a group of rows with five planes at a time."""
    like, longest = vector_like(panel.sums), LONG_STRIP * per_line(panel.sums)
    size = -(-X.shape[1] // (-(-X.shape[1] // longest) * width(like))) * width(like)  # of even strips
    for start in range(0, X.shape[1], size):
        stop = min(start + size, X.shape[1])
        for place in range(0, rows.size + -rows.size % 8, ROW_GROUP):
            row, (coming, ahead) = min(rows.start + place, rows.stop - 1), _coming(X, rows, place + 8, start, stop)
            for member in range(4):  # a strip that is not aligned reaches into one more cache line
                prefetch(X, (coming + member, ahead + size))
            _five_planes(X, (row, place, start, stop, coming, ahead), planes, np.intp(0), panel, np.bool_(True))
            for first in range(5, len(planes), 5):
                _five_planes(X, (row, place, start, stop, coming + 2, ahead), planes, first, panel, np.bool_(False))


@subroutine
def project(X: np.ndarray, rows: Span, planes: np.ndarray, panel: Panel, measures: bool) -> None:
    """Fill the panel's `sums` for some of its `planes`, and its `lengths` at least if `measures`."""
    if len(planes) <= FEW_PLANES and X.shape[1] >= LONG_ROW * (len(planes) + -len(planes) % 5):
        _along_rows(X, rows, planes, panel)
    else:
        _across_rows(X, rows, planes, panel, measures)
