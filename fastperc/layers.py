"""The layers that networks are made of; `Layout`, which lays them out for the public kernels; and `Layer` with
`Kernels`, for kinds of your own."""

from fastperc.network.layers.base import Kernels, Layer
from fastperc.network.layers.dense import Dense
from fastperc.network.layers.layout import Layout
from fastperc.network.layers.plain import Dropout, LayerNorm, Residual
from fastperc.network.layers.recurrent import GRU, LSTM, RNN
from fastperc.network.layers.spatial import Conv1D, Conv2D, GlobalAveragePool, MaxPool

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "Conv1D",
    "Conv2D",
    "Dense",
    "Dropout",
    "GlobalAveragePool",
    "Kernels",
    "Layer",
    "LayerNorm",
    "Layout",
    "MaxPool",
    "Residual",
]
