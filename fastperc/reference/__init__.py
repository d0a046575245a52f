"""The kernels in plain NumPy: what they are tested against, timed against, and easiest understood from."""

from fastperc.reference.data.sampling import pick_rows, random_row
from fastperc.reference.linear.hyperplane import classify, dot, learn_picks, update
from fastperc.reference.linear.perceptron import rescaled, train_perceptron
from fastperc.reference.network.gradient import (
    forward,
    loss_and_gradient,
    network_backward,
    network_forward,
    network_gradient,
    train_network,
)
from fastperc.reference.network.optimisers import adam_step, sgd_step
from fastperc.reference.network.rprop import rprop_step
from fastperc.reference.prototypes.learning import compete, nearest_unit, pull_neighbours
from fastperc.reference.serving.row import jacobian_row, predict_row, predict_step

__all__ = [
    "adam_step",
    "classify",
    "compete",
    "dot",
    "forward",
    "jacobian_row",
    "learn_picks",
    "loss_and_gradient",
    "nearest_unit",
    "network_backward",
    "network_forward",
    "network_gradient",
    "pick_rows",
    "predict_row",
    "predict_step",
    "pull_neighbours",
    "random_row",
    "rescaled",
    "rprop_step",
    "sgd_step",
    "train_network",
    "train_perceptron",
    "update",
]
