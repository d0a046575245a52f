"""MiniSom, which always computes in float64, behind the calls of `KohonenMap`."""

import numpy as np


class MiniSomMap:
    def __init__(self, shape, n_columns, seed=0):
        from minisom import MiniSom

        self.som = MiniSom(*shape, n_columns, random_seed=seed)
        self.quantization_error, self.topographic_error = self.som.quantization_error, self.som.topographic_error

    @property
    def prototypes_(self):
        weights = self.som.get_weights()
        return weights.reshape(-1, weights.shape[-1])

    def fit(self, X, n_epochs):
        self.som.random_weights_init(X)
        self.som.train_random(X, n_epochs * len(X))
        return self

    def winner(self, X):
        return np.array([self.som.winner(row) for row in X])

    def distance_map(self):
        """Relative to the largest."""
        return self.som.distance_map("mean")


def minisom(job):
    if not job.predicts:
        model = job.row.model.build(job)
        return lambda: MiniSomMap(model.shape, job.X.shape[1], job.seed).fit(job.X, model.max_iter)
    twin = MiniSomMap(job.model.shape, job.X.shape[1])
    twin.prototypes_[:] = job.model.prototypes_
    if job.call == "distance_map":
        largest = job.model.distance_map().max()
        return lambda: twin.distance_map() * largest
    return job.asking(twin)
