"""The same picks as the kernels draw."""

from typing import Any

import numpy as np

RANDOM, SHUFFLE, CYCLIC, SWEEP = range(4)
N_WINDOWS, WINDOW_ROWS = 4093, 64


def random_bits(seed: Any, counters: Any) -> np.ndarray:
    """SplitMix64. Arithmetic on arrays of uint64 wraps around, as it must here."""
    bits = (np.array(counters, ndmin=1).astype(np.uint64) + 1) * 0x9E3779B97F4A7C15 + int(seed) % 2**64
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return (bits ^ (bits >> 31)).view(np.int64)


def random_row(seed: int, counter: Any, n_rows: int) -> Any:
    """A random row for a counter, or for each of an array of counters."""
    rows = (random_bits(seed, counter) % 2**53 * (n_rows / 2**53)).astype(np.int64)
    return rows.reshape(np.shape(counter))[()]


def pick_rows(seed: int, epoch: int, first: int, n_rows: int, selection: int, picks: np.ndarray) -> None:
    """Fill `picks` with an epoch's picks, from number `first` on."""
    key = random_bits(seed, epoch)[0]
    picks[:] = np.arange(first, first + picks.size)
    if selection == RANDOM:
        picks[:] = random_row(key, picks, n_rows)
    if selection == SWEEP:
        starts = random_row(key, picks, N_WINDOWS) * (n_rows / N_WINDOWS) + picks * (1 / N_WINDOWS)
        within = (random_bits(key, picks) >> 53) % WINDOW_ROWS
        picks[:] = (random_row(seed, epoch, n_rows) + starts.astype(np.int64) + within) % n_rows
    n_bits = max(2, (n_rows - 1).bit_length())
    pending = np.full(picks.size, selection == SHUFFLE)
    while pending.any():
        rows = picks[pending]
        for turn in range(4):
            rows = (rows * 0x2545F4914F6CDD1D + (key >> 11 * turn)) % 2**n_bits
            rows ^= rows >> n_bits // 2
        picks[pending] = rows
        pending = picks >= n_rows


def shuffle_epochs(seed: int, epochs: tuple[int, int], first: int, n_rows: int, picks: np.ndarray) -> None:
    for number, row in enumerate(picks):
        pick_rows(seed, epochs[0] + number * epochs[1], first, n_rows, SHUFFLE, row)


def keep_wanted(picks: np.ndarray, wanted: np.ndarray) -> int:
    """Move the picks of the rows that are `wanted` to the front, in their order, and count them."""
    kept = picks[wanted[picks]]
    picks[: kept.size] = kept
    return kept.size
