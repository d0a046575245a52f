"""The short way through `partial_fit`, for small batches that are like the one before."""

from dataclasses import replace
from typing import Any

import numpy as np
from numba import typeof

from fastperc.data.rows import NO_ROWS, NO_WEIGHT, Partition, power_of_two, read_only
from fastperc.data.scaler import FARTHEST
from fastperc.kernels.network.one_batch import learn_batch
from fastperc.kernels.rows import Block
from fastperc.kernels.simd.memory import aligned_copy
from fastperc.network.losses import Loss
from fastperc.network.training.checkpoint import Checkpoint
from fastperc.network.training.steady import Steady

MOST_ENTRIES, MOST_STEPS = 4096, 256  # of a batch; and before the next call goes the long way, and looks at the units


def _limits(checkpoint: Checkpoint) -> np.ndarray:
    """(2, columns): values beyond these may call for other units. A column that was constant must stay so."""
    scaler = checkpoint.model.rescaling.scaler
    reach = np.divide(FARTHEST, scaler.scale, out=np.zeros(scaler.scale.size), where=scaler.scale > 0)
    limits, extremes = np.array([scaler.centre - reach, scaler.centre + reach]), checkpoint.scalers.inputs.seen.extremes
    assert extremes is not None
    return np.array([np.minimum(limits[0], extremes[0]), np.maximum(limits[1], extremes[1])])


class Following:
    """It changes its own copy of a checkpoint's weights in place, and keeps the rows until the scalers get them."""

    def __init__(self, checkpoint: Checkpoint, solver: Steady, alpha: float | None, classes: Any) -> None:
        assert checkpoint.optimiser
        self.model = model = checkpoint.model.with_parameters(aligned_copy(checkpoint.model.parameters))
        self._optimiser, self._solver, self._alpha = checkpoint.optimiser.copy(), solver, alpha
        self._start, layout, self.size = replace(checkpoint, model=model), model.layout, solver.batch_size
        self._count, self._factors = self._optimiser.n_steps, model.loss_factors / self.size
        interval = min(power_of_two(self._count // 4), MOST_STEPS)  # a young stream changes its units often
        self.n_rows, self._room = 0, self.size * (-self._count % interval)
        self.shape = self.size, *layout.input_shape
        self._X = np.empty((self._room, *layout.input_shape), layout.dtype)
        self._numbers = None if classes is None else {label: number for number, label in enumerate(classes.tolist())}
        self._y = np.empty((self._room, layout.n_outputs))  # as given
        self._targets = np.zeros(self._room, np.int32) if self._numbers else self._y.copy()  # as the loss takes them
        self._losses = np.zeros((2, layout.n_outputs))
        self._held = (
            (Block(read_only(self._X), self._targets, NO_WEIGHT), NO_ROWS),
            _limits(checkpoint),
            model.trainable,
            (model.parameters, layout.n_weights),
            solver.optimiser.for_kernels(self._optimiser),
            layout.scratch(),
            layout.zeros()[None],
            self._losses,
            checkpoint.seed,
        )
        # Numba takes longer to tell the types of so many arguments than to take the step.
        arguments = self._held, (0, 0), 0, 0.0, 0.0
        self._learn: Any = learn_batch.compile(tuple(map(typeof, arguments))) if self._room else None

    def _read_targets(self, y: Any, rows: slice) -> bool:
        if isinstance(y, np.ma.MaskedArray):  # whose mask the long way checks
            return False
        y, loss, units = np.asarray(y), self.model.loss, self.model.rescaling
        if self._numbers:
            numbers = [self._numbers.get(label, -1) for label in y.tolist()] if y.shape == self.shape[:1] else [-1]
            self._targets[rows] = numbers
            return min(numbers) >= 0
        if y.dtype.kind not in "fiub" or y.shape[:1] != self.shape[:1] or y.size != self.size * units.mean.size:
            return False
        self._y[rows] = y = y.reshape(self.size, -1)
        loss.check(y)
        self._targets[rows] = targets = loss.prepared(y, units.mean, units.spread)
        spreads = Loss.prepared(loss, y, units.mean, units.spread) if targets is y else targets
        return all(-FARTHEST < each < FARTHEST for each in spreads.ravel().tolist())

    def learn(self, X: Any, y: Any) -> tuple[float, float, float] | None:
        """The mean loss before the step and after, and its `alpha`. A batch that does not suit changes nothing."""
        start, stop = self.n_rows, self.n_rows + self.size
        X = np.asarray(X) if type(X) is list else X
        if stop > self._room or type(X) is not np.ndarray or X.shape != self.shape or X.dtype.kind not in "fiub":
            return None
        self._X[start:stop], n_seen = X, self._start.n_rows_seen + start
        rate = self._solver.rate_after(n_seen)
        alpha = self._solver.usual_alpha(n_seen + self.size) if self._alpha is None else float(self._alpha)
        count = self._count + stop // self.size
        if not (
            self._read_targets(y, slice(start, stop)) and self._learn(self._held, (start, stop), count, rate, alpha)
        ):
            return None
        self.n_rows = stop
        self.model.forget_copies()
        before, after = self._losses.dot(self._factors).tolist()
        return before, after, alpha

    def checkpoint(self) -> Checkpoint:
        """With the steps and rows so far."""
        start, (inputs, targets, standardize) = self._start, self._start.scalers
        if self.n_rows:
            inputs = inputs.following(Partition(self._X[: self.n_rows]), standardize)
            targets = targets and targets.following(Partition(self._y[: self.n_rows]))
        optimiser = replace(self._optimiser, n_steps=self._count + self.n_rows // self.size)
        scalers = start.scalers._replace(inputs=inputs, targets=targets)
        return replace(start, scalers=scalers, optimiser=optimiser, n_rows_seen=start.n_rows_seen + self.n_rows)
