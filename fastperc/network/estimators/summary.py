"""The list of a network's layers."""

from typing import NamedTuple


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
