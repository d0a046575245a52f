"""A network balances pendulums from inside a compiled simulation: it is asked for a push at every step."""

import numba
import numpy as np

import fastperc
from fastperc.kernels import predict_row

STEP = 0.01  # seconds


@numba.njit(parallel=True)
def simulate(packed, n_scratch, states, n_steps):
    """Advance each (angle, speed) in place."""
    for number in numba.prange(len(states)):
        state, scratch, push = states[number], np.empty(n_scratch), np.empty(1)  # threads share neither array
        for _ in range(n_steps):
            predict_row(packed, state, scratch, push)
            state[1] += STEP * (9.81 * np.sin(state[0]) + push[0])
            state[0] += STEP * state[1]


rng = np.random.default_rng(0)
seen = rng.uniform([-1.5, -4], [1.5, 4], (4000, 2))
pushes = -9.81 * np.sin(seen[:, 0]) - seen @ [12, 5]  # what a good controller did in those states
model = fastperc.MLPRegressor(hidden_layer_sizes=32, random_state=0).fit(seen, pushes)
frozen = fastperc.freeze(model)

states = rng.uniform(-1, 1, (1000, 2))
simulate(frozen.packed, frozen.n_scratch, states, 1000)
print(f"After a million predictions, {np.sum(abs(states[:, 0]) < 0.1)} of {len(states)} pendulums stayed up.")
