"""The layers that networks are made of, and `Layout`, which lays them out for the public kernels."""

from fastperc.network.layers import Dense, Dropout
from fastperc.network.layout import Layout

__all__ = ["Dense", "Dropout", "Layout"]
