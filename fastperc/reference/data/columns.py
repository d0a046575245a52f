"""Rows from a matrix that lies column by column."""

import numpy as np


def copy_rows(columns: np.ndarray, start: int, n_rows: int, rows: np.ndarray) -> None:
    rows[:n_rows] = columns[:, start : start + n_rows].T
