"""Each public kernel beside its NumPy reference, called from Python."""

from functools import partial

import numpy as np
from scipy import sparse

import fastperc
from benchmarks.workloads import linear_problem
from fastperc import kernels, reference
from fastperc.layers import Dense, Layout
from fastperc.reference.serving.row import dense

MODULES = {"fastperc": kernels, "numpy": reference}
DTYPES = ["float32", "float64"]


class Sampling:
    params = (list(MODULES), ["RANDOM", "SHUFFLE"], [10_000, 1_000_000])
    param_names = ["library", "selection", "rows"]

    def setup(self, library, selection, rows):
        self.picks = np.empty(rows, np.int64)
        self.time_pick_rows(library, selection, rows)

    def time_pick_rows(self, library, selection, rows):
        MODULES[library].pick_rows(0, 0, 0, rows, getattr(kernels, selection), self.picks)


class Hyperplane:
    params = (list(MODULES), ["dense", "csr"], DTYPES, [16, 784, 20_000])
    param_names = ["library", "storage", "dtype", "columns"]

    def setup(self, library, storage, dtype, columns):
        X, _ = linear_problem(4, columns, dtype=dtype)
        if storage == "csr":
            X = sparse.csr_array(X)
            X = kernels.Csr(X.data, X.indices, X.indptr, X.shape)
        self.module, self.X, self.weights = MODULES[library], X, np.zeros(columns + 1, dtype)
        self.time_classify()
        self.time_update()

    def time_classify(self, *_):
        self.module.classify(self.X, 1, self.weights)

    def time_update(self, *_):
        self.module.update(self.X, 1, self.weights, 1.0)


class Picks:
    params = (list(MODULES), DTYPES, [16, 784])
    param_names = ["library", "dtype", "columns"]

    def setup(self, library, dtype, columns):
        self.module, (self.X, y) = MODULES[library], linear_problem(2000, columns, dtype=dtype)
        self.positive, self.picks = y > 0, np.random.default_rng(0).integers(2000, size=2000)
        self.time_learn_picks()

    def time_learn_picks(self, *_):
        self.module.learn_picks(self.X, self.positive, self.picks, np.zeros(self.X.shape[1] + 1, self.X.dtype))


class NetworkGradient:
    params = (list(MODULES), DTYPES, [16, 784])
    param_names = ["library", "dtype", "columns"]

    def setup(self, library, dtype, columns):
        X, y = linear_problem(128, columns, dtype=dtype)
        layout = Layout([Dense(64)], (columns,), 1, dtype)
        parameters, sums = layout.random_parameters(0), (np.zeros(1), layout.zeros())
        if library == "numpy":
            self.call = partial(reference.loss_and_gradient, X, y, *layout.views(parameters), "relu", "bernoulli")
        else:
            network = layout.network("bernoulli")
            self.call = partial(
                kernels.network_gradient, X, y, np.arange(128), network, parameters, layout.scratch(), sums
            )
        self.call()

    def time_network_gradient(self, *_):
        self.call()


class BatchSteps:
    params = (list(MODULES), DTYPES, [1_000, 1_000_000])
    param_names = ["library", "dtype", "weights"]

    def setup(self, library, dtype, weights):
        self.module, self.gradient = MODULES[library], np.random.default_rng(0).standard_normal(weights, dtype)
        self.weights, means, squares, velocity = np.zeros((4, weights), dtype)
        self.adam, self.momentum = kernels.Adam(means, squares, 0.9, 0.99, 1e-8), kernels.Momentum(velocity, 0.9, True)
        self.time_adam_step()
        self.time_sgd_step()

    def time_adam_step(self, *_):
        self.module.adam_step(self.weights, self.gradient, self.adam, 0.001, 1000)

    def time_sgd_step(self, *_):
        self.module.sgd_step(self.weights, self.gradient, self.momentum, 0.001)


class RpropStep:
    params = (list(MODULES), DTYPES, [1_000, 1_000_000])
    param_names = ["library", "dtype", "weights"]

    def setup(self, library, dtype, weights):
        self.module, self.rule = MODULES[library], kernels.StepRule(1e-6, 50.0, 1.2, 0.5, kernels.RETREAT)
        self.gradients = np.random.default_rng(0).standard_normal((2, weights), dtype)
        self.weights = np.zeros(weights, dtype)
        self.steps = np.ones(weights, dtype)
        self.signs = np.zeros(weights, "i1")
        self.time_two_steps()

    def time_two_steps(self, *_):
        for gradient in self.gradients:
            self.module.rprop_step(self.weights, gradient, self.steps, self.signs, self.rule)


class Units:
    params = (list(MODULES), DTYPES, [25, 400])
    param_names = ["library", "dtype", "units"]

    def setup(self, library, dtype, units):
        self.module, self.prototypes = MODULES[library], np.random.default_rng(0).random((40, units), dtype)
        self.point, self.distances = np.ones(40, dtype), np.empty(units, dtype)
        self.grid = np.array(np.divmod(np.arange(units), int(units**0.5)), dtype)
        self.time_nearest_unit()
        self.time_pull_neighbours()

    def time_nearest_unit(self, *_):
        self.module.nearest_unit(self.point, self.prototypes, self.distances)

    def time_pull_neighbours(self, *_):
        self.module.pull_neighbours(self.point, self.prototypes, self.grid, 12, 2.0, 1e-6)


class OneRow:
    params = (list(MODULES), DTYPES, [16, 784])
    param_names = ["library", "dtype", "columns"]

    def setup(self, library, dtype, columns):
        X, y = linear_problem(200, columns, 4, dtype)
        model = fastperc.RpropClassifier(alpha=1.0, max_iter=1, n_iter_no_change=None).fit(X, y)
        if library == "numpy":
            arrays = zip(model.coefs_, model.intercepts_, ["relu", "identity"], strict=True)
            layers = [
                partial(dense, weights=weights, biases=biases, activation=name) for weights, biases, name in arrays
            ]
            self.call = partial(reference.predict_row, X[0], (0, 1, 0, 1), layers, "softmax")
        else:
            frozen = fastperc.freeze(model)
            scratch, out = np.zeros(frozen.n_scratch), np.zeros(frozen.n_outputs)
            self.call = partial(kernels.predict_row, frozen.packed, X[0], scratch, out)
        self.call()

    def time_predict_row(self, *_):
        self.call()
