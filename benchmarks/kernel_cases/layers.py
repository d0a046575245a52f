"""Layers are called by address, so each runs in a small network: in tiles, forward and backward, or for one row.

A size is (rows, the shape of a row, hidden layers), and a layer the name of its class followed by its arguments.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.kernel_cases.case import DOUBLE, FLOATS, Case, case, filling, read_only

N_CLASSES = 3


def layers_for(descriptions):
    from fastperc import layers
    from fastperc.prototypes.layers import Bumps, Distances

    kinds = vars(layers) | {kind.__name__: kind for kind in (Bumps, Distances)}
    return [
        layers.Residual(layers_for(rest)) if name == "Residual" else kinds[name](*rest) for name, *rest in descriptions
    ]


def twins(layout, parameters):
    """The reference's layers for those of a layout. Dropout is off."""
    from fastperc import layers
    from fastperc.reference.network.layers import branches, convolution, dense, layer_norm, recurrent

    arrays = zip(*layout.views(parameters), strict=True)

    rounded = [each.layer for each, record in zip(layout.placed, layout.table, strict=True) if record["pairs"] >= 0]

    def twin(layer, every_step):
        own = dict(zip(("weights", "biases"), next(arrays), strict=True)) if layer.weight_shape((1, 1)) else {}
        match layer:
            case layers.Dense():
                times = dense.bfloat16_product if layer in rounded else np.matmul
                return partial(dense.dense, activation=layer.activation, times=times, **own)
            case layers.Conv1D() | layers.Conv2D():
                settings = {"activation": layer.activation, "padding": layer.padding, "stride": layer.stride}
                settings["dilation"] = getattr(layer, "dilation", 1)
                return partial(convolution.convolution, **settings, **own)
            case layers.MaxPool():
                return partial(convolution.max_pool, size=layer.size)
            case layers.GlobalAveragePool():
                return convolution.average_pool
            case layers.RNN() | layers.GRU() | layers.LSTM():
                return partial(recurrent.recurrent, every_step=every_step, **own)
            case layers.Residual():
                return partial(branches.residual, layers=[twin(inner, True) for inner in layer.layers])
            case layers.LayerNorm():
                return partial(layer_norm.layer_norm, **own)
        raise TypeError(f"{layer} has no twin.")

    asked = [layer for layer in layout.layers if not isinstance(layer, layers.Dropout)]
    asked.append(layers.Dense(1, "identity"))
    return [
        twin(layer, not isinstance(after, layers.Dense)) for layer, after in zip(asked, [*asked[1:], None], strict=True)
    ]


def as_pieces(series, layout):
    from fastperc.network.pieces import Pieces
    from fastperc.network.series import Series

    return Pieces(Series(series), layout.reach, layout.input_shape[0], layout.per_step)


class Net:
    """A random network and rows for it. `groups` has those of one shape together, for the twins."""

    def __init__(self, draw, n_rows, shape, descriptions, ragged=False, **options):
        from fastperc.layers import Layout

        self.layout = Layout(layers_for(descriptions), shape, N_CLASSES, draw.dtype, draw.is_sparse, ragged, **options)
        self.parameters = draw.array(self.layout.random_parameters(0))
        for biases in self.layout.views(self.parameters)[1]:
            biases += draw.rng.normal(0, 0.2, biases.shape)
        self.X, self.y = draw.normal((n_rows, *shape)), draw.labels(n_rows, N_CLASSES)
        rows, self.groups = self.X.reshape(n_rows, -1), [(self.X, self.y)]
        if draw.is_sparse:
            rows *= rows > 0.5
        if ragged:
            series = [steps[: shape[0] - row % 3] for row, steps in enumerate(self.X)]
            rows = draw.array(as_pieces(series, self.layout)[:])
            self.groups = [(steps[None], label[None]) for steps, label in zip(series, self.y, strict=True)]
        self.rows = draw.stored(rows)
        if draw.is_sparse:  # as networks keep them
            indices, indptr = (read_only(array.astype(np.intp)) for array in self.rows[1:3])
            self.rows = self.rows._replace(indices=indices, indptr=indptr)

    def check_has(self, kernels):
        pairs = zip(self.layout.placed, self.layout.table["pairs"] >= 0, strict=True)
        used = {
            kernel
            for each, rounds in pairs
            for kernel in (each.layer.rounded_kernels if rounds else each.layer.kernels)
        }
        assert used >= set(kernels), "the network does not call the case's kernels"


def in_tiles(draw, kernels, twin, *size):
    """The loss and its gradient."""
    from fastperc.kernels.network.gradient import add_loss
    from fastperc.kernels.rows import Block
    from fastperc.kernels.simd.bfloat16 import HAS_BFLOAT16
    from fastperc.reference import network_gradient

    if (is_rounded := "rounded" in kernels[0].__name__) and not HAS_BFLOAT16:
        raise NotImplementedError("the CPU has no bfloat16")
    net = Net(draw, *size, purpose="bfloat16" if is_rounded else "tiles")
    net.check_has(kernels)
    layout, layers = net.layout, twins(net.layout, net.parameters)
    losses, gradient, block = np.zeros(N_CLASSES), draw.array(layout.zeros()), Block(net.rows, net.y, np.empty(0))
    arguments = block, np.empty(0, np.intp), layout.network("softmax"), net.parameters, draw.array(layout.scratch())

    def theirs():
        loss, *gradients = zip(*(network_gradient(X, y, layers, "softmax") for X, y in net.groups), strict=True)
        return [sum(loss)], sum(map(layout.pack, zip(*gradients, strict=True)))

    return filling((losses[:1], gradient), add_loss, *arguments, (losses, gradient)), theirs


def _frozen(net):
    from fastperc.data.scaler import Scaler
    from fastperc.network.losses import Squared
    from fastperc.network.model import Model
    from fastperc.network.rescaling import Rescaling
    from fastperc.serving.description import Description
    from fastperc.serving.frozen import Frozen

    n_channels = net.X.shape[-1]
    units = Rescaling(Scaler(np.zeros(n_channels), np.ones(n_channels)), np.zeros(N_CLASSES), np.ones(N_CLASSES))
    return Frozen(Description(Model(net.layout, units, Squared(), net.parameters[None]), "identity"))


def for_one_row(draw, kernels, twin, *size):
    """The outputs by `predict_row`; or for a pair of kernels, with their derivatives by `jacobian_row`."""
    from fastperc import kernels as public
    from fastperc.reference.network.layers.branches import chain
    from fastperc.reference.serving.row import dense, jacobian_row

    net = Net(draw, 2, *size, purpose="one row")
    (X, _), frozen = net.groups[-1], _frozen(net)
    row, out = draw.array(X[-1].ravel()), draw.unset(N_CLASSES, float)
    arguments = frozen.packed, row, draw.unset(frozen.n_scratch, float), out
    if twin.__name__ in ("distances", "bumps"):  # which have no backward pass
        (prototypes, weights), (_, biases) = net.layout.views(net.parameters)
        return filling(out, public.predict_row, *arguments), lambda: dense(
            twin(row, prototypes), weights, biases, "identity"
        )
    layers, slopes = twins(net.layout, net.parameters), draw.unset((N_CLASSES, row.size), float)
    if not isinstance(kernels, list):
        net.check_has([kernels])
        return filling(out, public.predict_row, *arguments), lambda: chain(X[-1:], layers)[0][0]
    net.check_has(kernels[:2])
    return filling((out, slopes), public.jacobian_row, *arguments, slopes), lambda: jacobian_row(X[-1], layers)


@case(
    "predict_step",
    "network.layers.one_image.history",
    "network.layers.recurrent.one_step",
    sizes=[(9, 1, 1, "RNN"), (23, 3, 19, "GRU"), (23, 17, 5, "LSTM")],
    timed=[(100, 8, 32, "GRU")],
    forms=DOUBLE,
)
def predict_step(draw, kernels, twin, n_steps, n_channels, n_units, cell):
    layers = [("Conv1D", n_units, 3, "tanh", "causal", 1, 4), (cell, n_units)]
    net = Net(draw, 1, (n_steps, n_channels), layers, purpose="one row")
    stream, outputs = _frozen(net).stream(), draw.unset((n_steps, N_CLASSES))
    state, layers = draw.array(stream.state), twins(net.layout, net.parameters)

    def ours():
        state[:] = 0
        for sample, out in zip(net.X[0], outputs, strict=True):
            kernels[0](stream.packed, sample, state, out)
        return outputs

    return ours, lambda: [twin(net.X[0, : step + 1], layers) for step in range(n_steps)]


@case(
    "network.layers.dropout.forward",
    "network.layers.dropout.backward",
    twin="network.layers.dropout.dropout",
    sizes=[(1, 1), (37, 21)],
    timed=[(64, 256)],
)
def dropout(draw, kernels, twin, n_rows, n_units):
    """Called directly, since only training gives it a key."""
    from fastperc.layers import Dense, Dropout, Layout
    from fastperc.reference.network.layers.dropout import uniform

    layout, (forward, backward) = Layout([Dense(n_units), Dropout(0.3)], (1,), 1, draw.dtype), kernels
    record, parameters, scratch = layout.table.copy()[1], layout.zeros(), draw.array(layout.scratch())
    stride = record["own"]["stride"]
    inputs, input_deltas, values, deltas = (
        scratch[record[tile][part] :][: n_rows * stride].reshape(n_rows, stride)[:, :n_units]
        for tile in ("below", "own")
        for part in ("values", "deltas")
    )
    inputs[:], deltas[:] = draw.normal((2, n_rows, n_units))
    counters = np.arange(n_rows)[:, None] * stride + np.arange(n_units)

    def ours():
        forward(record, parameters, scratch, n_rows, 7)
        backward(record, parameters, scratch, n_rows, parameters, True)
        return values, input_deltas

    def theirs():
        dropped, take_back = twin(inputs, 0.3, uniform(7 + int(record["work"]), counters))
        return dropped, *take_back(deltas)

    return ours, theirs


def _in_tiles(module, twin, networks, kernels=("forward", "backward"), rows=(1, 37), forms=FLOATS):
    """The last of `networks` is timed, and the others are tested. Each is a size without its rows."""
    *tested, timed = networks
    kernels = [f"network.layers.{module}.{kernel}" for kernel in kernels]
    sizes = [(n_rows, *network) for network in tested for n_rows in rows]
    return Case(module, in_tiles, kernels, f"network.layers.{twin}", sizes, [(128, *timed)], forms, single=1e-3)


def _rounded(module, twin, networks, tolerance, rows=(1, 19)):
    """In bfloat16. Only the dense layer's twin rounds too."""
    plain = _in_tiles(module, twin, networks, ("rounded_forward", "rounded_backward"), rows, ["float32"])
    return replace(plain, name=f"rounded_{module}", single=tolerance)


def _for_one_row(kernel, twin, networks, forms=DOUBLE, goes_back=True):
    *tested, timed = networks
    kernels = [f"network.layers.{kernel}", *[f"network.layers.{kernel}_back", "jacobian_row"] * goes_back]
    return Case(kernel.replace(".", "_"), for_one_row, kernels, twin, tested, [timed], forms, single=1e-3)


# Only a layer that learns asks for deltas from above, so the others lie on one.
POINTWISE, POOL, MEAN, IMAGE = ("Conv2D", 3, 1, "tanh"), ("MaxPool", 2), ("GlobalAveragePool",), (28, 28, 1)
DENSE = [
    ((7,), [("Dense", 19, "silu"), ("Dense", 33)]),
    ((300,), [("Dense", 257, "tanh"), ("Dense", 128, "tanh")]),
    ((784,), [("Dense", 128), ("Dense", 128)]),
]
OUTPUTS = [((1,), []), ((129,), []), ((784,), [])]
NARROW = [
    *(
        ((5,), [("Dense", 270, "tanh"), ("Dense", n_units, activation)])
        for n_units in (2, 3)
        for activation in ("tanh", "gelu")
    ),
    ((784,), [("Dense", 2)]),
]
PAIRED = [
    ((n_inputs,), [("Dense", lower, "tanh"), ("Dense", upper)])
    for n_inputs, lower, upper in [(33, 35, 16), (70, 49, 65), (2, 32, 81), (784, 128, 128)]
]
NORMS = [((5, 6, 2), [POINTWISE, ("LayerNorm",)]), *(((6,), [("Dense", units), ("LayerNorm",)]) for units in (21, 256))]
RESIDUALS = [((6,), [("Dense", units), ("Residual", ("Dense", units, "tanh"))]) for units in (21, 64)]
CONVOLUTIONS = [
    ((9, 11, 2), [POINTWISE, ("Conv2D", 5, 3)]),
    ((10, 7, 3), [POINTWISE, ("Conv2D", 18, 2, "logistic", "valid", 2)]),
    ((23, 3), [("Conv1D", 6, 4), ("Conv1D", 5, 3, "gelu")]),
    ((23, 3), [("Conv1D", 6, 2, "tanh", "causal", 1, 5), ("Conv1D", 5, 3, "silu", "valid", 2, 3)]),
    ((17, 20, 2), [POINTWISE, ("Conv2D", 35, 3, "softplus"), POOL, ("Conv2D", 3, 2, "tanh", "valid", 2), POOL]),
    ((121, 2), [("Conv1D", 9, 3, "identity"), POOL, ("Conv1D", 5, 2, "tanh", "same", 1, 2), POOL]),
    (IMAGE, [("Conv2D", 8, 3), ("Conv2D", 16, 3), MEAN]),
]
PADDINGS = [
    (shape, [POINTWISE, ("Conv2D", 2, size, "tanh", "same")])
    for shape, size in [((5, 6, 2), 2), ((5, 6, 2), 3), (IMAGE, 3)]
]
RAGGED = [((steps, 3), [("Conv1D", 5, 2, "tanh"), ("Conv1D", 3, 3, "tanh", "same"), MEAN], True) for steps in (9, 50)]
TURNS = [(shape, [POINTWISE]) for shape in [(5, 7, 2), IMAGE]]
POOLS = [
    ((23, 3), [("Conv1D", 19, 1, "tanh"), ("MaxPool", 3)]),
    *((shape, [("Conv2D", 3, 1, "silu"), POOL]) for shape in [(9, 11, 2), IMAGE]),
]
MEANS = [(shape, [("Conv2D", 19, 1), MEAN]) for shape in [(5, 7, 2), IMAGE]]
RECURRENT = [
    *(((7, 2), [(cell, 19), (cell, 5)]) for cell in ("RNN", "GRU", "LSTM")),
    ((50, 8), [("GRU", 32), ("LSTM", 32)]),
]
WIDE_CONVOLUTIONS = [
    ((9, 12, 2), [("Conv2D", 8, 1, "tanh"), ("Conv2D", 10, 3, "tanh", "valid", 2)]),
    ((47, 8), [("Conv1D", 18, 2, "tanh"), ("Conv1D", 34, 3, "tanh", "causal", 1, 2)]),
    ((17, 16, 8), [("Conv2D", 8, 1, "tanh"), ("Conv2D", 10, 3, "identity"), POOL, MEAN]),
    ((150, 8), [("Conv1D", 32, 7), ("Conv1D", 32, 7), MEAN]),
]
WIDE_RECURRENT = [*(((5, 3), [(cell, 33), (cell, 35)]) for cell in ("RNN", "GRU", "LSTM")), RECURRENT[-1]]

IN_TILES = [
    _in_tiles("dense", "dense.dense", DENSE, rows=(1, 63, 64, 65, 129)),
    _in_tiles("sparse", "dense.dense", DENSE, forms=["csr-float64"]),
    _in_tiles("output", "dense.dense", OUTPUTS, rows=(1, 63, 64, 65, 129)),
    _in_tiles("narrow", "dense.dense", NARROW, rows=(1, 83)),
    _rounded("dense", "dense.dense", PAIRED, 1e-3, (1, 9, 101)),
    _rounded("convolution", "convolution.convolution", WIDE_CONVOLUTIONS, 0.03),
    _rounded("recurrent", "recurrent.recurrent", WIDE_RECURRENT, 0.03),
    _in_tiles("layer_norm", "layer_norm.layer_norm", NORMS),
    _in_tiles("branches", "branches.residual", RESIDUALS, kernels=("sum_forward", "sum_backward", "fork_backward")),
    _in_tiles("convolution", "convolution.convolution", CONVOLUTIONS),
    _in_tiles("padding", "convolution.convolution", PADDINGS),
    _in_tiles("trim", "convolution.convolution", RAGGED, forms=DOUBLE),
    _in_tiles("turn", "convolution.convolution", TURNS),
    _in_tiles("max_pool", "convolution.max_pool", POOLS),
    _in_tiles("average_pool", "convolution.average_pool", MEANS),
    _in_tiles("recurrent", "recurrent.recurrent", RECURRENT),
]
FOR_ONE_ROW = [
    _for_one_row("one_row.dense", "network.layers.dense.dense", DENSE, FLOATS),
    _for_one_row("one_row.sparse", "network.layers.dense.dense", DENSE, ["csr-float64"], False),
    _for_one_row("one_row.output", "network.layers.dense.dense", OUTPUTS, FLOATS),
    _for_one_row(
        "one_row.distances",
        "serving.row.distances",
        [((17,), [("Distances", units)]) for units in (33, 400)],
        goes_back=False,
    ),
    _for_one_row(
        "one_row.bumps", "serving.row.bumps", [((3,), [("Bumps", units)]) for units in (37, 400)], goes_back=False
    ),
    _for_one_row("recurrent.one_row", "network.layers.recurrent.recurrent", RECURRENT, goes_back=False),
    _for_one_row("one_image.convolution", "network.layers.convolution.convolution", CONVOLUTIONS),
    _for_one_row("one_image.padding", "network.layers.convolution.convolution", PADDINGS),
    _for_one_row("one_image.trim", "network.layers.convolution.convolution", RAGGED),
    _for_one_row("one_image.max_pool", "network.layers.convolution.max_pool", POOLS),
    _for_one_row("one_image.average_pool", "network.layers.convolution.average_pool", MEANS),
]


@case(
    "network.layers.lookup.forward",
    "network.layers.lookup.backward",
    twin="network.layers.lookup.lookup",
    sizes=[(1, 1, 0, 0, 0), (5, 0, 1, 0, 0), (3, 0, 0, 0, 2), (64, 16, 0, 0, 0), (37, 7, 3, 2, 3)],
    timed=[(64, 20, 5, 1, 5)],
    forms=["float32"],
)
def lookup(draw, kernels, twin, n_rows, n_curves, n_vectors, n_bags, n_flags):
    """Called directly, since its inputs are places."""
    from fastperc.kernels.network.layers.lookup import CURVES, KNOTS, LANES
    from fastperc.layers import Layout
    from fastperc.network.layers.lookup import Lookup

    layer, (forward, backward) = Lookup(n_curves, n_vectors, n_bags, 5, n_flags, 3 * n_flags, 23), kernels
    layout, rng = Layout([layer], (layer.n_inputs,), 1, draw.dtype), draw.rng
    record, parameters, scratch = layout.table.copy()[0], layout.zeros(), draw.array(layout.scratch())
    gradient = draw.array(parameters)
    inputs, values, deltas = (
        scratch[record[tile][part] :][: n_rows * record[tile]["stride"]].reshape(n_rows, -1)[:, : record[tile]["units"]]
        for tile, part in (("below", "values"), ("own", "values"), ("own", "deltas"))
    )

    def tables(flat):
        (vectors, *_), (curves, *_) = layout.views(flat)
        return vectors, curves.reshape(KNOTS, -1, LANES)[:, :n_curves, :CURVES]

    for array in *tables(parameters), deltas:
        array[:] = rng.normal(size=array.shape)
    ranks = rng.uniform(-5, KNOTS + 5, (n_rows, n_curves)).clip(0, KNOTS - 1).astype(draw.dtype)
    bags = [-np.sort(-rng.integers(-9 * (size > 1), 23, (n_rows, size))) for size in [1] * n_vectors + [5] * n_bags]
    flags = rng.integers(-1, 3 * n_flags, (n_rows, n_flags))
    inputs[:] = np.hstack([ranks, *bags, flags])

    def ours():
        forward(record, parameters, scratch, n_rows, 0)
        backward(record, parameters, scratch, n_rows, gradient, True)
        return values, *tables(gradient)

    def theirs():
        looked_up, take_back = twin(ranks, bags, flags, layer.n_lamps, tables(parameters))
        return looked_up, *take_back(deltas)

    return ours, theirs
