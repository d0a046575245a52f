"""Making probabilities and intervals true of rows that the members held out."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastperc.data.rows import Partition
from fastperc.kernels.rows import Block
from fastperc.network.losses import Poisson
from fastperc.network.model import Model
from fastperc.network.training.splitting import FEWEST_ROWS, Grouping, split
from fastperc.tables.members import Training

TRUST = 20  # the curvature of the belief that the probabilities are right as they are
N_QUANTILES = 1001
STEP = 1 / (N_QUANTILES - 1)
JUDGING = 0.4  # the share of the errors that give the quantiles
WIDTH_EFFORT = 0.15  # the share of a member's steps in which the widths of intervals are learned


def sharpening(outputs: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
    """The factor for log-odds that gives the least cross-entropy: 1 over the temperature, by Newton's method."""
    if y.ndim == 2 or outputs.shape[1] == 1:  # each output is a choice between two
        weight, y = weight.repeat(outputs.shape[1]), y.ravel().astype(np.intp)
        outputs = np.column_stack([np.zeros(y.size), outputs.ravel()])
    scores, factor = np.ascontiguousarray(outputs.T), 1.0
    scores, weight = scores - scores.max(axis=0), weight / weight.mean()
    for _ in range(3):
        chances = np.exp(factor * scores)
        mean, square = ((chances * scores**power).sum(axis=0) / chances.sum(axis=0) for power in (1, 2))
        slope = np.sum(weight * (mean - scores[y, np.arange(y.size)])) + TRUST * (factor - 1)
        factor = np.clip(factor - slope / (np.sum(weight * (square - mean**2)) + TRUST), factor / 2, factor * 2)
    return float(factor)


def _beyond(known: float, wanted: Any) -> Any:
    """How much further out than a known share of the errors a smaller one lies, in an exponential tail of mean 1."""
    return np.log(np.maximum(known / wanted, 1))


@dataclass(frozen=True, eq=False)
class Intervals:
    """`widths` predicts the size of a row's error. `quantiles` (levels, targets) are those of errors in such sizes."""

    widths: Model
    quantiles: np.ndarray

    @classmethod
    def fit(cls, training: Training, member: Model, errors: Partition, grouping: Grouping) -> "Intervals":
        """From held-out rows, whose y are their errors. The widths start from what a member has learned."""
        sizes, weight, loss = abs(errors.y), errors.weights(), Poisson()
        usual = np.average(sizes, axis=0, weights=weight)
        mean, spread = loss.units(usual, usual**2, member.layout.dtype)
        model = Model.of(member.layout, replace(member.rescaling, mean=mean, spread=spread), loss, [member.arrays])
        for arrays in model.arrays:
            arrays[-1][...] = 0
        rows = model.prepared(errors.with_targets(sizes, errors.weight))
        # The quantiles come from rows that did not teach the widths, which would fit their own too well.
        if folds := split(rows, JUDGING, 1, grouping) if rows.n_active() >= FEWEST_ROWS else []:
            task = replace(training.task, model=model, sides=[rows], biases=np.zeros(usual.size))
            model = replace(training, task=task).run([model.parameters], folds, False, WIDTH_EFFORT)[0].model
            errors = errors.only(np.flatnonzero(folds[0][1].weights()))  # type: ignore[attr-defined]
        ratios, levels = errors.y / errors.stack(model.outputs), np.linspace(0, 1, N_QUANTILES).clip(STEP, 1 - STEP)
        quantiles, weight = [], errors.weights()
        for column in ratios.T:
            order = column.argsort()
            # The next row is as likely to fall into each gap between these, or beyond them.
            known = weight[order].cumsum() / (weight.sum() + weight.mean())
            tails = _beyond(1 - known[-1], 1 - levels) - _beyond(known[0], levels)
            quantiles.append(np.interp(levels, known, column[order]) + tails)
        return cls(model, np.array(quantiles).T)

    def around(self, model: Model, block: Block, coverage: float) -> np.ndarray:
        """(rows, targets, 2)"""
        first = math.floor((1 - coverage) / 2 / STEP + 1e-9)
        ratios = self.quantiles[[first, -1 - first]].T + _beyond(STEP, (1 - coverage) / 2) * np.array([-1, 1])
        ends = model.outputs(block)[..., None] + self.widths.outputs(block)[..., None] * ratios
        return np.maximum(ends, 0) if model.loss.link == "exp" else ends
