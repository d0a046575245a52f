"""When a fit ends."""

from collections.abc import Sequence


def last_epoch(losses: Sequence[float], patience: int, relative: float, absolute: float) -> int:
    """The epoch, from 1, at which a fit with these losses stalls; or their number if it does not."""
    to_beat, deadline = float("inf"), patience
    for epoch, loss in enumerate(losses, 1):
        if loss < to_beat:
            to_beat, deadline = loss - relative * abs(loss) - absolute, epoch + patience
        if epoch >= deadline:
            return epoch
    return len(losses)
