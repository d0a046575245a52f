"""What the scoreboard does not say about the networks."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastperc
from benchmarks import datasets, workloads
from benchmarks.measuring import timed, warm_race
from benchmarks.report.tables import Table, duration, times
from benchmarks.scoreboard.exported import beside_predict_row
from benchmarks.scoreboard.layered import LENET
from benchmarks.scoreboard.row import Job
from benchmarks.scoreboard.rows import RPROP_EPOCHS
from benchmarks.scoreboard.serving import N_CALLS


def fixed_epochs(X, y, hidden, n_epochs):
    model = fastperc.RpropClassifier(hidden, "tanh", alpha=1.0, max_iter=n_epochs, n_iter_no_change=None, n_jobs=1)
    return lambda: model.fit(X, y)


def layer_sizes():
    table = Table(
        "Neighbouring sizes",
        "Nanoseconds for a row and epoch of Rprop, on 10,000 rows.",
        ["what varies", *map(str, sizes := [15, 16, 17, 31, 32, 33, 48, 49, 64, 65, 127, 128, 129])],
    )
    for name in "n-64-3", "32-n-3", "32-64-n":
        shapes = [(10_000, *map(int, name.replace("n", str(size)).split("-"))) for size in sizes]
        fits = (fixed_epochs(*workloads.network_problem(shape), shape[2:-1], 30) for shape in shapes)
        table.add(name, *(f"{seconds / 30 / 10_000 * 1e9:.0f}" for seconds in warm_race(*fits, budget=0.1)))
    return table


def avx2():
    table = Table(
        "Held to AVX2",
        "The epochs of Rprop, with Numba compiling for Haswell and PyTorch's kernels, MKL and oneDNN limited to AVX2.",
        ["call: data", "fastperc", "PyTorch"],
    )
    for row in RPROP_EPOCHS:
        ours, theirs = warm_race(row.prepare(), row.peers[0].prepare(Job(row)))
        table.add(row.name, duration(ours), times(theirs / ours))
    return table


def _on_small_tables(table, names, models, mark, digits):
    """Add the mean of `mark(fitted, X_test, y_test)` over five splits, for each table and model."""
    means = []
    for name in names:
        marks = []
        for seed in range(5):
            X, X_test, y, y_test = train_test_split(*datasets.read_table(name), random_state=seed)
            pipelines = (make_pipeline(fastperc.TableEncoder(), *steps) for steps in models(seed))
            marks.append([mark(pipeline.fit(X, y), X_test, y_test) for pipeline in pipelines])
        means.append(np.mean(marks, axis=0))
        table.add(name, *(f"{mean:.{digits}f}" for mean in means[-1]))
    table.add("mean", *(f"{mean:.{digits}f}" for mean in np.mean(means, axis=0)))
    return table


def small_regressions():
    def models(seed):
        networks = ([kind(random_state=seed)] for kind in (fastperc.RpropRegressor, fastperc.MLPRegressor))
        return [*networks, [StandardScaler(), RidgeCV(np.logspace(-3, 4, 15))]]

    table = Table(
        "Small tables, regression",
        "R² on a held-out quarter, the mean of five splits, after `TableEncoder`. The networks have their defaults.",
        ["data", "`RpropRegressor`", "`MLPRegressor`", "`RidgeCV`"],
    )
    return _on_small_tables(table, datasets.SMALL_REGRESSION, models, lambda model, X, y: model.score(X, y), 2)


def small_classifications():
    def models(seed):
        networks = ([kind(random_state=seed)] for kind in (fastperc.RpropClassifier, fastperc.MLPClassifier))
        return [*networks, [StandardScaler(), LogisticRegressionCV(scoring="neg_log_loss", solver="newton-cholesky")]]

    def mark(model, X, y):
        return log_loss(y, model.predict_proba(X), labels=model.classes_)

    table = Table(
        "Small tables, probabilities",
        "The same for the log loss: the lower the better.",
        ["data", "`RpropClassifier`", "`MLPClassifier`", "`LogisticRegressionCV`"],
    )
    return _on_small_tables(table, datasets.SMALL_CLASSIFICATION, models, mark, 3)


def proben1():
    table = Table(
        "A network's accuracy",
        "Test error of the default `RpropClassifier` on PROBEN1, in percent, the mean of five seeds. Prechelt's "
        "published mean is 18.84.",
        ["data", "training rows alone", "with `X_val`"],
    )
    errors = []
    for name in datasets.PROBEN1:
        train, validation, test = datasets.read_proben1(name)
        models = [fastperc.RpropClassifier(random_state=seed) for seed in range(5)]
        ways = train, (*train, None, *validation)
        errors.append([100 - 100 * np.mean([model.fit(*way).score(*test) for model in models]) for way in ways])
        table.add(name, *(f"{error:.2f}" for error in errors[-1]))
    table.add("mean", *(f"{error:.2f}" for error in np.mean(errors, axis=0)))
    return table


def fashion_mnist():
    if not datasets.FASHION_MNIST.exists():
        raise NotImplementedError("Fashion-MNIST is not installed")
    table = Table(
        "Fashion-MNIST",
        "60,000 images in float32, on one core, with default training.",
        ["model", "`fit`", "test accuracy"],
    )
    (X, y), test = datasets.read_fashion_mnist("train"), datasets.read_fashion_mnist("t10k")
    X = X.astype(np.float32)
    models = {
        "`MLPClassifier((128,))`": fastperc.MLPClassifier((128,)),
        "the same in bfloat16": fastperc.MLPClassifier((128,), precision="bfloat16"),
        "`RpropClassifier((128,))`": fastperc.RpropClassifier((128,)),
        "two convolutions of 16 and 32 filters, pooled, and 64 units": fastperc.NetworkClassifier(LENET.build(None)),
        "`GRU(64)` over the rows of pixels": fastperc.NetworkClassifier([fastperc.layers.GRU(64)]),
    }
    for name, model in models.items():
        shape = (-1, 28, 28) if hasattr(model, "layers") else (-1, 784)
        clone(model.set_params(n_jobs=1, random_state=0)).set_params(max_iter=1).fit(X[:200].reshape(shape), y[:200])
        seconds, _ = timed(partial(model.fit, X.reshape(shape), y))
        table.add(name, duration(seconds), f"{model.score(test[0].reshape(shape), test[1]):.2%}")
    return table


def relative_costs():
    import numba

    @numba.njit
    def squared_error(outputs, targets, derivatives):
        derivatives[0] = outputs[0] - targets[0]
        return derivatives[0] ** 2 / 2

    def fit(**parameters):
        model = fastperc.MLPRegressor(alpha=1e-4, max_iter=5, n_iter_no_change=None, n_jobs=1, **parameters)
        return lambda: model.fit(X, y)

    table = Table(
        "What the extras cost",
        "`MLPRegressor` with 64 and 64 units on 20,000 x 32 float32 rows. A fit is five epochs.",
        ["call", "beside", "times as long"],
    )
    X, y = workloads.wavy_problem(20_000, 32, "float32")
    model = fit()()
    for name, other, calls in [
        *(
            (f'`fit` with `"{each}"`', '`"relu"`', (fit(activation=each), fit()))
            for each in ("silu", "gelu", "softplus")
        ),
        ("`fit` with a user's squared error", "ours", (fit(loss=squared_error), fit())),
        ("`jacobian`", "`predict`", (partial(model.jacobian, X), partial(model.predict, X))),
    ]:
        table.add(name, other, f"{np.divide(*warm_race(*calls, budget=0.5)):.2f}")
    return table


def surrogates():
    """The other solvers' settings were the best of the activations and sizes that were tried."""
    others = {
        "Adam": {"hidden_layer_sizes": (32, 32), "n_iter_no_change": None},
        "L-BFGS": {"hidden_layer_sizes": (16, 16), "solver": "lbfgs", "tol": 0, "max_fun": 10**6},
    }
    table = Table(
        "Precise fits",
        "The error on new rows, as a share of the target's spread, after 4,000 noiseless rows; the geometric mean of "
        'three seeds. `solver="lm"` has its defaults. The others have gelu, no decay, and epochs for as long.',
        ["formula", "`fit`", '`"lm"`', *others, "times less than their best"],
    )
    for name, (formula, n_inputs) in workloads.FORMULAS.items():
        X = np.random.default_rng(0).random((8000, n_inputs))
        y, errors = formula(X), []

        def run(seed, X=X, y=y, **settings):
            model = fastperc.MLPRegressor(random_state=seed, n_jobs=1, **settings)
            seconds, _ = timed(partial(model.fit, X[:4000], y[:4000]))
            return seconds, np.sqrt(np.mean((model.predict(X[4000:]) - y[4000:]) ** 2)) / y.std()

        run(0, solver="lm", max_iter=1)
        for seed in range(3):
            seconds, error = run(seed, solver="lm")
            errors.append([error])
            for settings in others.values():
                other = partial(run, seed, activation="gelu", alpha=0, **settings)
                n_epochs = round(200 * seconds / min(other(max_iter=200)[0] for _ in range(2)))
                errors[-1].append(other(max_iter=n_epochs)[1])
        means = np.exp(np.log(errors).mean(axis=0))
        cells = *(f"{mean:.1e}" for mean in means), times(means[1:].min() / means[0])
        table.add(f"{name}, {n_inputs} inputs", duration(seconds), *cells)
    return table


def in_c():
    table = Table(
        "C beside `predict_row`",
        "One float32 row through the header from `to_c`, compiled with `-std=c99 -O3 -march=native`.",
        ["model: data", "C", "`predict_row`", "times as long"],
    )
    rows = beside_predict_row()
    rows[0].measure(0.1)  # the first call of a peer counts, and this one compiles its loop
    for row in rows:
        in_header, in_kernel = (figures[0] / N_CALLS for figures in row.measure(0.1).values())
        table.add(
            row.name.replace(f", {N_CALLS:,} times in C", ""),
            duration(in_header),
            duration(in_kernel),
            f"{in_header / in_kernel:.2f}",
        )
    return table
