"""Picking, copying, checking, measuring and encoding rows."""

import numpy as np
from scipy import sparse

from benchmarks.kernel_cases.case import ANY_ROWS, DOUBLE, INTEGERS, alike, case, filling, read_only

SELECTIONS = ["RANDOM", "SHUFFLE", "CYCLIC", "SWEEP"]


@case("random_row", sizes=[(1,), (37,), (2**40,)], timed=[(1000,)], forms=INTEGERS)
def random_row(draw, kernel, twin, n_rows):
    return alike(kernel, twin, 7, 11, n_rows)


@case(
    "pick_rows",
    sizes=[(selection, n_rows) for selection in SELECTIONS for n_rows in (1, 301)],
    timed=[(selection, n_rows) for selection in SELECTIONS[:2] for n_rows in (10_000, 1_000_000)],
    forms=INTEGERS,
)
def pick_rows(draw, kernel, twin, selection, n_rows):
    return alike(kernel, twin, 7, 3, 0, n_rows, SELECTIONS.index(selection), draw.zeros(n_rows))


@case("data.sampling.shuffle_epochs", sizes=[(1, 3), (5, 37)], timed=[(50, 1000)], forms=INTEGERS)
def shuffle_epochs(draw, kernel, twin, n_epochs, n_rows):
    return alike(kernel, twin, 7, (3, 11), 2, n_rows, draw.zeros((n_epochs, n_rows - 2)))


@case("data.sampling.keep_wanted", sizes=[(0,), (1,), (201,)], timed=[(100_000,)], forms=INTEGERS)
def keep_wanted(draw, kernel, twin, n_picks):
    picks, wanted = draw.rng.integers(500, size=n_picks), draw.rng.random(500) < 0.6

    def kept_by(keep):
        moved = picks.copy()
        return moved[: keep(moved, wanted)]

    return lambda: kept_by(kernel), lambda: kept_by(twin)


@case("data.columns.copy_rows", sizes=[(1, 0, 1), (3, 5, 45), (16, 2, 32), (37, 33, 17)], timed=[(100, 0, 1000)])
def copy_rows(draw, kernel, twin, n_columns, start, n_rows):
    from fastperc.kernels.simd.memory import padded

    columns = draw.normal((n_columns, start + n_rows))
    ours, theirs = (draw.unset((padded(n_rows, draw.dtype), n_columns)) for _ in range(2))
    return (
        filling(ours[:n_rows], kernel, columns, start, n_rows, ours),
        filling(theirs[:n_rows], twin, columns, start, n_rows, theirs),
    )


def _index_arrays(draw, n_rows, n_columns, flaw):
    X = sparse.csr_array(np.vstack([draw.rng.random((n_rows, n_columns)) < 0.3, np.ones(n_columns)]))
    X.indices[-2:] = X.indices[{"sound": [-2, -1], "unsorted": [-1, -2], "repeated": [-1, -1]}[flaw]]
    return read_only(X.indices), read_only(X.indptr)


_FLAWS = {
    "sizes": [(37, n_columns, flaw) for n_columns in (2, 21) for flaw in ("sound", "unsorted", "repeated")],
    "timed": [(2000, 100, "sound")],
    "forms": ["csr-int32"],
}


@case("data.csr.columns_ascend", **_FLAWS)
def columns_ascend(draw, kernel, twin, n_rows, n_columns, flaw):
    indices, indptr = _index_arrays(draw, n_rows, n_columns, flaw)
    return lambda: kernel(indices, indptr, indptr.size - 1, n_columns, indices.size), lambda: twin(indices, indptr)


@case("data.csr.repeats_a_column", **_FLAWS)
def repeats_a_column(draw, kernel, twin, n_rows, n_columns, flaw):
    indices, indptr = _index_arrays(draw, n_rows, n_columns, flaw)
    return lambda: kernel(indices, indptr, np.zeros(2 << n_columns.bit_length(), int)), lambda: twin(indices, indptr)


@case(
    "data.moments.column_moments",
    sizes=[(139, n_columns) for n_columns in (1, 7, 8, 21)],
    timed=[(2000, 100)],
    forms=ANY_ROWS,
    single=1e-10,
)
def column_moments(draw, kernel, twin, n_rows, n_columns):
    from fastperc.kernels.data.moments import N_SUMS

    (X, dense), weight = draw.rows(draw.normal((n_rows, n_columns)) + 5), draw.row_weights(n_rows)
    origin = draw.array(dense[0], float)
    sums = (
        draw.zeros((n_columns + 1, N_SUMS), float).T if draw.is_sparse else draw.zeros((N_SUMS, n_columns + 1), float)
    )
    return filling(sums[:5, :-1], kernel, X, weight, origin, sums), lambda: twin(dense, weight, origin)


@case("data.moments.finish_moments", sizes=[(1,), (21,)], timed=[(10_000,)], forms=DOUBLE)
def finish_moments(draw, kernel, twin, n_columns):
    from fastperc.kernels.data.moments import COUNT, N_SUMS

    origin, sums, table = draw.normal(n_columns), draw.positive((N_SUMS, n_columns + 1)), draw.zeros((3, n_columns + 1))
    sums[:, 2::3] = 0  # columns without entries
    return filling(table, kernel, origin, sums, table), lambda: twin(origin, sums[:, :-1], sums[COUNT, -1])


def _log_map(draw, kernel, twin, X):
    table, mapped = draw.positive((3, X.shape[1])), draw.unset(X.shape)
    X[1:2, 0] = np.nan
    arguments = read_only(draw.array(X.ravel())), draw.array(np.tile(table, 8)), mapped.ravel()
    return filling(mapped, kernel, *arguments), lambda: twin(X, table)


_DECADES = {
    "sizes": [(*shape, decades) for shape in [(1, 1), (5, 3), (67, 7), (3, 37)] for decades in (1, 300)],
    "timed": [(2000, 20, 3)],
    "forms": DOUBLE,
    "double": 1e-12,
}


@case("encoding.log_scale.log_shares", **_DECADES | {"double": 1e-14})
def log_shares(draw, kernel, twin, n_rows, n_columns, decades):
    shape = n_rows, n_columns
    return _log_map(draw, kernel, twin, draw.normal(shape) * 10 ** draw.rng.uniform(-1, decades, shape))


@case("encoding.log_scale.log_values", **_DECADES)
def log_values(draw, kernel, twin, n_rows, n_columns, decades):
    return _log_map(draw, kernel, twin, draw.rng.uniform(-decades, decades, (n_rows, n_columns)))


@case("encoding.ranks.rank_values", sizes=[(1, 2), (131, 3), (70, 48), (200, 1001)], timed=[(10_000, 48)], forms=DOUBLE)
def rank_values(draw, kernel, twin, n_values, n_knots):
    knots = np.sort(draw.normal(n_knots))
    values = draw.array(np.concatenate([draw.normal(n_values) * 2, knots[::5], knots[-1:], [np.nan, 1e300]]))
    return alike(kernel, twin, read_only(values), draw.array(knots), draw.unset(values.size))
