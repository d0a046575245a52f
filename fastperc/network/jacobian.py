"""The derivatives of a network's predictions by its inputs."""

import math

import numpy as np
from scipy.special import expit, softmax

from fastperc.data.gaps import by_column, slope_at
from fastperc.data.rows import Partition, for_kernels
from fastperc.kernels.network.answers import network_jacobian
from fastperc.kernels.rows import Block, Csr
from fastperc.kernels.simd.memory import padded
from fastperc.network.model import Model


def _through_link(link: str, outputs: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """From the outputs (outputs, rows, 1) and their slopes (outputs, rows, inputs) to those of the predictions."""
    if link == "exp":
        slopes *= np.exp(outputs)
    elif link == "softmax" and len(outputs) > 1:
        chances = softmax(outputs, axis=0)
        slopes -= np.einsum("kr,kri->ri", chances[..., 0], slopes)
        slopes *= chances
    elif link != "identity":
        change = expit(outputs) * expit(-outputs)
        return slopes * (change if link == "logistic" else [-change[0], change[0]])
    return slopes


def block_jacobian(model: Model, block: Block) -> np.ndarray:
    """(rows, predictions, the numbers of a row). Those of a series shorter than the layout's end in zeros."""
    X, columns = block.X, model.rescaling.columns
    if type(X) is Csr or columns is not None:
        some = Partition(X).matrix()[:, slice(None) if columns is None else columns]
        X = for_kernels(some.toarray() if type(X) is Csr else some)
    model = model.in_precision(X.dtype).for_jacobian
    layout, rescaling, n_inputs = model.layout, model.rescaling, math.prod(model.layout.input_shape)
    outputs, slopes = np.zeros((len(X), layout.n_outputs)), np.empty((layout.n_outputs, len(X), n_inputs))
    scale = np.resize(rescaling.scale, padded(n_inputs, np.float64))
    if not network_jacobian(X, model.packed, (model.scratch(), layout.zeros()), scale, outputs, slopes):
        model.refuse(X)
    for column, pieces in by_column(rescaling.scaler.pieces).items():
        places = slice(column, n_inputs, rescaling.scale.size)
        slopes[..., places] *= slope_at(X[:, places], pieces)
    slopes = _through_link(model.loss.link, (outputs * rescaling.spread + rescaling.mean).T[..., None], slopes)
    if columns is not None:
        seen, slopes = slopes, np.zeros((*slopes.shape[:2], block.X.shape[1]))
        slopes[..., columns] = seen
    return slopes.transpose(1, 0, 2)
