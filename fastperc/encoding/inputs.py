"""Laying the inputs of all columns side by side, and naming them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastperc.encoding.scale import check_range
from fastperc.runtime.scikit import check_feature_names_in


def stack_inputs(blocks: Iterable[np.ndarray], shape: tuple[int, int], feature_range: tuple) -> np.ndarray:
    """C-ordered float32 from blocks of (rows, inputs) between 0 and 1, of which only one need exist at a time."""
    low, high = check_range(feature_range)
    inputs = np.empty(shape, dtype=np.float32)
    start = 0
    for block in blocks:
        inputs[:, start : start + block.shape[1]] = block
        start += block.shape[1]
    if (low, high) != (0, 1):
        inputs *= high - low
        inputs += low
    return inputs


def name_inputs(estimator: Any, input_features: Any, suffixes: list[list[str]]) -> np.ndarray:
    """Each column's name with each of its suffixes. A name that is taken gains "#2", "#3" and so on."""
    names: dict[str, None] = {}
    for column, endings in zip(check_feature_names_in(estimator, input_features), suffixes, strict=True):
        for ending in endings:
            name, copies = f"{column}{ending}", 1
            while name in names:
                copies += 1
                name = f"{column}{ending}#{copies}"
            names[name] = None
    return np.array(list(names), dtype=object)
