"""The perceptron. On whole numbers no rounding can change a decision, and random labels keep it making mistakes."""

import numpy as np

from benchmarks.kernel_cases.case import ANY_ROWS, DOUBLE, alike, case, filling

WIDTHS = [1, 3, 8, 15, 16, 17, 33, 100]
_STEP = {"sizes": [(width,) for width in WIDTHS], "timed": [(16,), (784,), (20_000,)], "forms": ANY_ROWS, "single": 0}


def _one_step(draw, n_columns):
    return draw.rows(draw.whole((4, n_columns)))[0], 3, draw.whole(n_columns + 1)


@case("dot", **_STEP)
def dot(draw, kernel, twin, n_columns):
    return alike(kernel, twin, *_one_step(draw, n_columns))


@case("classify", **_STEP)
def classify(draw, kernel, twin, n_columns):
    return alike(kernel, twin, *_one_step(draw, n_columns))


@case("update", **_STEP)
def update(draw, kernel, twin, n_columns):
    return alike(kernel, twin, *_one_step(draw, n_columns), -2.0)


@case(
    "learn_picks",
    sizes=[(0, 3), (7, 3), *((50, width) for width in WIDTHS)],
    timed=[(2000, 16), (2000, 784)],
    forms=ANY_ROWS,
    single=0,
)
def learn_picks(draw, kernel, twin, n_picks, n_columns):
    (X, _), picks = draw.rows(draw.whole((n_picks + 1, n_columns))), draw.rng.integers(n_picks + 1, size=n_picks)
    return alike(kernel, twin, X, draw.labels(n_picks + 1, 2) == 1, picks, draw.zeros(n_columns + 1))


class _Training:
    """Rows, and a perceptron that has learned a little: as the kernels hold it, and unpadded for the twins."""

    def __init__(self, draw, n_rows, n_columns, n_outputs):
        from fastperc.data.moments import Moments
        from fastperc.linear.perceptron.state import PerceptronState
        from fastperc.reference.linear.perceptron_units import Units

        values, y = draw.whole((n_rows, n_columns)), draw.labels(n_rows, n_outputs)
        values[:, 0] += 4  # never zero, so that CSR has a column to centre
        X, dense = draw.rows(values)
        self.block, self.dense_block = ((rows, y, np.ones(n_rows) + y % 2) for rows in (X, dense))
        self.columns = np.append(np.arange(n_columns), -1)  # the threshold lies beyond the padding
        moments = Moments(np.zeros((3, n_columns + 1)))
        self.state = state = PerceptronState.blank(
            0, (n_outputs, 1), moments, draw.dtype, True, draw.is_sparse and n_outputs > 1
        )
        centre, scale = draw.centre(dense), 2.0 ** draw.rng.integers(-1, 2, n_columns)
        weights, lag = draw.whole((n_outputs, n_columns + 1)), 8 * draw.whole((n_outputs, n_columns + 1), float)
        state.centre[:n_columns], state.scale[:n_columns] = centre, scale
        state.weights[:, self.columns], state.lag[:, self.columns] = weights, lag
        self.units = Units(moments.table.copy(), moments.rounding, centre, scale, weights, lag)
        self.learner, self.plain_learner = state.learner(0, draw.is_sparse), (weights, lag, centre, scale)

    def calls(self, ours, theirs):
        """The same calls, which also return the weights and lag that they leave."""
        state, units, n_columns = self.state, self.units, self.columns.size - 1
        found = [(array[:, :n_columns], array[:, -1]) for array in (state.weights, state.lag)]
        expected = [(array[:, :-1], array[:, -1]) for array in (units.weights, units.lag)]
        return lambda: (ours(), found), lambda: (theirs(), expected)


_EPOCHS = {
    "sizes": [(1, 1, 1), (83, 17, 1), (83, 3, 3), (83, 33, 10), (83, 16, 35)],
    "timed": [(2000, 20, 1), (2000, 784, 1), (10_000, 784, 10)],
}


@case("linear.perceptron.learn", **_EPOCHS, forms=["float64", "csr-float64"], double=0)
def perceptron_picks(draw, kernel, twin, n_rows, *size):
    from fastperc.kernels.rows import Block

    run, picks = _Training(draw, n_rows, *size), draw.rng.integers(n_rows, size=n_rows)
    return run.calls(
        lambda: kernel(Block(*run.block), picks, run.learner, 5),
        lambda: twin(run.dense_block, picks, run.plain_learner, 5),
    )


@case(
    "linear.perceptron_each.learn_each",
    twin="linear.perceptron.learn_each",
    **_EPOCHS | {"sizes": _EPOCHS["sizes"][2:], "timed": _EPOCHS["timed"][2:]},
    forms=["float32", "csr-float64"],
    single=0,
    double=0,
)
def perceptron_each(draw, kernel, twin, n_rows, n_columns, n_outputs):
    from fastperc.kernels.rows import Block

    run, picks, classes = (
        _Training(draw, n_rows, n_columns, n_outputs),
        draw.rng.integers(n_rows, size=n_rows),
        np.arange(1, n_outputs),
    )
    work = np.zeros((3, n_outputs), np.int64)
    return run.calls(
        filling(work[0, 1:], kernel, Block(*run.block), picks, run.learner, 5, classes, work),
        lambda: np.array(twin(run.dense_block, picks, run.plain_learner, 5, classes)),
    )


@case("linear.perceptron.learn_epochs", **_EPOCHS, forms=ANY_ROWS, single=0, double=0)
def perceptron_epochs(draw, kernel, twin, n_rows, *size):
    from fastperc.kernels import SHUFFLE

    run, active, order = _Training(draw, n_rows, *size), np.flatnonzero(draw.row_weights(n_rows)), (7, 2, SHUFFLE)
    picks, updates = np.empty_like(active), np.empty(3, np.int64)
    return run.calls(
        lambda: updates[: kernel(run.block, active, tuple(run.learner), 5, order, picks, updates)],
        lambda: twin(run.dense_block, active, run.plain_learner, 5, order, updates.size),
    )


_BATCHES = {"sizes": [(83, 5, 1), (83, 19, 4), (1500, 8, 1)], "timed": [(2000, 20, 1), (2000, 100, 10)]}


@case("linear.perceptron_stream.doubt_average", **_BATCHES, forms=["float64", "csr-float64"])
def doubt_average(draw, kernel, twin, *size):
    from fastperc.kernels.linear.perceptron_stream import CLOCK, LEAD
    from fastperc.reference.linear.perceptron_stream import Stream

    run = _Training(draw, *size)
    counts, stream = run.state.counts[0], Stream(run.units, clock=4, lead=15)
    counts[CLOCK], counts[LEAD] = stream.clock, stream.lead
    return (
        lambda: (kernel(run.block, np.empty(0, np.intp), tuple(run.learner), counts), counts[LEAD]),
        lambda: (twin(stream, *run.dense_block[:2]), stream.lead),
    )


def _streaming(draw, twin, size, learn):
    """The calls for `learn(X, y, held)`, after earlier rows have set the scaling."""
    from fastperc.kernels import CYCLIC
    from fastperc.linear.perceptron.stream import OpenStream
    from fastperc.reference.data.moments import column_moments, finish_moments
    from fastperc.reference.linear.perceptron_stream import Stream
    from fastperc.reference.linear.perceptron_units import rescale

    run, origin = _Training(draw, *size), np.zeros(size[1])
    (X, y, _), dense, earlier = run.block, run.dense_block[0], draw.rows(draw.normal((20, size[1])) + 3)[1]
    run.units.moments[:] = finish_moments(origin, column_moments(earlier, np.ones(20), origin), 20)
    rescale(run.units)
    run.state.moments.table[:] = run.units.moments
    for name in "centre", "scale", "weights", "lag":
        plain = getattr(run.units, name)
        getattr(run.state, name)[..., run.columns[: plain.shape[-1]]] = plain
    opened, stream = OpenStream(run.state, draw.is_sparse, np.arange(2), "auto", CYCLIC, ()), Stream(run.units, clock=0)
    held = tuple(run.state.units()), tuple(opened.stream)
    return run.calls(lambda: learn(X, y, held), lambda: twin(stream, dense, y))


@case("linear.perceptron_stream.learn_batch", **_BATCHES, forms=["float64", "csr-float64"], double=1e-8)
def perceptron_batch(draw, kernel, twin, *size):
    picks, no_weight = np.empty(size[0], np.intp), np.empty(0)
    return _streaming(draw, twin, size, lambda X, y, held: kernel(X, y, no_weight, picks[:0], held, picks))


_ROW = {
    "twin": "linear.perceptron_stream.learn_batch",
    "sizes": [(width, n_outputs) for width in (1, 8, 19) for n_outputs in (1, 4)],
    "timed": [(20, 1), (784, 10)],
}
_ROW_SCRATCH = np.empty(1, np.int32), np.empty(1, np.intp), np.empty(0)


@case("linear.perceptron_stream.learn_dense_row", **_ROW, forms=DOUBLE)
def perceptron_dense_row(draw, kernel, twin, *size):
    return _streaming(draw, twin, (1, *size), lambda X, y, held: kernel(X.copy(), int(y[0]), held, _ROW_SCRATCH))


@case("linear.perceptron_stream.learn_sparse_row", **_ROW, forms=["csr-float64"])
def perceptron_sparse_row(draw, kernel, twin, *size):
    def learn(X, y, held):
        return kernel(X.data.copy(), X.indices.copy(), X.indptr.copy(), int(y[0]), held, _ROW_SCRATCH)

    return _streaming(draw, twin, (1, *size), learn)


@case("linear.perceptron_units.rescale", sizes=[(1, 1), (13, 3)], timed=[(784, 10)], forms=DOUBLE)
def rescale(draw, kernel, twin, n_columns, n_outputs):
    from fastperc.reference.linear.perceptron_units import Units

    moments, columns = draw.positive((3, n_columns + 1)), np.arange(n_columns)
    moments[0], moments[0, -1] = np.resize([50, 48, 20, 0], n_columns + 1), 50  # full, nearly full, gappy and unseen
    scaling = draw.normal(n_columns), draw.array(draw.positive(n_columns) * 9 * (columns % 5 != 1))
    units = Units(moments, 1e-15, *scaling, *draw.normal((2, n_outputs, n_columns + 1)))
    return alike(lambda units: kernel(tuple(units), columns), twin, units)


@case("linear.perceptron_units.export", sizes=[(1, 1, 0), (13, 3, 0), (13, 3, 7)], timed=[(784, 10, 7)], forms=DOUBLE)
def export(draw, kernel, twin, n_columns, n_outputs, clock):
    planes = *draw.normal((2, n_outputs, n_columns + 1)), draw.normal(n_columns)
    columns = np.arange(-2, n_columns + 2), np.arange(n_columns)  # those out of range are skipped
    coef, intercept = draw.unset((n_columns, n_outputs)), draw.unset(n_outputs)
    ours = filling((coef.T, intercept), kernel, *planes, np.array([clock]), columns, coef, intercept)
    return ours, lambda: twin(*planes, clock)
