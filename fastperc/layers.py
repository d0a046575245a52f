"""The layers that networks are made of, and `Layout`, which lays them out for the public kernels."""

from fastperc.network.layers.base import Dense, Dropout
from fastperc.network.layers.layout import Layout
from fastperc.network.layers.recurrent import GRU, LSTM, RNN
from fastperc.network.layers.spatial import Conv1D, Conv2D, GlobalAveragePool, MaxPool

__all__ = ["GRU", "LSTM", "RNN", "Conv1D", "Conv2D", "Dense", "Dropout", "GlobalAveragePool", "Layout", "MaxPool"]
