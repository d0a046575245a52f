"""Arrays with guard values on both sides, which show any read or write beyond them."""

import numpy as np

MARGIN = 256


class Guards:
    def __init__(self):
        self.buffers = []

    def around(self, array):
        """A copy between two runs of NaN, which would spoil any result that read them. Integers are only copied."""
        if array.dtype.kind != "f":
            return array.copy()
        buffer = np.full(array.size + 2 * MARGIN, np.nan, array.dtype)
        buffer[MARGIN:-MARGIN] = array.ravel()
        self.buffers.append(buffer)
        return buffer[MARGIN:-MARGIN].reshape(array.shape)

    def intact(self):
        return all(np.isnan(buffer[:MARGIN]).all() and np.isnan(buffer[-MARGIN:]).all() for buffer in self.buffers)
