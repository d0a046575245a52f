"""How threads share training inside one compiled call.

Work is a numbered series of tasks. Each step has the same phases, and a phase starts when all before it are done.
Every thread claims whichever task is next, so none is needed and none waits for one that has not begun: a busy
thread pool cannot hold training up. A task's result has a place of its own, so it does not matter who did it.
"""

import numpy as np

from fastperc.kernels.jit import inlined
from fastperc.kernels.simd.atomics import atomic_add, atomic_get, atomic_swap_if, give_way
from fastperc.kernels.simd.memory import load_padded, store_padded
from fastperc.kernels.simd.tile import fma, vector_like, width

CLAIMED, FINISHED, N_STEPS, TAKEN = 0, 8, 16, 24  # in the counters, a cache line each; a task may lower N_STEPS
SPINS = 200  # looks at the counters before a waiting thread offers its core to others
SLICE = 4096  # parameters that one task steps: their sums and state stay in the first-level cache


def new_counters(n_steps: int, *n_tasks: int) -> np.ndarray:
    """For phases of so many tasks, with room to mark each task with the latest phase that took it."""
    counters = np.zeros(TAKEN + 8 * max(n_tasks), np.int64)
    counters[N_STEPS] = n_steps
    return counters


@inlined
def _take(counters: np.ndarray, mark: int, n_tasks: int, place: float) -> int:
    """The first free task from this `place` on. A thread that comes back to its own finds their data in its cache."""
    number = int(place * n_tasks)
    while True:
        earlier = atomic_get(counters, TAKEN + 8 * number)
        if earlier != mark and atomic_swap_if(counters, TAKEN + 8 * number, earlier, mark):
            return number
        number = number + 1 if number + 1 < n_tasks else 0


@inlined
def claim(counters: np.ndarray, phases: tuple[int, int, int], place: float) -> tuple[int, int, int]:
    """Wait for a task, and return its step, phase and number in that phase; or a step of -1 when all are claimed.

    `place` is the thread's own in the team, from 0 to below 1.
    """
    n_looks = 0
    while True:
        n_finished, task = atomic_get(counters, FINISHED), atomic_get(counters, CLAIMED)
        step, number = divmod(task, phases[0] + phases[1] + phases[2])
        if step >= atomic_get(counters, N_STEPS):
            return -1, 0, 0
        phase = 0
        while number >= phases[phase]:
            number -= phases[phase]
            phase += 1
        if n_finished >= task - number and atomic_swap_if(counters, CLAIMED, task, task + 1):
            return step, phase, _take(counters, task - number + 1, phases[phase], place)
        n_looks += 1
        if n_looks > SPINS:
            give_way()


@inlined
def finish(counters: np.ndarray) -> None:
    atomic_add(counters, FINISHED, 1)


@inlined
def collect(
    gradients: np.ndarray, parameters: np.ndarray, span: tuple[int, int], decay: tuple[float, int], factor: float
) -> None:
    """Over `span`, leave in the first of `gradients` their sum with the decay's, times `factor`; clear the others.

    `decay` is alpha, and the number of parameters that it applies to.
    """
    like, (alpha, n_weights) = vector_like(parameters), decay
    for index in range(span[0], span[1], width(like)):
        sums = load_padded(gradients, (0, index), like)
        for chunk in range(1, len(gradients)):
            sums += load_padded(gradients, (chunk, index), like)
            store_padded(gradients, (chunk, index), like)
        if index < n_weights:
            sums = fma(load_padded(parameters, index, like), alpha, sums)
        store_padded(gradients, (0, index), sums * factor)
