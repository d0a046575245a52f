"""The compiled hot loops. Those named here are public: call them from Python or from your own `@njit` code.

They take float32 or float64, release the GIL, never allocate, and check their arguments. `fastperc.reference` has
each of them in plain NumPy. The other kernels in this package trust the estimators that call them.
"""

from fastperc.kernels.data.sampling import CYCLIC, RANDOM, SHUFFLE, SWEEP, pick_rows, random_row
from fastperc.kernels.linear.hyperplane import classify, dot, learn_picks, update
from fastperc.kernels.network.optimisers import Adam, Momentum, adam_step, sgd_step
from fastperc.kernels.network.own_loop import network_backward, network_forward, network_gradient
from fastperc.kernels.network.rprop import ADVANCE, RETREAT, STAY, StepRule, rprop_step
from fastperc.kernels.prototypes.learning import nearest_unit, pull_neighbours
from fastperc.kernels.rows import Csr
from fastperc.kernels.serving.jacobian import jacobian_row
from fastperc.kernels.serving.row import predict_row, predict_step

__all__ = [
    "ADVANCE",
    "CYCLIC",
    "RANDOM",
    "RETREAT",
    "SHUFFLE",
    "STAY",
    "SWEEP",
    "Adam",
    "Csr",
    "Momentum",
    "StepRule",
    "adam_step",
    "classify",
    "dot",
    "jacobian_row",
    "learn_picks",
    "nearest_unit",
    "network_backward",
    "network_forward",
    "network_gradient",
    "pick_rows",
    "predict_row",
    "predict_step",
    "pull_neighbours",
    "random_row",
    "rprop_step",
    "sgd_step",
    "update",
]
