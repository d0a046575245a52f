"""The disk cache, other CPUs, and what importing costs."""

import platform
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from fastperc.kernels.compiler import compiling
from tests.processes import ROOT, run_python

DOT = """
import numpy as np
from fastperc import kernels
value = kernels.dot(np.ones((1, 3), "{dtype}"), 0, np.ones(4, "{dtype}"))
print(value, "cached" if kernels.dot.stats.cache_hits else "compiled")
"""


@pytest.fixture
def installed(tmp_path):
    """Runs `DOT` on a copy of the package, which has never compiled anything."""
    shutil.copytree(ROOT / "fastperc", tmp_path / "fastperc", ignore=shutil.ignore_patterns("__pycache__"))
    environment = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": tmp_path / "home", "HOME": tmp_path / "home"}
    return lambda dtype="f8": run_python("-c", DOT.format(dtype=dtype), cwd=tmp_path, **environment).strip()


def test_a_change_in_a_callees_file_recompiles(installed, tmp_path):
    assert [installed(), installed()] == ["4.0 compiled", "4.0 cached"]
    callee = tmp_path / "fastperc/kernels/simd/tile.py"
    callee.write_text(callee.read_text().replace("left.times_plus(right, term)", "left.times_plus(right * 2, term)"))
    assert installed() == "7.0 compiled"


def test_a_damaged_cache_file_is_replaced(installed, tmp_path):
    installed()
    (entry,) = tmp_path.rglob("*.nbc")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert [installed(), installed()] == ["4.0 compiled", "4.0 cached"]


def test_runs_where_no_folder_is_writable(installed, tmp_path):
    # A file in a folder's place stops even root.
    (tmp_path / "fastperc/kernels/__pycache__").touch()
    assert [installed(), installed()] == ["4.0 compiled", "4.0 cached"]
    shutil.rmtree(tmp_path / "home")
    (tmp_path / "home").touch()
    assert installed() == "4.0 compiled"


def test_processes_that_start_together_on_a_cold_cache(installed):
    with ThreadPoolExecutor(4) as threads:
        assert all(line.startswith("4.0") for line in threads.map(installed, ["f4", "f8", "f4", "f8"]))
    assert [installed("f4"), installed("f8")] == ["4.0 cached"] * 2


def test_kernels_do_not_load_scikit_learn():
    assert (
        run_python("-c", "import sys, fastperc.kernels, fastperc.reference; print('sklearn' in sys.modules)")
        == "False\n"
    )


def test_a_long_compile_says_so_once_where_someone_watches(monkeypatch, capsys):
    for is_terminal in False, True:
        monkeypatch.setattr("sys.stderr.isatty", lambda answer=is_terminal: answer)
        monkeypatch.setattr("fastperc.kernels.compiler._spent.seconds", 2 - 1e-9)
        for _ in range(2):
            with compiling():
                pass
        assert capsys.readouterr().err.count("compiling") == is_terminal


def test_warm_up_leaves_nothing_to_compile():
    run_python("-c", "import fastperc; fastperc.warm_up()")
    script = """
    import numpy as np, fastperc
    from numba.core import event
    from scipy import sparse
    from benchmarks.workloads import linear_problem

    with event.install_recorder("numba:compile") as compiles:
        for dtype, n_rows, n_classes in ("float32", 70_000, 2), ("float64", 300, 4):
            X, y = linear_problem(n_rows, 6, n_classes, dtype)
            for data in X, sparse.csr_array(X):
                for name in "Perceptron", "LeastSquaresClassifier", "GradientDescentClassifier", "MaxMarginClassifier":
                    getattr(fastperc, name)().fit(data, y).predict(data)
            for name in "RpropClassifier", "RpropRegressor", "RBFRegressor", "CompetitiveLearning", "KohonenMap":
                getattr(fastperc, name)(max_iter=2).fit(X, y).predict(X)
    print({record.data["dispatcher"].py_func.__name__ for _, record in compiles.buffer})
    """
    assert run_python("-c", script) == "set()\n"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")
@pytest.mark.parametrize(
    ("cpu", "features", "n_bytes", "chosen"),
    [("haswell", "+avx,+avx2,+fma", 32, ""), ("x86-64", "+sse2", 16, "not (float32 or csr)")],
    ids=["AVX2", "SSE2"],
)
def test_kernels_on_narrower_vectors(cpu, features, n_bytes, chosen):
    """Nearly all its time is compiling, so SSE2 takes only what is new there: vectors of two lanes."""
    environment = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    assert (
        run_python("-c", "from fastperc.kernels.simd.tile import *; print(VECTOR_BYTES)", **environment)
        == f"{n_bytes}\n"
    )
    run_python("-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, "tests/kernels", **environment)
