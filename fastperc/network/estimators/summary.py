"""The list of a network's layers."""

from typing import NamedTuple

from fastperc.network.layers.base import Tile
from fastperc.network.layers.layout import Layout


class LayerSummary(NamedTuple):
    layer: str
    shape: tuple[int | None, ...]  # of one row's values; None for steps that vary
    weights: int  # with the biases


class Summary(list[LayerSummary]):
    """A row for each layer. It prints as a table, and `pandas.DataFrame` takes it."""

    def __repr__(self) -> str:
        rows = [(row.layer, str(row.shape), f"{row.weights:,}") for row in self]
        rows = [LayerSummary._fields, *rows, ("total", "", f"{sum(row.weights for row in self):,}")]
        names, shapes, counts = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(f"{name:{names}}  {shape:{shapes}}  {count:>{counts}}" for name, shape, count in rows)


def summarize(layout: Layout) -> Summary:
    """The input, each layer that was listed, and the output."""

    def shape_of(tile: Tile) -> tuple:
        return (None, *tile.shape[1:]) if layout.ragged and len(tile.shape) > 1 else tile.shape

    rows = [LayerSummary("input", shape_of(layout.placed[0].below), 0)]
    for origin, name in enumerate([*map(str, layout.layers), "output"]):
        parts = [placed for placed in layout.placed if placed.origin == origin]
        rows.append(LayerSummary(name, shape_of(parts[-1].own), sum(placed.n_parameters for placed in parts)))
    return Summary(rows)
