"""The state of persistent contrastive divergence, and the epochs that move it on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from fastperc.boltzmann.machine import new_scratch, with_padding
from fastperc.boltzmann.ranges import Ranges
from fastperc.data.rows import Partition, power_of_two
from fastperc.kernels.boltzmann.learning import Learner, run_steps
from fastperc.kernels.boltzmann.units import Machine
from fastperc.kernels.runtime.teamwork import new_counters
from fastperc.kernels.simd.memory import aligned_copy, padded
from fastperc.network.training.order import epoch_orders
from fastperc.runtime.threads import n_threads, run_team, stop_if_abandoned

MOST_CHAINS = 256
MOST_NUMBERS = 1 << 30  # in the weights, or in the states of a batch
# Work is counted in multiply-adds.
MOST_STEP_WORK = 1 << 36  # a step cannot be interrupted
CALL_WORK = 1 << 32
SLICE_WORK = 1 << 23  # the least that pays for a task of its own
SLICE_UNITS, MOST_SLICES = 96, 16
# Skipping zeros beats the tile under this share of values that are not zero; with few hidden units, under less.
SPARSE_BELOW, FEW_HIDDEN = 0.04, 256
START_SCALE = 0.5  # the deviation of a hidden unit's input
FASTEST_RATE = 1.5


@dataclass
class State:
    """All that training needs to go on."""

    machine: Machine
    ranges: Ranges
    chains: np.ndarray  # (chains, padded hidden)
    hidden_centre: np.ndarray
    seed: int
    n_steps: int = 0

    @classmethod
    def start(cls, ranges: Ranges, n_hidden: int, batch_size: int, dtype: np.dtype, seed: int) -> "State":
        """Small random weights, and visible units that are on as often as in the data."""
        n_visible, n_chains, random = ranges.least.size, min(batch_size, MOST_CHAINS), np.random.default_rng(seed)
        if max(n_visible, n_chains) * n_hidden > MOST_NUMBERS:
            raise ValueError(f"n_components={n_hidden} needs too much memory for {n_visible} columns.")
        n_rows = ranges.moments.total_weight
        means = (ranges.centre() * n_rows + 0.5) / (n_rows + 1)
        weights = random.random((n_visible, n_hidden), np.float32)
        weights -= 0.5
        weights *= START_SCALE * (12 / _spread(means)) ** 0.5
        # Each unit's input is its bias where the other layer is at its mean.
        visible_bias = (logit(means) - weights.sum(axis=1) / 2).astype(dtype)
        hidden_bias = -np.einsum("i,ij->j", means.astype(np.float32), weights).astype(dtype)
        machine = Machine(with_padding(weights, dtype), visible_bias, hidden_bias, *ranges.scale(dtype))
        chains = with_padding(random.random((n_chains, n_hidden)) < 0.5, dtype)
        return cls(machine, ranges, chains, np.full(n_hidden, 0.5, dtype), seed)

    def suitable_rate(self, batch_size: int) -> float:
        """Lower for more units and for noisier steps. The powers are fitted to the best rates on images and tables."""
        n_hidden, means = self.hidden_centre.size, self.ranges.centre()
        return min(0.7 * min(batch_size, 64) ** 0.75 / (_spread(means) * n_hidden) ** (1 / 3), FASTEST_RATE)

    def widened(self, ranges: Ranges) -> "State":
        """A copy to go on with, whose scale covers `ranges`."""
        weights, visible_bias, hidden_bias, *_ = self.machine
        machine = Machine(aligned_copy(weights), visible_bias.copy(), hidden_bias.copy(), *ranges.scale(weights.dtype))
        return replace(
            self, machine=machine, ranges=ranges, chains=self.chains.copy(), hidden_centre=self.hidden_centre.copy()
        )


def _spread(means: np.ndarray) -> float:
    """The summed variance of binary units with these means, or that of a few dozen fair ones if that is more."""
    return max(float((means * (1 - means)).sum()), 8)


class Run:
    """Trains a state in place. `rates` gives the learning rates of an array of step numbers."""

    def __init__(self, state: State, rows: Partition, batch_size: int, rates: Callable[..., np.ndarray]) -> None:
        self.state, self.rows, self.rates = state, rows, rates
        machine, ranges, n_chains = state.machine, state.ranges, len(state.chains)
        n_visible, n_hidden, dtype = rows.n_columns, machine.hidden_bias.size, machine.weights.dtype
        n_rows = 1 + n_chains + min(batch_size, rows.n_rows)
        work = (2 * n_rows + n_chains) * machine.weights.size
        n_slices = power_of_two(min(work // SLICE_WORK, n_visible // SLICE_UNITS, MOST_SLICES))
        if n_rows * (n_visible + n_slices * n_hidden) > MOST_NUMBERS or work > MOST_STEP_WORK:
            raise ValueError(f"batch_size={batch_size} is too large for {n_visible} x {n_hidden} weights.")
        edges = [min(padded(n_visible * number // n_slices, dtype), n_visible) for number in range(n_slices + 1)]
        is_sparse = ranges.moments.density.mean() < SPARSE_BELOW * min(1, n_hidden / FEW_HIDDEN)
        self.learner = Learner(
            state.chains,
            state.hidden_centre,
            np.empty_like(state.hidden_centre),
            batch_size,
            bool(is_sparse and machine.low.min() >= 0),
            np.array(edges),
            np.empty((n_slices, n_rows), dtype),
            np.empty(n_rows, dtype),
        )
        self.scratch = new_scratch(machine, n_rows, n_rows, n_chains, n_slices)
        self.scratch.visible[0, :n_visible] = ranges.centre()
        self.scratch.turned_hidden[:, :n_chains] = state.chains[:, :n_hidden].T
        self.n_members = min(n_slices, n_threads(rows.n_jobs))
        self.call_rows = batch_size * max(1, min(CALL_WORK // work, rows.block_rows() // batch_size))

    def learn_epoch(self, epoch: int) -> None:
        order = epoch_orders(self.rows, self.state.seed, (epoch, 0), 1, shuffle=True)[0]
        for start in range(0, order.size, self.call_rows):
            stop_if_abandoned()
            self._learn(order[start : start + self.call_rows])

    def _learn(self, order: np.ndarray) -> None:
        state, (block, picks) = self.state, self.rows.select(order)
        n_steps = -(-picks.size // self.learner.batch_size)
        plan = self.rates(state.n_steps + np.arange(n_steps)), state.n_steps, state.seed
        arguments = block.X, picks, state.machine, self.learner, plan, self.scratch
        counters = new_counters(n_steps, len(self.scratch.hidden))
        run_team(lambda team: run_steps(*arguments, team), counters, self.n_members, self.rows.n_jobs)
        state.n_steps += n_steps
