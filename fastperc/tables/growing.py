"""Carrying a member's weights over to a network with more categories, columns, classes or range, by their names."""

from dataclasses import replace

import numpy as np

from fastperc.encoding import arrays
from fastperc.kernels.network.layers.lookup import KNOTS, LANES
from fastperc.network.layers.layout import Arrays
from fastperc.network.rescaling import Rescaling
from fastperc.network.training.checkpoint import CLEARLY
from fastperc.network.training.task import Task, mean_loss
from fastperc.tables.fields import Fields


def _names(fields: Fields) -> tuple[list, list, list]:
    """Of the lanes of the curves, of the vectors, and of the layer's values."""
    lanes, vectors, values = [], [], []
    for field in fields.all:
        key = field.column, field.name, field.form
        lanes += [(key, lane) for lane in range(LANES * (field.form == "curve"))]
        vectors += [(key, entry) for entry in field.entries] if field.form in ("vectors", "words") else []
        values += [(key, name) for name in (field.entries if field.form == "lamps" else range(field.n_values))]
    return lanes, vectors, values


def _places(old: list, new: list) -> tuple[list[int], list[int]]:
    """Where the names that both have are among the old, and among the new."""
    index = {name: place for place, name in enumerate(new)}
    kept = [place for place, name in enumerate(old) if name in index]
    return kept, [index[old[place]] for place in kept]


class Growth:
    """`classes` has the old and the new ones, if the outputs are a choice among them."""

    def __init__(self, old: Fields, new: Fields, classes: tuple[np.ndarray, np.ndarray] | None) -> None:
        self.lanes, self.vectors, self.values = map(_places, _names(old), _names(new))
        knots = {field[:3]: np.array(field.entries, float) for field in new.all if field.form == "curve"}
        # For each old curve, where on it the new knots lie.
        self.ranks = [arrays.rank(knots[each[:3]], list(each.entries)) for each in old.all if each.form == "curve"]
        self.classes = _places(classes[0].tolist(), classes[1].tolist())[1] if classes else []
        # Vectors and learned curves start at zero. They have no effect yet, and without weights they could not learn.
        self.are_zero = [
            each.form != "lamps" and (each.form, n) != ("curve", 0) for each in new.all for n in range(each.n_values)
        ]

    def copy(self, old: Arrays, new: Arrays) -> None:
        """Into a random start. What is new has no effect until it has learned."""
        (vectors, *weights), (curves, *biases) = ([array.copy() for array in part] for part in old)
        new[0][0][self.vectors[1]] = vectors[self.vectors[0]]
        for lane, place in zip(*self.lanes, strict=True):
            ranks = self.ranks[lane // LANES]
            new[1][0][: ranks.size, place] = np.interp(ranks, range(KNOTS), curves[:, lane])
        weights[0], seen = new[0][1] * np.array(self.are_zero)[:, None], weights[0]
        weights[0][self.values[1]] = seen[self.values[0]]
        if biases[-1].size != (n_classes := new[1][-1].size):
            last, wider = np.vstack([weights[-1], biases[-1]]), np.zeros((len(weights[-1]) + 1, n_classes))
            wider[:, self.classes] = last * [-0.5, 0.5] if biases[-1].size == 1 else last
            weights[-1], biases[-1] = wider[:-1], wider[-1]
        for target, source in zip(new[0][1:] + new[1][1:], weights + biases, strict=True):
            target[...] = source


def in_units_of(task: Task, starts: list[np.ndarray], before: Rescaling) -> list[np.ndarray]:
    """For weights that learned targets in the units `before`. They keep their function, unless their values fit better.

    That is so where y comes in other units, and does not just cover other ground.
    """
    model = task.model
    old = replace(model.rescaling, mean=before.mean, spread=before.spread)
    with np.errstate(over="ignore"):
        same = [model.layout.pack(old.convert(model.layout.views(each), model.rescaling, False)) for each in starts]
    by_function, by_values = (mean_loss(task.sides[0], model.with_parameters(each[0])) for each in (same, starts))
    return same if CLEARLY * by_function <= by_values else starts
