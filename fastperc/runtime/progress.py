"""The progress bar of a fit."""

from typing import Any

from tqdm import tqdm

from fastperc.runtime.threads import stop_if_abandoned


class Progress:
    """Counts epochs, and shows them with the current error if `verbose`. Use it in a `with` block."""

    def __init__(self, verbose: bool | int, n_epochs: int, measure: str, unit: str = "epoch") -> None:
        self._bar = tqdm(total=n_epochs, unit=unit) if verbose else None
        self._measure = measure

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def restart(self, n_epochs: int) -> None:
        if self._bar is not None:
            self._bar.reset(n_epochs)

    def advance(self, n_epochs: int, error: float) -> None:
        stop_if_abandoned()
        if self._bar is not None:
            self._bar.set_postfix_str(f"{self._measure}={error:.4g}", refresh=False)
            self._bar.update(n_epochs)
