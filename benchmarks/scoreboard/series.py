"""The rows for series with an output at each step."""

from functools import partial

import numpy as np

import fastperc
from benchmarks.peers import layers, streams
from benchmarks.scoreboard.checks import ROUGH_SCORE, SAME
from benchmarks.scoreboard.inputs import signals
from benchmarks.scoreboard.layered import Stack
from benchmarks.scoreboard.row import Entrant, Model, Row, Topic, cross
from benchmarks.scoreboard.serving import N_CALLS, compiled_loop, in_a_loop

N_EPOCHS, BATCH_SIZE, RATE = 12, 32, 0.003
SIGNALS, RECORDING = signals(512, 128, 8), signals(1, 200_000, 8)
STACKS = {f"{cell} of {units}": Stack((cell, units)) for cell in ("GRU", "LSTM") for units in (16, 32, 64)}
STACKS["four dilated convolutions"] = Stack(*(("Conv1D", 32, 3, "relu", "causal", 1, 2**depth) for depth in range(4)))
TRAINING = Topic(
    "Training with an output at each step",
    f"Whole `fit`, {N_EPOCHS} epochs of Adam at a rate of {RATE} in batches of {BATCH_SIZE} series, float32. "
    "Scores are R² on other series.",
)
STEP = Topic(
    "One step of a stream",
    "`frozen.stream().step` against ONNX Runtime with the state as input and output, on the same weights.",
)
COMPILED_STEP = Topic(
    "One step of a stream, from compiled code",
    f"{N_CALLS:,} calls of `kernels.predict_step` in an `@njit` loop, against as many of ONNX Runtime from Python.",
)


class Stepped(Model):
    def prepare(self, job):
        stream = fastperc.freeze(job.model).stream()
        return partial(stream.step, job.X[0, 0])


class CompiledSteps(Model):
    def prepare(self, job):
        stream = fastperc.freeze(job.model).stream()
        return partial(
            compiled_loop("predict_step"), stream.packed, job.X[0, 0], stream.state, np.empty(stream.n_outputs)
        )


def _model(kind, note, stack, n_epochs=1):
    settings = {"batch_size": BATCH_SIZE, "learning_rate_init": RATE, "alpha": 1e-4, "n_iter_no_change": None}
    return kind("NetworkRegressor", note, layers=stack, per_step=True, max_iter=n_epochs, **settings)


def rows():
    trainer = [Entrant("PyTorch", partial(layers.pytorch, n_epochs=N_EPOCHS, batch_size=BATCH_SIZE, rate=RATE))]
    steppers = {"ONNX Runtime": streams.by_its_operators, "ONNX Runtime on our export": streams.by_our_export}
    stepping, looping = ([Entrant(name, how(step)) for name, step in steppers.items()] for how in (partial, in_a_loop))
    whole, listed = [Entrant("PyTorch", layers.pytorch_answers), Entrant("ONNX Runtime", layers.onnx_answers)], []
    for note, stack in STACKS.items():
        trained = _model(Model, f"{note}, each step, {N_EPOCHS} epochs", stack, N_EPOCHS)
        compiled = _model(CompiledSteps, f"{note}, {N_CALLS:,} steps from @njit", stack)
        listed += [
            Row(trained, "fit", SIGNALS, trainer, ROUGH_SCORE, topic=TRAINING, quick=False),
            Row(
                _model(Stepped, f"{note}, one step of a stream", stack), "predict", SIGNALS, stepping, SAME, topic=STEP
            ),
            Row(compiled, "predict", SIGNALS, looping, SAME, topic=COMPILED_STEP, quick=False),
        ]
    for note in "GRU of 32", "four dilated convolutions":
        listed += cross(
            _model(Model, f"{note}, each step", STACKS[note]),
            "predict",
            [SIGNALS.by(1)],
            whole,
            SAME,
            slow=[SIGNALS, RECORDING],
        )
    return listed
