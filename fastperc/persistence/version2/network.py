"""The networks of format 2, which clipped rescaled images and series at 20."""

from typing import Any

import numpy as np

CLIPPED = 20
PIECE = np.dtype([("column", np.int64), *((name, np.float64) for name in ("low", "high", "anchor", "slope"))])


def scaler_entries(prefix: str, centre: np.ndarray, scale: np.ndarray, pieces: Any = ()) -> dict[str, Any]:
    return {f"{prefix}.centre": centre, f"{prefix}.scale": scale, f"{prefix}.pieces": np.array(list(pieces), PIECE)}


def _clipping(centre: np.ndarray, scale: np.ndarray) -> list[tuple]:
    reach = CLIPPED / np.where(scale > 0, scale, 1)
    return [
        (column, *(centre[column] + side * reach[column] for side in (-1, 1)), 0, 1) for column in range(scale.size)
    ]


def _network(_: Any, old: dict[str, Any]) -> dict[str, Any]:
    entries, columns = dict(old), old["columns"]
    centre, scale = np.zeros((2, old["n_features_in"]))
    for whole, name in (centre, "centre"), (scale, "scale"):  # of sparse data, it held just those of its `columns`
        whole[slice(None) if columns is None else columns] = entries.pop(name)
    pieces = _clipping(centre, scale) if len(old["input_shape"]) > 1 else []
    entries |= scaler_entries("scaler", centre, scale, pieces)
    entries |= scaler_entries(
        "training.inputs", *((centre, scale) if old["training.standardized"] else (0 * centre, 1 + 0 * scale)), pieces
    )
    entries["training.inputs.moments"] = entries.pop("training.moments")
    if (moments := entries.pop("training.target_moments")) is not None:
        entries |= scaler_entries("training.targets", old["mean"], 1 / old["spread"]) | {
            "training.targets.moments": moments
        }
    quantile, objective = entries.pop("quantile"), "labels" if entries.pop("multilabel", False) else old["objective"]
    del entries["training.chosen_on"]
    setting = quantile if objective == "quantile" else float(objective == "poisson")
    return (
        {"step_names": [], "row_shape": [], "per_step": False}
        | entries
        | {"objective": objective, "objective.setting": setting, "n_members": 1}
    )


MIGRATIONS = {
    f"{family}{role}": _network for family in ("MLP", "Network", "Rprop") for role in ("Classifier", "Regressor")
}
