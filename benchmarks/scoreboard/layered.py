"""The rows of the convolutional and recurrent networks."""

from functools import partial

import fastperc
from benchmarks.peers import layers as peers
from benchmarks.scoreboard import topics
from benchmarks.scoreboard.checks import SAME, SCORE
from benchmarks.scoreboard.inputs import layered, patterns
from benchmarks.scoreboard.row import Entrant, Model, Row, cross

N_EPOCHS, BATCH_SIZE = 4, 128
IMAGES, SERIES = patterns(1024, (28, 28, 1)), patterns(1024, (150, 3))
ROWS_AS_STEPS, LONG = patterns(1024, (28, 28)), patterns(512, (100, 6))
SMALL, SMALL_NUMBERS = patterns(512, (24, 2), "float64"), patterns(512, (24, 2), "float64", numbers=True)


class Stack:
    """A list of layers, as pairs of a name and arguments, so that asv can import this file at any commit."""

    def __init__(self, *layers):
        self.layers = layers

    def build(self, _):
        if not all(hasattr(fastperc.layers, name) for name, *_ in self.layers) or (
            any("causal" in layer for layer in self.layers) and not hasattr(fastperc.layers.Conv1D, "dilation")
        ):
            raise NotImplementedError("this version lacks a layer")
        return [
            getattr(fastperc.layers, name)(*(each.build(_) if isinstance(each, Stack) else each for each in arguments))
            for name, *arguments in self.layers
        ]


POOL, SAME_SIZE = ("MaxPool", 2), ("Conv1D", 32, 7, "relu", "same")
LENET = Stack(("Conv2D", 16, 3), POOL, ("Conv2D", 32, 3), POOL, ("Dense", 64))
ALONG = Stack(SAME_SIZE, POOL, SAME_SIZE, POOL, SAME_SIZE, ("GlobalAveragePool",))
BLOCK = "Residual", Stack(("LayerNorm",), ("Dense", 64, "silu"), ("Dense", 64, "identity"))
AUTOGRAD = [Entrant("PyTorch", peers.pytorch_jacobian)]
STEPPING = [Entrant("PyTorch", peers.pytorch_stream)]
EPOCHS = {
    "two 2-D convolutions": (LENET, IMAGES),
    "three 1-D convolutions": (ALONG, SERIES),
    "GRU of 64": (Stack(("GRU", 64)), ROWS_AS_STEPS),
    "LSTM of 64": (Stack(("LSTM", 64)), ROWS_AS_STEPS),
    "GRU of 32": (Stack(("GRU", 32)), LONG),
    "LSTM of 128": (Stack(("LSTM", 128)), LONG),
}


def _model(note, stack, kind="Classifier", **more):
    settings = {"batch_size": BATCH_SIZE, "alpha": 1e-4, "max_iter": N_EPOCHS, "n_iter_no_change": None}
    return Model(f"Network{kind}", note, layers=stack, **settings, **more)


def _frameworks(n_epochs):
    trainers = {"PyTorch": peers.pytorch, "JAX": peers.jax_optax}
    return [Entrant(name, partial(train, n_epochs=n_epochs, batch_size=BATCH_SIZE)) for name, train in trainers.items()]


EPOCH_ROWS = [
    Row(
        _model(f"{note}, {N_EPOCHS} epochs", stack),
        "fit",
        data,
        _frameworks(N_EPOCHS),
        SCORE,
        topic=topics.LAYERS,
        quick=number < 3,
    )
    for number, (note, (stack, data)) in enumerate(EPOCHS.items())
]


def rows():
    same_weights, small = [Entrant("PyTorch", peers.pytorch_answers)], Stack(("Conv1D", 8, 3), ("GRU", 16))
    classifier, regressor = (_model("convolution and GRU", small, kind) for kind in ("Classifier", "Regressor"))
    runtimes = [*same_weights, Entrant("ONNX Runtime", peers.onnx_answers)]
    residual = _model(f"two residual blocks of 64, {N_EPOCHS} epochs", Stack(("Dense", 64), BLOCK, BLOCK))
    return [
        *EPOCH_ROWS,
        *(
            Row(
                _model(f"{note}, {N_EPOCHS} epochs in bfloat16", stack, precision="bfloat16"),
                "fit",
                data,
                _frameworks(N_EPOCHS),
                SCORE,
                topic=topics.ROUNDED_LAYERS,
                quick=False,
            )
            for note, (stack, data) in EPOCHS.items()
            if "GRU" not in note
        ),
        *cross(residual, "fit", [layered((20_000, 32, 64, 5))], _frameworks(N_EPOCHS)[:1], SCORE),
        *cross(classifier, "jacobian", [SMALL], AUTOGRAD, SAME),
        *cross(regressor, "jacobian", [SMALL_NUMBERS], AUTOGRAD, SAME),
        *(
            row
            for note, (stack, data) in list(EPOCHS.items())[:4]
            for row in cross(_model(note, stack), "predict_proba", [data.by(1)], runtimes, SAME, slow=[data])
        ),
        *cross(classifier, "predict predict_log_proba score hidden_outputs", [SMALL], same_weights, SAME),
        *cross(regressor, "predict score hidden_outputs", [SMALL_NUMBERS], same_weights, SAME),
        *cross(regressor, "fit", [SMALL_NUMBERS], _frameworks(N_EPOCHS)[:1], SCORE),
        *cross(classifier, "partial_fit", [SMALL.by(32)], STEPPING, SCORE),
        *cross(regressor, "partial_fit", [SMALL_NUMBERS.by(32)], STEPPING, SCORE),
    ]
