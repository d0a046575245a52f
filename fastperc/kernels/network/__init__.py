"""The kernels of `fastperc.network`."""
