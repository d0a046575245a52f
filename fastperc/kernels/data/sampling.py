"""Picking rows. A pick is a pure function of a seed and a counter, so a run can look ahead, resume and be replayed."""

import numpy as np
from numba import int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros

from fastperc.kernels.arguments import INTEGER, PICKS, changed, expecting
from fastperc.kernels.jit import inlined, kernel

RANDOM, SHUFFLE, CYCLIC, SWEEP = range(4)
SELECTIONS = {"random": RANDOM, "shuffle": SHUFFLE, "cyclic": CYCLIC}
SHUFFLE_GROUP = 62  # positions whose mask fits a signed 64-bit integer
N_WINDOWS, WINDOW_ROWS = 4093, 64  # of a sweep; a prime count falls in with no period of the data

_expect_counters = expecting(seed=INTEGER, counter=INTEGER, n_rows=INTEGER)
_expect_epoch = expecting(
    seed=INTEGER, epoch=INTEGER, first=INTEGER, n_rows=INTEGER, selection=INTEGER, picks=changed(PICKS)
)


@inlined
def random_bits(seed: int, counter: int) -> int:
    """Output number `counter` of the SplitMix64 generator."""
    bits = uint64(seed) + (uint64(counter) + uint64(1)) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return int64(bits ^ (bits >> uint64(31)))


@inlined
def _scale_to(bits: int, n_rows: int) -> int:
    return int64((bits & (2**53 - 1)) * (n_rows * 2.0**-53))


@inlined
def fill_picks(seed: int, epoch: int, first: int, n_rows: int, selection: int, picks: np.ndarray) -> None:
    key = random_bits(seed, epoch)
    if selection == RANDOM:
        for position in range(picks.size):
            picks[position] = _scale_to(random_bits(key, first + position), n_rows)
        return
    n_bits = 2
    while n_rows > 1 << n_bits:
        n_bits += 1
    for position in range(picks.size):
        picks[position] = first + position
    # Scrambling is one-to-one on n_bits, so repeating it until the result is a row permutes the rows. A group of picks
    # does that in rounds, with a bit for each that needs another, since a branch on each would be mispredicted.
    for start in range(0, picks.size if selection == SHUFFLE else 0, SHUFFLE_GROUP):
        pending = (1 << min(SHUFFLE_GROUP, picks.size - start)) - 1
        while pending:
            this_round, pending = pending, 0
            while this_round:
                member = trailing_zeros(this_round)
                row = picks[uint64(start + member)]
                for turn in range(4):
                    row = (row * 0x2545F4914F6CDD1D + (key >> (11 * turn))) & ((1 << n_bits) - 1)
                    row ^= row >> (n_bits >> 1)
                picks[uint64(start + member)] = row
                this_round, pending = this_round & this_round - 1, pending | int64(row >= n_rows) << member


@inlined
def _fill_sweep(seed: int, epoch: int, first: int, n_rows: int, picks: np.ndarray) -> None:
    key, spacing = random_bits(seed, epoch), n_rows / N_WINDOWS
    origin = _scale_to(key, n_rows)
    for position in range(picks.size):
        bits = random_bits(key, first + position)
        start = int64(_scale_to(bits, N_WINDOWS) * spacing + (first + position) * (1 / N_WINDOWS))
        row = origin + start + (bits >> 53 & WINDOW_ROWS - 1)
        row -= n_rows * (row >= n_rows)
        picks[position] = row if row < n_rows else row % n_rows


@kernel
def random_row(seed: int, counter: int, n_rows: int) -> int:
    """A uniformly random row in `range(n_rows)`; the same one for the same seed and counter."""
    _expect_counters(seed, counter, n_rows)
    if n_rows < 1:
        raise ValueError("n_rows must be at least 1")
    return _scale_to(random_bits(seed, counter), n_rows)


@kernel
def pick_rows(seed: int, epoch: int, first: int, n_rows: int, selection: int, picks: np.ndarray) -> None:
    """Fill the int64 array `picks` with an epoch's picks, from number `first` on. An epoch has `n_rows` picks.

    `selection` is `RANDOM` (with replacement), `SHUFFLE` (each row once, in a new order each epoch) or `CYCLIC`.
    `SWEEP` is random within some thousands of short windows, spread evenly over the rows, each of which moves on to
    where the next began. Every row is as likely as with `RANDOM`, but few pages of memory are in use at a time.
    """
    _expect_epoch(seed, epoch, first, n_rows, selection, picks)
    if not RANDOM <= selection <= SWEEP:
        raise ValueError("selection must be RANDOM, SHUFFLE, CYCLIC or SWEEP")
    if not (0 <= first <= n_rows < 1 << 62 and picks.size <= n_rows - first):
        raise ValueError("the picks asked for lie outside the epoch")
    if selection == SWEEP:
        _fill_sweep(seed, epoch, first, n_rows, picks)
    else:
        fill_picks(seed, epoch, first, n_rows, selection, picks)


@kernel
def shuffle_epochs(seed: int, epochs: tuple[int, int], first: int, n_rows: int, picks: np.ndarray) -> None:
    """`pick_rows` by `SHUFFLE` into each row of `picks`. `epochs` is the first one's number, and their spacing."""
    for number in range(len(picks)):
        fill_picks(seed, epochs[0] + number * epochs[1], first, n_rows, SHUFFLE, picks[number])


@kernel
def keep_wanted(picks: np.ndarray, wanted: np.ndarray) -> int:
    """Move the picks of the rows that are `wanted` to the front, in their order, and count them."""
    count = 0
    for position in range(picks.size):
        row = picks[uint64(count)] = picks[position]
        count += wanted[uint64(row)]
    return count
