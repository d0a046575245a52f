"""The arrays of a machine, and putting questions to it."""

import math
from itertools import accumulate

import numpy as np

from fastperc.data.checks import refuse_values
from fastperc.data.rows import NO_ROWS, Partition, new_results
from fastperc.kernels.boltzmann.answers import GIBBS, SCORE, TRANSFORM, answer
from fastperc.kernels.boltzmann.units import Machine, Scratch
from fastperc.kernels.product import DEPTH
from fastperc.kernels.rows import Block, Csr
from fastperc.kernels.simd.memory import aligned_zeros, row_stride

TILE_ROWS = 64
TILE_ENTRIES = 1 << 20  # very wide rows come fewer at a time


def with_padding(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A copy of a matrix whose rows are whole, aligned vectors."""
    copy = aligned_zeros((len(array), row_stride(array.shape[1], dtype)), dtype)
    copy[:, : array.shape[1]] = array
    return copy


def new_scratch(machine: Machine, n_visible_rows: int, n_rows: int, n_chains: int, n_slices: int = 1) -> Scratch:
    (n_visible, stride), dtype = machine.weights.shape, machine.weights.dtype
    lanes = row_stride(n_chains, dtype) if n_chains else 0
    shapes = (
        (n_visible_rows, row_stride(n_visible, dtype)),
        (n_slices, n_rows, stride),
        (machine.hidden_bias.size, lanes),
        (n_slices, DEPTH, lanes),
    )
    ends = [0, *accumulate(map(math.prod, shapes))]
    buffer = aligned_zeros((ends[-1],), dtype)
    return Scratch(*[buffer[ends[part] : ends[part + 1]].reshape(shape) for part, shape in enumerate(shapes)])


def _answer_block(block: Block, machine: Machine, question: int, seed: int) -> np.ndarray:
    (n_rows, n_visible), follows_entries = block.X.shape, isinstance(block.X, Csr) and question != GIBBS
    tile = min(n_rows, TILE_ROWS, 16 * (1 + TILE_ENTRIES // (16 * n_visible)))
    n_visible_rows = int(question == SCORE) if follows_entries else tile
    scratch = new_scratch(machine, n_visible_rows, tile, tile if question == GIBBS and tile > 1 else 0)
    n_outputs = {TRANSFORM: machine.hidden_bias.size, GIBBS: n_visible, SCORE: 1}[question]
    out = new_results(block, n_outputs, machine.weights.dtype)
    if not answer(block.X, machine, question, seed + int(block.y[0]) if block.y.size else seed, scratch, out):
        refuse_values(block.X)
    return out


def ask(machine: Machine, rows: Partition, question: int, seed: int) -> np.ndarray:
    """The answer to TRANSFORM, GIBBS or SCORE for each row. GIBBS uses up as many seeds as there are rows."""
    if rows.is_sparse and machine.low.min() < 0:  # what is not stored then counts too
        rows = rows.densified()
    if rows.n_rows == 1:
        return _answer_block(rows.block(0, 1), machine, question, seed)
    effort = 1 + machine.hidden_bias.size / 16
    if question == GIBBS:
        effort *= 1 + rows.n_rows * rows.n_columns / rows.n_entries
    numbers = np.arange(rows.n_rows) if question == GIBBS else NO_ROWS
    return rows.with_targets(numbers, rows.weight).stack(_answer_block, machine, question, seed, effort=effort)
