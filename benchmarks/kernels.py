"""Each public kernel beside its NumPy reference, called from Python."""

import numpy as np
from scipy import sparse

from benchmarks.workloads import linear_problem
from fastperc import kernels, reference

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


class RpropStep:
    params = (list(MODULES), DTYPES, [1_000, 1_000_000])
    param_names = ["library", "dtype", "weights"]

    def setup(self, library, dtype, weights):
        self.module, self.rule = MODULES[library], kernels.StepRule(1e-6, 50.0, 1.2, 0.5, kernels.RETREAT)
        self.gradients = np.random.default_rng(0).standard_normal((2, weights), dtype)
        self.weights, self.steps, self.signs = (
            np.zeros(weights, dtype),
            np.ones(weights, dtype),
            np.zeros(weights, "i1"),
        )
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
