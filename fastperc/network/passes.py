"""Running a network's passes over the rows: many in one compiled call where rows allow, else one at a time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fastperc.kernels.network import Network, add_loss
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_zeros
from fastperc.kernels.training import DISMISSED, TRAINING, Crew, Trainer, conclude_pass, run_passes
from fastperc.network.layout import Layout
from fastperc.runtime.rows import BLOCK_WORK, Partition, Rows
from fastperc.runtime.threads import n_threads, run_tasks

SHIFT_WORK = 2 * BLOCK_WORK  # in one compiled call: some tens of milliseconds
MOST_PASSES = 1 << 14


def _sum_cost(layout: Layout) -> int:
    """A chunk's gradient is zeroed, written back from its core, and added by a single thread."""
    return 8 * layout.n_parameters


def block_loss(
    block: Block, layout: Layout, network: Network, parameters: np.ndarray, with_gradient: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The summed loss of each output, and its gradient or an empty array."""
    losses = np.zeros(layout.sizes[-1])
    gradient = aligned_zeros((layout.n_parameters * with_gradient,), layout.dtype)
    add_loss(block, network, parameters, layout.scratch(), losses, gradient)
    return losses, gradient


def _single_passes(sides: list[Rows], layout: Layout, network: Network, trainer: Trainer) -> Iterator[np.ndarray]:
    while not trainer.course["over"]:
        losses, gradients = np.zeros((2, layout.sizes[-1])), []
        for side, rows in enumerate(sides):
            arguments = layout, network, trainer.parameters, side == TRAINING
            losses[side], gradient = rows.sum(
                block_loss, *arguments, effort=layout.effort, result_size=_sum_cost(layout)
            )
            gradients.append(gradient)
        records = np.empty((1, 2))
        conclude_pass(trainer, losses, gradients[TRAINING], records[0])
        yield records


def _crew(sides: list[Rows], layout: Layout) -> Crew | None:
    """A crew for rows that kernels can read in place, each of whose chunks is a single block."""
    blocks, chunks = [], []
    for side, rows in enumerate(sides):
        if not (isinstance(rows, Partition) and rows.direct and rows.dtype == layout.dtype):
            return None
        spans = list(pairwise(rows.chunk_edges(layout.effort, _sum_cost(layout))))
        too_long = max(stop - start for start, stop in spans) > rows.block_rows(layout.effort)
        if too_long or rows.n_entries * layout.effort > 4 * SHIFT_WORK:
            return None
        blocks.append(rows.block(0, rows.n_rows))
        chunks += [(side, *span) for span in spans]
    losses = np.zeros((len(chunks), 2, layout.sizes[-1]))
    gradients = aligned_zeros((sum(side == TRAINING for side, *_ in chunks), layout.n_parameters), layout.dtype)
    return Crew((blocks[0], blocks[-1]), np.array(chunks), losses, gradients, np.zeros(3, np.int64))


def _crew_passes(
    crew: Crew, layout: Layout, network: Network, trainer: Trainer, n_jobs: int | None
) -> Iterator[np.ndarray]:
    work = crew.blocks[TRAINING].X.size * layout.effort + _sum_cost(layout)
    n_members = min(len(crew.gradients), n_threads(n_jobs)) if len(crew.gradients) > 1 else 1
    scratches = [layout.scratch() for _ in range(n_members)]

    def call() -> np.ndarray:
        records = np.empty((min(MOST_PASSES, 1 + int(SHIFT_WORK * n_members / work)), 2))
        shift = crew._replace(board=np.array([len(crew.chunks), 0, 0], np.int64))

        def join(member: int) -> int:
            return run_passes(shift, network, trainer, scratches[member], records[:0] if member else records)

        try:
            return records[: run_tasks(join, n_members, n_jobs)[0]]
        finally:
            shift.board[DISMISSED] = 1  # in case Ctrl-C kept the leader from ever starting

    while not trainer.course["over"]:
        yield call()


def passes(
    sides: list[Rows], layout: Layout, network: Network, trainer: Trainer, n_jobs: int | None
) -> Iterator[np.ndarray]:
    """Train until `trainer` says that it is over, yielding the (passes, 2) losses in instalments.

    `sides` holds the training rows and then any validation rows. The first pass measures the starting weights.
    """
    if crew := _crew(sides, layout):
        return _crew_passes(crew, layout, network, trainer, n_jobs)
    return _single_passes(sides, layout, network, trainer)
