"""The rows for predicting one row at a time."""

from functools import cache

import numba
import numpy as np
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

import fastperc
from benchmarks.encoding import column_transformer
from benchmarks.peers import prediction
from benchmarks.scoreboard.checks import LABELS, SAME
from benchmarks.scoreboard.inputs import census, layered, planes, raw_table
from benchmarks.scoreboard.row import Entrant, Model, Row, Topic, peer

N_CALLS = 1000  # of a compiled loop, so that the call from Python does not count
FROZEN = Topic("One row, frozen", "`freeze(model)` from Python, against ONNX Runtime on the same weights.")
COMPILED = Topic(
    "One row, from compiled code",
    f"{N_CALLS:,} calls of `kernels.predict_row` in an `@njit` loop, against as many of ONNX Runtime from Python.",
)


def _frozen(job):
    if not hasattr(fastperc, "freeze"):
        raise NotImplementedError("this version has no freeze")
    return fastperc.freeze(job.model)


class Frozen(Model):
    def prepare(self, job):
        call, row = (
            getattr(_frozen(job), job.call),
            job.asked.to_dict("records")[0] if hasattr(job.asked, "columns") else job.asked[0],
        )
        return lambda: call(row)


@cache
def compiled_loop(name):
    """Of the kernel `predict_row` or `predict_step`."""
    predict = getattr(fastperc.kernels, name)

    @numba.njit(nogil=True)
    def loop(packed, row, scratch, out):
        for _ in range(N_CALLS):
            predict(packed, row, scratch, out)
        return out

    return loop


class Compiled(Model):
    def prepare(self, job):
        frozen = _frozen(job)
        loop, row = compiled_loop("predict_row"), job.asked[0].ravel()
        arguments = frozen.packed, row, np.empty(frozen.n_scratch), np.empty(frozen.n_outputs)
        return lambda: loop(*arguments)


def in_a_loop(prepare):
    """For a peer of a compiled loop."""

    def prepare_loop(job):
        call = prepare(job)
        return lambda: [call() for _ in range(N_CALLS)][-1]

    return prepare_loop


def _onnx_on_a_record(job):
    """Our own export, since no other graph has this encoding. The record is given as arrays already."""
    _frozen(job)
    session = prediction.open_session(fastperc.to_onnx(job.model))
    columns = {each.name: (job.asked[[each.name]], each.type == "tensor(string)") for each in session.get_inputs()}
    feed = {
        name: cell.astype(object).fillna("").to_numpy() if is_text else cell.to_numpy(float)
        for name, (cell, is_text) in columns.items()
    }
    return lambda: session.run(["probabilities"], feed)[0]


def rows():
    def network(*sizes):
        return "MLPClassifier", f"{' and '.join(map(str, sizes))} units, ", {"hidden_layer_sizes": sizes, **brief}

    brief = {"solver": "adam", "alpha": 1e-4, "max_iter": 5}
    cases = [
        ("GradientDescentClassifier", "", {}, planes(2_000, 32)),
        (*network(64), layered((2_000, 32, 64, 4))),
        (*network(64, 64), layered((2_000, 32, 64, 64, 10))),
        (*network(128), layered((2_000, 784, 128, 10))),
    ]
    listed = [
        Row(
            kind(name, note + how, **settings),
            "predict_proba",
            data.by(1),
            [Entrant("ONNX Runtime", run)],
            SAME,
            topic=topic,
        )
        for kind, how, run, topic in (
            (Frozen, "frozen", prediction.onnx_runtime, FROZEN),
            (Compiled, f"{N_CALLS:,} times from @njit", in_a_loop(prediction.onnx_runtime), COMPILED),
        )
        for name, note, settings, data in cases
    ]
    name, _, settings = network(64)
    record = Frozen(name, "frozen after TableEncoder, a dict", encoded=True, **settings)
    pipeline = Model(name, "after TableEncoder", encoded=True, **settings)
    scikit = MLPClassifier((64,), max_iter=5)
    by_hand = peer(
        lambda job: make_pipeline(column_transformer(job.X), clone(scikit)), "ColumnTransformer, MLPClassifier"
    )
    for data in census(10_000).by(1), raw_table("adult").by(1):
        listed.append(Row(record, "predict_proba", data, [Entrant("ONNX Runtime", _onnx_on_a_record)], SAME))
        listed.append(Row(pipeline, "predict", data, [by_hand], LABELS))
    return listed
