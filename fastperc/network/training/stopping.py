"""When a fit ends, and why."""

from typing import NamedTuple

import numpy as np

from fastperc.kernels.network.stopping import STOPPING

FOREVER = 2**60  # epochs; sums of a few such counts still fit an int64


class Stopping(NamedTuple):
    """After `max_iter` epochs, or `patience` of them without a fall of the loss by `relative * loss + absolute`."""

    max_iter: int
    patience: float | None = None
    relative: float = 0.0
    absolute: float = 0.0

    def start(self) -> np.ndarray:
        """The record that `kernels.network.stopping.judge` keeps."""
        max_iter, patience = min(int(self.max_iter), FOREVER), int(min(self.patience or np.inf, 2 * FOREVER))
        record = max_iter, patience, self.relative, self.absolute, 0, patience, np.inf, 0, np.inf, 0
        return np.array([record], STOPPING)


def stop_reason(record: np.ndarray, held_out: bool) -> str:
    if record["n_epochs"][0] < record["deadline"][0]:
        return "max_iter"
    return "early_stopping" if held_out else "converged"
