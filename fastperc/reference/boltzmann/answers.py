"""What a trained machine says about visible units."""

import numpy as np

from fastperc.reference.boltzmann.units import Machine, key_for, sample, sample_visible, transform

TRANSFORM, GIBBS, SCORE = range(3)
N_FLIPS = 16


def gibbs(machine: Machine, visible: np.ndarray, seed: int, first: int) -> np.ndarray:
    """One step for the tile of rows that starts at row `first`."""
    key = key_for(seed, first)
    return sample_visible(machine, sample(transform(machine, visible), key_for(key, 0)), key_for(key, 1))


def free_energy(machine: Machine, visible: np.ndarray) -> np.ndarray:
    inputs = visible @ machine.weights + machine.hidden_bias
    return -visible @ machine.visible_bias - np.logaddexp(0, inputs).sum(axis=-1)


def pseudo_likelihood(machine: Machine, row: np.ndarray, seed: int) -> float:
    n_flips, fingerprint = min(N_FLIPS, row.size), (row * 256).astype(int) @ np.arange(1, row.size + 1)
    units = (np.arange(n_flips) * row.size + key_for(seed, fingerprint) % 2**62 % row.size) // n_flips
    flipped = np.where(np.arange(row.size) == units[:, None], 1 - row, row)
    return -row.size * np.logaddexp(0, free_energy(machine, row) - free_energy(machine, flipped)).mean()


def answer(visible: np.ndarray, machine: Machine, question: int, seed: int, tile: int) -> np.ndarray:
    """(rows, hidden or visible or 1). Each `tile` of rows has its own random numbers."""
    if question == TRANSFORM:
        return transform(machine, visible)
    if question == SCORE:
        return np.array([[pseudo_likelihood(machine, row, seed)] for row in visible])
    return np.vstack([gibbs(machine, visible[at : at + tile], seed, at) for at in range(0, len(visible), tile)])
