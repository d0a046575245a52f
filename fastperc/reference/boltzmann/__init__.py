"""A restricted Boltzmann machine, with the kernels' own random numbers. Weights are (visible, hidden), unpadded."""

from fastperc.reference.boltzmann.answers import pseudo_likelihood
from fastperc.reference.boltzmann.units import Machine

__all__ = ["Machine", "pseudo_likelihood"]
