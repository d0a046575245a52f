"""Whole public calls: time, peak memory and threads."""

import warnings

from sklearn.exceptions import ConvergenceWarning

import fastperc
from benchmarks import fits, workloads

DTYPES = ["float32", "float64"]
PERCEPTRON_SHAPES = [*workloads.DENSE_SHAPES, workloads.MANY_CLASSES]


class _Fit:
    """Subclasses say what `call` is. It runs once beforehand, so that no compiling is timed."""

    def setup(self, *params):
        warnings.simplefilter("ignore", ConvergenceWarning)
        self.fit = self.call(*params)
        self.fit()

    def time_fit(self, *_):
        self.fit()

    def peakmem_fit(self, *_):
        self.fit()


class Perceptron(_Fit):
    """Five epochs."""

    params = (["fastperc", "numpy"], DTYPES, [*PERCEPTRON_SHAPES, "csr"])
    param_names = ["library", "dtype", "shape"]

    def call(self, library, dtype, shape):
        if shape == "csr":
            X, y = workloads.text_problem(*workloads.TEXT_SHAPE, dtype)
        else:
            X, y = workloads.linear_problem(*shape, dtype=dtype)
        return (fits.perceptron if library == "fastperc" else fits.reference_perceptron)(X, y, 5)


class PerceptronThreads(_Fit):
    params = ([1, 2, 4, 8], ["shards", "ovr"])
    param_names = ["threads", "split"]

    def call(self, threads, split):
        if split == "shards":
            return fits.perceptron(*workloads.linear_problem(500_000, 128), 10, threads, n_shards=threads)
        return fits.perceptron(*workloads.linear_problem(100_000, 32, 8), 10, threads, multiclass="ovr")


class OneRow:
    def setup(self):
        X, y = workloads.linear_problem(1000, 20)
        self.model, self.X, self.y = fastperc.Perceptron().partial_fit(X, y, classes=[0, 1]), X[:1], y[:1]
        self.time_predict()

    def time_predict(self):
        self.model.predict(self.X)

    def time_partial_fit(self):
        self.model.partial_fit(self.X, self.y)


class Network(_Fit):
    """Twenty epochs."""

    params = (["fastperc", "numpy"], DTYPES, workloads.NETWORKS + workloads.MORE_NETWORKS)
    param_names = ["library", "dtype", "shape"]

    def call(self, library, dtype, shape):
        fit = fits.network if library == "fastperc" else fits.reference_network
        return fit(*workloads.network_problem(shape, dtype), shape[2:-1], 20)


class NetworkThreads(_Fit):
    params = ([1, 2, 4, 8], workloads.NETWORKS)
    param_names = ["threads", "shape"]

    def call(self, threads, shape):
        return fits.network(*workloads.network_problem(shape), shape[2:-1], 20, threads)


class Separability(_Fit):
    params = ([(20_000, 20), (50_000, 50)], [0, 0.1])
    param_names = ["shape", "noise"]

    def call(self, shape, noise):
        X, y = workloads.linear_problem(*shape, dtype="float64", noise=noise)
        return lambda: fastperc.check_separability(X, y, n_jobs=1)


class Hyperplanes(_Fit):
    params = (["LeastSquares", "MaxMargin", "GradientDescent"], [(8_000, 20), (300_000, 50)], [1, 2])
    param_names = ["model", "shape", "threads"]

    def call(self, model, shape, threads):
        X, y = workloads.linear_problem(*shape, dtype="float64")
        return lambda: getattr(fastperc, f"{model}Classifier")(n_jobs=threads).fit(X, y)


class Prototypes(_Fit):
    params = (["competitive", "online map", "batch map", "rbf"], DTYPES, [1, 2])
    param_names = ["model", "dtype", "threads"]

    def call(self, model, dtype, threads):
        X = workloads.clustered_problem(5000, 40, dtype)
        estimator = {
            "competitive": fastperc.CompetitiveLearning(20),
            "online map": fastperc.KohonenMap((20, 20)),
            "batch map": fastperc.KohonenMap((20, 20), training="batch"),
            "rbf": fastperc.RBFClassifier(),
        }[model].set_params(max_iter=5, n_jobs=threads, random_state=0)
        return lambda: estimator.fit(X, X[:, 0] > 0)
