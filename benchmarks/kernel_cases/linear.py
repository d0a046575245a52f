"""The linear solvers and scores. They sum in float64 whatever the dtype of the rows."""

from copy import deepcopy

import numpy as np

from benchmarks.kernel_cases.case import DOUBLE, ROWS, alike, case, filling

_SUMS = {"forms": ROWS, "single": 1e-10}
_SHAPES = {"sizes": [(139, n_columns) for n_columns in (1, 7, 8, 21, 70)], "timed": [(2000, 100)], **_SUMS}


def _centred_rows(draw, *shape):
    """X as kernels get it, as a float64 array, and a centre."""
    X, dense = draw.rows(draw.normal(shape))
    return X, dense.astype(float), draw.centre(dense, float)


def _loss_number(name):
    from fastperc.kernels import losses

    return getattr(losses, name.upper())


@case("linear.sums.add_rows", **_SHAPES)
def add_rows(draw, kernel, twin, n_rows, n_columns):
    (X, dense, centre), amounts = _centred_rows(draw, n_rows, n_columns), draw.whole(n_rows, float)
    ours, theirs = draw.zeros(n_columns + 1, float), np.zeros(n_columns + 1)
    return filling(ours, kernel, X, centre, amounts, ours), filling(theirs, twin, dense, centre, amounts, theirs)


@case("linear.sums.add_gram", **_SHAPES | {"sizes": [*_SHAPES["sizes"], (139, 205)]})
def add_gram(draw, kernel, twin, n_rows, n_columns):
    from fastperc.kernels.simd.memory import row_stride

    (X, dense, centre), size = _centred_rows(draw, n_rows, n_columns), n_columns + 2
    shared, upper = (centre, draw.row_weights(n_rows), draw.normal((n_rows, 2), float)), np.triu_indices(size)
    tile, gram = (draw.zeros((count, row_stride(size, float)), float) for count in (64, size))
    plain = np.zeros((size, size))
    ours, theirs = filling(gram, kernel, X, *shared, tile, gram), filling(plain, twin, dense, *shared, plain)
    return lambda: ours()[upper], lambda: theirs()[upper]


@case(
    "linear.sums.add_loss",
    sizes=[
        (139, n_columns, *loss)
        for n_columns in (1, 8, 70)
        for loss in [(1, "bernoulli"), (1, "squared"), (1, "squared_hinge"), (5, "squared"), (83, "softmax")]
    ],
    timed=[(2000, 100, 1, "bernoulli"), (2000, 100, 10, "softmax")],
    **_SUMS,
)
def linear_loss(draw, kernel, twin, n_rows, n_columns, n_outputs, loss):
    from fastperc.kernels.conclusions import new_tile
    from fastperc.kernels.panel import TILE_ROWS, panel_size
    from fastperc.kernels.simd.memory import padded

    (X, dense, centre), planes = _centred_rows(draw, n_rows, n_columns), draw.normal((n_columns + 1, n_outputs), float)
    shared, weights, room = (draw.labels(n_rows, n_outputs), draw.row_weights(n_rows), centre), planes[:-1], None
    if n_outputs == 1:
        sums, weights = draw.zeros(n_columns + 1, float), weights.ravel()
        gradient = sums[:, None]
    elif draw.is_sparse:
        sums = draw.zeros((n_columns + 1, padded(n_outputs, float)), float)
        gradient = sums[:, :n_outputs]
    else:
        sums = draw.zeros((n_outputs, padded(n_columns + 1, float)), float)
        gradient, room = sums.T[: n_columns + 1], draw.unset(panel_size(n_columns, n_outputs, n_outputs), float)
    work = draw.zeros((n_outputs + 1, TILE_ROWS + 8), float), draw.zeros(n_outputs, float)
    rest = weights, planes[-1], _loss_number(loss), draw.zeros(new_tile(n_outputs).size, float), room, work, sums
    plain = np.zeros(planes.shape)
    return lambda: (kernel(X, *shared, *rest), gradient), lambda: (twin(dense, *shared, planes, loss, plain), plain)


@case(
    "product.shared_multiply",
    twin="product.multiply",
    sizes=[(1, 3, 64), (10, 129, 80), (13, 7, 16), (67, 33, 112)],
    timed=[(64, 64, 64), (64, 784, 128)],
)
def product(draw, kernel, twin, n_rows, depth, n_columns):
    A, B, bias = draw.normal((depth, n_rows)).T, draw.normal((depth, n_columns)), draw.normal(n_columns)
    return alike(kernel, twin, A, B, draw.zeros((n_rows, n_columns)), (0, n_columns), bias, False)


@case(
    "linear.scores.score_rows",
    *(f"conclusions.write_{form}" for form in ("scores", "probabilities", "winners")),
    sizes=[
        (*shape, form)
        for shape in [(1, 5, 3), (7, 1, 1), (75, 70, 1), (131, 141, 7), (20, 9, 101), (70, 333, 3)]
        for form in ("SCORES", "PROBABILITIES", "WINNERS")
    ],
    timed=[(2000, 100, 1, "SCORES"), (2000, 100, 10, "PROBABILITIES")],
    forms=ROWS,
)
def score_rows(draw, kernels, twin, n_rows, n_columns, n_outputs, form):
    from fastperc.kernels import conclusions
    from fastperc.kernels.panel import panel_size

    (X, dense), number = draw.rows(draw.normal((n_rows, n_columns))), getattr(conclusions, form)
    weights, intercept = draw.normal((n_columns, n_outputs), float), draw.normal(n_outputs, float)
    by_product = n_outputs > 1 and n_rows > 16 and not draw.is_sparse
    room = draw.unset(panel_size(n_columns, n_outputs, n_outputs)) if by_product else None
    n_answers = max(n_outputs, 2) if form == "PROBABILITIES" else n_outputs
    winners = np.zeros(n_rows * (form == "WINNERS"), np.intp)
    result = draw.unset((n_rows - winners.size, n_answers), float)
    tile = draw.array(conclusions.new_tile(n_outputs), float)
    planes = np.empty(0), weights if n_outputs > 1 else weights.ravel(), intercept
    address = conclusions.form_address(number, draw.dtype if by_product else tile.dtype)
    ours = filling(winners if winners.size else result, kernels[0], X, *planes, tile, room, address, result, winners)
    return ours, lambda: twin(dense, 0, weights, intercept, number)


@case(
    "linear.scores.score_short_rows",
    twin="linear.scores.score_rows",
    sizes=[(1, 1, 1), (17, 3, 7), (67, 21, 37)],
    timed=[(2000, 20, 10)],
    forms=DOUBLE,
)
def score_short_rows(draw, kernel, twin, n_rows, n_columns, n_outputs):
    from fastperc.kernels.conclusions import SCORES

    (X, _), result = draw.rows(draw.normal((n_rows, n_columns))), draw.unset((n_rows, n_outputs))
    planes = draw.normal((n_columns, n_outputs)), draw.normal(n_outputs)
    return filling(result, kernel, X, *planes, result), lambda: twin(X, 0, *planes, SCORES)


@case("linear.margin.row_lengths", **_SHAPES)
def row_lengths(draw, kernel, twin, n_rows, n_columns):
    (X, dense, centre), metric = _centred_rows(draw, n_rows, n_columns), draw.positive(n_columns, float)
    lengths = draw.unset(n_rows, float)
    return filling(lengths, kernel, X, centre, metric, lengths), lambda: twin(dense, centre, metric)


@case("linear.margin.ascend", sizes=[(139, 1), (139, 21)], timed=[(2000, 100)], forms=ROWS, single=1e-8, double=1e-8)
def ascend(draw, kernel, twin, n_rows, n_columns):
    from fastperc.data.moments import measure
    from fastperc.data.rows import Partition
    from fastperc.kernels.linear.margin import INTERCEPT, Dual
    from fastperc.linear.design import Design
    from fastperc.linear.margin.coordinates import geometry_of

    (X, dense), labels = draw.rows(draw.normal((n_rows, n_columns)) + 2), draw.labels(n_rows, 2)
    rows, signs = Partition(X, labels, draw.row_weights(n_rows)), 2.0 * labels - 1
    design = Design.of(rows, measure(rows), draw.positive(n_columns, float))
    geometry, Z, limits = geometry_of(design), (dense - design.mean) * design.scale, (7, 0.1, 5 * n_rows)

    def ours():
        dual = Dual(signs, rows.weight, np.zeros(n_rows), np.zeros(n_columns), np.zeros(3))
        return (kernel(X, geometry, dual, np.arange(n_rows), *limits), dual.sums[INTERCEPT]), dual.multipliers

    def theirs():
        multipliers = np.zeros(n_rows)
        return twin(Z, geometry.stiffness, (signs, rows.weight, multipliers), *limits), multipliers

    return ours, theirs


_VECTORS = {"sizes": [(1,), (16,), (45,)], "timed": [(10_000,)], "forms": DOUBLE}


def _signs(draw, n_rows):
    return draw.array(draw.rng.choice([-1, 1], n_rows))


@case("linear.margin.review", **_VECTORS)
def review(draw, kernel, twin, n_rows):
    from fastperc.kernels.linear.margin import Dual

    caps, scores, active = draw.row_weights(n_rows), draw.normal(n_rows), np.empty(n_rows, np.intp)
    dual = Dual(_signs(draw, n_rows), caps, draw.normal(n_rows).clip(0, caps), np.empty(0), np.empty(0))

    def ours():
        loss, gap, n_active = kernel(dual, scores, active)
        return loss, gap, active[:n_active]

    return ours, lambda: twin(dual[:3], scores)


def _hinges(draw, n_rows):
    """Signs, caps, stiffness and raw forces."""
    return (
        _signs(draw, n_rows),
        draw.array(np.resize([0.5, np.inf], n_rows)),
        draw.positive(n_rows),
        draw.normal(n_rows),
    )


@case("linear.rounded_hinge.update_forces", **_VECTORS)
def update_forces(draw, kernel, twin, n_rows):
    return alike(kernel, twin, *_hinges(draw, n_rows), draw.positive(n_rows), draw.unset(n_rows), draw.unset(n_rows))


@case("linear.rounded_hinge.probe_line", **_VECTORS)
def probe_line(draw, kernel, twin, n_rows):
    return alike(kernel, twin, *_hinges(draw, n_rows), draw.normal(n_rows), 0.3)


@case("linear.rounded_hinge.follow_line", **_VECTORS)
def follow_line(draw, kernel, twin, n_rows):
    signs, _, stiffness, raw = _hinges(draw, n_rows)
    return alike(kernel, twin, signs, stiffness, raw, draw.normal(n_rows), 0.3)


@case("linear.quasi_newton.inner", **_VECTORS)
def inner(draw, kernel, twin, size):
    return alike(kernel, twin, draw.normal(size), draw.normal(size))


def _two_loops(draw, size):
    moves = draw.normal((4, size))
    changes = draw.array(moves * draw.positive((4, size)))
    return moves, changes, (moves * changes).sum(axis=1), np.array([1, 0, 3]), draw.normal(size), draw.normal(4)


@case("linear.quasi_newton.remove_known", **_VECTORS)
def remove_known(draw, kernel, twin, size):
    return alike(kernel, twin, *_two_loops(draw, size))


@case("linear.quasi_newton.restore_known", **_VECTORS)
def restore_known(draw, kernel, twin, size):
    return alike(kernel, twin, *_two_loops(draw, size))


@case(
    "linear.importance.pick_by_mass",
    sizes=[(1, 1, 1), (7, 2, 90), (301, 5, 37)],
    timed=[(10_000, 5, 500)],
    forms=DOUBLE,
)
def pick_by_mass(draw, kernel, twin, n_rows, n_samples, size):
    bends, lengths = draw.array(draw.rng.random((n_rows, n_samples)) ** 8), draw.positive(n_rows)

    def ours():
        picks, counts = np.empty((n_samples, size + 1), int), np.zeros(n_samples, int)
        kernel(bends, lengths, np.zeros((2, n_samples)), picks, counts)
        return [sample[:count] for sample, count in zip(picks, counts, strict=True)]

    return ours, lambda: [twin(sample * lengths, size) for sample in bends.T]


def _descent(draw, twin, n_rows, n_columns, n_outputs, loss, rescaled):
    """The arguments of `learn_rows` in four groups, and the twin's call."""
    from fastperc.kernels.linear.stream import N_PARTS, N_STATISTICS

    X, dense = draw.rows(draw.normal((n_rows, n_columns)) + 2)
    block, settings = (X, draw.labels(n_rows, n_outputs), draw.row_weights(n_rows)), (0.1, rescaled, 1e-7)
    model = [draw.zeros(shape, float) for shape in [(n_columns + 1, N_STATISTICS), (n_columns, n_outputs), n_outputs]]
    room = n_columns + 8
    scratch = draw.zeros((3 * n_outputs + 1, 8), float), np.empty(room, np.intp), draw.unset((N_PARTS, room), float)
    plain = deepcopy(model)
    theirs = filling(plain, twin, (dense.astype(float), *block[1:]), (loss, *settings), *plain)
    return block, (_loss_number(loss), *settings), model, scratch, theirs


_DESCENTS = [(7, 1, "bernoulli", False), (19, 11, "softmax", False), (7, 3, "squared", True)]


@case(
    "linear.stream.learn_rows",
    sizes=[(139, *size) for size in _DESCENTS],
    timed=[(200, 100, 1, "bernoulli", True), (200, 100, 10, "softmax", True)],
    forms=ROWS,
    single=1e-7,
    double=1e-7,
)
def descent_rows(draw, kernel, twin, *size):
    block, settings, model, scratch, theirs = _descent(draw, twin, *size)
    return filling(model, kernel, *block, *settings, *model, *scratch), theirs


@case(
    "linear.stream.learn_sparse_row",
    twin="linear.stream.learn_rows",
    sizes=_DESCENTS,
    timed=[(100, 1, "bernoulli", True)],
    forms=["csr-float64"],
)
def descent_sparse_row(draw, kernel, twin, *size):
    (X, *targets), settings, model, scratch, theirs = _descent(draw, twin, 1, *size)
    return filling(model, kernel, *X[:3], *model[1:], (*targets, *settings, model[0], *scratch)), theirs
