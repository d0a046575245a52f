"""One machine of a perceptron along a stream of dense batches, whose rows each weigh 1 and are learned in order."""

from dataclasses import dataclass

import numpy as np

from fastperc.reference.linear.perceptron import Learner, learn, winner
from fastperc.reference.linear.perceptron_units import Units, export, rescale
from fastperc.reference.linear.running import add_row


@dataclass
class Stream:
    units: Units
    clock: int
    lead: int = 0
    spent_label: int | None = None


def _guess(units: Units, x: np.ndarray, clock: int) -> int:
    coef, intercept = export(units.weights, units.lag, units.centre, clock)
    return winner(coef @ x + intercept)


def doubt_average(stream: Stream, X: np.ndarray, y: np.ndarray) -> bool:
    """Whether the last weights have been right so much more often than the average that it is outdated."""
    n_tested = min(len(y), 16 + len(y) // 32)
    for row in np.arange(n_tested) * len(y) // n_tested:
        last, average = (_guess(stream.units, X[row], clock) == y[row] for clock in (0, stream.clock))
        if stream.spent_label != y[row]:  # a run of one label adds at most 1
            stream.lead += last > average
            stream.spent_label = y[row] if last > average else None
        stream.lead = max(stream.lead - (average > last), 0)
    return stream.lead >= 16


def learn_batch(stream: Stream, X: np.ndarray, y: np.ndarray) -> int:
    """Counts the updates."""
    units = stream.units
    for x in X:
        add_row(units.moments[:, :-1], x)
    units.moments[0, -1] += len(X)
    rescale(units)
    if doubt_average(stream, X, y):
        units.lag[:], stream.clock, stream.lead = 0, 0, 0
    learner = Learner(units.weights, units.lag, units.centre, units.scale)
    n_updates = learn((X, y, np.ones(len(y))), np.arange(len(y)), learner, stream.clock)
    stream.clock += len(y)
    return n_updates
