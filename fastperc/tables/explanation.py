"""Sharing a row's output out among its columns, by the rescale rule of DeepLIFT (Shrikumar et al., 2017).

Each unit's change from a reference row is split in proportion to the changes of its inputs. So the parts add up to the
change of the output exactly, in one pass forward and one back.
"""

from dataclasses import dataclass

import numpy as np

from fastperc.data.rows import Partition
from fastperc.kernels.rows import Block
from fastperc.network.layers.layout import Arrays
from fastperc.network.model import Model

SAMPLE = 128  # rows for each member, which give its reference and the importances
PIECE = 1 << 18  # numbers that are worked on at once


def _parts(arrays: Arrays, values: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the lookups' `values`: the part of each (rows, outputs, values), and the outputs of the reference."""
    (_, *weights), (_, *biases) = arrays
    units: np.ndarray
    units, slopes = np.vstack([values, reference]).astype(np.float32), []
    for matrix, bias in zip(weights[:-1], biases[:-1], strict=True):
        sums = units @ matrix + bias
        gates = np.tanh(sums / 2) / 2 + 0.5
        units, changes = sums * gates, sums[:-1] - sums[-1]
        tangents = gates[-1] + units[-1] * (1 - gates[-1])
        is_near = abs(changes) < 1e-3
        slopes.append(np.where(is_near, tangents, (units[:-1] - units[-1]) / (changes + is_near)))
    factors = weights[-1].T[None]
    for matrix, slope in zip(weights[-2::-1], slopes[::-1], strict=True):
        at_sums = (factors * slope[:, None]).reshape(-1, slope.shape[1])
        factors = (at_sums @ matrix.T).reshape(len(values), -1, len(matrix))
    return factors * (values - reference).astype(np.float32)[:, None], units[-1] @ weights[-1] + biases[-1]


def _by_column(parts: np.ndarray, columns: np.ndarray, n_columns: int) -> np.ndarray:
    """(rows, columns, outputs), where `columns` has the column of each part."""
    order = columns.argsort(kind="stable")
    used, starts = np.unique(columns[order], return_index=True)
    sums = np.zeros((len(parts), n_columns, parts.shape[1]))
    sums[:, used] = np.add.reduceat(parts[..., order], starts, axis=2).transpose(0, 2, 1)
    return sums


def _looked_up(model: Model, parameters: np.ndarray, block: Block) -> np.ndarray:
    return model.with_parameters(parameters).values(block, 0)


@dataclass(frozen=True, eq=False)
class Explainer:
    """A column's part is 0 on average over training rows, so `baseline` is their mean output."""

    references: np.ndarray  # (members, values): the mean of what each looks up
    offsets: np.ndarray  # (columns, outputs): the mean parts before that centring
    baseline: np.ndarray
    importances: np.ndarray

    @classmethod
    def fit(cls, model: Model, rows: Partition, columns: np.ndarray, n_columns: int) -> "Explainer":
        n_members, references, parts, outputs = len(model.members), [], [], []
        picks = rows.spread_picks(SAMPLE * n_members / rows.n_active())
        for parameters, own in zip(model.members, np.resize(picks, (n_members, min(SAMPLE, picks.size))), strict=True):
            values = _looked_up(model, parameters, rows.only(own).block(0, own.size))
            references.append(values.mean(axis=0))
            own_parts, output = _parts(model.layout.views(parameters), values, references[-1])
            parts.append(own_parts)
            outputs.append(output)
        mean, spread = model.rescaling.mean, model.rescaling.spread
        by_column = _by_column(np.concatenate(parts), columns, n_columns)
        offsets = by_column.mean(axis=0)
        sizes = abs(by_column - offsets).mean(axis=(0, 2))
        baseline = (np.mean(outputs, axis=0) + offsets.sum(axis=0)) * spread + mean
        return cls(np.array(references), offsets, baseline, sizes / (sizes.sum() or 1))

    def explain(self, model: Model, block: Block, columns: np.ndarray) -> np.ndarray:
        """(rows, columns, outputs), in the units of the outputs before their link."""
        rows, pieces = Partition(block.X), []
        size = 1 + PIECE // (model.layout.n_outputs * max(placed.own.units for placed in model.layout.placed))
        for start in range(0, rows.n_rows, size):
            some = rows.block(start, min(start + size, rows.n_rows))
            parts = [
                _parts(model.layout.views(parameters), _looked_up(model, parameters, some), reference)[0]
                for parameters, reference in zip(model.members, self.references, strict=True)
            ]
            pieces.append(_by_column(np.mean(parts, axis=0), columns, len(self.offsets)))
        return (np.concatenate(pieces) - self.offsets) * model.rescaling.spread
