"""The rows for the C export, compiled with `-O3 -march=native` and without fast-math."""

import contextlib
import ctypes
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import fastperc
from benchmarks.peers import prediction
from benchmarks.scoreboard import layered as stacks
from benchmarks.scoreboard.checks import SAME
from benchmarks.scoreboard.inputs import layered
from benchmarks.scoreboard.row import Entrant, Model, Row, Topic
from benchmarks.scoreboard.serving import N_CALLS, Compiled

IN_C = Topic(
    "One row in C",
    f"{N_CALLS:,} calls of the header from `to_c`, compiled with `-std=c99 -O3 -march=native`, against emlearn's C "
    "on the same weights. That reads a row which is rescaled already.",
)
LOOP = """
void repeat(const float *row, float *out) {
    for (int call = 0; call < %d; call++) { %s; __asm__ volatile("" ::: "memory"); }
}
"""


def _repeated(job, source, call, *flags):
    if not shutil.which("cc"):
        raise NotImplementedError("there is no C compiler")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.c").write_text(source + LOOP % (N_CALLS, call))
        command = (
            "cc",
            "-std=c99",
            "-O3",
            "-march=native",
            "-shared",
            "-fPIC",
            *flags,
            "model.c",
            "-o",
            "model.so",
            "-lm",
        )
        subprocess.run(command, cwd=folder, check=True)
        repeat = ctypes.CDLL(str(Path(folder, "model.so"))).repeat
    row, out = np.ascontiguousarray(job.asked[0], np.float32), np.empty(job.model.classes_.size, np.float32)
    return lambda: (repeat(row.ctypes, out.ctypes), out)[1]


class Exported(Model):
    def prepare(self, job):
        if not hasattr(fastperc, "to_c"):
            raise NotImplementedError("this version has no to_c")
        return _repeated(job, fastperc.to_c(job.model, "model"), "model_predict(row, out)")


def _emlearn(job):
    import emlearn

    network = prediction.scikit_network(job.model, job)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # emlearn builds in ./tmp
        source = emlearn.convert(network, method="loadable").save(name="net")
    call = f"eml_net_predict_proba(&net, row, {job.X.shape[1]}, out, {job.model.classes_.size})"
    return _repeated(job, source, call, f"-I{emlearn.includedir}", "-D_DEFAULT_SOURCE")


def dense_rows():
    settings = {"alpha": 1e-4, "max_iter": 5, "solver": "adam"}
    return [
        Row(
            Exported("MLPClassifier", f"{N_CALLS:,} times in C", hidden_layer_sizes=shape[2:-1], **settings),
            "predict_proba",
            layered(shape).by(1),
            [Entrant("emlearn", _emlearn)],
            SAME,
            topic=IN_C,
            quick=False,
        )
        for shape in [(2_000, 32, 64, 4), (2_000, 32, 64, 64, 10), (2_000, 784, 128, 10)]
    ]


def beside_predict_row():
    """For a table of the report: `predict_row` is no peer."""
    ours = [Entrant("predict_row", partial(Compiled.prepare, None))]
    listed = [Row(row.model, row.call, row.data, ours, SAME) for row in dense_rows()]
    for note, (stack, data) in list(stacks.EPOCHS.items())[:5]:
        model = Exported("NetworkClassifier", note, layers=stack, alpha=1e-4, max_iter=1)
        listed.append(Row(model, "predict_proba", data.by(1), ours, SAME))
    return listed
