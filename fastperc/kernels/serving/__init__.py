"""The kernels of `fastperc.serving`."""
