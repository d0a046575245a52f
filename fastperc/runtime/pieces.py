"""Work on vectors with an entry for each row. Pieces keep its temporary arrays in cache, and threads share them."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from fastperc.runtime.threads import Result, add, run_tasks

PIECE_ROWS = 1 << 16


def each_piece(task: Callable[..., Result], vectors: tuple, n_jobs: int | None, *args: Any) -> list[Result]:
    """`task(*pieces, *args)` for each piece of the `vectors`. The first has all rows; others may be empty."""
    n_rows = len(vectors[0])
    if n_rows <= PIECE_ROWS:
        return [task(*vectors, *args)]
    n_pieces = -(-n_rows // PIECE_ROWS)

    def run(number: int) -> Result:
        piece = slice(n_rows * number // n_pieces, n_rows * (number + 1) // n_pieces)
        return task(*(vector[piece] for vector in vectors), *args)

    return run_tasks(run, n_pieces, n_jobs)


def sum_pieces(task: Callable[..., Result], vectors: tuple, n_jobs: int | None, *args: Any) -> Result:
    return reduce(add, each_piece(task, vectors, n_jobs, *args))


def weighted_sum(values: np.ndarray, weight: np.ndarray) -> float:
    """An empty `weight` counts each value once."""
    return (values * weight if weight.size else values).sum()
