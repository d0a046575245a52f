"""When a fit ends: at its budget, or once the watched loss has stalled."""

import numpy as np

from fastperc.kernels.jit import kernel

STOPPING = np.dtype(
    [
        ("max_iter", np.int64),
        ("patience", np.int64),
        ("relative", np.float64),  # progress is a fall of `relative * loss + absolute`
        ("absolute", np.float64),
        ("n_epochs", np.int64),  # judged so far
        ("deadline", np.int64),  # the fit stalls at this epoch unless the loss falls below `to_beat`
        ("to_beat", np.float64),
        ("best_epoch", np.int64),
        ("best", np.float64),
        ("over", np.int64),
    ]
)


@kernel
def judge(stopping: np.ndarray, loss: float) -> bool:
    """Enter the loss after one more epoch in `stopping`, one record of STOPPING. Returns whether it is the lowest."""
    rule = stopping[0]
    rule.n_epochs += 1
    lowest = loss < rule.best
    if lowest:
        rule.best, rule.best_epoch = loss, rule.n_epochs
    if loss < rule.to_beat:
        rule.to_beat, rule.deadline = loss - rule.relative * abs(loss) - rule.absolute, rule.n_epochs + rule.patience
    rule.over = rule.n_epochs >= min(rule.max_iter, rule.deadline)
    return lowest
