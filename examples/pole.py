"""A network learns to balance a pole on a cart by policy gradients, with all acting and learning in compiled code."""

import numba
import numpy as np

from fastperc import NetworkClassifier, kernels
from fastperc.layers import Dense, Layout

LAYERS, LONGEST, DISCOUNT, RATE = [Dense(32, "tanh")], 500, 0.99, 0.003


@numba.njit
def push(state, to_the_right):
    """Advance (place, speed, angle, turning speed) by 20 ms, as Barto, Sutton and Anderson (1983) do."""
    place, speed, angle, turning = state
    force = ((10.0 if to_the_right else -10.0) + 0.05 * turning**2 * np.sin(angle)) / 1.1
    tilting = (9.8 * np.sin(angle) - np.cos(angle) * force) / (0.5 * (4 / 3 - np.cos(angle) ** 2 / 11))
    state[0], state[1] = place + 0.02 * speed, speed + 0.02 * (force - tilting * np.cos(angle) / 22)
    state[2], state[3] = angle + 0.02 * turning, turning + 0.02 * tilting
    return abs(state[0]) < 2.4 and abs(state[2]) < 0.21


@numba.njit
def advantages(n_steps):
    """How much better than usual things went on after each step of an episode."""
    returns = 1 - DISCOUNT ** np.arange(n_steps, 0, -1.0)
    return (returns - returns.mean()) / (returns.std() + 1e-9)


@numba.njit(nogil=True)
def learn(network, parameters, scratch, gradient, adam, n_episodes, rng):
    """Returns the steps that each episode lasted. The network's output is the log-odds of pushing to the right."""
    states, output = np.empty((LONGEST + 1, 4), np.float32), np.empty((1, 1), np.float32)
    slopes, lasted = np.empty((LONGEST, 1), np.float32), np.zeros(n_episodes, np.int64)
    for episode in range(n_episodes):
        states[0], n_steps, stands = rng.uniform(-0.05, 0.05, 4), 0, True
        while stands and n_steps < LONGEST:
            kernels.network_forward(states[n_steps : n_steps + 1], network, parameters, scratch, output)
            chance = 1 / (1 + np.exp(-output[0, 0]))
            to_the_right = rng.random() < chance
            slopes[n_steps, 0] = chance - to_the_right  # of minus the logarithm of the chance of what it did
            states[n_steps + 1] = states[n_steps]
            stands, n_steps = push(states[n_steps + 1], to_the_right), n_steps + 1
        slopes[:n_steps, 0] *= advantages(n_steps)
        gradient[:] = 0
        kernels.network_backward(states[:n_steps], network, parameters, scratch, slopes[:n_steps], gradient)
        kernels.adam_step(parameters, gradient, adam, RATE, episode + 1)
        lasted[episode] = n_steps
    return lasted


def train(n_episodes):
    layout = Layout(LAYERS, input_shape=(4,), n_outputs=1, dtype=np.float32)
    parameters, adam = layout.random_parameters(seed=0), kernels.Adam(layout.zeros(), layout.zeros(), 0.9, 0.999, 1e-8)
    arrays = parameters, layout.scratch(), layout.zeros()
    return learn(layout.network(), *arrays, adam, n_episodes, np.random.default_rng(0)), layout.views(parameters)


if __name__ == "__main__":
    lasted, (weights, biases) = train(1000)
    print(f"The pole stood for {lasted[:20].mean():.0f} steps at first, and {lasted[-100:].mean():.0f} steps at last.")
    policy = NetworkClassifier.from_weights(LAYERS, (4,), weights, biases, ["left", "right"])  # to save or export
    print(f"When it falls to the right, the cart goes {policy.predict([[0, 0, 0.1, 0.5]])[0]}.")
