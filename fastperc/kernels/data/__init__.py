"""The kernels of `fastperc.data`."""
