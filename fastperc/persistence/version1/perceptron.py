"""The perceptron of format 1, whose rows of weights were padded and ended with the threshold."""

from typing import Any

import numpy as np

_NEW_COUNTS = "lead", "spent_label", "n_mistakes", "cycling"


def _perceptron(_: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    state, n_columns = attributes.pop("state"), attributes["n_features_in"]
    return attributes | {
        "seed": state["seed"],
        "standardized": state["standardize"],
        "moments": state["moments"]["table"],
        **{name: np.delete(state[name], np.s_[n_columns:-1], axis=1) for name in ("weights", "lag")},
        **{name: state[name][:n_columns] for name in ("centre", "scale")},
        **{name: np.array(state[name], np.int64) for name in ("n_picks", "n_epochs")},
        **{name: np.zeros(len(state["n_picks"]), np.int64) for name in _NEW_COUNTS},
        "rounding": 0.0,
        "row_weight": 1.0,
        "checksum": 0,
    }


MIGRATIONS = {"Perceptron": _perceptron}
