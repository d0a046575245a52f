"""A restricted Boltzmann machine, with the kernels' own random numbers. Weights are (visible, hidden), unpadded."""

from typing import NamedTuple

import numpy as np

from fastperc.reference.data.sampling import random_bits
from fastperc.reference.network.layers.dropout import uniform

N_FLIPS, CENTRE_SHARE = 16, 0.05


class Machine(NamedTuple):
    weights: np.ndarray
    visible_bias: np.ndarray
    hidden_bias: np.ndarray


def _key(seed: int, counter: int) -> int:
    return int(random_bits(seed, counter)[0])


def _logistic(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(x / 2)


def _sample(probabilities: np.ndarray, key: int) -> np.ndarray:
    return 1.0 * (uniform(key, np.arange(probabilities.size)).reshape(probabilities.shape) < probabilities)


def transform(machine: Machine, visible: np.ndarray) -> np.ndarray:
    return _logistic(visible @ machine.weights + machine.hidden_bias)


def _sample_visible(machine: Machine, hidden: np.ndarray, key: int) -> np.ndarray:
    return _sample(_logistic(hidden @ machine.weights.T + machine.visible_bias).T, key).T


def gibbs(machine: Machine, visible: np.ndarray, seed: int, first: int) -> np.ndarray:
    """One step for the tile of rows that starts at row `first`."""
    key = _key(seed, first)
    return _sample_visible(machine, _sample(transform(machine, visible), _key(key, 0)), _key(key, 1))


def free_energy(machine: Machine, visible: np.ndarray) -> np.ndarray:
    inputs = visible @ machine.weights + machine.hidden_bias
    return -visible @ machine.visible_bias - np.logaddexp(0, inputs).sum(axis=-1)


def pseudo_likelihood(machine: Machine, row: np.ndarray, seed: int) -> float:
    n_flips, fingerprint = min(N_FLIPS, row.size), (row * 256).astype(int) @ np.arange(1, row.size + 1)
    units = (np.arange(n_flips) * row.size + _key(seed, fingerprint) % 2**62 % row.size) // n_flips
    flipped = np.where(np.arange(row.size) == units[:, None], 1 - row, row)
    return -row.size * np.logaddexp(0, free_energy(machine, row) - free_energy(machine, flipped)).mean()


def step(
    machine: Machine,
    batch: np.ndarray,
    chains: np.ndarray,
    centres: tuple[np.ndarray, np.ndarray],
    batch_size: int,
    plan: tuple[float, int, int],
) -> None:
    """Change the machine, the chains' hidden states and the hidden centre. `plan` is a rate, a count and a seed."""
    (rate, count, seed), (centre, hidden_centre) = plan, centres
    batch = _sample(batch, _key(seed, 3 * count + 2))
    dreamt = _sample_visible(machine, chains, _key(seed, 3 * count))
    hidden, dreamt_hidden = transform(machine, batch), transform(machine, dreamt)
    chains[:] = _sample(dreamt_hidden, _key(seed, 3 * count + 1))

    def moment(visible: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return (visible - centre).T @ (hidden - hidden_centre) / len(visible)

    rate *= len(batch) / batch_size
    slope = moment(batch, hidden) - moment(dreamt, dreamt_hidden)
    machine.weights[:] += rate * slope
    machine.visible_bias[:] += rate * (batch.mean(axis=0) - dreamt.mean(axis=0) - slope @ hidden_centre)
    machine.hidden_bias[:] += rate * (hidden.mean(axis=0) - dreamt_hidden.mean(axis=0) - centre @ slope)
    hidden_centre += CENTRE_SHARE * (hidden - hidden_centre).sum(axis=0) / batch_size
