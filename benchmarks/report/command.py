"""Measure fastperc beside its peers, and print the tables."""

import argparse
import importlib.metadata
import json
import multiprocessing
import os
import platform
import re
import sys
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.datasets import have_data
from benchmarks.measuring import timed
from benchmarks.report import network, scaling, standings
from benchmarks.scoreboard.rows import ROWS
from benchmarks.tables import raw_tables

DOCS = Path(__file__).parents[2] / "docs"
FIGURES = DOCS / "performance.json"  # what the page was made from, so that a part can be measured anew
ON_PUBLIC_DATA = [raw_tables, network.small_regressions, network.small_classifications, network.proben1]
ON_ONE_CORE = [
    raw_tables,
    network.fashion_mnist,
    network.surrogates,
    network.in_c,
    network.relative_costs,
    network.layer_sizes,
    network.avx2,
]
SECTIONS = [*ON_PUBLIC_DATA, *ON_ONE_CORE[1:], scaling.startup, scaling.threads, scaling.memory_maps, scaling.cluster]
BUDGET, QUICK_BUDGET = 0.1, 0.03  # seconds for each side of a row
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "JAX_PLATFORMS": "cpu"}
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
PACKAGES = ["numba", "numpy", "scipy", "scikit-learn", "dask", "torch", "jax", "optax", "onnxruntime", "lightgbm"]
PACKAGES += ["catboost", "emlearn", "river", "minisom", "mlpack", "opencv-python-headless"]
INTRODUCTION = """# Performance

`python -m benchmarks.report --write` generates this page; [Benchmarks](benchmarks.md) says how to run it.

![How many times faster each estimator's calls are than their fastest peers](images/speed.png)

A ratio is the peer's time over fastperc's, in one run, on the same data. **Bold** marks a loss. Times are the best of
repeated whole public calls, after compiling; a call that takes seconds is timed once. The tables before "Raw tables"
sum up the rows of the [scoreboard](scoreboard.md). Up to "Start-up", everything timed runs on one core.

{machine}
"""


def _settle(one_core):
    warnings.simplefilter("ignore")
    if one_core:
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # the only limit that JAX honours


@contextmanager
def _new_process(one_core, environment=ONE_THREAD):
    """So that no library's threads or settings linger."""
    with (
        patch.dict(os.environ, environment),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _settle, [one_core]) as process,
    ):
        yield process


def _measure_row(number, budget):
    return ROWS[number].measure(budget)


def _measure_section(section):
    if section in ON_PUBLIC_DATA and not have_data():
        raise NotImplementedError("FASTPERC_DATA is not set")
    return str(section())


class Run:
    """Gathers figures. One that fails is reported and left out, and the others go on."""

    def __init__(self, figures):
        self.figures, self.failed = figures, []

    def _take(self, kind, name, process, *task):
        self.figures[kind].pop(name, None)
        try:
            seconds, self.figures[kind][name] = timed(process.submit(*task).result)
            print(f"{seconds:5.1f} s  {name}", file=sys.stderr)
        except (NotImplementedError, ModuleNotFoundError) as reason:
            print(f"skipped  {name}: {reason}", file=sys.stderr)
        except Exception:
            print(f"FAILED   {name}\n{traceback.format_exc()}", file=sys.stderr)
            self.failed.append(name)

    def measure_rows(self, rows, budget):
        with _new_process(one_core=True) as process:
            for row in rows:
                self._take("rows", row.name, process, _measure_row, ROWS.index(row), budget)

    def measure_section(self, section):
        with _new_process(section in ON_ONE_CORE, ONE_THREAD | (AVX2 if section is network.avx2 else {})) as process:
            self._take("sections", section.__name__, process, _measure_section, section)

    def results(self, rows):
        """Of those rows that had a peer."""
        figures = self.figures["rows"]
        return [standings.Result(row, figures[row.name]) for row in rows if len(figures.get(row.name, ())) > 1]

    def tables(self, rows, sections):
        """The sums and the sections, and apart from them the rows."""
        results = self.results(rows)
        sums = [standings.by_estimator(results), *standings.by_topic(results)] if results else []
        texts = filter(None, (self.figures["sections"].get(section.__name__) for section in sections))
        return "\n".join([*map(str, sums), *texts]), str(standings.scoreboard(results)) if results else ""

    def write(self):
        names = {"rows": [row.name for row in ROWS], "sections": [section.__name__ for section in SECTIONS]}
        parts = []
        for kind, figures in self.figures.items():  # a line for each, so that a change reads well
            lines = (f"{json.dumps(name)}: {json.dumps(figures[name])}" for name in names[kind] if name in figures)
            parts.append(f'"{kind}": {{\n' + ",\n".join(lines) + "\n}")
        FIGURES.write_text("{" + ",\n".join(parts) + "}\n")
        sums, scoreboard = self.tables(ROWS, SECTIONS)
        (DOCS / "performance.md").write_text(f"{INTRODUCTION.format(machine=machine())}\n{sums}", encoding="utf-8")
        (DOCS / "scoreboard.md").write_text(scoreboard.removeprefix("#"), encoding="utf-8")
        if results := self.results(ROWS):
            standings.chart(results, DOCS / "images/speed.png")


def machine():
    import llvmlite.binding
    import threadpoolctl

    from fastperc.kernels.simd.tile import VECTOR_BYTES

    installed = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    blas = next(pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas")
    return (
        f"Machine: {os.cpu_count()} cores of `{llvmlite.binding.get_host_cpu_name()}` with {8 * VECTOR_BYTES}-bit "
        f"vectors, {platform.system()}, "
        f"{blas['internal_api']} {blas['version']} on its {blas.get('architecture')} kernels.\n"
        f"Python {platform.python_version()}, {versions}."
    )


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", help="regular expressions for a row, its topic or a section; default: all"
    )
    parser.add_argument("--quick", action="store_true", help="only the quick rows of the scoreboard, with few repeats")
    parser.add_argument("--list", action="store_true", help="name what would be measured")
    parser.add_argument(
        "--write", action="store_true", help="put these figures into the pages under docs, keep the rest"
    )
    options = parser.parse_args()
    if options.quick and options.write:
        parser.error("quick figures are too rough to write")

    wanted = re.compile("|".join(options.patterns)).search
    rows = [row for row in ROWS if wanted(row.name) or (row.topic and wanted(row.topic.title))]
    rows = [row for row in rows if row.quick or not options.quick]
    sections = [section for section in SECTIONS if wanted(section.__name__) and not options.quick]
    if options.list:
        print(*(row.name for row in rows), *(section.__name__ for section in sections), sep="\n")
        return
    if not rows and not sections:
        parser.error("nothing matches: --list names all rows and sections")

    run = Run(json.loads(FIGURES.read_text()) if options.write and FIGURES.exists() else {"rows": {}, "sections": {}})
    try:
        run.measure_rows(rows, QUICK_BUDGET if options.quick else BUDGET)
        for section in sections:
            run.measure_section(section)
    finally:  # Ctrl-C keeps what is done
        print(machine(), *run.tables(rows, sections), sep="\n\n")
        if options.write:
            run.write()
    if run.failed:
        sys.exit(f"Failed: {'; '.join(run.failed)}")
