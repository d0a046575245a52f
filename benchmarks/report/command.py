"""Compare fastperc with its peers and its NumPy reference, and print the tables."""

import argparse
import importlib
import importlib.metadata
import multiprocessing
import os
import platform
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

DOCS = Path(__file__).parents[2] / "docs"
SECTIONS = {
    "linear": ["perceptron", "one_row", "stopping", "separability", "hyperplanes"],
    "network": ["step", "epoch", "layer_sizes", "avx2", "default_fit", "accuracy"],
    "others": ["kohonen", "prototypes", "encoding", "tables", "startup"],
    "scaling": ["threads", "memory_maps", "cluster"],
}
ALL_CORES = {"accuracy", "tables", "startup", *SECTIONS["scaling"]}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
PACKAGES = ["numba", "numpy", "scipy", "scikit-learn", "dask"]
PACKAGES += ["mlpack", "torch", "jax", "optax", "opencv-python-headless", "minisom"]
INTRODUCTION = """# Performance

`python -m benchmarks.report --write` generates this page; [Benchmarks](benchmarks.md) says how to run it.

![How many times faster fastperc is than each peer](images/speed.png)

A peer's column is its time over fastperc's, in one run, on the same data. **Bold** marks a loss, and `-` a peer that
is not installed or cannot take the data. Times are the best of repeated whole public calls, after compiling. Up to
"Start-up", everything timed runs on one core.

{machine}
"""


def _measure(module, name):
    warnings.simplefilter("ignore")
    if name not in ALL_CORES:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # the only limit that JAX honours
    return getattr(importlib.import_module(f"benchmarks.report.{module}"), name)()


def measure(module, name):
    """In a new process, so that no library's threads or settings linger."""
    with (
        patch.dict(os.environ, ONE_THREAD | (AVX2 if name == "avx2" else {})),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        return process.submit(_measure, module, name).result()


def machine():
    import llvmlite.binding
    import numpy  # noqa: F401  (loads the BLAS that is described)
    import threadpoolctl

    from fastperc.kernels.simd.tile import VECTOR_BYTES

    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    blas = threadpoolctl.threadpool_info()[0]
    return (
        f"Machine: {os.cpu_count()} cores of `{llvmlite.binding.get_host_cpu_name()}` with {8 * VECTOR_BYTES}-bit "
        f"vectors, {platform.system()}, "
        f"{blas['internal_api']} {blas['version']} on its {blas.get('architecture')} kernels.\n"
        f"Python {platform.python_version()}, {versions}."
    )


def chart(headlines):
    from matplotlib.figure import Figure

    figure = Figure((7.5, 0.3 * len(headlines) + 0.8), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh([name.replace("|", "vs") for name in headlines], [gain - 1 for gain in headlines.values()], left=1)
    ax.bar_label(bars, [f"{gain:.1f}x" if gain < 10 else f"{gain:.0f}x" for gain in headlines.values()], padding=3)
    ax.set(xscale="log", xlabel="times faster, on one core", xlim=(1, 2.5 * max(headlines.values())))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images/speed.png", dpi=100)


def main():
    modules = {name: module for module, names in SECTIONS.items() for name in names}
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(modules)}; all by default")
    parser.add_argument("--write", action="store_true", help="run all sections and rewrite docs/performance.md")
    options = parser.parse_args()
    if set(options.sections) - set(modules) or (options.write and options.sections):
        parser.error("name known sections, or use --write without any")

    print(description := machine(), end="\n\n")
    tables = []
    for name in options.sections or modules:
        tables.append(measure(modules[name], name))
        print(tables[-1], flush=True)
    if options.write:
        page = "\n".join([INTRODUCTION.format(machine=description), *map(str, tables)])
        (DOCS / "performance.md").write_text(page, encoding="utf-8")
        chart({name: gain for table in tables for name, gain in getattr(table, "headlines", {}).items() if gain})
