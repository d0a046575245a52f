"""A network with weights from a user: those of another library, or ones put in `coefs_` to prune or to average it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastperc.data.scaler import Scaler
from fastperc.network.layers.arranging import is_spatial, reach_of
from fastperc.network.layers.base import Layer
from fastperc.network.layers.layout import Arrays, layout_for
from fastperc.network.losses import Loss
from fastperc.network.model import Model
from fastperc.network.pieces import HOP_STEPS
from fastperc.network.rescaling import Rescaling


def with_weights(model: Model, arrays: Arrays) -> Model:
    """`arrays` are for X and y as given."""
    layout, rescaling, scaler = model.layout, model.rescaling, model.rescaling.scaler
    weights, biases = ([np.asarray(array, np.float64) for array in part] for part in arrays)
    wanted = [array.shape for part in model.arrays for array in part]
    wanted[0] = (scaler.scale.size, wanted[0][1]) if layout.sparse else wanted[0]
    if (found := [array.shape for array in weights + biases]) != wanted:
        raise ValueError(f"coefs_ and intercepts_ must have the shapes {wanted}, not {found}.")
    if not all(np.isfinite(array).all() for array in weights + biases):
        raise ValueError("coefs_ and intercepts_ must be finite.")
    if layout.starts_dense:
        used = np.count_nonzero(weights[0], axis=1) > 0
        rescaling = rescaling.with_inputs(scaler.centre, np.where(used & (scaler.scale == 0), 1, scaler.scale))
        if rescaling.columns is not None:
            columns = np.union1d(rescaling.columns, np.flatnonzero(used))
            rescaling, weights[0] = replace(rescaling, columns=columns), weights[0][columns]
            layout = layout.but(input_shape=columns.shape)
    converted = rescaling.as_given().convert((weights, biases), rescaling, layout.starts_dense)
    return Model.of(layout, rescaling, model.loss, [converted])


def unscaled_model(layers: tuple[Layer, ...], shape: Any, arrays: Arrays, loss: Loss, per_step: bool = False) -> Model:
    """It is float32 if all `arrays` are. Series of any length have None for the steps in their `shape`."""
    shape, is_grid = tuple(shape), per_step or is_spatial(layers)
    is_open = is_grid and len(shape) == 2 and shape[0] is None
    if len(shape) <= is_grid or not all(isinstance(size, int | np.integer) and size > 0 for size in shape[is_open:]):
        raise ValueError(f"input_shape must be that of one row, with the channels of an image or series last: {shape}.")
    if is_open:
        shape = reach_of(layers, shape[1], per_step).width_for(HOP_STEPS), shape[1]
    shape = tuple(map(int, shape)) if is_grid else (int(math.prod(shape)),)
    if not (arrays[1] and (n_outputs := np.size(arrays[1][-1]))):
        raise ValueError("coefs and intercepts must end with those of the output layer.")
    dtype = np.dtype(np.float32 if all(np.asarray(each).dtype == np.float32 for each in arrays[0]) else np.float64)
    layout = layout_for(layers, shape, n_outputs, dtype, False, is_open or per_step, "tiles", per_step)
    units = Rescaling(Scaler(np.zeros(shape[-1]), np.ones(shape[-1])), np.zeros(n_outputs), np.ones(n_outputs))
    return with_weights(Model(layout, units, loss, layout.zeros()[None]), arrays)
