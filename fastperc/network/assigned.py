"""A network with weights that a user has put in `coefs_` and `intercepts_`, to prune or to average it."""

from dataclasses import replace

import numpy as np

from fastperc.network.layers.layout import Arrays
from fastperc.network.model import Model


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
