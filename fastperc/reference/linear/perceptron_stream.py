"""One machine of a perceptron along a stream of dense batches, whose rows each weigh 1 and are learned in order."""

from dataclasses import dataclass

import numpy as np

from fastperc.reference.linear.perceptron_units import Units, export, rescale


@dataclass
class Stream:
    units: Units
    watch: np.ndarray  # (3, columns): a tally of wild cells, the last cell, and the calm steps up to it
    clock: int
    lead: int = 0
    spent_label: int | None = None


def take_row(stream: Stream, x: np.ndarray) -> float:
    """Add a row to the moments, wild cells as if they lay at the mean. Returns the factor for its updates."""
    table, rounding, centre, scale, _, _ = stream.units
    (count, mean, squares), (tally, last_cell, calm) = table[:, :-1], stream.watch
    distance, room = abs(x - centre) * scale, 0.15 * count
    far = (distance > 30) & (count >= 7)
    tally[far] = np.minimum(np.maximum(tally, room) + 1, room + 20)[far]
    wild = far & (tally < room + 10)
    taken = ~wild & (x != 0)
    if table[0, -1] < 100:  # tiny steps from cell to cell show that an early wild one has set the scale
        step = abs(x - last_cell)
        moved = taken & (step > 30 * rounding * abs(x))
        calm[moved], last_cell[taken] = ((calm + 1) * (scale > 0) * (30 * step * scale < 1))[moved], x[taken]
        anew = calm == 6
        count[anew & (count >= 0.85 * table[0, -1])] = table[0, -1]
        mean[anew], squares[anew], calm[anew] = x[anew], (count * step**2)[anew], 0
    offset = taken * (x - mean)
    count += taken | wild
    mean += offset / np.maximum(count, 1)
    squares += offset * (x - mean)
    table[0, -1] += 1
    return 1 / distance[wild].max(initial=1)


def _guess(units: Units, x: np.ndarray, clock: int) -> int:
    coef, intercept = export(units.weights, units.lag, units.centre, clock)
    scores = coef @ x + intercept
    return int(scores[0] > 0 if scores.size == 1 else scores.argmax())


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


def learn_batch(stream: Stream, X: np.ndarray, y: np.ndarray) -> None:
    units = stream.units
    factors = [take_row(stream, x) for x in X]
    rescale(units, units.moments[0, :-1] >= 100)
    if doubt_average(stream, X, y):
        units.lag[:], stream.clock, stream.lead = 0, 0, 0
    for x, label, factor in zip(X, y, factors, strict=True):
        guess, step = _guess(units, x, 0), factor * np.append((x - units.centre) * units.scale**2, 1)
        if guess != label:
            for output, sign in [(0, label - guess)] if len(units.weights) == 1 else [(label, 1), (guess, -1)]:
                units.weights[output] += sign * step
                units.lag[output] += sign * step * stream.clock
        stream.clock += 1
