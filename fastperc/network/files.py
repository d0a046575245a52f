"""A network's model and checkpoint as the entries of a file. The quoted names are part of the format."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from fastperc.data.scaler import Scaler
from fastperc.network.layers.arranging import is_spatial
from fastperc.network.layers.base import KINDS, Layer
from fastperc.network.layers.layout import Layout, layout_for
from fastperc.network.losses import LOSSES
from fastperc.network.model import Model
from fastperc.network.rescaling import Rescaling
from fastperc.network.training.checkpoint import Checkpoint, Scalers
from fastperc.network.training.optimisers import OPTIMISERS, OptimiserState
from fastperc.runtime.saved import FLOATS, Saved


def layer_to_file(layer: Layer) -> dict[str, Any]:
    names = {kind: name for name, kind in KINDS.items()}
    if type(layer) not in names:
        raise layer.lacks('name in files: declare its class with kind="..."')
    return {"kind": names[type(layer)], **{each.name: getattr(layer, each.name) for each in fields(layer) if each.init}}


def layer_from_file(entry: dict[str, Any]) -> Layer:
    if entry["kind"] not in KINDS:
        raise ValueError(f"there is no kind of layer {entry['kind']!r}: import the module that declares it")
    return KINDS[entry["kind"]](**{name: value for name, value in entry.items() if name != "kind"})


def named_arrays(layout: Layout, flat: np.ndarray, prefix: str) -> dict[str, np.ndarray]:
    return {prefix + name: view for name, view in layout.named(flat).items()}


def read_arrays(saved: Saved, layout: Layout, prefix: str, dtype: Any = None) -> np.ndarray:
    flat = layout.zeros(dtype)
    for name, view in named_arrays(layout, flat, prefix).items():
        view[...] = saved.array(name, view.shape, flat.dtype)
    return flat


def _member_prefix(number: int) -> str:
    return f"members.{number}." if number else ""


def model_to_file(model: Model) -> dict[str, Any]:
    layout, rescaling = model.layout, model.rescaling
    entries = {
        "layers": [layer_to_file(layer) for layer in layout.layers],
        "input_shape": list(layout.input_shape),
        "ragged": layout.ragged,
        "per_step": layout.per_step,
        "objective": model.loss.name,
        "objective.setting": float(model.loss.setting),
        "columns": rescaling.columns,
        **rescaling.scaler.to_file("scaler"),
        "mean": rescaling.mean,
        "spread": rescaling.spread,
        "n_members": len(model.members),
    }
    for number, parameters in enumerate(model.members):
        entries |= named_arrays(layout, parameters, _member_prefix(number))
    return entries


def network_to_file(model: Model, checkpoint: Checkpoint) -> dict[str, Any]:
    layout, scalers, optimiser = model.layout, checkpoint.scalers, checkpoint.optimiser
    entries = {
        **model_to_file(model),
        **scalers.inputs.to_file("training.inputs"),
        **(scalers.targets.to_file("training.targets") if scalers.targets else {}),
        "training.standardized": scalers.standardize,
        "training.seed": checkpoint.seed,
        "training.n_rows_seen": checkpoint.n_rows_seen,
        "optimiser": optimiser and optimiser.name,
    }
    if not np.array_equal(checkpoint.model.parameters, model.parameters):
        entries |= named_arrays(layout, checkpoint.model.parameters, "training.")
    if optimiser:
        entries |= {"optimiser.n_steps": optimiser.n_steps, "optimiser.objective": optimiser.objective}
        for name, array in optimiser.arrays.items():
            entries |= named_arrays(layout, array, f"optimiser.{name}.")
    return entries


def _read_rescaling(saved: Saved, n_columns: int, dtype: np.dtype) -> Rescaling:
    columns, mean = None, saved.array("mean", (None,))
    if saved.value("columns", np.ndarray | None) is not None:
        columns = saved.array("columns", (None,), np.int64)
        if not (columns.size and (np.diff(columns, prepend=-1, append=n_columns) > 0).all()):
            raise ValueError("columns should be columns of X in rising order")
    scaler = Scaler.from_file(saved, "scaler", n_columns, dtype)
    return Rescaling(scaler, mean, saved.array("spread", mean.shape), columns)


def model_from_file(saved: Saved, n_columns: int) -> Model:
    dtype = saved.value("layers.0.biases", np.ndarray).dtype
    layers = tuple(map(layer_from_file, saved.value("layers", list)))
    if dtype not in FLOATS:
        raise ValueError(f"the weights should be floats, not {dtype}")
    rescaling = _read_rescaling(saved, n_columns, dtype)
    shape, ragged = tuple(saved.value("input_shape", list)), saved.value("ragged", bool)
    per_step = saved.value("per_step", bool)
    fits = (
        shape[-1:] == rescaling.scale.shape
        and (len(shape) > 1) == (per_step or is_spatial(layers))
        and (ragged or not per_step)
        and (len(shape) == 2 or not ragged)
    )
    if not (fits and rescaling.mean.size and all(type(size) is int and size > 0 for size in shape)):
        raise ValueError("input_shape does not fit the layers and the columns")
    sparse = rescaling.columns is not None
    layout = layout_for(layers, shape, rescaling.mean.size, dtype, sparse, ragged, "tiles", per_step)
    loss = LOSSES[saved.choice("objective", LOSSES)](saved.value("objective.setting", float))
    prefixes = map(_member_prefix, range(max(saved.count("n_members"), 1)))
    return Model.of(layout, rescaling, loss, (layout.views(read_arrays(saved, layout, prefix)) for prefix in prefixes))


def _read_optimiser(saved: Saved, layout: Layout) -> OptimiserState | None:
    if saved.value("optimiser", str | None) is None:
        return None
    kind = OPTIMISERS[saved.choice("optimiser", OPTIMISERS)]
    arrays = {
        name: read_arrays(saved, layout, f"optimiser.{name}.", dtype) for name, dtype in kind.array_dtypes.items()
    }
    n_steps, objective = saved.count("optimiser.n_steps"), saved.value("optimiser.objective", float)
    return OptimiserState(kind.name, arrays, n_steps, objective)


def network_from_file(saved: Saved, n_columns: int) -> tuple[Model, Checkpoint]:
    last = model = model_from_file(saved, n_columns)
    layout, targets = model.layout, None
    if "training.layers.0.biases" in saved:
        last = replace(model, members=read_arrays(saved, layout, "training.")[None])
    if "training.targets.scale" in saved:
        targets = Scaler.from_file(saved, "training.targets", layout.n_outputs, np.dtype(float))
    inputs = Scaler.from_file(saved, "training.inputs", n_columns, layout.dtype)
    scalers, seed = Scalers(inputs, targets, saved.value("training.standardized", bool)), saved.count("training.seed")
    if (targets and not targets.moments) or not (inputs.moments or not (scalers.standardize or layout.sparse)):
        raise ValueError("the scalers of training should have moments")
    return model, Checkpoint(last, scalers, seed, _read_optimiser(saved, layout), saved.count("training.n_rows_seen"))
