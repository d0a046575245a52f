"""Finding columns by their names, and naming the inputs that they become."""

import re
from collections.abc import Sequence, Set
from typing import Any

import numpy as np

from fastperc.encoding.vocabulary import fold
from fastperc.runtime.scikit import check_feature_names_in


def find_columns(fitted: Sequence[str], given: Sequence[Any], unread: Set[str] = frozenset()) -> list[int]:
    """Where each fitted name is among those given. Case and spacing do not matter unless they must.

    The `unread` ones need not be there, and any column then stands in.
    """
    names, wanted = [str(name) for name in given], set(fitted)
    positions = {name: position for position, name in enumerate(names)}
    if len(positions) < len(names) and (twice := [name for name in fitted if names.count(name) > 1]):
        raise ValueError(f"X has several columns named {twice[0]!r}.")
    positions = dict.fromkeys(unread if names else (), 0) | positions
    if absent := [name for name in fitted if name not in positions]:
        spare, folded = [fold(name) if name not in wanted else None for name in names], list(map(fold, absent))
        for name, key in zip(absent, folded, strict=True):
            if spare.count(key) == folded.count(key) == 1:
                positions[name] = spare.index(key)
    if absent := [name for name in absent if name not in positions]:
        listed = "".join(f"- {name}\n" for name in absent[:5]) + "- ...\n" * (len(absent) > 5)
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            f"Feature names seen at fit time, yet now missing:\n{listed}"
        )
    return [positions[name] for name in fitted]


def cells_named(fitted: Sequence[str], record: Any, unread: Set[str] = frozenset()) -> list[Any]:
    """The cells of a dict, or of a row of a pandas frame, in the order of the fitted names."""
    cells = [cell for _, cell in record.items()]
    return [cells[position] for position in find_columns(fitted, list(record.keys()), unread)]


def takes_no_records(owner: str) -> ValueError:
    return ValueError(f"{owner} was fitted without column names, so it takes rows and not dicts.")


def name_inputs(estimator: Any, input_features: Any, suffixes: list[list[str]]) -> np.ndarray:
    """Each column's name with each of its suffixes. A name that is taken gains "#2", "#3" and so on."""
    # To scikit-learn a frame with numbered columns has no names, and `ColumnTransformer` makes up its own.
    is_made_up = input_features is not None and all(re.fullmatch(r"x\d+", str(name)) for name in input_features)
    if not (is_made_up and len(input_features) == len(suffixes)):
        input_features = check_feature_names_in(estimator, input_features)
    names: dict[str, None] = {}
    for column, endings in zip(input_features, suffixes, strict=True):
        for ending in endings:
            name, copies = f"{column}{ending}", 1
            while name in names:
                copies += 1
                name = f"{column}{ending}#{copies}"
            names[name] = None
    return np.array(list(names), dtype=object)
