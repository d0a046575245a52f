"""A recurrent network that tells chirps which rise from chirps which fall, whatever their length."""

import numpy as np

from fastperc import NetworkClassifier
from fastperc.layers import GRU, Conv1D

rng = np.random.default_rng(0)


def chirps(count):
    rising, series = rng.random(count) < 0.5, []
    for rises in rising:
        pitch = np.linspace(0.3, 1.2, rng.integers(20, 80))[:: 1 if rises else -1]
        series.append((np.sin(pitch.cumsum() + rng.uniform(0, 6)) + rng.normal(0, 0.3, pitch.size)).astype("float32"))
    return series, np.where(rising, "rising", "falling")


model = NetworkClassifier([Conv1D(8, 5, stride=2), GRU(16)], random_state=0).fit(*chirps(250))
print(model.summary())
print(f"{model.score(*chirps(500)):.1%} of 500 new chirps are told correctly.")
