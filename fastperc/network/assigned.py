"""A network with weights that a user has put in `coefs_` and `intercepts_`, to prune or to average it."""

from dataclasses import replace

import numpy as np

from fastperc.network.layers.layout import Arrays, layout_for
from fastperc.network.model import Model


def with_weights(model: Model, n_columns: int, arrays: Arrays) -> Model:
    """`arrays` are for X and y as given."""
    old, (weights, biases) = model.layout, ([np.asarray(array, np.float64) for array in part] for part in arrays)
    wanted = [array.shape for part in model.arrays for array in part]
    wanted[0] = (n_columns, wanted[0][1]) if old.sparse else wanted[0]
    if (found := [array.shape for array in weights + biases]) != wanted:
        raise ValueError(f"coefs_ and intercepts_ must have the shapes {wanted}, not {found}.")
    if not all(np.isfinite(array).all() for array in weights + biases):
        raise ValueError("coefs_ and intercepts_ must be finite.")
    if old.is_spatial:
        return model.with_parameters(old.pack(model.rescaling.as_given().convert((weights, biases), model.rescaling)))
    rescaling, used = model.rescaling, np.count_nonzero(weights[0], axis=1) > 0
    if rescaling.columns is not None:
        rescaling = rescaling.on_columns(columns := np.union1d(rescaling.columns, np.flatnonzero(used)))
        weights[0], used = weights[0][columns], used[columns]
    rescaling = replace(rescaling, scale=np.where(used & (rescaling.scale == 0), 1, rescaling.scale))
    layout = layout_for(old.layers, rescaling.scale.shape, old.n_outputs, old.dtype, old.sparse)
    return Model(layout, rescaling, model.loss, layout.pack(rescaling.as_given().convert((weights, biases), rescaling)))
