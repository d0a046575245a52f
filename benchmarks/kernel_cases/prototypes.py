"""Finding, weighing and moving prototypes."""

from functools import partial

import numpy as np

from benchmarks.kernel_cases.case import DOUBLE, alike, case, filling, read_only

_STEP = {"sizes": [(1, 1), (3, 16), (20, 37), (7, 150)], "timed": [(40, 25), (40, 400)]}
_ROWS = {"sizes": [(1, 1, 1), (9, 11, 37), (90, 21, 70), (67, 140, 101)], "timed": [(1000, 40, 100)]}


def _grid(draw, n_units):
    return draw.array(np.divmod(np.arange(n_units), int(n_units**0.5)))


@case("nearest_unit", **_STEP)
def nearest_unit(draw, kernel, twin, n_columns, n_units):
    return alike(kernel, twin, draw.whole(n_columns), draw.whole((n_columns, n_units)), draw.unset(n_units))


@case("pull_neighbours", **_STEP)
def pull_neighbours(draw, kernel, twin, n_columns, n_units):
    arrays = draw.normal(n_columns), draw.normal((n_columns, n_units)), _grid(draw, n_units)
    return alike(kernel, twin, *arrays, n_units // 2, 1.9, 0.001)


def _rows_and_units(draw, numbers, n_rows, n_columns, n_units):
    """X, the units as the kernels hold them, and their prototypes (columns, units)."""
    from fastperc.prototypes.units import Units

    points = numbers((n_units, n_columns))
    return read_only(numbers((n_rows, n_columns))), Units(points, draw.dtype, np.ones(n_columns)), points.T.copy()


def _assignment(draw, kernel, twin, size, scratch_size):
    X, units, prototypes = _rows_and_units(draw, draw.whole, *size)
    results = np.empty(len(X), np.intp), draw.unset(len(X), float)
    return filling(results, kernel, X, units.packed, draw.unset(scratch_size(units.book)), *results), lambda: twin(
        X, prototypes
    )


@case("prototypes.distances.assign", **_ROWS)
def assign(draw, kernel, twin, *size):
    from fastperc.kernels.prototypes.distances import scratch_size

    return _assignment(draw, kernel, twin, size, scratch_size)


@case("prototypes.screening.assign_screened", twin="prototypes.distances.assign", **_ROWS)
def assign_screened(draw, kernel, twin, *size):
    from fastperc.kernels.prototypes.screening import screen_size

    return _assignment(draw, kernel, twin, size, screen_size)


def _close(draw):
    """Numbers at distances where bumps have not faded."""
    return lambda shape: draw.array(draw.normal(shape) / shape[1] ** 0.5)


@case(
    "prototypes.distances.respond",
    sizes=[(*size, step) for size in _ROWS["sizes"] for step in (0.0, 2.0)],
    timed=[(1000, 40, 100, 0.0)],
)
def respond(draw, kernel, twin, n_rows, n_columns, n_units, step):
    X, units, prototypes = _rows_and_units(draw, _close(draw), n_rows, n_columns, n_units)
    scratch, responses = draw.unset(units.scratch().size), draw.unset((n_rows, n_units))
    return filling(responses, kernel, X, units.packed, scratch, step, responses), lambda: twin(X, prototypes, step)


@case(
    "prototypes.distances.weigh_bumps",
    sizes=[(*size, n_outputs) for size in _ROWS["sizes"] for n_outputs in (1, 10)],
    timed=[(1000, 40, 100, 1), (1000, 40, 100, 10)],
)
def weigh_bumps(draw, kernel, twin, n_rows, n_columns, n_units, n_outputs):
    from fastperc.prototypes.bumps import Layers

    X, _, prototypes = _rows_and_units(draw, _close(draw), n_rows, n_columns, n_units)
    coef, intercept = draw.normal((n_outputs, n_units)), draw.normal(n_outputs, float)
    layers, scores = Layers(draw.dtype, prototypes.T, np.ones(n_columns), coef), draw.unset((n_rows, n_outputs), float)
    ours = filling(scores, kernel, X, layers.packed, draw.unset(layers.scratch_size), layers.planes, intercept, scores)
    return ours, lambda: twin(X, prototypes, coef, intercept)


def _moving(units, prototypes, ours, theirs):
    """The same calls, which return where they leave the prototypes."""
    return lambda: (ours(), units.columns + units.centre[:, None]), lambda: (theirs(), prototypes)


@case("prototypes.learning.compete", **_ROWS, forms=DOUBLE)
def compete(draw, kernel, twin, n_rows, n_columns, n_units):
    X, units, prototypes = _rows_and_units(draw, draw.normal, n_rows, n_columns, n_units)
    rows, wins = (X, draw.positive(n_rows), draw.rng.integers(n_rows, size=3 * n_rows)), draw.zeros((2, n_units))
    ours = filling(wins[0], kernel, *rows, units.book, draw.unset(units.scratch().size), wins[0])
    return _moving(units, prototypes, ours, filling(wins[1], twin, *rows, prototypes, wins[1]))


@case("prototypes.learning.organize", **_ROWS, forms=DOUBLE)
def organize(draw, kernel, twin, n_rows, n_columns, n_units):
    X, units, prototypes = _rows_and_units(draw, draw.normal, n_rows, n_columns, n_units)
    picks, scratch = draw.rng.integers(n_rows, size=3 * n_rows), draw.unset(units.scratch().size)
    schedule = _grid(draw, n_units), np.linspace(2.1, 0.2, picks.size), np.full(picks.size, 0.2)
    ours = partial(kernel, X, picks, units.book, scratch, *schedule)
    theirs = partial(twin, X, picks, prototypes, *schedule)
    return _moving(units, prototypes, ours, theirs)


@case("prototypes.learning.add_by_unit", **_ROWS, forms=DOUBLE)
def add_by_unit(draw, kernel, twin, n_rows, n_columns, n_units):
    rows = (
        read_only(draw.normal((n_rows, n_columns))),
        draw.row_weights(n_rows),
        draw.rng.integers(n_units, size=n_rows),
    )
    return alike(kernel, twin, *rows, draw.normal(n_columns), draw.zeros((n_units, n_columns + 1)))


@case("prototypes.learning.spread_out", sizes=[(29, 7, 12), (203, 21, 12)], timed=[(2000, 40, 20)], forms=DOUBLE)
def spread_out(draw, kernel, twin, n_points, n_columns, n_chosen):
    from fastperc.kernels.prototypes.distances import ROWS

    _, sample, points = _rows_and_units(draw, draw.normal, 1, n_columns, n_points)
    mass = draw.positive(n_points)
    draws = np.sort(draw.rng.random((n_chosen, ROWS)))
    chosen = np.empty(n_chosen, np.intp)
    scratch = draw.unset(sample.scratch().size)

    def ours():
        kernel(sample.book, scratch, mass, closest := np.full(n_points, 1e100), draws, chosen)
        return chosen, closest

    def theirs():
        return twin(points.T, mass, closest := np.full(n_points, 1e100), draws), closest

    return ours, theirs
