"""The least time in which this machine can do a job: to read X, or to do the multiply-adds."""

from functools import cache
from itertools import pairwise

import numpy as np

from benchmarks.measuring import warm_race


def reads(n_passes):
    """An ordered read of X is timed as `X @ w`."""

    def limit(job):
        vector = np.ones(job.X.shape[1], job.X.dtype)
        return n_passes * warm_race(lambda: job.X @ vector, budget=0.03)[0]

    return limit


@cache
def _multiply_add_time(dtype):
    """Of BLAS on square matrices, at the better of two sizes. A slow spell here would make rows look level."""
    small, large = (np.ones((size, size), dtype) for size in (384, 1024))
    taken = warm_race(lambda: small @ small, lambda: large @ large)
    return min(taken[0] / small.size**1.5, taken[1] / large.size**1.5)


def epochs(n_epochs, hidden):
    """A pass of a network has three products for each layer, but the inputs need no derivative."""

    def limit(job):
        sizes = job.X.shape[1], *hidden, job.y.max() + 1 if job.y.max() > 1 else 1
        products = [below * units for below, units in pairwise(sizes)]
        return n_epochs * len(job.y) * (3 * sum(products) - products[0]) * _multiply_add_time(job.X.dtype)

    return limit


def prediction(job):
    """One read of a whole array, or one multiply-add for each row and weight."""
    if job.batch or not isinstance(job.X, np.ndarray):
        return np.nan
    state = vars(job.model)
    matrices = getattr(job.model, "coefs_", None) or [state[name] for name in ("prototypes_", "coef_") if name in state]
    return max(reads(1)(job), len(job.X) * sum(map(np.size, matrices)) * _multiply_add_time(job.X.dtype))
