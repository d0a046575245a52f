"""Rprop and its networks."""

from itertools import pairwise

import numpy as np
from sklearn import neural_network
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler, scale

import fastperc
from benchmarks import datasets, fits, workloads
from benchmarks.peers import network as peers
from benchmarks.report.measuring import (
    Table,
    duration,
    if_installed,
    mean_ratios,
    needs_data,
    race,
    ratios,
    shape_name,
    times,
)

EPOCHS, SLOW_EPOCHS = 50, 3


def step():
    table = Table("The Rprop step", "A million float32 weights, random gradients.", ["", "a weight", "PyTorch"])
    gradients = np.random.default_rng(0).standard_normal((4, 1_000_000), np.float32)
    optimiser = fastperc.Rprop(np.zeros(1_000_000, np.float32))
    torch_forms = [if_installed(peers.pytorch_steps, gradients, foreach) for foreach in (False, True)]
    ours, *theirs = race(lambda: [optimiser.step(gradient) for gradient in gradients], *torch_forms)
    (gain,) = ratios(ours, min(filter(None, theirs), default=None))
    table.add("`Rprop.step`", duration(ours / gradients.size), times(gain))
    table.headlines = {"Rprop step | PyTorch": gain}
    return table


def _gemm_rate(dtype):
    square = np.ones((1536, 1536), dtype)
    return 2 * 1536**3 / race(lambda: square @ square)[0]


def _flops(shape):
    """Of the three products of a pass; the inputs need no derivative."""
    n_rows, *sizes, n_classes = shape
    products = [below * units for below, units in pairwise([*sizes, 1 if n_classes == 2 else n_classes])]
    return 2 * n_rows * (3 * sum(products) - products[0])


def epoch():
    rates = {dtype: _gemm_rate(dtype) for dtype in ("float32", "float64")}
    table = Table(
        "A network's epoch",
        f"Whole `fit` over {EPOCHS} epochs, tanh and cross-entropy, float32 unless marked. Two classes have one "
        f"output in every library. JAX is jitted beforehand. OpenCV and FANN have other losses and run {SLOW_EPOCHS} "
        f"epochs. The limit is OpenBLAS on large square matrices: {rates['float32'] / 1e9:.0f} GFLOP/s in float32 and "
        f"{rates['float64'] / 1e9:.0f} in float64.",
        ["rows x layers", "an epoch", "PyTorch", "JAX", "NumPy reference", "OpenCV", "FANN", "share of limit"],
    )

    def add(shape, dtype="float32"):
        problem = *workloads.network_problem(shape, dtype), shape[2:-1]
        quick = [
            if_installed(fit, *problem, EPOCHS)
            for fit in (fits.network, peers.pytorch, peers.jax_optax, fits.reference_network)
        ]
        slow = [if_installed(fit, *problem, SLOW_EPOCHS) for fit in (peers.opencv, peers.fann)]
        ours, *others = (taken and taken / EPOCHS for taken in race(*quick, budget=3))
        gains = ratios(ours, *others, *(taken and taken / SLOW_EPOCHS for taken in race(*slow, budget=0.2)))
        name = shape_name(shape) + ("" if dtype == "float32" else f", {dtype}")
        table.add(name, duration(ours), *map(times, gains), f"{_flops(shape) / ours / rates[dtype]:.0%}")
        return gains

    means = mean_ratios([add(shape) for shape in workloads.NETWORKS])
    table.add("geometric mean of these", "", *map(times, means), "")
    for shape in workloads.MORE_NETWORKS:
        add(shape)
    add(workloads.NETWORKS[1], "float64")
    table.headlines = {"Network epoch | PyTorch": means[0], "Network epoch | JAX": means[1]}
    return table


def layer_sizes():
    table = Table(
        "Neighbouring sizes",
        "Nanoseconds for a row and epoch, on 10,000 rows. Hidden units cost by the vector of 16; other sizes by the "
        "unit.",
        ["what varies", *map(str, sizes := [15, 16, 17, 31, 32, 33, 48, 49, 64, 65, 127, 128, 129])],
    )
    for name, layers in {
        "n-64-3": lambda n: (n, 64, 3),
        "32-n-3": lambda n: (32, n, 3),
        "32-64-n": lambda n: (32, 64, n),
    }.items():
        shapes = [(10_000, *layers(size)) for size in sizes]
        taken = race(
            *(fits.network(*workloads.network_problem(shape), shape[2:-1], EPOCHS) for shape in shapes), budget=0.3
        )
        table.add(name, *(f"{seconds / EPOCHS / 10_000 * 1e9:.0f}" for seconds in taken))
    return table


def avx2():
    table = Table(
        "Held to AVX2",
        "As the epochs above, with Numba compiling for Haswell and PyTorch's kernels, MKL and oneDNN limited to AVX2.",
        ["rows x layers", "an epoch", "PyTorch"],
    )
    for shape in workloads.NETWORKS:
        problem = *workloads.network_problem(shape), shape[2:-1], EPOCHS
        ours, theirs = race(fits.network(*problem), if_installed(peers.pytorch, *problem))
        table.add(shape_name(shape), duration(ours / EPOCHS), *map(times, ratios(ours, theirs)))
    return table


def _default_fit(name, seed):
    """The times and test scores of fastperc and scikit-learn."""
    X, y = datasets.read_numbers(name)
    if name in datasets.REGRESSION:
        y, kinds = scale(y), (fastperc.RpropRegressor, neural_network.MLPRegressor)
    else:
        y, kinds = np.unique(y, return_inverse=True)[1], (fastperc.RpropClassifier, neural_network.MLPClassifier)
    X, X_test, y, y_test = train_test_split(X, y, random_state=seed)
    scaler, models = StandardScaler().fit(X), [kinds[0](n_jobs=1, random_state=seed), kinds[1](random_state=seed)]
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    taken = race(*(lambda model=model: model.fit(X, y) for model in models), budget=0.01)
    return *taken, *(100 * model.score(X_test, y_test) for model in models)


@needs_data
def default_fit():
    table = Table(
        "A network's default fit",
        "Against the default `MLPClassifier` or `MLPRegressor`, on standardised float64 columns and targets. Scores "
        "are accuracy or R² in percent on a held-out quarter; all figures are means over three splits.",
        ["data", "fastperc", "scikit-learn", "score", "its score"],
    )
    fastperc.RpropClassifier().fit(*workloads.linear_problem(99, 2, dtype="float64"))
    fastperc.RpropRegressor().fit(*workloads.linear_problem(99, 2, dtype="float64"))
    results = []
    for name in datasets.CLASSIFICATION + datasets.REGRESSION:
        ours, theirs, *scores = np.mean([_default_fit(name, seed) for seed in range(3)], axis=0)
        table.add(name, duration(ours), times(theirs / ours), *(f"{score:.1f}" for score in scores))
        results.append([theirs / ours, *scores])
    gain = mean_ratios(results)[0]
    table.add(
        "mean (geometric for speed)", "", times(gain), *(f"{score:.2f}" for score in np.mean(results, axis=0)[1:])
    )
    table.headlines = {"Network, default fit | scikit-learn": gain}
    return table


@needs_data
def accuracy():
    table = Table(
        "A network's accuracy",
        "Test error in percent. PROBEN1 is the mean of five seeds with defaults; Prechelt's published mean is 18.84.",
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
    if datasets.FASHION_MNIST.exists():
        model = fastperc.RpropClassifier(256, alpha=10, max_iter=400, n_iter_no_change=None, random_state=0)
        score = model.fit(*datasets.read_fashion_mnist("train")).score(*datasets.read_fashion_mnist("t10k"))
        table.add("Fashion-MNIST, with the settings in [Networks](networks.md)", f"{100 - 100 * score:.2f}", "")
    return table
