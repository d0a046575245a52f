"""Samples of the rows in proportion to their mass, evenly spaced along its running sum."""

import numpy as np
from numba import uintp

from fastperc.kernels.jit import kernel


@kernel
def pick_by_mass(
    bends: np.ndarray, lengths: np.ndarray, marks: np.ndarray, picks: np.ndarray, counts: np.ndarray
) -> None:
    """One sample for each column of `bends` (rows, samples). A row's mass is its bend times its entry of `lengths`.

    `picks` (samples, size + 1) gets the rows, each at most once, and `counts`, zeros at first, how many they are.
    `marks` (2, samples) starts as zeros. Its first row gets the mass that lies between two picks.
    """
    strides, running, size = marks[0], marks[1], picks.shape[1] - 1
    for row in range(len(bends)):
        for sample in range(uintp(strides.size)):
            strides[sample] += bends[row, sample] * lengths[row]
    for sample in range(strides.size):
        strides[sample] /= size
        running[sample] = strides[sample] / 2
    for row in range(len(bends)):
        for sample in range(uintp(strides.size)):
            running[sample] += bends[row, sample] * lengths[row]
            if running[sample] > strides[sample]:
                running[sample] -= strides[sample] * np.floor(running[sample] / strides[sample])
                picks[sample, uintp(counts[sample])] = row
                counts[sample] = min(counts[sample] + 1, size)
