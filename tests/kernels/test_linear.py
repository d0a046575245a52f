"""The kernels of the linear solvers, through the design that calls them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastperc.data.checks import check_features
from fastperc.data.moments import ROUNDING, measure
from fastperc.data.rows import Partition
from fastperc.kernels.linear import quasi_newton
from fastperc.kernels.losses import BERNOULLI, SOFTMAX, SQUARED, SQUARED_HINGE
from fastperc.linear.design import Design
from fastperc.linear.gram import gram_of
from fastperc.linear.margin.hinges import Hinges
from fastperc.linear.stream import Stream
from fastperc.reference.linear import rounded_hinge as plain_hinge
from fastperc.reference.linear import stream as plain_stream
from fastperc.reference.linear import sums as plain
from fastperc.reference.linear.quasi_newton import inverse_hessian
from tests.kernels.guards import Guards

N_ROWS = 139
LOSSES = {"softmax": SOFTMAX, "bernoulli": BERNOULLI, "squared": SQUARED, "squared_hinge": SQUARED_HINGE}
FORMS = {
    "float32": (np.asarray, np.float32),
    "float64": (np.asarray, np.float64),
    "csr": (sparse.csr_array, np.float64),
}


@pytest.fixture(params=FORMS.values(), ids=FORMS)
def problem(request):
    """Makes X, and a design of it with weights and labels."""
    storage, dtype = request.param

    def make(n_columns, n_classes=2):
        rng = np.random.default_rng(0)
        X = (rng.normal(size=(N_ROWS, n_columns)) * (rng.random((N_ROWS, n_columns)) < 0.5)).astype(dtype)
        X[:, 0] += 1e4
        y, weight = rng.integers(n_classes, size=N_ROWS, dtype=np.int32), rng.integers(3, size=N_ROWS) / 3
        rows = Partition(check_features(storage(Guards().around(X))), y, weight)
        return X.astype(np.float64), Design.of(rows, measure(rows), rng.uniform(0.5, 2, n_columns))

    return make


@pytest.mark.parametrize("n_columns", [1, 21])
def test_moments_sums_and_products(problem, n_columns):
    X, design = problem(n_columns)
    rows, amounts = design.rows, np.arange(N_ROWS) % 3 - 1.0
    assert_allclose(design.mean, np.average(X, axis=0, weights=rows.weight), rtol=1e-10)
    Z = (X - design.mean) * design.scale
    assert_allclose(design.squares[:-1], rows.weight @ Z**2)

    sums, gram = np.zeros(n_columns + 1), np.zeros((n_columns + 2,) * 2)
    plain.add_rows(Z, 0, amounts, sums)
    assert_allclose(design.pull(amounts), sums, atol=1e-9)
    assert_allclose(design.scores(sums), Z @ sums[:-1] + sums[-1], atol=1e-9)
    plain.add_gram(X, design.centre, rows.weight, np.c_[np.ones(N_ROWS), 2 * rows.y - 1], gram)
    assert_allclose(np.triu(gram_of(rows, design.centre, 1)), np.triu(gram), atol=1e-9)


@pytest.mark.parametrize(
    ("loss", "n_outputs"),
    [("bernoulli", 1), ("squared", 1), ("squared_hinge", 1), ("squared", 5), ("softmax", 3), ("softmax", 83)],
)
def test_loss_and_gradient(problem, loss, n_outputs):
    X, design = problem(21, max(n_outputs, 2))
    planes = np.random.default_rng(1).normal(size=(22, n_outputs))
    expected = np.zeros_like(planes)
    value = plain.add_loss(
        (X - design.mean) * design.scale, design.rows.y, design.rows.weight, 0, planes, loss, expected
    )
    found, gradient = design.loss_and_gradient(planes, LOSSES[loss])
    assert_allclose(found, value, rtol=1e-10)
    assert_allclose(gradient, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("loss", "n_outputs", "alpha"), [("bernoulli", 1, 0.5), ("softmax", 11, 0.0), ("squared", 3, "auto")]
)
def test_stream(problem, loss, n_outputs, alpha):
    X, design = problem(7, max(n_outputs, 2))
    rows, stream = design.rows, Stream.empty(7)
    coef, intercept = np.zeros((n_outputs, 7), order="F"), np.zeros(n_outputs)
    expected = stream.table.copy(), coef.T.copy(), intercept.copy()
    stream.learn(rows, LOSSES[loss], alpha, coef, intercept)
    settings = loss, 0.1 if alpha == "auto" else alpha, alpha == "auto", ROUNDING[rows.dtype.itemsize]
    for row in np.flatnonzero(rows.weight):
        plain_stream.learn_row(X[row], rows.y[row], rows.weight[row], settings, *expected)
    for found, wanted in zip((stream.table, coef.T, intercept), expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("size", [3, 32, 45])
def test_two_loops_apply_the_inverse_hessian(size):
    rng, order, shares = np.random.default_rng(0), np.array([1, 0, 3]), np.zeros(4)
    moves, start, slope = rng.normal(size=(4, size)), rng.uniform(1, 2, size), rng.normal(size=size)
    changes = moves * rng.uniform(1, 3, (4, size))
    pairs, step = (moves, changes, (moves * changes).sum(axis=1), order), Guards().around(slope)
    quasi_newton.remove_known(*pairs, step, shares)
    step *= start
    quasi_newton.restore_known(*pairs, step, shares)
    assert_allclose(step, inverse_hessian(np.diag(start), moves[order[::-1]], changes[order[::-1]]) @ slope)


@pytest.mark.parametrize("n_rows", [1, 16, 43])
@pytest.mark.parametrize("cap", [0.5, np.inf])
def test_the_line_search_ends_where_the_slope_is_flat(n_rows, cap):
    rng = np.random.default_rng(0)
    signs, caps, stiffness = rng.choice([-1.0, 1], n_rows), np.full(n_rows, cap), rng.uniform(1, 2, n_rows)
    (raw, direction), hinges = rng.normal(size=(2, n_rows)), Hinges(signs, caps, stiffness, n_jobs=1)
    hinges.raw[:] = raw
    length = hinges.search_line(direction, 2.0, 0.1)
    assert abs(0.1 * length - 2.0 + plain_hinge.probe_line(signs, caps, stiffness, raw, direction, length)[0]) <= 0.02
    plain_hinge.follow_line(signs, stiffness, raw, direction, length)
    assert_allclose(hinges.raw, raw)
