"""What an estimator's `score` gives, for rows that are prepared for training."""

import numpy as np

from fastperc.data.rows import Partition, Rows
from fastperc.kernels.rows import Block
from fastperc.network.model import Model


def _weighted(block: Block) -> tuple[Block, np.ndarray]:
    """Without the rows of weight zero, which are most of one side of a split."""
    rows = Partition(*block)
    rows = rows.only(np.flatnonzero(rows.weights()))
    return rows.block(0, rows.n_rows), rows.weights()


def _right(block: Block, model: Model) -> float:
    block, weight = _weighted(block)
    if block.y.ndim == 1:
        return weight @ (model.winners(block, prepared=True) == block.y)
    return weight @ ((model.outputs(block, prepared=True) > 0) == block.y).all(axis=1)


def accuracy(rows: Rows, model: Model) -> float:
    return float(model.remembering(rows).sum(_right, model, effort=model.layout.effort / 3) / rows.total_weight())


def _squares(block: Block, model: Model) -> np.ndarray:
    (block, weight), units = _weighted(block), model.rescaling
    errors = model.loss.prepared(model.outputs(block, prepared=True), units.mean, units.spread) - block.y
    return np.array([weight @ values for values in (errors**2, block.y, block.y**2)])


def r2(rows: Rows, model: Model) -> float:
    errors, sums, squares = model.remembering(rows).sum(_squares, model, effort=model.layout.effort / 3)
    return float(np.mean(1 - errors / np.maximum(squares - sums**2 / rows.total_weight(), 1e-30)))
