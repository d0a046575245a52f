import os
import threading

import numpy as np
import pytest

from benchmarks.workloads import linear_problem
from fastperc import MLPClassifier, MLPRegressor
from fastperc.runtime.pieces import PIECE_ROWS, each_piece
from fastperc.runtime.threads import interruptibly, n_threads, run_tasks, sum_tasks
from tests.processes import run_python


def test_nested_tasks_finish_in_order():
    assert run_tasks(lambda outer: run_tasks(lambda inner: (outer, inner), 3, -1), 9, -1) == [
        [(outer, inner) for inner in range(3)] for outer in range(9)
    ]


@pytest.mark.skipif(n_threads(-1) < 2, reason="needs two cores")
def test_sums_keep_their_order_when_tasks_finish_out_of_it():
    last_is_done = threading.Event()

    def task(number):
        if number == 0:
            assert last_is_done.wait(60)
        if number == 3:
            last_is_done.set()
        return [number]

    assert sum_tasks(task, 4, -1) == [0, 1, 2, 3]


def test_a_failure_on_any_thread_reaches_the_caller():
    with pytest.raises(np.linalg.LinAlgError):
        run_tasks(lambda number: np.linalg.inv([[number - 17]]), 40, -1)


@pytest.mark.parametrize(
    ("setup", "environment"),
    [("", {"NUMBA_NUM_THREADS": 1}), ("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])", {})],
)
def test_limits_on_cores_are_honoured(setup, environment):
    script = f"import os\n{setup}\nfrom fastperc.runtime.threads import n_threads\nprint(n_threads(-1), n_threads(8))"
    assert run_python("-c", script, **environment) == "1 1\n"


def test_a_long_step_looks_up_between_its_chunks(monkeypatch):
    """That is where Ctrl-C gets through."""
    looks, (X, y) = [], linear_problem(512, 30, 3)
    model = MLPClassifier(batch_size=512, max_iter=1, n_iter_no_change=None, random_state=0, n_jobs=1)
    expected = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr("fastperc.network.training.trainer.BLOCK_WORK", 1000)
    monkeypatch.setattr("fastperc.network.training.trainer.stop_if_abandoned", lambda: looks.append(1))
    assert (model.fit(X, y).predict_proba(X) == expected).all()
    assert len(looks) > 4


def test_ctrl_c_ends_fits_that_would_never_end():
    script = """
    import os, signal, threading, fastperc
    from benchmarks.workloads import linear_problem

    X, y = linear_problem(20_000, 30, 3)
    for model in (
        fastperc.Perceptron(n_iter_no_change=None),
        fastperc.Perceptron(n_iter_no_change=None, multiclass="ovr"),
        fastperc.RpropClassifier(n_iter_no_change=None),
        fastperc.KohonenMap(),
    ):
        model.set_params(max_iter=1).fit(X, y)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            model.set_params(max_iter=10**9).fit(X, y)
        except KeyboardInterrupt:
            print(model.n_iter_)
    """
    assert run_python("-c", script).split() == ["1"] * 4


def test_a_long_solver_runs_in_another_process():
    assert interruptibly(os.getpid, n_operations=1e3) == os.getpid() != interruptibly(os.getpid, n_operations=1e12)


def test_fork_while_another_thread_compiles():
    script = """
    import os, signal, threading, time, fastperc.kernels
    from numba.core.compiler_lock import global_compiler_lock

    def compile_slowly():
        with global_compiler_lock:
            started.set()
            time.sleep(0.5)

    started = threading.Event()
    threading.Thread(target=compile_slowly).start()
    started.wait()
    if os.fork() == 0:
        signal.alarm(60)
        print(fastperc.kernels.random_row(0, 0, 1), flush=True)
        os._exit(0)
    os.wait()
    """
    assert run_python("-c", script) == "0\n"


def test_a_thread_that_outlives_the_main_one():
    script = """
    import threading
    from fastperc.runtime.threads import run_tasks

    threading.Thread(target=lambda: (threading.main_thread().join(), print(run_tasks(str, 2, -1)))).start()
    """
    assert run_python("-c", script) == "['0', '1']\n"


@pytest.mark.parametrize("n_rows", [5, PIECE_ROWS + 1, 3 * PIECE_ROWS - 7])
def test_pieces_cover_each_row_once_and_leave_empty_vectors_empty(n_rows):
    rows = np.arange(n_rows)
    pieces, sizes = zip(*each_piece(lambda piece, other: (piece, other.size), (rows, rows[:0]), -1), strict=True)
    assert np.array_equal(np.concatenate(pieces), rows)
    assert max(map(len, pieces)) <= PIECE_ROWS
    assert not any(sizes)


def test_each_task_runs_once():
    ran = []
    assert run_tasks(lambda number: ran.append(number) or number, 20_000, -1) == list(range(20_000))
    assert sorted(ran) == list(range(20_000))


def test_a_step_that_takes_long_returns_to_python_between_its_chunks(monkeypatch):
    """Which is where Ctrl-C is noticed."""
    X = np.random.default_rng(0).normal(size=(2048, 30))
    model, returns = MLPRegressor(batch_size=2048, alpha=0, max_iter=1, n_iter_no_change=None, random_state=0), []
    monkeypatch.setattr("fastperc.network.training.trainer.stop_if_abandoned", lambda: returns.append(1))
    whole, n_usual = model.fit(X, X[:, 0]).predict(X), len(returns)
    monkeypatch.setattr("fastperc.network.training.trainer.BLOCK_WORK", 1)
    assert (model.fit(X, X[:, 0]).predict(X) == whole).all()
    assert len(returns) > 2 * n_usual + 1
