"""The rows for networks inside a user's own loop: derivatives of one row, and a learner that acts."""

import importlib
from functools import cache, partial

import numba
import numpy as np

import fastperc
from benchmarks.scoreboard.checks import SAME
from benchmarks.scoreboard.inputs import wavy
from benchmarks.scoreboard.row import Entrant, Model, Row, Topic
from benchmarks.scoreboard.serving import N_CALLS, in_a_loop

N_STEPS = 5000  # of the pole; a side's episodes end once they have lasted so long
SLOPES = Topic(
    "One row's value and gradient", "`frozen.jacobian` against a jitted `value_and_grad` on the same weights."
)
COMPILED_SLOPES = Topic(
    "One row's value and gradient, from compiled code",
    f"{N_CALLS:,} calls of `kernels.jacobian_row` in an `@njit` loop, against as many of jitted JAX from Python.",
)


def _frozen(job):
    if not hasattr(fastperc.kernels, "jacobian_row"):
        raise NotImplementedError("this version has no jacobian_row")
    return fastperc.freeze(job.model)


class Slopes(Model):
    def prepare(self, job):
        return partial(_frozen(job).jacobian, job.asked[0])


@cache
def _loop():
    jacobian_row = fastperc.kernels.jacobian_row

    @numba.njit(nogil=True)
    def loop(packed, row, scratch, out, slopes):
        for _ in range(N_CALLS):
            jacobian_row(packed, row, scratch, out, slopes)
        return slopes

    return loop


class CompiledSlopes(Model):
    def prepare(self, job):
        frozen, row = _frozen(job), job.asked[0]
        return partial(_loop(), frozen.packed, row, np.empty(frozen.n_scratch), np.empty(1), np.empty((1, row.size)))


def _jax_slopes(job):
    """The row is on the device already, and the answer stays there."""
    import jax

    jax.config.update("jax_enable_x64", bool(job.X.dtype == np.float64))
    *hidden, (weights, biases) = (
        [array.astype(job.X.dtype) for array in pair]
        for pair in zip(job.model.coefs_, job.model.intercepts_, strict=True)
    )

    def value(x):
        for matrix, bias in hidden:
            x = jax.numpy.tanh(x @ matrix + bias)
        return (x @ weights + biases)[0]

    row = jax.device_put(job.asked[0])
    both = jax.jit(jax.value_and_grad(value))
    return lambda: both(row)[1].block_until_ready()


def _pole(_):
    """As many episodes as last `N_STEPS` steps."""
    pole = importlib.import_module("examples.pole")
    n_episodes = int(np.searchsorted(pole.train(1000)[0].cumsum(), N_STEPS)) + 1
    return lambda: pole.train(n_episodes)


def _pole_in_pytorch(_):
    """With the same compiled cart."""
    import torch

    pole = importlib.import_module("examples.pole")
    torch.set_num_threads(1)

    def learn():
        policy = torch.nn.Sequential(torch.nn.Linear(4, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
        optimiser, rng, n_left = (
            torch.optim.Adam(policy.parameters(), pole.RATE, fused=True),
            np.random.default_rng(0),
            N_STEPS,
        )
        states, pushes = torch.empty(pole.LONGEST + 1, 4), torch.empty(pole.LONGEST)
        seen, done = states.numpy(), pushes.numpy()
        while n_left > 0:
            seen[0], n_steps, stands = rng.uniform(-0.05, 0.05, 4), 0, True
            with torch.inference_mode():
                while stands and n_steps < pole.LONGEST:
                    done[n_steps] = to_the_right = rng.logistic() < policy(states[n_steps]).item()
                    seen[n_steps + 1] = seen[n_steps]
                    stands, n_steps = pole.push(seen[n_steps + 1], to_the_right), n_steps + 1
            weight = torch.from_numpy(pole.advantages(n_steps)).float()
            optimiser.zero_grad()
            outputs = policy(states[:n_steps])[:, 0]
            torch.nn.functional.binary_cross_entropy_with_logits(
                outputs, pushes[:n_steps], weight, reduction="sum"
            ).backward()
            optimiser.step()
            n_left -= n_steps

    return learn


def rows():
    listed = []
    for sizes, data in ((16, 16), wavy(2000, 6, "float64")), ((32, 32), wavy(2000, 6)), ((64, 64), wavy(2000, 8)):
        settings = {"hidden_layer_sizes": sizes, "activation": "tanh", "alpha": 1e-4, "max_iter": 5}
        note = f"{sizes[0]} and {sizes[1]} units"
        for kind, how, peer, topic in (
            (Slopes, "frozen", _jax_slopes, SLOPES),
            (CompiledSlopes, f"{N_CALLS:,} times from @njit", in_a_loop(_jax_slopes), COMPILED_SLOPES),
        ):
            model = kind("MLPRegressor", f"{note}, {how}", **settings)
            listed.append(Row(model, "jacobian", data.by(1), [Entrant("JAX", peer)], SAME, topic=topic))
    learner = Entrant("network_forward", _pole, f"and network_backward, {N_STEPS:,} steps of examples/pole.py")
    return [*listed, Row(learner, "call", wavy(1, 4), [Entrant("PyTorch", _pole_in_pytorch)], quick=False)]
