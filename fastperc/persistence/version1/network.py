"""The Rprop networks of format 1, and the search for their topology."""

from typing import Any


def _network(parameters: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    state = attributes.pop("state")
    groups = {"": (attributes.pop("coefs"), attributes.pop("intercepts"))}
    groups |= {"training.": state["parameters"], "rprop.steps.": state["steps"], "rprop.signs.": state["signs"]}
    for prefix, (weights, biases) in groups.items():
        for layer, pair in enumerate(zip(weights, biases, strict=True)):
            attributes[f"{prefix}layers.{layer}.weights"], attributes[f"{prefix}layers.{layer}.biases"] = pair
    attributes |= {name: state["scaling"][name] for name in ("centre", "scale", "mean", "spread")}
    return attributes | {"seed": state["seed"], "rprop.objective": state["objective"]}


MIGRATIONS = {
    "RpropClassifier": _network,
    "RpropRegressor": _network,
    "TopologySearch": lambda _, attributes: attributes,
}
