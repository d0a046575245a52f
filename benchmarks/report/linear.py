"""The perceptron and the other hyperplanes."""

import numpy as np
from sklearn import linear_model, svm

import fastperc
from benchmarks import fits, workloads
from benchmarks.datasets import read_numbers
from benchmarks.peers import linear as peers
from benchmarks.report.measuring import (
    Table,
    duration,
    if_installed,
    mean_ratios,
    needs_data,
    peak_allocation,
    race,
    ratios,
    shape_name,
    times,
)

EPOCHS = 20


def _perceptron_row(table, name, X, y):
    dense, vector = isinstance(X, np.ndarray), np.ones(X.shape[1], X.dtype)
    ours, scikit, mlpack, numpy, read = race(
        fits.perceptron(X, y, EPOCHS),
        peers.scikit_learn_perceptron(X, y, EPOCHS),
        if_installed(peers.mlpack_perceptron, X, y, EPOCHS) if dense else None,
        fits.reference_perceptron(X, y, 2),
        lambda: X @ vector,
    )
    assert fits.perceptron(X, y, EPOCHS)().n_iter_ == EPOCHS, "it converged early, so the work is not equal"
    gains = ratios(ours, scikit, mlpack, numpy * EPOCHS / 2)
    memory = peak_allocation(fits.perceptron(X, y, 2)) / 1e6
    table.add(
        name, duration(ours / EPOCHS / len(y)), *map(times, gains), f"{read * EPOCHS / ours:.0%}", f"{memory:.1f} MB"
    )
    return gains


def perceptron():
    table = Table(
        "Perceptron",
        f"Whole `fit` with default rescaling and averaging, {EPOCHS} epochs, float32, a tenth of the labels wrong. "
        "mlpack runs in float64, reads the rows in order and does not average. The reference is scaled up from 2 "
        "epochs. The limit is one ordered read of X, timed as `X @ w`. Memory is what the fit allocates.",
        ["rows x columns", "a pick", "scikit-learn", "mlpack", "NumPy reference", "share of limit", "memory"],
    )
    shapes = workloads.DENSE_SHAPES
    dense = mean_ratios(
        [_perceptron_row(table, shape_name(shape), *workloads.linear_problem(*shape)) for shape in shapes]
    )
    table.add("geometric mean", "", *map(times, dense), "", "")
    name = f"{shape_name(workloads.MANY_CLASSES[:2])}, 10 classes"
    many = _perceptron_row(table, name, *workloads.linear_problem(*workloads.MANY_CLASSES))
    name = f"{shape_name(workloads.TEXT_SHAPE[:2])}, CSR, 50 a row"
    text = _perceptron_row(table, name, *workloads.text_problem(*workloads.TEXT_SHAPE))
    kinds = {"dense": dense, "10 classes": many, "CSR": text}
    table.headlines = {f"Perceptron, {kind} | scikit-learn": gains[0] for kind, gains in kinds.items()}
    return table


def one_row():
    table = Table("One row at a time", "Two classes, 20 columns, defaults.", ["call", "fastperc", "scikit-learn"])
    X, y = workloads.linear_problem(1000, 20)
    models = [kind().partial_fit(X, y, classes=[0, 1]) for kind in (fastperc.Perceptron, linear_model.Perceptron)]
    for method, arguments in ("predict", [X[:, None]]), ("partial_fit", [X[:, None], y[:, None]]):
        calls = list(zip(*arguments, strict=True))[:200]
        asks = [getattr(model, method) for model in models]
        ours, theirs = race(*(lambda ask=ask, calls=calls: [ask(*call) for call in calls] for ask in asks))
        table.add(f"`{method}`", duration(ours / len(calls)), times(theirs / ours))
    return table


@needs_data
def stopping():
    table = Table(
        "Knowing when to stop",
        "Default `fit` of both, with fastperc's proof included. Scores are on the training rows.",
        ["data", "fastperc", "scikit-learn", "stop_reason_", "epochs", "score", "its score"],
    )

    def add(name, X, y):
        model, peer = fastperc.Perceptron(n_jobs=1, random_state=0), linear_model.Perceptron()
        ours, theirs = race(lambda: model.fit(X, y), lambda: peer.fit(X, y))
        scores = (f"{either.score(X, y):.1%}" for either in (model, peer))
        table.add(name, duration(ours), times(theirs / ours), model.stop_reason_, model.n_iter_, *scores)
        return [theirs / ours]

    noisy = {name: read_numbers(name) for name in ("spambase", "banknote")}
    noisy |= {
        f"noisy, {shape_name(shape)}": workloads.linear_problem(*shape) for shape in [(200_000, 50), (500_000, 128)]
    }
    (mean,) = mean_ratios([add(name, *data) for name, data in noisy.items()])
    table.add("geometric mean", "", times(mean), *[""] * 4)
    for name in "mushroom", "sonar":
        add(name, *read_numbers(name))
    return table


def separability():
    table = Table(
        "Separability",
        "`check_separability`, with the check of its proof, against `scipy.optimize.linprog` (HiGHS). Float64.",
        ["rows x columns", "separable", "fastperc", "linprog"],
    )

    def add(shape, noise):
        X, y = workloads.linear_problem(*shape, dtype="float64", noise=noise)
        verdicts = set()
        ours, theirs = race(
            lambda: verdicts.add(fastperc.check_separability(X, y, n_jobs=1).separable),
            lambda: verdicts.add(peers.linprog_verdict(X, y)),
            budget=0.3,
        )
        (verdict,) = verdicts - {None}
        table.add(shape_name(shape), verdict, duration(ours), times(theirs / ours))
        return [theirs / ours]

    (mean,) = mean_ratios([add(shape, noise) for shape in [(20_000, 20), (50_000, 50)] for noise in (0, 0.1)])
    table.headlines = {"Separability | linprog": mean}
    return table


def hyperplanes():
    table = Table(
        "Other hyperplanes",
        "Default `fit`, float64, a tenth of the labels wrong. `LinearSVC()` minimises the squared hinge, an easier "
        "problem.",
        ["model", "rows x columns", "fastperc", "peer", "its time", "agreement"],
    )

    def add(model, peer, shape):
        X, y = workloads.linear_problem(*shape, dtype="float64")
        ours, theirs = race(lambda: model.set_params(n_jobs=1).fit(X, y), lambda: peer.fit(X, y))
        if isinstance(model, fastperc.MaxMarginClassifier):
            excess = peers.hinge_objective(model, X, y) / peers.hinge_objective(peer, X, y) - 1
            agreement = f"hinge objective {excess:+.5%}"
        else:
            agreement = f"weights within {abs(model.coef_ - peer.coef_).max():.0e}"
        table.add(
            f"`{type(model).__name__}`", shape_name(shape), duration(ours), f"`{peer}`", times(theirs / ours), agreement
        )
        return theirs / ours

    margin = add(fastperc.MaxMarginClassifier(), svm.SVC(kernel="linear"), (8_000, 20))
    add(fastperc.MaxMarginClassifier(), svm.LinearSVC(), (1_000_000, 20))
    ridge = add(fastperc.LeastSquaresClassifier(), linear_model.RidgeClassifier(), (300_000, 50))
    add(fastperc.GradientDescentClassifier(), linear_model.LogisticRegression(tol=1e-9), (300_000, 50))
    add(fastperc.GradientDescentClassifier(), linear_model.LogisticRegression(), (300_000, 50))
    table.headlines = {"Widest margin | SVC": margin, "Least squares | RidgeClassifier": ridge}
    return table
