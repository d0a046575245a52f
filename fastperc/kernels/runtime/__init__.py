"""The kernels of `fastperc.runtime`."""
