"""The year, the week and the day, as points on a circle."""

from dataclasses import dataclass
from math import tau
from typing import Any

import numpy as np

from fastperc.encoding.cells import Unit

DAY = 86_400.0
PERIODS = {"year": 365.2425 * DAY, "week": 7 * DAY, "day": DAY}
_FEWEST_MOMENTS = 10
_NEARLY_WHOLE = 0.85  # of a cycle: seven days in a row span six, and twelve months eleven
_MOST_BUNCHED = 0.95  # the length of the mean of the points on the circle; that of four hours of a day is just over it


@dataclass(frozen=True)
class Wave:
    """The sine or the cosine of the phase of a moment, between 0 and 1."""

    cycle: str
    function: str

    def __post_init__(self) -> None:
        if self.cycle not in PERIODS or self.function not in ("sin", "cos"):
            raise ValueError(f"A wave must be the sin or the cos of one of {list(PERIODS)}: {self}.")

    def apply(self, seconds: Any, xp: Any = np) -> Any:
        period = PERIODS[self.cycle]
        return 0.5 + getattr(xp, self.function)(seconds % period * (tau / period)) / 2


def cycles_in(ordered: np.ndarray, unit: Unit) -> list[str]:
    """The cycles that sorted dates or times of day both span and resolve."""
    if unit == "numbers" or (unit == "durations" and not 0 <= ordered[0] <= ordered[-1] < DAY):
        return []
    steps = np.diff(ordered)
    steps = steps[steps > 0]
    if len(steps) + 1 < _FEWEST_MOMENTS:
        return []
    sample = ordered[np.random.default_rng(0).integers(len(ordered), size=1000)]
    return [
        cycle
        for cycle, period in PERIODS.items()
        if ordered[-1] - ordered[0] >= _NEARLY_WHOLE * period
        and steps.min() <= 0.51 * period  # the first of each month falls on every weekday, yet tells nothing of them
        and abs(np.exp(1j * tau / period * sample).mean()) < _MOST_BUNCHED
    ]
