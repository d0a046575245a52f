"""Convolutional and recurrent networks in PyTorch and JAX, on one thread, built from a list of fastperc's layers.

Both train with Adam on shuffled batches, and start from our weights on rows that are standardised beforehand.
"""

from functools import reduce
from types import SimpleNamespace

import numpy as np

import fastperc
from benchmarks.peers.prediction import open_session


def _kind(layer):
    return type(layer).__name__


def _start(job):
    """The layers, a model that has hardly moved from its starting weights, and X rescaled."""
    model = job.row.model.build(job).set_params(max_iter=1, learning_rate_init=1e-9).fit(job.X[:256], job.y[:256])
    return model._model.layout.layers, model, _rescaled(job.X, model) if job.X.ndim > 2 else np.float32(job.X)


def _rescaled(X, model):
    rescaling = model._model.rescaling
    return ((X - rescaling.centre) * rescaling.scale).astype(np.float32)


def torch_network(layers, model, hidden=False):
    """A function of rows with the channels last, and its parameters. Images stay channels-last in memory."""
    import torch
    from torch import nn

    arrays = iter(
        [
            [torch.tensor(array, dtype=torch.float32) for array in pair]
            for pair in zip(model.coefs_, model.intercepts_, strict=True)
        ]
    )
    modules, per_step = nn.ModuleList(), getattr(model, "per_step", False)

    def loaded(module, **values):
        for name, value in values.items():
            getattr(module, name).data.copy_(value)
        return modules.append(module)[-1]

    def dense(activate):
        weights, biases = next(arrays)
        linear = loaded(nn.Linear(*weights.shape), weight=weights.T, bias=biases)
        return lambda x: activate(linear(x if per_step else x.flatten(1)))

    def convolution(layer):
        weights, biases = next(arrays)
        dilation, is_causal = getattr(layer, "dilation", 1), layer.padding == "causal"
        settings = {"padding": (layer.size - 1) * dilation if is_causal else layer.padding, "dilation": dilation}
        module = (nn.Conv1d if weights.ndim == 3 else nn.Conv2d)(*weights.shape[-2:], layer.size, **settings)
        loaded(module, weight=weights.permute(-1, -2, *range(weights.ndim - 2)), bias=biases)
        module = module.to(memory_format=torch.channels_last) if weights.ndim == 4 else module
        if is_causal:
            return lambda x: module(x.movedim(-1, 1)).relu_()[..., : x.shape[1]].movedim(1, -1)
        return lambda x: module(x.movedim(-1, 1)).relu_().movedim(1, -1)

    def pool(layer):
        return lambda x: (nn.functional.max_pool1d if x.ndim == 3 else nn.functional.max_pool2d)(
            x.movedim(-1, 1), layer.size
        ).movedim(1, -1)

    def recurrent(layer):
        weights, biases = next(arrays)
        on_x, on_h = weights.flatten(1).T.split([len(weights) - layer.units, layer.units], 1)
        n_gates = weights.shape[1]
        inner = torch.cat([torch.zeros(n_gates - 1, layer.units), biases[n_gates:].sum(0, keepdim=True)])
        module = getattr(nn, _kind(layer))(on_x.shape[1], layer.units, batch_first=True)
        loaded(
            module,
            weight_ih_l0=on_x,
            weight_hh_l0=on_h,
            bias_ih_l0=biases[:n_gates].flatten(),
            bias_hh_l0=inner.flatten(),
        )
        return lambda x: module(x.flatten(2))[0][:, slice(None) if per_step else -1]

    def layer_norm(_):
        weights, biases = next(arrays)
        return loaded(nn.LayerNorm(len(weights)), weight=weights, bias=biases)

    def residual(layer):
        inner = [makers[_kind(each)](each) for each in layer.layers]
        return lambda x: x + reduce(lambda values, step: step(values), inner, x)

    activations = {"relu": torch.relu_, "silu": nn.functional.silu, "identity": lambda x: x}
    makers = {
        "Dense": lambda layer: dense(activations[layer.activation]),
        "Conv1D": convolution,
        "Conv2D": convolution,
        "MaxPool": pool,
    }
    makers |= {"LayerNorm": layer_norm, "Residual": residual}
    makers["GlobalAveragePool"] = lambda _: lambda x: x.flatten(1, -2).mean(1)
    steps = [*(makers.get(_kind(layer), recurrent)(layer) for layer in layers), dense(lambda x: x)]

    def forward(x):
        for step in steps[: -1 if hidden else None]:
            x = step(x)
        return x

    torch.set_num_threads(1)
    return forward, list(modules.parameters())


def _torch_trainer(job, rate=1e-3):
    """A function that takes a step on some of the rows, and one that gives R² on others."""
    import torch

    layers, model, X = _start(job)
    (forward, parameters), is_regression = torch_network(layers, model), job.y.dtype.kind == "f"
    inputs, targets = torch.from_numpy(X), torch.from_numpy(np.float32(job.y[..., None]) if is_regression else job.y)
    loss = torch.nn.functional.mse_loss if is_regression else torch.nn.functional.cross_entropy
    if not is_regression and model.n_outputs_ == 1:
        loss, targets = torch.nn.functional.binary_cross_entropy_with_logits, targets[:, None].float()
    optimiser = torch.optim.Adam(parameters, rate, fused=True)

    def step(picks):
        optimiser.zero_grad()
        loss(forward(inputs[picks]), targets[picks]).backward()
        optimiser.step()

    def score(X, y):
        with torch.inference_mode():
            return 1 - np.mean((forward(torch.from_numpy(_rescaled(X, model))).numpy()[..., 0] - y) ** 2) / y.var()

    return step, score


def pytorch(job, n_epochs, batch_size, rate=1e-3):
    import torch

    step, score = _torch_trainer(job, rate)

    def fit():
        for _ in range(n_epochs):
            for picks in torch.randperm(len(job.y)).split(batch_size):
                step(picks)
        return SimpleNamespace(score=score) if job.y.ndim > 1 else None

    return fit


def pytorch_stream(job):
    step, _ = _torch_trainer(job)
    return lambda: [step(slice(number * job.batch, (number + 1) * job.batch)) for number in range(len(job.stream))][-1]


def pytorch_answers(job):
    """The same weights."""
    import torch

    forward, _ = torch_network(job.model.layers, job.model, hidden=job.call == "hidden_outputs")
    inputs, is_regression = torch.from_numpy(_rescaled(job.asked, job.model)), not hasattr(job.model, "classes_")
    finish = {
        "predict_proba": lambda scores: scores.softmax(1),
        "predict_log_proba": lambda scores: scores.log_softmax(1),
        "hidden_outputs": lambda values: values,
    }

    def answer():
        with torch.inference_mode():
            scores = torch.cat([forward(piece) for piece in inputs.split(128)])  # which stay in cache
            answers = finish.get(job.call, lambda scores: scores[..., 0] if is_regression else scores.argmax(1))(
                scores
            ).numpy()
        if job.call != "score":
            return answers
        return 1 - np.mean((answers - job.y) ** 2) / job.y.var() if is_regression else np.mean(answers == job.y)

    return answer


def onnx_answers(job):
    """Our export of the bare layers, on rows that are rescaled already, in pieces that stay in cache."""
    model = job.model
    if not hasattr(model, "from_weights"):
        raise NotImplementedError("this version has no from_weights")
    arrays = ([np.float32(array) for array in part] for part in (model.coefs_, model.intercepts_))
    shape = (None, job.X.shape[2]) if model.per_step else job.X.shape[1:]
    bare = model.from_weights(model.layers, shape, *arrays, per_step=model.per_step)
    session, X = open_session(fastperc.to_onnx(bare)), _rescaled(job.asked, model)
    output, feeds = [session.get_outputs()[-1].name], [{"X": X[start : start + 16]} for start in range(0, len(X), 16)]
    if len(feeds) == 1:
        return lambda: session.run(output, feeds[0])[0]
    return lambda: np.concatenate([session.run(output, feed)[0] for feed in feeds])


def pytorch_jacobian(job):
    """The same weights, and a backward pass for each output."""
    import torch

    model, is_dense = job.model, job.X.ndim == 2
    forward, parameters = torch_network(model._model.layout.layers, model)
    centre, scale = (
        torch.tensor(np.float32(each)) for each in ((0, 1) if is_dense else (model.scaler_.centre, model.scaler_.scale))
    )
    inputs = torch.tensor(job.asked, dtype=torch.float32, requires_grad=True)
    for each in parameters:
        each.requires_grad_(False)

    def answer():
        outputs = forward(inputs if is_dense else (inputs - centre) * scale)
        sums = (outputs.softmax(1) if hasattr(model, "classes_") else outputs).sum(0)
        return torch.stack([torch.autograd.grad(each, inputs, retain_graph=True)[0] for each in sums], 1).numpy()

    return answer


def _jax_layer(layer, x, parameters):
    import jax
    from jax import lax
    from jax import numpy as jnp

    kind, n_axes = _kind(layer), x.ndim - 2
    if kind == "MaxPool":
        window = 1, *[layer.size] * n_axes, 1
        return lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID")
    if kind == "GlobalAveragePool":
        return x.mean(range(1, x.ndim - 1))
    weights, biases = next(parameters)
    if kind == "Dense":
        return jax.nn.relu(x.reshape(len(x), -1) @ weights + biases)
    if kind.startswith("Conv"):
        names = ("NWC", "WIO", "NWC") if n_axes == 1 else ("NHWC", "HWIO", "NHWC")
        return jax.nn.relu(
            lax.conv_general_dilated(x, weights, [1] * n_axes, layer.padding.upper(), dimension_numbers=names) + biases
        )
    n_gates, (on_x, on_h) = weights.shape[1], jnp.split(weights.reshape(len(weights), -1), [len(weights) - layer.units])

    def step(state, from_x):
        h, c = state
        from_x, from_h = jnp.split(from_x, n_gates, 1), jnp.split(h @ on_h, n_gates, 1)
        first, second = (jax.nn.sigmoid(from_x[gate] + from_h[gate]) for gate in (0, 1))
        if kind == "GRU":
            new = jnp.tanh(from_x[2] + first * (from_h[2] + biases[3]))
            return (new + second * (h - new), c), None
        c = second * c + first * jnp.tanh(from_x[2] + from_h[2])
        return (jax.nn.sigmoid(from_x[3] + from_h[3]) * jnp.tanh(c), c), None

    sums = x.reshape(*x.shape[:2], -1).swapaxes(0, 1) @ on_x + biases[:n_gates].ravel()
    zeros = jnp.zeros((len(x), layer.units))
    return lax.scan(step, (zeros, zeros), sums)[0][0]


def jax_optax(job, n_epochs, batch_size):
    """A jitted step for each batch, compiled beforehand. On a CPU, convolutions inside a scan are slower."""
    import jax
    import optax

    layers, model, X = _start(job)
    optimiser = optax.adam(1e-3)

    def loss(parameters, values, labels):
        remaining = iter(parameters)
        for layer in layers:
            values = _jax_layer(layer, values, remaining)
        weights, biases = next(remaining)
        return optax.softmax_cross_entropy_with_integer_labels(
            values.reshape(len(values), -1) @ weights + biases, labels
        ).mean()

    @jax.jit
    def step(parameters, state, inputs, labels, picks):
        moves, state = optimiser.update(jax.grad(loss)(parameters, inputs[picks], labels[picks]), state)
        return optax.apply_updates(parameters, moves), state

    start = [[np.float32(array) for array in pair] for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    start, inputs, labels = jax.device_put((start, X, job.y))
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(len(X)), (n_epochs, 1)), axis=1)
    batches = orders[:, : len(X) - len(X) % batch_size].reshape(-1, batch_size)

    def fit(batches=batches):
        carried = start, optimiser.init(start)
        for picks in batches:
            carried = step(*carried, inputs, labels, picks)
        jax.block_until_ready(carried)

    fit(batches[:2])
    return fit
