"""The Rprop networks of format 1, and the search for their topology."""

from typing import Any

import numpy as np

N_ROWS = 1000.0  # format 1 kept no moments, so it gets those of so many rows with its centres and spreads


def _moments(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return np.column_stack([[np.full(mean.size, N_ROWS), mean, N_ROWS * spread**2], [N_ROWS, 0, 0]])


def _rescaled(weights: list[np.ndarray], biases: list[np.ndarray], scaling: dict[str, Any]) -> tuple[list, list]:
    """Format 1 held the returned weights in the units of X and y."""
    biases[0] = biases[0] + scaling["centre"] @ weights[0]
    weights[0] = weights[0] / np.where(scaling["scale"] > 0, scaling["scale"], 1)[:, None]
    weights[-1], biases[-1] = weights[-1] / scaling["spread"], (biases[-1] - scaling["mean"]) / scaling["spread"]
    return weights, biases


def _network(parameters: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    state, classes = attributes.pop("state"), attributes.get("classes")
    scaling, dtype = state["scaling"], state["parameters"][0][0].dtype
    returned = _rescaled(attributes.pop("coefs"), attributes.pop("intercepts"), scaling)
    groups = {"": [[array.astype(dtype) for array in part] for part in returned], "training.": state["parameters"]}
    groups |= {"optimiser.steps.": state["steps"], "optimiser.signs.": state["signs"]}
    for prefix, (weights, biases) in groups.items():
        for layer, pair in enumerate(zip(weights, biases, strict=True)):
            attributes[f"{prefix}layers.{layer}.weights"], attributes[f"{prefix}layers.{layer}.biases"] = pair
    activation, scale = parameters["activation"], scaling["scale"]
    objective = (
        "squared" if classes is None else "bernoulli" if attributes["multilabel"] or len(classes) == 2 else "softmax"
    )
    return attributes | {
        **{name: scaling[name] for name in ("centre", "scale", "mean", "spread")},
        "layers": [{"kind": "dense", "units": biases.size, "activation": activation} for biases in returned[1][:-1]],
        "input_shape": [scale.size],
        "ragged": False,
        "objective": objective,
        "quantile": 0.5,
        "columns": None,
        # That version's "auto" was 1, and less only for under 100 rows or small sample weights.
        "alpha": 1.0 if parameters["alpha"] == "auto" else float(parameters["alpha"]),
        "training.moments": _moments(scaling["centre"], 1 / np.where(scale > 0, scale, np.inf)),
        "training.target_moments": _moments(scaling["mean"], scaling["spread"]) if classes is None else None,
        "training.standardized": bool(scaling["centre"].any() or (scale != 1).any()),
        "training.seed": state["seed"],
        "training.n_rows_seen": int(N_ROWS),
        "training.chosen_on": 0,
        "optimiser": "rprop",
        "optimiser.n_steps": attributes["n_iter"],
        "optimiser.objective": state["objective"],
    }


MIGRATIONS = {
    "RpropClassifier": _network,
    "RpropRegressor": _network,
    "TopologySearch": lambda _, attributes: attributes,
}
