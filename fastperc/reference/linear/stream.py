"""Stochastic gradient descent for a stream of rows, whose columns' units are learnt on the way."""

import numpy as np

from fastperc.reference.linear.sums import label_loss

PRIOR, FEWEST, SETTLED, FORGETTING, FAR = 16.0, 4, 32, 8, 8.0
WILD, WILD_PULL, NEARLY_FULL = 30, 2.0, 0.9
RATES = {"softmax": 2.5, "bernoulli": 1.8, "squared": 0.3}


def _units(table: np.ndarray, n_rows: float, rounding: float) -> tuple[np.ndarray, np.ndarray]:
    count, mean, variance = table.T[:3]
    trusted = (count >= FEWEST) & (variance > (rounding * mean) ** 2)
    full = count >= NEARLY_FULL * n_rows
    gap = mean * (1 - count / n_rows)
    return (mean - gap) * full, np.where(full, variance * trusted + mean * gap, variance + mean**2)


def _news(count: np.ndarray) -> np.ndarray:
    return np.where(count <= FEWEST, 1 / count, FORGETTING / (count + SETTLED))


def learn_row(
    x: np.ndarray,
    label: int,
    share: float,
    settings: tuple,
    table: np.ndarray,
    weights: np.ndarray,
    intercept: np.ndarray,
) -> None:
    """One step, in place, for a row of positive weight. `settings` is (loss name, alpha, rescaled, rounding)."""
    loss_name, alpha, rescaled, rounding = settings
    columns, whole = np.flatnonzero(x), table[-1]
    x, mine, own_weights = x[columns], table[columns], weights[columns]
    count, mean, recent, gradients, changes, latest = mine.T
    whole[0] += 1
    whole[1] += (share - whole[1]) / whole[0]

    is_new, latest[:] = x != latest, x
    count += 1
    changes += is_new
    centre, before = _units(mine, whole[0], rounding)
    pull = np.where((changes > SETTLED) & ((x - centre) ** 2 > WILD**2 * before), WILD_PULL, FAR)
    reach = np.where((changes > FEWEST) & (before > 0), pull * np.sqrt(before), np.inf)
    offset = x.clip(centre - reach, centre + reach) - mean
    mean += _news(count) * offset
    news = is_new * _news(changes)
    recent[:] = (1 - news) * (recent + news * offset**2)
    _, variance = _units(mine, whole[0], rounding)
    precision = np.divide(1, variance, out=np.zeros(x.size), where=variance > 0)
    outgrown = (changes <= SETTLED) & (gradients > 0) & (variance > 2 * before)
    own_weights *= np.where(outgrown, np.sqrt(before * precision), 1)[:, None]
    intercept -= centre @ (own_weights - weights[columns])
    weights[columns] = own_weights

    lengths = (x - centre) ** 2 * precision
    largest = lengths.max(initial=FAR**2)
    damping = (1 if largest > WILD**2 else FAR**2) / largest
    whole[2] += (1 + lengths.sum()) * damping
    delta = share * damping * label_loss(loss_name, (x @ own_weights + intercept)[None], np.array([label]))[1][0]
    whole[3] += delta @ delta
    gradients += delta @ delta * lengths
    rate = RATES[loss_name] * np.sqrt(whole[0] / whole[2])
    step = rate / np.sqrt(gradients + PRIOR * whole[1] ** 2) * (precision > 0)
    own_weights -= np.outer(step * precision * (x - centre), delta)
    own_weights *= (count / (count + step * alpha * (whole[1] if rescaled else precision)))[:, None]
    intercept -= rate / np.sqrt(whole[3] + PRIOR * whole[1] ** 2) * delta + centre @ (own_weights - weights[columns])
    weights[columns], table[columns] = own_weights, mine
