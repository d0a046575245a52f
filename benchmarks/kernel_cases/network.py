"""A network's activations, losses and optimisers, and the kernels that run its layers."""

from copy import deepcopy
from functools import partial
from itertools import chain

import numba
import numpy as np

from benchmarks.kernel_cases.case import DOUBLE, Case, alike, case, filling, read_only
from benchmarks.kernel_cases.layers import N_CLASSES, Net, twins


def _activation(name, draw, kernels, twin, n_rows, n_units):
    from fastperc.kernels.simd.memory import padded

    (activate, differentiate), (function, slope) = kernels, twin[name]
    start = np.zeros((3, n_rows, padded(n_units, draw.dtype)), draw.dtype)  # values, deltas, and any slopes kept
    start[:2, :, :n_units] = inputs, given = 2 * draw.normal((2, n_rows, n_units))
    tiles, sums = draw.array(start), draw.zeros(start.shape[2])
    kept = 2 * tiles[0].size if name in ("silu", "gelu") else 0

    def ours():
        tiles[:2] = start[:2]
        activate(tiles[0], n_units, kept)
        differentiate(tiles[0], n_units, kept, tiles[1], sums)
        return *tiles[:2, :, :n_units], sums[:n_units], tiles[0, :, n_units:]

    def theirs():
        deltas = given * slope(inputs, values := function(inputs))
        return values, deltas, deltas.sum(axis=0), start[0, :, n_units:]

    return ours, theirs


ACTIVATIONS = [
    Case(
        name,
        partial(_activation, name),
        [f"network.activations.{name.upper()}.{way}" for way in ("activate", "differentiate")],
        "network.activations.ACTIVATIONS",
        sizes=[(1, 1), (7, 37)],
        timed=[(64, 256)],
    )
    for name in ("identity", "relu", "tanh", "logistic", "softplus", "silu", "gelu")
]


def _loss_calls(draw, kernel, settings, y, n_outputs, plain):
    """`plain(outputs)` gives each row's loss and its derivatives."""
    from fastperc.kernels.simd.memory import padded

    n_rows, scores = len(y), draw.normal((len(y), n_outputs))
    start, targets = draw.zeros((2, n_outputs, padded(n_rows, draw.dtype)))
    weight = draw.zeros(padded(n_rows, draw.dtype))
    start[:, :n_rows], targets[:, :n_rows], weight[:n_rows] = scores.T, y.T, draw.row_weights(n_rows)
    outputs, sums = draw.array(start), np.zeros(n_outputs)

    def ours():
        outputs[:] = start
        kernel(outputs, targets, weight, n_rows, settings, sums)
        return sums.sum(), outputs[:, :n_rows]

    def theirs():
        losses, deltas = plain(scores)
        return weight[:n_rows] @ losses, weight[:n_rows] * deltas.T

    return ours, theirs


def _loss(name, draw, kernel, twin, n_rows, n_outputs):
    from fastperc.network.losses import loss_for

    setting = {"quantile": 0.3, "huber": 0.4, "tweedie": 1.3}.get(name)
    settings = loss_for(name, setting).settings(np.zeros(n_outputs), np.ones(n_outputs))
    y = draw.rng.integers(2, size=(n_rows, n_outputs)) + 0.5 * (name == "gamma")
    y = draw.rng.integers(n_outputs, size=n_rows) if name == "softmax" else y
    return _loss_calls(draw, kernel, settings, y, n_outputs, lambda outputs: twin(name, outputs, y, setting))


_TILES = {"sizes": [(1, 1), (37, 3), (64, 10)], "timed": [(64, 10)]}
LOSSES = [
    Case(name.lower(), partial(_loss, name.lower()), [f"network.losses.{name}"], "losses.loss_and_delta", **_TILES)
    for name in ("softmax", "BERNOULLI", "SQUARED", "QUANTILE", "HUBER", "POISSON", "GAMMA", "TWEEDIE")
]


@numba.njit
def _fourth_power(outputs, targets, derivatives):
    loss = 0.0
    for output in range(outputs.size):
        derivatives[output] = (outputs[output] - targets[output]) ** 3
        loss += (outputs[output] - targets[output]) ** 4 / 4
    return loss


@case("network.losses.by_function", **_TILES, forms=DOUBLE)
def by_function(draw, kernel, twin, n_rows, n_outputs):
    from fastperc.network.losses import ByFunction

    y, (mean, spread) = draw.normal((n_rows, n_outputs)), draw.positive((2, n_outputs))

    def plain(outputs):
        losses, deltas = twin(_fourth_power.py_func, outputs * spread + mean, y)
        return losses / 2, deltas * spread / 2

    return _loss_calls(draw, kernel, ByFunction(2.0, _fourth_power).settings(mean, spread), y, n_outputs, plain)


_STEPS = {"sizes": [(1,), (7,), (16,), (37,)], "timed": [(1000,), (1_000_000,)], "single": 2e-6, "double": 1e-14}


@case("adam_step", **_STEPS)
def adam_step(draw, kernel, twin, size):
    from fastperc.kernels import Adam

    adam = Adam(draw.normal(size), draw.positive(size), 0.9, 0.99, 1e-8)
    return alike(kernel, twin, draw.normal(size), draw.normal(size), adam, 0.01, 3)


@case("sgd_step", **_STEPS | {"sizes": [(size, nesterov) for (size,) in _STEPS["sizes"] for nesterov in (False, True)]})
def sgd_step(draw, kernel, twin, size, nesterov=True):
    from fastperc.kernels import Momentum

    return alike(kernel, twin, draw.normal(size), draw.normal(size), Momentum(draw.normal(size), 0.9, nesterov), 0.01)


def _rprop(draw, size, on_flip):
    """Steps, signs, and a rule whose limits they reach."""
    from fastperc import kernels

    rule = kernels.StepRule(0.4, 2.0, 1.2, 0.5, getattr(kernels, on_flip))
    return draw.positive(size), np.sign(draw.whole(size, np.int8)), rule


@case(
    "rprop_step",
    **_STEPS | {"sizes": [(size, on_flip) for size in (1, 67) for on_flip in ("RETREAT", "STAY", "ADVANCE")]},
)
def rprop_step(draw, kernel, twin, size, on_flip="RETREAT"):
    return alike(kernel, twin, draw.normal(size), draw.whole(size), *_rprop(draw, size, on_flip))


@case(
    "network.rprop.flip_for",
    sizes=[(on_flip, loss) for on_flip in range(4) for loss in (0.5, 1.0, 2.0)],
    timed=[(3, 2.0)],
    forms=DOUBLE,
)
def flip_for(draw, kernel, twin, on_flip, loss):
    return alike(kernel, twin, on_flip, loss, 1.0)


@case(
    "network.stopping.judge",
    twin="network.stopping.last_epoch",
    sizes=[(1, 1), (30, 2), (30, 5), (30, 30)],
    timed=[(100, 100)],
    forms=DOUBLE,
)
def judge(draw, kernel, twin, n_epochs, patience):
    from fastperc.network.training.stopping import Stopping

    losses = (draw.positive(n_epochs) / np.arange(1, n_epochs + 1)).tolist()

    def ours():
        record = Stopping(n_epochs, patience, 0.1, 0.05).start()
        for epoch, loss in enumerate(losses, 1):
            kernel(record, loss)
            if record["over"][0]:
                return epoch

    return ours, lambda: twin(losses, patience, 0.1, 0.05)


@case(
    "network_gradient",
    twin="loss_and_gradient",
    sizes=[(1, 1, 1), (67, 5, 9)],
    timed=[(128, 16, 64), (128, 784, 64)],
)
def network_gradient(draw, kernel, twin, n_rows, n_columns, n_units):
    from fastperc.layers import Dense, Layout

    layout, picks = Layout([Dense(n_units)], (n_columns,), 1, draw.dtype), draw.rng.integers(n_rows, size=n_rows)
    X, y = read_only(draw.normal((n_rows, n_columns))), draw.labels(n_rows, 2)
    parameters, sums = draw.array(layout.random_parameters(0)), (np.zeros(1), draw.array(layout.zeros()))
    arguments = X, y, picks, layout.network("bernoulli"), parameters, draw.array(layout.scratch()), sums
    plain = X[picks], y[picks], *layout.views(parameters), "relu", "bernoulli"
    return filling((sums[0].reshape(()), *layout.views(sums[1])), kernel, *arguments), lambda: twin(*plain)


@case("network_forward", "network_backward", sizes=[(1, 1), (131, 21)], timed=[(1, 4), (128, 100)], forms=DOUBLE)
def network_halves(draw, kernels, twin, n_rows, n_columns):
    from fastperc.reference import network_backward

    net, derivatives = Net(draw, n_rows, (n_columns,), HIDDEN), draw.normal((n_rows, N_CLASSES))
    layout, layers, outputs = net.layout, twins(net.layout, net.parameters), draw.unset((n_rows, N_CLASSES))
    arguments, gradient = (net.rows, layout.network(), net.parameters, draw.array(layout.scratch())), layout.zeros()

    def ours():
        kernels[0](*arguments, outputs)
        kernels[1](*arguments, derivatives, gradient)
        return outputs, *layout.views(gradient)

    return ours, lambda: (twin(net.X, layers), *network_backward(net.X, layers, derivatives))


HIDDEN = [("Dense", 70, "tanh"), ("Dense", 19, "tanh")]
_NETWORKS = {"sizes": [(1, 1), (131, 83)], "timed": [(512, 100)]}


@case("network.gradient.add_loss", twin="network_gradient", **_NETWORKS)
def network_loss(draw, kernel, twin, n_rows, n_columns):
    from fastperc.kernels.rows import Block

    net, weight = Net(draw, n_rows, (n_columns,), HIDDEN), draw.row_weights(n_rows)
    layout, layers, block = net.layout, twins(net.layout, net.parameters), Block(net.rows, net.y, weight)
    network, sums = layout.network("softmax", centre=1, scale=0.5), (np.zeros(N_CLASSES), draw.array(layout.zeros()))
    arguments = block, np.empty(0, np.intp), network, net.parameters, draw.array(layout.scratch()), sums
    ours = filling((sums[0][:1].reshape(()), *layout.views(sums[1])), kernel, *arguments)
    return ours, lambda: twin((net.X - 1) / 2, net.y, layers, "softmax", weight)


def _members(draw, layout, n_members):
    """Packed for the kernels, and as the twins' layers."""
    members = draw.array([layout.random_parameters(seed) for seed in range(n_members)])
    packed = tuple(layout.reading(0, 1)), members, *draw.positive((2, N_CLASSES), float)
    return packed, [twins(layout, parameters) for parameters in members]


_MEMBERS = {"sizes": [(1, 1, 1), (70, 83, 1), (70, 21, 3)], "timed": [(512, 100, 1)]}


@case("network.answers.network_answers", **_MEMBERS)
def network_answers(draw, kernel, twin, n_rows, n_columns, n_members):
    from fastperc.kernels.conclusions import N_SPARE, SCORES, form_address

    net, outputs = Net(draw, n_rows, (n_columns,), HIDDEN), draw.unset((n_rows, N_CLASSES), float)
    packed, members = _members(draw, net.layout, n_members)
    room = draw.array(net.layout.scratch()), draw.zeros((N_CLASSES, net.layout.n_slots)), draw.unset(N_SPARE, float)
    form = form_address(SCORES, draw.dtype), True
    ours = filling(outputs, kernel, net.rows, packed, room, form, outputs, np.empty(0, np.intp))
    return ours, lambda: twin(net.X, members, *packed[2:])


@case("network.answers.network_values", twin="network_forward", **_NETWORKS)
def network_values(draw, kernel, twin, n_rows, n_columns):
    net, outputs = Net(draw, n_rows, (n_columns,), HIDDEN), draw.unset((n_rows, N_CLASSES), float)
    (packed, (layers,)), last = _members(draw, net.layout, 1), net.layout.table[-1]["own"]
    source = int(last["values"]), 1, int(last["stride"])
    return filling(outputs, kernel, net.rows, packed, draw.array(net.layout.scratch()), source, outputs), lambda: twin(
        net.X, layers
    )


@case("network.answers.weight_slopes", sizes=[(1, 1), (7, 21)], timed=[(16, 8)], forms=DOUBLE)
def weight_slopes(draw, kernel, twin, n_rows, n_columns):
    net = Net(draw, n_rows, (n_columns,), HIDDEN)
    (packed, (layers,)), layout = _members(draw, net.layout, 1), net.layout
    places = np.concatenate([each.ravel() for each in chain(*layout.views(np.arange(layout.n_parameters)))])
    room, slopes = (
        (draw.array(layout.scratch()), draw.array(layout.zeros())),
        draw.unset((n_rows * N_CLASSES, places.size)),
    )
    return filling(slopes, kernel, net.rows, packed, room, places, slopes), lambda: twin(net.X, layers)


@case(
    "network.one_batch.learn_batch",
    twin="network.batches.run_batches",
    sizes=[(1, 1), (5, 21)],
    timed=[(1, 20)],
    forms=DOUBLE,
)
def learn_batch(draw, kernel, twin, n_rows, n_columns):
    from fastperc.kernels import Momentum
    from fastperc.kernels.rows import Block

    net, losses = Net(draw, n_rows, (n_columns,), HIDDEN), draw.unset((2, N_CLASSES))
    layout, limits = net.layout, np.outer([-9, 9.0], np.ones(n_columns))
    rows, state = (Block(net.rows, net.y, np.empty(0)), np.empty(0, np.intp)), Momentum(layout.zeros(), 0.0, False)
    room = draw.array(layout.scratch()), draw.array(layout.zeros())[None]
    held = rows, limits, layout.network("softmax"), (net.parameters, layout.n_weights), state, *room, losses, 7
    plain = deepcopy(arrays := layout.views(net.parameters))

    def theirs():
        step = np.arange(n_rows), 0.01, 0
        return twin(net.X, net.y, (*plain, "tanh", "softmax"), [step], lambda _, slope, __: -slope, 0.5)[0], plain

    return filling((losses[0, :1], arrays), kernel, held, (0, n_rows), 1, 0.01, 0.5), theirs


@case("network.answers.network_jacobian", **_MEMBERS, forms=DOUBLE)
def network_jacobian(draw, kernel, twin, n_rows, n_columns, n_members):
    from fastperc.kernels.simd.memory import padded

    net = Net(draw, n_rows, (n_columns,), HIDDEN, purpose="jacobian")
    packed, members = _members(draw, net.layout, n_members)
    room = draw.array(net.layout.scratch()), net.layout.zeros()
    scale, outputs = draw.positive(padded(n_columns, float)), draw.zeros((n_rows, N_CLASSES))
    slopes = draw.unset((N_CLASSES, n_rows, n_columns))
    ours = filling(slopes, kernel, net.rows, packed, room, scale, outputs, slopes)
    return ours, lambda: twin(net.X, members, packed[3]) * scale[:n_columns]


@case(
    "network.batches.run_batches",
    sizes=[(1, 1, 1, 1), (131, 83, 50, 1), (131, 21, 100, 3)],
    timed=[(1024, 100, 128, 1)],
    forms=DOUBLE,
    double=1e-9,
)
def run_batches(draw, kernel, twin, n_rows, n_columns, batch_size, n_chunks):
    """With decay, factors for the inputs, and averaged weights."""
    from fastperc.kernels import Adam
    from fastperc.kernels.network.batches import Steps, TrainingState
    from fastperc.kernels.rows import Block
    from fastperc.kernels.runtime.teamwork import new_counters
    from fastperc.network.training.trainer import parameter_groups
    from fastperc.reference import adam_step

    net, picks = Net(draw, n_rows, (n_columns,), HIDDEN), draw.rng.permutation(n_rows)
    layout, edges = net.layout, np.append(np.arange(0, n_rows, batch_size), n_rows)
    (rates, decays), n_steps = draw.positive((2, edges.size - 1)) * [[0.01], [1]], edges.size - 1
    state = TrainingState(
        parameters=net.parameters,
        average=draw.array(net.parameters),
        optimiser=Adam(*draw.zeros((2, layout.n_parameters)), 0.9, 0.99, 1e-8),
        groups=parameter_groups(layout, False, True),
        factors=np.tile([1.0, 0, 0], (n_columns, 1)),
        last_steps=np.empty(0, np.intp),
        gradients=draw.zeros((n_chunks, layout.n_parameters)),
        squares=np.empty(0),
        penalty=(0.5, layout.n_weights),
        mean_weight=1.0,
    )
    steps = Steps(picks, edges, rates, decays, np.arange(n_steps), np.zeros((n_chunks, n_steps, N_CLASSES)), 0, 0, 7)
    arguments = (
        Block(net.rows, net.y, np.empty(0)),
        layout.network("softmax"),
        state,
        steps,
        draw.array(layout.scratch()),
    )
    average, (weights, biases) = list(chain(*layout.views(state.average))), deepcopy(layout.views(net.parameters))
    adams = [(0 * array, 0 * array, *state.optimiser[2:]) for array in weights + biases]
    batches = list(zip(np.split(picks, edges[1:-1]), rates, decays, strict=True))

    def ours():
        kernel(*arguments, (new_counters(n_steps, n_chunks, state.groups.size), 0.0))
        return steps.losses.sum(axis=(0, 2)), average

    def move(number, gradient, count):
        adam_step(change := np.zeros(gradient.shape), gradient, adams[number], 1, count)
        return change

    return ours, lambda: twin(net.X, net.y, (weights, biases, "tanh", "softmax"), batches, move, 0.5, None, True)


def _descent(parameters, rprop, decay, n_rows):
    """For one side of rows, and without an end."""
    from fastperc.kernels.network.passes import Descent
    from fastperc.kernels.network.rprop import RpropState
    from fastperc.network.training.stopping import FOREVER, Stopping

    state, stopping = RpropState(*rprop, np.array([np.inf, 0])), Stopping(FOREVER).start()
    return Descent(
        parameters, 0 * parameters, state, stopping, np.zeros(2, bool), decay, (float(n_rows), 0.0), np.ones(N_CLASSES)
    )


@case("network.passes.conclude_pass", sizes=[(16, 1), (4112, 3)], timed=[(100_000, 4)], forms=DOUBLE)
def conclude_pass(draw, kernel, twin, n_parameters, n_chunks):
    """Parameters are always padded to whole cache lines."""
    from fastperc.kernels.network.passes import Chunks

    parameters, rprop, decay = draw.normal(n_parameters), _rprop(draw, n_parameters, "RETREAT"), (0.5, n_parameters - 8)
    gradients, (plain, plain_rprop) = draw.normal((n_chunks, n_parameters)), deepcopy((parameters, rprop))
    descent = _descent(parameters, rprop, decay, 1)
    chunks = Chunks(np.zeros((n_chunks, 3), int), np.ones((n_chunks, N_CLASSES)), draw.array(gradients))

    def ours():
        chunks.gradients[:] = gradients
        kernel(descent, chunks, np.empty(2))
        return parameters, rprop

    return ours, filling((plain, plain_rprop), twin, plain, gradients, decay, plain_rprop)


@case("network.passes.run_passes", twin="train_network", **_NETWORKS, forms=DOUBLE)
def run_passes(draw, kernel, twin, n_rows, n_columns, n_passes=5):
    from fastperc.kernels.network.passes import FITTED, Chunks
    from fastperc.kernels.rows import Block
    from fastperc.kernels.runtime.teamwork import SLICE, new_counters
    from fastperc.network.training.optimisers import RpropOptimiser

    net, optimiser, records = Net(draw, n_rows, (n_columns,), HIDDEN), RpropOptimiser(), draw.unset((n_passes, 2))
    layout, spans = net.layout, np.array([(FITTED, 0, n_rows // 2), (FITTED, n_rows // 2, n_rows)])
    descent = _descent(net.parameters, optimiser.for_kernels(optimiser.start(layout))[:3], (0.0, 0), n_rows)
    chunks = Chunks(spans, np.zeros((2, N_CLASSES)), draw.zeros((2, layout.n_parameters)))
    block = Block(net.rows, net.y, np.empty(0))
    arguments = (block, block), chunks, layout.network("softmax"), descent, draw.array(layout.scratch())
    plain = deepcopy(arrays := layout.views(net.parameters))

    def ours():
        kernel(*arguments, (new_counters(n_passes, 2, 1 + layout.n_parameters // SLICE), 0.0), records)
        return records[:, FITTED], arrays

    return ours, lambda: (twin(net.X, net.y, *plain, "tanh", "softmax", n_passes), plain)


@case("predict_row", sizes=[(1,), (17,)], timed=[(16,), (784,)], forms=DOUBLE)
def predict_row(draw, kernel, twin, n_columns):
    """Of a fitted model, which is the only way to one that older commits share."""
    from fastperc import RpropClassifier, freeze

    X = draw.normal((60, n_columns))
    model = RpropClassifier(alpha=1.0, max_iter=1, n_iter_no_change=None).fit(X, np.arange(60) % 4)
    frozen, (weights, last_weights), (biases, last_biases) = freeze(model), model.coefs_, model.intercepts_
    layers = [lambda x: np.maximum(x @ weights + biases, 0), lambda x: x @ last_weights + last_biases]
    row, scratch, out = draw.array(X[0]), draw.zeros(frozen.n_scratch), draw.unset(frozen.n_outputs)
    return lambda: (kernel(frozen.packed, row, scratch, out), out), lambda: twin(row, (0, 1, 0, 1), layers, "softmax")
