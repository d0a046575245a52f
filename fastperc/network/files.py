"""A network's model and checkpoint as the entries of a file. The quoted names are part of the format."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from fastperc.data.moments import ROUNDING, Moments
from fastperc.kernels.losses import LOSSES
from fastperc.network.layers.base import Dense, Dropout, Layer
from fastperc.network.layers.layout import Layout, layout_for
from fastperc.network.layers.recurrent import GRU, LSTM, RNN
from fastperc.network.layers.spatial import Conv1D, Conv2D, GlobalAveragePool, MaxPool
from fastperc.network.model import Model
from fastperc.network.rescaling import Loss, Rescaling
from fastperc.network.training.checkpoint import Checkpoint, Statistics
from fastperc.network.training.optimisers import OPTIMISERS, OptimiserState
from fastperc.runtime.saved import FLOATS, Saved

KINDS: dict[str, Any] = {
    "dense": Dense,
    "dropout": Dropout,
    "conv1d": Conv1D,
    "conv2d": Conv2D,
    "max_pool": MaxPool,
    "global_average_pool": GlobalAveragePool,
    "rnn": RNN,
    "gru": GRU,
    "lstm": LSTM,
}


def layer_to_file(layer: Layer) -> dict[str, Any]:
    settings = {each.name: getattr(layer, each.name) for each in fields(layer) if each.init}
    return {"kind": {kind: name for name, kind in KINDS.items()}[type(layer)], **settings}


def layer_from_file(entry: dict[str, Any]) -> Layer:
    return KINDS[entry["kind"]](**{name: value for name, value in entry.items() if name != "kind"})


def _named(layout: Layout, flat: np.ndarray, prefix: str) -> dict[str, np.ndarray]:
    """Views of each layer's part of `flat`, by their names in a file."""
    return {
        f"{prefix}layers.{number}.{part}": view
        for part, views in zip(("weights", "biases"), layout.views(flat), strict=True)
        for number, view in enumerate(views)
    }


def _read_flat(saved: Saved, layout: Layout, prefix: str, dtype: Any = None) -> np.ndarray:
    flat = layout.zeros(dtype)
    for name, view in _named(layout, flat, prefix).items():
        view[...] = saved.array(name, view.shape, flat.dtype)
    return flat


def network_to_file(model: Model, checkpoint: Checkpoint) -> dict[str, Any]:
    layout = model.layout
    rescaling = model.rescaling
    inputs, targets = checkpoint.statistics
    optimiser = checkpoint.optimiser
    entries = {
        "layers": [layer_to_file(layer) for layer in layout.layers],
        "input_shape": list(layout.input_shape),
        "ragged": layout.ragged,
        "objective": model.loss.name,
        "quantile": float(model.loss.quantile),
        "columns": rescaling.columns,
        "centre": rescaling.centre,
        "scale": rescaling.scale,
        "mean": rescaling.mean,
        "spread": rescaling.spread,
        **_named(layout, model.parameters, ""),
        "training.moments": inputs.table,
        "training.target_moments": targets and targets.table,
        "training.standardized": bool(checkpoint.standardize),
        "training.seed": checkpoint.seed,
        "training.n_rows_seen": checkpoint.n_rows_seen,
        "training.chosen_on": checkpoint.chosen_on,
        "optimiser": optimiser and optimiser.name,
    }
    if checkpoint.model.parameters is not model.parameters and not np.array_equal(
        checkpoint.model.parameters, model.parameters
    ):
        entries |= _named(layout, checkpoint.model.parameters, "training.")
    if optimiser:
        entries |= {"optimiser.n_steps": optimiser.n_steps, "optimiser.objective": optimiser.objective}
        for name, array in optimiser.arrays.items():
            entries |= _named(layout, array, f"optimiser.{name}.")
    return entries


def _read_rescaling(saved: Saved, n_columns: int) -> Rescaling:
    columns = None
    if saved.value("columns", np.ndarray | None) is not None:
        columns = saved.array("columns", (None,), np.int64)
        if not (columns.size and (np.diff(columns, prepend=-1, append=n_columns) > 0).all()):
            raise ValueError("columns should be columns of X in rising order")
    inputs, mean = (n_columns if columns is None else columns.size,), saved.array("mean", (None,))
    return Rescaling(
        saved.array("centre", inputs), saved.array("scale", inputs), mean, saved.array("spread", mean.shape), columns
    )


def _read_optimiser(saved: Saved, layout: Layout) -> OptimiserState | None:
    if saved.value("optimiser", str | None) is None:
        return None
    kind = OPTIMISERS[saved.choice("optimiser", OPTIMISERS)]
    arrays = {name: _read_flat(saved, layout, f"optimiser.{name}.", dtype) for name, dtype in kind.array_dtypes.items()}
    return OptimiserState(
        kind.name, arrays, saved.count("optimiser.n_steps"), saved.value("optimiser.objective", float)
    )


def network_from_file(saved: Saved, n_columns: int) -> tuple[Model, Checkpoint]:
    rescaling, dtype = _read_rescaling(saved, n_columns), saved.value("layers.0.biases", np.ndarray).dtype
    layers, n_outputs = tuple(map(layer_from_file, saved.value("layers", list))), rescaling.mean.size
    shape, ragged = tuple(saved.value("input_shape", list)), saved.value("ragged", bool)
    rescaling = replace(rescaling, by_channel=any(layer.is_spatial for layer in layers))
    fits = (
        shape[-1:] == rescaling.scale.shape
        and (len(shape) > 1) == rescaling.by_channel
        and (len(shape) == 2 or not ragged)
    )
    if not (fits and dtype in FLOATS and all(type(size) is int and size > 0 for size in shape)):
        raise ValueError("input_shape does not fit the layers and the columns")
    layout = layout_for(layers, shape, n_outputs, dtype, rescaling.columns is not None, ragged)
    loss = Loss(saved.choice("objective", LOSSES), saved.value("quantile", float))
    last = model = Model(layout, rescaling, loss, _read_flat(saved, layout, ""))
    if "training.layers.0.biases" in saved:
        last = Model(layout, rescaling, loss, _read_flat(saved, layout, "training."))
    targets = None
    if saved.value("training.target_moments", np.ndarray | None) is not None:
        targets = Moments(saved.array("training.target_moments", (3, n_outputs + 1)))
    statistics = Statistics(
        Moments(saved.array("training.moments", (3, n_columns + 1)), ROUNDING[dtype.itemsize]), targets
    )
    standardize, seed = saved.value("training.standardized", bool), saved.count("training.seed")
    optimiser, n_rows_seen = _read_optimiser(saved, layout), saved.count("training.n_rows_seen")
    return model, Checkpoint(
        last, statistics, standardize, seed, optimiser, n_rows_seen, saved.count("training.chosen_on")
    )
