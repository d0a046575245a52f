"""Persistent contrastive divergence."""

import numpy as np

from fastperc.reference.boltzmann.units import Machine, key_for, sample, sample_visible, transform

CENTRE_SHARE = 0.05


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
    batch = sample(batch, key_for(seed, 3 * count + 2))
    dreamt = sample_visible(machine, chains, key_for(seed, 3 * count))
    hidden, dreamt_hidden = transform(machine, batch), transform(machine, dreamt)
    chains[:] = sample(dreamt_hidden, key_for(seed, 3 * count + 1))

    def moment(visible: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        return (visible - centre).T @ (hidden - hidden_centre) / len(visible)

    rate *= len(batch) / batch_size
    slope = moment(batch, hidden) - moment(dreamt, dreamt_hidden)
    machine.weights[:] += rate * slope
    machine.visible_bias[:] += rate * (batch.mean(axis=0) - dreamt.mean(axis=0) - slope @ hidden_centre)
    machine.hidden_bias[:] += rate * (hidden.mean(axis=0) - dreamt_hidden.mean(axis=0) - centre @ slope)
    hidden_centre += CENTRE_SHARE * (hidden - hidden_centre).sum(axis=0) / batch_size


def run_steps(
    visible: np.ndarray, machine: Machine, chains: np.ndarray, centres: tuple, batch_size: int, plan: tuple
) -> None:
    """A step for each batch of the rows. `plan` is each step's rate, the number of steps before these, and a seed."""
    rates, n_before, seed = plan
    for number, rate in enumerate(rates):
        batch = visible[number * batch_size :][:batch_size]
        step(machine, batch, chains, centres, batch_size, (rate, n_before + number, seed))
